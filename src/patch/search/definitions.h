/** Finding where an installed package defines a function, without importing it. */
#pragma once

#include "fs/package.h"

typedef struct {
    const char *file; ///< From the package's folder.
    const char *name; ///< Its whole path in that file, as `Class.method`.
    size_t line;
} Definition;

typedef VEC(Definition) Definitions;

/**
 * Finds the defs whose path ends with the dotted `name`, by file and line. Fails if a file that may
 * hold one cannot be read.
 */
bool definitions_find(Arena *arena, const Install *install, const char *name, Definitions *found,
                      Error *error);

/** As definitions_find, but for classes. */
bool definitions_find_classes(Arena *arena, const Install *install, const char *name,
                              Definitions *found, Error *error);
