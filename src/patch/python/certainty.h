/** Whether a variable is bound on every way to a statement, whatever the tests come out as. */
#pragma once

#include "patch/python/bindings.h"

/** Whether the target gets a value each time that its statement runs, or its block is entered. */
bool binding_gives_value(const Binding *binding);

/** `bindings` are all those of one name in the function that holds statement `id`. */
bool is_surely_bound(const Document *document, Bindings bindings, StatementId id);

/** The same for a name of the module, once all its statements have run. */
bool is_surely_bound_at_end(const Document *document, Bindings bindings);
