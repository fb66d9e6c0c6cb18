/** What a module does with one of its functions while it is being imported. */
#pragma once

#include "python/callgraph.h"

/**
 * Sets `*use` to where the def is used by code that runs between it and statement `until`, or to
 * NULL. Calls of the file's own functions are followed, methods by their name alone, and so
 * are calls of its objects, which run `__call__` or a PyTorch module's `forward`. Our own
 * wrappings, whose wrapper's name starts with `ours`, are passed over.
 */
bool import_time_use(CallGraph graph, StatementId def, StatementId until, const char *ours,
                     const Node **use, Error *error);
