// Two questions that inserted code raises, both answered from the nesting alone.
//
//     if fast: n = 1
//     else: raise Slow()        `n` is definitely assigned below: no path gets there without it
//     ok = n and start()        code beside this statement would run even when `start()` does not
//
// A statement *assigns* a variable if no path through it reaches the next statement with the
// variable unbound; so a `raise` assigns all. A loop may run zero times, so it assigns nothing.
#include "patch/python/control_flow.h"

#include "patch/python/document.h"

/** What makes `node` run more or less often than its parent; NULL if nothing does. */
static const char *obstacle_in_parent(const Node *node) {
    const Node *parent = node->parent;
    bool is_first = node == parent->child, is_second = node == parent->child->next;
    if (node_is_comprehension(parent)) {
        return "is in a comprehension, which may run it any number of times";
    }
    switch (parent->kind) {
    case NODE_LAMBDA:
        return "is in a lambda, which runs at another time";
    case NODE_CONDITIONAL:
        return is_second ? NULL : "is in a branch of a conditional expression";
    case NODE_BOOLEAN:
        return is_first ? NULL : "follows an `and` or an `or`, which may skip it";
    case NODE_COMPARISON:
        return is_first || is_second ? NULL
                                     : "is late in a chain of comparisons, which may skip it";
    case NODE_ASSERT:
        return "is in an assert, which may skip it";
    case NODE_TYPE:
        return "is in an annotation, which Python may not evaluate";
    case NODE_FOR:
        return is_first ? "is in the target of a loop" : NULL;
    default:
        return node->kind == NODE_WITH_ITEM && !is_first ? "follows another item of a with" : NULL;
    }
}

static const char *obstacle_in_statement(const Document *document, StatementId id, Side side) {
    if (statement_is_simple(document, id)) {
        bool leaves = str_among(statement_keyword(document, id), "return raise");
        return leaves && side == SIDE_AFTER ? "is in a return or a raise, after which nothing runs"
                                            : NULL;
    }
    switch (statement_get(document, id)->kind) {
    case STATEMENT_IF:
    case STATEMENT_FOR:
    case STATEMENT_WITH:
    case STATEMENT_MATCH:
        return side == SIDE_AFTER ? "is in the header of a block, which runs next" : NULL;
    case STATEMENT_WHILE:
        return "is in the test of a while, which runs for each turn";
    case STATEMENT_DECORATOR:
    case STATEMENT_DEF:
    case STATEMENT_CLASS:
        return "is in a decorator or in the header of a definition";
    default:
        return "is in the header of a clause that is not always reached";
    }
}

/** Whether some other call, await or yield of the statement may come between. */
static bool has_other_call(const Node *root, const Node *call, Side side) {
    NODE_EACH_WITHIN (node, root) {
        bool acts = node->kind == NODE_CALL || node->kind == NODE_AWAIT || node->kind == NODE_YIELD;
        bool awaits_it = node->kind == NODE_AWAIT && node_ungroup(node->child) == call;
        bool runs_later = node_contains(node, call);
        if (acts && !awaits_it && !node_contains(call, node) &&
            (side == SIDE_AFTER || !runs_later)) {
            return true;
        }
    }
    return false;
}

/** The same, as far as the expression around `node` decides it. */
static const char *timing_obstacle_in_expression(const Node *node) {
    for (; node->parent; node = node->parent) {
        const char *obstacle = obstacle_in_parent(node);
        if (obstacle) {
            return obstacle;
        }
    }
    return NULL;
}

const char *timing_obstacle(const Document *document, const Call *call, Side side) {
    const char *obstacle = timing_obstacle_in_expression(call->node);
    if (obstacle) {
        return obstacle;
    }
    const Node *root = call->node;
    while (root->parent) {
        root = root->parent;
    }
    obstacle = obstacle_in_statement(document, call->statement, side);
    if (!obstacle && has_other_call(root, call->node, side)) {
        return "shares its statement with another call, await or yield, which may run in between";
    }
    return obstacle;
}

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

static bool assigns(const Document *document, Bindings bindings, StatementId id);

/** Whether a statement before `end`, directly in the body of `header`, assigns the variable. */
static bool body_assigns(const Document *document, Bindings bindings, StatementId header,
                         StatementId end) {
    for (StatementId id = header + 1; id < end; id = statement_get(document, id)->after) {
        if (assigns(document, bindings, id)) {
            return true;
        }
    }
    return false;
}

/** For an `if` or a `try`, with the clauses that continue it. */
static bool clauses_assign(const Document *document, Bindings bindings, StatementId first) {
    bool all = true, has_else = false;
    for (StatementId id = first; id; id = statement_continuation(document, id)) {
        const Statement *clause = statement_get(document, id);
        bool assigned = body_assigns(document, bindings, id, clause->after);
        if (clause->kind == STATEMENT_FINALLY) {
            return all || assigned;
        }
        // The `else` of a `try` only continues its body.
        bool is_branch =
            clause->kind != STATEMENT_ELSE || statement_get(document, first)->kind == STATEMENT_IF;
        all = all && (assigned || !is_branch);
        has_else = clause->kind == STATEMENT_ELSE;
    }
    return all && (has_else || statement_get(document, first)->kind == STATEMENT_TRY);
}

static bool assigns(const Document *document, Bindings bindings, StatementId id) {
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
        return binds(bindings, id) || body_assigns(document, bindings, id, statement->after);
    case STATEMENT_IF:
    case STATEMENT_TRY:
        return binds(bindings, id) || clauses_assign(document, bindings, id);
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

bool is_definitely_assigned(const Document *document, Bindings bindings, StatementId id) {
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
        if (binds(bindings, header) || body_assigns(document, bindings, header, first)) {
            return true;
        }
    }
    return false;
}

bool is_definitely_assigned_at_end(const Document *document, Bindings bindings) {
    return body_assigns(document, bindings, MODULE,
                        (StatementId)document->outline.statements.count);
}
