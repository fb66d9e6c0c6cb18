/** Where needles occur in a text that is edited now and then. */
#pragma once

#include "base/map.h"

/** Starts as all zeros. */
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
