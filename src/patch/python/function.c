// Decides whether a def can be replaced from the top of its module, by `A.f = wrap(A.f)`. That
// holds if the def, and each class around it, is made unconditionally and is the last thing bound
// to its name, and if its decorators leave a function, a static method or a class method.
#include "patch/python/function.h"

#include "base/text.h"
#include "patch/python/decorators.h"
#include "patch/python/words.h"

#define FAIL_ON(document, id, error, help, ...)                                                    \
    FAIL_AT(error, (document)->text, statement_get(document, id)->start, help, __VA_ARGS__)
#define WRAP_ANOTHER "choose a function that it calls, or one that calls it"

/** The decorator above statement `id`; MODULE if there is none. */
static StatementId decorator_above(const Document *document, StatementId id) {
    return statement_get(document, id - 1)->kind == STATEMENT_DECORATOR ? id - 1 : MODULE;
}

/** Reads `b` from `@a.b` or `@a.b(c)`. The name is empty for any other expression. */
static bool read_decorator(Document *document, StatementId id, Str *name, Error *error) {
    const Node *decorator = document_parse(document, id, error);
    if (!decorator) {
        return false;
    }
    const Node *value = node_ungroup(decorator->child);
    while (value->kind == NODE_CALL) {
        value = node_ungroup(value->child);
    }
    if (value->kind == NODE_ATTRIBUTE) {
        value = node_part(value, ROLE_ATTRIBUTE);
    }
    *name = value->kind == NODE_IDENTIFIER ? node_text(document, value) : str("");
    return true;
}

static bool is_overload(Document *document, StatementId def) {
    for (StatementId id = decorator_above(document, def); id; id = decorator_above(document, id)) {
        // If it does not parse, the def counts as a real one, and describing it gives the error.
        Str name;
        if (read_decorator(document, id, &name, IGNORE_ERROR) && str_is(name, "overload")) {
            return true;
        }
    }
    return false;
}

StatementIds function_find(Document *document, const char *name) {
    StatementIds found = {0};
    StatementIds mentions =
        document_mentions(document, (Span){0, document->text.len}, dotted_last(str(name)));
    VEC_EACH (id, mentions) {
        if (statement_get(document, *id)->kind == STATEMENT_DEF &&
            definition_is(document, *id, name) && !is_overload(document, *id)) {
            VEC_PUSH(&document->arena, found, *id);
        }
    }
    return found;
}

/** Python makes some methods static or class methods by their name alone. */
static FunctionKind implicit_kind(const Document *document, StatementId def) {
    if (statement_scope(document, def) == MODULE) {
        return FUNCTION_PLAIN;
    }
    Str name = definition_name(document, def);
    if (str_is(name, "__new__")) {
        return FUNCTION_STATIC;
    }
    return str_among(name, "__init_subclass__ __class_getitem__") ? FUNCTION_CLASS : FUNCTION_PLAIN;
}

static bool read_kind(Document *document, Function *function, Error *error) {
    StatementId def = function->statement;
    function->kind = implicit_kind(document, def);
    for (StatementId id = decorator_above(document, def); id; id = decorator_above(document, id)) {
        Str name;
        if (!read_decorator(document, id, &name, error)) {
            return false;
        }
        if (str_ends(name, "property") || str_among(name, "setter getter deleter")) {
            return FAIL_ON(document, def, error, WRAP_ANOTHER, "it is a property");
        }
        bool sets_kind = str_among(name, "staticmethod classmethod");
        if (str_is(name, "singledispatchmethod") || (sets_kind && decorator_above(document, id))) {
            return FAIL_ON(document, def, error, WRAP_ANOTHER,
                           "its decorators make an object that may not be a method");
        }
        if (sets_kind) {
            function->kind = str_is(name, "staticmethod") ? FUNCTION_STATIC : FUNCTION_CLASS;
        }
    }
    return true;
}

static bool require_no_yield(Document *document, StatementId def, Error *error) {
    StatementIds yields =
        document_mentions(document, statement_extent(document, def), str("yield"));
    VEC_EACH (id, yields) {
        if (statement_scope(document, *id) == def) {
            return FAIL_ON(document, *id, error, WRAP_ANOTHER,
                           "it is a generator, whose calls return before its work is done");
        }
    }
    return true;
}

/** The call in `value`, if that is a call of a plain name with a first argument; else NULL. */
static const Node *simple_call(const Node *value) {
    value = node_ungroup(value);
    bool is_simple = value->kind == NODE_CALL && value->child->kind == NODE_IDENTIFIER &&
                     node_part(value, ROLE_ARGUMENTS)->child;
    return is_simple ? value : NULL;
}

Str function_wrapper(Document *document, const Binding *binding, const char *prefix) {
    const Node *call = binding->kind == BINDING_ASSIGNMENT ? simple_call(binding->value) : NULL;
    if (call && str_among(node_text(document, call->child), "staticmethod classmethod")) {
        call = simple_call(node_part(call, ROLE_ARGUMENTS)->child);
    }
    if (!call || !str_starts(node_text(document, call->child), prefix)) {
        return str("");
    }
    const char *target = node_dotted(document, binding->target);
    const char *wrapped = node_dotted(document, node_part(call, ROLE_ARGUMENTS)->child);
    Str rest = str(wrapped ? wrapped : "");
    bool wraps_target =
        target && str_take(&rest, target) && (!rest.len || str_is(rest, ".__func__"));
    return wraps_target ? node_text(document, call->child) : str("");
}

/** Checks that the def or class is the one thing that its name stands for, once the module ran. */
static bool require_settled(Names *names, StatementId id, const char *ours, Error *error) {
    Document *document = names->document;
    StatementId scope = statement_scope(document, id);
    Str name = definition_name(document, id);
    if (statement_get(document, scope)->kind == STATEMENT_DEF) {
        return FAIL_ON(document, id, error, "choose the function around it",
                       "it is nested in the function %s", definition_path(document, scope));
    }
    if (statement_get(document, id)->parent != scope) {
        return FAIL_ON(document, id, error, WRAP_ANOTHER,
                       "%.*s is defined inside a block, which may not run", STR_ARG(name));
    }
    Bindings bindings;
    if (!names_in_scope(names, scope, name, &bindings, error)) {
        return false;
    }
    VEC_EACH (binding, bindings) {
        if (binding->statement > id && !function_wrapper(document, binding, ours).len) {
            return FAIL_ON(document, binding->statement, error, WRAP_ANOTHER,
                           "%.*s is bound again here, after its definition on line %zu",
                           STR_ARG(name),
                           text_line_of(document->text, statement_get(document, id)->start));
        }
    }
    return scope == MODULE || (require_settled(names, scope, ours, error) &&
                               decorators_require_class(names, scope, name, error));
}

const char *function_mangle(Document *document, StatementId id, Str name) {
    StatementId class = statement_scope(document, id);
    Str owner = class ? definition_name(document, class) : str("");
    while (str_starts(owner, "_")) {
        owner = str_from(owner, 1);
    }
    if (str_starts(name, "__") && !str_ends(name, "__") && owner.len) {
        return format(&document->arena, "_%.*s%.*s", STR_ARG(owner), STR_ARG(name));
    }
    return str_copy(&document->arena, name);
}

static const char *reference_to(Document *document, StatementId id) {
    StatementId class = statement_scope(document, id);
    const char *name = function_mangle(document, id, definition_name(document, id));
    if (class == MODULE) {
        return name;
    }
    return format(&document->arena, "%s.%s", reference_to(document, class), name);
}

bool function_describe(Names *names, StatementId id, const char *ours, Function *function,
                       Error *error) {
    Document *document = names->document;
    *function = (Function){.statement = id,
                           .is_async = str_is(statement_keyword(document, id), "async"),
                           .reference = reference_to(document, id)};
    return read_kind(document, function, error) && require_settled(names, id, ours, error) &&
           require_no_yield(document, id, error) && decorators_require_function(names, id, error);
}
