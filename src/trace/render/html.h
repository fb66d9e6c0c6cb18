/** What the pages of a report and of a diff share. The scripts in web/ draw the data. */
#pragma once

#include "base/dict.h"
#include "trace/render/render.h"

/** A stack's innermost level. Level 0 is the empty stack. */
typedef struct {
    size_t outer, name;
} StackLevel;

/** Stacks repeat their names and their outer levels many times over, so each is written once. */
typedef struct {
    Arena *arena;
    Json *json; ///< The page's data: an open object.
    DICT(const Name *) names;
    DICT(StackLevel) levels; ///< From level 1.
    DICT(size_t) numbers;    ///< Of the levels, by the address of a FoldedLevel.
} Html;

Html html_open(Arena *scratch);

/** Adds the index of a name in the data's `names`, or null for NULL. */
void html_add_name(Html *html, const char *key, const Name *name);

/** Adds the number of a stack's innermost level in the data's `levels`. */
void html_add_stack(Html *html, const char *key, const FoldedLevel *stack);

/** Adds an array of stacks. Each is its level and its time. */
void html_add_stacks(Html *html, const char *key, FoldedStacks stacks);

/** Adds how many stacks a row has, their time, and the costliest. The row may be NULL. */
void html_add_row_stacks(Html *html, const char *key, const Row *row);

/** The document, in `arena`. Where scripts are off, it shows `plain`. */
Str html_close(Arena *arena, Html *html, const Page *plain);
