#include "patch/python/timing.h"

#include "patch/python/layout.h"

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
static bool has_rival(const Node *root, const Node *call, Side side) {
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

const char *timing_obstacle_in_expression(const Node *node) {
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
    if (!obstacle && has_rival(root, call->node, side)) {
        return "shares its statement with another call, await or yield, which may run in between";
    }
    return obstacle;
}
