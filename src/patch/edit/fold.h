/** A patched file for a reviewer to read: each pasted helper is one line that identifies it. */
#pragma once

#include "base/str.h"

typedef struct {
    size_t line;   ///< The index of the line that stands for the helper.
    size_t hidden; ///< How many lines shorter that makes the text.
} Fold;

typedef struct {
    Str text;
    VEC(Fold) folds;
} FoldedText;

/** Folds the helpers of a Python file. Lines end with LF, as in a diff. */
FoldedText fold_helpers(Arena *arena, Str text);

/** The index that a line of the folded text has in the whole one. */
size_t fold_whole_line(const FoldedText *folded, size_t line);
