/** The places that operations name: calls, assignments, and the `if` around a call. */
#pragma once

#include "patch/ops/op.h"
#include "patch/python/calls.h"

typedef struct {
    StatementId statement;
    StatementId function; ///< The outermost def around it, else MODULE.
    const Node *value;    ///< The test or the assigned value, inside any `bool()` and brackets.
    Str flag;             ///< The last name of the variable assigned or tested; may be empty.
    bool is_if;
} Site;

typedef VEC(Site) Sites;

/** Finds the one assignment to `target` in each function. Refuses where there is no such one. */
bool sites_of_assignment(OpRun *run, const char *target, Sites *sites);

/** Finds the innermost `if` around each call of `callees`; with `tested`, the one testing that. */
bool sites_of_if(OpRun *run, Strings callees, const char *tested, Sites *sites);

/** Appends the operands of `a and b and c`, seen through `bool()` and brackets. */
void collect_operands(Document *document, const Node *node, Nodes *operands);

/** Proposes to add `and condition` to the site. */
void site_add_condition(OpRun *run, const Site *site, const char *condition);

/** Refuses if the call may go to something other than the function that was named. */
bool site_require_sure_call(OpRun *run, const Call *call);

/** Notes where calls go unseen: one note for all, so that the limit on notes cannot hide any. */
void sites_note_escapes(OpRun *run, const Calls *found);
