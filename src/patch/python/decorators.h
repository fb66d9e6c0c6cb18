/** What the decorators of a def or class leave under its name, as far as the file shows it. */
#pragma once

#include "patch/python/names.h"

/** Fails if the def is abstract, or if its decorators are known to give no function. */
bool decorators_require_function(Names *names, StatementId def, Error *error);

/**
 * Fails if a decorator of the class is known to put something else in its place, or to keep a
 * reference of its own to the member `name`. Decorators from other files get the benefit of doubt.
 */
bool decorators_require_class(Names *names, StatementId class, Str name, Error *error);
