/** One run of apply or revert: the files, and what became of each. phases.h carries it out. */
#pragma once

#include "fs/package.h"
#include "fs/write.h"
#include "patch/run/options.h"
#include "patch/run/outcome.h"

/** A file that the run reads, with its result and where that goes. */
typedef struct {
    const char *name;      ///< For messages.
    const char *source;    ///< Resolved; "-" for standard input.
    const char *installed; ///< Where the override is to be mounted; NULL if that is not known.
    const char *diff_name; ///< For a package's file, its path from the folder above the package.
    const char *output;    ///< Resolved; "-" for standard output; NULL if there is none.
    const char *alias;     ///< The output as it was named, which may be a link.
    Str text;              ///< Its data is NULL until it is read.
    Plan plan;             ///< The jobs that were run on it.
    PatchResult result;
    bool has_result;    ///< It was patched or reverted without an error.
    bool replaces_link; ///< The output is a link to the source, and the result takes its place.
    WriteOutcome write_outcome;
} Target;

typedef VEC(Target) Targets;

typedef struct {
    Arena *arena;
    RunOptions options;

    Plan plan;
    Targets targets;
    Install install;            ///< Of the package; all NULL until one is found.
    const char *capture_advice; ///< What to set for a capture, if a recipe says.
    bool has_supplied_function; ///< The package's recipe chose the function for `live`.
    const char *commit_id;      ///< NULL unless a commit was made.
    Strings notes;
    Error error;
} Run;
