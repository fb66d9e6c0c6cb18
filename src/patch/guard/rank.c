/*
 * Recognises the rank. With the candidate `self.dist.rank`, and rank 0 to be kept:
 *
 *   if on and not self.dist.rank:      rank_test_read reads the second operand as the ranks {0}
 *   if self.dist.rank < 2:             rank_test_gives finds it true on every kept rank
 *   self.dist = dist                   rank_choose takes the candidate, unless it is set too late
 *   export(f"{self.dist.rank}.json")   trace_paths_read finds a path for each rank
 */
#include "patch/guard/rank.h"

#include "patch/python/words.h"

#include <assert.h>
#include <strings.h>

static bool has_a_candidates_last_name(const RankSpec *spec, const Node *node) {
    return map_has(&spec->last_names, node_last_name(spec->document, node));
}

bool rank_is(const RankSpec *spec, const Node *node) {
    const char *dotted =
        has_a_candidates_last_name(spec, node) ? node_dotted(spec->document, node) : NULL;
    VEC_EACH (candidate, spec->candidates) {
        if (dotted && same(dotted, value_text(candidate, "name"))) {
            return true;
        }
    }
    return spec->given.node &&
           expression_equal((Expression){.document = spec->document, .node = node}, spec->given);
}

/** Whether the node has the last name of one of those, as `mapping.rank` has. */
static bool rank_is_named_like(const RankSpec *spec, const Node *node) {
    return has_a_candidates_last_name(spec, node) || rank_is(spec, node);
}

bool rank_resembles(const RankSpec *spec, const Node *node) {
    Str name = node_last_name(spec->document, node);
    node_string_value(spec->document, node, &name);
    size_t len = strlen("rank");
    bool ends_so = name.len >= len && strncasecmp(name.data + name.len - len, "rank", len) == 0 &&
                   (name.len == len || name.data[name.len - len - 1] == '_');
    return ends_so || rank_is_named_like(spec, node);
}

static bool read_number(const RankSpec *spec, const Node *node, int64_t *number) {
    return str_to_int(node_text(spec->document, node_ungroup(node)), number);
}

/** Reads one number, or with `is_list` a tuple, list or set of them. */
static bool read_numbers(const RankSpec *spec, const Node *node, bool is_list, Ranks *ranks) {
    if (is_list && !node_is_sequence(node)) {
        return false;
    }
    for (const Node *item = is_list ? node->child : node; item;
         item = is_list ? item->next : NULL) {
        int64_t number;
        if (!read_number(spec, item, &number)) {
            return false;
        }
        VEC_PUSH(&spec->document->arena, ranks->numbers, number);
    }
    ranks_normalize(ranks);
    return true;
}

/** A comparison of the rank with numbers, turned so that the rank is on the left. */
typedef struct {
    Str relation;
    Ranks numbers;
} RankComparison;

static bool read_comparison(const RankSpec *spec, const Node *test, RankComparison *comparison) {
    if (test->kind != NODE_COMPARISON || comparison_is_chained(test)) {
        return false;
    }
    const Node *left = test->child, *right = node_ungroup(left->next);
    *comparison = (RankComparison){.relation = node_operator_after(spec->document, left)};
    if (rank_is(spec, left)) {
        return read_numbers(spec, right, str_ends(comparison->relation, "in"),
                            &comparison->numbers);
    }
    return str_among(comparison->relation, "== !=") && rank_is(spec, right) &&
           read_numbers(spec, left, false, &comparison->numbers);
}

bool rank_test_read(const RankSpec *spec, const Node *test, Ranks *ranks) {
    if (test->kind == NODE_NOT) {
        VEC_PUSH(&spec->document->arena, ranks->numbers, 0);
        return rank_is(spec, test->child);
    }
    RankComparison comparison;
    if (!read_comparison(spec, test, &comparison) || !str_among(comparison.relation, "== in")) {
        return false;
    }
    *ranks = comparison.numbers;
    return true;
}

static bool comparison_holds(RankComparison comparison, int64_t rank) {
    Str relation = comparison.relation;
    bool is_among = false;
    VEC_EACH (number, comparison.numbers.numbers) {
        if (relation.data[0] == '<' || relation.data[0] == '>') {
            return rank == *number ? str_ends(relation, "=")
                                   : (rank < *number) == (relation.data[0] == '<');
        }
        is_among |= rank == *number;
    }
    return is_among != (str_is(relation, "!=") || str_contains(relation, "not"));
}

bool rank_test_gives(const RankSpec *spec, const Node *test, bool truth) {
    test = node_ungroup(test);
    if (test->kind == NODE_NOT) {
        return rank_test_gives(spec, test->child, !truth);
    }
    if (test->kind == NODE_BOOLEAN) {
        bool left = rank_test_gives(spec, test->child, truth);
        bool right = rank_test_gives(spec, right_operand(test), truth);
        return node_is_and(spec->document, test) == truth ? left && right : left || right;
    }
    RankComparison comparison;
    bool is_bare = rank_is(spec, test);
    if (!is_bare && !read_comparison(spec, test, &comparison)) {
        return false;
    }
    VEC_EACH (rank, spec->keep.numbers) {
        if ((is_bare ? *rank != 0 : comparison_holds(comparison, *rank)) != truth) {
            return false;
        }
    }
    return !spec->keep.all;
}

/** How many callers up a site is followed, to see whether a constructor leads to it. */
enum { MOST_CALLERS = 3 };

static bool statement_uses(Program *program, StatementId id, const char *dotted) {
    Str code = statement_code(program->document, id);
    for (Str rest = str(dotted); rest.len;) {
        if (word_find(code, 0, str_cut(&rest, '.')) == NOT_FOUND) {
            return false;
        }
    }
    NODE_EACH_WITHIN (node, program_facts(program, id)->root) {
        bool is_chain = node->kind == NODE_ATTRIBUTE || node_is_variable(node);
        const char *found = is_chain ? node_dotted(program->document, node) : NULL;
        if (found && same(found, dotted)) {
            return true;
        }
    }
    return false;
}

/** Whether the code in `region` reads or sets the chain `dotted`. */
static bool region_uses(RankChoice *choice, StatementId region, const char *dotted) {
    Program *program = choice->program;
    choice->asked.arena = program->arena;
    size_t number = map_add(&choice->asked, str(format(program->arena, "%u %s", region, dotted)));
    if (number == choice->answers.count) {
        StatementIds mentions =
            document_mentions(program->document, statement_extent(program->document, region),
                              dotted_last(str(dotted)));
        bool uses = false;
        for (size_t i = 0; i < mentions.count && !uses; i++) {
            uses = statement_uses(program, mentions.items[i], dotted);
        }
        VEC_PUSH(program->arena, choice->answers, uses);
    }
    assert(number < choice->answers.count);
    return choice->answers.items[number];
}

static bool candidate_is_used(RankChoice *choice, const Site *site, const Value *candidate) {
    const Document *document = choice->program->document;
    StatementId class = statement_enclosing(document, site->statement, STATEMENT_CLASS);
    const char *name = value_text(candidate, "name"), *holder = value_text(candidate, "or-uses");
    const char *owner = value_text(candidate, "or-class");
    if (owner && definition_is(document, class, owner)) {
        return true;
    }
    // The function is the smaller search, and mostly enough.
    StatementId regions[] = {site->function,
                             class && class < site->function ? class : site->function};
    for (size_t i = 0; i < COUNT_OF(regions); i++) {
        if (region_uses(choice, regions[i], name) ||
            (holder && region_uses(choice, regions[i], holder))) {
            return true;
        }
    }
    return false;
}

/** False if the text shows that the statement sets no attribute, so that it need not be parsed. */
static bool may_set_an_attribute(const Document *document, StatementId id) {
    Str code = statement_code(document, id);
    return str_contains(code, "=") || word_find(code, 0, str("for")) != NOT_FOUND ||
           word_find(code, 0, str("as")) != NOT_FOUND;
}

/** The first statement of `def` that binds `dotted` or a part that leads to it; else MODULE. */
static StatementId first_binding(Program *program, StatementId def, const char *dotted) {
    Document *document = program->document;
    Str rest = str(dotted);
    str_cut(&rest, '.');
    StatementIds mentions =
        document_mentions(document, statement_extent(document, def), dotted_first(rest));
    VEC_EACH (id, mentions) {
        if (!may_set_an_attribute(document, *id)) {
            continue;
        }
        const Facts *facts = program_facts(program, *id);
        VEC_EACH (binding, facts->binds) {
            const char *target = binding->target->kind == NODE_ATTRIBUTE
                                     ? node_dotted(document, binding->target)
                                     : NULL;
            if (target && binding->value && dotted_starts(str(dotted), str(target))) {
                return *id;
            }
        }
    }
    return MODULE;
}

/** Whether a constructor gets to statement `id`, maybe through calls, before it sets `dotted`. */
static bool is_set_too_late(Program *program, StatementId id, const char *dotted,
                            int callers_left) {
    StatementId def = program_function(program, id);
    if (def == MODULE) {
        return false;
    }
    if (definition_is_constructor(program->document, def)) {
        return first_binding(program, def, dotted) >= id;
    }
    NodeRefs references = callers_left ? program_references(program, def) : (NodeRefs){0};
    VEC_EACH (reference, references) {
        if (reference_call(reference->node) &&
            is_set_too_late(program, reference->statement, dotted, callers_left - 1)) {
            return true;
        }
    }
    return false;
}

/** Whether the site's own function is the only one to set `dotted`, and does so after the site. */
static bool is_set_only_later(Program *program, const Site *site, const char *dotted) {
    Document *document = program->document;
    StatementId later = first_binding(program, site->function, dotted);
    if (later < site->statement) {
        return false;
    }
    StatementId class = statement_enclosing(document, site->statement, STATEMENT_CLASS);
    StatementIds constructors = class ? callee_functions(program, class) : (StatementIds){0};
    VEC_EACH (constructor, constructors) {
        if (*constructor != site->function && first_binding(program, *constructor, dotted)) {
            return false;
        }
    }
    return true;
}

bool rank_choose(RankChoice *choice, const Site *site, const char **rank) {
    OpRun *run = choice->run;
    Program *program = choice->program;
    const RankSpec *spec = choice->spec;
    size_t offset = statement_get(run->document, site->statement)->start;
    if (spec->given.node) {
        bool bracket = node_precedence(spec->given.document, spec->given.node) < BINDS_AS_OPERAND;
        *rank =
            format(run->arena, bracket ? "(%s)" : "%s", value_text(spec->settings, "expression"));
        if (!names_require_defined(program->names, site->statement, spec->given, (Strings){0},
                                   &run->detail)) {
            return op_refuse_at(run, offset);
        }
        return true;
    }
    Strings tried = {0};
    VEC_EACH (candidate, spec->candidates) {
        *rank = value_text(candidate, "name");
        Resolution root;
        if (!names_resolve(program->names, site->statement, dotted_first(str(*rank)), &root,
                           &run->detail)) {
            return false;
        }
        bool has_value = root.bindings.count && candidate_is_used(choice, site, candidate) &&
                         !is_set_only_later(program, site, *rank) &&
                         !is_set_too_late(program, site->statement, *rank, MOST_CALLERS);
        if (has_value || program->failed) {
            return !program->failed;
        }
        VEC_PUSH(run->arena, tried, *rank);
    }
    const char *advice = value_text(spec->settings, "if-no-rank");
    const char *help = format(run->arena, "tried %s; %s", strings_join(run->arena, tried, ", "),
                              advice ? advice : "give the rank's expression");
    return REFUSE(run, offset, help, "no rank is in scope in %s",
                  definition_path(run->document, statement_scope(run->document, site->statement)));
}

/*
 * A path has the rank in it if the rank is among its parts, or among those of something that is
 * stored in one of its locations. A mere test of the rank does not count, nor does a store under
 * such a test, which leaves the other ranks on one path. Each location is looked into once.
 */

/** A longer chain of assignments is taken to lack the rank, which keeps the recursion shallow. */
enum { DEEPEST_SEARCH = 64 };

typedef struct {
    Program *program;
    const RankSpec *spec;
    Map locations;
    VEC(bool) has_rank; ///< By the number of the location.
} Search;

static bool is_under_a_rank_test(Search *search, StatementId id) {
    const Document *document = search->program->document;
    StatementId scope = statement_scope(document, id);
    while ((id = statement_get(document, id)->parent) != scope) {
        for (StatementId clause = id; clause;
             clause = statement_previous_clause(document, clause)) {
            const Node *test = program_facts(search->program, clause)->test;
            NODE_EACH_WITHIN (node, test) {
                if (rank_resembles(search->spec, node)) {
                    return true;
                }
            }
        }
    }
    return false;
}

static bool has_rank(Search *search, NodeRef ref, int depth);

static bool location_has_rank(Search *search, Location *location, int depth) {
    if (!location || depth > DEEPEST_SEARCH) {
        return false;
    }
    size_t number = map_add_copy(&search->locations, KEY_OF(location));
    if (number == search->has_rank.count) {
        VEC_PUSH(search->program->arena, search->has_rank, false);
        const Origins *origins = origins_of(search->program, location);
        bool found = false;
        for (size_t i = 0; i < origins->list.count && !found; i++) {
            NodeRef origin = origins->list.items[i].ref;
            found = has_rank(search, origin, depth + 1) &&
                    !is_under_a_rank_test(search, origin.statement);
        }
        search->has_rank.items[number] = found;
    }
    assert(number < search->has_rank.count);
    return search->has_rank.items[number];
}

static bool has_rank(Search *search, NodeRef ref, int depth) {
    Program *program = search->program;
    const Node *node = ref.node;
    if (node->kind == NODE_COMPARISON || node->kind == NODE_NOT ||
        node_is_self(program->document, node)) {
        return false;
    }
    if (node->kind != NODE_STRING && rank_is(search->spec, node)) {
        return true;
    }
    if (node->kind == NODE_IDENTIFIER || node->kind == NODE_ATTRIBUTE) {
        Callees callees = callees_of(program, ref);
        if (callees.is_certain && callees.definitions.count == 1) {
            return location_has_rank(
                search, location_of_result(program, callees.definitions.items[0]), depth);
        }
        if (node->kind == NODE_ATTRIBUTE && reference_call(node)) {
            return has_rank(search, ref_at(ref, node->child), depth);
        }
        return rank_is_named_like(search->spec, node) ||
               location_has_rank(search, location_of(program, ref), depth);
    }
    NODE_EACH_CHILD (child, node) {
        bool is_test = node->kind == NODE_CONDITIONAL && child == conditional_test(node);
        if (!is_test && child->role != ROLE_NAME && has_rank(search, ref_at(ref, child), depth)) {
            return true;
        }
    }
    return false;
}

TracePaths trace_paths_read(Program *program, const RankSpec *spec, NodeRefs writer_calls) {
    Search search = {.program = program, .spec = spec, .locations = {.arena = program->arena}};
    VEC_EACH (call, writer_calls) {
        if (!has_rank(&search, ref_at(*call, node_part(call->node, ROLE_ARGUMENTS)), 0)) {
            return PATHS_SHARED;
        }
    }
    return writer_calls.count ? PATHS_SEPARATE : PATHS_NONE;
}
