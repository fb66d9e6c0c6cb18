/** What a dotted name stands for, through imports and through names that are bound once. */
#pragma once

#include "patch/python/names.h"

/** One thing that a dotted name may stand for. */
typedef struct {
    const char *path;    ///< Such as `torch.profiler`; NULL if it is not known.
    const Node *binding; ///< The name in the import or assignment that gives it; may be NULL.
    bool is_superseded;  ///< It holds only if a function is called before the name is bound again.
} Meaning;

typedef VEC(Meaning) Meanings;

/** The aliases of one document that lead to some functions. */
typedef struct {
    Names names;            ///< Its `known_paths` are the functions.
    Map targets;            ///< By the offset of the name that an alias binds.
    VEC(Meanings) meanings; ///< By the number of the target.
} Aliases;

/** Starts with no alias known. */
Aliases aliases_open(Document *document, Strings functions);

/** Whether `path` is one of the functions, or a module or object that holds one. */
bool aliases_lead_to_function(const Aliases *aliases, const char *path);

/** All that `chain`, such as `a.b.c`, may stand for in statement `id`, by the aliases so far. */
bool aliases_resolve(Aliases *aliases, StatementId id, const Node *chain, Meanings *meanings,
                     Error *error);

/** Adds the binding if it is a new alias that leads to a function, and says so in `*added`. */
bool aliases_consider(Aliases *aliases, const Binding *binding, bool *added, Error *error);

/** Whether the binding was added as an alias. */
bool aliases_have(Aliases *aliases, const Binding *binding);
