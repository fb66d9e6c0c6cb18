/** What the parts of the operation wrap-function share. */
#pragma once

#include "patch/ops/op.h"
#include "patch/python/callgraph.h"
#include "patch/python/function.h"

/** The wrapping of one function. */
typedef struct {
    OpRun *run;
    Names names;
    CallGraph graph;
    const char *name;
    Function function;
    StatementId until; ///< The wrapping goes before this statement, which may be past the last.
    bool arguments_can_raise;
} Wrapping;

/** Writes what goes between the brackets of the helper's call. */
bool wrapping_write_arguments(Wrapping *wrapping, Buffer *out);

/** Refuses if the file shows that a wrapper would never run, and notes the calls it would miss. */
bool wrapping_require_reach(Wrapping *wrapping);
