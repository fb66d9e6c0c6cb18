/** Adds up work by kernel, code, operator, layer and stack. */
#pragma once

#include "trace/analyse/findings.h"
#include "trace/model/frame.h"

/** All the work that has one name and one stack. There are far fewer of these than of pieces. */
typedef struct {
    NameId name;
    StackId stack;
    bool has_launch;
    bool has_lent_stack;
    int64_t count, ns, lent_ns;
} Bundle;

typedef VEC(Bundle) Bundles;

typedef struct {
    Arena *arena;   ///< The report's.
    Arena *scratch; ///< Freed when the report is complete.
    const Trace *trace;
    const Shown *shown;
    const char **texts, **short_names; ///< By NameId, in `arena`, as far as they were needed.
} Tally;

Tally tally_open(Arena *arena, Arena *scratch, const Trace *trace);

/** The short name of a kernel, or of an operator that stands for one. */
const char *tally_short_name(Tally *tally, NameId name);

/** In short, what a thread with this stack is doing; NULL if the stack is empty. */
const char *tally_doing(Tally *tally, StackId stack);

/** Fills in the report's five lists of rows. */
void tally_rows(Tally *tally, Bundles bundles, Report *report);

/** Fills in the report's stacks. */
void tally_stacks(Tally *tally, Bundles bundles, Report *report);
