/*
 * Two short walks. One goes back from a callee to the expressions that it was copied from, the
 * other forward from a reference to the callees that it becomes. Each counts how many containers
 * deep the function lies, and gives up after a few steps, which is always safe.
 */
#include "patch/guard/copies.h"

#include "patch/python/words.h"

enum { MOST_STEPS = 6 };

const Node *reference_call(const Node *reference) {
    while (reference->parent->kind == NODE_PARENTHESIZED) {
        reference = reference->parent;
    }
    return reference->role == ROLE_FUNCTION ? reference->parent : NULL;
}

static bool is_own_field(const Document *document, const Node *node) {
    return node->kind == NODE_ATTRIBUTE && node_is_self(document, node->child);
}

/** The defs and classes that a plain name or a field of `self` may stand for. */
static StatementIds targets_of(Program *program, Spot spot) {
    StatementIds targets = {0};
    if (spot.node->kind == NODE_IDENTIFIER || is_own_field(program->document, spot.node)) {
        program->failed |=
            !callgraph_targets(&program->graph, spot, &targets, program_error(program));
    }
    return targets;
}

/** Whether the def is just `def name(f, *a, **k): return f(*a, **k)`. */
static bool only_forwards(Program *program, StatementId def) {
    const Document *document = program->document;
    const Statement *statement = statement_get(document, def);
    if (statement->kind != STATEMENT_DEF || statement->after != def + 2 ||
        definition_first_decorator(document, def) != def ||
        str_is(statement_keyword(document, def), "async")) {
        return false;
    }
    const Node *parameters = node_part(program_facts(program, def)->root, ROLE_PARAMETERS);
    const Node *body = program_facts(program, def + 1)->root;
    const Node *function = parameters ? parameters->child : NULL;
    const Node *call = body->kind == NODE_RETURN ? body->child : NULL;
    if (!function || !call || call->kind != NODE_CALL ||
        !str_equal(node_text(document, function), node_text(document, call->child))) {
        return false;
    }
    const Node *parameter = function->next, *argument = call_argument(call, 0);
    while (parameter && argument && str_starts(node_text(document, parameter), "*") &&
           str_equal(node_text(document, parameter), node_text(document, argument))) {
        parameter = parameter->next;
        argument = argument->next;
    }
    return !parameter && !argument;
}

static bool is_named_as_deferring(const Document *document, const Node *call) {
    return str_among(call_name(document, call), "partial callback submit");
}

Spot call_callee(Program *program, Spot call) {
    Spot callee = spot_at(call, call.node->child);
    const Node *first = call_argument(call.node, 0);
    if (!first || !map_has(&program->graph.defined, node_last_name(program->document, first)) ||
        !targets_of(program, spot_at(call, first)).count) {
        return callee;
    }
    bool forwards = is_named_as_deferring(program->document, call.node);
    if (map_has(&program->graph.defined, call_name(program->document, call.node))) {
        StatementIds own = targets_of(program, callee);
        forwards = callee.node->kind == NODE_IDENTIFIER && own.count == 1 &&
                   only_forwards(program, own.items[0]);
    }
    return forwards ? spot_at(call, first) : callee;
}

bool call_defers(Program *program, Spot call) {
    return call_callee(program, call).node != call.node->child &&
           !map_has(&program->graph.defined, call_name(program->document, call.node));
}

const Node *reference_invocation(Program *program, Spot reference) {
    const Node *list = reference.node->parent;
    if (list->kind == NODE_ARGUMENT_LIST && list->parent->kind == NODE_CALL &&
        call_callee(program, spot_at(reference, list->parent)).node == reference.node) {
        return list->parent;
    }
    return reference_call(reference.node);
}

/** The one store of a place, if it has no other and that one hands over a value or its items. */
static const Store *only_store(const Program *program, const Place *place) {
    const Store *store = place && place->stores.count == 1 ? place->stores.items[0] : NULL;
    if (!store || !store->value || store->kind == PLACE_RESULT ||
        (store->kind == PLACE_FIELD && !is_own_field(program->document, store->target))) {
        return NULL;
    }
    return store->transfer == TRANSFER_WHOLE || store->transfer == TRANSFER_ITEM ? store : NULL;
}

static bool is_subscripted(const Node *node) {
    const Node *holder = node->parent;
    return holder->kind == NODE_SUBSCRIPT && node == holder->child &&
           node->next->kind != NODE_SLICE;
}

/** Whether the container in a variable keeps the items that it was made with. */
static bool is_only_looked_into(Program *program, Place *place) {
    if (place->kind != PLACE_VARIABLE || place_mentions(program, place).count > MOST_STEPS) {
        return false;
    }
    Spots reads = place_reads(program, place);
    VEC_EACH (read, reads) {
        const Node *node = read->node;
        bool is_gone_through = node->parent->kind == NODE_FOR && node->role == ROLE_RIGHT;
        if (!is_gone_through && !(is_subscripted(node) && reference_call(node->parent))) {
            return false;
        }
    }
    return true;
}

bool is_table_of_functions(Program *program, Spot spot) {
    Place *place = spot.node->kind == NODE_IDENTIFIER ? place_open(program, spot) : NULL;
    const Store *store = only_store(program, place);
    return store && store->transfer == TRANSFER_WHOLE && store->value->kind == NODE_DICTIONARY &&
           is_only_looked_into(program, place);
}

typedef struct {
    int depth; ///< How many containers lie around the function.
    int steps;
} Walk;

static Walk step(Walk walk, int deeper) {
    return (Walk){.depth = walk.depth + deeper, .steps = walk.steps + 1};
}

static bool walk_back(Program *program, Spot spot, Walk walk, Spots *sources) {
    const Node *node = spot.node = node_ungroup(spot.node);
    if (walk.steps > MOST_STEPS) {
        return false;
    }
    if (node->kind == NODE_SUBSCRIPT && is_subscripted(node->child)) {
        return walk_back(program, spot_at(spot, node->child), step(walk, 1), sources);
    }
    if (walk.depth > 0 && (node_is_sequence(node) || node->kind == NODE_DICTIONARY)) {
        NODE_EACH_CHILD (item, node) {
            const Node *value = item->kind == NODE_PAIR ? item->child->next : item;
            if (!walk_back(program, spot_at(spot, value), step(walk, -1), sources)) {
                return false;
            }
        }
        return true;
    }
    bool has_a_place = node->kind == NODE_IDENTIFIER || is_own_field(program->document, node);
    if (!has_a_place) {
        return false;
    }
    if (targets_of(program, spot).count) {
        VEC_PUSH(program->arena, *sources, spot);
        return walk.depth == 0;
    }
    Place *place = place_open(program, spot);
    const Store *store = only_store(program, place);
    if (!store || (walk.depth > 0 && !is_only_looked_into(program, place))) {
        return false;
    }
    Spot value = {.statement = store->statement, .node = store->value};
    return walk_back(program, value, step(walk, store->transfer == TRANSFER_ITEM), sources);
}

Spots copy_sources(Program *program, Spot callee, bool open) {
    const Node *holder = node_ungroup(callee.node);
    while (holder->kind == NODE_SUBSCRIPT) {
        holder = holder->child;
    }
    Spots sources = {0};
    bool is_ready = open || place_if_open(program, spot_at(callee, holder));
    return is_ready && walk_back(program, callee, (Walk){0}, &sources) ? sources : (Spots){0};
}

static bool walk_on(Program *program, Spot spot, Walk walk, Spots *callees) {
    const Node *node = spot.node, *holder = node->parent;
    if (walk.steps > MOST_STEPS) {
        return false;
    }
    if (reference_call(node)) {
        VEC_PUSH(program->arena, *callees, spot);
        return walk.depth == 0 && copy_sources(program, spot, true).count;
    }
    if (node_is_sequence(holder)) {
        return walk_on(program, spot_at(spot, holder), step(walk, 1), callees);
    }
    if (holder->kind == NODE_PAIR && node != holder->child) {
        return walk_on(program, spot_at(spot, holder->parent), step(walk, 1), callees);
    }
    if (walk.depth > 0 && is_subscripted(node)) {
        return walk_on(program, spot_at(spot, holder), step(walk, -1), callees);
    }
    bool is_stored = false;
    Stores stores = stores_in(program, spot.statement);
    VEC_EACH (store, stores) {
        if (store->value != node) {
            continue;
        }
        Place *place = place_of_store(program, store);
        Spots reads = only_store(program, place) ? place_reads(program, place) : (Spots){0};
        VEC_EACH (read, reads) {
            if (!walk_on(program, *read, step(walk, -(store->transfer == TRANSFER_ITEM)),
                         callees)) {
                return false;
            }
        }
        if (!reads.count) {
            return false; // Other code may be meant to call it.
        }
        is_stored = true;
    }
    return is_stored;
}

static bool find_copies(Program *program, Spot reference, StatementId definition, Spots *callees) {
    return !reference_call(reference.node) && !program_is_property(program, definition) &&
           walk_on(program, reference, (Walk){0}, callees);
}

bool reference_is_copied(Program *program, Spot reference, StatementId definition) {
    return find_copies(program, reference, definition, &(Spots){0});
}

Spots definition_references(Program *program, StatementId definition) {
    Spots written = program_references(program, definition), references = {0};
    VEC_EACH (reference, written) {
        Spots callees = {0};
        if (!find_copies(program, *reference, definition, &callees)) {
            VEC_PUSH(program->arena, references, *reference);
        }
        VEC_EACH (callee, callees) {
            VEC_PUSH(program->arena, references, *callee);
        }
    }
    return references;
}

StatementIds place_readers(Program *program, Place *place) {
    if (place->kind != PLACE_RESULT) {
        return place_mentions(program, place);
    }
    if (!place->has_mentions) {
        place->has_mentions = true;
        Spots references = definition_references(program, place->scope);
        VEC_EACH (reference, references) {
            VEC_PUSH(program->arena, place->mentions, reference->statement);
        }
    }
    return place->mentions;
}
