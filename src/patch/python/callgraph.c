#include "patch/python/callgraph.h"

#include "patch/python/words.h"

#include <assert.h>

CallGraph callgraph_open(Names *names) {
    Document *document = names->document;
    CallGraph graph = {.names = names, .defined = {.arena = &document->arena}};
    VEC_EACH (id, document->outline.definitions) {
        if (statement_is_in_helper(document, *id)) {
            continue;
        }
        size_t number = map_add(&graph.defined, definition_name(document, *id));
        if (number == graph.by_name.count) {
            VEC_PUSH(&document->arena, graph.by_name, (StatementIds){0});
        }
        assert(number < graph.by_name.count);
        VEC_PUSH(&document->arena, graph.by_name.items[number], *id);
    }
    return graph;
}

static StatementIds defined_as(const CallGraph *graph, Str name) {
    size_t number = map_find(&graph->defined, name);
    return number < graph->by_name.count ? graph->by_name.items[number] : (StatementIds){0};
}

static bool is_member(const Document *document, StatementId definition) {
    return statement_get(document, statement_scope(document, definition))->kind == STATEMENT_CLASS;
}

bool definition_is_constructor(const Document *document, StatementId def) {
    return str_among(definition_name(document, def), "__new__ __init__ __post_init__");
}

bool definition_is_special(const Document *document, StatementId def) {
    Str name = definition_name(document, def);
    return str_starts(name, "__") && str_ends(name, "__") && is_member(document, def);
}

StatementId definition_first_decorator(const Document *document, StatementId definition) {
    while (statement_get(document, definition - 1)->kind == STATEMENT_DECORATOR) {
        definition--;
    }
    return definition;
}

/** Whether the name holds something that none of this file's classes made, such as a dict. */
static bool holds_foreign_object(const CallGraph *graph, const Binding *binding) {
    if (binding->kind != BINDING_ASSIGNMENT) {
        return false;
    }
    const Node *value = binding->value;
    if (node_is_literal(value)) {
        return value->kind != NODE_NONE;
    }
    Str code = str_slice(graph->names->document->outline.code, node_span(value));
    return value->kind == NODE_CALL && !words_mentioned(&graph->defined, code);
}

/** Adds those of `named` that the attribute may be, given what its first name is bound to. */
static void add_members(const CallGraph *graph, const Node *attribute, Resolution object,
                        StatementIds named, StatementIds *targets) {
    Document *document = graph->names->document;
    const Binding *only = object.bindings.count == 1 ? object.bindings.items[0] : NULL;
    bool direct = attribute->child->kind == NODE_IDENTIFIER;
    if (only && (only->kind == BINDING_IMPORT || (direct && holds_foreign_object(graph, only)))) {
        return;
    }
    VEC_EACH (member, named) {
        if (only && direct && only->kind == BINDING_DEFINITION &&
            statement_scope(document, *member) == only->statement) {
            VEC_PUSH(&document->arena, *targets, *member); // `Class.method`: the class has its own.
            return;
        }
    }
    VEC_EACH (member, named) {
        if (is_member(document, *member)) {
            VEC_PUSH(&document->arena, *targets, *member);
        }
    }
}

bool callgraph_targets(CallGraph *graph, Spot spot, StatementIds *targets, Error *error) {
    Document *document = graph->names->document;
    StatementIds named = defined_as(graph, node_last_name(document, spot.node));
    *targets = (StatementIds){0};
    if (!named.count) {
        return true;
    }
    const Node *root = node_chain_root(spot.node);
    Resolution resolution = {0};
    const Node *node = node_ungroup(spot.node);
    // Any member may be one of `self`. To resolve it would take a reading of the whole method.
    bool is_of_self = root && root != node && str_is(node_text(document, root), "self");
    if (root && !is_of_self && !is_bound_in_expression(document, root) &&
        !names_resolve(graph->names, spot.statement, node_text(document, root), &resolution,
                       error)) {
        return false;
    }
    if (node->kind == NODE_ATTRIBUTE) {
        add_members(graph, node, resolution, named, targets);
    } else if (resolution.is_global) {
        // Every def of that name counts, since `f = decorate(f)` still leads to the old one.
        VEC_EACH (definition, named) {
            if (statement_scope(document, *definition) == MODULE) {
                VEC_PUSH(&document->arena, *targets, *definition);
            }
        }
    } else {
        VEC_EACH (binding, resolution.bindings) {
            if ((*binding)->kind == BINDING_DEFINITION) {
                VEC_PUSH(&document->arena, *targets, (*binding)->statement);
            }
        }
    }
    return true;
}

bool callgraph_references(CallGraph *graph, StatementId definition, Spots *references,
                          Error *error) {
    Document *document = graph->names->document;
    Str name = definition_name(document, definition);
    StatementId region =
        is_member(document, definition) ? MODULE : statement_scope(document, definition);
    StatementIds mentions = document_mentions(document, statement_extent(document, region), name);
    VEC_EACH (id, mentions) {
        const Facts *facts = facts_of(document, *id, error);
        if (!facts) {
            return false;
        }
        VEC_EACH (read, facts->reads) {
            Spot spot = {.statement = *id, .node = *read};
            StatementIds targets = {0};
            if (str_equal(node_last_name(document, *read), name) &&
                !callgraph_targets(graph, spot, &targets, error)) {
                return false;
            }
            if (statement_ids_contain(targets, definition)) {
                VEC_PUSH(&document->arena, *references, spot);
            }
        }
    }
    return true;
}

StatementIds callgraph_lineage(const CallGraph *graph, StatementId class) {
    Document *document = graph->names->document;
    StatementIds classes = {0};
    VEC_PUSH(&document->arena, classes, class);
    // The list grows as bases are met, and ends because each class joins it once.
    for (size_t i = 0; i < classes.count; i++) {
        // A class that the header's brackets do not mention is no base.
        Str header = statement_code(document, classes.items[i]);
        for (str_cut(&header, '('); header.len;) {
            StatementIds named = defined_as(graph, word_take(&header));
            VEC_EACH (base, named) {
                if (statement_get(document, *base)->kind == STATEMENT_CLASS &&
                    !statement_ids_contain(classes, *base)) {
                    VEC_PUSH(&document->arena, classes, *base);
                }
            }
        }
    }
    return classes;
}

StatementIds callgraph_special_methods(const CallGraph *graph, StatementId class) {
    Document *document = graph->names->document;
    StatementIds methods = {0}, classes = callgraph_lineage(graph, class);
    VEC_EACH (owner, classes) {
        for (StatementId member = *owner + 1; member < statement_get(document, *owner)->after;
             member = statement_get(document, member)->after) {
            if (statement_get(document, member)->kind == STATEMENT_DEF &&
                definition_is_special(document, member)) {
                VEC_PUSH(&document->arena, methods, member);
            }
        }
    }
    return methods;
}
