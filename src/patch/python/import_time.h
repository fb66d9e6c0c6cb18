/** What a module does with one of its functions while it is being imported. */
#pragma once

#include "patch/python/callgraph.h"

typedef struct {
    const Node *node;    ///< Where the def is used; NULL if it is not.
    const Node *starter; ///< If it takes a thread or a pool to get there, the call that starts one.
} ImportTimeUse;

/**
 * Finds where the def is used by code that runs between it and statement `until`. Calls of the
 * file's own functions are followed, methods by their name alone, and so are calls of its objects,
 * which run `__call__` or a PyTorch module's `forward`. If that code starts a thread or gives work
 * to a pool, any function that it refers to may be the work. Our own wrappers are skipped.
 */
bool import_time_use(CallGraph graph, StatementId def, StatementId until, ImportTimeUse *use,
                     Error *error);
