#include "cli/command.h"

#include "fs/path.h"

const Option COMMON_OPTIONS[] = {
    {"color", "auto|always|never", "Use colour; by default on a terminal, unless NO_COLOR is set",
     .bare = "always"},
    {"quiet", NULL, "Print no summary, notes or progress", 'q'},
    {"help", NULL, "Print this help", 'h'},
    {"version", NULL, "Print the version"},
    {0},
};

const Option FORMAT_OPTIONS[] = {
    {"format", "text|json", "Print lines of text, or a JSON report"},
    {0},
};

Options command_options(Arena *arena, const Command *command) {
    Options options = {0};
    const Option *tables[] = {command->options[0], command->options[1], COMMON_OPTIONS};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const Option *option = tables[i]; option && option->name; option++) {
            VEC_PUSH(arena, options, option);
        }
    }
    return options;
}

Strings option_values(const Invocation *invocation, const char *name) {
    Strings values = {0};
    VEC_EACH (given, invocation->options) {
        if (same(given->name, name)) {
            VEC_PUSH(invocation->arena, values, given->value);
        }
    }
    return values;
}

const char *option_value(const Invocation *invocation, const char *name) {
    Strings values = option_values(invocation, name);
    return values.count ? *VEC_LAST(values) : NULL;
}

const char *option_path(const Invocation *invocation, const char *name) {
    const char *path = option_value(invocation, name);
    return path ? path_expand_home(invocation->arena, path) : NULL;
}

bool option_is(const Invocation *invocation, const char *name, const char *value) {
    const char *given = option_value(invocation, name);
    return given && same(given, value);
}

/** Sets the command, and returns how many words name it; NOT_FOUND if they name none. */
static size_t find_command(Invocation *invocation, Strings words, Error *error) {
    invocation->command = COMMANDS[0];
    if (!words.count || words.items[0][0] == '-') {
        return 0;
    }
    const char *pair = words.count > 1 && words.items[1][0] != '-'
                           ? format(invocation->arena, "%s %s", words.items[0], words.items[1])
                           : words.items[0];
    Strings names = {0};
    for (const Command *const *command = COMMANDS; *command; command++) {
        bool two = strchr((*command)->name, ' ');
        if (same((*command)->name, two ? pair : words.items[0])) {
            invocation->command = *command;
            return 1 + two;
        }
        VEC_PUSH(invocation->arena, names, (*command)->name);
    }
    Strings longer = {0};
    VEC_EACH (name, names) {
        if (str_starts(str(*name), format(invocation->arena, "%s ", words.items[0]))) {
            VEC_PUSH(invocation->arena, longer, *name);
        }
    }
    if (longer.count) {
        error_set(error, "", "%s needs a second word", words.items[0]);
        error_suggest(error, pair, longer);
        return NOT_FOUND;
    }
    error_set(error, "", "unknown command '%s'", words.items[0]);
    error_suggest(error, words.items[0], names);
    if (strpbrk(words.items[0], "./")) {
        error_help(error, "to patch a file, write --source %s", words.items[0]);
    }
    return NOT_FOUND;
}

static const Option *find_option(const Invocation *invocation, Str name, Error *error) {
    Strings names = {0};
    Options options = command_options(invocation->arena, invocation->command);
    VEC_EACH (option, options) {
        VEC_PUSH(invocation->arena, names, format(invocation->arena, "--%s", (*option)->name));
        if (str_is(name, *VEC_LAST(names)) ||
            (name.len == 2 && name.data[1] == (*option)->letter)) {
            return *option;
        }
    }
    error_set(error, "", "unknown option %.*s", STR_ARG(name));
    error_suggest(error, str_copy(invocation->arena, name), names);
    return NULL;
}

static bool is_choice(const Option *option, const char *value) {
    for (Str choices = str(option->value); choices.len;) {
        if (str_is(str_cut(&choices, '|'), value)) {
            return true;
        }
    }
    return false;
}

/** Reads the option at `*index`, and moves past its value if that is a word of its own. */
static bool read_option(Invocation *invocation, Strings words, size_t *index, Error *error) {
    Str rest = str(words.items[*index]);
    bool joined = str_contains(rest, "=");
    const Option *option = find_option(invocation, str_cut(&rest, '='), error);
    if (!option) {
        return false;
    }
    const char *value = rest.data;
    const char *next = *index + 1 < words.count ? words.items[*index + 1] : NULL;
    if (option->value && !joined) {
        bool takes_next =
            next && (option->bare ? is_choice(option, next) : !str_starts(str(next), "--"));
        value = takes_next ? next : option->bare;
        *index += takes_next;
    }
    if (option->value ? !value || !value[0] : joined) {
        return FAIL(error, option->help, "--%s takes %s", option->name,
                    option->value ? option->value : "no value");
    }
    bool has_choices = option->value && option->value[0] >= 'a' && option->value[0] <= 'z';
    if (has_choices && !is_choice(option, value)) {
        return FAIL(error, option->help, "--%s takes %s, not '%s'", option->name, option->value,
                    value);
    }
    VEC_PUSH(invocation->arena, invocation->options, (Given){option->name, value});
    return true;
}

static bool check_operands(const Invocation *invocation, Error *error) {
    const Command *command = invocation->command;
    const char *usage =
        format(invocation->arena, "usage: patch-executor %s %s", command->name, command->usage);
    if (invocation->operands.count > command->most_operands) {
        return FAIL(error, usage, "unexpected argument '%s'",
                    invocation->operands.items[command->most_operands]);
    }
    return invocation->operands.count >= command->least_operands ||
           FAIL(error, usage, "%s needs an argument", command->name);
}

bool invocation_parse(Invocation *invocation, Strings words, Error *error) {
    size_t index = find_command(invocation, words, error);
    bool ok = index != NOT_FOUND, only_operands = false;
    for (index = ok ? index : 1; index < words.count; index++) {
        const char *word = words.items[index];
        if (only_operands || word[0] != '-' || !word[1]) {
            VEC_PUSH(invocation->arena, invocation->operands, word);
        } else if (same(word, "--")) {
            only_operands = true;
        } else if (!read_option(invocation, words, &index, ok ? error : IGNORE_ERROR)) {
            ok = false;
        }
    }
    return ok && check_operands(invocation, error);
}
