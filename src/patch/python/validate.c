// One walk over a statement's tree. Each kind of node that the grammar reads more freely than
// CPython has a case in fault_of. The list is not complete: it has what an edit could produce.
#include "patch/python/validate.h"

#include "base/text.h"
#include "patch/python/words.h"

#include <ctype.h>

/** What is wrong with the order or the names of a call's arguments; sets `*at` to the culprit. */
static const char *argument_fault(Str text, const Node **at) {
    AUTO_ARENA scratch = {0};
    Map keywords = {.arena = &scratch};
    bool after_mapping = false;
    const Node *arguments = *at;
    NODE_EACH_CHILD (argument, arguments) {
        *at = argument;
        if (argument->kind == NODE_KEYWORD_ARGUMENT) {
            size_t known = keywords.keys.count;
            if (map_add(&keywords, str_slice(text, node_span(argument->child))) < known) {
                return "a repeated keyword argument";
            }
        } else if (argument->kind == NODE_DICTIONARY_SPLAT) {
            after_mapping = true;
        } else if (after_mapping || (keywords.keys.count && text.data[argument->start] != '*')) {
            return "a positional argument after a keyword argument";
        }
    }
    *at = arguments;
    return NULL;
}

/** Such as `10L`, `1_` and `0755`. */
static bool is_old_integer(Str digits) {
    if (str_ends(digits, "l") || str_ends(digits, "L") || str_ends(digits, "_")) {
        return true;
    }
    size_t zeros = 0;
    while (zeros < digits.len && (digits.data[zeros] == '0' || digits.data[zeros] == '_')) {
        zeros++;
    }
    return zeros && zeros < digits.len && isdigit((unsigned char)digits.data[zeros]) &&
           isdigit((unsigned char)digits.data[digits.len - 1]);
}

static bool is_wide_bytes(Str literal) {
    Str prefix = word_leading(literal);
    return (str_contains(prefix, "b") || str_contains(prefix, "B")) && !text_is_ascii(literal);
}

/** Whether the node is in an expression, with no `with` or `except` whose `as` it could be. */
static bool is_stray_as(Str code, const Node *node) {
    while (node->parent && node->kind != NODE_ARGUMENT_LIST) {
        node = node->parent;
    }
    return node->parent ||
           !str_among(word_leading(str_slice(code, node_span(node))), "with async except case");
}

/** What is wrong with the node `*at`, or NULL. It may move `*at` to the part that is at fault. */
static const char *fault_of(Str text, Str code, const Node **at) {
    const Node *node = *at;
    NodeKind holder = node->parent->kind;
    switch (node->kind) {
    case NODE_ARGUMENT_LIST:
    case NODE_DICTIONARY:
        if (!node->child && code_byte_after(code, node->start + 1) == ',') {
            return "a comma with nothing before it";
        }
        if (node->kind == NODE_ARGUMENT_LIST) {
            return argument_fault(text, at);
        }
        return NULL;
    case NODE_INTEGER:
        return is_old_integer(str_slice(code, node_span(node))) ? "not a Python 3 number" : NULL;
    case NODE_COMPARISON: {
        Str between = str_slice(code, (Span){node->child->end, node->child->next->start});
        return str_contains(between, "<>") ? "'<>' is Python 2" : NULL;
    }
    case NODE_STRING:
        return is_wide_bytes(str_slice(text, node_span(node))) ? "bytes can hold only ASCII" : NULL;
    case NODE_AS_PATTERN:
        return is_stray_as(code, node) ? "a misplaced 'as'" : NULL;
    case NODE_NAMED_EXPRESSION: {
        bool is_bare = holder == NODE_KEYWORD_ARGUMENT || holder == NODE_ASSIGNMENT ||
                       holder == NODE_EXPRESSION_STATEMENT;
        return is_bare ? "':=' needs brackets here" : NULL;
    }
    case NODE_LAMBDA:
        return holder == NODE_BOOLEAN || holder == NODE_NOT ? "a lambda needs brackets here" : NULL;
    case NODE_GENERATOR: {
        // `f(x for x in y, z)` is read as a loop over `y, z`.
        const Node *last = node_last_child(node);
        bool several = last->kind == NODE_FOR_IN && last->child->next->next;
        return several || code_byte_before(code, node->end - 1) == ','
                   ? "a generator among other arguments needs brackets"
                   : NULL;
    }
    default:
        return NULL;
    }
}

bool validate_statement(Str text, Str code, const Node *statement, Error *error) {
    NODE_EACH_WITHIN (node, statement) {
        if (node == statement) {
            continue;
        }
        const Node *at = node;
        const char *fault = fault_of(text, code, &at);
        if (fault) {
            return FAIL_AT(error, text, at->start, "mend the statement; Python rejects it too",
                           "invalid syntax: %s", fault);
        }
    }
    return true;
}
