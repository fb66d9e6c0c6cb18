/** Statements from a recipe that are to stand in another document. A snippet is a document too. */
#pragma once

#include "patch/python/names.h"

/** Parses `text` as statements that neither leave their block nor change its scope; else NULL. */
Document *snippet_open(Str text, Error *error);

/** How many statements it has, those in blocks too. */
StatementId snippet_length(const Document *snippet);

/** Whether all its statements can share a line. */
bool snippet_is_simple(const Document *snippet);

/** The statements of a simple snippet, with `;` between and without its comments. */
const char *snippet_join(Arena *arena, const Document *snippet);

/** Whether `document` has the same statements from `first` on, directly in the block `parent`. */
bool snippet_is_at(Document *snippet, Document *document, StatementId parent, StatementId first);

/** The names that have been bound beside a statement, or by it. */
typedef struct {
    Strings possibly;
    Strings definitely; ///< Those among them that have a value on every path.
} BoundNames;

/**
 * Fails unless, beside statement `id`, each name that the snippet reads has a value, and none that
 * it binds hides one that the code there uses, or overwrites one that is not in `overwrites`. It
 * adds those that it binds to `given`.
 */
bool snippet_require_names(Document *snippet, Names *names, StatementId id, Strings overwrites,
                           BoundNames *given, Error *error);
