/*
 * Conditional constant propagation over the outline. At first no statement is live and no cell
 * holds anything. Control enters the functions that can be called from outside, and moves from
 * statement to statement, into a branch only if its test can come out that way. A live store adds
 * its outlook to its cells, which has their live readers evaluated again.
 *
 * Statements only become live and cells only gain bits, so it ends, in linear time. Only the
 * statements that the influence analysis met are parsed; any other takes all its branches.
 */
#include "patch/guard/constant_propagation.h"

#include "patch/guard/abstract_value.h"
#include "patch/guard/taint.h"
#include "patch/guard/uses.h"

#include <assert.h>

static void enqueue(OffRun *run, StatementId id) {
    if (run->progress[id].is_live && !run->progress[id].is_queued) {
        run->progress[id].is_queued = true;
        VEC_PUSH(run->program->arena, run->queue, id);
    }
}

static void enqueue_all(OffRun *run, StatementIds ids) {
    VEC_EACH (id, ids) {
        enqueue(run, *id);
    }
}

static void make_live(OffRun *run, StatementId id) {
    assert(id < run->program->document->outline.statements.count);
    if (!run->progress[id].is_live) {
        run->progress[id].is_live = true;
        enqueue(run, id);
    }
}

/** Returns whether the cell gained anything. */
static bool add_to_cell(OffRun *run, CellId id, Outlook outlook) {
    while (run->cells.count <= id) {
        VEC_PUSH(run->program->arena, run->cells, (Outlook){0});
    }
    Outlook *cell = &run->cells.items[id];
    bool gains = outlook.value & ~cell->value || outlook.items & ~cell->items;
    cell->value |= outlook.value;
    cell->items |= outlook.items;
    return gains;
}

static void add_to_place(OffRun *run, Place *place, Outlook outlook) {
    if (add_to_cell(run, place->cell, outlook)) {
        enqueue_all(run, place_readers(run->program, place));
    }
}

static void add_to_store(OffRun *run, const Store *store, Outlook outlook) {
    if (store && influence_follows(run->influence, store->place)) {
        if (add_to_cell(run, store->cell, outlook)) {
            enqueue_all(run, store_readers(run->program, store));
        }
        add_to_place(run, store->place, outlook);
    }
}

/** Adds to `found` the followed places whose object the expression may be. */
static void find_aliases(OffRun *run, Spot spot, Spots *pending) {
    NODE_EACH_WITHIN (node, spot.node) {
        FieldAccess access;
        bool names_a_place = node_is_variable(node) || node->kind == NODE_CALL ||
                             field_access_read(run->program->document, node, &access);
        if (names_a_place &&
            (node == spot.node || use_of(run->program, spot_at(spot, node)) == USE_NONE)) {
            VEC_PUSH(run->program->arena, *pending, spot_at(spot, node));
        }
    }
}

static void insert_into_place(OffRun *run, Place *place, unsigned items, Spots *pending) {
    if (!influence_follows(run->influence, place)) {
        return;
    }
    while (run->inserted.count <= place->cell) {
        VEC_PUSH(run->program->arena, run->inserted, 0);
    }
    if (!(items & ~run->inserted.items[place->cell])) {
        return;
    }
    run->inserted.items[place->cell] |= items;
    enqueue_all(run, place_readers(run->program, place));
    const Origins *origins = origins_of(run->program, place);
    VEC_EACH (origin, origins->list) {
        if (origin->kind == ORIGIN_VALUE) {
            find_aliases(run, origin->spot, pending);
        }
    }
}

/** Puts items into the container at `spot`, and so into each place that it was copied from. */
static void insert(OffRun *run, Spot spot, unsigned items) {
    Spots pending = {0};
    find_aliases(run, spot, &pending);
    while (pending.count) {
        Spot next = pending.items[--pending.count];
        insert_into_place(run, place_if_open(run->program, next), items, &pending);
        Callees callees = callees_of(
            run->program, next.node->kind == NODE_CALL ? call_callee(run->program, next) : next);
        VEC_EACH (def, callees.definitions) {
            insert_into_place(run, place_of_result_if_open(run->program, *def), items, &pending);
        }
    }
}

static void enter_function(OffRun *run, StatementId def, bool under_sway) {
    Progress *progress = &run->progress[def];
    bool is_newly_swayed = under_sway && !progress->is_entered_under_sway;
    progress->is_entered_under_sway |= under_sway;
    if (progress->holds_involved && !progress->is_entered) {
        make_live(run, def + 1);
    } else if (is_newly_swayed) {
        // What it calls is now under sway too.
        StatementId end = statement_get(run->program->document, def)->after;
        for (StatementId id = def + 1; id < end; id++) {
            enqueue(run, id);
        }
    }
    progress->is_entered = true;
}

/** Gives anything to each parameter that `given` has no exact value for. */
static void supply_unknown_arguments(OffRun *run, StatementId def, Handovers given) {
    if (!run->progress[def].is_involved) {
        return; // None of its parameters is followed.
    }
    Outlook unknown = ANY_OUTLOOK;
    if (run->influence->standings[def].gets_changed_arguments) {
        unknown.value |= IS_CHANGED;
    }
    Stores stores = stores_in(run->program, def);
    VEC_EACH (store, stores) {
        bool is_given = store->binding != BINDING_PARAMETER;
        VEC_EACH (handover, given) {
            is_given |= handover->parameter == store->target && handover->is_exact;
        }
        if (!is_given) {
            add_to_store(run, store, unknown);
        }
    }
}

static void supply_arguments(OffRun *run, Spot reference, StatementId def) {
    const Node *call = reference_invocation(run->program, reference);
    Handovers handovers = {0};
    if (call && run->progress[def].is_involved) {
        handovers = call_handovers(run->program, spot_at(reference, call), def);
    }
    VEC_EACH (handover, handovers) {
        Spot value = {.statement = handover->is_default ? def : reference.statement,
                      .node = handover->value};
        Outlook outlook = outlook_of(run, value);
        if (!handover->is_exact) {
            outlook.items |= outlook.value & CARRIED_FACTS;
        }
        add_to_store(run, parameter_store(run->program, def, handover->parameter), outlook);
    }
    supply_unknown_arguments(run, def, handovers);
}

static void evaluate_reference(OffRun *run, Spot reference, Callees callees) {
    Program *program = run->program;
    bool under_sway = sway_of(run->influence, reference) & SWAY_BY_TEST ||
                      off_run_may_be_new(run, reference.statement);
    VEC_EACH (definition, callees.definitions) {
        if (reference_is_copied(program, reference, *definition)) {
            continue; // It is entered where the copy is called.
        }
        StatementIds functions = callee_functions(program, *definition);
        VEC_EACH (def, functions) {
            supply_arguments(run, reference, *def);
        }
        if (statement_get(program->document, *definition)->kind == STATEMENT_CLASS) {
            functions = callgraph_special_methods(&program->graph, *definition);
        }
        VEC_EACH (def, functions) {
            if (!definition_is_constructor(program->document, *def) && *def != *definition) {
                supply_unknown_arguments(run, *def, (Handovers){0});
            }
            enter_function(run, *def, under_sway);
        }
    }
}

/** Whether a container with this use may get items that no statement of the file shows. */
static bool lets_it_escape(Use use) {
    return use == USE_PACKED || use == USE_PASSED || use == USE_OTHER || use == USE_RUN;
}

static void evaluate_read(OffRun *run, Spot read) {
    Callees callees = callees_of(run->program, read);
    const Place *place = place_if_open(run->program, read);
    bool is_followed = influence_follows(run->influence, place);
    if ((!callees.definitions.count && !is_followed) || !outlook_is_reached(run, read)) {
        return;
    }
    evaluate_reference(run, read, callees);
    Spot whole = read;
    while (whole.node->parent->parent && use_of(run->program, whole) == USE_NONE) {
        whole.node = whole.node->parent;
    }
    bool is_attribute_read =
        whole.node->parent->kind == NODE_ATTRIBUTE && !reference_call(whole.node->parent);
    if (is_followed && !reference_call(whole.node) && lets_it_escape(use_of(run->program, whole)) &&
        !(is_attribute_read && influence_marks(run->influence, place->cell) & MARK_FIELDS)) {
        insert(run, read, ANY_VALUE | IS_OPEN);
    }
}

static void evaluate_mutation(OffRun *run, StatementId id, const Mutation *mutation) {
    Spot object = {.statement = id, .node = mutation->object};
    Use use = use_of(run->program, object);
    bool fills = use == USE_FILLED || use == USE_FIELD_SET || mutation->by == mutation->object;
    if (!fills || !mutation->value || !outlook_is_reached(run, object)) {
        return;
    }
    Outlook added = outlook_of(run, spot_at(object, mutation->value));
    unsigned items = added.value | (added.items & CARRIED_FACTS);
    bool adds_just_that = mutation->by->kind == NODE_CALL &&
                          str_among(call_name(run->program->document, mutation->by), "append add");
    if (use == USE_FIELD_SET || call_sets_fields(run->program->document, mutation->by)) {
        items |= MAY_BE_FULL; // Its key.
    } else if (!adds_just_that) {
        items |= ANY_VALUE | IS_OPEN;
    }
    insert(run, object, items);
}

static void evaluate(OffRun *run, StatementId id, const Facts *facts) {
    Stores stores = stores_in(run->program, id);
    VEC_EACH (store, stores) {
        Spot target = {.statement = id, .node = store->target};
        if (store->binding != BINDING_PARAMETER &&
            influence_follows(run->influence, store->place) && outlook_is_reached(run, target)) {
            add_to_store(run, store, outlook_of_store(run, store));
        }
    }
    VEC_EACH (mutation, facts->mutates) {
        evaluate_mutation(run, id, mutation);
    }
    VEC_EACH (read, facts->reads) {
        evaluate_read(run, (Spot){.statement = id, .node = *read});
    }
}

/** Passes control to what follows statement `id` and the clauses that continue it. */
static void go_past(OffRun *run, StatementId id) {
    const Document *document = run->program->document;
    for (;;) {
        StatementId block = statement_get(document, id)->parent;
        StatementId next = statement_after_clauses(document, id);
        if (next < statement_get(document, block)->after) {
            make_live(run, next);
            return;
        }
        StatementKind kind = statement_get(document, block)->kind;
        if (kind == STATEMENT_DEF) {
            Place *result = place_of_result_if_open(run->program, block);
            if (result) {
                add_to_place(run, result, (Outlook){.value = MAY_BE_NONE});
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

static void go_to_next_clause(OffRun *run, StatementId clause) {
    StatementId next = statement_continuation(run->program->document, clause);
    if (next != MODULE) {
        make_live(run, next);
    } else {
        go_past(run, clause);
    }
}

/** Handlers are live with their `try`; a `with` may swallow an exception too. */
static void go_on_raising(OffRun *run, StatementId id) {
    StatementId def = program_function(run->program, id);
    while ((id = statement_enclosing(run->program->document, id, STATEMENT_WITH)) > def) {
        go_past(run, id);
    }
}

static void go_into_block(OffRun *run, StatementId id, Outlook test) {
    const Document *document = run->program->document;
    const Statement *statement = statement_get(document, id);
    bool enters = true, skips = false;
    switch (statement->kind) {
    case STATEMENT_IF:
    case STATEMENT_ELIF:
        enters = outlook_may_be_true(test);
        skips = outlook_may_be_false(test);
        break;
    case STATEMENT_WHILE:
    case STATEMENT_FOR:
        enters =
            statement->kind == STATEMENT_FOR ? test.items & ALL_SORTS : outlook_may_be_true(test);
        skips = true;
        if (enters) {
            go_past(run, id); // By `break`.
        }
        break;
    case STATEMENT_MATCH:
        for (StatementId arm = id + 1; arm < statement->after;
             arm = statement_get(document, arm)->after) {
            make_live(run, arm);
        }
        skips = true;
        break;
    case STATEMENT_TRY:
        for (StatementId clause = id; (clause = statement_continuation(document, clause));) {
            make_live(run, clause);
        }
        break;
    default:
        break;
    }
    if (enters) {
        make_live(run, id + 1);
    }
    if (skips) {
        go_to_next_clause(run, id);
    }
}

static void enter_from_anywhere(OffRun *run, StatementId def) {
    supply_unknown_arguments(run, def, (Handovers){0});
    enter_function(run, def, false);
}

static void visit(OffRun *run, StatementId id) {
    if (run->progress[id].is_entry) {
        enter_from_anywhere(run, id);
    }
    Outlook test = ANY_OUTLOOK;
    Exit exit = EXIT_NONE;
    if (run->progress[id].is_involved) {
        const Facts *facts = program_facts(run->program, id);
        evaluate(run, id, facts);
        if (facts->test && facts->test != facts->root) {
            test = outlook_of(run, (Spot){.statement = id, .node = facts->test});
        }
        exit = facts->test ? EXIT_NONE : facts->exit;
    }
    if (exit == EXIT_RAISE) {
        go_on_raising(run, id);
    } else if (statement_get(run->program->document, id)->kind > STATEMENT_DEF) {
        go_into_block(run, id, test);
    } else if (exit == EXIT_NONE) {
        go_past(run, id);
    }
}

static void involve(OffRun *run, StatementId id) {
    if (!run->progress[id].is_involved) {
        run->progress[id].is_involved = true;
        VEC_PUSH(run->program->arena, run->involved, id);
    }
}

/** Whether the def runs only when one of its references does, so that those can be evaluated. */
static bool is_entered_by_references(OffRun *run, StatementId def) {
    Program *program = run->program;
    Spots references = definition_references(program, def);
    bool is_registered =
        !program_is_plain_function(program, def) &&
        !program_is_decorated_with(program, def, "contextmanager asynccontextmanager");
    size_t from_outside = 0;
    VEC_EACH (reference, references) {
        Callees callees = callees_of(program, *reference);
        involve(run, reference->statement);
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

static void involve_place(OffRun *run, const Place *place) {
    VEC_EACH (item, place->stores) {
        const Store *store = *item;
        involve(run, store->statement);
        if (store->kind == PLACE_FIELD) {
            Spot owner = {.statement = store->statement, .node = store->owner};
            map_add(&run->field_owners, outlook_owner_key(run, place, owner));
        }
    }
}

static bool follows_a_parameter(OffRun *run, StatementId def) {
    Stores stores = run->progress[def].is_involved ? stores_in(run->program, def) : (Stores){0};
    VEC_EACH (store, stores) {
        if (store->binding == BINDING_PARAMETER &&
            influence_follows(run->influence, store->place)) {
            return true;
        }
    }
    return false;
}

/** Finds the statements to evaluate, and returns the defs that can be entered from anywhere. */
static StatementIds find_involved(OffRun *run) {
    Program *program = run->program;
    StatementIds entries = {0};
    VEC_EACH (id, run->influence->visited) {
        involve(run, *id);
    }
    for (size_t i = 0; i < program->places.count; i++) {
        if (influence_follows(run->influence, program->places.items[i])) {
            involve_place(run, program->places.items[i]);
        }
    }
    // The list grows by the callers of the defs that it meets; each statement joins it once.
    for (size_t i = 0; i < run->involved.count; i++) {
        StatementId def = program_function(program, run->involved.items[i]);
        if (run->progress[def].holds_involved) {
            continue;
        }
        run->progress[def].holds_involved = true;
        bool depends_on_callers =
            def != MODULE &&
            (run->influence->standings[def].is_called_under_sway || follows_a_parameter(run, def));
        if (!depends_on_callers || !is_entered_by_references(run, def)) {
            VEC_PUSH(program->arena, entries, def);
        }
    }
    VEC_EACH (seed, run->influence->seeds) {
        VEC_PUSH(program->arena, entries, program_function(program, seed->statement));
    }
    VEC_SORT(run->involved, statement_ids_compare);
    return entries;
}

OffRun off_run_find(const Influence *influence) {
    Program *program = influence->program;
    OffRun run = {
        .influence = influence,
        .program = program,
        .progress =
            NEW_ARRAY(program->arena, Progress, program->document->outline.statements.count),
        .never_deleted = {.arena = program->arena},
        .field_owners = {.arena = program->arena},
    };
    StatementIds entries = find_involved(&run);
    VEC_EACH (def, entries) {
        StatementId outer = *def == MODULE ? MODULE : program_function(program, *def);
        if (outer != MODULE && run.progress[outer].holds_involved) {
            run.progress[*def].is_entry = true;
        } else {
            enter_from_anywhere(&run, *def);
        }
    }
    for (size_t next = 0; next < run.queue.count && !program->failed; next++) {
        StatementId id = run.queue.items[next];
        run.progress[id].is_queued = false;
        visit(&run, id);
    }
    return run;
}
