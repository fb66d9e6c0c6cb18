/** Editing a text: making replacements, and keeping the results of searches current across them. */
#pragma once

#include "base/map.h"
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

/** A cache of where each needle occurs in a text that is edited now and then. Starts zeroed. */
typedef struct {
    Arena arena;
    Map needles;
    VEC(struct Search) searches; ///< By the number of the needle.
    size_t searched_bytes;       ///< In all, which tells what the searches have cost.
} Occurrences;

/**
 * The offsets of `needle`, in order, or of a prefix of it: one search serves `torch` and then
 * `torch_npu`. They are valid until `occurrences_free`.
 */
Offsets occurrences_of(Occurrences *occurrences, Str text, Str needle);

/** Notes that only the first `head` and the last `tail` bytes of the text are as they were. */
void occurrences_note_edit(Occurrences *occurrences, size_t head, size_t tail);

/** Frees all that was found. */
void occurrences_free(Occurrences *occurrences);
