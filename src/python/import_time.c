/*
 * Walks the call graph from the statements that run at import. Each def and class is read at most
 * once, so the walk ends; it stops early at the first reference to the function in question.
 */
#include "python/import_time.h"

#include "python/callgraph.h"
#include "python/function.h"
#include "python/words.h"

typedef struct {
    Document *document;
    CallGraph graph;
    StatementId def;
    const char *ours;
    bool *reached;        ///< By statement.
    StatementIds pending; ///< Reached defs and classes that are still to be read.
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

static bool read_statement(Search *search, StatementId id, Error *error) {
    const Facts *facts = facts_of(search->document, id, error);
    if (!facts) {
        return false;
    }
    if (facts->binds.count == 1 &&
        function_wrapper(search->document, &facts->binds.items[0], search->ours).len) {
        return true;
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

/** Whether the statement mentions a def or class; the name that it defines itself is no mention. */
static bool mentions_a_definition(const Search *search, StatementId id) {
    Str code = statement_code(search->document, id);
    if (statement_get(search->document, id)->kind == STATEMENT_DEF) {
        str_cut(&code, '(');
    }
    return words_mentioned(&search->graph.defined, code);
}

/** Reads the statements that run in turn, which the bodies of defs do not. */
static bool read_statements(Search *search, StatementId from, StatementId to, Error *error) {
    Document *document = search->document;
    for (StatementId id = from; id < to && !search->use;) {
        const Statement *statement = statement_get(document, id);
        if (mentions_a_definition(search, id) && !read_statement(search, id, error)) {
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

bool import_time_use(Names *names, StatementId def, StatementId until, const char *ours,
                     const Node **use, Error *error) {
    Document *document = names->document;
    Search search = {
        .document = document,
        .graph = callgraph_open(names),
        .def = def,
        .ours = ours,
        .reached = NEW_ARRAY(&document->arena, bool, document->outline.statements.count),
    };
    bool ok = read_statements(&search, statement_get(document, def)->after, until, error);
    while (ok && search.pending.count) {
        StatementId id = search.pending.items[--search.pending.count];
        if (statement_get(document, id)->kind == STATEMENT_CLASS) {
            reach_constructors(&search, id);
        } else {
            ok = read_statements(&search, id + 1, statement_get(document, id)->after, error);
        }
    }
    *use = search.use;
    return ok;
}
