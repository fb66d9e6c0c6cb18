#include "trace/model/labels.h"

#include "base/builtin.h"

#include <assert.h>
#include <regex.h>

/** The groups of a `counted` pattern. Group 0 is the whole match. */
enum { PREFILLS_GROUP = 1, DECODES_GROUP, GROUP_COUNT };

typedef struct {
    Label label;
    bool is_counted;
    Str prefix; ///< The plain text that the pattern starts with, which spares most names a match.
    const char *source;
    regex_t pattern;
} Rule;

struct LabelReader {
    Map writers;
    VEC(Rule) rules;
};

static Str take_column(Str *line) {
    Str column = str_cut(line, ' ');
    *line = str_trim(*line);
    return column;
}

static Rule read_rule(Arena *arena, Map *writers, Str line) {
    Rule rule = {.label.writer = (uint8_t)map_add(writers, take_column(&line))};
    Str stage = take_column(&line);
    rule.is_counted = str_is(stage, "counted");
    while (!rule.is_counted && !str_is(stage, stage_name(rule.label.stage))) {
        rule.label.stage++;
    }
    rule.source = str_copy(arena, line);
    assert(rule.source[0] == '^');
    rule.prefix = (Str){rule.source + 1, strcspn(rule.source + 1, " \\[(.?*+{|$")};
    return rule;
}

LabelReader *label_reader_open(Arena *arena) {
    LabelReader *reader = NEW(arena, LabelReader);
    reader->writers.arena = arena;
    map_add(&reader->writers, str(""));         // NO_WRITER
    map_add(&reader->writers, str("fallback")); // FALLBACK_WRITER
    for (Str rest = builtin_file("step-labels.txt")->content; rest.len;) {
        Str line = str_trim(str_cut(&rest, '\n'));
        if (line.len && !str_starts(line, "#")) {
            VEC_PUSH(arena, reader->rules, read_rule(arena, &reader->writers, line));
        }
    }
    VEC_EACH (rule, reader->rules) {
        bool is_compiled = regcomp(&rule->pattern, rule->source, REG_EXTENDED) == 0;
        allocated(is_compiled ? rule : NULL); // The patterns are valid, so memory ran out.
    }
    return reader;
}

static bool is_positive(const char *name, regmatch_t number) {
    return strspn(name + number.rm_so, "0") < (size_t)(number.rm_eo - number.rm_so);
}

static Stage stage_of_counts(bool prefills, bool decodes) {
    if (prefills) {
        return decodes ? STAGE_MIXED : STAGE_PREFILL;
    }
    return decodes ? STAGE_DECODE : STAGE_UNKNOWN;
}

/** The first rule that matches, or NULL. */
static const Rule *find_rule(const LabelReader *reader, const char *name,
                             regmatch_t groups[GROUP_COUNT]) {
    VEC_EACH (rule, reader->rules) {
        if (strncmp(name, rule->prefix.data, rule->prefix.len) == 0 &&
            regexec(&rule->pattern, name, GROUP_COUNT, groups, 0) == 0) {
            return rule;
        }
    }
    return NULL;
}

Label label_read(const LabelReader *reader, const char *name) {
    regmatch_t groups[GROUP_COUNT];
    const Rule *rule = find_rule(reader, name, groups);
    if (!rule) {
        return (Label){.writer = NO_WRITER};
    }
    Label label = rule->label;
    if (rule->is_counted) {
        label.stage = stage_of_counts(is_positive(name, groups[PREFILLS_GROUP]),
                                      is_positive(name, groups[DECODES_GROUP]));
    }
    return label;
}

static bool read_number(const char *digits, int64_t *number) {
    Str text = str(digits);
    return str_take_number(&text, number);
}

bool label_read_numbers(const LabelReader *reader, const char *writer, const char *name,
                        LabelNumbers *numbers) {
    regmatch_t groups[GROUP_COUNT];
    const Rule *rule = find_rule(reader, name, groups);
    return rule && rule->is_counted &&
           str_is(reader->writers.keys.items[rule->label.writer], writer) &&
           read_number(name + strcspn(name, "0123456789"), &numbers->step) &&
           read_number(name + groups[PREFILLS_GROUP].rm_so, &numbers->prefills) &&
           read_number(name + groups[DECODES_GROUP].rm_so, &numbers->decodes);
}

void label_reader_close(LabelReader *reader) {
    VEC_EACH (rule, reader->rules) {
        regfree(&rule->pattern);
    }
}
