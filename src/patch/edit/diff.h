/** Comparing two texts line by line. As in git, only LF ends a line. */
#pragma once

#include "base/str.h"

typedef VEC(Str) Lines;

typedef struct {
    Lines before, after; ///< Each with its ending.
    size_t *partners;    ///< For each line before, the same line after, or NOT_FOUND.
} LineMatch;

/** Pairs the lines that two texts have in common. */
LineMatch diff_match(Arena *arena, Str before, Str after);

/** The unified diff for the file `path`, which `git apply` and `patch -p1` take. */
Str diff_unified(Arena *arena, const char *path, Str before, Str after);

/** The same with helpers folded. It has the files' own line numbers, and is only for reading. */
Str diff_folded(Arena *arena, const char *path, Str before, Str after);
