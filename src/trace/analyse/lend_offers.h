/** What a trace has to lend: its kernels in the order of their launches, each with its stack. */
#pragma once

#include "trace/model/trace.h"

/** How much of two kernels must be the same for them to be paired. */
typedef enum { BY_NAME, BY_FAMILY, BY_KIND, LIKENESS_COUNT } Likeness;

/** Stands before and after the kernels of each graph, where whole graphs are compared. */
enum { GRAPH_BOUNDARY = 0 };

/** Numbers kernels so that, by each likeness, those that are alike get the same key. */
typedef struct {
    Arena *arena;
    const Trace *trace;
    Map *texts;                ///< Shared by the two traces, so that their keys compare.
    uint32_t (*keys)[BY_KIND]; ///< By NameId; 0 until it is worked out.
} Keyring;

/** Makes the keyring of one trace. */
Keyring keyring_make(Arena *arena, const Trace *trace, Map *texts);

/** The key of a piece of work, which is never GRAPH_BOUNDARY. */
uint32_t keyring_key(Keyring *keyring, Likeness likeness, WorkKind kind, NameId name);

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
    Passes captured[LIKENESS_COUNT]; ///< The launches that no work followed.
    Passes eager[STAGE_COUNT];       ///< The kernels that ran, by family. No two passes are equal.
    Passes all_eager;
} Offers;

/** Collects the offers of the keyring's trace. */
Offers offers_collect(Arena *arena, Keyring *lender);

typedef VEC(uint32_t) WorkOrder;

/** The indices of the work that has a launch: by thread, then by launch, then by start. */
WorkOrder work_in_launch_order(Arena *arena, const Trace *trace);

/** Whether two pieces of work, which have launches, were launched by one thread in one step. */
bool work_shares_step(const Trace *trace, const Work *a, const Work *b);
