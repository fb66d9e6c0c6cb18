/*
 * Conditional constant propagation, for the ranks on which every source is false.
 *
 *   flag = bool(path)                  `flag` can only be False
 *   profiler = None                    `profiler` can be None
 *   if flag: profiler = profile()      unreachable, so `profiler` gains nothing
 *   if profiler: profiler.stop()       unreachable too
 *
 * A *version* is what one store leaves in a variable or field, as in SSA form. Its abstract value
 * is a set of bits, one for each sort of value that it may hold.
 *
 * At first no statement is reachable and no version holds anything. Control enters the functions
 * that can be called from outside, and goes into a branch only if its test can come out that way. A
 * reachable store adds its abstract value to its versions, whose readers are then evaluated again.
 * Statements only become reachable and versions only gain bits, so it ends, in linear time.
 *
 * Only the slice is evaluated: the statements that the taint analysis met, the other stores of the
 * tracked locations, and the calls that lead to them. Any other statement takes all its branches.
 */
#include "patch/guard/constant_propagation.h"

#include "patch/guard/uses.h"

#include <assert.h>

static void enqueue(AbstractState *state, StatementId id) {
    if (state->statements[id].is_reachable && !state->statements[id].is_queued) {
        state->statements[id].is_queued = true;
        VEC_PUSH(state->program->arena, state->queue, id);
    }
}

static void enqueue_all(AbstractState *state, StatementIds ids) {
    VEC_EACH (id, ids) {
        enqueue(state, *id);
    }
}

static void make_reachable(AbstractState *state, StatementId id) {
    assert(id < state->program->document->outline.statements.count);
    if (!state->statements[id].is_reachable) {
        state->statements[id].is_reachable = true;
        enqueue(state, id);
    }
}

/** Returns whether the version gained anything. */
static bool add_to_version(AbstractState *state, VersionId id, AbstractValue value) {
    while (state->versions.count <= id) {
        VEC_PUSH(state->program->arena, state->versions, (AbstractValue){0});
    }
    AbstractValue *version = &state->versions.items[id];
    bool gains = value.bits & ~version->bits || value.items & ~version->items;
    version->bits |= value.bits;
    version->items |= value.items;
    return gains;
}

static void add_to_location(AbstractState *state, Location *location, AbstractValue value) {
    if (add_to_version(state, location->any_version, value)) {
        enqueue_all(state, location_readers(state->program, location));
    }
}

static void add_to_store(AbstractState *state, const Store *store, AbstractValue value) {
    if (store && is_tracked(state->analysis, store->location)) {
        if (add_to_version(state, store->version, value)) {
            enqueue_all(state, store_readers(state->program, store));
        }
        add_to_location(state, store->location, value);
    }
}

/** Adds to `pending` each part of the expression whose object it may be. */
static void find_aliases(AbstractState *state, NodeRef ref, NodeRefs *pending) {
    NODE_EACH_WITHIN (node, ref.node) {
        FieldAccess access;
        bool names_a_location = node_is_variable(node) || node->kind == NODE_CALL ||
                                field_access_read(state->program->document, node, &access);
        if (names_a_location &&
            (node == ref.node || use_of(state->program, ref_at(ref, node)) == USE_NONE)) {
            VEC_PUSH(state->program->arena, *pending, ref_at(ref, node));
        }
    }
}

static void insert_into_location(AbstractState *state, Location *location, unsigned items,
                                 NodeRefs *pending) {
    if (!is_tracked(state->analysis, location)) {
        return;
    }
    while (state->inserted.count <= location->any_version) {
        VEC_PUSH(state->program->arena, state->inserted, 0);
    }
    if (!(items & ~state->inserted.items[location->any_version])) {
        return;
    }
    state->inserted.items[location->any_version] |= items;
    enqueue_all(state, location_readers(state->program, location));
    const Origins *origins = origins_of(state->program, location);
    VEC_EACH (origin, origins->list) {
        if (origin->kind == ORIGIN_VALUE) {
            find_aliases(state, origin->ref, pending);
        }
    }
}

/** Puts items into the container at `ref`, and so into each location that it was copied from. */
static void insert(AbstractState *state, NodeRef ref, unsigned items) {
    NodeRefs pending = {0};
    find_aliases(state, ref, &pending);
    while (pending.count) {
        NodeRef next = pending.items[--pending.count];
        insert_into_location(state, location_if_known(state->program, next), items, &pending);
        Callees callees =
            callees_of(state->program,
                       next.node->kind == NODE_CALL ? call_callee(state->program, next) : next);
        VEC_EACH (def, callees.definitions) {
            insert_into_location(state, location_of_result_if_known(state->program, *def), items,
                                 &pending);
        }
    }
}

static void enter_function(AbstractState *state, StatementId def, bool is_dependent) {
    StatementState *statement = &state->statements[def];
    bool is_newly_dependent = is_dependent && !statement->has_dependent_entry;
    statement->has_dependent_entry |= is_dependent;
    if (statement->holds_slice && !statement->is_entered) {
        make_reachable(state, def + 1);
    } else if (is_newly_dependent) {
        // What it calls is now dependent too.
        StatementId end = statement_get(state->program->document, def)->after;
        for (StatementId id = def + 1; id < end; id++) {
            enqueue(state, id);
        }
    }
    statement->is_entered = true;
}

/** Gives anything to each parameter that `given` has no exact value for. */
static void supply_unknown_arguments(AbstractState *state, StatementId def, BoundArguments given) {
    if (!state->statements[def].is_in_slice) {
        return; // None of its parameters is tracked.
    }
    AbstractValue unknown = UNKNOWN_VALUE;
    if (state->analysis->statements[def].gets_changed_arguments) {
        unknown.bits |= IS_CHANGED;
    }
    Stores stores = stores_in(state->program, def);
    VEC_EACH (store, stores) {
        bool is_given = store->binding != BINDING_PARAMETER;
        VEC_EACH (bound, given) {
            is_given |= bound->parameter == store->target && bound->is_exact;
        }
        if (!is_given) {
            add_to_store(state, store, unknown);
        }
    }
}

static void supply_arguments(AbstractState *state, NodeRef reference, StatementId def) {
    const Node *call = reference_invocation(state->program, reference);
    BoundArguments bound_arguments = {0};
    if (call && state->statements[def].is_in_slice) {
        bound_arguments = call_bound_arguments(state->program, ref_at(reference, call), def);
    }
    VEC_EACH (bound, bound_arguments) {
        NodeRef argument = {.statement = bound->is_default ? def : reference.statement,
                            .node = bound->value};
        AbstractValue value = eval_expression(state, argument);
        if (!bound->is_exact) {
            value.items |= value.bits & CARRIED_FLAGS;
        }
        add_to_store(state, parameter_store(state->program, def, bound->parameter), value);
    }
    supply_unknown_arguments(state, def, bound_arguments);
}

static void evaluate_reference(AbstractState *state, NodeRef reference, Callees callees) {
    Program *program = state->program;
    bool is_dependent = dependence_of(state->analysis, reference) & DEPENDS_ON_TEST ||
                        may_newly_run(state, reference.statement);
    VEC_EACH (definition, callees.definitions) {
        if (reference_is_aliased(program, reference, *definition)) {
            continue; // It is entered where the alias is called.
        }
        StatementIds functions = callee_functions(program, *definition);
        VEC_EACH (def, functions) {
            supply_arguments(state, reference, *def);
        }
        if (statement_get(program->document, *definition)->kind == STATEMENT_CLASS) {
            functions = callgraph_special_methods(&program->graph, *definition);
        }
        VEC_EACH (def, functions) {
            if (!definition_is_constructor(program->document, *def) && *def != *definition) {
                supply_unknown_arguments(state, *def, (BoundArguments){0});
            }
            enter_function(state, *def, is_dependent);
        }
    }
}

/** Whether a container with this use may get items that no statement of the file shows. */
static bool lets_it_escape(Use use) {
    return use == USE_PACKED || use == USE_PASSED || use == USE_OTHER || use == USE_RUN;
}

static void evaluate_read(AbstractState *state, NodeRef read) {
    Callees callees = callees_of(state->program, read);
    const Location *location = location_if_known(state->program, read);
    bool tracked = is_tracked(state->analysis, location);
    if ((!callees.definitions.count && !tracked) || !is_evaluated(state, read)) {
        return;
    }
    evaluate_reference(state, read, callees);
    NodeRef whole = read; // With the parentheses, `or` and the like that only pass its value on.
    while (whole.node->parent->parent && use_of(state->program, whole) == USE_NONE) {
        whole.node = whole.node->parent;
    }
    // Reading `obj.x` may hand out a part of `obj`, unless its fields are followed one by one.
    bool is_attribute_read =
        whole.node->parent->kind == NODE_ATTRIBUTE && !reference_call(whole.node->parent);
    if (tracked && !reference_call(whole.node) && lets_it_escape(use_of(state->program, whole)) &&
        !(is_attribute_read &&
          version_taint(state->analysis, location->any_version) & TAINT_FIELDS)) {
        insert(state, read, ANY_VALUE | HAS_ANY_KEY);
    }
}

static void evaluate_mutation(AbstractState *state, StatementId id, const Mutation *mutation) {
    NodeRef object = {.statement = id, .node = mutation->object};
    Use use = use_of(state->program, object);
    bool fills = use == USE_FILLED || use == USE_FIELD_SET || mutation->by == mutation->object;
    if (!fills || !mutation->value || !is_evaluated(state, object)) {
        return;
    }
    AbstractValue added = eval_expression(state, ref_at(object, mutation->value));
    unsigned items = added.bits | (added.items & CARRIED_FLAGS);
    bool adds_just_that =
        mutation->by->kind == NODE_CALL &&
        method_has_effect(call_name(state->program->document, mutation->by), METHOD_ADDS_ARGUMENT);
    if (use == USE_FIELD_SET || call_sets_fields(state->program->document, mutation->by)) {
        items |= MAY_BE_TRUTHY; // Its key.
    } else if (!adds_just_that) {
        items |= ANY_VALUE | HAS_ANY_KEY;
    }
    insert(state, object, items);
}

static void evaluate(AbstractState *state, StatementId id, const Facts *facts) {
    Stores stores = stores_in(state->program, id);
    VEC_EACH (store, stores) {
        NodeRef target = {.statement = id, .node = store->target};
        if (store->binding != BINDING_PARAMETER && is_tracked(state->analysis, store->location) &&
            is_evaluated(state, target)) {
            add_to_store(state, store, eval_store(state, store));
        }
    }
    VEC_EACH (mutation, facts->mutates) {
        evaluate_mutation(state, id, mutation);
    }
    VEC_EACH (read, facts->reads) {
        evaluate_read(state, (NodeRef){.statement = id, .node = *read});
    }
}

/** Passes control to what follows statement `id` and the clauses that continue it. */
static void go_past(AbstractState *state, StatementId id) {
    const Document *document = state->program->document;
    for (;;) {
        StatementId block = statement_get(document, id)->parent;
        StatementId next = statement_after_clauses(document, id);
        if (next < statement_get(document, block)->after) {
            make_reachable(state, next);
            return;
        }
        StatementKind kind = statement_get(document, block)->kind;
        if (kind == STATEMENT_DEF) {
            Location *result = location_of_result_if_known(state->program, block);
            if (result) {
                add_to_location(state, result, (AbstractValue){.bits = MAY_BE_NONE});
            }
        }
        // The headers of these have already passed control on, or another clause of theirs will.
        if (kind == STATEMENT_DEF || kind == STATEMENT_MODULE || kind == STATEMENT_FOR ||
            kind == STATEMENT_WHILE || kind == STATEMENT_FINALLY || kind == STATEMENT_CASE) {
            return;
        }
        id = block;
    }
}

static void go_to_next_clause(AbstractState *state, StatementId clause) {
    StatementId next = statement_continuation(state->program->document, clause);
    if (next != MODULE) {
        make_reachable(state, next);
    } else {
        go_past(state, clause);
    }
}

/** Handlers are reachable with their `try`; a `with` may swallow an exception too. */
static void go_on_raising(AbstractState *state, StatementId id) {
    StatementId def = program_function(state->program, id);
    while ((id = statement_enclosing(state->program->document, id, STATEMENT_WITH)) > def) {
        go_past(state, id);
    }
}

static void go_into_block(AbstractState *state, StatementId id, AbstractValue test) {
    const Document *document = state->program->document;
    const Statement *statement = statement_get(document, id);
    bool enters = true, skips = false;
    switch (statement->kind) {
    case STATEMENT_IF:
    case STATEMENT_ELIF:
        enters = may_be_truthy(test);
        skips = may_be_falsy(test);
        break;
    case STATEMENT_WHILE:
    case STATEMENT_FOR:
        enters = statement->kind == STATEMENT_FOR ? test.items & ALL_KINDS : may_be_truthy(test);
        skips = true;
        if (enters) {
            go_past(state, id); // By `break`.
        }
        break;
    case STATEMENT_MATCH:
        for (StatementId arm = id + 1; arm < statement->after;
             arm = statement_get(document, arm)->after) {
            make_reachable(state, arm);
        }
        skips = true;
        break;
    case STATEMENT_TRY:
        for (StatementId clause = id; (clause = statement_continuation(document, clause));) {
            make_reachable(state, clause);
        }
        break;
    default:
        break;
    }
    if (enters) {
        make_reachable(state, id + 1);
    }
    if (skips) {
        go_to_next_clause(state, id);
    }
}

static void enter_from_anywhere(AbstractState *state, StatementId def) {
    supply_unknown_arguments(state, def, (BoundArguments){0});
    enter_function(state, def, false);
}

static void visit(AbstractState *state, StatementId id) {
    if (state->statements[id].is_entry) {
        enter_from_anywhere(state, id);
    }
    AbstractValue test = UNKNOWN_VALUE;
    Exit exit = EXIT_NONE;
    if (state->statements[id].is_in_slice) {
        const Facts *facts = program_facts(state->program, id);
        evaluate(state, id, facts);
        if (facts->test && facts->test != facts->root) {
            test = eval_expression(state, (NodeRef){.statement = id, .node = facts->test});
        }
        exit = facts->test ? EXIT_NONE : facts->exit; // An `assert` exits only if its test fails.
    }
    if (exit == EXIT_RAISE) {
        go_on_raising(state, id);
    } else if (statement_get(state->program->document, id)->kind > STATEMENT_DEF) {
        go_into_block(state, id, test); // The kinds after DEF are headers whose bodies run at once.
    } else if (exit == EXIT_NONE) {
        go_past(state, id);
    }
}

static void add_to_slice(AbstractState *state, StatementId id) {
    if (!state->statements[id].is_in_slice) {
        state->statements[id].is_in_slice = true;
        VEC_PUSH(state->program->arena, state->slice, id);
    }
}

/** Whether the def runs only when one of its references does, so that those can be evaluated. */
static bool is_entered_by_references(AbstractState *state, StatementId def) {
    Program *program = state->program;
    NodeRefs references = definition_references(program, def);
    bool is_registered =
        !program_is_plain_function(program, def) &&
        !program_is_decorated_with(program, def, "contextmanager asynccontextmanager");
    size_t from_outside = 0;
    VEC_EACH (reference, references) {
        Callees callees = callees_of(program, *reference);
        add_to_slice(state, reference->statement);
        if (callees.definitions.count && !callees.is_certain) {
            is_registered = true;
        }
        from_outside += callees.is_certain &&
                        !statement_encloses(program->document, def, reference->statement) &&
                        (definition_is_special(program->document, def) ||
                         statement_ids_contain(callees.definitions, def));
    }
    return from_outside > 0 && !is_registered;
}

static void add_stores_to_slice(AbstractState *state, const Location *location) {
    VEC_EACH (item, location->stores) {
        const Store *store = *item;
        add_to_slice(state, store->statement);
        if (store->kind == LOCATION_FIELD) {
            NodeRef owner = {.statement = store->statement, .node = store->owner};
            map_add(&state->field_owners, field_owner_key(state, location, owner));
        }
    }
}

static bool tracks_a_parameter(AbstractState *state, StatementId def) {
    Stores stores =
        state->statements[def].is_in_slice ? stores_in(state->program, def) : (Stores){0};
    VEC_EACH (store, stores) {
        if (store->binding == BINDING_PARAMETER && is_tracked(state->analysis, store->location)) {
            return true;
        }
    }
    return false;
}

/** Finds the statements to evaluate, and returns the defs that can be entered from anywhere. */
static StatementIds find_slice(AbstractState *state) {
    Program *program = state->program;
    StatementIds entries = {0};
    VEC_EACH (id, state->analysis->visited) {
        add_to_slice(state, *id);
    }
    for (size_t i = 0; i < program->locations.count; i++) {
        if (is_tracked(state->analysis, program->locations.items[i])) {
            add_stores_to_slice(state, program->locations.items[i]);
        }
    }
    // The list grows by the callers of the defs that it meets; each statement joins it once.
    for (size_t i = 0; i < state->slice.count; i++) {
        StatementId def = program_function(program, state->slice.items[i]);
        if (state->statements[def].holds_slice) {
            continue;
        }
        state->statements[def].holds_slice = true;
        bool depends_on_callers =
            def != MODULE &&
            (state->analysis->statements[def].has_dependent_call || tracks_a_parameter(state, def));
        if (!depends_on_callers || !is_entered_by_references(state, def)) {
            VEC_PUSH(program->arena, entries, def);
        }
    }
    VEC_EACH (source, state->analysis->sources) {
        VEC_PUSH(program->arena, entries, program_function(program, source->statement));
    }
    VEC_SORT(state->slice, statement_ids_compare);
    return entries;
}

AbstractState constants_propagate(const TaintAnalysis *analysis) {
    Program *program = analysis->program;
    AbstractState state = {
        .analysis = analysis,
        .program = program,
        .statements =
            NEW_ARRAY(program->arena, StatementState, program->document->outline.statements.count),
        .never_deleted = {.arena = program->arena},
        .field_owners = {.arena = program->arena},
    };
    StatementIds entries = find_slice(&state);
    VEC_EACH (def, entries) {
        StatementId outer = *def == MODULE ? MODULE : program_function(program, *def);
        if (outer != MODULE && state.statements[outer].holds_slice) {
            state.statements[*def].is_entry = true;
        } else {
            enter_from_anywhere(&state, *def);
        }
    }
    for (size_t next = 0; next < state.queue.count && !program->failed; next++) {
        StatementId id = state.queue.items[next];
        state.statements[id].is_queued = false;
        visit(&state, id);
    }
    return state;
}
