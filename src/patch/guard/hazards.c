/*
 * The ranks that the condition keeps run as they did. For the others, the taint analysis finds what
 * may change, and constant propagation which of that can still run. Here their findings become
 * refusals. With the guard on `flag`, each of these is one:
 *
 *   if flag: dist.barrier()       the ranks would no longer call a collective alike
 *   if flag: flush()              the same may be true, in code that is not in this file
 *   if not flag: raise Error      a `raise` may run where it did not
 *   if flag: p = profile()
 *   p.stop()                      a value may now be unbound, None or empty
 *   if other: profile().start()   a profiler is still used, or a trace is still written
 */
#include "patch/guard/hazards.h"

#include "patch/guard/constant_propagation.h"
#include "patch/guard/taint_propagation.h"
#include "patch/guard/unseen_calls.h"
#include "patch/guard/uses.h"
#include "patch/python/calls.h"
#include "patch/python/words.h"

#define TEST_IT "test it for None there, or the flag; or leave the guard out"

enum { MOST_STORES_TRIED = 8, MOST_CALLERS = 3, MOST_NAMES_SUGGESTED = 6 };

/*
 * Definite assignment. A read is safe if a store dominates it (runs first on every path), or if one
 * dominates each dependent store. A store dominates the rest of its block, and of the blocks around
 * that for as long as the other ranks always enter them. Only the first few stores and the last few
 * before the read are tried, which keeps this linear and errs towards "unbound".
 */

static AbstractValue eval_test(AbstractState *state, StatementId clause) {
    if (!state->statements[clause].is_in_slice) {
        return UNKNOWN_VALUE;
    }
    const Node *test = program_facts(state->program, clause)->test;
    return test ? eval_expression(state, (NodeRef){.statement = clause, .node = test})
                : UNKNOWN_VALUE;
}

/** Whether control always goes through the clause when it comes to the clause's statement. */
static bool is_always_entered(AbstractState *state, StatementId clause) {
    const Document *document = state->program->document;
    StatementKind kind = statement_get(document, clause)->kind;
    if (kind == STATEMENT_WITH || kind == STATEMENT_TRY || kind == STATEMENT_FINALLY) {
        return true;
    }
    if (kind != STATEMENT_ELSE && ((kind != STATEMENT_IF && kind != STATEMENT_ELIF) ||
                                   may_be_falsy(eval_test(state, clause)))) {
        return false;
    }
    while ((clause = statement_previous_clause(document, clause)) != MODULE) {
        if (state->statements[clause + 1].is_reachable) {
            return false;
        }
    }
    return true;
}

/** Whether the clause, if it runs, stores in the location in a statement of its own. */
static bool clause_stores(AbstractState *state, const Location *location, StatementId clause) {
    size_t next = location_stores_before(location, clause + 1);
    const Store *store = next < location->stores.count ? location->stores.items[next] : NULL;
    return !state->statements[clause + 1].is_reachable ||
           (store && store->binding == BINDING_ASSIGNMENT &&
            store->target->parent->kind == NODE_ASSIGNMENT &&
            statement_get(state->program->document, store->statement)->parent == clause);
}

/** Whether `clause` is part of an `if` with an `else`, which stores on every way to `reader`. */
static bool all_branches_store(AbstractState *state, const Location *location, StatementId clause,
                               StatementId reader) {
    const Document *document = state->program->document;
    while (statement_previous_clause(document, clause) != MODULE) {
        clause = statement_previous_clause(document, clause);
    }
    if (statement_get(document, clause)->kind != STATEMENT_IF ||
        (reader >= clause && reader < statement_after_clauses(document, clause))) {
        return false;
    }
    for (int tried = 0;
         clause && tried < MOST_STORES_TRIED && clause_stores(state, location, clause); tried++) {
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
static StatementId dominated_block(AbstractState *state, const Store *store, StatementId reader) {
    const Document *document = state->program->document;
    bool binds_for_its_body = store->binding == BINDING_PARAMETER ||
                              (store->binding == BINDING_POSSIBLE &&
                               store->transfer != TRANSFER_WHOLE && !loops_at_least_once(store));
    StatementId block =
        binds_for_its_body ? store->statement : statement_get(document, store->statement)->parent;
    while (is_always_entered(state, block) ||
           all_branches_store(state, store->location, block, reader)) {
        block = statement_get(document, block)->parent;
    }
    return block;
}

/** Whether a store that dominates `block` has run by the time any other function reads it. */
static bool initializes(const Document *document, const Store *store, StatementId block) {
    if (store->kind == LOCATION_VARIABLE) {
        return block == store->location->scope;
    }
    StatementKind kind = statement_get(document, block)->kind;
    return store->is_initial || kind == STATEMENT_CLASS || kind == STATEMENT_MODULE ||
           (kind == STATEMENT_DEF && definition_is_constructor(document, block));
}

static bool dominates(AbstractState *state, const Store *store, NodeRef read) {
    const Document *document = state->program->document;
    if (!state->statements[store->statement].is_reachable || store->binding == BINDING_NO_VALUE ||
        !is_evaluated(state, (NodeRef){.statement = store->statement, .node = store->target})) {
        return false;
    }
    StatementId block = dominated_block(state, store, read.statement);
    bool is_elsewhere = program_function(state->program, read.statement) !=
                        program_function(state->program, store->statement);
    if ((is_elsewhere || store->is_initial) && initializes(document, store, block)) {
        return true;
    }
    bool comes_first = store->statement < read.statement ||
                       (store->target->parent->kind == NODE_NAMED_EXPRESSION &&
                        store->target->end <= read.node->start);
    return comes_first && statement_encloses(document, block, read.statement);
}

/** Whether one of the stores that are tried is sure to have run before the node. */
static bool is_set_before(AbstractState *state, const Location *location, NodeRef ref) {
    size_t before = location_stores_before(location, ref.statement + 1);
    for (size_t i = 0; i < MOST_STORES_TRIED && i < location->stores.count; i++) {
        if (dominates(state, location->stores.items[i], ref) ||
            (i < before && dominates(state, location->stores.items[before - 1 - i], ref))) {
            return true;
        }
    }
    return false;
}

/** The same, or before every call of the node's function. */
static bool is_set_by_then(AbstractState *state, const Location *location, NodeRef ref,
                           int callers_left) {
    if (is_set_before(state, location, ref)) {
        return true;
    }
    StatementId def = program_function(state->program, ref.statement);
    if (def == MODULE || def == location->scope || !callers_left) {
        return false;
    }
    NodeRefs references = definition_references(state->program, def);
    if (!references.count || references.count > MOST_STORES_TRIED) {
        return false;
    }
    VEC_EACH (reference, references) {
        if (!is_set_by_then(state, location, *reference, callers_left - 1)) {
            return false;
        }
    }
    return true;
}

/** Whether the dependent stores only replace a value, so that skipping them unbinds nothing. */
static bool is_only_replaced(AbstractState *state, const Location *location) {
    if (location->stores.count > MOST_STORES_TRIED) {
        return false;
    }
    VEC_EACH (store, location->stores) {
        NodeRef target = {.statement = (*store)->statement, .node = (*store)->target};
        bool is_dependent =
            dependence_of(state->analysis, target) ||
            ((*store)->owner &&
             taint_of(state->analysis, ref_at(target, (*store)->owner)) & TAINT_VALUE);
        if (is_dependent && !is_set_by_then(state, location, target, MOST_CALLERS)) {
            return false;
        }
    }
    return true;
}

/** Whether a `del` of the location may run where it did not. */
static bool may_be_deleted(AbstractState *state, const Location *location) {
    if (map_has(&state->never_deleted, KEY_OF(location->any_version))) {
        return false;
    }
    VEC_EACH (item, location->stores) {
        StatementId id = (*item)->statement;
        if (program_facts(state->program, id)->root->kind == NODE_DELETE &&
            state->statements[id].is_reachable && may_newly_run(state, id)) {
            return true;
        }
    }
    map_add_copy(&state->never_deleted, KEY_OF(location->any_version));
    return false;
}

/** Whether the reachable read of a tracked location may find nothing there on the other ranks. */
static bool read_may_be_unbound(AbstractState *state, NodeRef read, const Location *location) {
    FieldAccess access = {0};
    field_access_read(state->program->document, read.node, &access);
    if (!(version_taint(state->analysis, location->any_version) & TAINT_DEPENDENT_STORE) ||
        access.is_optional ||
        location_version_at(state->program, location, read.statement) != location->any_version) {
        return false;
    }
    if (access.owner && is_table_of_functions(state->program, ref_at(read, access.owner))) {
        return false;
    }
    if (may_be_deleted(state, location)) {
        return true;
    }
    return !is_set_by_then(state, location, read, MOST_CALLERS) &&
           !is_only_replaced(state, location);
}

NodeRefs hazards_find_calls(Program *program, const char *within, Strings functions) {
    Document *document = program->document;
    NodeRefs found = {0};
    VEC_EACH (function, functions) {
        StatementIds mentions = document_mentions(document, statement_extent(document, MODULE),
                                                  dotted_last(str(*function)));
        VEC_EACH (id, mentions) {
            if (!statement_is_in(document, *id, within)) {
                continue;
            }
            const Facts *facts = program_facts(program, *id);
            VEC_EACH (call, facts->calls) {
                const char *dotted = node_dotted(document, (*call)->child);
                if (dotted_ends(dotted ? str(dotted) : call_name(document, *call),
                                str(*function))) {
                    VEC_PUSH(program->arena, found, (NodeRef){.statement = *id, .node = *call});
                }
            }
        }
    }
    return found;
}

static bool find_profilers(Hazards *hazards) {
    OpRun *run = hazards->run;
    Calls found = {0};
    if (hazards->profilers.count &&
        !calls_find(run->document, hazards->profilers, run->within, &found, &run->detail)) {
        return false;
    }
    VEC_EACH (call, found.calls) {
        VEC_PUSH(hazards->program->arena, hazards->analysis.profiler_calls,
                 (NodeRef){.statement = call->statement, .node = call->node});
    }
    return true;
}

/** Whether a value that is no longer what it was can make this use raise. */
static bool can_fail(Use use, unsigned bits) {
    bool changed = bits & IS_CHANGED;
    switch (use) {
    case USE_FIELD_SET:
    case USE_READ:
    case USE_FILLED:
    case USE_RUN:
        return changed && bits & (MAY_BE_NONE | MAY_BE_FALSE | MAY_BE_TRUE | MAY_BE_ZERO);
    case USE_COMPUTED:
    case USE_PASSED:
        return changed && bits & MAY_BE_NONE;
    case USE_TAKEN:
        return changed || bits & IS_RESIZED;
    case USE_OTHER:
        return changed;
    default:
        return false;
    }
}

/** Whether a node of this kind is an expression whose value can come from a location. */
static bool carries_a_value(const Node *node) {
    return node->kind == NODE_CALL || node->kind == NODE_PARENTHESIZED ||
           node->kind == NODE_CONDITIONAL || node->kind == NODE_BOOLEAN ||
           node->kind == NODE_BINARY || node->kind == NODE_NAMED_EXPRESSION;
}

static bool check_use(Hazards *hazards, AbstractState *state, NodeRef ref) {
    OpRun *run = hazards->run;
    Use use = use_of(hazards->program, ref);
    if (use < USE_FIELD_SET || !is_evaluated(state, ref)) {
        return true;
    }
    bool is_method = ref.node->kind == NODE_ATTRIBUTE && reference_call(ref.node) &&
                     !is_tracked(&hazards->analysis, location_if_known(hazards->program, ref)) &&
                     !callees_of(hazards->program, ref).definitions.count;
    if (is_method) {
        return true; // The use of its object is checked.
    }
    AbstractValue value = eval_expression(state, ref);
    bool is_handed_over = use == USE_PASSED && value.items & IS_PROFILER;
    if (value.bits & IS_PROFILER || is_handed_over) {
        return REFUSE(run, ref.node->start, "put this under the flag, or leave the guard out",
                      "the other ranks may still profile: the flag does not keep them from using "
                      "`%s` here",
                      node_summary(run->document, ref.node));
    }
    if (can_fail(use, value.bits)) {
        return REFUSE(run, ref.node->start, TEST_IT,
                      "this use of `%s` may raise where the new condition is false, as its value "
                      "is then another",
                      node_summary(run->document, ref.node));
    }
    return true;
}

static bool check_read(Hazards *hazards, AbstractState *state, NodeRef read) {
    const Location *location = location_if_known(hazards->program, read);
    if (is_tracked(&hazards->analysis, location) && is_evaluated(state, read) &&
        read_may_be_unbound(state, read, location)) {
        return REFUSE(hazards->run, read.node->start, TEST_IT,
                      "%s would be used here even where the new condition kept it from being set",
                      node_summary(hazards->run->document, read.node));
    }
    return true;
}

static bool check_raise(Hazards *hazards, AbstractState *state, StatementId id,
                        const Facts *facts) {
    bool may_be_new = may_newly_run(state, id);
    if (facts->test) {
        AbstractValue test =
            eval_expression(state, (NodeRef){.statement = id, .node = facts->test});
        may_be_new = may_be_falsy(test) && (may_be_new || test.bits & IS_CHANGED);
    }
    return !may_be_new ||
           REFUSE(hazards->run, facts->root->start, "edit it by hand, or leave the guard out",
                  "the flag decides whether this raises, so the other ranks may raise here");
}

static bool check_reachable_statement(Hazards *hazards, AbstractState *state, StatementId id) {
    const Facts *facts = program_facts(hazards->program, id);
    if (hazards->is_rank_guard && facts->exit == EXIT_RAISE &&
        !check_raise(hazards, state, id, facts)) {
        return false;
    }
    VEC_EACH (read, facts->reads) {
        NodeRef ref = {.statement = id, .node = *read};
        if (!check_read(hazards, state, ref) || !check_use(hazards, state, ref)) {
            return false;
        }
    }
    NODE_EACH_WITHIN (node, facts->root) {
        NodeRef ref = {.statement = id, .node = node};
        if (carries_a_value(node) &&
            (!check_read(hazards, state, ref) || !check_use(hazards, state, ref))) {
            return false;
        }
    }
    return true;
}

/** A context manager whose every `yield` is unreachable raises when it is entered. */
static bool check_unreachable_yield(Hazards *hazards, const AbstractState *state, StatementId id) {
    Program *program = hazards->program;
    const Facts *facts = program_facts(program, id);
    StatementId def = program_function(program, id);
    if (!facts->gives.count || facts->gives.items[0]->kind != NODE_YIELD ||
        !state->statements[def].is_entered ||
        !program_is_decorated_with(program, def, "contextmanager asynccontextmanager")) {
        return true;
    }
    const Location *result = location_of_result(program, def);
    VEC_EACH (store, result->stores) {
        if ((*store)->target->kind == NODE_YIELD &&
            state->statements[(*store)->statement].is_reachable) {
            return true;
        }
    }
    return REFUSE(hazards->run, facts->root->start, "yield where the flag is off too",
                  "on the other ranks this context manager would raise, as it would not yield");
}

/** `path and rank == 0` is True, and no longer the path, even on the ranks that are kept. */
static bool check_source_uses(Hazards *hazards, StatementId id) {
    const Facts *facts = program_facts(hazards->program, id);
    VEC_EACH (read, facts->reads) {
        NodeRef ref = {.statement = id, .node = *read};
        if (!(taint_of(&hazards->analysis, ref) & TAINT_SOURCE)) {
            continue;
        }
        while (ref.node->parent->parent && use_of(hazards->program, ref) == USE_NONE) {
            ref.node = ref.node->parent;
        }
        Use use = use_of(hazards->program, ref);
        if (use >= USE_FIELD_SET && taint_of(&hazards->analysis, ref) & TAINT_SOURCE) {
            return REFUSE(
                hazards->run, (*read)->start, "keep the flag apart from this value",
                "the guard would turn `%s` into True or False, but its value is used here",
                node_summary(hazards->run->document, *read));
        }
    }
    return true;
}

static bool is_reachable(AbstractState *state, NodeRef ref) {
    const StatementState *statement = &state->statements[ref.statement];
    return !statement->is_in_slice || (statement->is_reachable && is_evaluated(state, ref));
}

static bool check_writers(Hazards *hazards, AbstractState *state) {
    VEC_EACH (call, hazards->writer_calls) {
        if (is_reachable(state, *call)) {
            return REFUSE(hazards->run, call->node->start,
                          "put this under the flag, or leave the guard out",
                          "the other ranks may still write a trace: the flag does not keep them "
                          "from this call");
        }
        VEC_PUSH(hazards->program->arena, hazards->guarded, *call);
    }
    return true;
}

/** Lists the calls that start a profiler, and that the other ranks do not reach. */
static void list_guarded(Hazards *hazards, AbstractState *state, StatementId id) {
    const Facts *facts = program_facts(hazards->program, id);
    bool enters = statement_get(hazards->run->document, id)->kind == STATEMENT_WITH;
    VEC_EACH (read, facts->reads) {
        NodeRef ref = {.statement = id, .node = *read};
        const Node *user = (*read)->parent;
        bool starts =
            user->kind == NODE_ATTRIBUTE
                ? str_among(node_last_name(hazards->run->document, user), "start __enter__")
                : enters;
        if (starts && taint_of(&hazards->analysis, ref) && !is_reachable(state, ref)) {
            VEC_PUSH(hazards->program->arena, hazards->guarded, ref);
        }
    }
}

static bool check_other_ranks(Hazards *hazards) {
    AbstractState state = constants_propagate(&hazards->analysis);
    VEC_EACH (id, state.slice) {
        if (state.statements[*id].is_reachable &&
            !check_reachable_statement(hazards, &state, *id)) {
            return false;
        }
        if (!hazards->is_rank_guard) {
            continue;
        }
        if (!check_source_uses(hazards, *id) || (!state.statements[*id].is_reachable &&
                                                 !check_unreachable_yield(hazards, &state, *id))) {
            return false;
        }
        list_guarded(hazards, &state, *id);
    }
    VEC_EACH (call, hazards->analysis.profiler_calls) {
        if (!is_reachable(&state, *call)) {
            VEC_PUSH(hazards->program->arena, hazards->guarded, *call);
        }
    }
    return check_writers(hazards, &state);
}

/** Refuses if a site's function can read its variables without naming them. */
static bool check_reflection(Hazards *hazards) {
    static const char *const FUNCTIONS[] = {"locals", "eval", "exec"};
    Document *document = hazards->run->document;
    StatementId checked = MODULE;
    VEC_EACH (site, hazards->sites) {
        for (size_t i = 0; site->function != checked && i < COUNT_OF(FUNCTIONS); i++) {
            StatementIds mentions = document_mentions(
                document, statement_extent(document, site->function), str(FUNCTIONS[i]));
            VEC_EACH (id, mentions) {
                const Facts *facts = program_facts(hazards->program, *id);
                VEC_EACH (call, facts->calls) {
                    if (str_is(node_text(document, (*call)->child), FUNCTIONS[i])) {
                        return REFUSE(
                            hazards->run, (*call)->start, "edit it by hand, or leave the guard out",
                            "`%s` can read the flag in ways that cannot be followed", FUNCTIONS[i]);
                    }
                }
            }
        }
        checked = site->function;
    }
    return true;
}

static bool check_collectives(Hazards *hazards) {
    const TaintAnalysis *analysis = &hazards->analysis;
    if (hazards->program->failed || !analysis->collective.node) {
        return !hazards->program->failed;
    }
    return REFUSE(hazards->run, analysis->collective.node->start,
                  "move the collective out of the guarded code, or leave the guard out",
                  "the ranks would no longer reach the collective `%s` alike, and the job "
                  "could hang",
                  analysis->collective_name);
}

/** The callers in other modules would skip whatever comes next, on some ranks only. */
static bool check_raise_to_outside(Hazards *hazards) {
    StatementId id = hazards->analysis.raise_to_outside;
    return id == MODULE ||
           REFUSE(hazards->run, statement_get(hazards->run->document, id)->start,
                  "edit it by hand, or leave the guard out",
                  "only some ranks would raise here, and the others could hang in their next "
                  "collective");
}

/** The name without the `__enter__` that stands for a `with`. */
static const char *name_to_vouch_for(Arena *arena, const UnseenCall *call) {
    Str name = str(call->name);
    name.len -= str_ends(name, ".__enter__") ? strlen(".__enter__") : 0;
    return str_copy(arena, name);
}

/** Under a plain condition, only a call that has the last name of a collective is in doubt. */
static bool is_in_doubt(const Hazards *hazards, const UnseenCall *call) {
    return hazards->is_rank_guard ||
           map_has(&hazards->analysis.collective_names,
                   node_last_name(hazards->run->document, call->callee.node));
}

static bool check_unseen_calls(Hazards *hazards) {
    OpRun *run = hazards->run;
    Strings names = value_strings(run->arena, run->arguments, "harmless");
    UnseenCalls unseen =
        unseen_calls_find(hazards->program, hazards->analysis.affected, names, hazards->profilers);
    const UnseenCall *first = NULL;
    Map listed = {.arena = hazards->program->arena};
    VEC_EACH (call, unseen) {
        if (!is_in_doubt(hazards, call)) {
            continue;
        }
        first = first ? first : call;
        const char *name = call->name ? name_to_vouch_for(run->arena, call) : NULL;
        if (name && !map_has(&listed, str(name)) && listed.keys.count < MOST_NAMES_SUGGESTED) {
            map_add(&listed, str(name));
            VEC_PUSH(run->arena, names, name);
        }
    }
    if (!first) {
        return true;
    }
    const char *option = value_text(run->arguments, "vouch-with");
    const char *help =
        first->name
            ? format(run->arena,
                     "if no other rank takes part in %s, say so with %s%s; or leave the "
                     "guard out",
                     listed.keys.count > 1 ? "any of these" : "it",
                     option ? option : "the key harmless: ", strings_join(run->arena, names, ","))
            : "give the function a name, or leave the guard out";
    return REFUSE(run, first->callee.node->start, help,
                  "the ranks would no longer call `%s` alike, and the guard cannot see its code; "
                  "if it holds a collective, the job would hang",
                  node_summary(run->document, first->callee.node));
}

bool hazards_check(Hazards *hazards) {
    OpRun *run = hazards->run;
    Program *program = hazards->program;
    TaintAnalysis *analysis = &hazards->analysis;
    *analysis = (TaintAnalysis){
        .program = program,
        .collectives = value_strings(program->arena, run->arguments, "collectives"),
    };
    bool builds_under_an_if = hazards->sites.count && hazards->sites.items[0].is_if;
    if (!hazards->is_rank_guard && !builds_under_an_if && !analysis->collectives.count) {
        return true;
    }
    VEC_EACH (site, hazards->sites) {
        VEC_PUSH(program->arena, analysis->sources,
                 (NodeRef){.statement = site->statement, .node = site->value});
    }
    if (!find_profilers(hazards) || (hazards->is_rank_guard && !check_reflection(hazards))) {
        return false;
    }
    taint_propagate(analysis);
    bool needs_off_run = hazards->is_rank_guard || builds_under_an_if;
    if (!check_collectives(hazards) || (needs_off_run && !check_other_ranks(hazards))) {
        return false;
    }
    // A step that names no collectives is for code whose ranks do not wait for each other.
    return !analysis->collectives.count ||
           (check_raise_to_outside(hazards) && check_unseen_calls(hazards));
}
