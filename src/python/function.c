#include "python/function.h"

#include "base/text.h"
#include "python/words.h"

#define FAIL_ON(document, id, error, help, ...)                                                    \
    FAIL_AT(error, (document)->text, statement_get(document, id)->start, help, __VA_ARGS__)
#define WRAP_ANOTHER "choose a function that it calls, or one that calls it"

/** The last name of the `index`th decorator above a def, counted from 0; empty if there is none. */
static Str decorator_name(const Document *document, StatementId def, StatementId index) {
    StatementId id = def - 1 - index;
    if (statement_get(document, id)->kind != STATEMENT_DECORATOR) {
        return str("");
    }
    Str code = statement_code(document, id);
    Str name = str_trim(dotted_last(str_from(str_cut(&code, '('), 1)));
    return name.len ? name : str("(");
}

static bool is_overload(const Document *document, StatementId def) {
    Str name;
    for (StatementId i = 0; (name = decorator_name(document, def, i)).len; i++) {
        if (str_is(name, "overload")) {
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

static bool read_kind(Document *document, Function *function, Error *error) {
    StatementId def = function->statement;
    Str name = definition_name(document, def);
    if (statement_scope(document, def) != MODULE) {
        function->kind = str_is(name, "__new__")                                  ? FUNCTION_STATIC
                         : str_among(name, "__init_subclass__ __class_getitem__") ? FUNCTION_CLASS
                                                                                  : FUNCTION_PLAIN;
    }
    for (StatementId i = 0; (name = decorator_name(document, def, i)).len; i++) {
        if (str_ends(name, "property") || str_among(name, "setter getter deleter")) {
            return FAIL_ON(document, def, error, WRAP_ANOTHER, "it is a property");
        }
        bool sets_kind = str_among(name, "staticmethod classmethod");
        if (str_is(name, "singledispatchmethod") ||
            (sets_kind && decorator_name(document, def, i + 1).len)) {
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
        if (binding->statement > id &&
            !str_contains(statement_code(document, binding->statement), ours)) {
            return FAIL_ON(document, binding->statement, error, WRAP_ANOTHER,
                           "%.*s is bound again here, after its definition on line %zu",
                           STR_ARG(name),
                           text_line_of(document->text, statement_get(document, id)->start));
        }
    }
    return scope == MODULE || require_settled(names, scope, ours, error);
}

const char *function_mangle(Document *document, StatementId id, Str name) {
    StatementId class = statement_scope(document, id);
    Str owner = class ? definition_name(document, class) : str("");
    while (str_take(&owner, "_")) {
    }
    return str_starts(name, "__") && !str_ends(name, "__") && owner.len
               ? format(&document->arena, "_%.*s%.*s", STR_ARG(owner), STR_ARG(name))
               : str_copy(&document->arena, name);
}

static const char *reference_to(Document *document, StatementId id) {
    StatementId class = statement_scope(document, id);
    const char *name = function_mangle(document, id, definition_name(document, id));
    return class ? format(&document->arena, "%s.%s", reference_to(document, class), name) : name;
}

bool function_describe(Names *names, StatementId id, const char *ours, Function *function,
                       Error *error) {
    Document *document = names->document;
    *function = (Function){id, FUNCTION_PLAIN, str_is(statement_keyword(document, id), "async"),
                           reference_to(document, id)};
    return read_kind(document, function, error) && require_settled(names, id, ours, error) &&
           require_no_yield(document, id, error);
}
