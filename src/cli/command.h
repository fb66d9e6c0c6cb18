/** Commands, their options, and reading a command line against them. */
#pragma once

#include "base/error.h"

typedef enum {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_WORK_TO_DO = 3,
} Exit;

/** A table of them ends with a zeroed one. */
typedef struct {
    const char *name;  ///< Without the dashes.
    const char *value; ///< What its value is called; `a|b` for choices; NULL if it takes none.
    const char *help;
    char letter;
    const char *bare; ///< The value if none of its choices follows; NULL if one must.
} Option;

typedef struct {
    const char *name;
    const char *value; ///< "" if the option takes none.
} Given;

typedef struct {
    Arena *arena;
    const struct Command *command;
    VEC(Given) options; ///< In the order given.
    Strings operands;
} Invocation;

typedef struct Command {
    const char *name; ///< One word or two.
    const char *summary;
    const char *usage;    ///< What follows the name.
    const char *examples; ///< Lines of what follows the program's name.
    const Option *options[2];
    size_t least_operands, most_operands;
    Exit (*run)(const Invocation *invocation);
} Command;

/** Options of every command. */
extern const Option COMMON_OPTIONS[];

/** --format, for commands that print text or JSON. */
extern const Option FORMAT_OPTIONS[];

extern const Command APPLY_COMMAND, REVERT_COMMAND, SCAN_COMMAND, LIST_COMMAND, SHOW_COMMAND,
    TEST_COMMAND, SCHEMA_COMMAND, TRACE_CHECK_COMMAND, TRACE_LAYERS_COMMAND;

/** All commands, the default first, then NULL. */
extern const Command *const COMMANDS[];

typedef VEC(const Option *) Options;

/** The command's options, the common ones last. */
Options command_options(Arena *arena, const Command *command);

/** Reads the words after the program's name. After a mistake it still reads the rest. */
bool invocation_parse(Invocation *invocation, Strings words, Error *error);

/** The last value of an option, or NULL if it was not given. */
const char *option_value(const Invocation *invocation, const char *name);

/** All values of an option, in order. */
Strings option_values(const Invocation *invocation, const char *name);

/** The value of an option that is a path, with `~` expanded. */
const char *option_path(const Invocation *invocation, const char *name);

/** Whether the option was given with this value. */
bool option_is(const Invocation *invocation, const char *name, const char *value);
