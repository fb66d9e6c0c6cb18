#include "cli/print/help.h"

#include <stdio.h>

enum { FIRST_COLUMN = 26 };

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
            fputs("; 3 a stage is above --fail-above", stdout);
        }
    }
    puts(".");
}
