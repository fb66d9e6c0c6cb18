/** Stacks that outlive their trace: for flame graphs, and for the page's rows and timelines. */
#pragma once

#include "trace/analyse/groupings.h"

/** The stack, with a level for each line that is known; and inside it `last`, unless that is NULL.
 */
const FoldedLevel *fold_stack(Namer *namer, StackId stack, const Name *last);

/** Each stack of the samples once, with its time. */
FoldedStacks fold_samples(Namer *namer, Samples samples, SampleKind kind);

/** Gives each of the rows that `group_samples` made of these samples its costliest stacks. */
void fold_rows(Namer *namer, Samples samples, By by, Rows rows);

/** Adds a row of the same trace and table to `sum`, which keeps the costliest stacks of both. */
void add_row_with_stacks(Arena *arena, Row *sum, const Row *row);
