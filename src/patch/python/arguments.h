/** The arguments of a call: what it passes for a keyword, and which parameter gets which. */
#pragma once

#include "patch/python/document.h"

typedef struct {
    const Node *value;   ///< BoundNames as `name=value` or as `**{"name": value}`; else NULL.
    const Node *mapping; ///< The operand of the last `**`; else NULL.
    size_t mappings;     ///< How many `**` there are.
    size_t positionals;
    bool unpacks;            ///< There is a `*args`.
    bool may_unpack_keyword; ///< Some `**` could pass the keyword at run time.
} CallArguments;

/** Reads the arguments of `call`. */
CallArguments arguments_read(const Document *document, const Node *call, const char *name);

typedef struct {
    const Node *parameter; ///< Its name, in the def.
    const Node *value;     ///< The argument; or the default, which is in the def.
    bool is_default;
    bool is_exact; ///< The parameter gets just this value: no `*` or `**` takes part.
} BoundArgument;

typedef VEC(BoundArgument) BoundArguments;

/** Whether the node is the default of a parameter. */
bool node_is_default(const Node *node);

/** The default of the parameter that has this name node; NULL if it has none. */
const Node *parameter_default(const Node *name);

/**
 * Matches the arguments from `first` on, which may be NULL, with the header `def`. With `is_bound`,
 * Python supplies the first parameter.
 */
BoundArguments parameters_match(Document *document, const Node *def, const Node *first,
                                bool is_bound);
