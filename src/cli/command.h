/**
 * The commands, and reading a command line against them. To add one, define it in commands/, and
 * name it here and in COMMANDS. Its help comes from its Command. generate.py makes the completions
 * and the man page's options from that help.
 */
#pragma once

#include "cli/options.h"
#include "patch/run/outcome.h"

typedef enum {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_WORK_TO_DO = 3,
} Exit;

enum { MOST_OPTION_TABLES = 4 };

typedef struct Command {
    const char *name; ///< One word or two.
    const char *summary;
    const char *usage;    ///< What follows the name.
    const char *examples; ///< Lines of what follows the program's name.
    const Option *option_tables[MOST_OPTION_TABLES];
    size_t least_operands, most_operands;
    Exit (*run)(const Invocation *invocation);
} Command;

extern const Command APPLY_COMMAND;
extern const Command REVERT_COMMAND;
extern const Command STATUS_COMMAND;
extern const Command WATCH_COMMAND;
extern const Command CAPTURE_COMMAND;
extern const Command SCAN_COMMAND;
extern const Command LIST_COMMAND;
extern const Command SHOW_COMMAND;
extern const Command TEST_COMMAND;
extern const Command SCHEMA_COMMAND;
extern const Command TRACE_REPORT_COMMAND;
extern const Command TRACE_DIFF_COMMAND;
extern const Command TRACE_CHECK_COMMAND;
extern const Command TRACE_LAYERS_COMMAND;
extern const Command TRACE_REPAIR_COMMAND;

/** The exit status that stands for an outcome. */
Exit exit_for(Outcome outcome);

/**
 * Reads the words after the program's name. After a mistake it still reads the rest, so that
 * --help, --color and --format hold for the error too. The error is about the first mistake.
 */
bool invocation_parse(Invocation *invocation, Strings words, Error *error);

/** Prints the command's help; for the default command, with the list of all the others. */
void help_print(Arena *arena, const Command *command);
