#include "ops/rank_guard.h"

#include "base/ranks.h"
#include "ops/hazards.h"
#include "python/flow.h"
#include "python/words.h"

static const Field CANDIDATE_FIELDS[] = {
    {"name", FIELD_NAME, FIELD_REQUIRED, "Counts if the function or its class uses it."},
    {"or-uses", FIELD_NAME, 0, "It also counts if they use this."},
    {"or-class", FIELD_NAME, 0, "It also counts in the class of this name."},
    {0},
};

const Field RANK_FIELDS[] = {
    {"keep", FIELD_RANKS, FIELD_REQUIRED, "The ranks on which the condition holds."},
    {"expression", FIELD_EXPR, 0, "The rank. If given, it wins over the candidates."},
    {"candidates", FIELD_MAP, FIELD_LIST | FIELD_SHORT,
     "Names that may hold the rank; the first that is in scope is used.", CANDIDATE_FIELDS},
    {"writers", FIELD_NAME, FIELD_LIST,
     "Functions that write a file. Several ranks are refused unless its path has the rank in it."},
    {"if-no-rank", FIELD_TEXT, 0, "The way out when no candidate is in scope."},
    {"if-shared", FIELD_TEXT, 0, "The way out when several ranks would write one file."},
    {"if-separate", FIELD_TEXT, 0, "A note for when each rank writes a file of its own."},
    {0},
};

typedef struct {
    OpRun *run;
    Names *names;
    const Site *site;
    const Value *settings;
    Values candidates;
    Expression given; ///< Its node is NULL if there is none.
    Ranks keep;
    Strings collectives;
    // What holds for a whole class or file is worked out once, or many sites would take quadratic
    // time.
    Map asked;         ///< A region and a candidate.
    VEC(bool) answers; ///< Whether the one uses the other.
    Paths module_paths;
} Guard;

static const char *text_or(const Guard *guard, const char *key, const char *fallback) {
    const char *text = value_text(guard->settings, key);
    return text ? text : fallback;
}

/** The last names of all that stands for the rank: `rank` for `self.dist.rank`. */
static Map rank_names(const Guard *guard) {
    Map names = {.arena = &guard->run->document->arena};
    VEC_EACH (candidate, guard->candidates) {
        map_add(&names, dotted_last(str(value_text(candidate, "name"))));
    }
    const Node *given = guard->given.node;
    if (given && given->kind == NODE_CALL && !given->child->next->child) {
        given = given->child;
    }
    const char *dotted = given ? node_dotted(guard->given.document, given) : NULL;
    if (dotted) {
        map_add(&names, dotted_last(str(dotted)));
    }
    return names;
}

static bool is_given_rank(const Guard *guard, const Node *node) {
    return guard->given.node &&
           expression_equal((Expression){guard->run->document, node}, guard->given);
}

static bool is_rank(const Guard *guard, const Node *node) {
    const char *dotted = node_dotted(guard->run->document, node);
    VEC_EACH (candidate, guard->candidates) {
        if (dotted && same(dotted, value_text(candidate, "name"))) {
            return true;
        }
    }
    return is_given_rank(guard, node);
}

static bool uses_rank(const Guard *guard, const Map *names, const Node *operand) {
    NODE_EACH_WITHIN (node, operand) {
        if (is_given_rank(guard, node) || (node->kind == NODE_IDENTIFIER &&
                                           map_has(names, node_text(guard->run->document, node)))) {
            return true;
        }
    }
    return false;
}

static bool add_number(OpRun *run, const Node *node, Ranks *ranks) {
    int64_t number;
    if (!str_to_int(node_text(run->document, node_ungroup(node)), &number)) {
        return false;
    }
    VEC_PUSH(run->arena, ranks->numbers, number);
    return true;
}

/** Reads `R == 0`, `0 == R`, `not R` or `R in (0, 3)`. */
static bool read_test(const Guard *guard, const Node *test, Ranks *ranks) {
    OpRun *run = guard->run;
    if (test->kind == NODE_NOT) {
        VEC_PUSH(run->arena, ranks->numbers, 0);
        return is_rank(guard, test->child);
    }
    if (test->kind != NODE_COMPARISON || test->child->next->next) {
        return false;
    }
    const Node *left = test->child, *right = node_ungroup(left->next);
    Str relation = node_operator_after(run->document, left);
    if (str_is(relation, "==")) {
        return is_rank(guard, left) ? add_number(run, right, ranks)
                                    : is_rank(guard, right) && add_number(run, left, ranks);
    }
    bool valid = str_is(relation, "in") && is_rank(guard, left) &&
                 (right->kind == NODE_TUPLE || right->kind == NODE_LIST || right->kind == NODE_SET);
    NODE_EACH_CHILD (item, right) {
        valid = valid && add_number(run, item, ranks);
    }
    ranks_normalize(ranks);
    return valid;
}

/** Sets `*found` to the operand that is the wanted guard. Refuses any other use of the rank. */
static bool find_guard(const Guard *guard, const Node **found) {
    OpRun *run = guard->run;
    Map names = rank_names(guard);
    flow_spread(run->document, guard->site->function, SPREAD_RESTATED, &names);
    Operands operands = {0};
    collect_operands(run->document, guard->site->value, &operands);
    VEC_EACH (operand, operands) {
        Ranks ranks = {0};
        bool is_test = read_test(guard, *operand, &ranks);
        if (is_test && ranks_equal(ranks, guard->keep)) {
            *found = *operand;
        } else if (is_test || uses_rank(guard, &names, *operand)) {
            return REFUSE(run, (*operand)->start,
                          "start from the unpatched file, or edit this test by hand",
                          "`%s` %s, and no receipt shows that it is ours to replace",
                          node_summary(run->document, *operand),
                          is_test ? "guards for other ranks" : "already uses the rank");
        }
    }
    StatementId test =
        *found ? MODULE : flow_enclosing_test(run->document, guard->site->statement, &names);
    return !test || REFUSE(run, statement_get(run->document, test)->start,
                           "edit this test by hand, or leave the guard out",
                           "this test around the place already uses the rank, so a guard might let "
                           "no rank through");
}

/** Whether the code in `region` has the chain `dotted`, and not as the tail of a longer one. */
static bool region_uses(const Document *document, StatementId region, const char *dotted) {
    Str code = str_slice(document->outline.code, statement_extent(document, region));
    Str last = dotted_last(str(dotted));
    for (size_t at = 0; (at = word_find(code, at, last)) != NOT_FOUND; at++) {
        size_t start = at, left = strlen(dotted) - last.len;
        for (; left && start; start--) {
            if (code.data[start - 1] == dotted[left - 1]) {
                left--;
            } else if (code.data[start - 1] != ' ') {
                break;
            }
        }
        bool whole = start == 0 || !word_leading(str_from(code, start - 1)).len;
        if (!left && whole && code_byte_before(code, start) != '.') {
            return true;
        }
    }
    return false;
}

static bool candidate_is_used(Guard *guard, const Value *candidate) {
    const Document *document = guard->run->document;
    StatementId class = statement_enclosing(document, guard->site->statement, STATEMENT_CLASS);
    StatementId function = guard->site->function;
    StatementId region = class && (class < function || !function) ? class : function;
    const char *name = value_text(candidate, "name"), *holder = value_text(candidate, "or-uses");
    const char *owner = value_text(candidate, "or-class");
    if (owner && definition_is(document, class, owner)) {
        return true;
    }
    size_t number = map_add(
        &guard->asked, str(format(guard->run->arena, "%u %p", region, (const void *)candidate)));
    if (number == guard->answers.count) {
        VEC_PUSH(guard->run->arena, guard->answers,
                 region_uses(document, region, name) ||
                     (holder && region_uses(document, region, holder)));
    }
    return guard->answers.items[number];
}

/** Whether `__init__` sets some part of `dotted` only after the site. */
static bool is_set_too_late(const Guard *guard, const char *dotted) {
    Document *document = guard->run->document;
    StatementId scope = statement_scope(document, guard->site->statement);
    if (!definition_is(document, scope, "__init__")) {
        return false;
    }
    for (StatementId id = scope + 1; id < statement_get(document, scope)->after; id++) {
        Str code = statement_code(document, id);
        Str target = str_cut(&code, '=');
        if (code.len && dotted_starts(str(dotted), str_trim(str_cut(&target, ':')))) {
            return id > guard->site->statement;
        }
    }
    return false;
}

static bool choose_rank(Guard *guard, const char **rank) {
    OpRun *run = guard->run;
    StatementId id = guard->site->statement;
    if (guard->given.node) {
        bool bracket = node_precedence(guard->given.document, guard->given.node) < BINDS_AS_OPERAND;
        *rank = format(run->arena, bracket ? "(%s)" : "%s", text_or(guard, "expression", ""));
        return names_require_defined(guard->names, id, guard->given, (Strings){0}, &run->detail) ||
               op_refuse_at(run, statement_get(run->document, id)->start);
    }
    Strings tried = {0};
    VEC_EACH (candidate, guard->candidates) {
        *rank = value_text(candidate, "name");
        Resolution root;
        if (!names_resolve(guard->names, id, dotted_first(str(*rank)), &root, &run->detail)) {
            return false;
        }
        if (root.bindings.count && candidate_is_used(guard, candidate) &&
            !is_set_too_late(guard, *rank)) {
            return true;
        }
        VEC_PUSH(run->arena, tried, *rank);
    }
    const char *help = format(run->arena, "tried %s; %s", strings_join(run->arena, tried, ", "),
                              text_or(guard, "if-no-rank", "give the rank's expression"));
    return REFUSE(run, statement_get(run->document, id)->start, help, "no rank is in scope in %s",
                  definition_path(run->document, statement_scope(run->document, id)));
}

static Paths read_paths(const Guard *guard, StatementId region) {
    Map names = rank_names(guard);
    Strings writers = value_strings(&guard->run->document->arena, guard->settings, "writers");
    return hazard_read_paths(guard->run->document, region, writers, &names);
}

static bool check_paths(Guard *guard) {
    OpRun *run = guard->run;
    Paths paths = read_paths(guard, guard->site->function);
    if (paths == PATHS_NONE) {
        guard->module_paths =
            guard->module_paths == PATHS_UNREAD ? read_paths(guard, MODULE) : guard->module_paths;
        paths = guard->module_paths;
    }
    if (paths == PATHS_SHARED && guard->keep.numbers.count != 1) {
        return REFUSE(run, statement_get(run->document, guard->site->statement)->start,
                      text_or(guard, "if-shared", "keep one rank"),
                      "the ranks share one trace path, so keeping %s would corrupt the file",
                      ranks_format(run->arena, guard->keep));
    }
    const char *note = value_text(guard->settings, "if-separate");
    if (paths == PATHS_SEPARATE && !guard->keep.all && note) {
        op_note(run, "%s", note);
    }
    return true;
}

static bool ensure_guard(Guard *guard) {
    OpRun *run = guard->run;
    const Node *found = NULL;
    const char *rank = NULL;
    if (!find_guard(guard, &found) || !check_paths(guard)) {
        return false;
    }
    if (guard->keep.all) {
        op_site(run, STATUS_SKIPPED, guard->site->value->start, "all ranks are kept: no guard");
        return true;
    }
    if (!hazard_check_collectives(run, guard->site, guard->collectives) ||
        (!found && (!choose_rank(guard, &rank) || !hazard_check_unbuilt(run, guard->site)))) {
        return false;
    }
    if (found) {
        op_site(run, STATUS_ALREADY, found->start, "guarded by `%s`",
                node_summary(run->document, found));
    } else if (guard->keep.numbers.count == 1) {
        site_add_condition(
            run, guard->site,
            format(run->arena, "%s == %s", rank, ranks_format(run->arena, guard->keep)));
    } else {
        site_add_condition(
            run, guard->site,
            format(run->arena, "%s in %s", rank, ranks_to_python(run->arena, guard->keep)));
    }
    return true;
}

bool rank_guard_ensure(OpRun *run, Names *names, Sites sites, const Value *rank) {
    const char *expression = value_text(rank, "expression");
    AUTO_EXPRESSION given = {0};
    Guard guard = {run, names, .settings = rank, .candidates = value_items(rank, "candidates"),
                   .asked = {run->arena}};
    bool ok = ranks_parse(run->arena, value_text(rank, "keep"), &guard.keep, &run->detail) &&
              (!expression || expression_open(expression, &given, &run->detail));
    guard.given = given;
    guard.collectives = value_strings(run->arena, run->arguments, "collectives");
    VEC_EACH (site, sites) {
        guard.site = site;
        ok = ok && ensure_guard(&guard);
    }
    return ok;
}
