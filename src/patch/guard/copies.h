/**
 * Calls that do not name their function where the callee stands, though it is plain which it is:
 *
 *   hook = step; hook(x)        a copy, in a variable or a field that is stored only once
 *   for hook in [step]: ...     an item of a container that is only looked into
 *   partial(step, x)            a function that forwards its other arguments to its first
 *
 * These count as calls of `step`. Any other way to hand a function on is left to leads.h.
 */
#pragma once

#include "patch/guard/places.h"

/** What a call runs: its callee, or its first argument if it forwards to that. */
Spot call_callee(Program *program, Spot call);

/** Whether the call forwards, but gives something other than the result, as `partial` does. */
bool call_defers(Program *program, Spot call);

/** The call whose callee the reference is, as written; NULL if it is not called there. */
const Node *reference_call(const Node *reference);

/** The same, but also a call that forwards to the reference. */
const Node *reference_invocation(Program *program, Spot reference);

/** All that a callee may be a plain copy of; none if it is not one. Only `open` opens its place. */
Spots copy_sources(Program *program, Spot callee, bool open);

/** Whether the node is a variable whose dict is written out once, and only has its items called. */
bool is_table_of_functions(Program *program, Spot spot);

/** Whether a reference to `definition` only makes plain copies, which are only called. */
bool reference_is_copied(Program *program, Spot reference, StatementId definition);

/** The references to a def or class, with the callees of the copies in place of what is copied. */
Spots definition_references(Program *program, StatementId definition);

/** The statements that may read a place of any kind. */
StatementIds place_readers(Program *program, Place *place);
