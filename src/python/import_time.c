/*
 * Walks the call graph from the statements that run at import. Each def and class is read at most
 * once, so the walk ends; it stops early at the first reference to the function in question.
 *
 * To follow calls of objects, every statement with a call has to be parsed. That takes a second
 * walk, which is made only if the first has met a class whose objects can be called.
 */
#include "python/import_time.h"

#include "python/family.h"
#include "python/function.h"
#include "python/instances.h"
#include "python/words.h"

typedef struct {
    Document *document;
    CallGraph graph;
    StatementId def;
    const char *ours;
    bool *reached;        ///< By statement.
    StatementIds pending; ///< Reached defs and classes that are still to be read.
    bool follows_objects;
    bool met_callable_class;
    const Node *use;
} Search;

static void reach(Search *search, StatementId definition) {
    if (!search->reached[definition]) {
        search->reached[definition] = true;
        VEC_PUSH(&search->document->arena, search->pending, definition);
    }
}

static bool is_run(const Node *reference) {
    return reference->role == ROLE_FUNCTION || reference->parent->kind == NODE_DECORATOR;
}

/** The methods that a call of an object of the class runs. */
static StatementIds methods_of_call(Search *search, StatementId class) {
    Document *document = search->document;
    StatementId call = family_find_method(&search->graph, class, str("__call__"));
    StatementId forward = family_find_method(&search->graph, class, str("forward"));
    StatementIds methods = {0};
    if (call) {
        VEC_PUSH(&document->arena, methods, call);
    }
    if (forward &&
        (!call ||
         document_mentions(document, statement_extent(document, call), str("super")).count)) {
        VEC_PUSH(&document->arena, methods, forward);
    }
    return methods;
}

static bool read_object_call(Search *search, Spot callee, Error *error) {
    Document *document = search->document;
    const Node *node = node_ungroup(callee.node);
    const Node *object = node_receiver(node);
    bool is_method = object && !str_is(node_text(document, object), "self");
    bool is_definition = map_has(&search->graph.defined, node_text(document, node));
    if (is_method || is_definition || node_is_deferred(node)) {
        return true;
    }
    StatementIds classes = {0};
    if (!instances_find_classes(&search->graph, callee, &classes, error)) {
        return false;
    }
    VEC_EACH (class, classes) {
        StatementIds methods = methods_of_call(search, *class);
        VEC_EACH (method, methods) {
            if (*method == search->def) {
                search->use = node;
            } else {
                reach(search, *method);
            }
        }
    }
    return true;
}

static bool read_statement(Search *search, StatementId id, Error *error) {
    const Facts *facts = facts_of(search->document, id, error);
    if (!facts) {
        return false;
    }
    if (facts->binds.count == 1 &&
        function_wrapper(search->document, &facts->binds.items[0], search->ours).len) {
        return true;
    }
    VEC_EACH (call, facts->calls) {
        Spot callee = {.statement = id, .node = (*call)->child};
        if (search->follows_objects && !read_object_call(search, callee, error)) {
            return false;
        }
    }
    VEC_EACH (read, facts->reads) {
        StatementIds targets = {0};
        Spot spot = {.statement = id, .node = *read};
        if (!node_is_deferred(*read) && !callgraph_targets(&search->graph, spot, &targets, error)) {
            return false;
        }
        VEC_EACH (target, targets) {
            if (*target == search->def) {
                search->use = *read;
            } else if (is_run(*read)) {
                reach(search, *target);
            }
        }
    }
    return true;
}

/** Whether the statement may use a def or class; the name that it defines itself is no use. */
static bool deserves_reading(const Search *search, StatementId id) {
    Str code = statement_code(search->document, id);
    if (str_starts(code, search->ours)) {
        return false;
    }
    if (statement_get(search->document, id)->kind == STATEMENT_DEF) {
        str_cut(&code, '(');
    }
    return words_mentioned(&search->graph.defined, code) ||
           (search->follows_objects && str_contains(code, "("));
}

/** Reads the statements that run in turn, which the bodies of defs do not. */
static bool read_statements(Search *search, StatementId from, StatementId to, Error *error) {
    Document *document = search->document;
    for (StatementId id = from; id < to && !search->use;) {
        const Statement *statement = statement_get(document, id);
        if (deserves_reading(search, id) && !read_statement(search, id, error)) {
            return false;
        }
        id = statement->kind == STATEMENT_DEF ? statement->after : id + 1;
    }
    return true;
}

static void reach_constructors(Search *search, StatementId class) {
    StatementIds methods = callgraph_special_methods(&search->graph, class);
    VEC_EACH (method, methods) {
        if (definition_is_constructor(search->document, *method)) {
            reach(search, *method);
        }
    }
}

static bool walk(Search *search, StatementId until, Error *error) {
    Document *document = search->document;
    search->reached = NEW_ARRAY(&document->arena, bool, document->outline.statements.count);
    bool ok = read_statements(search, statement_get(document, search->def)->after, until, error);
    while (ok && search->pending.count) {
        StatementId id = search->pending.items[--search->pending.count];
        if (statement_get(document, id)->kind == STATEMENT_CLASS) {
            reach_constructors(search, id);
            search->met_callable_class |= methods_of_call(search, id).count > 0;
        } else {
            ok = read_statements(search, id + 1, statement_get(document, id)->after, error);
        }
    }
    return ok;
}

bool import_time_use(CallGraph graph, StatementId def, StatementId until, const char *ours,
                     const Node **use, Error *error) {
    Search search = {.document = graph.names->document, .graph = graph, .def = def, .ours = ours};
    bool ok = walk(&search, until, error);
    if (ok && !search.use && search.met_callable_class) {
        search.follows_objects = true;
        ok = walk(&search, until, error);
    }
    *use = search.use;
    return ok;
}
