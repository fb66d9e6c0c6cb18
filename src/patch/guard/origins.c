/*
 * Resolves calls, by following values back to the expressions that they came from (their origins).
 *
 *   hook = step; hook(x)       calls `step`: `hook` is stored only once, so it is an alias
 *   for hook in [step]: ...    the same, for an item of a container that is only read
 *   partial(step, x)           counts as a call of `step`, with the other arguments
 *   t = Timer(); t.stop()      calls `Timer.stop` alone: each origin of `t` makes a `Timer`
 *
 * Aliases are found by two short walks: back from a callee to what was stored in it, and forward
 * from a reference to the calls that it ends in. Each counts how many containers lie around the
 * function, and gives up after a few steps. That is safe, because taint_propagation.c treats any
 * other way to hand on a function as a possible call.
 */
#include "patch/guard/origins.h"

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
static StatementIds targets_of(Program *program, NodeRef ref) {
    StatementIds targets = {0};
    if (ref.node->kind == NODE_IDENTIFIER || is_own_field(program->document, ref.node)) {
        program->failed |=
            !callgraph_targets(&program->graph, ref, &targets, program_error(program));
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

NodeRef call_callee(Program *program, NodeRef call) {
    NodeRef callee = ref_at(call, call.node->child);
    const Node *first = call_argument(call.node, 0);
    if (!first || !map_has(&program->graph.defined, node_last_name(program->document, first)) ||
        !targets_of(program, ref_at(call, first)).count) {
        return callee;
    }
    bool forwards = is_named_as_deferring(program->document, call.node);
    if (map_has(&program->graph.defined, call_name(program->document, call.node))) {
        StatementIds own = targets_of(program, callee);
        forwards = callee.node->kind == NODE_IDENTIFIER && own.count == 1 &&
                   only_forwards(program, own.items[0]);
    }
    return forwards ? ref_at(call, first) : callee;
}

bool call_defers(Program *program, NodeRef call) {
    return call_callee(program, call).node != call.node->child &&
           !map_has(&program->graph.defined, call_name(program->document, call.node));
}

const Node *reference_invocation(Program *program, NodeRef reference) {
    const Node *list = reference.node->parent;
    if (list->kind == NODE_ARGUMENT_LIST && list->parent->kind == NODE_CALL &&
        call_callee(program, ref_at(reference, list->parent)).node == reference.node) {
        return list->parent;
    }
    return reference_call(reference.node);
}

/** The one store of a location, if it has no other and that one hands over a value or its items. */
static const Store *only_store(const Program *program, const Location *location) {
    const Store *store = location && location->stores.count == 1 ? location->stores.items[0] : NULL;
    if (!store || !store->value || store->kind == LOCATION_RESULT ||
        (store->kind == LOCATION_FIELD && !is_own_field(program->document, store->target))) {
        return NULL;
    }
    return store->transfer == TRANSFER_WHOLE || store->transfer == TRANSFER_ITEM ? store : NULL;
}

static bool is_subscripted(const Node *node) {
    const Node *parent = node->parent;
    return parent->kind == NODE_SUBSCRIPT && node == parent->child &&
           node->next->kind != NODE_SLICE;
}

/** Whether the container in a variable keeps the items that it was made with. */
static bool is_only_read(Program *program, Location *location) {
    if (location->kind != LOCATION_VARIABLE ||
        location_mentions(program, location).count > MOST_STEPS) {
        return false;
    }
    NodeRefs reads = location_reads(program, location);
    VEC_EACH (read, reads) {
        const Node *node = read->node;
        bool is_gone_through = node->parent->kind == NODE_FOR && node->role == ROLE_RIGHT;
        if (!is_gone_through && !(is_subscripted(node) && reference_call(node->parent))) {
            return false;
        }
    }
    return true;
}

bool is_table_of_functions(Program *program, NodeRef ref) {
    Location *location = ref.node->kind == NODE_IDENTIFIER ? location_of(program, ref) : NULL;
    const Store *store = only_store(program, location);
    return store && store->transfer == TRANSFER_WHOLE && store->value->kind == NODE_DICTIONARY &&
           is_only_read(program, location);
}

typedef struct {
    int depth; ///< How many containers lie around the function.
    int steps;
} Walk;

static Walk step(Walk walk, int deeper) {
    return (Walk){.depth = walk.depth + deeper, .steps = walk.steps + 1};
}

static bool walk_back(Program *program, NodeRef ref, Walk walk, NodeRefs *targets) {
    const Node *node = ref.node = node_ungroup(ref.node);
    if (walk.steps > MOST_STEPS) {
        return false;
    }
    if (node->kind == NODE_SUBSCRIPT && is_subscripted(node->child)) {
        return walk_back(program, ref_at(ref, node->child), step(walk, 1), targets);
    }
    if (walk.depth > 0 && (node_is_sequence(node) || node->kind == NODE_DICTIONARY)) {
        NODE_EACH_CHILD (item, node) {
            const Node *value = item->kind == NODE_PAIR ? pair_value(item) : item;
            if (!walk_back(program, ref_at(ref, value), step(walk, -1), targets)) {
                return false;
            }
        }
        return true;
    }
    bool has_a_location = node->kind == NODE_IDENTIFIER || is_own_field(program->document, node);
    if (!has_a_location) {
        return false;
    }
    if (targets_of(program, ref).count) {
        VEC_PUSH(program->arena, *targets, ref);
        return walk.depth == 0;
    }
    Location *location = location_of(program, ref);
    const Store *store = only_store(program, location);
    if (!store || (walk.depth > 0 && !is_only_read(program, location))) {
        return false;
    }
    NodeRef value = {.statement = store->statement, .node = store->value};
    return walk_back(program, value, step(walk, store->transfer == TRANSFER_ITEM), targets);
}

NodeRefs alias_targets(Program *program, NodeRef callee, bool create) {
    const Node *container = node_ungroup(callee.node);
    while (container->kind == NODE_SUBSCRIPT) {
        container = container->child;
    }
    NodeRefs targets = {0};
    bool is_ready = create || location_if_known(program, ref_at(callee, container));
    return is_ready && walk_back(program, callee, (Walk){0}, &targets) ? targets : (NodeRefs){0};
}

static bool walk_forward(Program *program, NodeRef ref, Walk walk, NodeRefs *callees) {
    const Node *node = ref.node, *parent = node->parent;
    if (walk.steps > MOST_STEPS) {
        return false;
    }
    if (reference_call(node)) {
        VEC_PUSH(program->arena, *callees, ref);
        return walk.depth == 0 && alias_targets(program, ref, true).count;
    }
    if (node_is_sequence(parent)) {
        return walk_forward(program, ref_at(ref, parent), step(walk, 1), callees);
    }
    if (parent->kind == NODE_PAIR && node != parent->child) {
        return walk_forward(program, ref_at(ref, parent->parent), step(walk, 1), callees);
    }
    if (walk.depth > 0 && is_subscripted(node)) {
        return walk_forward(program, ref_at(ref, parent), step(walk, -1), callees);
    }
    bool is_stored = false;
    Stores stores = stores_in(program, ref.statement);
    VEC_EACH (store, stores) {
        if (store->value != node) {
            continue;
        }
        Location *location = location_of_store(program, store);
        NodeRefs reads =
            only_store(program, location) ? location_reads(program, location) : (NodeRefs){0};
        VEC_EACH (read, reads) {
            if (!walk_forward(program, *read, step(walk, -(store->transfer == TRANSFER_ITEM)),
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

static bool find_aliased_calls(Program *program, NodeRef reference, StatementId definition,
                               NodeRefs *callees) {
    return !reference_call(reference.node) && !program_is_property(program, definition) &&
           walk_forward(program, reference, (Walk){0}, callees);
}

bool reference_is_aliased(Program *program, NodeRef reference, StatementId definition) {
    return find_aliased_calls(program, reference, definition, &(NodeRefs){0});
}

NodeRefs definition_references(Program *program, StatementId definition) {
    NodeRefs written = program_references(program, definition), references = {0};
    VEC_EACH (reference, written) {
        NodeRefs callees = {0};
        if (!find_aliased_calls(program, *reference, definition, &callees)) {
            VEC_PUSH(program->arena, references, *reference);
        }
        VEC_EACH (callee, callees) {
            VEC_PUSH(program->arena, references, *callee);
        }
    }
    return references;
}

StatementIds location_readers(Program *program, Location *location) {
    if (location->kind != LOCATION_RESULT) {
        return location_mentions(program, location);
    }
    if (!location->has_mentions) {
        location->has_mentions = true;
        NodeRefs references = definition_references(program, location->scope);
        VEC_EACH (reference, references) {
            VEC_PUSH(program->arena, location->mentions, reference->statement);
        }
    }
    return location->mentions;
}

/** After a longer chain of assignments the class is unknown, which keeps the recursion shallow. */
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

BoundArguments call_bound_arguments(Program *program, NodeRef call, StatementId def) {
    Document *document = program->document;
    const Node *header = program_facts(program, def)->root, *receiver = call_receiver(call.node);
    const Node *first = call_argument(call.node, 0);
    if (first && call_callee(program, call).node == first && !only_forwards(program, def)) {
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
        return (BoundArguments){0};
    }
    BoundArguments bound_arguments = parameters_match(document, header, first, is_bound);
    VEC_EACH (bound, bound_arguments) {
        // A later call of a `partial` may give what this one left out.
        bound->is_exact &= !bound->is_default || !call_defers(program, call);
    }
    return bound_arguments;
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
             (Origin){.ref = {.statement = id, .node = node}, .kind = kind});
}

static void add_arguments(Program *program, Origins *origins, const Store *parameter) {
    StatementId def = parameter->statement;
    NodeRefs references = definition_references(program, def);
    origins->is_complete &= references.count > 0;
    if (parameter_default(parameter->target)) {
        add_origin(program, origins, def, parameter_default(parameter->target), ORIGIN_VALUE);
    }
    VEC_EACH (reference, references) {
        const Node *call = reference_invocation(program, *reference);
        origins->is_complete &= call != NULL;
        BoundArguments bound_arguments = {0};
        if (call) {
            bound_arguments = call_bound_arguments(program, ref_at(*reference, call), def);
        }
        VEC_EACH (bound, bound_arguments) {
            if (bound->parameter == parameter->target && !bound->is_default) {
                add_origin(program, origins, reference->statement, bound->value, ORIGIN_VALUE);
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

static void add_insertions(Program *program, Origins *origins, Location *location) {
    StatementIds mentions = location_mentions(program, location);
    VEC_EACH (id, mentions) {
        if (!mentions_as_object(program->document, *id, location->name)) {
            continue;
        }
        const Facts *facts = program_facts(program, *id);
        VEC_EACH (mutation, facts->mutates) {
            NodeRef object = {.statement = *id, .node = mutation->object};
            bool is_call = mutation->by->kind == NODE_CALL;
            if (!mutation->value || (is_call && !call_argument(mutation->by, 0)) ||
                location_if_known(program, object) != location) {
                continue;
            }
            bool is_ours = is_call && map_has(&program->graph.defined,
                                              call_name(program->document, mutation->by));
            add_origin(program, origins, *id, mutation->value,
                       is_ours ? ORIGIN_METHOD_ARGUMENT : ORIGIN_INSERTED);
        }
    }
}

Origins *origins_of(Program *program, Location *location) {
    if (location->origins) {
        return location->origins;
    }
    Origins *origins = location->origins = NEW(program->arena, Origins);
    origins->is_complete = location->stores.count > 0;
    VEC_EACH (item, location->stores) {
        const Store *store = *item;
        if (store->binding == BINDING_PARAMETER) {
            add_arguments(program, origins, store);
        } else if (store->value) {
            add_origin(program, origins, store->statement, store->value,
                       store->transfer == TRANSFER_ITEM ? ORIGIN_ITEM_OF : ORIGIN_VALUE);
        } else if (store->kind != LOCATION_RESULT && store->binding != BINDING_NO_VALUE) {
            origins->is_complete = false;
        }
    }
    if (location->kind != LOCATION_RESULT && !location_is_imported(location)) {
        add_insertions(program, origins, location);
    }
    return origins;
}

static const InferredClass UNKNOWN_CLASS = {.kind = CLASS_UNKNOWN};

static InferredClass join_classes(InferredClass a, InferredClass b) {
    if (a.kind == CLASS_NONE || b.kind == CLASS_NONE) {
        return a.kind == CLASS_NONE ? b : a;
    }
    return a.kind == b.kind && a.class == b.class ? a : UNKNOWN_CLASS;
}

static InferredClass infer(Program *program, NodeRef ref, int depth);

static bool is_call_with_arguments(const Node *node) {
    return node->kind == NODE_CALL && node_part(node, ROLE_ARGUMENTS)->child;
}

static InferredClass infer_from_location(Program *program, Location *location, int depth) {
    if (location_is_imported(location)) {
        return (InferredClass){.kind = CLASS_OTHER_MODULE};
    }
    Origins *origins = origins_of(program, location);
    if (!origins->has_type) {
        // A cycle of assignments finds this answer, which is the safe one.
        origins->has_type = true;
        origins->type = UNKNOWN_CLASS;
        InferredClass type = {.kind = origins->is_complete ? CLASS_NONE : CLASS_UNKNOWN};
        VEC_EACH (origin, origins->list) {
            // `a.append(b)` gives a list the class of `b`, but says nothing of `a = Writer(path)`.
            bool is_argument = origin->kind == ORIGIN_INSERTED && type.kind != CLASS_NONE &&
                               is_call_with_arguments(origins->list.items[0].ref.node);
            if (type.kind != CLASS_UNKNOWN && !is_argument &&
                origin->kind != ORIGIN_METHOD_ARGUMENT) {
                type = join_classes(type, infer(program, origin->ref, depth + 1));
            }
        }
        origins->type = type;
    }
    return origins->type;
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

static InferredClass infer_from_call(Program *program, NodeRef call, int depth) {
    NodeRef callee = ref_at(call, call.node->child);
    StatementIds targets = {0};
    program->failed |=
        !callgraph_targets(&program->graph, callee, &targets, program_error(program));
    InferredClass type = {.kind = CLASS_NONE};
    VEC_EACH (target, targets) {
        if (is_class(program, *target)) {
            type = join_classes(type, (InferredClass){.kind = CLASS_THIS_FILE, .class = *target});
        } else {
            type = join_classes(
                type, infer_from_location(program, location_of_result(program, *target), depth));
        }
    }
    if (targets.count) {
        return type;
    }
    Str name = call_name(program->document, call.node);
    bool takes_an_item =
        method_has_effect(name, METHOD_RETURNS_ITEM | METHOD_RETURNS_ITEMS) ||
        str_among(name, "getattr next iter list tuple sorted reversed enumerate zip deepcopy cast");
    if (takes_an_item || call_makes_record(program, call) ||
        passes_our_object(program, call.node)) {
        return UNKNOWN_CLASS;
    }
    type = infer(program, callee, depth + 1);
    return type.kind == CLASS_OTHER_MODULE ? type : UNKNOWN_CLASS;
}

static InferredClass infer_from_parts(Program *program, NodeRef ref, int depth) {
    InferredClass type = {.kind = CLASS_NONE};
    NODE_EACH_CHILD (child, ref.node) {
        bool is_test = ref.node->kind == NODE_CONDITIONAL && child == conditional_test(ref.node);
        if (!is_test) {
            type = join_classes(type, infer(program, ref_at(ref, child), depth + 1));
        }
    }
    return type;
}

static InferredClass infer(Program *program, NodeRef ref, int depth) {
    const Node *node = ref.node;
    if (depth > DEEPEST_SEARCH) {
        return UNKNOWN_CLASS;
    }
    if (node_is_literal(node)) {
        return (InferredClass){.kind = CLASS_NONE};
    }
    if (node_is_self(program->document, node)) {
        StatementId class = statement_enclosing(program->document, ref.statement, STATEMENT_CLASS);
        return class ? (InferredClass){.kind = CLASS_THIS_FILE, .class = class} : UNKNOWN_CLASS;
    }
    if (node_is_sequence(node) || node->kind == NODE_ARGUMENT_LIST ||
        node->kind == NODE_PARENTHESIZED || node->kind == NODE_CONDITIONAL ||
        node->kind == NODE_BOOLEAN) {
        return infer_from_parts(program, ref, depth);
    }
    if (node->kind == NODE_CALL) {
        return infer_from_call(program, ref, depth);
    }
    if (node->kind == NODE_ATTRIBUTE &&
        infer(program, ref_at(ref, node->child), depth + 1).kind == CLASS_OTHER_MODULE) {
        return (InferredClass){.kind = CLASS_OTHER_MODULE};
    }
    Location *location = location_of(program, ref);
    return location ? infer_from_location(program, location, depth) : UNKNOWN_CLASS;
}

InferredClass infer_class(Program *program, NodeRef ref) {
    return infer(program, ref, 0);
}

static bool are_related(const Program *program, StatementId class, StatementId other) {
    return statement_ids_contain(class_mro(&program->graph, class), other) ||
           statement_ids_contain(class_mro(&program->graph, other), class);
}

static Callees methods_of(Program *program, NodeRef object, StatementIds named) {
    InferredClass type = infer_class(program, object);
    if (type.kind == CLASS_NONE || type.kind == CLASS_OTHER_MODULE) {
        return (Callees){0};
    }
    Callees callees = {.is_certain = true};
    VEC_EACH (method, named) {
        StatementId class = statement_scope(program->document, *method);
        bool names_the_class = str_equal(node_text(program->document, object.node),
                                         definition_name(program->document, class));
        if (names_the_class ||
            (type.kind == CLASS_THIS_FILE && are_related(program, type.class, class))) {
            VEC_PUSH(program->arena, callees.definitions, *method);
        }
    }
    return callees.definitions.count ? callees : (Callees){.definitions = named};
}

static Callees callees_by_name(Program *program, NodeRef reference) {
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
        return methods_of(program, ref_at(reference, reference.node->child), callees.definitions);
    }
    const Location *location = location_of(program, reference);
    callees.is_certain = location && location->stores.count == callees.definitions.count;
    return callees;
}

Callees callees_of(Program *program, NodeRef reference) {
    reference.node = node_ungroup(reference.node);
    Callees callees = callees_by_name(program, reference);
    if (callees.definitions.count || !reference_call(reference.node)) {
        return callees;
    }
    NodeRefs targets = alias_targets(program, reference, false);
    callees.is_certain = targets.count > 0;
    VEC_EACH (target, targets) {
        Callees named = callees_by_name(program, *target);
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
