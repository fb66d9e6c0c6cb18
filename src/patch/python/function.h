/** A function as code at the top of its module can reach it. */
#pragma once

#include "patch/python/names.h"

typedef enum { FUNCTION_PLAIN, FUNCTION_STATIC, FUNCTION_CLASS } FunctionKind;

typedef struct {
    StatementId statement;
    FunctionKind kind;
    bool is_async;
    const char *reference; ///< `Class.method`, with private names mangled.
} Function;

/** The defs whose path ends with the dotted `name`, but for `@overload` stubs. */
StatementIds function_find(Document *document, const char *name);

/**
 * Describes a def. Fails unless it can be replaced from outside: it is neither nested, conditional,
 * a generator nor a property, its decorators and its class's are not known to stand in the way, and
 * only our own wrappers bind its name again.
 */
bool function_describe(Names *names, StatementId id, Function *function, Error *error);

/**
 * The `wrapper` of `f = wrapper(f, ...)`, which may stand inside `staticmethod` or `classmethod`.
 * Empty if the binding has another form, or if that name does not start with HELPER_PREFIX.
 */
Str function_wrapper(Document *document, const Binding *binding);

/** `name` as the definition `id` means it: in `class A`, `__b` is `_A__b`. */
const char *function_mangle(Document *document, StatementId id, Str name);
