/** What a run is asked to do. Paths are taken as they are: `~` has been expanded. */
#pragma once

#include "patch/edit/patch.h"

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
