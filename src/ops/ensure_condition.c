// ensure-condition: an assignment's value, or the test of an `if`, includes a condition.
#include "ops/hazards.h"
#include "ops/rank_guard.h"
#include "python/names.h"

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
    Operands present = {0}, wanted = {0};
    collect_operands(document, value, &present);
    collect_operands(condition.document, condition.node, &wanted);
    bool found = true;
    for (size_t i = 0; found && i < wanted.count; i++) {
        found = false;
        VEC_EACH (operand, present) {
            found |= expression_equal((Expression){document, *operand},
                                      (Expression){condition.document, wanted.items[i]});
        }
    }
    return found;
}

static bool ensure_plain(OpRun *run, Names *names, const Site *site) {
    const char *text = value_text(run->arguments, "condition");
    Strings collectives = value_strings(run->arena, run->arguments, "collectives");
    AUTO_EXPRESSION condition = {0};
    if (!expression_open(text, &condition, &run->detail) ||
        !hazard_check_collectives(run, site, collectives)) {
        return false;
    }
    if (includes(run->document, site->value, condition)) {
        op_site(run, STATUS_ALREADY, site->value->start, "it includes `%s`", text);
        return true;
    }
    if (!names_require_defined(names, site->statement, condition, (Strings){0}, &run->detail) ||
        !hazard_check_unbuilt(run, site)) {
        return op_refuse_at(run, site->value->start);
    }
    bool bracket = node_precedence(condition.document, condition.node) < BINDS_AS_AND;
    site_add_condition(run, site, format(run->arena, bracket ? "(%s)" : "%s", text));
    return true;
}

static bool ensure_each_plain(OpRun *run, Names *names, Sites sites) {
    VEC_EACH (site, sites) {
        if (!ensure_plain(run, names, site)) {
            return false;
        }
    }
    return true;
}

static bool ensure_condition(OpRun *run) {
    const char *target = value_text(run->arguments, "assignment");
    const char *tested = value_text(run->arguments, "if-tests");
    const Value *rank = value_get(run->arguments, "rank");
    Strings callees = value_strings(run->arena, run->arguments, "if-calls");
    Sites sites = {0};
    if (!(target ? sites_of_assignment(run, target, &sites)
                 : sites_of_if(run, callees, tested, &sites))) {
        return false;
    }
    Names names = names_open(run->document, (Strings){0});
    if (!(rank ? rank_guard_ensure(run, &names, sites, rank)
               : ensure_each_plain(run, &names, sites))) {
        return false;
    }
    const char *help = "check that this is the right file";
    if (sites.count) {
        return true;
    }
    return target ? MISSING(run, help, "found no assignment to %s", target)
                  : MISSING(run, help, "found no `if%s%s` around a call of %s", tested ? " " : "",
                            tested ? tested : "", strings_join(run->arena, callees, " or "));
}

const Operation ENSURE_CONDITION = {
    "ensure-condition",
    "An assignment's value, or the test of an if that holds a call, includes a condition.",
    FIELDS,
    check,
    ensure_condition,
};
