#include "patch/recipe/results.h"

#include "patch/python/expression.h"

typedef struct {
    Document *document;
    Strings allowed;
} Check;

static const Node *find_wrong(const Check *check, const Node *node);

/** Looks at what can be taken from a dictionary, list or tuple that is written out. */
static const Node *find_wrong_item(const Check *check, const Node *table) {
    table = node_ungroup(table);
    if (table->kind != NODE_DICTIONARY && table->kind != NODE_LIST && table->kind != NODE_TUPLE) {
        return NULL;
    }
    NODE_EACH_CHILD (item, table) {
        const Node *wrong = find_wrong(check, item->kind == NODE_PAIR ? item->child->next : item);
        if (wrong) {
            return wrong;
        }
    }
    return NULL;
}

/** Looks at `{...}.get(key, default)`. */
static const Node *find_wrong_in_call(const Check *check, const Node *call) {
    const Node *callee = node_part(call, ROLE_FUNCTION);
    if (callee->kind != NODE_ATTRIBUTE || node_ungroup(callee->child)->kind != NODE_DICTIONARY ||
        !str_is(node_last_name(check->document, callee), "get")) {
        return NULL;
    }
    const Node *key = node_part(call, ROLE_ARGUMENTS)->child;
    const Node *wrong = find_wrong_item(check, callee->child);
    return wrong || !key || !key->next ? wrong : find_wrong(check, key->next);
}

/** A part of `node` that can be its value and is not allowed; NULL if there is none. */
static const Node *find_wrong(const Check *check, const Node *node) {
    node = node_ungroup(node);
    const Node *wrong = NULL;
    Str value;
    switch (node->kind) {
    case NODE_CONDITIONAL:
        wrong = find_wrong(check, node->child);
        return wrong ? wrong : find_wrong(check, node->child->next->next);
    case NODE_BOOLEAN:
        // The left of `and` is its value only if it is false, which an `or` usually replaces.
        wrong = node_is_and(check->document, node) ? NULL : find_wrong(check, node->child);
        return wrong ? wrong : find_wrong(check, node->child->next);
    case NODE_SUBSCRIPT:
        return find_wrong_item(check, node->child);
    case NODE_CALL:
        return find_wrong_in_call(check, node);
    case NODE_STRING:
        if (!node_string_value(check->document, node, &value)) {
            return NULL;
        }
        return strings_contain(check->allowed, value) ? NULL : node;
    case NODE_NONE:
    case NODE_CONCATENATED_STRING:
        return NULL;
    case NODE_COMPARISON:
    case NODE_NOT:
    case NODE_LAMBDA:
        return node;
    default:
        return node_is_literal(node) ? node : NULL;
    }
}

bool results_check(const char *text, Strings allowed, Error *error) {
    AUTO_EXPRESSION expression = {0};
    if (!expression_open(text, &expression, error)) {
        return false;
    }
    Check check = {.document = expression.document, .allowed = allowed};
    const Node *wrong = find_wrong(&check, expression.node);
    if (!wrong) {
        return true;
    }
    error_set(error, "", "it can give %s, which is not allowed",
              node_summary(check.document, wrong));
    error_help(error, "make it give \"%s\" or None",
               strings_join(&check.document->arena, allowed, "\", \""));
    return false;
}
