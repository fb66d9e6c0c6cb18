#include "patch/python/node.h"

const Node *node_next_within(const Node *node, const Node *root) {
    if (node->child) {
        return node->child;
    }
    while (node != root && !node->next) {
        node = node->parent;
    }
    return node == root ? NULL : node->next;
}

const Node *node_part(const Node *node, NodeRole role) {
    NODE_EACH_CHILD (child, node) {
        if (child->role == role) {
            return child;
        }
    }
    return NULL;
}

const Node *node_last_child(const Node *node) {
    const Node *last = node->child;
    while (last && last->next) {
        last = last->next;
    }
    return last;
}

const Node *node_ungroup(const Node *node) {
    while (node->kind == NODE_PARENTHESIZED && node->child) {
        node = node->child;
    }
    return node;
}

bool node_contains(const Node *outer, const Node *inner) {
    return outer && outer->start <= inner->start && inner->end <= outer->end;
}

bool node_is_comprehension(const Node *node) {
    return node->kind == NODE_GENERATOR || node->kind == NODE_LIST_COMPREHENSION ||
           node->kind == NODE_SET_COMPREHENSION || node->kind == NODE_DICTIONARY_COMPREHENSION;
}

bool node_is_sequence(const Node *node) {
    return node->kind == NODE_LIST || node->kind == NODE_TUPLE || node->kind == NODE_SET ||
           node->kind == NODE_EXPRESSION_LIST;
}

bool node_is_unpacking(const Node *node) {
    return node->kind == NODE_PATTERN_LIST || node->kind == NODE_TUPLE_PATTERN ||
           node->kind == NODE_LIST_PATTERN;
}

bool node_is_deferred(const Node *node) {
    for (; node->parent; node = node->parent) {
        if (node->parent->kind == NODE_LAMBDA && node->role == ROLE_BODY) {
            return true;
        }
    }
    return false;
}

bool node_is_variable(const Node *node) {
    return node->kind == NODE_IDENTIFIER && node->role != ROLE_ATTRIBUTE && node->role != ROLE_NAME;
}

bool node_is_literal(const Node *node) {
    NODE_EACH_WITHIN (part, node) {
        switch (part->kind) {
        case NODE_TRUE:
        case NODE_FALSE:
        case NODE_NONE:
        case NODE_ELLIPSIS:
        case NODE_INTEGER:
        case NODE_FLOAT:
        case NODE_STRING:
        case NODE_CONCATENATED_STRING:
        case NODE_UNARY:
        case NODE_PARENTHESIZED:
        case NODE_TUPLE:
        case NODE_LIST:
        case NODE_SET:
        case NODE_DICTIONARY:
        case NODE_PAIR:
            break;
        default:
            return false;
        }
    }
    return true;
}
