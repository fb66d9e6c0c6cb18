#include "trace/model/labels.h"

#include "base/builtin.h"

#include <assert.h>
#include <regex.h>

typedef struct {
    Label label;
    bool is_counted;
    Str prefix; ///< The plain text that the pattern starts with, which spares most names a match.
    const char *source;
    regex_t pattern;
} Rule;

struct LabelReader {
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
    Map writers = {.arena = arena};
    map_add(&writers, str(""));         // NO_WRITER
    map_add(&writers, str("fallback")); // FALLBACK_WRITER
    for (Str rest = builtin_file("step-labels.txt")->content; rest.len;) {
        Str line = str_trim(str_cut(&rest, '\n'));
        if (line.len && !str_starts(line, "#")) {
            VEC_PUSH(arena, reader->rules, read_rule(arena, &writers, line));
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

Label label_read(const LabelReader *reader, const char *name) {
    VEC_EACH (rule, reader->rules) {
        regmatch_t groups[3];
        if (strncmp(name, rule->prefix.data, rule->prefix.len) != 0 ||
            regexec(&rule->pattern, name, COUNT_OF(groups), groups, 0) != 0) {
            continue;
        }
        Label label = rule->label;
        if (rule->is_counted) {
            label.stage =
                stage_of_counts(is_positive(name, groups[1]), is_positive(name, groups[2]));
        }
        return label;
    }
    return (Label){.writer = NO_WRITER};
}

void label_reader_close(LabelReader *reader) {
    VEC_EACH (rule, reader->rules) {
        regfree(&rule->pattern);
    }
}
