/** The pure middle of the program: bytes and a plan in, bytes and a report out. */
#pragma once

#include "patch/result.h"
#include "recipe/plan.h"

typedef struct {
    bool force;
    bool strict;
    bool no_receipt;
} PatchOptions;

/** Runs the plan on `source`, and verifies the result. */
bool patch_apply(Arena *arena, Str source, Plan plan, PatchOptions options, PatchResult *result);

/** Gives the original that the receipt of `source` describes; `source` itself if it has none. */
bool patch_revert(Arena *arena, Str source, PatchResult *result);
