/*
 * Follows a value back through variables, attributes of `self`, parameters and the results of the
 * file's functions. Each expression joins the list at most once, and the list has a limit.
 */
#include "patch/python/instances.h"

enum { MOST_SOURCES = 256 };

typedef struct {
    CallGraph *graph;
    Document *document;
    Error *error;
    Spots sources; ///< The expressions that the value may come from.
    StatementIds classes;
} Trail;

static void add_source(Trail *trail, StatementId statement, const Node *node) {
    VEC_EACH (source, trail->sources) {
        if (source->node == node) {
            return;
        }
    }
    if (node && trail->sources.count < MOST_SOURCES) {
        VEC_PUSH(&trail->document->arena, trail->sources,
                 (Spot){.statement = statement, .node = node});
    }
}

static bool add_results(Trail *trail, StatementId def) {
    Document *document = trail->document;
    StatementIds ids = document_mentions(document, statement_extent(document, def), str("return"));
    VEC_EACH (id, ids) {
        const Node *root = document_parse(document, *id, trail->error);
        if (!root) {
            return false;
        }
        if (statement_scope(document, *id) == def) {
            add_source(trail, *id, root->child);
        }
    }
    return true;
}

static bool add_arguments(Trail *trail, StatementId def) {
    Spots references = {0};
    if (!callgraph_references(trail->graph, def, &references, trail->error)) {
        return false;
    }
    VEC_EACH (reference, references) {
        if (reference->node->role == ROLE_FUNCTION) {
            add_source(trail, reference->statement,
                       node_part(reference->node->parent, ROLE_ARGUMENTS));
        }
    }
    return true;
}

static bool follow_variable(Trail *trail, Spot variable) {
    Document *document = trail->document;
    Resolution resolution;
    if (!names_resolve(trail->graph->names, variable.statement, node_text(document, variable.node),
                       &resolution, trail->error)) {
        return false;
    }
    VEC_EACH (item, resolution.bindings) {
        const Binding *binding = *item;
        bool is_called =
            binding->kind == BINDING_DEFINITION && variable.node->role == ROLE_FUNCTION;
        bool ok = true;
        if (is_called && statement_get(document, binding->statement)->kind == STATEMENT_CLASS) {
            VEC_PUSH(&document->arena, trail->classes, binding->statement);
        } else if (is_called) {
            ok = add_results(trail, binding->statement);
        } else if (binding->kind == BINDING_PARAMETER) {
            ok = add_arguments(trail, binding->statement);
        } else {
            add_source(trail, binding->statement, binding->value);
        }
        if (!ok) {
            return false;
        }
    }
    return true;
}

/** Follows `self.name` to what its class assigns to it. */
static bool follow_field(Trail *trail, Spot field) {
    Document *document = trail->document;
    Str name = node_last_name(document, field.node);
    StatementId class = statement_enclosing(document, field.statement, STATEMENT_CLASS);
    StatementIds ids = document_mentions(document, statement_extent(document, class), name);
    VEC_EACH (id, ids) {
        const Facts *facts = facts_of(document, *id, trail->error);
        if (!facts) {
            return false;
        }
        VEC_EACH (binding, facts->binds) {
            if (binding->target->kind == NODE_ATTRIBUTE &&
                str_equal(node_last_name(document, binding->target), name)) {
                add_source(trail, *id, binding->value);
            }
        }
    }
    return true;
}

static bool follow_source(Trail *trail, Spot source) {
    NODE_EACH_WITHIN (node, source.node) {
        if (!node_is_variable(node) || node_is_deferred(node)) {
            continue;
        }
        const Node *parent = node->parent;
        bool is_object = parent->kind == NODE_ATTRIBUTE;
        Spot spot = {.statement = source.statement, .node = node};
        bool ok = true;
        if (is_object && str_is(node_text(trail->document, node), "self")) {
            spot.node = parent;
            ok = follow_field(trail, spot);
        } else if (!is_object || parent->role == ROLE_FUNCTION) {
            // `model.eval()` may be the model, while `model.config` is not.
            ok = follow_variable(trail, spot);
        }
        if (!ok) {
            return false;
        }
    }
    return true;
}

bool instances_find_classes(CallGraph *graph, Spot spot, StatementIds *classes, Error *error) {
    Trail trail = {.graph = graph, .document = graph->names->document, .error = error};
    add_source(&trail, spot.statement, spot.node);
    for (size_t i = 0; i < trail.sources.count; i++) {
        if (!follow_source(&trail, trail.sources.items[i])) {
            return false;
        }
    }
    *classes = trail.classes;
    return true;
}
