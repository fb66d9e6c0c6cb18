/** Finds the calls of named functions, however they were imported or aliased. */
#pragma once

#include "patch/python/document.h"

typedef struct {
    StatementId statement;
    const Node *node;
    const char *callee;        ///< Which of the names it calls.
    const Node *other_binding; ///< A binding by which it might call something else; NULL if none.
} Call;

/** A place where a function, or its module, is stored or passed on, so that calls go unseen. */
typedef struct {
    StatementId statement;
    const Node *node;
    const char *path; ///< The function or the module.
} Escape;

typedef struct {
    VEC(Call) calls;     ///< In source order.
    VEC(Escape) escapes; ///< In source order, from the whole file if it spells a callee.
} Calls;

/**
 * Finds the calls of `callees` inside the def or class `within`, or anywhere if that is NULL.
 * A dotted name is a path from a module, or from `self` or `cls`; a plain one is a global or a
 * built-in. A name that nothing binds stands for itself.
 */
bool calls_find(Document *document, Strings callees, const char *within, Calls *found,
                Error *error);

/** Whether `text` spells every part of one of `callees`; if not, it has no call to find. */
bool calls_may_occur(Str text, Strings callees);
