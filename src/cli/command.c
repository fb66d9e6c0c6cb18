/*
 * Parsing and --help both work from the commands' tables of options. For example,
 *
 *   patch-executor trace report a.json --by=op -q
 *
 * becomes an Invocation of TRACE_REPORT_COMMAND, with the operand "a.json", and the options
 * OPTION_BY = "op" and OPTION_QUIET = "". The parser checks choices; a command checks the rest.
 */
#include "cli/command.h"

#include <ctype.h>
#include <stdio.h>

/** All commands, the default first, then NULL. */
static const Command *const COMMANDS[] = {
    &APPLY_COMMAND,        &REVERT_COMMAND,      &STATUS_COMMAND,       &WATCH_COMMAND,
    &CAPTURE_COMMAND,      &SCAN_COMMAND,        &LIST_COMMAND,         &SHOW_COMMAND,
    &TEST_COMMAND,         &SCHEMA_COMMAND,      &TRACE_REPORT_COMMAND, &TRACE_DIFF_COMMAND,
    &TRACE_REPAIR_COMMAND, &TRACE_CHECK_COMMAND, &TRACE_LAYERS_COMMAND, NULL,
};

typedef VEC(Option) Options;

static void add_table(Arena *arena, const Option *table, Options *options) {
    for (const Option *option = table; option->id != OPTION_NONE; option++) {
        VEC_PUSH(arena, *options, *option);
    }
}

/** The command's options, the common ones last. */
static Options command_options(Arena *arena, const Command *command) {
    Options options = {0};
    for (size_t i = 0; i < MOST_OPTION_TABLES && command->option_tables[i]; i++) {
        add_table(arena, command->option_tables[i], &options);
    }
    add_table(arena, COMMON_OPTIONS, &options);
    return options;
}

Exit exit_for(Outcome outcome) {
    static const Exit EXITS[] = {
        [OUTCOME_DONE] = EXIT_DONE,
        [OUTCOME_FAILED] = EXIT_FAILED,
        [OUTCOME_BAD_OPTIONS] = EXIT_USAGE,
        [OUTCOME_WORK_TO_DO] = EXIT_WORK_TO_DO,
    };
    return EXITS[outcome];
}

/** A command line, and how much of it has been read. */
typedef struct {
    Invocation *invocation;
    Strings words;
    size_t next; ///< The index of the first word that is left.
} Parser;

static const char *peek_word(const Parser *parser) {
    return parser->next < parser->words.count ? parser->words.items[parser->next] : NULL;
}

/** `pair` is `word` with the word after it, if that could be part of a command's name. */
static void explain_unknown_command(Arena *arena, const char *word, const char *pair,
                                    Error *error) {
    Strings names = {0};
    Strings starting_with_word = {0};
    for (const Command *const *command = COMMANDS; *command; command++) {
        VEC_PUSH(arena, names, (*command)->name);
        if (str_starts(str((*command)->name), format(arena, "%s ", word))) {
            VEC_PUSH(arena, starting_with_word, (*command)->name);
        }
    }
    if (starting_with_word.count) {
        error_set(error, "", "%s needs a second word", word);
        error_suggest(error, pair, starting_with_word);
        return;
    }
    error_set(error, "", "unknown command '%s'", word);
    error_suggest(error, word, names);
    if (strpbrk(word, "./")) {
        error_help(error, "to patch a file, write --source %s", word);
    }
}

/** Sets the command; the default one if the first words name no other. */
static bool read_command(Parser *parser, Error *error) {
    Invocation *invocation = parser->invocation;
    invocation->command = COMMANDS[0];
    const char *word = peek_word(parser);
    if (!word || word[0] == '-') {
        return true;
    }
    parser->next++;
    const char *second = peek_word(parser);
    const char *pair = word;
    if (second && second[0] != '-') {
        pair = format(invocation->arena, "%s %s", word, second);
    }
    for (const Command *const *command = COMMANDS; *command; command++) {
        bool has_two_words = strchr((*command)->name, ' ') != NULL;
        if (same((*command)->name, has_two_words ? pair : word)) {
            invocation->command = *command;
            if (has_two_words) {
                parser->next++;
            }
            return true;
        }
    }
    explain_unknown_command(invocation->arena, word, pair, error);
    return false;
}

/** The command's option that is written `--name` or `-x`. NULL on failure. */
static const Option *find_option(const Invocation *invocation, Str written, Error *error) {
    Arena *arena = invocation->arena;
    Strings long_forms = {0};
    Options options = command_options(arena, invocation->command);
    VEC_EACH (option, options) {
        const char *long_form = format(arena, "--%s", option_name(option->id));
        bool is_short_form = written.len == 2 && written.data[1] == option->letter;
        if (is_short_form || str_is(written, long_form)) {
            return option;
        }
        VEC_PUSH(arena, long_forms, long_form);
    }
    error_set(error, "", "unknown option %.*s", STR_ARG(written));
    error_suggest(error, str_copy(arena, written), long_forms);
    return NULL;
}

/** Choices are in lower case, as `text|json`; the name of a free value is not, as `FILE`. */
static bool has_choices(const Option *option) {
    return islower((unsigned char)option->value[0]);
}

static bool is_choice(const Option *option, const char *value) {
    for (Str choices = str(option->value); choices.len;) {
        if (str_is(str_cut(&choices, '|'), value)) {
            return true;
        }
    }
    return false;
}

/** Takes the next word if it can be the option's value. Else gives its bare value, or NULL. */
static const char *take_value(Parser *parser, const Option *option) {
    const char *word = peek_word(parser);
    if (!word || str_starts(str(word), "--") || (option->bare && !is_choice(option, word))) {
        return option->bare;
    }
    parser->next++;
    return word;
}

static bool check_value(const Option *option, const char *value, Error *error) {
    const char *name = option_name(option->id);
    if (!value || !value[0]) {
        return FAIL(error, option->help, "--%s takes %s", name, option->value);
    }
    if (has_choices(option) && !is_choice(option, value)) {
        return FAIL(error, option->help, "--%s takes %s, not '%s'", name, option->value, value);
    }
    return true;
}

/** Reads the option `word`, with its value: what follows an `=` in it, or else the next word. */
static bool read_option(Parser *parser, const char *word, Error *error) {
    Invocation *invocation = parser->invocation;
    const char *equals = strchr(word, '=');
    const Option *option = find_option(invocation, (Str){word, strcspn(word, "=")}, error);
    if (!option) {
        return false;
    }
    GivenOption given = {.id = option->id, .value = ""};
    if (option->value) {
        given.value = equals ? equals + 1 : take_value(parser, option);
        if (!check_value(option, given.value, error)) {
            return false;
        }
    } else if (equals) {
        return FAIL(error, option->help, "--%s takes no value", option_name(option->id));
    }
    VEC_PUSH(invocation->arena, invocation->options, given);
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
    if (invocation->operands.count < command->least_operands) {
        return FAIL(error, usage, "%s needs an argument", command->name);
    }
    return true;
}

bool invocation_parse(Invocation *invocation, Strings words, Error *error) {
    Parser parser = {.invocation = invocation, .words = words};
    bool ok = read_command(&parser, error);
    bool only_operands = false;
    while (parser.next < words.count) {
        const char *word = words.items[parser.next++];
        if (only_operands || word[0] != '-' || same(word, "-")) {
            VEC_PUSH(invocation->arena, invocation->operands, word);
        } else if (same(word, "--")) {
            only_operands = true;
        } else if (!read_option(&parser, word, ok ? error : IGNORE_ERROR)) {
            ok = false;
        }
    }
    return ok && check_operands(invocation, error);
}

enum { FIRST_COLUMN = 26 }; ///< Its width, in --help.

static void print_row(const char *term, const char *meaning) {
    if (strlen(term) >= FIRST_COLUMN) {
        printf("  %s\n", term);
        term = "";
    }
    printf("  %-*s%s\n", FIRST_COLUMN, term, meaning);
}

void help_print(Arena *arena, const Command *command) {
    bool is_default = command == COMMANDS[0];
    const char *name = is_default ? format(arena, "[%s]", command->name) : command->name;
    printf("%s.\n\nUsage: patch-executor %s %s\n", command->summary, name, command->usage);
    puts("\nExamples:");
    for (Str rest = str(command->examples); rest.len;) {
        Str example = str_cut(&rest, '\n');
        printf("  patch-executor %.*s\n", STR_ARG(example));
    }
    puts("\nOptions:");
    Options options = command_options(arena, command);
    VEC_EACH (option, options) {
        const char *letter = option->letter ? format(arena, "-%c, ", option->letter) : "";
        const char *value = option->value ? option->value : "";
        print_row(format(arena, "%s--%s %s", letter, option_name(option->id), value), option->help);
    }
    if (is_default) {
        puts("\nCommands, each with a --help of its own:");
        for (const Command *const *other = COMMANDS; *other; other++) {
            print_row((*other)->name, (*other)->summary);
        }
    }
    fputs("\nExit status: 0 done; 1 could not; 2 wrong usage", stdout);
    VEC_EACH (option, options) {
        if (option->id == OPTION_CHECK) {
            fputs("; 3 --check found work to do", stdout);
        } else if (option->id == OPTION_FAIL_ABOVE) {
            fputs("; 3 a stage is above a limit", stdout);
        }
    }
    puts(".");
}
