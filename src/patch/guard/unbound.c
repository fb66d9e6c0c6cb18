/*
 * A read is safe if some store is sure to have run first, or before each store that is swayed. A
 * store is sure within its block, and within the blocks around that for as long as the off run
 * always enters them. Only the first few stores and the last few before the read are tried, which
 * keeps this linear and errs towards "unbound".
 */
#include "patch/guard/unbound.h"

#include "patch/guard/marks.h"
#include "patch/guard/outlook.h"

enum { MOST_STORES_TRIED = 8, MOST_CALLERS = 3 };

static Outlook test_outlook(OffRun *run, StatementId clause) {
    if (!run->progress[clause].is_involved) {
        return ANY_OUTLOOK;
    }
    const Node *test = program_facts(run->program, clause)->test;
    return test ? outlook_of(run, (Spot){.statement = clause, .node = test}) : ANY_OUTLOOK;
}

/** Whether control always goes through the clause when it comes to the clause's statement. */
static bool is_always_entered(OffRun *run, StatementId clause) {
    const Document *document = run->program->document;
    StatementKind kind = statement_get(document, clause)->kind;
    if (kind == STATEMENT_WITH || kind == STATEMENT_TRY || kind == STATEMENT_FINALLY) {
        return true;
    }
    if (kind != STATEMENT_ELSE && ((kind != STATEMENT_IF && kind != STATEMENT_ELIF) ||
                                   outlook_may_be_false(test_outlook(run, clause)))) {
        return false;
    }
    while ((clause = statement_previous_clause(document, clause)) != MODULE) {
        if (run->progress[clause + 1].is_live) {
            return false;
        }
    }
    return true;
}

/** Whether the clause, if it runs, stores in the place in a statement of its own. */
static bool clause_stores(OffRun *run, const Place *place, StatementId clause) {
    size_t next = place_stores_before(place, clause + 1);
    const Store *store = next < place->stores.count ? place->stores.items[next] : NULL;
    return !run->progress[clause + 1].is_live ||
           (store && store->binding == BINDING_ASSIGNMENT &&
            store->target->parent->kind == NODE_ASSIGNMENT &&
            statement_get(run->program->document, store->statement)->parent == clause);
}

/** Whether `clause` is part of an `if` with an `else`, which stores on every way to `reader`. */
static bool all_branches_store(OffRun *run, const Place *place, StatementId clause,
                               StatementId reader) {
    const Document *document = run->program->document;
    while (statement_previous_clause(document, clause) != MODULE) {
        clause = statement_previous_clause(document, clause);
    }
    if (statement_get(document, clause)->kind != STATEMENT_IF ||
        (reader >= clause && reader < statement_after_clauses(document, clause))) {
        return false;
    }
    for (int tried = 0; clause && tried < MOST_STORES_TRIED && clause_stores(run, place, clause);
         tried++) {
        if (statement_get(document, clause)->kind == STATEMENT_ELSE) {
            return true;
        }
        clause = statement_continuation(document, clause);
    }
    return false;
}

/** Whether the store is that of a `for` over a list that is written out and not empty. */
static bool loops_at_least_once(const Store *store) {
    const Node *list = store->transfer == TRANSFER_ITEM ? store->value : NULL;
    return list && list->parent->kind == NODE_FOR && node_is_sequence(list) && list->child &&
           list->child->kind != NODE_LIST_SPLAT;
}

/** The outermost block within which the store is sure to have run before statement `reader`. */
static StatementId sure_block(OffRun *run, const Store *store, StatementId reader) {
    const Document *document = run->program->document;
    bool binds_for_its_body = store->binding == BINDING_PARAMETER ||
                              (store->binding == BINDING_POSSIBLE &&
                               store->transfer != TRANSFER_WHOLE && !loops_at_least_once(store));
    StatementId block =
        binds_for_its_body ? store->statement : statement_get(document, store->statement)->parent;
    while (is_always_entered(run, block) || all_branches_store(run, store->place, block, reader)) {
        block = statement_get(document, block)->parent;
    }
    return block;
}

/** Whether a store that is sure within `block` has run by the time any other function reads it. */
static bool sets_it_up(const Document *document, const Store *store, StatementId block) {
    if (store->kind == PLACE_VARIABLE) {
        return block == store->place->scope;
    }
    StatementKind kind = statement_get(document, block)->kind;
    return store->is_initial || kind == STATEMENT_CLASS || kind == STATEMENT_MODULE ||
           (kind == STATEMENT_DEF && definition_is_constructor(document, block));
}

static bool is_sure_for(OffRun *run, const Store *store, Spot read) {
    const Document *document = run->program->document;
    if (!run->progress[store->statement].is_live || store->binding == BINDING_NO_VALUE ||
        !outlook_is_reached(run, (Spot){.statement = store->statement, .node = store->target})) {
        return false;
    }
    StatementId block = sure_block(run, store, read.statement);
    bool is_elsewhere = program_function(run->program, read.statement) !=
                        program_function(run->program, store->statement);
    if ((is_elsewhere || store->is_initial) && sets_it_up(document, store, block)) {
        return true;
    }
    bool comes_first = store->statement < read.statement ||
                       (store->target->parent->kind == NODE_NAMED_EXPRESSION &&
                        store->target->end <= read.node->start);
    return comes_first && statement_encloses(document, block, read.statement);
}

/** Whether one of the stores that are tried is sure to have run before the node. */
static bool is_set_before(OffRun *run, const Place *place, Spot spot) {
    size_t before = place_stores_before(place, spot.statement + 1);
    for (size_t i = 0; i < MOST_STORES_TRIED && i < place->stores.count; i++) {
        if (is_sure_for(run, place->stores.items[i], spot) ||
            (i < before && is_sure_for(run, place->stores.items[before - 1 - i], spot))) {
            return true;
        }
    }
    return false;
}

/** The same, or before every call of the node's function. */
static bool is_set_by_then(OffRun *run, const Place *place, Spot spot, int callers_left) {
    if (is_set_before(run, place, spot)) {
        return true;
    }
    StatementId def = program_function(run->program, spot.statement);
    if (def == MODULE || def == place->scope || !callers_left) {
        return false;
    }
    Spots references = definition_references(run->program, def);
    if (!references.count || references.count > MOST_STORES_TRIED) {
        return false;
    }
    VEC_EACH (reference, references) {
        if (!is_set_by_then(run, place, *reference, callers_left - 1)) {
            return false;
        }
    }
    return true;
}

/** Whether the swayed stores only replace a value, so that the place has one whenever it had. */
static bool is_only_replaced(OffRun *run, const Place *place) {
    if (place->stores.count > MOST_STORES_TRIED) {
        return false;
    }
    VEC_EACH (store, place->stores) {
        Spot target = {.statement = (*store)->statement, .node = (*store)->target};
        bool is_swayed = sway_of(run->influence, target) ||
                         ((*store)->owner &&
                          marks_of(run->influence, spot_at(target, (*store)->owner)) & MARK_VALUE);
        if (is_swayed && !is_set_by_then(run, place, target, MOST_CALLERS)) {
            return false;
        }
    }
    return true;
}

/** Whether a `del` of the place may run where it did not. */
static bool may_be_deleted(OffRun *run, const Place *place) {
    if (map_has(&run->never_deleted, KEY_OF(place->cell))) {
        return false;
    }
    VEC_EACH (item, place->stores) {
        StatementId id = (*item)->statement;
        if (program_facts(run->program, id)->root->kind == NODE_DELETE &&
            run->progress[id].is_live && off_run_may_be_new(run, id)) {
            return true;
        }
    }
    map_add_copy(&run->never_deleted, KEY_OF(place->cell));
    return false;
}

bool read_may_be_unbound(OffRun *run, Spot read, const Place *place) {
    FieldAccess access = {0};
    field_access_read(run->program->document, read.node, &access);
    if (!(influence_marks(run->influence, place->cell) & MARK_SWAYED_STORE) || access.is_optional ||
        place_cell_at(run->program, place, read.statement) != place->cell) {
        return false;
    }
    if (access.owner && is_table_of_functions(run->program, spot_at(read, access.owner))) {
        return false;
    }
    if (may_be_deleted(run, place)) {
        return true;
    }
    return !is_set_by_then(run, place, read, MOST_CALLERS) && !is_only_replaced(run, place);
}
