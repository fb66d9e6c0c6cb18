/*
 * Propagates taint and control dependence from the sources, with a worklist of statements.
 *
 *   flag = bool(path)       `path` is the source, so `flag` is tainted
 *   b = a                   nothing yet
 *   if flag: b.append(1)    the call is dependent: a side effect on `b`, and so on its origin `a`
 *   if a: dist.barrier()    `a` is tainted, so the collective is dependent, and the search ends
 *
 * Taint says what may differ between ranks: the value, its contents, or some of its fields. A value
 * that is only *tracked* may be the same on all, but constant propagation must follow it. Code is
 * dependent on a test in its own function, or on a call, if the whole function may run or not.
 *
 * Visiting a statement applies these rules:
 *
 *   - A store taints its location with its value's taint. A dependent store taints it anyway.
 *   - A call passes the taint of its arguments to the parameters of the defs that it may reach.
 *   - A tainted test makes its branches dependent, and a dependent exit all that it skips.
 *   - A def that dependent code refers to is dependent.
 *   - Dependent code that calls or mutates a value has a side effect on it. That is followed back
 *     through the value's origins, to the defs that may run and the locations that may change.
 *
 * New taint queues the statements that mention the location, and new dependence queues the
 * statement. Bits are only ever added, and there are few, so each statement is visited a bounded
 * number of times for each location that it mentions. Nothing else is parsed.
 */
#include "patch/guard/taint_propagation.h"

#include "patch/python/words.h"

typedef enum {
    EFFECT_CALLED,             ///< It, or a function that it holds, may be called.
    EFFECT_CALLED_WITH_CHANGE, ///< The same, with arguments that may differ.
    EFFECT_PASSED,             ///< Another module gets it, and may call or change it.
    EFFECT_MUTATED,
    EFFECT_ITEM_MUTATED,
    EFFECT_FIELD_SET,
    EFFECT_FILLED, ///< A tracked value is put into it.
} SideEffectKind;

/** What dependent code may do to the value of an expression. */
typedef struct SideEffect {
    NodeRef ref;
    SideEffectKind kind;
    StatementId local_to; ///< A def whose own objects do not outlive its call; else MODULE.
} SideEffect;

/** Returns whether `what`, a node or a location, is new to this kind of effect. */
static bool is_first_time(TaintAnalysis *analysis, const void *what, SideEffect effect) {
    uintptr_t key[] = {(uintptr_t)what, effect.kind, effect.local_to != MODULE};
    size_t known = analysis->seen_effects.keys.count;
    return map_add_copy(&analysis->seen_effects, KEY_OF(key)) == known;
}

/** Queues an effect, unless it was queued before. */
static void add_effect(TaintAnalysis *analysis, SideEffect effect) {
    if (is_first_time(analysis, effect.ref.node, effect)) {
        VEC_PUSH(analysis->program->arena, analysis->effects, effect);
    }
}

static void add_at(TaintAnalysis *analysis, SideEffect effect, const Node *node,
                   SideEffectKind kind) {
    effect.ref.node = node;
    effect.kind = kind;
    add_effect(analysis, effect);
}

static void note_affected(TaintAnalysis *analysis, NodeRef run) {
    VEC_PUSH(analysis->program->arena, analysis->affected, run);
}

static bool may_be_called(SideEffectKind kind) {
    return kind == EFFECT_CALLED || kind == EFFECT_CALLED_WITH_CHANGE || kind == EFFECT_PASSED;
}

/** The kind of effect on a container, given the kind on one of its items. */
static SideEffectKind kind_for_container(SideEffectKind kind) {
    return may_be_called(kind) || kind == EFFECT_FILLED ? kind : EFFECT_ITEM_MUTATED;
}

static void taint_location(TaintAnalysis *analysis, Location *location, SideEffectKind kind) {
    if (kind == EFFECT_FIELD_SET) {
        taint_add_to_location(analysis, location, TAINT_FIELDS);
    } else if (kind == EFFECT_FILLED) {
        taint_add_to_location(analysis, location, TAINT_TRACKED);
    } else if (!may_be_called(kind) ||
               (kind == EFFECT_PASSED && location_holds_a_container(location))) {
        taint_add_to_location(analysis, location, TAINT_CONTENTS | TAINT_DEPENDENT_MUTATION);
    }
}

static void follow_location(TaintAnalysis *analysis, SideEffect effect, Location *location) {
    if (!location || location_is_imported(location) || !is_first_time(analysis, location, effect)) {
        return;
    }
    bool is_local = effect.local_to != MODULE && location->scope == effect.local_to;
    if (!is_local) {
        taint_location(analysis, location, effect.kind);
    }
    const Origins *origins = origins_of(analysis->program, location);
    VEC_EACH (origin, origins->list) {
        SideEffect next = {.ref = origin->ref, .kind = effect.kind};
        if (program_function(analysis->program, origin->ref.statement) == effect.local_to) {
            next.local_to = effect.local_to;
        }
        if (origin->kind == ORIGIN_ITEM_OF) {
            next.kind = kind_for_container(effect.kind);
        }
        bool is_inside = origin->kind == ORIGIN_INSERTED || origin->kind == ORIGIN_METHOD_ARGUMENT;
        if (!is_inside || may_be_called(effect.kind) || effect.kind == EFFECT_ITEM_MUTATED) {
            add_effect(analysis, next);
        }
    }
}

static void reach_definitions(TaintAnalysis *analysis, SideEffect effect, Callees callees) {
    VEC_EACH (definition, callees.definitions) {
        bool with_change = effect.kind == EFFECT_CALLED_WITH_CHANGE;
        if (program_is_property(analysis->program, *definition)) {
            // It ran when it was read. The effect is on its result.
            follow_location(analysis, effect, location_of_result(analysis->program, *definition));
        } else if (may_be_called(effect.kind)) {
            dependence_add_to_definition(analysis, *definition,
                                         with_change ? REACHED_WITH_CHANGED_ARGUMENTS
                                                     : REACHED_INDIRECTLY);
        }
    }
}

/** Follows a variable or a field. */
static void follow_reference(TaintAnalysis *analysis, SideEffect effect) {
    Program *program = analysis->program;
    const Node *node = effect.ref.node;
    Callees callees = callees_of(program, effect.ref);
    if (may_be_called(effect.kind)) {
        taint_check_sink(analysis, effect.ref);
    }
    reach_definitions(analysis, effect, callees);
    if (callees.is_certain || node_is_self(program->document, node)) {
        return;
    }
    FieldAccess access;
    bool is_field = field_access_read(program->document, node, &access);
    if (!is_field ||
        infer_class(program, ref_at(effect.ref, access.owner)).kind != CLASS_OTHER_MODULE) {
        follow_location(analysis, effect, location_of(program, effect.ref));
    }
    if (node->kind != NODE_ATTRIBUTE || !may_be_called(effect.kind)) {
        return;
    }
    // The object behind a method may hold callbacks, as a thread or an ExitStack does.
    if (effect.kind != EFFECT_PASSED) {
        add_at(analysis, effect, access.owner, effect.kind);
    }
    if (method_has_effect(access.name, METHOD_MUTATES) && !reference_call(node)) {
        add_at(analysis, effect, access.owner, EFFECT_MUTATED);
    }
}

/** Follows the result of a call. */
static void follow_call(TaintAnalysis *analysis, SideEffect effect) {
    Program *program = analysis->program;
    const Node *call = effect.ref.node;
    Callees callees = {0};
    if (!call_defers(program, effect.ref)) {
        callees = callees_of(program, call_callee(program, effect.ref));
    }
    VEC_EACH (definition, callees.definitions) {
        if (statement_get(program->document, *definition)->kind == STATEMENT_DEF) {
            follow_location(analysis, effect, location_of_result(program, *definition));
        } else if (may_be_called(effect.kind)) {
            dependence_add_to_definition(analysis, *definition, REACHED_BY_NAME);
        }
    }
    if (callees.is_certain && !call_makes_record(program, effect.ref)) {
        return;
    }
    Str name = call_name(program->document, call);
    bool may_hold_arguments =
        may_be_called(effect.kind) &&
        (effect.kind != EFFECT_PASSED || str_among(name, "partial partialmethod"));
    bool may_give_arguments = str_among(name, "iter next enumerate zip reversed sorted list tuple");
    if (may_hold_arguments || may_give_arguments) {
        add_at(analysis, effect, node_part(call, ROLE_ARGUMENTS), effect.kind);
    }
    if (call_receiver(call) &&
        method_has_effect(name, METHOD_RETURNS_ITEM | METHOD_RETURNS_ITEMS)) {
        add_at(analysis, effect, call_receiver(call), kind_for_container(effect.kind));
    }
}

/** A lambda's body runs as dependent code when the lambda is called. */
static void follow_lambda(TaintAnalysis *analysis, SideEffect effect) {
    const Facts *facts = program_facts(analysis->program, effect.ref.statement);
    VEC_EACH (call, facts->calls) {
        if (node_contains(effect.ref.node, *call)) {
            note_affected(analysis, ref_at(effect.ref, *call));
            add_at(analysis, effect, (*call)->child, EFFECT_CALLED_WITH_CHANGE);
            add_at(analysis, effect, node_part(*call, ROLE_ARGUMENTS), EFFECT_PASSED);
        }
    }
    VEC_EACH (mutation, facts->mutates) {
        if (node_contains(effect.ref.node, mutation->by)) {
            add_at(analysis, effect, mutation->object, EFFECT_MUTATED);
        }
    }
    Stores stores = stores_in(analysis->program, effect.ref.statement);
    VEC_EACH (store, stores) {
        if (node_contains(effect.ref.node, store->target)) {
            taint_add_to_store(analysis, store, 0, !store->is_initial);
        }
    }
}

static void follow_children(TaintAnalysis *analysis, SideEffect effect, SideEffectKind kind) {
    const Node *node = effect.ref.node;
    NODE_EACH_CHILD (child, node) {
        bool is_test = node->kind == NODE_CONDITIONAL && child == conditional_test(node);
        if (!is_test && child->role != ROLE_NAME && child->role != ROLE_ALIAS) {
            add_at(analysis, effect, child, kind);
        }
    }
}

/** A variable of a comprehension holds the items of what its clauses go through. */
static void follow_loop_variable(TaintAnalysis *analysis, SideEffect effect) {
    for (const Node *outer = effect.ref.node->parent; outer; outer = outer->parent) {
        for (const Node *clause = node_is_comprehension(outer) ? outer->child : NULL; clause;
             clause = clause->next) {
            if (clause->kind == NODE_FOR_IN) {
                add_at(analysis, effect, node_part(clause, ROLE_RIGHT),
                       kind_for_container(effect.kind));
            }
        }
    }
}

static bool affects_its_parts(const Node *node, SideEffectKind kind) {
    switch (node->kind) {
    case NODE_PARENTHESIZED:
    case NODE_CONDITIONAL:
    case NODE_BOOLEAN:
    case NODE_NAMED_EXPRESSION:
    case NODE_AWAIT:
    case NODE_AS_PATTERN:
        return true; // Its value is one of theirs.
    case NODE_STRING:
    case NODE_COMPARISON:
    case NODE_NOT:
        return false; // These give a new value that holds nothing.
    default:
        return may_be_called(kind) || kind == EFFECT_ITEM_MUTATED; // A new object may hold them.
    }
}

/** Follows an effect one step back, which may queue further effects. */
static void follow_effect(TaintAnalysis *analysis, SideEffect effect) {
    const Document *document = analysis->program->document;
    const Node *node = effect.ref.node;
    FieldAccess access;
    if (node->kind == NODE_IDENTIFIER && is_bound_in_expression(document, node)) {
        follow_loop_variable(analysis, effect);
    } else if (node->kind == NODE_IDENTIFIER || field_access_read(document, node, &access)) {
        follow_reference(analysis, effect);
    } else if (node->kind == NODE_CALL) {
        follow_call(analysis, effect);
    } else if (node->kind == NODE_LAMBDA && may_be_called(effect.kind)) {
        follow_lambda(analysis, effect);
    } else if (node->kind == NODE_SUBSCRIPT) {
        add_at(analysis, effect, node->child, kind_for_container(effect.kind));
    } else if (affects_its_parts(node, effect.kind)) {
        follow_children(analysis, effect, effect.kind);
    }
}

/** Under DEPENDS_ON_CALL alone, what stays inside the function's own variables changes nothing. */
static StatementId local_scope(const TaintAnalysis *analysis, StatementId id,
                               Dependence dependence) {
    return dependence == DEPENDS_ON_CALL ? program_function(analysis->program, id) : MODULE;
}

static bool outlives_its_call(TaintAnalysis *analysis, const Store *store) {
    Program *program = analysis->program;
    StatementId def = program_function(program, store->statement);
    if (store->kind == LOCATION_RESULT) {
        return false;
    }
    if (store->kind == LOCATION_FIELD) {
        bool is_of_new_object = store->owner && node_is_self(program->document, store->owner) &&
                                def != MODULE && definition_is_constructor(program->document, def);
        return !is_of_new_object;
    }
    const Location *location = location_of_store(program, store);
    return location && location->scope != def;
}

/** Whether every `return` of the store's function is bare, so that its result cannot differ. */
static bool returns_only_none(TaintAnalysis *analysis, const Store *store) {
    const Location *result = location_of_store(analysis->program, store);
    return result && result->holds_only_none;
}

static void visit_store(TaintAnalysis *analysis, const Store *store) {
    NodeRef target = {.statement = store->statement, .node = store->target};
    if (store->binding == BINDING_PARAMETER) {
        // Only its default is here. The taint of its arguments comes from pass_arguments.
        const Node *fallback = parameter_default(store->target);
        Taint taint = fallback ? taint_of(analysis, ref_at(target, fallback)) : 0;
        taint_add_to_store(analysis, store, taint, false);
        return;
    }
    if (store->kind == LOCATION_RESULT && !store->value && returns_only_none(analysis, store)) {
        return;
    }
    Taint taint = store->value ? taint_of(analysis, ref_at(target, store->value)) : 0;
    if (store->transfer == TRANSFER_UPDATE) {
        taint |= taint_of(analysis, target);
    }
    if (store->transfer != TRANSFER_WHOLE) { // A part of what differs may be another value.
        taint = (taint & TAINT_CHANGED ? TAINT_VALUE : 0) | (taint & TAINT_TRACKED);
    }
    Dependence dependence = store->is_initial ? 0 : dependence_of(analysis, target);
    bool is_dependent =
        dependence & DEPENDS_ON_TEST || (dependence && outlives_its_call(analysis, store));
    if (store->owner && !store->is_initial) {
        // Which object gets the field may differ too.
        is_dependent |= taint_of(analysis, ref_at(target, store->owner)) & TAINT_VALUE;
        if (is_dependent || taint & TAINT_CHANGED) {
            add_effect(analysis,
                       (SideEffect){.ref = ref_at(target, store->owner), .kind = EFFECT_FIELD_SET});
        }
    }
    taint_add_to_store(analysis, store, taint, is_dependent);
}

static void visit_mutation(TaintAnalysis *analysis, StatementId id, const Mutation *mutation) {
    Program *program = analysis->program;
    NodeRef by = {.statement = id, .node = mutation->by};
    FieldAccess access;
    bool is_call = by.node->kind == NODE_CALL;
    if (is_call ? call_sets_fields(program->document, by.node) ||
                      callees_of(program, ref_at(by, by.node->child)).is_certain
                : by.node != mutation->object &&
                      field_access_read(program->document, by.node, &access)) {
        return; // The method's own statements, or the field's store, say what changes.
    }
    Taint taint = mutation->value ? taint_of(analysis, ref_at(by, mutation->value)) : 0;
    if (by.node->kind == NODE_SUBSCRIPT) {
        taint |= taint_of(analysis, ref_at(by, subscript_index(by.node)));
    }
    SideEffect effect = {.ref = ref_at(by, mutation->object), .kind = EFFECT_MUTATED};
    taint |= taint_of(analysis, effect.ref) & TAINT_VALUE;
    Dependence dependence = dependence_of(analysis, by);
    if (!(taint & TAINT_CHANGED)) {
        effect.local_to = local_scope(analysis, id, dependence);
        effect.kind = dependence ? EFFECT_MUTATED : EFFECT_FILLED;
    }
    if (taint || dependence) {
        add_effect(analysis, effect);
    }
}

static void pass_arguments(TaintAnalysis *analysis, NodeRef call, StatementId def) {
    BoundArguments bound_arguments = call_bound_arguments(analysis->program, call, def);
    VEC_EACH (bound, bound_arguments) {
        Taint taint = bound->is_default ? 0 : taint_of(analysis, ref_at(call, bound->value));
        if (!bound->is_exact && taint & TAINT_CHANGED) {
            taint |= TAINT_VALUE;
        }
        taint_add_to_store(analysis, parameter_store(analysis->program, def, bound->parameter),
                           taint, false);
    }
}

/** Whether the call neither calls nor changes nor keeps what it is given. */
static bool only_reads_arguments(const Document *document, const Node *call) {
    return call_only_logs(document, call) ||
           str_among(call_name(document, call),
                     "bool int float str repr len any all sum isinstance "
                     "hasattr type id format join dumps");
}

static void visit_call(TaintAnalysis *analysis, NodeRef call) {
    Program *program = analysis->program;
    NodeRef callee = call_callee(program, call);
    NodeRef arguments = ref_at(call, node_part(call.node, ROLE_ARGUMENTS));
    Taint of_arguments = taint_of(analysis, arguments);
    Dependence dependence = dependence_of(analysis, call);
    if ((of_arguments || dependence) && !only_reads_arguments(program->document, call.node)) {
        alias_targets(program, callee, true); // So callees_of sees through an alias.
    }
    Callees callees = callees_of(program, callee);
    VEC_EACH (definition, callees.definitions) {
        StatementIds functions =
            of_arguments ? callee_functions(program, *definition) : (StatementIds){0};
        VEC_EACH (def, functions) {
            pass_arguments(analysis, call, *def);
        }
    }
    const Node *receiver = node_receiver(callee.node);
    bool arguments_differ = of_arguments & TAINT_CHANGED;
    bool callee_differs =
        taint_of(analysis, receiver ? ref_at(call, receiver) : callee) & TAINT_VALUE;
    if (receiver) {
        const Location *field = location_if_known(program, callee);
        callee_differs |= field && version_taint(analysis, field->any_version) & TAINT_VALUE;
    }
    if (!dependence && !arguments_differ && !callee_differs) {
        return;
    }
    note_affected(analysis, call);
    bool has_no_effect =
        !callees.definitions.count && (only_reads_arguments(program->document, call.node) ||
                                       call_sets_fields(program->document, call.node));
    if (has_no_effect) {
        return;
    }
    taint_check_sink(analysis, callee);
    if (callees.is_certain && !callee_differs) {
        return; // If the call is dependent, visit_read makes the def dependent.
    }
    StatementId local_to = local_scope(analysis, call.statement, dependence);
    add_effect(analysis,
               (SideEffect){.ref = callee,
                            .local_to = local_to,
                            .kind = arguments_differ ? EFFECT_CALLED_WITH_CHANGE : EFFECT_CALLED});
    if (call_makes_record(program, call)) {
        return;
    }
    // A profiler function is known: it may call what it is given, but changes none of it.
    SideEffectKind kind = is_profiler_call(analysis, call.node) ? EFFECT_CALLED : EFFECT_PASSED;
    add_effect(analysis, (SideEffect){.ref = arguments, .kind = kind, .local_to = local_to});
    for (const Node *argument = call_argument(call.node, 0); argument && arguments_differ;
         argument = argument->next) {
        // As in `partial(function, flag)`, one argument may be called with the others.
        const Node *value =
            argument->kind == NODE_KEYWORD_ARGUMENT ? pair_value(argument) : argument;
        Callees passed = callees_of(program, ref_at(call, value));
        VEC_EACH (definition, passed.definitions) {
            dependence_add_to_definition(analysis, *definition, REACHED_WITH_CHANGED_ARGUMENTS);
        }
    }
}

/** Whether the value of the node goes somewhere from where it may be called or entered. */
static bool may_be_run(const Node *node) {
    NodeKind parent = node->parent->kind;
    return !reference_call(node) && parent != NODE_ATTRIBUTE && parent != NODE_INTERPOLATION &&
           parent != NODE_COMPARISON && parent != NODE_NOT && node->role != ROLE_CONDITION;
}

static void visit_read(TaintAnalysis *analysis, NodeRef read) {
    Program *program = analysis->program;
    Dependence dependence = dependence_of(analysis, read);
    Callees callees = callees_of(program, read);
    VEC_EACH (definition, callees.definitions) {
        if (dependence) {
            dependence_add_to_definition(analysis, *definition, REACHED_BY_NAME);
        }
        StatementIds functions = callee_functions(program, *definition);
        VEC_EACH (def, functions) {
            Dependence raises = analysis->statements[*def].raises;
            // A raise under a tainted test affects every caller; any other, only dependent ones.
            Dependence here = (raises & DEPENDS_ON_TEST) | (raises ? dependence : 0);
            if (here) {
                dependence_add_past_exit(analysis, read.statement, EXIT_RAISE, here);
            }
        }
    }
    if (dependence && may_be_run(read.node)) {
        taint_check_sink(analysis, read);
        if (statement_get(program->document, read.statement)->kind == STATEMENT_WITH) {
            add_effect(analysis, (SideEffect){.ref = read, .kind = EFFECT_PASSED});
        }
    }
}

/** A dependent statement may now raise, or no longer raise, which decides if its handlers run. */
static void make_handlers_dependent(TaintAnalysis *analysis, StatementId id) {
    const Document *document = analysis->program->document;
    StatementId def = program_function(analysis->program, id);
    while ((id = statement_enclosing(document, id, STATEMENT_TRY)) > def) {
        dependence_add_to_branches(analysis, id);
    }
}

static void visit_control(TaintAnalysis *analysis, StatementId id, const Facts *facts) {
    Dependence dependence = analysis->statements[id].dependence;
    NodeRef test = {.statement = id, .node = facts->test};
    bool test_differs = test.node && taint_of(analysis, test) & TAINT_CHANGED;
    if (facts->exit != EXIT_NONE && (dependence || test_differs)) {
        dependence_add_past_exit(analysis, id, facts->exit,
                                 test_differs ? dependence | DEPENDS_ON_TEST : dependence);
    } else if (test_differs) {
        dependence_add_to_branches(analysis, id);
    }
    if (dependence & DEPENDS_ON_TEST && facts->calls.count) {
        make_handlers_dependent(analysis, id);
    }
}

/** A decorator and a `with` run code without the brackets of a call. */
static void visit_implicit_calls(TaintAnalysis *analysis, StatementId id, const Facts *facts) {
    StatementKind kind = statement_get(analysis->program->document, id)->kind;
    if (kind != STATEMENT_WITH && kind != STATEMENT_DECORATOR) {
        return;
    }
    NODE_EACH_WITHIN (node, facts->root) {
        NodeRef ref = {.statement = id, .node = node};
        if ((node->kind == NODE_WITH_ITEM || node->kind == NODE_DECORATOR) &&
            (analysis->statements[id].dependence || taint_of(analysis, ref) & TAINT_VALUE)) {
            note_affected(analysis, ref);
        }
    }
}

static void visit(TaintAnalysis *analysis, StatementId id) {
    if (!analysis->statements[id].was_visited) {
        analysis->statements[id].was_visited = true;
        VEC_PUSH(analysis->program->arena, analysis->visited, id);
    }
    const Facts *facts = program_facts(analysis->program, id);
    Stores stores = stores_in(analysis->program, id);
    VEC_EACH (store, stores) {
        visit_store(analysis, store);
    }
    VEC_EACH (mutation, facts->mutates) {
        visit_mutation(analysis, id, mutation);
    }
    VEC_EACH (call, facts->calls) {
        visit_call(analysis, (NodeRef){.statement = id, .node = *call});
    }
    VEC_EACH (read, facts->reads) {
        visit_read(analysis, (NodeRef){.statement = id, .node = *read});
    }
    visit_implicit_calls(analysis, id, facts);
    visit_control(analysis, id, facts);
}

static void start_from(TaintAnalysis *analysis, NodeRefs refs, Map *nodes) {
    *nodes = (Map){.arena = analysis->program->arena};
    VEC_EACH (ref, refs) {
        map_add_copy(nodes, KEY_OF(ref->node));
        taint_enqueue(analysis, ref->statement);
    }
}

void taint_propagate(TaintAnalysis *analysis) {
    Program *program = analysis->program;
    analysis->statements =
        NEW_ARRAY(program->arena, StatementTaint, program->document->outline.statements.count);
    analysis->seen_effects.arena = analysis->collective_names.arena = program->arena;
    VEC_EACH (collective, analysis->collectives) {
        map_add(&analysis->collective_names, dotted_last(str(*collective)));
    }
    start_from(analysis, analysis->sources, &analysis->source_nodes);
    start_from(analysis, analysis->profiler_calls, &analysis->profiler_nodes);
    for (size_t next = 0; !program->failed && !analysis->collective.node;) {
        if (analysis->effects.count) {
            follow_effect(analysis, analysis->effects.items[--analysis->effects.count]);
        } else if (next < analysis->queue.count) {
            StatementId id = analysis->queue.items[next++];
            analysis->statements[id].is_queued = false;
            visit(analysis, id);
        } else {
            break;
        }
    }
}
