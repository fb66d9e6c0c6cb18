/*
 * The state of the taint analysis: how to read it for an expression, how to add to it, and which
 * calls are sinks. taint_propagation.c decides when. If `flag` has TAINT_VALUE:
 *
 *   n = int(flag) + 1      TAINT_VALUE: it may be another value
 *   both = [flag, 1]       TAINT_CONTENTS: the list is always made, but its items may differ
 *   state = {"on": flag}   TAINT_FIELDS: `state["on"]` may differ, and `state["size"]` may not
 *   if flag: return        the `return` gets DEPENDS_ON_TEST, and so does the rest of the function
 *   dist.barrier(n)        a sink, if `barrier` is listed as a collective
 */
#include "patch/guard/taint.h"

#include "patch/python/words.h"

#include <assert.h>

/** The taint of something computed from a value with this taint. */
static Taint derived(Taint taint) {
    return taint & TAINT_CHANGED ? TAINT_VALUE | TAINT_TRACKED : 0;
}

/** The same for an item of that value, which also stays tracked. */
static Taint taken_out(Taint taint) {
    return derived(taint) | (taint & TAINT_TRACKED);
}

/** Whether the expression can only be True or False, by its form. */
static bool expression_is_bool(const Document *document, const Node *node) {
    node = node_ungroup(node);
    switch (node->kind) {
    case NODE_TRUE:
    case NODE_FALSE:
    case NODE_NOT:
    case NODE_COMPARISON:
        return true;
    case NODE_CALL:
        return str_is(node_text(document, node->child), "bool");
    case NODE_BOOLEAN:
        // The true value of `a and b` is always that of `b`.
        return expression_is_bool(document, right_operand(node)) &&
               (node_is_and(document, node) || expression_is_bool(document, node->child));
    default:
        return false;
    }
}

bool source_is_bool(const Document *document, const Node *source) {
    const Node *outer = source;
    while (outer->parent->kind == NODE_PARENTHESIZED) {
        outer = outer->parent;
    }
    return outer->parent->kind != NODE_ASSIGNMENT || expression_is_bool(document, source);
}

static Taint taint_of_location(const TaintAnalysis *analysis, NodeRef ref) {
    const Location *location = location_if_known(analysis->program, ref);
    if (!is_tracked(analysis, location)) {
        return 0;
    }
    VersionId version = location_version_at(analysis->program, location, ref.statement);
    Taint taint = version_taint(analysis, version) & TAINT_CARRIED;
    // The object can be changed in place whichever store put it there.
    Taint of_location = version_taint(analysis, location->any_version);
    if (of_location & TAINT_DEPENDENT_MUTATION) {
        taint |= TAINT_CONTENTS;
    }
    return taint | (of_location & TAINT_FIELDS) | TAINT_TRACKED;
}

static Taint taint_of_results(const TaintAnalysis *analysis, Callees callees) {
    Taint taint = 0;
    VEC_EACH (definition, callees.definitions) {
        const Location *result = location_of_result_if_known(analysis->program, *definition);
        taint |= result ? version_taint(analysis, result->any_version) & TAINT_CARRIED : 0;
    }
    return taint;
}

/** A property has the taint of its result. So has a function that is passed on to be called. */
static Taint taint_of_reference(const TaintAnalysis *analysis, NodeRef ref) {
    Str name = node_last_name(analysis->program->document, ref.node);
    if (!map_has(&analysis->program->location_names, name) ||
        reference_invocation(analysis->program, ref)) {
        return 0;
    }
    Callees callees = callees_of(analysis->program, ref);
    Taint taint = taint_of_results(analysis, callees);
    bool is_called_elsewhere =
        taint && callees.definitions.count == 1 &&
        reference_is_aliased(analysis->program, ref, callees.definitions.items[0]);
    return is_called_elsewhere ? 0 : taint;
}

/** Whether the expression can only be a dict that the file writes out. */
static bool is_own_dict(Program *program, NodeRef ref) {
    const Location *location = location_of(program, ref);
    if (!location || location->stores.count != 1) {
        return false;
    }
    const Store *store = location->stores.items[0];
    return store->value && store->value->kind == NODE_DICTIONARY &&
           store->transfer == TRANSFER_WHOLE;
}

static Taint taint_of_field(const TaintAnalysis *analysis, NodeRef ref, FieldAccess access) {
    Taint owner = taint_of(analysis, ref_at(ref, access.owner));
    Taint of_field = taint_of_location(analysis, ref);
    if (of_field && !(owner & TAINT_CHANGED) &&
        is_own_dict(analysis->program, ref_at(ref, access.owner))) {
        // A tainted store in this dict would have tainted the dict, so it was in another object.
        of_field &= TAINT_TRACKED;
    }
    Taint taint = of_field | derived(owner & ~TAINT_FIELDS);
    return access.fallback ? taint | taint_of(analysis, ref_at(ref, access.fallback)) : taint;
}

static Taint taint_of_children(const TaintAnalysis *analysis, NodeRef ref) {
    Taint taint = 0;
    NODE_EACH_CHILD (child, ref.node) {
        if (child->role != ROLE_NAME && child->kind != NODE_TYPE) {
            taint |= taint_of(analysis, ref_at(ref, child));
        }
    }
    return taint;
}

static Taint taint_of_arguments(const TaintAnalysis *analysis, NodeRef call) {
    return taint_of(analysis, ref_at(call, node_part(call.node, ROLE_ARGUMENTS)));
}

/** The taint of a container or a record, from those of its parts. */
static Taint taint_of_container(const TaintAnalysis *analysis, NodeRef parts) {
    Taint taint = 0;
    NODE_EACH_CHILD (part, parts.node) {
        Str name;
        bool is_field = part->kind == NODE_KEYWORD_ARGUMENT ||
                        (part->kind == NODE_PAIR &&
                         field_name_read(analysis->program->document, part->child, &name));
        Taint inner = taint_of(analysis, ref_at(parts, part));
        if (inner & TAINT_CHANGED) {
            taint |= is_field ? TAINT_FIELDS : TAINT_CONTENTS;
        }
        taint |= inner & TAINT_TRACKED;
    }
    return taint;
}

static Taint taint_of_call(const TaintAnalysis *analysis, NodeRef call) {
    Program *program = analysis->program;
    NodeRef callee = call_callee(program, call);
    Callees callees = callees_of(program, callee);
    Taint taint = taint_of_results(analysis, callees);
    if (is_profiler_call(analysis, call.node)) {
        taint |= TAINT_TRACKED;
    }
    if (call_makes_record(program, call)) {
        return taint |
               taint_of_container(analysis, ref_at(call, node_part(call.node, ROLE_ARGUMENTS)));
    }
    const Node *receiver = node_receiver(callee.node);
    taint |= derived(receiver ? taint_of_location(analysis, callee) : taint_of(analysis, callee));
    Taint of_receiver = receiver ? taint_of(analysis, ref_at(call, receiver)) : 0;
    if (callees.is_certain) {
        return taint | derived(of_receiver & TAINT_VALUE);
    }
    return taint | taken_out(of_receiver | taint_of_arguments(analysis, call));
}

/** The taint of `a or b`, `a and b` or `a if test else b`. */
static Taint taint_of_choice(const TaintAnalysis *analysis, NodeRef choice) {
    const Node *node = choice.node;
    Taint taint = 0;
    NODE_EACH_CHILD (child, node) {
        Taint inner = taint_of(analysis, ref_at(choice, child));
        // The left of an `and` is the result only when it is false, which the guard keeps.
        bool only_decides =
            node->kind == NODE_CONDITIONAL
                ? child == conditional_test(node)
                : child == node->child && node_is_and(analysis->program->document, node);
        taint |= (only_decides ? inner & ~TAINT_SOURCE : inner) | derived(inner);
    }
    return taint;
}

Taint taint_of(const TaintAnalysis *analysis, NodeRef ref) {
    const Document *document = analysis->program->document;
    const Node *node = ref.node;
    FieldAccess access;
    if (is_source(analysis, node)) {
        return TAINT_VALUE | TAINT_TRACKED | (source_is_bool(document, node) ? 0 : TAINT_SOURCE);
    }
    if (field_access_read(document, node, &access)) {
        Taint taint = taint_of_field(analysis, ref, access);
        return node->kind == NODE_ATTRIBUTE ? taint | taint_of_reference(analysis, ref) : taint;
    }
    if (node_is_sequence(node) || node->kind == NODE_DICTIONARY) {
        return taint_of_container(analysis, ref);
    }
    switch (node->kind) {
    case NODE_IDENTIFIER:
        return taint_of_location(analysis, ref) | taint_of_reference(analysis, ref);
    case NODE_CALL:
        return taint_of_call(analysis, ref);
    case NODE_PARENTHESIZED:
    case NODE_NAMED_EXPRESSION:
    case NODE_AWAIT:
    case NODE_KEYWORD_ARGUMENT:
    case NODE_ARGUMENT_LIST:
        return taint_of_children(analysis, ref);
    case NODE_BOOLEAN:
    case NODE_CONDITIONAL:
        return taint_of_choice(analysis, ref);
    case NODE_NOT:
    case NODE_COMPARISON:
    case NODE_STRING:
        return derived(taint_of_children(analysis, ref));
    default:
        return taken_out(taint_of_children(analysis, ref));
    }
}

/** Whether `outer` evaluates its child `inner` only if something that may differ says so. */
static bool has_tainted_test(const TaintAnalysis *analysis, NodeRef outer, const Node *inner) {
    const Node *node = outer.node;
    const Node *test = NULL;
    if (node->kind == NODE_BOOLEAN || node->kind == NODE_ASSERT) {
        test = node->child;
    } else if (node->kind == NODE_CONDITIONAL) {
        test = conditional_test(node);
    } else if (node_is_comprehension(node)) {
        // Each clause decides on those after it, and all of them on the first child.
        for (const Node *clause = first_clause(node); clause && clause != inner;
             clause = clause->next) {
            if (taint_of(analysis, ref_at(outer, clause)) & TAINT_CHANGED) {
                return true;
            }
        }
    }
    return test && test != inner && taint_of(analysis, ref_at(outer, test)) & TAINT_CHANGED;
}

Dependence dependence_of(const TaintAnalysis *analysis, NodeRef ref) {
    Dependence dependence = analysis->statements[ref.statement].dependence;
    for (const Node *node = ref.node; node->parent && !(dependence & DEPENDS_ON_TEST);
         node = node->parent) {
        if (has_tainted_test(analysis, ref_at(ref, node->parent), node)) {
            dependence |= DEPENDS_ON_TEST;
        }
    }
    return dependence;
}

void taint_enqueue(TaintAnalysis *analysis, StatementId id) {
    assert(id != MODULE);
    if (!analysis->statements[id].is_queued) {
        analysis->statements[id].is_queued = true;
        VEC_PUSH(analysis->program->arena, analysis->queue, id);
    }
}

static void queue_all(TaintAnalysis *analysis, StatementIds ids) {
    VEC_EACH (id, ids) {
        taint_enqueue(analysis, *id);
    }
}

/** Returns whether any of the taint is new to the version. */
static bool add_taint(TaintAnalysis *analysis, VersionId version, Taint taint) {
    if (!(taint & ~version_taint(analysis, version))) {
        return false;
    }
    while (analysis->taint.count <= version) {
        VEC_PUSH(analysis->program->arena, analysis->taint, 0);
    }
    analysis->taint.items[version] |= taint;
    return true;
}

void taint_add_to_location(TaintAnalysis *analysis, Location *location, Taint taint) {
    if (add_taint(analysis, location->any_version, taint | TAINT_TRACKED)) {
        queue_all(analysis, location_readers(analysis->program, location));
    }
}

void taint_add_to_store(TaintAnalysis *analysis, const Store *store, Taint taint,
                        bool is_dependent) {
    Location *location =
        store && (taint || is_dependent) ? location_of_store(analysis->program, store) : NULL;
    if (!location) {
        return;
    }
    if (store->location && add_taint(analysis, store->version, taint)) {
        queue_all(analysis, store_readers(analysis->program, store));
    }
    // A read that only this store can reach runs just when the store did, so it sees no change.
    taint_add_to_location(analysis, location,
                          is_dependent ? taint | TAINT_VALUE | TAINT_DEPENDENT_STORE : taint);
}

/** Covers the statements from `from` up to `to`, but not the bodies of the defs among them. */
static void make_range_dependent(TaintAnalysis *analysis, StatementId from, StatementId to,
                                 Dependence dependence) {
    for (StatementId id = from; id < to;) {
        const Statement *statement = statement_get(analysis->program->document, id);
        // If a statement had this dependence already, so had its body.
        bool is_new = dependence & ~analysis->statements[id].dependence;
        if (is_new) {
            analysis->statements[id].dependence |= dependence;
            taint_enqueue(analysis, id);
        }
        id = is_new && statement->kind != STATEMENT_DEF ? id + 1 : statement->after;
    }
}

static void make_body_dependent(TaintAnalysis *analysis, StatementId header,
                                Dependence dependence) {
    make_range_dependent(analysis, header + 1,
                         statement_get(analysis->program->document, header)->after, dependence);
}

/** Covers the `elif`, `else` and `except` clauses after a clause. A `finally` always runs. */
static void make_later_clauses_dependent(TaintAnalysis *analysis, StatementId clause) {
    const Document *document = analysis->program->document;
    while ((clause = statement_continuation(document, clause)) != MODULE &&
           statement_get(document, clause)->kind != STATEMENT_FINALLY &&
           !(analysis->statements[clause].dependence & DEPENDS_ON_TEST)) {
        make_range_dependent(analysis, clause, statement_get(document, clause)->after,
                             DEPENDS_ON_TEST);
    }
}

void dependence_add_to_branches(TaintAnalysis *analysis, StatementId header) {
    const Document *document = analysis->program->document;
    const Statement *statement = statement_get(document, header);
    if (statement->kind == STATEMENT_CASE) {
        make_body_dependent(analysis, statement->parent, DEPENDS_ON_TEST);
    } else if (statement->kind == STATEMENT_WHILE) {
        make_range_dependent(analysis, header, statement->after,
                             DEPENDS_ON_TEST); // Its test is repeated.
    } else if (statement->kind != STATEMENT_TRY) {
        make_body_dependent(analysis, header, DEPENDS_ON_TEST);
    }
    make_later_clauses_dependent(analysis, header);
}

/** Covers what comes after statement `id` in its block. Each statement is passed only once. */
static void make_rest_of_block_dependent(TaintAnalysis *analysis, StatementId id) {
    const Document *document = analysis->program->document;
    StatementId end = statement_get(document, statement_get(document, id)->parent)->after;
    for (id = statement_after_clauses(document, id);
         id < end && !analysis->statements[id].rest_is_dependent;
         id = statement_get(document, id)->after) {
        analysis->statements[id].rest_is_dependent = true;
        make_range_dependent(analysis, id, statement_get(document, id)->after, DEPENDS_ON_TEST);
    }
}

static void note_raise(TaintAnalysis *analysis, StatementId id, Dependence dependence) {
    StatementId def = program_function(analysis->program, id);
    if (def == MODULE || !(dependence & ~analysis->statements[def].raises)) {
        return;
    }
    analysis->statements[def].raises |= dependence;
    NodeRefs references = definition_references(analysis->program, def);
    if (!references.count && dependence & DEPENDS_ON_TEST) {
        analysis->raise_to_outside = id;
    }
    VEC_EACH (reference, references) {
        taint_enqueue(analysis, reference->statement);
    }
}

void dependence_add_past_exit(TaintAnalysis *analysis, StatementId id, Exit exit,
                              Dependence dependence) {
    const Document *document = analysis->program->document;
    StatementId def = program_function(analysis->program, id);
    if (exit == EXIT_RAISE) {
        note_raise(analysis, id, dependence);
    }
    if (!(dependence & DEPENDS_ON_TEST)) {
        return; // Once its function is called, the exit is taken just as it was before.
    }
    if (exit == EXIT_RAISE && statement_get(document, id)->kind > STATEMENT_CLASS) {
        // The kinds after CLASS are the headers of control flow. A call there raised before the
        // body.
        dependence_add_to_branches(analysis, id);
    }
    StatementId left =
        exit == EXIT_BREAK || exit == EXIT_CONTINUE ? statement_loop(document, id) : def;
    for (; id != left; id = statement_get(document, id)->parent) {
        make_rest_of_block_dependent(analysis, id);
        StatementId block = statement_get(document, id)->parent;
        StatementKind kind = statement_get(document, block)->kind;
        bool ends_a_loop =
            (kind == STATEMENT_FOR || kind == STATEMENT_WHILE) && exit != EXIT_CONTINUE;
        if (ends_a_loop || kind == STATEMENT_TRY) {
            dependence_add_to_branches(analysis, block);
        }
    }
}

static void make_function_dependent(TaintAnalysis *analysis, StatementId def, Reached reached) {
    StatementTaint *function = &analysis->statements[def];
    function->is_called_indirectly |= reached != REACHED_BY_NAME;
    if (!function->has_dependent_call) {
        function->has_dependent_call = true;
        make_body_dependent(analysis, def, DEPENDS_ON_CALL);
        // A decorator of this file may have wrapped it in anything.
        make_range_dependent(analysis, definition_first_decorator(analysis->program->document, def),
                             def, DEPENDS_ON_CALL);
    }
    if (reached == REACHED_WITH_CHANGED_ARGUMENTS && !function->gets_changed_arguments) {
        function->gets_changed_arguments = true;
        Stores stores = stores_in(analysis->program, def);
        VEC_EACH (store, stores) {
            if (store->binding == BINDING_PARAMETER && !str_among(store->name, "self cls")) {
                taint_add_to_store(analysis, store, TAINT_VALUE, false);
            }
        }
    }
}

void dependence_add_to_definition(TaintAnalysis *analysis, StatementId definition,
                                  Reached reached) {
    if (statement_get(analysis->program->document, definition)->kind == STATEMENT_DEF) {
        make_function_dependent(analysis, definition, reached);
        return;
    }
    StatementIds methods = callgraph_special_methods(&analysis->program->graph, definition);
    VEC_EACH (method, methods) {
        make_function_dependent(analysis, *method, reached);
    }
}

/** The collective that the dotted `name` ends with; else NULL. */
static const char *find_ending(const TaintAnalysis *analysis, Str name) {
    if (!map_has(&analysis->collective_names, dotted_last(name))) {
        return NULL;
    }
    VEC_EACH (function, analysis->collectives) {
        if (dotted_ends(name, str(*function))) {
            return *function;
        }
    }
    return NULL;
}

/** The same, for a chain whose first name was imported as something else. */
static const char *find_imported(TaintAnalysis *analysis, NodeRef ref, const char *dotted) {
    Program *program = analysis->program;
    const Location *root = location_of(program, ref_at(ref, node_chain_root(ref.node)));
    if (!root) {
        return NULL;
    }
    VEC_EACH (store, root->stores) {
        const Facts *facts = program_facts(program, (*store)->statement);
        VEC_EACH (binding, facts->binds) {
            if (binding->target == (*store)->target && binding->path) {
                const char *path =
                    format(program->arena, "%s%s", binding->path, dotted + root->name.len);
                const char *found = find_ending(analysis, str(path));
                if (found) {
                    return found;
                }
            }
        }
    }
    return NULL;
}

static const char *find_collective(TaintAnalysis *analysis, NodeRef ref) {
    Program *program = analysis->program;
    const char *dotted = node_dotted(program->document, ref.node);
    FieldAccess access;
    if (field_access_read(program->document, ref.node, &access)) {
        if (!map_has(&analysis->collective_names, access.name)) {
            return NULL;
        }
        const char *found = find_ending(analysis, dotted ? str(dotted) : access.name);
        return found || !dotted ? found : find_imported(analysis, ref, dotted);
    }
    if (ref.node->kind != NODE_IDENTIFIER) {
        return NULL;
    }
    const char *found = find_ending(analysis, str(dotted));
    if (found && !reference_call(ref.node)) {
        // A variable that is merely named `broadcast` is no sink. Its value is judged instead.
        const Location *location = location_of(program, ref);
        return location && location_is_imported(location) ? found : NULL;
    }
    return found ? found : find_imported(analysis, ref, dotted);
}

void taint_check_sink(TaintAnalysis *analysis, NodeRef ref) {
    if (!analysis->collective.node) {
        ref.node = node_ungroup(ref.node);
        analysis->collective_name = find_collective(analysis, ref);
        analysis->collective = analysis->collective_name ? ref : (NodeRef){0};
    }
}
