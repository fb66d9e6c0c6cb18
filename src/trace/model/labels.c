#include "trace/model/labels.h"

#include "base/builtin.h"

#include <assert.h>
#include <regex.h>

/** Group 0 is the whole match. */
enum { MOST_GROUPS = 4 };

typedef struct {
    Label label;
    bool is_counted;
    Str prefix; ///< The plain text that the pattern starts with, which spares most names a match.
    const char *source;
    regex_t pattern;
} Rule;

typedef struct {
    Label label;
    Str name, path_end;
} Function;

struct LabelReader {
    Map writers;
    VEC(Rule) rules;
    VEC(Function) functions;
};

static Str take_column(Str *line) {
    Str column = str_cut(line, ' ');
    *line = str_trim(*line);
    return column;
}

static Label label_of_column(uint8_t writer, Str column) {
    static const char *const ROLES[] = {
        [ROLE_STEP] = "",       [ROLE_VERIFY] = "verify",
        [ROLE_DRAFT] = "draft", [ROLE_DRAFT_EXTEND] = "draft-extend",
        [ROLE_DUMMY] = "dummy", [ROLE_COROUTINE] = "coroutine",
    };
    Label label = {.writer = writer, .stage = STAGE_UNKNOWN, .requests = UNKNOWN};
    for (LabelRole role = 0; role < COUNT_OF(ROLES); role++) {
        label.role = str_is(column, ROLES[role]) ? role : label.role;
    }
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        label.stage = str_is(column, stage_name(stage)) ? stage : label.stage;
    }
    label.stage = label.role == ROLE_VERIFY ? STAGE_DECODE : label.stage;
    return label;
}

static void read_line(Arena *arena, LabelReader *reader, Str line) {
    uint8_t writer = (uint8_t)map_add(&reader->writers, take_column(&line));
    Str stage = take_column(&line);
    Label label = label_of_column(writer, stage);
    if (writer == FUNCTION_WRITER) {
        Str name = take_column(&line);
        VEC_PUSH(arena, reader->functions, (Function){label, name, str(str_copy(arena, line))});
        return;
    }
    Rule rule = {
        .label = label, .is_counted = str_is(stage, "counted"), .source = str_copy(arena, line)};
    assert(rule.source[0] == '^');
    rule.prefix = (Str){rule.source + 1, strcspn(rule.source + 1, " \\[(.?*+{|$")};
    VEC_PUSH(arena, reader->rules, rule);
}

LabelReader *label_reader_open(Arena *arena) {
    LabelReader *reader = NEW(arena, LabelReader);
    reader->writers.arena = arena;
    map_add(&reader->writers, str(""));         // NO_WRITER
    map_add(&reader->writers, str("function")); // FUNCTION_WRITER
    map_add(&reader->writers, str("fallback")); // FALLBACK_WRITER
    for (Str rest = builtin_file("step-labels.txt")->content; rest.len;) {
        Str line = str_trim(str_cut(&rest, '\n'));
        if (line.len && !str_starts(line, "#")) {
            read_line(arena, reader, line);
        }
    }
    VEC_EACH (rule, reader->rules) {
        bool is_compiled = regcomp(&rule->pattern, rule->source, REG_EXTENDED) == 0;
        allocated(is_compiled ? rule : NULL); // The patterns are valid, so memory ran out.
        assert(rule->pattern.re_nsub < MOST_GROUPS);
    }
    return reader;
}

/** UNKNOWN if the text starts with no number. */
static int64_t number_at(const char *digits) {
    Str text = str(digits);
    int64_t number;
    return str_take_number(&text, &number) ? number : UNKNOWN;
}

static int64_t number_in(const char *name, regmatch_t group) {
    return group.rm_so < 0 ? UNKNOWN : number_at(name + group.rm_so);
}

/** The first rule that matches, or NULL. Without `counted`, all requests count as decodes. */
static const Rule *match(const LabelReader *reader, const char *name, LabelNumbers *numbers) {
    regmatch_t groups[MOST_GROUPS];
    VEC_EACH (rule, reader->rules) {
        if (strncmp(name, rule->prefix.data, rule->prefix.len) == 0 &&
            regexec(&rule->pattern, name, MOST_GROUPS, groups, 0) == 0) {
            const regmatch_t *last = &groups[rule->pattern.re_nsub];
            *numbers = (LabelNumbers){.step = number_at(name + strcspn(name, "0123456789")),
                                      .prefills = rule->is_counted ? number_in(name, last[-1]) : 0,
                                      .decodes = number_in(name, *last)};
            return rule;
        }
    }
    return NULL;
}

static Stage stage_of_counts(bool prefills, bool decodes) {
    if (prefills) {
        return decodes ? STAGE_MIXED : STAGE_PREFILL;
    }
    return decodes ? STAGE_DECODE : STAGE_UNKNOWN;
}

Label label_read(const LabelReader *reader, const char *name) {
    LabelNumbers numbers;
    const Rule *rule = match(reader, name, &numbers);
    if (!rule) {
        return (Label){.writer = NO_WRITER};
    }
    Label label = rule->label;
    if (rule->is_counted) {
        label.stage = stage_of_counts(numbers.prefills != 0, numbers.decodes != 0);
    }
    if (numbers.prefills == UNKNOWN || numbers.decodes == UNKNOWN ||
        __builtin_add_overflow(numbers.prefills, numbers.decodes, &label.requests)) {
        label.requests = UNKNOWN;
    }
    return label;
}

Label label_read_frame(const LabelReader *reader, Str name) {
    Frame frame = frame_parse(name);
    VEC_EACH (function, reader->functions) {
        if (frame.path.len && str_equal(frame.function, function->name) &&
            str_ends(frame.path, function->path_end.data)) {
            return function->label;
        }
    }
    return (Label){.writer = NO_WRITER};
}

bool label_read_numbers(const LabelReader *reader, const char *writer, const char *name,
                        LabelNumbers *numbers) {
    const Rule *rule = match(reader, name, numbers);
    return rule && rule->is_counted &&
           str_is(reader->writers.keys.items[rule->label.writer], writer) &&
           numbers->step != UNKNOWN && numbers->prefills != UNKNOWN && numbers->decodes != UNKNOWN;
}

void label_reader_close(LabelReader *reader) {
    VEC_EACH (rule, reader->rules) {
        regfree(&rule->pattern);
    }
}
