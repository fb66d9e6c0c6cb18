/** Finding the class of a package from which another has a method. */
#pragma once

#include "patch/search/definitions.h"

/**
 * For each class that `name`, as `Class.method`, can mean: the def that it inherits from the
 * nearest of its bases in the package, if there is one. Bases in other packages are not seen.
 */
bool inheritance_find(Arena *arena, const Install *install, const char *name, Definitions *found,
                      Error *error);
