/** Doing a number of independent tasks on all cores. */
#pragma once

#include <stddef.h>

/** The number of cores that this process may use; at least 1. */
size_t core_count(void);

/** Calls `task` once for each index below `count`, from several threads, and waits for all. */
void parallel_each(size_t count, void (*task)(void *context, size_t index), void *context);
