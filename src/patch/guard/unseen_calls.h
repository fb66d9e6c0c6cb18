/** Finds the calls whose code is neither in the file nor known to be harmless. */
#pragma once

#include "patch/guard/origins.h"

typedef struct {
    NodeRef callee;
    const char *name; ///< The name by which a user can vouch for it; NULL if it has none.
} UnseenCall;

typedef VEC(UnseenCall) UnseenCalls;

/**
 * Checks `runs`: calls, decorators, and the items of `with` statements. Whatever a name in
 * `vouched` or a function in `profilers` leads to is harmless. The result is in source order.
 */
UnseenCalls unseen_calls_find(Program *program, NodeRefs runs, Strings vouched, Strings profilers);
