/*
 * Searches backwards from the guarded code for an earlier test of the rank. To keep rank 0:
 *
 *   if rank != 1: return            found: the guard would leave no rank to profile
 *   if rank > 3: return             passed over: its numbers show that rank 0 gets through
 *   if rank == 0: path = None       found: rank 0 would lose what the flag is made from
 *   path = f"trace-{rank}.json"     passed over: text is truthy on every rank
 *
 * The search is a worklist of questions, and the answer to one may ask others. Code is reached
 * through the tests around it, past the exits before it, and from the callers of its function. A
 * value comes from the stores of the locations that it reads, and from the tests around those. A
 * store that may overwrite a useful value must be under no test that could send a kept rank to it.
 *
 * Each node, statement and location is asked about once, over all calls, so the whole is linear.
 */
#include "patch/guard/rank_dependence.h"

#include <assert.h>

typedef enum {
    ASK_VALUE,
    ASK_LOCATION,
    ASK_ALIASES, ///< What is put into a container through the locations that it is handed to.
    ASK_TESTS_AROUND,
    ASK_TESTS_AROUND_EXIT,  ///< Here the tests must keep control out.
    ASK_TESTS_AROUND_CALLS, ///< Any test of the rank counts, around any call that leads to a def.
    ASK_CALLERS,
} QuestionKind;

/** What the kept ranks need of a value. */
typedef enum { NEEDS_UNKNOWN, NEEDS_TRUE, NEEDS_FALSE } Need;

typedef struct Question {
    QuestionKind kind;
    Need need;
    NodeRef ref;
    Location *location;
    NodeRef test; ///< The first test or value on the way to this question.
} Question;

static void ask(RankDependence *search, Question question) {
    uintptr_t key[] = {question.kind, question.need, question.ref.statement,
                       (uintptr_t)question.ref.node, (uintptr_t)question.location};
    search->seen.arena = search->program->arena;
    size_t known = search->seen.keys.count;
    if (map_add_copy(&search->seen, KEY_OF(key)) == known) {
        VEC_PUSH(search->program->arena, search->questions, question);
    }
}

static bool is_skipped(const RankDependence *search, const Node *node) {
    return map_has(&search->skipped, KEY_OF(node));
}

void rank_dependence_skip(RankDependence *search, const Node *node) {
    search->skipped.arena = search->program->arena;
    map_add_copy(&search->skipped, KEY_OF(node));
}

static void ask_value(RankDependence *search, NodeRef value, NodeRef test) {
    if (is_skipped(search, value.node)) {
        return;
    }
    ask(search, (Question){.kind = ASK_VALUE, .ref = value, .test = test.node ? test : value});
}

static void ask_location(RankDependence *search, Location *location, Question from) {
    if (location && !location_is_imported(location)) {
        ask(search,
            (Question){
                .kind = ASK_LOCATION, .need = from.need, .location = location, .test = from.test});
    }
}

/** As in `8000 + rank`, which is true on every rank. */
static bool adds_to_a_positive_number(const Document *document, const Node *node) {
    if (node->kind != NODE_BINARY || !str_is(node_operator_after(document, node->child), "+")) {
        return false;
    }
    int64_t number;
    return (str_to_int(node_text(document, node->child), &number) ||
            str_to_int(node_text(document, right_operand(node)), &number)) &&
           number > 0;
}

/** Asks about the parts of a test that must come out as `truth`, but those that surely do. */
static void ask_test(RankDependence *search, NodeRef ref, bool truth, NodeRef test) {
    const Node *node = node_ungroup(ref.node);
    if (is_skipped(search, node) || rank_test_gives(search->spec, node, truth)) {
        return;
    }
    if (node->kind == NODE_NOT) {
        ask_test(search, ref_at(ref, node->child), !truth, test);
    } else if (node->kind == NODE_BOOLEAN) {
        ask_test(search, ref_at(ref, node->child), truth, test);
        ask_test(search, ref_at(ref, right_operand(node)), truth, test);
    } else if (node->kind == NODE_CALL &&
               str_is(node_text(search->program->document, node->child), "bool") &&
               call_argument(node, 0)) {
        ask_test(search, ref_at(ref, call_argument(node, 0)), truth, test);
    } else if (!adds_to_a_positive_number(search->program->document, node)) {
        ref.node = node;
        ask(search, (Question){.kind = ASK_VALUE,
                               .need = truth ? NEEDS_TRUE : NEEDS_FALSE,
                               .ref = ref,
                               .test = test.node ? test : ref});
    }
}

static bool builds_text(const Document *document, const Node *node) {
    if (node->kind == NODE_CALL) {
        return str_among(call_name(document, node), "str repr format join");
    }
    if (node->kind == NODE_BINARY) {
        return builds_text(document, node->child) || builds_text(document, right_operand(node));
    }
    return node->kind == NODE_STRING || node->kind == NODE_CONCATENATED_STRING;
}

/** Returns whether the reference surely stands for defs or classes of this file. */
static bool ask_results(RankDependence *search, NodeRef reference, Question from) {
    Callees callees = callees_of(search->program, reference);
    VEC_EACH (definition, callees.definitions) {
        if (statement_get(search->program->document, *definition)->kind == STATEMENT_DEF) {
            ask_location(search, location_of_result(search->program, *definition), from);
        }
    }
    return callees.is_certain;
}

static void answer_value(RankDependence *search, Question question) {
    Program *program = search->program;
    NodeRef ref = question.ref;
    const Node *node = ref.node;
    FieldAccess access;
    bool is_key = node->parent->kind == NODE_SUBSCRIPT || node->parent->kind == NODE_ARGUMENT_LIST;
    if ((node->kind != NODE_STRING || is_key) && rank_resembles(search->spec, node)) {
        search->rank = ref;
        search->test = question.test;
    } else if (node->kind == NODE_IDENTIFIER || node->kind == NODE_ATTRIBUTE) {
        bool is_external =
            field_access_read(program->document, node, &access) &&
            infer_class(program, ref_at(ref, access.owner)).kind == CLASS_OTHER_MODULE;
        if (!node_is_self(program->document, node) && !ask_results(search, ref, question) &&
            !is_external) {
            ask_location(search, location_of(program, ref), question);
        }
    } else if (!builds_text(program->document, node)) {
        if (field_access_read(program->document, node, &access)) {
            ask_location(search, location_of(program, ref), question);
        }
        if (node->kind == NODE_CALL && call_receiver(node)) {
            ask_value(search, ref_at(ref, call_receiver(node)), question.test);
        }
        // A def of this file uses its arguments only if its result leads to its parameters.
        bool is_ours =
            node->kind == NODE_CALL && ask_results(search, ref_at(ref, node->child), question);
        NODE_EACH_CHILD (child, node) {
            bool is_method = child->role == ROLE_FUNCTION && child->kind == NODE_ATTRIBUTE &&
                             !rank_resembles(search->spec, child);
            if (child->role != ROLE_NAME && !is_method &&
                !(is_ours && child->role == ROLE_ARGUMENTS)) {
                ask_value(search, ref_at(ref, child), question.test);
            }
        }
    }
}

/** Asks about the tests around a statement, whichever way they send the kept ranks. */
static void ask_any_tests_around(RankDependence *search, StatementId id, NodeRef test) {
    ask(search, (Question){.kind = ASK_TESTS_AROUND, .ref = {.statement = id}, .test = test});
    ask(search, (Question){.kind = ASK_TESTS_AROUND_EXIT, .ref = {.statement = id}, .test = test});
}

static void ask_tests_around_calls(RankDependence *search, StatementId def, NodeRef test) {
    if (def != MODULE) {
        ask(search,
            (Question){.kind = ASK_TESTS_AROUND_CALLS, .ref = {.statement = def}, .test = test});
    }
}

/** Asks which ranks get to a store that may overwrite a useful value, as `path = None` does. */
static void ask_overwrite(RankDependence *search, const Location *location, StatementId id,
                          NodeRef test) {
    ask_any_tests_around(search, id, test);
    StatementId def = program_function(search->program, id);
    bool outlives_the_call = def != MODULE && location->scope < def;
    if (outlives_the_call && !definition_is_constructor(search->program->document, def)) {
        ask_tests_around_calls(search, def, test);
    }
}

/** Whether the origin is a constant of the other truth than is needed. */
static bool fails_need(const Document *document, const Origin *origin, Need need) {
    const char *failing = need == NEEDS_TRUE ? "None False 0 '' \"\" [] {} () set()" : "True 1";
    return need != NEEDS_UNKNOWN && origin->kind == ORIGIN_VALUE &&
           str_among(node_text(document, origin->ref.node), failing);
}

/** Whether the origin adds an item to a container that is needed to have one. */
static bool fills(const Document *document, const Origin *origin, Need need) {
    const Node *call = origin->ref.node->parent;
    return need == NEEDS_TRUE && origin->kind == ORIGIN_INSERTED && call->kind == NODE_CALL &&
           method_has_effect(call_name(document, call), METHOD_ONLY_GROWS);
}

/**
 * Asks about the tests around each origin. The kept ranks must get to the only useful one, and past
 * all others.
 */
static void ask_tests_around_origins(RankDependence *search, Question question) {
    const Document *document = search->program->document;
    const Origins *origins = origins_of(search->program, question.location);
    size_t useful = !origins->is_complete;
    VEC_EACH (origin, origins->list) {
        useful += !fails_need(document, origin, question.need);
    }
    VEC_EACH (origin, origins->list) {
        StatementId id = origin->ref.statement;
        bool is_insertion = origin->kind == ORIGIN_INSERTED;
        if (question.kind == ASK_ALIASES && !is_insertion) {
            continue;
        }
        bool is_the_useful_one =
            useful == 1 && !is_insertion && !fails_need(document, origin, question.need);
        if (is_the_useful_one || fills(document, origin, question.need)) {
            ask(search, (Question){.kind = ASK_TESTS_AROUND,
                                   .ref = {.statement = id},
                                   .test = question.test});
        } else {
            ask_overwrite(search, question.location, id, question.test);
        }
    }
}

static void ask_alias(RankDependence *search, const Store *store, NodeRef test) {
    Location *location = store ? location_of_store(search->program, store) : NULL;
    if (location && location->kind != LOCATION_RESULT) {
        ask(search, (Question){.kind = ASK_ALIASES, .location = location, .test = test});
    }
}

/** Asks about the variable, field or parameter that the read of a container is copied to. */
static void ask_next_aliases(RankDependence *search, NodeRef read, NodeRef test) {
    Program *program = search->program;
    Stores stores = stores_in(program, read.statement);
    VEC_EACH (store, stores) {
        if (store->value == read.node && store->transfer == TRANSFER_WHOLE) {
            ask_alias(search, store, test);
        }
    }
    const Facts *facts = program_facts(program, read.statement);
    VEC_EACH (node, facts->calls) {
        NodeRef call = ref_at(read, *node);
        Callees callees = callees_of(program, call_callee(program, call));
        VEC_EACH (definition, callees.definitions) {
            StatementIds functions = callee_functions(program, *definition);
            VEC_EACH (def, functions) {
                BoundArguments bound_arguments = call_bound_arguments(program, call, *def);
                VEC_EACH (bound, bound_arguments) {
                    if (bound->value == read.node) {
                        ask_alias(search, parameter_store(program, *def, bound->parameter), test);
                    }
                }
            }
        }
    }
}

static void answer_aliases(RankDependence *search, Question question) {
    const Origins *origins = origins_of(search->program, question.location);
    VEC_EACH (origin, origins->list) {
        if (origin->kind == ORIGIN_INSERTED) {
            ask_value(search, origin->ref, question.test);
        }
    }
    ask_tests_around_origins(search, question);
    NodeRefs reads = location_reads(search->program, question.location);
    VEC_EACH (read, reads) {
        ask_next_aliases(search, *read, question.test);
    }
}

static void answer_location(RankDependence *search, Question question) {
    const Origins *origins = origins_of(search->program, question.location);
    VEC_EACH (store, question.location->stores) {
        bool leaves_no_value = !(*store)->value && ((*store)->kind == LOCATION_RESULT ||
                                                    (*store)->binding == BINDING_NO_VALUE);
        if (leaves_no_value) { // A bare `return`, or `del`.
            ask(search, (Question){.kind = ASK_TESTS_AROUND_EXIT,
                                   .ref = {.statement = (*store)->statement},
                                   .test = question.test});
        }
    }
    bool is_always_text = question.need != NEEDS_UNKNOWN; // One text may be compared with another.
    VEC_EACH (origin, origins->list) {
        is_always_text &= builds_text(search->program->document, origin->ref.node) &&
                          origin->ref.node->end - origin->ref.node->start > strlen("''");
    }
    if (is_always_text) {
        return;
    }
    if (question.location->kind != LOCATION_RESULT &&
        location_holds_a_container(question.location)) {
        ask(search, (Question){.kind = ASK_ALIASES,
                               .need = question.need,
                               .location = question.location,
                               .test = question.test});
    }
    VEC_EACH (origin, origins->list) {
        if (question.need != NEEDS_UNKNOWN && origin->kind == ORIGIN_VALUE) {
            ask_test(search, origin->ref, question.need == NEEDS_TRUE, question.test);
        } else {
            ask_value(search, origin->ref, question.test);
        }
    }
    ask_tests_around_origins(search, question);
}

/** Asks about the test of one clause, which must come out as `truth`. */
static void ask_clause(RankDependence *search, StatementId clause, bool truth, NodeRef test) {
    const Facts *facts = program_facts(search->program, clause);
    if (facts->test && statement_get(search->program->document, clause)->kind != STATEMENT_EXCEPT) {
        ask_test(search, (NodeRef){.statement = clause, .node = facts->test}, truth, test);
    }
}

static bool has_a_test(StatementKind kind) {
    return kind == STATEMENT_IF || kind == STATEMENT_ELIF || kind == STATEMENT_WHILE ||
           kind == STATEMENT_FOR || kind == STATEMENT_MATCH || kind == STATEMENT_CASE;
}

/** Whether a test around the statement keeps every kept rank away from it. */
static bool excludes_kept_ranks(RankDependence *search, StatementId id) {
    const Document *document = search->program->document;
    StatementId scope = statement_scope(document, id);
    while ((id = statement_get(document, id)->parent) != scope) {
        for (StatementId clause = id; clause;
             clause = statement_previous_clause(document, clause)) {
            StatementKind kind = statement_get(document, clause)->kind;
            const Node *test = kind == STATEMENT_IF || kind == STATEMENT_ELIF
                                   ? program_facts(search->program, clause)->test
                                   : NULL;
            if (test && rank_test_gives(search->spec, test, clause != id)) {
                return true;
            }
        }
    }
    return false;
}

static void answer_tests_around(RankDependence *search, Question question) {
    const Document *document = search->program->document;
    bool wants_in = question.kind == ASK_TESTS_AROUND;
    if (!wants_in && excludes_kept_ranks(search, question.ref.statement)) {
        return;
    }
    StatementId scope = statement_scope(document, question.ref.statement);
    for (StatementId id = statement_get(document, question.ref.statement)->parent; id != scope;
         id = statement_get(document, id)->parent) {
        // An `elif` or `else` is entered only if the tests before it fail.
        for (StatementId clause = id; clause;
             clause = statement_previous_clause(document, clause)) {
            if (has_a_test(statement_get(document, clause)->kind)) {
                ask_clause(search, clause, (clause == id) == wants_in, question.test);
            }
        }
    }
}

/** Asks about the exits with this keyword in `span` that leave `scope`. */
static void ask_exits(RankDependence *search, StatementId scope, Span span, const char *keyword,
                      NodeRef test) {
    Document *document = search->program->document;
    StatementIds mentions = document_mentions(document, span, str(keyword));
    bool is_loop = statement_get(document, scope)->kind != STATEMENT_DEF && scope != MODULE;
    VEC_EACH (id, mentions) {
        if ((is_loop ? statement_loop(document, *id) : program_function(search->program, *id)) ==
            scope) {
            ask(search,
                (Question){.kind = ASK_TESTS_AROUND_EXIT, .ref = {.statement = *id}, .test = test});
        }
    }
}

static void ask_exits_before(RankDependence *search, StatementId id, NodeRef test) {
    Program *program = search->program;
    StatementId def = program_function(program, id);
    search->exit_scopes.arena = program->arena;
    for (StatementId inner = id; inner != def;) {
        StatementId loop = statement_loop(program->document, inner);
        StatementId scope = loop != MODULE ? loop : def;
        size_t number = map_add_copy(&search->exit_scopes, KEY_OF(scope));
        if (number == search->exits_asked_to.count) {
            VEC_PUSH(program->arena, search->exits_asked_to, scope);
        }
        assert(number < search->exits_asked_to.count);
        StatementId from = search->exits_asked_to.items[number];
        if (from < id) {
            search->exits_asked_to.items[number] = id;
            Span span = {statement_get(program->document, from)->start,
                         statement_get(program->document, id)->start};
            ask_exits(search, scope, span, scope == def ? "return" : "break", test);
            ask_exits(search, scope, span, scope == def ? "raise" : "continue", test);
        }
        inner = scope;
    }
}

/** Asks about all that decides whether a node is evaluated. */
static void ask_reaching(RankDependence *search, NodeRef ref, NodeRef test) {
    for (const Node *node = ref.node; node->parent; node = node->parent) {
        const Node *outer = node->parent;
        if (outer->kind == NODE_BOOLEAN && node != outer->child) {
            ask_test(search, ref_at(ref, outer->child),
                     node_is_and(search->program->document, outer), test);
        } else if (outer->kind == NODE_CONDITIONAL && node != conditional_test(outer)) {
            ask_test(search, ref_at(ref, conditional_test(outer)), node == outer->child, test);
        }
    }
    ask(search,
        (Question){.kind = ASK_TESTS_AROUND, .ref = {.statement = ref.statement}, .test = test});
    ask_exits_before(search, ref.statement, test);
    StatementId def = program_function(search->program, ref.statement);
    if (def != MODULE) {
        ask(search, (Question){.kind = ASK_CALLERS, .ref = {.statement = def}, .test = test});
    }
}

static void answer_callers(RankDependence *search, Question question) {
    StatementId def = question.ref.statement;
    NodeRefs references = definition_references(search->program, def);
    VEC_EACH (reference, references) {
        if (!reference_invocation(search->program, *reference) ||
            !callees_of(search->program, *reference).is_certain) {
            continue;
        }
        if (question.kind == ASK_CALLERS) {
            ask_reaching(search, *reference, question.test);
        } else {
            ask_any_tests_around(search, reference->statement, question.test);
            ask_tests_around_calls(search, program_function(search->program, reference->statement),
                                   question.test);
        }
    }
}

static bool answer_all(RankDependence *search) {
    while (search->questions.count && !search->rank.node && !search->program->failed) {
        Question question = search->questions.items[--search->questions.count];
        if (question.kind == ASK_VALUE) {
            answer_value(search, question);
        } else if (question.kind == ASK_LOCATION) {
            answer_location(search, question);
        } else if (question.kind == ASK_ALIASES) {
            answer_aliases(search, question);
        } else if (question.kind == ASK_CALLERS || question.kind == ASK_TESTS_AROUND_CALLS) {
            answer_callers(search, question);
        } else {
            answer_tests_around(search, question);
        }
    }
    return search->rank.node;
}

bool rank_decides_value(RankDependence *search, NodeRef value) {
    ask_test(search, value, true, value);
    return answer_all(search);
}

bool rank_decides_reaching(RankDependence *search, NodeRef ref) {
    ask_reaching(search, ref, (NodeRef){0});
    return answer_all(search);
}
