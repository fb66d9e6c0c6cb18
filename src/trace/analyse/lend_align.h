/** Finds a sequence of kernels in a reference trace, as far as the match is certain. */
#pragma once

#include "base/lcs.h"
#include "trace/model/trace.h"

/** A key that stands before and after each graph's kernels, where whole graphs are compared. */
enum { GRAPH_BOUNDARY = 0 };

/**
 * What tells the reference's stacks apart, as numbers that are equal where the things are. For
 * `main > Model_0 > Block_3 > aten::mm`, the call path is `Model_0 > Block_3 > aten::mm`, the class
 * path is `Model > Block > aten::mm`, and the layer is `Block_3`.
 */
typedef struct {
    uint32_t call_path; ///< From the outermost module inwards; without a module, the whole stack.
    uint32_t class_path;
    NameId layer; ///< The outermost module whose class has several instances; else NO_NAME.
    uint32_t layer_class;
    StackId outermost_module;
} StackInfo;

typedef struct {
    uint32_t key; ///< Two kernels can match if their keys are equal.
    StackId stack;
    uint32_t op; ///< Its index in the reference's Trace.operators.
    const StackInfo *info;
} ReferenceKernel;

typedef VEC(ReferenceKernel) ReferenceKernels;

/** Kernels in launch order: a step's forward passes, or all the graphs that were captured. */
typedef struct {
    ReferenceKernels kernels;
    Sequence key_counts; ///< By key: how many of the kernels have it.
} Pass;

typedef VEC(Pass) Passes;

typedef struct {
    const ReferenceKernel **matches; ///< For each kernel of the query; NULL if none is certain.
    size_t count;
    ReferenceKernels pass; ///< The one in which the matches lie.
} Alignment;

/** Adds a kernel at the end. */
void pass_add(Arena *arena, Pass *pass, ReferenceKernel kernel);

/** `query` has the keys of the kernels to find. If `must_be_exact`, no gap is allowed. */
Alignment align_to_reference(Arena *arena, Sequence query, Passes passes, bool must_be_exact);

/**
 * Whether the reference's layers go on before or after the matches. The query is then of another
 * model, such as the one-layer draft model of speculative decoding, which fits any one layer.
 */
bool alignment_misses_layers(Alignment alignment);
