/** The stacks that our helper noted: of a graph's nodes, and of the lines of generated code. */
#pragma once

#include "trace/model/collection.h"

typedef struct {
    const Value *entry;
    size_t outer;        ///< Or NOT_FOUND.
    size_t with_shapes;  ///< The innermost module or generated line, or NOT_FOUND.
    size_t depth;        ///< From 1; 0 if it or an outer one is malformed.
    StackId base, stack; ///< The last base that it was put in, and the result.
} NotedLevel;

typedef struct {
    Trace *trace;
    VEC(NotedLevel) levels;
    bool has_malformed;
} NotedLevels;

/** The index that `value` is, if it is less than `count`; else NOT_FOUND. */
size_t annotation_index(const Value *value, size_t count);

/** Reads the list `key` of the annotations. */
NotedLevels noted_levels_read(Collection *collection, const char *key);

/** The index that is the `level` of a node or a line; NOT_FOUND if it has none that can be used. */
size_t noted_level_of(const NotedLevels *noted, const Value *entry);

/** `base`, and inside it the noted stack that ends in this level. */
StackId noted_levels_graft(NotedLevels *noted, StackId base, size_t index);

/** The rows of the input that was noted for this level, or UNKNOWN. */
int64_t noted_rows(const NotedLevels *noted, size_t index);

/**
 * The call of a linear layer, if a kernel at this level is its matrix product; else it has no name.
 * Its input has `rows` rows, or with UNKNOWN those that were noted.
 */
Operator noted_product(const NotedLevels *noted, size_t index, Str kernel, int64_t rows);
