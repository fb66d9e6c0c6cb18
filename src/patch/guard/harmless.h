/** The list of calls in which no other rank takes part: patches/harmless-calls.txt. */
#pragma once

#include "base/str.h"

typedef struct {
    Str pattern;
    Str callbacks; ///< The positions and keywords of the arguments that it may call, with spaces.
} HarmlessCall;

typedef struct {
    VEC(HarmlessCall) imports;
    VEC(Str) endings; ///< The patterns that start with `*`, without it.
} HarmlessCalls;

/** Reads the built-in list, and adds all that comes from the functions in `profilers`. */
HarmlessCalls harmless_calls_read(Arena *arena, Strings profilers);

/** The first entry that covers an imported name, such as `pathlib.Path(...).mkdir`; else NULL. */
const HarmlessCall *harmless_by_import(HarmlessCalls list, Str name);

/** Whether a callee that is written so is harmless, whatever its object is. */
bool harmless_by_ending(HarmlessCalls list, Str name);
