/** Whether a variable is bound on every way to a statement, whatever the tests come out as. */
#pragma once

#include "python/bindings.h"

/** `bindings` are all those of one name in the function that holds statement `id`. */
bool is_surely_bound(const Document *document, Bindings bindings, StatementId id);
