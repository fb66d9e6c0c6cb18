/** What one statement assigns, imports or defines. */
#pragma once

#include "patch/python/mentions.h"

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

/** How a target gets its value from an expression. */
typedef enum {
    TRANSFER_WHOLE,   ///< `a = value`, and each pair in `a, b = one, two`.
    TRANSFER_ITEM,    ///< `for a in value`, `a, b = value`.
    TRANSFER_UPDATE,  ///< `a += value`.
    TRANSFER_ENTERED, ///< `with value as a`.
    TRANSFER_DERIVED, ///< In some other way, such as `*a, b = value`.
} Transfer;

typedef struct {
    BindingKind kind;
    StatementId statement;
    const Node *target; ///< A name, an attribute or a subscript.
    const Node *value;  ///< What the target comes from; may be NULL.
    const char *path;   ///< For an import, what the name stands for; with `*`, the module.
    Transfer transfer;
} Binding;

typedef VEC(Binding) Bindings;

/** Appends what the statement binds. This is the part of its facts that names need. */
bool bindings_of(Document *document, StatementId id, Bindings *bindings, Error *error);

/** The name in one item of a parameter list; NULL for a bare `*` or `/`. */
const Node *parameter_name(const Node *parameter);

/** Whether a lambda or a comprehension around the variable binds its name. */
bool is_bound_in_expression(const Document *document, const Node *variable);
