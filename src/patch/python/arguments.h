/** What a call passes for one keyword. */
#pragma once

#include "patch/python/document.h"

typedef struct {
    const Node *value;   ///< Given as `name=value` or as `**{"name": value}`; else NULL.
    const Node *mapping; ///< The operand of the last `**`; else NULL.
    size_t mappings;     ///< How many `**` there are.
    size_t positionals;
    bool unpacks;     ///< There is a `*args`.
    bool may_hold_it; ///< Some `**` could pass the keyword at run time.
} Passing;

/** Reads the arguments of `call`. */
Passing arguments_read(const Document *document, const Node *call, const char *name);
