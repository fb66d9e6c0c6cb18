/** The files of patches/, runtime/ and web/, compiled into the program. */
#pragma once

#include "base/str.h"

typedef struct {
    const char *name; ///< With its extension.
    Str content;
} BuiltinFile;

/** Sorted by name, and ended by a zeroed one. The build generates it. */
extern const BuiltinFile BUILTIN_FILES[];

/** The file of this name, or NULL. */
const BuiltinFile *builtin_file(const char *name);

/** The file of the recipe of this name, or NULL. */
const BuiltinFile *builtin_recipe(const char *name);

/** The full names of the functions that make a profiler, from patches/profilers.txt. */
Strings builtin_profilers(Arena *arena);

/** The keyword with which each of those is told to record Python frames. */
#define PROFILER_STACK_KEYWORD "with_stack"

/** The names of all built-in recipes. */
Strings builtin_recipe_names(Arena *arena);
