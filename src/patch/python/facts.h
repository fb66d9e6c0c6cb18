/**
 * What one statement does, read from its tree. This is the only source of such answers: a search
 * of the text may rule a statement out, because it does not mention a word, and nothing more.
 */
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

typedef enum { EXIT_NONE, EXIT_RETURN, EXIT_RAISE, EXIT_BREAK, EXIT_CONTINUE } Exit;

/** An object that may be changed in place: `object[key] = value`, `object.method(value)`. */
typedef struct {
    const Node *object;
    const Node *by;    ///< The subscript, the call, or the name that `+=` updates.
    const Node *value; ///< What may be put into it: a value or an argument list; may be NULL.
} Mutation;

typedef struct Facts {
    const Node *root;
    Bindings binds;
    VEC(Mutation) mutates;
    Nodes reads;      ///< The variables, attributes and subscripts that it loads, as `a += 1` does.
    Nodes calls;      ///< Those in lambdas too.
    Nodes gives;      ///< Its `return` or `yield` nodes.
    const Node *test; ///< What a header or an `assert` decides by; else NULL.
    Exit exit;        ///< How it leaves its block. With `test`, it does so only if that is false.
} Facts;

/**
 * The facts of a statement, without its body. NULL means "unknown": the statement cannot be
 * parsed, `error` says why, and the caller must take it to be capable of anything.
 */
const Facts *facts_of(Document *document, StatementId id, Error *error);

/** The last name of what a call calls: `c` in `a.b().c()`. Empty if it has none. */
Str call_name(const Document *document, const Node *call);

/** The `a` of a call `a.method()`; NULL for any other call. */
const Node *call_receiver(const Node *call);

/** The same, given the callee `a.method`. */
const Node *node_receiver(const Node *callee);

/** The argument of a call at this index, counted from 0; NULL if there is none. */
const Node *call_argument(const Node *call, size_t index);

/** Whether the call goes to a logger or to `print`, and so only turns its arguments into text. */
bool call_only_logs(const Document *document, const Node *call);

/** Whether a method of this name leaves a string or a built-in container as it was. */
bool method_only_reads(Str name);
