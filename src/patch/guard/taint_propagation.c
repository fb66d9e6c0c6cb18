#include "patch/guard/taint_propagation.h"

#include "patch/python/words.h"

typedef enum {
    LEAD_CALLED,             ///< It, or a function that it holds, may be called.
    LEAD_CALLED_WITH_CHANGE, ///< The same, with arguments that may differ.
    LEAD_PASSED,             ///< Another module gets it, and may call or change it.
    LEAD_MUTATED,
    LEAD_ITEM_MUTATED,
    LEAD_FIELD_SET,
    LEAD_FILLED, ///< Something that is followed is put into it.
} LeadKind;

typedef struct Lead {
    Spot spot;
    LeadKind kind;
    StatementId spared; ///< A def whose own objects do not outlive its call; else MODULE.
} Lead;

/** Returns whether `what`, a node or a place, is new to this kind of lead. */
static bool is_first_time(Influence *influence, const void *what, Lead lead) {
    uintptr_t key[] = {(uintptr_t)what, lead.kind, lead.spared != MODULE};
    size_t known = influence->followed_leads.keys.count;
    return map_add_copy(&influence->followed_leads, KEY_OF(key)) == known;
}

/** Adds a lead, unless it was added before. */
static void lead_add(Influence *influence, Lead lead) {
    if (is_first_time(influence, lead.spot.node, lead)) {
        VEC_PUSH(influence->program->arena, influence->leads, lead);
    }
}

static void add_at(Influence *influence, Lead lead, const Node *node, LeadKind kind) {
    lead.spot.node = node;
    lead.kind = kind;
    lead_add(influence, lead);
}

static bool may_be_called(LeadKind kind) {
    return kind == LEAD_CALLED || kind == LEAD_CALLED_WITH_CHANGE || kind == LEAD_PASSED;
}

/** The kind of lead on a container, given the kind on one of its items. */
static LeadKind kind_for_container(LeadKind kind) {
    return may_be_called(kind) || kind == LEAD_FILLED ? kind : LEAD_ITEM_MUTATED;
}

static void mark_place(Influence *influence, Place *place, LeadKind kind) {
    if (kind == LEAD_FIELD_SET) {
        spread_to_place(influence, place, MARK_FIELDS);
    } else if (kind == LEAD_FILLED) {
        spread_to_place(influence, place, MARK_FOLLOWED);
    } else if (!may_be_called(kind) || (kind == LEAD_PASSED && place_holds_a_container(place))) {
        spread_to_place(influence, place, MARK_CONTENTS | MARK_SWAYED_MUTATION);
    }
}

static void follow_place(Influence *influence, Lead lead, Place *place) {
    if (!place || place_is_imported(place) || !is_first_time(influence, place, lead)) {
        return;
    }
    bool is_spared = lead.spared != MODULE && place->scope == lead.spared;
    if (!is_spared) {
        mark_place(influence, place, lead.kind);
    }
    const Origins *origins = origins_of(influence->program, place);
    VEC_EACH (origin, origins->list) {
        Lead next = {.spot = origin->spot, .kind = lead.kind};
        if (program_function(influence->program, origin->spot.statement) == lead.spared) {
            next.spared = lead.spared;
        }
        if (origin->kind == ORIGIN_ITEM_OF) {
            next.kind = kind_for_container(lead.kind);
        }
        bool is_inside = origin->kind == ORIGIN_INSERTED || origin->kind == ORIGIN_GIVEN;
        if (!is_inside || may_be_called(lead.kind) || lead.kind == LEAD_ITEM_MUTATED) {
            lead_add(influence, next);
        }
    }
}

static void reach_definitions(Influence *influence, Lead lead, Callees callees) {
    VEC_EACH (definition, callees.definitions) {
        bool with_change = lead.kind == LEAD_CALLED_WITH_CHANGE;
        if (program_is_property(influence->program, *definition)) {
            // It ran when it was read. The lead is on what it gave.
            follow_place(influence, lead, place_of_result(influence->program, *definition));
        } else if (may_be_called(lead.kind)) {
            spread_to_definition(influence, *definition,
                                 with_change ? REACHED_WITH_CHANGED_ARGUMENTS : REACHED_INDIRECTLY);
        }
    }
}

/** Follows a variable or a field. */
static void follow_reference(Influence *influence, Lead lead) {
    Program *program = influence->program;
    const Node *node = lead.spot.node;
    Callees callees = callees_of(program, lead.spot);
    if (may_be_called(lead.kind)) {
        spread_to_collective(influence, lead.spot);
    }
    reach_definitions(influence, lead, callees);
    if (callees.is_certain || node_is_self(program->document, node)) {
        return;
    }
    FieldAccess access;
    bool is_field = field_access_read(program->document, node, &access);
    if (!is_field ||
        maker_of(program, spot_at(lead.spot, access.owner)).kind != MAKER_OTHER_MODULE) {
        follow_place(influence, lead, place_open(program, lead.spot));
    }
    if (node->kind != NODE_ATTRIBUTE || !may_be_called(lead.kind)) {
        return;
    }
    // The object behind a method may hold callbacks, as a thread or an ExitStack does.
    if (lead.kind != LEAD_PASSED) {
        add_at(influence, lead, access.owner, lead.kind);
    }
    bool changes_its_object = str_among(access.name, "append extend insert add update pop remove "
                                                     "discard clear set put setdefault");
    if (changes_its_object && !reference_call(node)) {
        add_at(influence, lead, access.owner, LEAD_MUTATED);
    }
}

/** Follows the result of a call. */
static void follow_call(Influence *influence, Lead lead) {
    Program *program = influence->program;
    const Node *call = lead.spot.node;
    Callees callees = {0};
    if (!call_defers(program, lead.spot)) {
        callees = callees_of(program, call_callee(program, lead.spot));
    }
    VEC_EACH (definition, callees.definitions) {
        if (statement_get(program->document, *definition)->kind == STATEMENT_DEF) {
            follow_place(influence, lead, place_of_result(program, *definition));
        } else if (may_be_called(lead.kind)) {
            spread_to_definition(influence, *definition, REACHED_BY_NAME);
        }
    }
    if (callees.is_certain && !call_makes_record(program, lead.spot)) {
        return;
    }
    Str name = call_name(program->document, call);
    bool may_hold_arguments =
        may_be_called(lead.kind) &&
        (lead.kind != LEAD_PASSED || str_among(name, "partial partialmethod"));
    bool may_give_arguments = str_among(name, "iter next enumerate zip reversed sorted list tuple");
    if (may_hold_arguments || may_give_arguments) {
        add_at(influence, lead, node_part(call, ROLE_ARGUMENTS), lead.kind);
    }
    if (call_receiver(call) && str_among(name, "get pop setdefault values items")) {
        add_at(influence, lead, call_receiver(call), kind_for_container(lead.kind));
    }
}

/** A lambda's body runs as swayed code when the lambda is called. */
static void follow_lambda(Influence *influence, Lead lead) {
    const Facts *facts = program_facts(influence->program, lead.spot.statement);
    VEC_EACH (call, facts->calls) {
        if (node_contains(lead.spot.node, *call)) {
            add_at(influence, lead, (*call)->child, LEAD_CALLED_WITH_CHANGE);
            add_at(influence, lead, node_part(*call, ROLE_ARGUMENTS), LEAD_PASSED);
        }
    }
    VEC_EACH (mutation, facts->mutates) {
        if (node_contains(lead.spot.node, mutation->by)) {
            add_at(influence, lead, mutation->object, LEAD_MUTATED);
        }
    }
    Stores stores = stores_in(influence->program, lead.spot.statement);
    VEC_EACH (store, stores) {
        if (node_contains(lead.spot.node, store->target)) {
            spread_to_store(influence, store, 0, !store->is_initial);
        }
    }
}

static void follow_children(Influence *influence, Lead lead, LeadKind kind) {
    const Node *node = lead.spot.node;
    NODE_EACH_CHILD (child, node) {
        bool is_test = node->kind == NODE_CONDITIONAL && child == node->child->next;
        if (!is_test && child->role != ROLE_NAME && child->role != ROLE_ALIAS) {
            add_at(influence, lead, child, kind);
        }
    }
}

/** A variable of a comprehension holds the items of what its clauses go through. */
static void follow_loop_variable(Influence *influence, Lead lead) {
    for (const Node *outer = lead.spot.node->parent; outer; outer = outer->parent) {
        for (const Node *clause = node_is_comprehension(outer) ? outer->child : NULL; clause;
             clause = clause->next) {
            if (clause->kind == NODE_FOR_IN) {
                add_at(influence, lead, node_part(clause, ROLE_RIGHT),
                       kind_for_container(lead.kind));
            }
        }
    }
}

static bool leads_to_its_parts(const Node *node, LeadKind kind) {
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
        return may_be_called(kind) || kind == LEAD_ITEM_MUTATED; // A new object may hold them.
    }
}

/** Takes one step back, which may add further leads. */
static void lead_follow(Influence *influence, Lead lead) {
    const Document *document = influence->program->document;
    const Node *node = lead.spot.node;
    FieldAccess access;
    if (node->kind == NODE_IDENTIFIER && is_bound_in_expression(document, node)) {
        follow_loop_variable(influence, lead);
    } else if (node->kind == NODE_IDENTIFIER || field_access_read(document, node, &access)) {
        follow_reference(influence, lead);
    } else if (node->kind == NODE_CALL) {
        follow_call(influence, lead);
    } else if (node->kind == NODE_LAMBDA && may_be_called(lead.kind)) {
        follow_lambda(influence, lead);
    } else if (node->kind == NODE_SUBSCRIPT) {
        add_at(influence, lead, node->child, kind_for_container(lead.kind));
    } else if (leads_to_its_parts(node, lead.kind)) {
        follow_children(influence, lead, lead.kind);
    }
}

/*
 * A worklist of statements, starting from the seeds. Visiting a statement applies these rules:
 *
 *   - A store passes the marks of its value to its place. If it is swayed, the place differs too.
 *   - A call passes the marks of its arguments to the parameters of the defs that it may reach.
 *   - A test with a marked value sways its branches, and a swayed exit sways what it skips.
 *   - A def that swayed code refers to is swayed, and so are the defs that its values lead to.
 *   - An object that swayed code changes, or that gets a marked value, has other contents.
 *
 * A new mark queues the statements that mention the place, and a new sway queues the statement.
 * Marks and sways are only ever added, and there are few of each, so each statement is visited a
 * bounded number of times for each place that it mentions. Nothing else is parsed.
 */

/** Under SWAY_BY_CALL alone, what stays inside the function's own variables changes nothing. */
static StatementId spared_function(const Influence *influence, StatementId id, Sway sway) {
    return sway == SWAY_BY_CALL ? program_function(influence->program, id) : MODULE;
}

static bool outlives_its_call(Influence *influence, const Store *store) {
    Program *program = influence->program;
    StatementId def = program_function(program, store->statement);
    if (store->kind == PLACE_RESULT) {
        return false;
    }
    if (store->kind == PLACE_FIELD) {
        bool is_of_new_object = store->owner && node_is_self(program->document, store->owner) &&
                                def != MODULE && definition_is_constructor(program->document, def);
        return !is_of_new_object;
    }
    const Place *place = place_of_store(program, store);
    return place && place->scope != def;
}

/** Whether every `return` of the store's function is bare, so that its result cannot differ. */
static bool gives_only_none(Influence *influence, const Store *store) {
    const Place *result = place_of_store(influence->program, store);
    return result && result->holds_only_none;
}

static void visit_store(Influence *influence, const Store *store) {
    Spot target = {.statement = store->statement, .node = store->target};
    if (store->binding == BINDING_PARAMETER) {
        // Calls give these their other marks.
        const Node *fallback = parameter_default(store->target);
        Marks marks = fallback ? marks_of(influence, spot_at(target, fallback)) : 0;
        spread_to_store(influence, store, marks, false);
        return;
    }
    if (store->kind == PLACE_RESULT && !store->value && gives_only_none(influence, store)) {
        return;
    }
    Marks marks = store->value ? marks_of(influence, spot_at(target, store->value)) : 0;
    if (store->transfer == TRANSFER_UPDATE) {
        marks |= marks_of(influence, target);
    }
    if (store->transfer != TRANSFER_WHOLE) {
        marks = (marks & MARKS_OF_CHANGE ? MARK_VALUE : 0) | (marks & MARK_FOLLOWED);
    }
    Sway sway = store->is_initial ? 0 : sway_of(influence, target);
    bool is_swayed = sway & SWAY_BY_TEST || (sway && outlives_its_call(influence, store));
    if (store->owner && !store->is_initial) {
        // Which object gets the field may differ too.
        is_swayed |= marks_of(influence, spot_at(target, store->owner)) & MARK_VALUE;
        if (is_swayed || marks & MARKS_OF_CHANGE) {
            lead_add(influence,
                     (Lead){.spot = spot_at(target, store->owner), .kind = LEAD_FIELD_SET});
        }
    }
    spread_to_store(influence, store, marks, is_swayed);
}

static void visit_mutation(Influence *influence, StatementId id, const Mutation *mutation) {
    Program *program = influence->program;
    Spot by = {.statement = id, .node = mutation->by};
    FieldAccess access;
    bool is_call = by.node->kind == NODE_CALL;
    if (is_call ? call_sets_fields(program->document, by.node) ||
                      callees_of(program, spot_at(by, by.node->child)).is_certain
                : by.node != mutation->object &&
                      field_access_read(program->document, by.node, &access)) {
        return; // The method's own statements, or the field's store, say what changes.
    }
    Marks marks = mutation->value ? marks_of(influence, spot_at(by, mutation->value)) : 0;
    if (by.node->kind == NODE_SUBSCRIPT) {
        marks |= marks_of(influence, spot_at(by, by.node->child->next));
    }
    Lead lead = {.spot = spot_at(by, mutation->object), .kind = LEAD_MUTATED};
    marks |= marks_of(influence, lead.spot) & MARK_VALUE;
    Sway sway = sway_of(influence, by);
    if (!(marks & MARKS_OF_CHANGE)) {
        lead.spared = spared_function(influence, id, sway);
        lead.kind = sway ? LEAD_MUTATED : LEAD_FILLED;
    }
    if (marks || sway) {
        lead_add(influence, lead);
    }
}

static void pass_arguments(Influence *influence, Spot call, StatementId def) {
    Handovers handovers = call_handovers(influence->program, call, def);
    VEC_EACH (handover, handovers) {
        Marks marks =
            handover->is_default ? 0 : marks_of(influence, spot_at(call, handover->value));
        if (!handover->is_exact && marks & MARKS_OF_CHANGE) {
            marks |= MARK_VALUE;
        }
        spread_to_store(influence, parameter_store(influence->program, def, handover->parameter),
                        marks, false);
    }
}

/** Whether the call neither calls nor changes nor keeps what it is given. */
static bool only_looks(const Document *document, const Node *call) {
    return call_only_logs(document, call) ||
           str_among(call_name(document, call),
                     "bool int float str repr len any all sum isinstance "
                     "hasattr type id format join dumps");
}

static void visit_call(Influence *influence, Spot call) {
    Program *program = influence->program;
    Spot callee = call_callee(program, call);
    Spot arguments = spot_at(call, node_part(call.node, ROLE_ARGUMENTS));
    Marks of_arguments = marks_of(influence, arguments);
    Sway sway = sway_of(influence, call);
    if ((of_arguments || sway) && !only_looks(program->document, call.node)) {
        copy_sources(program, callee, true); // From here on, callees_of sees through a copy.
    }
    Callees callees = callees_of(program, callee);
    VEC_EACH (definition, callees.definitions) {
        StatementIds functions =
            of_arguments ? callee_functions(program, *definition) : (StatementIds){0};
        VEC_EACH (def, functions) {
            pass_arguments(influence, call, *def);
        }
    }
    const Node *receiver = node_receiver(callee.node);
    bool arguments_differ = of_arguments & MARKS_OF_CHANGE;
    bool callee_differs =
        marks_of(influence, receiver ? spot_at(call, receiver) : callee) & MARK_VALUE;
    if (receiver) {
        const Place *field = place_if_open(program, callee);
        callee_differs |= field && influence_marks(influence, field->cell) & MARK_VALUE;
    }
    if (!sway && !arguments_differ && !callee_differs) {
        return;
    }
    bool is_harmless =
        !callees.definitions.count && (only_looks(program->document, call.node) ||
                                       call_sets_fields(program->document, call.node));
    if (is_harmless) {
        return;
    }
    spread_to_collective(influence, callee);
    if (callees.is_certain && !callee_differs) {
        return; // If the call is swayed, visit_read sways the def.
    }
    StatementId spared = spared_function(influence, call.statement, sway);
    lead_add(influence, (Lead){.spot = callee,
                               .spared = spared,
                               .kind = arguments_differ ? LEAD_CALLED_WITH_CHANGE : LEAD_CALLED});
    if (call_makes_record(program, call)) {
        return;
    }
    // A watched function is known: it may call what it is given, but changes none of it.
    LeadKind kind = influence_is_watched(influence, call.node) ? LEAD_CALLED : LEAD_PASSED;
    lead_add(influence, (Lead){.spot = arguments, .kind = kind, .spared = spared});
    for (const Node *argument = call_argument(call.node, 0); argument && arguments_differ;
         argument = argument->next) {
        // As in `partial(function, flag)`, one argument may be called with the others.
        const Node *value =
            argument->kind == NODE_KEYWORD_ARGUMENT ? argument->child->next : argument;
        Callees passed = callees_of(program, spot_at(call, value));
        VEC_EACH (definition, passed.definitions) {
            spread_to_definition(influence, *definition, REACHED_WITH_CHANGED_ARGUMENTS);
        }
    }
}

/** Whether the value of the node goes somewhere from where it may be called or entered. */
static bool may_be_run(const Node *node) {
    NodeKind holder = node->parent->kind;
    return !reference_call(node) && holder != NODE_ATTRIBUTE && holder != NODE_INTERPOLATION &&
           holder != NODE_COMPARISON && holder != NODE_NOT && node->role != ROLE_CONDITION;
}

static void visit_read(Influence *influence, Spot read) {
    Program *program = influence->program;
    Sway sway = sway_of(influence, read);
    Callees callees = callees_of(program, read);
    VEC_EACH (definition, callees.definitions) {
        if (sway) {
            spread_to_definition(influence, *definition, REACHED_BY_NAME);
        }
        StatementIds functions = callee_functions(program, *definition);
        VEC_EACH (def, functions) {
            Sway raises = influence->standings[*def].raises;
            Sway here = (raises & SWAY_BY_TEST) | (raises ? sway : 0);
            if (here) {
                spread_past_exit(influence, read.statement, EXIT_RAISE, here);
            }
        }
    }
    if (sway && may_be_run(read.node)) {
        spread_to_collective(influence, read);
        if (statement_get(program->document, read.statement)->kind == STATEMENT_WITH) {
            lead_add(influence, (Lead){.spot = read, .kind = LEAD_PASSED});
        }
    }
}

/** Sways the handlers around a swayed statement, since it may now raise or no longer raise. */
static void sway_handlers(Influence *influence, StatementId id) {
    const Document *document = influence->program->document;
    StatementId def = program_function(influence->program, id);
    while ((id = statement_enclosing(document, id, STATEMENT_TRY)) > def) {
        spread_to_branches(influence, id);
    }
}

static void visit_control(Influence *influence, StatementId id, const Facts *facts) {
    Sway sway = influence->standings[id].sway;
    Spot test = {.statement = id, .node = facts->test};
    bool test_differs = test.node && marks_of(influence, test) & MARKS_OF_CHANGE;
    if (facts->exit != EXIT_NONE && (sway || test_differs)) {
        spread_past_exit(influence, id, facts->exit, test_differs ? sway | SWAY_BY_TEST : sway);
    } else if (test_differs) {
        spread_to_branches(influence, id);
    }
    if (sway & SWAY_BY_TEST && facts->calls.count) {
        sway_handlers(influence, id);
    }
}

static void visit(Influence *influence, StatementId id) {
    if (!influence->standings[id].was_visited) {
        influence->standings[id].was_visited = true;
        VEC_PUSH(influence->program->arena, influence->visited, id);
    }
    const Facts *facts = program_facts(influence->program, id);
    Stores stores = stores_in(influence->program, id);
    VEC_EACH (store, stores) {
        visit_store(influence, store);
    }
    VEC_EACH (mutation, facts->mutates) {
        visit_mutation(influence, id, mutation);
    }
    VEC_EACH (call, facts->calls) {
        visit_call(influence, (Spot){.statement = id, .node = *call});
    }
    VEC_EACH (read, facts->reads) {
        visit_read(influence, (Spot){.statement = id, .node = *read});
    }
    visit_control(influence, id, facts);
}

static void start_from(Influence *influence, Spots spots, Map *nodes) {
    *nodes = (Map){.arena = influence->program->arena};
    VEC_EACH (spot, spots) {
        map_add_copy(nodes, KEY_OF(spot->node));
        spread_queue(influence, spot->statement);
    }
}

void influence_leave_the_file(Influence *influence) {
    Program *program = influence->program;
    if (!influence->raises_to_outside) {
        return;
    }
    Span file = statement_extent(program->document, MODULE);
    VEC_EACH (name, influence->collectives) {
        StatementIds mentions = document_mentions(program->document, file, dotted_last(str(*name)));
        VEC_EACH (id, mentions) {
            const Facts *facts = program_facts(program, *id);
            VEC_EACH (read, facts->reads) {
                spread_to_collective(influence, (Spot){.statement = *id, .node = *read});
            }
            VEC_EACH (binding, facts->binds) {
                if (binding->path) {
                    spread_to_collective(influence,
                                         (Spot){.statement = *id, .node = binding->target});
                }
            }
        }
    }
}

void influence_find(Influence *influence) {
    Program *program = influence->program;
    influence->standings =
        NEW_ARRAY(program->arena, Standing, program->document->outline.statements.count);
    influence->followed_leads.arena = program->arena;
    start_from(influence, influence->seeds, &influence->seed_nodes);
    start_from(influence, influence->watched, &influence->watched_nodes);
    for (size_t next = 0; !program->failed && !influence->collective.node;) {
        if (influence->leads.count) {
            lead_follow(influence, influence->leads.items[--influence->leads.count]);
        } else if (next < influence->queue.count) {
            StatementId id = influence->queue.items[next++];
            influence->standings[id].is_queued = false;
            visit(influence, id);
        } else {
            break;
        }
    }
}
