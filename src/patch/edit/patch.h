/** Patching without any I/O: bytes and a plan in, bytes and a report out. */
#pragma once

#include "patch/edit/result.h"
#include "patch/recipe/plan.h"

typedef struct {
    bool force;      ///< Override values that the code chooses at run time.
    bool strict;     ///< Also parse the code that no step touches.
    bool no_receipt; ///< Add none. Fails where that would drop one that the source has.
    /** Leave out the code that shields a module from its wrappers, which recipes' tests omit. */
    bool unprotected;
} PatchOptions;

/** Runs the plan on `source`, and verifies the result. */
bool patch_apply(Arena *arena, Str source, Plan plan, PatchOptions options, PatchResult *result);

/** Gives the original that the receipt of `source` describes; `source` itself if it has none. */
bool patch_revert(Arena *arena, Str source, PatchResult *result);
