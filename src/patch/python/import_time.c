// Finds whether a function is used while its module is being imported, and so before a wrapper at
// the end of the module is in place. For `Model.forward`:
//
//     def warm_up(model): model(0)      3. `model` comes from `Model()`, so this is the use
//     net = Model()                     1. reaches Model, whose instances can be called
//     warm_up(net)                      2. reaches warm_up
//
// It walks the call graph from the statements that run at import. A walk reads each def and class
// at most once, and stops at the first use. There are up to three, each dearer than the last:
//  - The first follows calls by name.
//  - If that met a class whose instances can be called, the second follows calls of objects too.
//  - If a walk met the start of a thread, the third takes each function that is referred to as
//    called, since a thread gets its target through variables, lambdas and `partial`.
#include "patch/python/import_time.h"

#include "patch/python/callgraph.h"
#include "patch/python/function.h"
#include "patch/python/words.h"

enum { MOST_SOURCES = 256 };

/** A backward slice: through variables, attributes of `self`, parameters and returned values. */
typedef struct {
    CallGraph *graph;
    Document *document;
    Error *error;
    NodeRefs sources; ///< The expressions that the value may come from.
    StatementIds classes;
} Slice;

static void add_source(Slice *slice, StatementId statement, const Node *node) {
    VEC_EACH (source, slice->sources) {
        if (source->node == node) {
            return;
        }
    }
    if (node && slice->sources.count < MOST_SOURCES) {
        VEC_PUSH(&slice->document->arena, slice->sources,
                 (NodeRef){.statement = statement, .node = node});
    }
}

static bool add_results(Slice *slice, StatementId def) {
    NodeRefs values = {0};
    bool ok = definition_returns(slice->document, def, &values, slice->error);
    VEC_EACH (value, values) {
        add_source(slice, value->statement, value->node);
    }
    return ok;
}

static bool add_arguments(Slice *slice, StatementId def) {
    NodeRefs references = {0};
    if (!callgraph_references(slice->graph, def, &references, slice->error)) {
        return false;
    }
    VEC_EACH (reference, references) {
        if (reference->node->role == ROLE_FUNCTION) {
            add_source(slice, reference->statement,
                       node_part(reference->node->parent, ROLE_ARGUMENTS));
        }
    }
    return true;
}

static bool follow_variable(Slice *slice, NodeRef variable) {
    Document *document = slice->document;
    Resolution resolution;
    if (!names_resolve(slice->graph->names, variable.statement, node_text(document, variable.node),
                       &resolution, slice->error)) {
        return false;
    }
    VEC_EACH (item, resolution.bindings) {
        const Binding *binding = *item;
        bool is_called =
            binding->kind == BINDING_DEFINITION && variable.node->role == ROLE_FUNCTION;
        bool ok = true;
        if (is_called && statement_is_class(document, binding->statement)) {
            VEC_PUSH(&document->arena, slice->classes, binding->statement);
        } else if (is_called) {
            ok = add_results(slice, binding->statement);
        } else if (binding->kind == BINDING_PARAMETER) {
            ok = add_arguments(slice, binding->statement);
        } else {
            add_source(slice, binding->statement, binding->value);
        }
        if (!ok) {
            return false;
        }
    }
    return true;
}

/** Follows `self.name` to what its class assigns to it. */
static bool follow_field(Slice *slice, NodeRef field) {
    Document *document = slice->document;
    Str name = node_last_name(document, field.node);
    StatementId class = statement_enclosing(document, field.statement, STATEMENT_CLASS);
    StatementIds ids = document_mentions(document, statement_extent(document, class), name);
    VEC_EACH (id, ids) {
        const Facts *facts = facts_of(document, *id, slice->error);
        if (!facts) {
            return false;
        }
        VEC_EACH (binding, facts->binds) {
            if (binding->target->kind == NODE_ATTRIBUTE &&
                str_equal(node_last_name(document, binding->target), name)) {
                add_source(slice, *id, binding->value);
            }
        }
    }
    return true;
}

static bool follow_source(Slice *slice, NodeRef source) {
    NODE_EACH_WITHIN (node, source.node) {
        if (!node_is_variable(node) || node_is_deferred(node)) {
            continue;
        }
        const Node *parent = node->parent;
        bool is_object = parent->kind == NODE_ATTRIBUTE;
        NodeRef ref = {.statement = source.statement, .node = node};
        bool ok = true;
        if (is_object && str_is(node_text(slice->document, node), "self")) {
            ref.node = parent;
            ok = follow_field(slice, ref);
        } else if (!is_object || parent->role == ROLE_FUNCTION) {
            // `model.eval()` may be the model, while `model.config` is not.
            ok = follow_variable(slice, ref);
        }
        if (!ok) {
            return false;
        }
    }
    return true;
}

/**
 * Finds the classes that are called on the way to the value at `ref`. What is made from an object,
 * such as `torch.compile(Model())` or `[Layer()]`, counts as that object.
 */
static bool find_classes_of(CallGraph *graph, NodeRef ref, StatementIds *classes, Error *error) {
    Slice slice = {.graph = graph, .document = graph->names->document, .error = error};
    add_source(&slice, ref.statement, ref.node);
    for (size_t i = 0; i < slice.sources.count; i++) {
        if (!follow_source(&slice, slice.sources.items[i])) {
            return false;
        }
    }
    *classes = slice.classes;
    return true;
}

/** The methods and functions by which threads, processes, pools and event loops are given work. */
static const char STARTERS[] =
    "start start_new_thread spawn start_processes submit map map_async imap imap_unordered starmap "
    "starmap_async apply apply_async to_thread run_in_executor call_soon call_soon_threadsafe "
    "call_later call_at";

typedef struct {
    Document *document;
    CallGraph graph;
    StatementId def;
    bool *reached;        ///< By statement.
    StatementIds pending; ///< Reached defs and classes that are still to be read.
    bool follows_objects;
    bool met_callable_class;
    bool follows_references;
    Map starter_names;
    const Node *starter;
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
    StatementId call = class_find_method(&search->graph, class, str("__call__"));
    StatementId forward = class_find_method(&search->graph, class, str("forward"));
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

static bool read_object_call(Search *search, NodeRef callee, Error *error) {
    Document *document = search->document;
    const Node *node = node_ungroup(callee.node);
    const Node *object = node_receiver(node);
    bool is_method = object && !str_is(node_text(document, object), "self");
    bool is_definition = map_has(&search->graph.defined, node_text(document, node));
    if (is_method || is_definition || node_is_deferred(node)) {
        return true;
    }
    StatementIds classes = {0};
    if (!find_classes_of(&search->graph, callee, &classes, error)) {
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

static bool starts_work(const Document *document, const Node *call) {
    Str name = call_name(document, call);
    if (str_is(name, "start")) {
        return call_receiver(call) && !call_argument(call, 0);
    }
    bool is_builtin = !call_receiver(call) && is_builtin_name(name);
    return str_among(name, STARTERS) && call_argument(call, 0) && !is_builtin;
}

/** Reaches what a thread runs if it is an instance of the class, or is given one as its target. */
static bool reach_thread_entry(Search *search, StatementId class, Error *error) {
    bool is_thread = false;
    StatementIds mro = class_mro(&search->graph, class);
    VEC_EACH (id, mro) {
        ClassHeader header;
        if (!class_read_header(search->document, *id, &header, error)) {
            return false;
        }
        VEC_EACH (base, header.bases) {
            for (Str code = node_text(search->document, *base); code.len;) {
                Str word = word_take(&code);
                is_thread |=
                    str_ends(word, "Thread") || str_ends(word, "Process") || str_is(word, "Timer");
            }
        }
    }
    StatementId method =
        class_find_method(&search->graph, class, str(is_thread ? "run" : "__call__"));
    if (method == search->def) {
        search->use = search->starter;
    } else if (method) {
        reach(search, method);
    }
    return true;
}

static bool read_statement(Search *search, StatementId id, Error *error) {
    const Facts *facts = facts_of(search->document, id, error);
    if (!facts) {
        return false;
    }
    if (facts->binds.count == 1 && function_wrapper(search->document, &facts->binds.items[0]).len) {
        return true;
    }
    VEC_EACH (call, facts->calls) {
        NodeRef callee = {.statement = id, .node = (*call)->child};
        if (!search->starter && starts_work(search->document, *call)) {
            search->starter = *call;
        }
        if (search->follows_objects && !read_object_call(search, callee, error)) {
            return false;
        }
    }
    VEC_EACH (read, facts->reads) {
        StatementIds targets = {0};
        NodeRef ref = {.statement = id, .node = *read};
        bool counts = search->follows_references || !node_is_deferred(*read);
        if (counts && !callgraph_targets(&search->graph, ref, &targets, error)) {
            return false;
        }
        VEC_EACH (target, targets) {
            bool is_def = statement_get(search->document, *target)->kind == STATEMENT_DEF;
            if (*target == search->def) {
                search->use = *read;
            } else if (is_run(*read) || (search->follows_references && is_def)) {
                reach(search, *target);
            }
        }
    }
    return true;
}

/** Whether the statement may start work, or use a def or class other than the one it defines. */
static bool deserves_reading(const Search *search, StatementId id) {
    Str code = statement_code(search->document, id);
    if (str_starts(code, HELPER_PREFIX)) {
        return false;
    }
    if (statement_get(search->document, id)->kind == STATEMENT_DEF) {
        str_cut(&code, '(');
    }
    return words_mentioned(&search->graph.defined, code) ||
           words_mentioned(&search->starter_names, code) ||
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
        if (statement_is_class(document, id)) {
            reach_constructors(search, id);
            search->met_callable_class |= methods_of_call(search, id).count > 0;
            ok = !search->follows_references || reach_thread_entry(search, id, error);
        } else {
            ok = read_statements(search, id + 1, statement_get(document, id)->after, error);
        }
    }
    return ok;
}

bool import_time_use(CallGraph graph, StatementId def, StatementId until, ImportTimeUse *use,
                     Error *error) {
    Search search = {.document = graph.names->document, .graph = graph, .def = def};
    search.starter_names.arena = &search.document->arena;
    for (Str rest = str(STARTERS); rest.len;) {
        map_add(&search.starter_names, word_take(&rest));
    }
    bool ok = walk(&search, until, error);
    if (ok && !search.use && search.met_callable_class) {
        search.follows_objects = true;
        ok = walk(&search, until, error);
    }
    if (ok && !search.use && search.starter) {
        search.follows_references = search.follows_objects = true;
        ok = walk(&search, until, error);
    }
    *use = (ImportTimeUse){.node = search.use,
                           .starter = search.follows_references ? search.starter : NULL};
    return ok;
}
