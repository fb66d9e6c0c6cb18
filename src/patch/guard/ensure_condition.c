// ensure-condition: an assignment's value, or the test of an `if`, includes a condition.
#include "patch/guard/hazards.h"
#include "patch/guard/rank_guard.h"

static const Field FIELDS[] = {
    {"assignment", FIELD_NAME, 0, "Put the condition on the value assigned to this."},
    {"if-calls", FIELD_NAME, FIELD_LIST, "Put it on the innermost if around a call of these."},
    {"if-tests", FIELD_NAME, 0, "With if-calls: on the innermost if that tests this name."},
    {"condition", FIELD_EXPR, 0, "The condition."},
    {"rank", FIELD_MAP, 0, "In place of condition: a test of the rank.", RANK_FIELDS},
    {"collectives", FIELD_NAME, FIELD_LIST,
     "Functions that all ranks must call. If the condition decides that, the step is refused."},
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
