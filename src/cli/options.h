/** Options, and asking which of them a command line gave. */
#pragma once

#include "base/error.h"

/** Every option of every command. Its name is in options.c, and its help with the command. */
typedef enum {
    OPTION_NONE,
    // Of several commands.
    OPTION_COLOR,
    OPTION_FORMAT,
    OPTION_HELP,
    OPTION_OUTPUT,
    OPTION_PID,
    OPTION_QUIET,
    OPTION_RANKS,
    OPTION_VERSION,
    // Of apply and revert.
    OPTION_CHECK,
    OPTION_COMMIT,
    OPTION_DRY_RUN,
    OPTION_FILE,
    OPTION_FOLD,
    OPTION_FORCE,
    OPTION_IN_PLACE,
    OPTION_MESSAGE,
    OPTION_NO_RECEIPT,
    OPTION_PACKAGE,
    OPTION_PATCH,
    OPTION_ROOT,
    OPTION_SET,
    OPTION_SOURCE,
    OPTION_STRICT,
    // Of watch and capture.
    OPTION_CONTROL,
    OPTION_DETACH,
    OPTION_LINES,
    OPTION_LIST,
    OPTION_MAX_MEMORY,
    OPTION_MEMORY,
    OPTION_NO_STACKS,
    OPTION_SECONDS,
    OPTION_SHAPES,
    OPTION_STAGE,
    OPTION_STEPS,
    OPTION_TIMEOUT,
    // Of trace report and trace diff.
    OPTION_BY,
    OPTION_FAIL_ABOVE,
    OPTION_FAIL_WALL_ABOVE,
    OPTION_STACKS_FROM,
    OPTION_SKIP,
    OPTION_TOP,
    // Of trace layers.
    OPTION_EAGER_TRACE,
    OPTION_ERROR_ON_UNKNOWN_KERNEL,
    OPTION_GRAPH_PID,
    OPTION_GRAPH_TRACE,
    OPTION_ITERATION_LABEL,
    OPTION_LAYER_INDICES,
    OPTION_NO_ERROR_ON_UNKNOWN_KERNEL,
    OPTION_TARGET_CTX_REQS,
    OPTION_TARGET_GEN_REQS,
    OPTION_WARMUP_TIMES,

    OPTION_COUNT,
} OptionId;

/** An option as one command takes it. A table of them ends with a zeroed one. */
typedef struct {
    OptionId id;
    char letter;       ///< Its short form; 0 if it has none.
    const char *value; ///< What its value is called; `a|b` for choices; NULL if it takes none.
    const char *bare;  ///< The value if none of its choices follows; NULL if one must.
    const char *help;
} Option;

/** Options of every command. */
extern const Option COMMON_OPTIONS[];

/** --format, for commands that print text or JSON. */
extern const Option FORMAT_OPTIONS[];

/** One use of an option on a command line. */
typedef struct {
    OptionId id;
    const char *value; ///< "" if the option takes none.
} GivenOption;

/** A command line that has been read. */
typedef struct {
    Arena *arena;
    const struct Command *command;
    VEC(GivenOption) options; ///< In the order given.
    Strings operands;
} Invocation;

typedef enum {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_MOUNTS,
    FORMAT_MARKDOWN,
    FORMAT_FOLDED,
    FORMAT_HTML,
} Format;

/** The option's name, without the dashes. */
const char *option_name(OptionId id);

/** Whether the option was given. */
bool option_given(const Invocation *invocation, OptionId id);

/** The last value of an option, or NULL if it was not given. */
const char *option_value(const Invocation *invocation, OptionId id);

/** All values of an option, in order. */
Strings option_values(const Invocation *invocation, OptionId id);

/** As option_value, with a leading `~` expanded. */
const char *option_path(const Invocation *invocation, OptionId id);

/** What --format asks for. */
Format option_format(const Invocation *invocation);

/** The operands, each with a leading `~` expanded. */
Strings operand_paths(const Invocation *invocation);
