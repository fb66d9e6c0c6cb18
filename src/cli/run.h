/** One run of apply or revert: the files, and what became of each. */
#pragma once

#include "cli/command.h"
#include "fs/write.h"
#include "patch/patch.h"

typedef struct {
    const char *name;      ///< For messages.
    const char *source;    ///< Resolved; "-" for standard input.
    const char *installed; ///< Where the override belongs when it is mounted.
    const char *output;    ///< Resolved; "-" for standard output; NULL if there is none.
    const char *alias;     ///< The output as it was named, which may be a link.
    Str text;              ///< Its data is NULL until it is read.
    Plan plan;             ///< The jobs that were run on it.
    PatchResult result;
    bool patched; ///< All its steps succeeded.
    WriteOutcome outcome;
} Target;

typedef struct {
    const Invocation *invocation;
    Arena *arena;
    bool reverting;
    Plan plan;
    PatchOptions options;
    VEC(Target) targets;
    const char *root;    ///< That the package is in.
    const char *version; ///< Of the package, if known.
    const char *capture; ///< What to set for a capture, if the recipe says.
    const char *commit;  ///< Its id, if one was made.
    Strings notes;
    Error error;
} Run;

/** Reads the target's source. */
bool target_read(Run *run, Target *target);

/** Patches or reverts the target, in memory. A failure is in its result. */
void target_transform(Run *run, Target *target, Plan plan);

/** Whether the output is a stream or a file other than the source. */
bool target_has_override(const Target *target);

/** Whether this run changed the output. */
bool target_was_written(const Target *target);
