/** What is sure to run whatever the tests come out as: a call, or the binding of a variable. */
#pragma once

#include "patch/python/calls.h"
#include "patch/python/facts.h"

typedef enum { SIDE_BEFORE, SIDE_AFTER } Side;

/**
 * What keeps code on that side of the statement from running once for each call, with no other
 * call in between but those in its arguments. It ends the sentence "this call ...". NULL if
 * nothing.
 */
const char *timing_obstacle(const Document *document, const Call *call, Side side);

/** Whether the target gets a value each time that its statement runs, or its block is entered. */
bool binding_gives_value(const Binding *binding);

/**
 * Whether a variable has a value on every path to statement `id`. `bindings` are all those of the
 * variable in the function that holds the statement.
 */
bool is_definitely_assigned(const Document *document, Bindings bindings, StatementId id);

/** The same for a name of the module, once all its statements have run. */
bool is_definitely_assigned_at_end(const Document *document, Bindings bindings);
