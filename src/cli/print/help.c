#include "cli/print/help.h"

#include <stdio.h>

enum { FIRST_COLUMN = 26 };

static void print_row(const char *term, const char *meaning) {
    bool fits = strlen(term) < FIRST_COLUMN;
    printf("  %-*s%s%*s%s\n", FIRST_COLUMN, term, fits ? "" : "\n", fits ? 0 : FIRST_COLUMN + 2, "",
           meaning);
}

void help_print(Arena *arena, const Command *command) {
    bool is_default = command == COMMANDS[0];
    printf(is_default ? "%s.\n\nUsage: patch-executor [%s] %s\n"
                      : "%s.\n\nUsage: patch-executor %s %s\n",
           command->summary, command->name, command->usage);
    puts("\nExamples:");
    for (Str rest = str(command->examples); rest.len;) {
        Str example = str_cut(&rest, '\n');
        printf("  patch-executor %.*s\n", STR_ARG(example));
    }
    puts("\nOptions:");
    Options options = command_options(arena, command);
    VEC_EACH (entry, options) {
        const Option *option = *entry;
        const char *letter = option->letter ? format(arena, "-%c, ", option->letter) : "";
        print_row(
            format(arena, "%s--%s %s", letter, option->name, option->value ? option->value : ""),
            option->help);
    }
    if (is_default) {
        puts("\nCommands, each with a --help of its own:");
        for (const Command *const *other = COMMANDS; *other; other++) {
            print_row((*other)->name, (*other)->summary);
        }
    }
    printf("\nExit status: 0 done; 1 could not; 2 wrong usage%s.\n",
           is_default ? "; 3 --check found work to do" : "");
}
