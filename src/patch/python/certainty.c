// A statement *settles* a variable if no way through it reaches the next statement with the
// variable unbound. That is worked out from the nesting alone. A loop may have no turn, so it
// settles nothing.
#include "patch/python/certainty.h"

#include "patch/python/timing.h"

bool binding_gives_value(const Binding *binding) {
    const Node *written = binding->target->parent;
    bool may_be_skipped =
        written->kind == NODE_NAMED_EXPRESSION && timing_obstacle_in_expression(written);
    return binding->kind != BINDING_NO_VALUE && !may_be_skipped;
}

static bool binds(Bindings bindings, StatementId id) {
    VEC_EACH (binding, bindings) {
        if (binding->statement == id && binding_gives_value(binding) &&
            binding->kind != BINDING_PARAMETER) {
            return true;
        }
    }
    return false;
}

static bool settles(const Document *document, Bindings bindings, StatementId id);

/** Whether a statement before `end`, directly in the body of `header`, settles it. */
static bool body_settles(const Document *document, Bindings bindings, StatementId header,
                         StatementId end) {
    for (StatementId id = header + 1; id < end; id = statement_get(document, id)->after) {
        if (settles(document, bindings, id)) {
            return true;
        }
    }
    return false;
}

/** For an `if` or a `try`, with the clauses that continue it. */
static bool clauses_settle(const Document *document, Bindings bindings, StatementId first) {
    bool all = true, has_else = false;
    for (StatementId id = first; id; id = statement_continuation(document, id)) {
        const Statement *clause = statement_get(document, id);
        bool settled = body_settles(document, bindings, id, clause->after);
        if (clause->kind == STATEMENT_FINALLY) {
            return all || settled;
        }
        // The `else` of a `try` only continues its body.
        bool is_branch =
            clause->kind != STATEMENT_ELSE || statement_get(document, first)->kind == STATEMENT_IF;
        all = all && (settled || !is_branch);
        has_else = clause->kind == STATEMENT_ELSE;
    }
    return all && (has_else || statement_get(document, first)->kind == STATEMENT_TRY);
}

static bool settles(const Document *document, Bindings bindings, StatementId id) {
    const Statement *statement = statement_get(document, id);
    switch (statement->kind) {
    case STATEMENT_SIMPLE:
        return binds(bindings, id) ||
               str_among(statement_keyword(document, id), "return raise break continue");
    case STATEMENT_IMPORT:
    case STATEMENT_DEF:
    case STATEMENT_CLASS:
        return binds(bindings, id);
    case STATEMENT_WITH:
        return binds(bindings, id) || body_settles(document, bindings, id, statement->after);
    case STATEMENT_IF:
    case STATEMENT_TRY:
        return binds(bindings, id) || clauses_settle(document, bindings, id);
    default:
        return false;
    }
}

/** Whether the binding is a `del` or an `except ... as`, which may unbind it ahead of `id`. */
static bool may_unbind(const Document *document, const Binding *binding, StatementId id) {
    StatementId own = binding->statement;
    Str keyword = statement_keyword(document, own);
    bool is_inside = own < id && id < statement_get(document, own)->after;
    return str_among(keyword, "del except") && !is_inside &&
           (own < id || (statement_loop(document, own) && statement_loop(document, id)));
}

bool is_surely_bound(const Document *document, Bindings bindings, StatementId id) {
    StatementId function = statement_scope(document, id);
    VEC_EACH (binding, bindings) {
        if (may_unbind(document, binding, id)) {
            return false;
        }
    }
    if (bindings.count && bindings.items[0].kind == BINDING_PARAMETER) {
        return true;
    }
    for (; id != function; id = statement_get(document, id)->parent) {
        StatementId header = statement_get(document, id)->parent;
        // A clause such as `except` does not come after the whole of the statement it continues.
        StatementId first = id;
        while (statement_previous_clause(document, first)) {
            first = statement_previous_clause(document, first);
        }
        if (binds(bindings, header) || body_settles(document, bindings, header, first)) {
            return true;
        }
    }
    return false;
}

bool is_surely_bound_at_end(const Document *document, Bindings bindings) {
    return body_settles(document, bindings, MODULE,
                        (StatementId)document->outline.statements.count);
}
