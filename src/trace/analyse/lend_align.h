/** Finds where a sequence of kernels lies among a lender's offers, as far as that is certain. */
#pragma once

#include "base/lcs.h"
#include "trace/analyse/lend_offers.h"

typedef struct {
    const Offer **partners; ///< For each wanted kernel; NULL if it has none, or no certain one.
    size_t count;
    Pass pass; ///< The one in which the partners lie.
} Pairing;

/** If `must_be_exact`, only a stretch with just the wanted keys counts. */
Pairing align_with_offers(Arena *arena, Sequence wanted, Passes passes, bool must_be_exact);

/**
 * Whether the lender's layers go on before or after the partners. Then these are of another model:
 * a draft model fits the first layer of its target, and its head fits the start of the second.
 */
bool pairing_cuts_layers(Pairing pairing);
