#include "patch/guard/origins.h"

#include "patch/python/words.h"

/** A longer chain of copies has an unknown maker, which keeps the recursion shallow. */
enum { DEEPEST_SEARCH = 24 };

static bool is_class(const Program *program, StatementId id) {
    return statement_get(program->document, id)->kind == STATEMENT_CLASS;
}

StatementIds callee_functions(Program *program, StatementId definition) {
    StatementIds functions = {0};
    if (!is_class(program, definition)) {
        VEC_PUSH(program->arena, functions, definition);
        return functions;
    }
    StatementIds methods = callgraph_special_methods(&program->graph, definition);
    VEC_EACH (method, methods) {
        if (definition_is_constructor(program->document, *method)) {
            VEC_PUSH(program->arena, functions, *method);
        }
    }
    return functions;
}

Handovers call_handovers(Program *program, Spot call, StatementId def) {
    Document *document = program->document;
    const Node *header = program_facts(program, def)->root, *receiver = call_receiver(call.node);
    const Node *first = call_argument(call.node, 0);
    if (first && call_callee(program, call).node == first) {
        first = first->next;
    }
    StatementId class = statement_scope(document, def);
    bool is_bound =
        is_class(program, class) && !program_is_decorated_with(program, def, "staticmethod");
    if (is_bound && receiver &&
        str_equal(node_text(document, receiver), definition_name(document, class))) {
        is_bound = program_is_decorated_with(program, def, "classmethod"); // `Class.method(self)`
    }
    if (program->failed) {
        return (Handovers){0};
    }
    Handovers handovers = parameters_match(document, header, first, is_bound);
    VEC_EACH (handover, handovers) {
        // A later call of a `partial` may give what this one left out.
        handover->is_exact &= !handover->is_default || !call_defers(program, call);
    }
    return handovers;
}

Store *parameter_store(Program *program, StatementId def, const Node *parameter) {
    Stores stores = stores_in(program, def);
    VEC_EACH (store, stores) {
        if (store->target == parameter) {
            return store;
        }
    }
    return NULL;
}

static void add_origin(Program *program, Origins *origins, StatementId id, const Node *node,
                       OriginKind kind) {
    VEC_PUSH(program->arena, origins->list,
             (Origin){.spot = {.statement = id, .node = node}, .kind = kind});
}

static void add_arguments(Program *program, Origins *origins, const Store *parameter) {
    StatementId def = parameter->statement;
    Spots references = definition_references(program, def);
    origins->is_complete &= references.count > 0;
    if (parameter_default(parameter->target)) {
        add_origin(program, origins, def, parameter_default(parameter->target), ORIGIN_VALUE);
    }
    VEC_EACH (reference, references) {
        const Node *call = reference_invocation(program, *reference);
        origins->is_complete &= call != NULL;
        Handovers handovers = {0};
        if (call) {
            handovers = call_handovers(program, spot_at(*reference, call), def);
        }
        VEC_EACH (handover, handovers) {
            if (handover->parameter == parameter->target && !handover->is_default) {
                add_origin(program, origins, reference->statement, handover->value, ORIGIN_VALUE);
            }
        }
    }
}

/** Whether the statement has the name as the start of `name.method` or `name[key]`. */
static bool mentions_as_object(const Document *document, StatementId id, Str name) {
    Str code = statement_code(document, id);
    for (size_t at = 0; (at = word_find(code, at, name)) != NOT_FOUND; at++) {
        char next = code_byte_after(code, at + name.len);
        if (next == '.' || next == '[') {
            return true;
        }
    }
    return word_find(code, 0, name) == NOT_FOUND; // It is a key, in quotes.
}

static void add_insertions(Program *program, Origins *origins, Place *place) {
    StatementIds mentions = place_mentions(program, place);
    VEC_EACH (id, mentions) {
        if (!mentions_as_object(program->document, *id, place->name)) {
            continue;
        }
        const Facts *facts = program_facts(program, *id);
        VEC_EACH (mutation, facts->mutates) {
            Spot object = {.statement = *id, .node = mutation->object};
            bool is_call = mutation->by->kind == NODE_CALL;
            if (!mutation->value || (is_call && !call_argument(mutation->by, 0)) ||
                place_if_open(program, object) != place) {
                continue;
            }
            bool is_ours = is_call && map_has(&program->graph.defined,
                                              call_name(program->document, mutation->by));
            add_origin(program, origins, *id, mutation->value,
                       is_ours ? ORIGIN_GIVEN : ORIGIN_INSERTED);
        }
    }
}

Origins *origins_of(Program *program, Place *place) {
    if (place->origins) {
        return place->origins;
    }
    Origins *origins = place->origins = NEW(program->arena, Origins);
    origins->is_complete = place->stores.count > 0;
    VEC_EACH (item, place->stores) {
        const Store *store = *item;
        if (store->binding == BINDING_PARAMETER) {
            add_arguments(program, origins, store);
        } else if (store->value) {
            add_origin(program, origins, store->statement, store->value,
                       store->transfer == TRANSFER_ITEM ? ORIGIN_ITEM_OF : ORIGIN_VALUE);
        } else if (store->kind != PLACE_RESULT && store->binding != BINDING_NO_VALUE) {
            origins->is_complete = false;
        }
    }
    if (place->kind != PLACE_RESULT && !place_is_imported(place)) {
        add_insertions(program, origins, place);
    }
    return origins;
}

static const Maker UNKNOWN_MAKER = {.kind = MAKER_UNKNOWN};

static Maker join(Maker a, Maker b) {
    if (a.kind == MAKER_NONE || b.kind == MAKER_NONE) {
        return a.kind == MAKER_NONE ? b : a;
    }
    return a.kind == b.kind && a.class == b.class ? a : UNKNOWN_MAKER;
}

static Maker find_maker(Program *program, Spot spot, int depth);

static Maker maker_of_place(Program *program, Place *place, int depth) {
    if (place_is_imported(place)) {
        return (Maker){.kind = MAKER_OTHER_MODULE};
    }
    Origins *origins = origins_of(program, place);
    if (!origins->has_maker) {
        // A cycle of copies finds this answer, which is the safe one.
        origins->has_maker = true;
        origins->maker = UNKNOWN_MAKER;
        Maker maker = {.kind = origins->is_complete ? MAKER_NONE : MAKER_UNKNOWN};
        VEC_EACH (origin, origins->list) {
            // What a method is given says nothing on whose it is, unless it is a container's.
            bool is_argument = origin->kind == ORIGIN_INSERTED && maker.kind != MAKER_NONE &&
                               origins->list.items[0].spot.node->kind == NODE_CALL &&
                               origins->list.items[0].spot.node->child->next->child;
            if (maker.kind != MAKER_UNKNOWN && !is_argument && origin->kind != ORIGIN_GIVEN) {
                maker = join(maker, find_maker(program, origin->spot, depth + 1));
            }
        }
        origins->maker = maker;
    }
    return origins->maker;
}

/** Whether a call of another module's function is given something of ours that it might return. */
static bool passes_our_object(Program *program, const Node *call) {
    const Node *arguments = node_part(call, ROLE_ARGUMENTS);
    NODE_EACH_WITHIN (node, arguments) {
        bool is_ours = node_is_self(program->document, node) ||
                       map_has(&program->graph.defined, node_text(program->document, node));
        if (node_is_variable(node) && is_ours && node->parent->kind != NODE_ATTRIBUTE) {
            return true;
        }
    }
    return false;
}

static Maker maker_of_call(Program *program, Spot call, int depth) {
    Spot callee = spot_at(call, call.node->child);
    StatementIds targets = {0};
    program->failed |=
        !callgraph_targets(&program->graph, callee, &targets, program_error(program));
    Maker maker = {.kind = MAKER_NONE};
    VEC_EACH (target, targets) {
        if (is_class(program, *target)) {
            maker = join(maker, (Maker){.kind = MAKER_THIS_FILE, .class = *target});
        } else {
            maker = join(maker, maker_of_place(program, place_of_result(program, *target), depth));
        }
    }
    if (targets.count) {
        return maker;
    }
    bool takes_an_item = str_among(call_name(program->document, call.node),
                                   "getattr next iter list tuple sorted reversed enumerate zip "
                                   "copy deepcopy cast get pop values items");
    if (takes_an_item || call_makes_record(program, call) ||
        passes_our_object(program, call.node)) {
        return UNKNOWN_MAKER;
    }
    maker = find_maker(program, callee, depth + 1);
    return maker.kind == MAKER_OTHER_MODULE ? maker : UNKNOWN_MAKER;
}

static Maker maker_of_parts(Program *program, Spot spot, int depth) {
    Maker maker = {.kind = MAKER_NONE};
    NODE_EACH_CHILD (child, spot.node) {
        bool is_test = spot.node->kind == NODE_CONDITIONAL && child == spot.node->child->next;
        if (!is_test) {
            maker = join(maker, find_maker(program, spot_at(spot, child), depth + 1));
        }
    }
    return maker;
}

static Maker find_maker(Program *program, Spot spot, int depth) {
    const Node *node = spot.node;
    if (depth > DEEPEST_SEARCH) {
        return UNKNOWN_MAKER;
    }
    if (node_is_literal(node)) {
        return (Maker){.kind = MAKER_NONE};
    }
    if (node_is_self(program->document, node)) {
        StatementId class = statement_enclosing(program->document, spot.statement, STATEMENT_CLASS);
        return class ? (Maker){.kind = MAKER_THIS_FILE, .class = class} : UNKNOWN_MAKER;
    }
    if (node_is_sequence(node) || node->kind == NODE_ARGUMENT_LIST ||
        node->kind == NODE_PARENTHESIZED || node->kind == NODE_CONDITIONAL ||
        node->kind == NODE_BOOLEAN) {
        return maker_of_parts(program, spot, depth);
    }
    if (node->kind == NODE_CALL) {
        return maker_of_call(program, spot, depth);
    }
    if (node->kind == NODE_ATTRIBUTE &&
        find_maker(program, spot_at(spot, node->child), depth + 1).kind == MAKER_OTHER_MODULE) {
        return (Maker){.kind = MAKER_OTHER_MODULE};
    }
    Place *place = place_open(program, spot);
    return place ? maker_of_place(program, place, depth) : UNKNOWN_MAKER;
}

Maker maker_of(Program *program, Spot spot) {
    return find_maker(program, spot, 0);
}

static bool are_related(const Program *program, StatementId class, StatementId other) {
    return statement_ids_contain(callgraph_lineage(&program->graph, class), other) ||
           statement_ids_contain(callgraph_lineage(&program->graph, other), class);
}

static Callees methods_of(Program *program, Spot object, StatementIds named) {
    Maker maker = maker_of(program, object);
    if (maker.kind == MAKER_NONE || maker.kind == MAKER_OTHER_MODULE) {
        return (Callees){0};
    }
    Callees callees = {.is_certain = true};
    VEC_EACH (method, named) {
        StatementId class = statement_scope(program->document, *method);
        bool names_the_class = str_equal(node_text(program->document, object.node),
                                         definition_name(program->document, class));
        if (names_the_class ||
            (maker.kind == MAKER_THIS_FILE && are_related(program, maker.class, class))) {
            VEC_PUSH(program->arena, callees.definitions, *method);
        }
    }
    return callees.definitions.count ? callees : (Callees){.definitions = named};
}

static Callees callees_by_name(Program *program, Spot reference) {
    Callees callees = {0};
    if (reference.node->kind != NODE_IDENTIFIER && reference.node->kind != NODE_ATTRIBUTE) {
        return callees;
    }
    program->failed |= !callgraph_targets(&program->graph, reference, &callees.definitions,
                                          program_error(program));
    if (!callees.definitions.count) {
        return callees;
    }
    if (reference.node->kind == NODE_ATTRIBUTE) {
        return methods_of(program, spot_at(reference, reference.node->child), callees.definitions);
    }
    const Place *place = place_open(program, reference);
    callees.is_certain = place && place->stores.count == callees.definitions.count;
    return callees;
}

Callees callees_of(Program *program, Spot reference) {
    reference.node = node_ungroup(reference.node);
    Callees callees = callees_by_name(program, reference);
    if (callees.definitions.count || !reference_call(reference.node)) {
        return callees;
    }
    Spots sources = copy_sources(program, reference, false);
    callees.is_certain = sources.count > 0;
    VEC_EACH (source, sources) {
        Callees named = callees_by_name(program, *source);
        callees.is_certain &= named.is_certain;
        VEC_EACH (definition, named.definitions) {
            if (program_is_property(program, *definition)) {
                callees.is_certain = false; // What is called is whatever the property gave.
            } else {
                VEC_PUSH(program->arena, callees.definitions, *definition);
            }
        }
    }
    return callees;
}
