/** Finds where a sequence of kernels lies among a lender's offers, as far as that is certain. */
#pragma once

#include "base/lcs.h"
#include "trace/model/trace.h"

/** Stands before and after the kernels of each graph, where whole graphs are compared. */
enum { GRAPH_BOUNDARY = 0 };

/** What tells the lender's stacks apart. In each field, equal numbers mean the same. */
typedef struct {
    uint32_t place;       ///< The stack from its outermost module inwards; else all of it.
    uint32_t code;        ///< The same, whichever instances its modules are.
    NameId layer;         ///< Its outermost module whose class has several; else NO_NAME.
    uint32_t layer_class; ///< That class.
    bool has_module;
} StackTraits;

typedef struct {
    uint32_t key;
    StackId stack;
    const StackTraits *traits;
} Offer;

/** The offers of one thread, in one step or in all. */
typedef VEC(Offer) Pass;
typedef VEC(Pass) Passes;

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
