/** What kind of work a kernel does, and how much arithmetic and memory traffic its operator needs.
 */
#pragma once

#include "trace/model/trace.h"

typedef enum {
    CATEGORY_GEMM,
    CATEGORY_ATTENTION,
    CATEGORY_MOE,
    CATEGORY_COMMUNICATION,
    CATEGORY_NORM,
    CATEGORY_ELEMENTWISE,
    CATEGORY_SAMPLING,
    CATEGORY_COPY,
    CATEGORY_OTHER, ///< The last.
} Category;

/** Such as "gemm". */
const char *category_name(Category category);

/** Remembers what each name says. Set `arena` and `trace`, and leave the rest zero. */
typedef struct {
    Arena *arena;
    const Trace *trace;
    VEC(const struct NameCategory *) by_name;
} Categorizer;

/** By the kernel's name, then by the operators and modules of its stack. */
Category categorize(Categorizer *categorizer, NameId kernel, StackId stack);

/** For one call. Each is UNKNOWN unless the shapes determine it. */
typedef struct {
    int64_t flops, bytes;
} Cost;

Cost operator_cost(const Trace *trace, const Operator *op);
