/** One run of apply or revert: the files, and what became of each. phases.h carries it out. */
#pragma once

#include "fs/package.h"
#include "fs/write.h"
#include "patch/edit/patch.h"
#include "patch/run/outcome.h"

/** A recipe that is not loaded yet, with the settings that are for it alone. */
typedef struct {
    const char *reference; ///< The name of a built-in recipe, or a file.
    Settings settings;
} RecipeChoice;

typedef enum {
    DELIVERY_WRITE,
    DELIVERY_PREVIEW, ///< Write nothing; the caller shows the results.
    DELIVERY_CHECK,   ///< Write nothing; find out whether writing would change anything.
} Delivery;

/** What a run is asked to do. Paths are taken as they are: `~` has been expanded. */
typedef struct {
    bool reverting;

    // The input: exactly one of `source` and `package`.
    const char *source; ///< "-" for standard input.
    const char *package;
    const char *root; ///< Where to look for the package; NULL for where Python would.
    Strings files;    ///< Of the package; none for the usual ones.

    // The edits, unless reverting.
    VEC(RecipeChoice) recipes; ///< None for the package's recipe, or else the default ones.
    Settings shared_settings;  ///< For every recipe that has such a parameter.
    PatchOptions patch;

    // The destination. DELIVERY_WRITE needs `output` or `in_place`.
    Delivery delivery;
    const char *output; ///< "-" for standard output; for a package, a folder.
    bool in_place;
    bool commit;
    const char *commit_message; ///< NULL for one that names the recipes.
} RunOptions;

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

// The functions that take a run leave their errors in it.

/** Finds the package and fills in the run's `install`, unless that has been done. */
bool run_find_package(Run *run);

/** Locates `file`, a path from the package's folder that need not exist. */
bool run_locate_file(Run *run, const char *file, PackageFile *found);

/** Sets where the target's result goes: `path`, which may be "-". */
bool target_set_output(Run *run, Target *target, const char *path);

/** Reads the target's source. */
bool target_read(Run *run, Target *target);

/** Patches or reverts the target, in memory. A failure is in its result. */
void target_transform(const Run *run, Target *target, Plan plan);

/** Whether the output is standard output, which the run leaves to its caller. */
bool target_is_printed(const Target *target);

/** Whether the output is an override: a stream, or a file other than the source. */
bool target_has_override(const Target *target);

/** Whether this run changed the output. */
bool target_was_written(const Target *target);
