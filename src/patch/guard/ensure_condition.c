/*
 * ensure-condition: an assignment's value, or the test of an `if`, includes a condition. With the
 * `rank` key that condition is the rank guard, and the rest of this folder checks that it is safe.
 *
 *   flag = bool(path)    becomes    flag = bool(path and self.dist.rank == 0)
 */
#include "base/text.h"
#include "patch/guard/hazards.h"
#include "patch/guard/rank.h"
#include "patch/guard/rank_dependence.h"
#include "patch/python/words.h"

static const Field CANDIDATE_FIELDS[] = {
    {"name", FIELD_NAME, FIELD_REQUIRED, "Counts if the function or its class uses it."},
    {"or-uses", FIELD_NAME, 0, "It also counts if they use this."},
    {"or-class", FIELD_NAME, 0, "It also counts in the class of this name."},
    {0},
};

static const Field RANK_FIELDS[] = {
    {"keep", FIELD_RANKS, FIELD_REQUIRED, "The ranks on which the condition holds."},
    {"expression", FIELD_EXPR, 0, "The rank. If given, it wins over the candidates."},
    {"candidates", FIELD_MAP, FIELD_LIST | FIELD_SHORT,
     "Names that may hold the rank; the first that is in scope is used.", CANDIDATE_FIELDS},
    {"profilers", FIELD_NAME, FIELD_LIST,
     "Functions that make a profiler. The step is refused if other ranks could still use one."},
    {"writers", FIELD_NAME, FIELD_LIST,
     "Functions that write a file. Several ranks are refused unless its path has the rank in it."},
    {"if-no-rank", FIELD_TEXT, 0, "The way out when no candidate is in scope."},
    {"if-shared", FIELD_TEXT, 0, "The way out when several ranks would write one file."},
    {"if-separate", FIELD_TEXT, 0, "A note for when each rank writes a file of its own."},
    {0},
};

typedef struct {
    OpRun *run;
    Program *program;
    RankSpec spec;
    RankDependence dependence;
    RankChoice choice;
} Guard;

/** Whether the operand compares or combines the rank itself, so that a guard would be a second. */
static bool tests_rank_itself(const Guard *guard, const Node *operand) {
    NODE_EACH_WITHIN (node, operand) {
        if (rank_is(&guard->spec, node) && node->parent->kind != NODE_INTERPOLATION) {
            return true;
        }
    }
    return false;
}

/** Sets `*found` to the operand that is the wanted guard. Refuses any other use of the rank. */
static bool find_guard(Guard *guard, const Site *site, const Node **found) {
    OpRun *run = guard->run;
    Nodes operands = {0};
    collect_operands(run->document, site->value, &operands);
    VEC_EACH (operand, operands) {
        size_t offset = (*operand)->start;
        Ranks ranks = {0};
        bool is_test = rank_test_read(&guard->spec, *operand, &ranks);
        NodeRef ref = {.statement = site->statement, .node = *operand};
        if (is_test && ranks_equal(ranks, guard->spec.keep)) {
            *found = *operand;
        } else if (is_test || tests_rank_itself(guard, *operand)) {
            return REFUSE(run, offset, "start from the unpatched file, or edit this test by hand",
                          "`%s` %s, and no receipt shows that it is ours to replace",
                          node_summary(run->document, *operand),
                          is_test ? "guards for other ranks" : "already uses the rank");
        } else if (rank_decides_value(&guard->dependence, ref)) {
            return REFUSE(run, offset, "edit this test by hand, or leave the guard out",
                          "`%s` already uses the rank, so a guard might let no rank through",
                          node_summary(run->document, *operand));
        }
    }
    rank_dependence_skip(&guard->dependence, site->value);
    return !guard->program->failed;
}

/** Refuses if the rank already decides whether the kept ranks get to the node. */
static bool require_reachable(Guard *guard, NodeRef ref) {
    const RankDependence *found = &guard->dependence;
    if (!rank_decides_reaching(&guard->dependence, ref)) {
        return !guard->program->failed;
    }
    Document *document = guard->run->document;
    return REFUSE(guard->run, found->test.node->start,
                  "edit this test by hand, or leave the guard out",
                  "this test decides who profiles and already uses the rank (`%s` on line %zu), so "
                  "a guard might let no rank through",
                  node_summary(document, found->rank.node),
                  text_line_of(document->text, found->rank.node->start));
}

static bool check_paths(Guard *guard, const Site *site, NodeRefs writer_calls) {
    OpRun *run = guard->run;
    Ranks keep = guard->spec.keep;
    TracePaths paths = trace_paths_read(guard->program, &guard->spec, writer_calls);
    if (guard->program->failed) {
        return false;
    }
    if (paths == PATHS_SHARED && keep.numbers.count != 1) {
        const char *help = value_text(guard->spec.settings, "if-shared");
        return REFUSE(run, statement_get(run->document, site->statement)->start,
                      help ? help : "keep one rank",
                      "the ranks share one trace path, so keeping %s would corrupt the file",
                      ranks_format(run->arena, keep));
    }
    const char *note = value_text(guard->spec.settings, "if-separate");
    if (paths == PATHS_SEPARATE && !keep.all && note) {
        op_note(run, "%s", note);
    }
    return true;
}

static bool check_safety(Guard *guard, Sites sites, NodeRefs writer_calls) {
    Hazards hazards = {
        .run = guard->run,
        .program = guard->program,
        .sites = sites,
        .is_rank_guard = true,
        .profilers = value_strings(guard->run->arena, guard->spec.settings, "profilers"),
        .writer_calls = writer_calls,
    };
    VEC_EACH (site, sites) {
        if (!require_reachable(guard,
                               (NodeRef){.statement = site->statement, .node = site->value})) {
            return false;
        }
    }
    if (!hazards_check(&hazards)) {
        return false;
    }
    VEC_EACH (ref, hazards.guarded) {
        if (!require_reachable(guard, *ref)) {
            return false;
        }
    }
    return true;
}

static bool add_guard(Guard *guard, const Site *site) {
    Arena *arena = guard->run->arena;
    Ranks keep = guard->spec.keep;
    const char *rank = NULL;
    if (!rank_choose(&guard->choice, site, &rank)) {
        return false;
    }
    const char *condition = keep.numbers.count == 1
                                ? format(arena, "%s == %s", rank, ranks_format(arena, keep))
                                : format(arena, "%s in %s", rank, ranks_to_python(arena, keep));
    site_add_condition(guard->run, site, condition);
    return true;
}

static bool ensure_guards(Guard *guard, Sites sites) {
    OpRun *run = guard->run;
    const Node **present = NEW_ARRAY(&run->document->arena, const Node *, sites.count);
    for (size_t i = 0; i < sites.count; i++) {
        if (!find_guard(guard, &sites.items[i], &present[i])) {
            return false;
        }
    }
    Strings writers = value_strings(run->arena, guard->spec.settings, "writers");
    NodeRefs writer_calls = hazards_find_calls(guard->program, run->within, writers);
    if (!check_paths(guard, &sites.items[0], writer_calls) ||
        (!guard->spec.keep.all && !check_safety(guard, sites, writer_calls))) {
        return false;
    }
    for (size_t i = 0; i < sites.count; i++) {
        if (guard->spec.keep.all) {
            op_site(run, STATUS_SKIPPED, sites.items[i].value->start,
                    "all ranks are kept: no guard");
        } else if (present[i]) {
            op_site(run, STATUS_ALREADY, present[i]->start, "guarded by `%s`",
                    node_summary(run->document, present[i]));
        } else if (!add_guard(guard, &sites.items[i])) {
            return false;
        }
    }
    return true;
}

/** Makes sure that each site, of which there is at least one, is guarded as `rank` says. */
static bool rank_guard_ensure(OpRun *run, Program *program, Sites sites, const Value *rank) {
    const char *expression = value_text(rank, "expression");
    AUTO_EXPRESSION given = {0};
    if (expression && !expression_open(expression, &given, &run->detail)) {
        return false;
    }
    Guard guard = {
        .run = run,
        .program = program,
        .spec = {.document = run->document,
                 .settings = rank,
                 .candidates = value_items(rank, "candidates"),
                 .last_names = {.arena = program->arena},
                 .given = given},
        .dependence = {.program = program, .spec = &guard.spec},
        .choice = {.run = run, .program = program, .spec = &guard.spec},
    };
    VEC_EACH (candidate, guard.spec.candidates) {
        map_add(&guard.spec.last_names, dotted_last(str(value_text(candidate, "name"))));
    }
    return ranks_parse(run->arena, value_text(rank, "keep"), &guard.spec.keep, &run->detail) &&
           ensure_guards(&guard, sites);
}

static const Field FIELDS[] = {
    {"assignment", FIELD_NAME, 0, "Put the condition on the value assigned to this."},
    {"if-calls", FIELD_NAME, FIELD_LIST, "Put it on the innermost if around a call of these."},
    {"if-tests", FIELD_NAME, 0, "With if-calls: on the innermost if that tests this name."},
    {"condition", FIELD_EXPR, 0, "The condition."},
    {"rank", FIELD_MAP, 0, "In place of condition: a test of the rank.", RANK_FIELDS},
    {"collectives", FIELD_NAME, FIELD_LIST,
     "Functions that all ranks must call. If the condition decides that, the step is refused."},
    {"harmless", FIELD_NAME, FIELD_LIST,
     "Functions and objects of other modules that some ranks may call without the others."},
    {"vouch-with", FIELD_TEXT, 0, "The option that an error suggests for setting harmless."},
    {0},
};

static bool check(const Value *arguments, Error *error) {
    return op_require_one_of(arguments, "assignment", "if-calls", error) &&
           op_require_one_of(arguments, "condition", "rank", error) &&
           (!value_get(arguments, "if-tests") ||
            op_require_one_of(arguments, "assignment", "if-tests", error));
}

static bool includes(Document *document, const Node *value, Expression condition) {
    Nodes present = {0}, wanted = {0};
    collect_operands(document, value, &present);
    collect_operands(condition.document, condition.node, &wanted);
    VEC_EACH (part, wanted) {
        bool found = false;
        VEC_EACH (operand, present) {
            found |= expression_equal((Expression){.document = document, .node = *operand},
                                      (Expression){.document = condition.document, .node = *part});
        }
        if (!found) {
            return false;
        }
    }
    return true;
}

static bool ensure_plain(OpRun *run, Program *program, Sites sites) {
    const char *text = value_text(run->arguments, "condition");
    Hazards hazards = {.run = run, .program = program, .sites = sites};
    AUTO_EXPRESSION condition = {0};
    if (!expression_open(text, &condition, &run->detail) || !hazards_check(&hazards)) {
        return false;
    }
    bool bracket = node_precedence(condition.document, condition.node) < BINDS_AS_AND;
    VEC_EACH (site, sites) {
        if (includes(run->document, site->value, condition)) {
            op_site(run, STATUS_ALREADY, site->value->start, "it includes `%s`", text);
        } else if (names_require_defined(program->names, site->statement, condition, (Strings){0},
                                         &run->detail)) {
            site_add_condition(run, site, format(run->arena, bracket ? "(%s)" : "%s", text));
        } else {
            return op_refuse_at(run, site->value->start);
        }
    }
    return true;
}

static bool ensure_at_sites(OpRun *run, Sites sites) {
    const Value *rank = value_get(run->arguments, "rank");
    Names names = names_open(run->document, (Strings){0});
    Error unreadable;
    Program program = program_open(&names, &unreadable);
    bool ok =
        rank ? rank_guard_ensure(run, &program, sites, rank) : ensure_plain(run, &program, sites);
    if (program.failed) {
        run->detail = unreadable; // Whatever was concluded after that does not count.
    }
    return ok && !program.failed;
}

static bool ensure_condition(OpRun *run) {
    const char *help = "check that this is the right file";
    const char *target = value_text(run->arguments, "assignment");
    Sites sites = {0};
    if (target) {
        if (!sites_of_assignment(run, target, &sites)) {
            return false;
        }
        return sites.count ? ensure_at_sites(run, sites)
                           : MISSING(run, help, "found no assignment to %s", target);
    }
    const char *tested = value_text(run->arguments, "if-tests");
    Strings callees = value_strings(run->arena, run->arguments, "if-calls");
    if (!sites_of_if(run, callees, tested, &sites)) {
        return false;
    }
    if (sites.count) {
        return ensure_at_sites(run, sites);
    }
    const char *header = tested ? format(run->arena, "if %s", tested) : "if";
    return MISSING(run, help, "found no `%s` around a call of %s", header,
                   strings_join(run->arena, callees, " or "));
}

const Operation ENSURE_CONDITION = {
    .name = "ensure-condition",
    .help = "An assignment's value, or the test of an if that holds a call, includes a condition.",
    .fields = FIELDS,
    .check = check,
    .run = ensure_condition,
};
