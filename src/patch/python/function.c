// Decides whether a def can be replaced from the top of its module, by `A.f = wrap(A.f)`. That
// holds if the def, and each class around it, is made unconditionally and is the last thing bound
// to its name, and if its decorators leave a function, a static method or a class method.
//
//     from triton import jit as compiled
//     @compiled                 leads to `triton.jit`, which is known to return an object
//     def kernel(x): ...        so this is refused
//
// A decorator's name is followed through imports and assignments, for at most MOST_LINKS steps, to
// a dotted path or to a def or class of this file. A path is looked up in a list; a def is judged
// by its `return` statements. Only what holds on every path through the decorator is a reason to
// fail: the rest is checked when the patched module is imported.
#include "patch/python/function.h"

#include "base/text.h"
#include "patch/python/callgraph.h"
#include "patch/python/words.h"

#include <assert.h>

#define WRAP_ANOTHER "choose a function that it calls, or one that calls it"

enum { MOST_LINKS = 8 };

/** The ends of the paths of decorators that give an object of their own. */
static const char OBJECT_MAKERS[] =
    "triton.jit triton.autotune triton.heuristics triton.runtime.jit.jit gluon.jit "
    "numba.jit numba.njit numba.vectorize numba.guvectorize numba.cuda.jit "
    "torch.jit.script torch.library.custom_op torch.library.triton_op "
    "ray.remote click.command click.group functools.partial functools.partialmethod";

/** What a decorator may return. */
typedef enum {
    RESULT_UNKNOWN = 1 << 0,
    RESULT_SAME = 1 << 1, ///< What it was given, or a subclass of that.
    RESULT_FUNCTION = 1 << 2,
    RESULT_OBJECT = 1 << 3, ///< Neither a function nor the class.
} Result;

/** Where a name leads. With neither a path nor a definition, that is not known. */
typedef struct {
    const char *path;
    StatementId definition;
    int calls; ///< How often it is called on the way: once in `@a(b)`.
} Origin;

typedef struct {
    Names *names;
    Document *document;
    Error *error;
    StatementId decorated;
    Str member; ///< The method in question, if a class is decorated.

    // What is found out about one decorator:
    const char *spelling;
    Origin origin;
    unsigned results;           ///< A set of Result.
    const Node *kept_reference; ///< Where it takes a reference to the member.
} Analysis;

/** The one binding that the variable can have, leaving aside `= None`; else NULL. */
static bool find_binding(Analysis *analysis, NodeRef variable, const Binding **only) {
    Resolution resolution;
    if (!names_resolve(analysis->names, variable.statement,
                       node_text(analysis->document, variable.node), &resolution,
                       analysis->error)) {
        return false;
    }
    size_t count = 0;
    VEC_EACH (binding, resolution.bindings) {
        if (!(*binding)->value || (*binding)->value->kind != NODE_NONE) {
            *only = *binding;
            count++;
        }
    }
    if (count != 1) {
        *only = NULL;
    }
    return true;
}

static bool find_origin(Analysis *analysis, NodeRef ref, Origin *origin) {
    Document *document = analysis->document;
    const char *attributes = "";
    *origin = (Origin){0};
    for (int links = 0; links < MOST_LINKS; links++) {
        const Node *node = node_ungroup(ref.node);
        for (; node->kind == NODE_CALL && !attributes[0]; node = node_ungroup(node->child)) {
            origin->calls++;
        }
        const Node *root = node_chain_root(node);
        const Binding *binding = NULL;
        if (!root) {
            return true;
        }
        if (!find_binding(analysis, (NodeRef){.statement = ref.statement, .node = root},
                          &binding)) {
            return false;
        }
        Str name = node_text(document, root);
        attributes =
            format(&document->arena, "%s%s", node_dotted(document, node) + name.len, attributes);
        if (!binding || binding->path) {
            Str start = binding ? str(binding->path) : name;
            origin->path = format(&document->arena, "%.*s%s", STR_ARG(start), attributes);
            return true;
        }
        if (binding->kind == BINDING_DEFINITION && !attributes[0]) {
            origin->definition = binding->statement;
        }
        if (binding->kind != BINDING_ASSIGNMENT) {
            return true;
        }
        ref = (NodeRef){.statement = binding->statement, .node = binding->value};
    }
    return true;
}

static bool path_makes_object(const char *path) {
    for (Str rest = str(OBJECT_MAKERS); rest.len;) {
        if (dotted_ends(str(path), str_cut(&rest, ' '))) {
            return true;
        }
    }
    return str_ends(dotted_last(str(path)), "property");
}

/** Whether calling the definition is sure to give an instance of it. */
static bool makes_instance(const Document *document, StatementId id) {
    return statement_is_class(document, id) && !class_own_member(document, id, str("__new__"));
}

/** Whether the def is a function still, having no decorator but `functools.wraps`. */
static bool stays_function(const Document *document, StatementId def) {
    for (StatementId id = definition_first_decorator(document, def); id < def; id++) {
        if (word_find(statement_code(document, id), 0, str("wraps")) == NOT_FOUND) {
            return false;
        }
    }
    return true;
}

static Result result_of_origin(const Analysis *analysis, Origin origin, Str given) {
    const Document *document = analysis->document;
    if (origin.path) {
        return origin.calls && path_makes_object(origin.path) ? RESULT_OBJECT : RESULT_UNKNOWN;
    }
    if (!origin.definition || origin.calls > 1) {
        return RESULT_UNKNOWN;
    }
    if (origin.calls) {
        return makes_instance(document, origin.definition) ? RESULT_OBJECT : RESULT_UNKNOWN;
    }
    if (statement_is_class(document, origin.definition)) {
        Str header = statement_code(document, origin.definition);
        return word_find(header, 0, given) == NOT_FOUND ? RESULT_OBJECT : RESULT_SAME;
    }
    return stays_function(document, origin.definition) ? RESULT_FUNCTION : RESULT_UNKNOWN;
}

/** Adds what one returned value is; `given` is the parameter that holds the decorated thing. */
static bool judge_value(Analysis *analysis, NodeRef value, Str given) {
    Document *document = analysis->document;
    const Node *node = node_ungroup(value.node);
    bool is_call = node->kind == NODE_CALL;
    const Node *name = is_call ? node->child : node;
    if (str_equal(node_text(document, name), given)) {
        const Binding *binding = NULL;
        if (!find_binding(analysis, (NodeRef){.statement = value.statement, .node = name},
                          &binding)) {
            return false;
        }
        if (binding && binding->kind == BINDING_PARAMETER) {
            Result called =
                statement_is_class(document, analysis->decorated) ? RESULT_OBJECT : RESULT_UNKNOWN;
            analysis->results |= is_call ? called : RESULT_SAME;
            return true;
        }
    }
    if (node->kind == NODE_LAMBDA || node_is_literal(node)) {
        analysis->results |= node->kind == NODE_LAMBDA ? RESULT_FUNCTION : RESULT_OBJECT;
        return true;
    }
    Origin origin;
    if (!find_origin(analysis, value, &origin)) {
        return false;
    }
    analysis->results |= result_of_origin(analysis, origin, given);
    return true;
}

/** Whether the node is `owner.member`, or `getattr(owner, "member")`. */
static bool is_member_of(const Analysis *analysis, const Node *node, Str owner) {
    const Document *document = analysis->document;
    if (node->kind == NODE_ATTRIBUTE) {
        return str_equal(node_text(document, node->child), owner) &&
               str_equal(node_last_name(document, node), analysis->member);
    }
    if (node->kind != NODE_CALL || !str_among(call_name(document, node), "getattr setattr")) {
        return false;
    }
    const Node *key = call_argument(node, 1);
    Str name;
    return key && str_equal(node_text(document, call_argument(node, 0)), owner) &&
           node_string_value(document, key, &name) && str_equal(name, analysis->member);
}

/** Whether the value is only looked at, so that no reference to it lasts. */
static bool is_only_inspected(const Document *document, const Node *value) {
    const Node *parent = value->parent;
    if (parent->kind == NODE_ARGUMENT_LIST) {
        return str_among(call_name(document, parent->parent),
                         "signature getfullargspec getsource getdoc get_type_hints wraps callable "
                         "hasattr isinstance isfunction iscoroutinefunction print");
    }
    return value->role == ROLE_FUNCTION || value->role == ROLE_CONDITION ||
           parent->kind == NODE_ATTRIBUTE || parent->kind == NODE_COMPARISON ||
           parent->kind == NODE_NOT || parent->kind == NODE_ASSERT;
}

/**
 * Finds where the class decorator `def` stores the member, which would bypass our wrapper. One that
 * also sets the member has wrapped it, and our wrapper goes around that one.
 */
static bool find_kept_reference(Analysis *analysis, StatementId def, Str given) {
    Document *document = analysis->document;
    const Node *kept_reference = NULL;
    for (StatementId id = def + 1; id < statement_get(document, def)->after; id++) {
        if (statement_scope(document, id) != def) {
            continue;
        }
        const Node *root = document_parse(document, id, analysis->error);
        if (!root) {
            return false;
        }
        NODE_EACH_WITHIN (node, root) {
            if (!is_member_of(analysis, node, given) || node_is_deferred(node)) {
                continue;
            }
            if (node->role == ROLE_LEFT ||
                (node->kind == NODE_CALL && str_is(call_name(document, node), "setattr"))) {
                return true;
            }
            if (!kept_reference && !is_only_inspected(document, node)) {
                kept_reference = node;
            }
        }
    }
    if (kept_reference) {
        analysis->kept_reference = kept_reference;
    }
    return true;
}

/** Judges a def that gets the decorated thing as its parameter number `index`. */
static bool judge_def(Analysis *analysis, StatementId def, int index) {
    Document *document = analysis->document;
    const Node *header = document_parse(document, def, analysis->error);
    NodeRefs values = {0};
    if (!header || !definition_returns(document, def, &values, analysis->error)) {
        return false;
    }
    const Node *parameter = node_part(header, ROLE_PARAMETERS)->child;
    for (; parameter && index > 0; index--) {
        parameter = parameter->next;
    }
    if (!parameter || !parameter_name(parameter) || !stays_function(document, def)) {
        analysis->results |= RESULT_UNKNOWN;
        return true;
    }
    Str given = node_text(document, parameter_name(parameter));
    if (!values.count) {
        analysis->results |= RESULT_OBJECT; // None.
    }
    VEC_EACH (value, values) {
        if (!value->node) {
            analysis->results |= RESULT_OBJECT;
        } else if (!judge_value(analysis, *value, given)) {
            return false;
        }
    }
    return !analysis->member.len || find_kept_reference(analysis, def, given);
}

/** Judges `@origin`, going into what a factory such as `@origin(...)` returns. */
static bool judge_origin(Analysis *analysis, Origin origin, int links) {
    Document *document = analysis->document;
    StatementId definition = origin.definition;
    if (!definition || origin.calls > 1 || links == MOST_LINKS) {
        bool is_object = origin.path && path_makes_object(origin.path);
        analysis->results |= is_object ? RESULT_OBJECT : RESULT_UNKNOWN;
        return true;
    }
    if (statement_is_class(document, definition)) {
        StatementId call = class_own_member(document, definition, str("__call__"));
        if (origin.calls && call && !statement_is_class(document, call)) {
            return judge_def(analysis, call, 1);
        }
        bool is_instance = !origin.calls && makes_instance(document, definition);
        analysis->results |= is_instance ? RESULT_OBJECT : RESULT_UNKNOWN;
        return true;
    }
    if (!origin.calls) {
        return judge_def(analysis, definition, 0);
    }
    NodeRefs values = {0};
    if (!definition_returns(document, definition, &values, analysis->error)) {
        return false;
    }
    VEC_EACH (value, values) {
        Origin inner = {0};
        if (value->node && !find_origin(analysis, *value, &inner)) {
            return false;
        }
        // Only a nested def is followed: those form a tree, so the time stays linear.
        if (inner.calls || !statement_encloses(document, definition, inner.definition)) {
            inner.definition = MODULE;
        }
        if (!judge_origin(analysis, inner, links + 1)) {
            return false;
        }
    }
    return true;
}

static bool read_decorator(Analysis *analysis, StatementId id) {
    Document *document = analysis->document;
    assert(statement_get(document, id)->kind == STATEMENT_DECORATOR);
    const Node *decorator = document_parse(document, id, analysis->error);
    if (!decorator) {
        return false;
    }
    const Node *callee = node_ungroup(decorator->child);
    analysis->spelling = node_summary(document, callee->kind == NODE_CALL ? callee->child : callee);
    analysis->results = 0;
    analysis->kept_reference = NULL;
    return find_origin(analysis, (NodeRef){.statement = id, .node = decorator->child},
                       &analysis->origin) &&
           judge_origin(analysis, analysis->origin, 0);
}

/** Fails if the def is abstract, or if its decorators are known to give no function. */
static bool decorators_require_function(Names *names, StatementId def, Error *error) {
    Document *document = names->document;
    Analysis analysis = {.names = names, .document = document, .error = error, .decorated = def};
    bool decides = true; // Whether all the decorators above this one return what they get.
    for (StatementId id = definition_first_decorator(document, def); id < def; id++) {
        if (!read_decorator(&analysis, id)) {
            return false;
        }
        size_t start = statement_get(document, id)->start;
        Str name = dotted_last(str(analysis.origin.path ? analysis.origin.path : ""));
        if (str_among(name, "abstractmethod abstractclassmethod abstractstaticmethod")) {
            return FAIL_AT(error, document->text, start, "choose the method of a subclass",
                           "it is abstract, so the methods of its subclasses run in its place");
        }
        if (decides && analysis.results == RESULT_OBJECT) {
            return FAIL_AT(error, document->text, start, WRAP_ANOTHER,
                           "@%s makes it an object that is not a function", analysis.spelling);
        }
        decides &= analysis.results == RESULT_SAME || str_among(name, "staticmethod classmethod");
    }
    return true;
}

/**
 * Fails if a decorator of the class is known to put something else in its place, or to keep a
 * reference of its own to the member `name`. Decorators from other files get the benefit of doubt.
 */
static bool decorators_require_class(Names *names, StatementId class, Str name, Error *error) {
    Document *document = names->document;
    Analysis analysis = {
        .names = names, .document = document, .error = error, .decorated = class, .member = name};
    for (StatementId id = definition_first_decorator(document, class); id < class; id++) {
        if (!read_decorator(&analysis, id)) {
            return false;
        }
        if (analysis.results && !(analysis.results & (RESULT_SAME | RESULT_UNKNOWN))) {
            return FAIL_AT(error, document->text, statement_get(document, id)->start, WRAP_ANOTHER,
                           "@%s replaces the class %s with something else", analysis.spelling,
                           definition_path(document, class));
        }
        if (analysis.kept_reference) {
            return FAIL_AT(error, document->text, analysis.kept_reference->start, WRAP_ANOTHER,
                           "@%s takes it from the class here, and would keep the unwrapped one",
                           analysis.spelling);
        }
    }
    return true;
}

#define FAIL_ON(document, id, error, help, ...)                                                    \
    FAIL_AT(error, (document)->text, statement_get(document, id)->start, help, __VA_ARGS__)

/** The decorator above statement `id`; MODULE if there is none. */
static StatementId decorator_above(const Document *document, StatementId id) {
    return statement_get(document, id - 1)->kind == STATEMENT_DECORATOR ? id - 1 : MODULE;
}

/** Reads `b` from `@a.b` or `@a.b(c)`. The name is empty for any other expression. */
static bool read_decorator_name(Document *document, StatementId id, Str *name, Error *error) {
    const Node *decorator = document_parse(document, id, error);
    if (!decorator) {
        return false;
    }
    const Node *value = node_ungroup(decorator->child);
    while (value->kind == NODE_CALL) {
        value = node_ungroup(value->child);
    }
    *name = node_last_name(document, value);
    return true;
}

static bool is_overload(Document *document, StatementId def) {
    for (StatementId id = decorator_above(document, def); id; id = decorator_above(document, id)) {
        // If it does not parse, the def counts as a real one, and describing it gives the error.
        Str name;
        if (read_decorator_name(document, id, &name, IGNORE_ERROR) && str_is(name, "overload")) {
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
        if (!read_decorator_name(document, id, &name, error)) {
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

Str function_wrapper(Document *document, const Binding *binding) {
    const Node *call = binding->kind == BINDING_ASSIGNMENT ? simple_call(binding->value) : NULL;
    if (call && str_among(node_text(document, call->child), "staticmethod classmethod")) {
        call = simple_call(node_part(call, ROLE_ARGUMENTS)->child);
    }
    if (!call || !str_starts(node_text(document, call->child), HELPER_PREFIX)) {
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
static bool require_last_binding(Names *names, StatementId id, Error *error) {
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
        if (binding->statement > id && !function_wrapper(document, binding).len) {
            return FAIL_ON(document, binding->statement, error, WRAP_ANOTHER,
                           "%.*s is bound again here, after its definition on line %zu",
                           STR_ARG(name),
                           text_line_of(document->text, statement_get(document, id)->start));
        }
    }
    return scope == MODULE || (require_last_binding(names, scope, error) &&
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

bool function_describe(Names *names, StatementId id, Function *function, Error *error) {
    Document *document = names->document;
    *function = (Function){.statement = id,
                           .is_async = str_is(statement_keyword(document, id), "async"),
                           .reference = reference_to(document, id)};
    return read_kind(document, function, error) && require_last_binding(names, id, error) &&
           require_no_yield(document, id, error) && decorators_require_function(names, id, error);
}
