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
#include "patch/guard/influence_find.h"

#include "patch/guard/leads.h"
#include "patch/guard/marks.h"
#include "patch/guard/spread.h"
#include "patch/python/words.h"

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
