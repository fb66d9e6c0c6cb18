/** What one statement assigns, imports or defines. */
#pragma once

#include "python/document.h"

typedef enum {
    BINDING_IMPORT,
    BINDING_STAR_IMPORT,
    BINDING_DEFINITION, ///< The name of a def or class.
    BINDING_PARAMETER,  ///< In the scope of the def, not the one that holds it.
    BINDING_ASSIGNMENT, ///< `target = value`, with one target.
    BINDING_COMPOUND,   ///< A chained, unpacking or augmented assignment, or `with ... as`.
    BINDING_POSSIBLE,   ///< It may not happen: `for`, `except`, `case`, `:=`.
    BINDING_NO_VALUE,   ///< `del x` or `x: int`, which only make a name local.
} BindingKind;

typedef struct {
    BindingKind kind;
    StatementId statement;
    const Node *target; ///< A name or an attribute.
    const Node *value;  ///< What the target comes from; may be NULL.
    const char *path;   ///< For an import, what the name stands for; with `*`, the module.
} Binding;

typedef VEC(Binding) Bindings;

/** Appends what the statement binds. */
bool bindings_of(Document *document, StatementId id, Bindings *bindings, Error *error);

/** The name in one item of a parameter list; NULL for a bare `*` or `/`. */
const Node *parameter_name(const Node *parameter);

/** Whether a lambda or a comprehension around the variable binds its name. */
bool is_bound_in_expression(const Document *document, const Node *variable);
