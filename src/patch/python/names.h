/** Which bindings a name can refer to at a statement, by Python's scope rules. */
#pragma once

#include "base/map.h"
#include "patch/python/expression.h"
#include "patch/python/facts.h"

/** Answers questions on one document, and remembers what it has read. */
typedef struct {
    Document *document;
    Strings known_paths; ///< Dotted paths known to exist, so that a `*` import provides them.
    Bindings star_imports;
    StatementIds globals;  ///< The `global` statements, once `module_code` is filled.
    VEC(Span) module_code; ///< The parts of the file outside all bodies of defs and classes.
    StatementId unreadable_import; ///< A `*` import that is not valid Python; else MODULE.
    Map words;
    Map scope_keys;                      ///< Each is a scope and the number of a word.
    VEC(struct ScopeName *) scope_names; ///< By the number of the key.
} Names;

/** What a name refers to. */
typedef struct {
    VEC(const Binding *) bindings; ///< Those whose value it may hold.
    bool is_local; ///< A function binds it, so with no bindings it has no value yet.
    bool is_global;
} Resolution;

/** Starts asking about `document`. */
Names names_open(Document *document, Strings known_paths);

/** Resolves `name` as statement `id` sees it. An `id` past the last is the end of the module. */
bool names_resolve(Names *names, StatementId id, Str name, Resolution *resolution, Error *error);

/** All that binds `name` directly in `scope`, in source order. */
bool names_in_scope(Names *names, StatementId scope, Str name, Bindings *bindings, Error *error);

/** The def, class or MODULE whose variable `name` is, as statement `id` sees it. */
bool names_owner(Names *names, StatementId id, Str name, StatementId *owner, Error *error);

/** All that binds the variable `name` of `scope` from inner functions: `global`, `nonlocal`. */
bool names_bound_from_inside(Names *names, StatementId scope, Str name, Bindings *bindings,
                             Error *error);

/**
 * Fails unless each variable of `expression` would have a value at statement `id`. The names in
 * `given` count as having one.
 */
bool names_require_defined(Names *names, StatementId id, Expression expression, Strings given,
                           Error *error);

/** The statements in `scope` that read `name`, but not as a local of an inner function. */
bool names_find_uses(Names *names, StatementId scope, Str name, StatementIds *uses, Error *error);
