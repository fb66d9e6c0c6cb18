/** Replacements in one text. */
#pragma once

#include "base/str.h"

typedef struct {
    Span span; ///< In the text before any of the list's edits.
    Str text;
    size_t serial; ///< Keeps insertions at one place in the order they were made.
} Edit;

typedef VEC(Edit) EditList;

/** Adds a replacement of `span`; `text` is borrowed. */
void edit_list_replace(Arena *arena, EditList *edits, Span span, Str text);

/** Adds an insertion at `offset`; `text` is borrowed. */
void edit_list_insert(Arena *arena, EditList *edits, size_t offset, const char *text);

/** Sorts the edits by place. Returns the first that overlaps the one before it, or NULL. */
const Edit *edit_list_sort(EditList *edits);

/** The text with sorted edits made. */
Str edit_list_apply(Arena *arena, EditList edits, Str text);

/** The edits that turn the result of `edits` back into `text`, into which they point. */
EditList edit_list_invert(Arena *arena, EditList edits, Str text);

/** Makes sorted edits in the buffer itself. Their texts must lie elsewhere. */
void edit_list_apply_in_place(EditList edits, Buffer *text);

/** Gives each edit a copy of its text. */
void edit_list_copy_texts(Arena *arena, EditList edits);
