/** The identifiers in the name of a C++ function, mangled or not. */
#pragma once

#include "base/str.h"

typedef struct {
    Str text;
    bool is_scope;    ///< It only qualifies the next one, as a namespace does.
    bool is_template; ///< Template arguments follow it.
    bool is_function; ///< Among template arguments, this is the function that holds a lambda.
} Identifier;

/** What tells kernels apart comes early, so the rest of a longer name is not read. */
enum { MOST_IDENTIFIERS = 128 };

typedef struct {
    Identifier identifiers[MOST_IDENTIFIERS]; ///< In order. Their texts lie in the name.
    size_t count;
    size_t function; ///< The index of the function's own name.
} Symbol;

/** False if `name` is not that of a C++ function, as with Triton's kernels and memory copies. */
bool symbol_read(Str name, Symbol *symbol);
