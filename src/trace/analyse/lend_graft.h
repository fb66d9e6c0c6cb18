/**
 * Copies what a reference trace lends into the trace that borrows it:
 *
 *   the replay      serve > step > replay
 *   its match       __init__ > capture > Model_0 > Layer_3 > aten::mm
 *   the new stack   serve > step > replay > cudaGraphLaunch > Model_0 > Layer_3 > aten::mm
 */
#pragma once

#include "trace/analyse/lend_shapes.h"

typedef struct {
    Arena *arena;
    Trace *trace;
    const Trace *reference;
    Map graft_keys; ///< Numbers the distinct grafts, by replay, first level and lent stack.
    VEC(StackId) grafts;
    uint32_t *operator_copies; ///< For each of the reference's operators, its latest copy.
    StackId first_level;       ///< Of this run.
    size_t first_copy;         ///< The operators before this are of earlier runs.
} Grafter;

/**
 * Where the model's work begins in the stacks of these kernels, of which some may be NULL. What all
 * share is dropped, down to the innermost shared frame of code or a level that describes a kernel.
 */
StackId graft_first_level(const Trace *reference, const ReferenceKernel **kernels, size_t count);

Grafter grafter_make(Arena *arena, Trace *trace, const Trace *reference);

/** Begins one forward pass, in which each of the reference's operator calls is replayed once. */
void graft_begin_run(Grafter *grafter, StackId first_level);

/** Gives a replayed kernel the reference's stack and operator. */
void graft_event(Grafter *grafter, DeviceEvent *event, StackId stack, LentOperator op);
