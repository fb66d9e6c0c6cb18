/** Finds the shapes of a replay's operators, where a reference trace ran the same batch. */
#pragma once

#include "base/dict.h"
#include "trace/analyse/lend_align.h"

typedef VEC(const DeviceEvent *) DeviceEvents;

/** One call of an operator in the reference. */
typedef struct {
    uint32_t op;     ///< Its index in Trace.operators.
    bool has_shapes; ///< All that is known of its inputs holds for the replay too.
} LentOperator;

/** The reference's distinct steps, one after another, with an index of their kernels. */
typedef struct {
    Arena *arena;
    const Trace *reference;
    bool has_shapes;
    DICT(Sequence) places; ///< By a kernel's name, grid and call path: its indices in `kernels`.
    DICT(uint32_t) step_starts; ///< By a step's requests and keys: its index in `kernels`.
    VEC(struct BatchKernel) kernels;
} Batches;

/** Makes it empty. */
Batches batches_make(Arena *arena, const Trace *reference);

/** Adds the work that one of the reference's steps launched. `info` is indexed by StackId. */
void batches_add(Batches *batches, DeviceEvents step, const StackInfo *info);

/**
 * Whether the reference ran the replay's batch. If so, fills in `operators`. That and `matches`,
 * the kernels that lend their stacks, are indexed like `replay`.
 */
bool batches_find(const Batches *batches, const Trace *trace, DeviceEvents replay,
                  const ReferenceKernel **matches, LentOperator *operators);
