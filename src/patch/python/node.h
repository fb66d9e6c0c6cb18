/** The syntax tree of one statement: tree-sitter's named nodes, with offsets into the file. */
#pragma once

#include "base/str.h"

/** The kinds that some code tells apart, with the grammar's names for them. */
#define NODE_KINDS(X)                                                                              \
    X(ARGUMENT_LIST, argument_list)                                                                \
    X(ASSERT, assert_statement)                                                                    \
    X(ASSIGNMENT, assignment)                                                                      \
    X(AS_PATTERN, as_pattern)                                                                      \
    X(AS_TARGET, as_pattern_target)                                                                \
    X(ATTRIBUTE, attribute)                                                                        \
    X(AUGMENTED_ASSIGNMENT, augmented_assignment)                                                  \
    X(AWAIT, await)                                                                                \
    X(BINARY, binary_operator)                                                                     \
    X(BLOCK, block)                                                                                \
    X(BOOLEAN, boolean_operator)                                                                   \
    X(BREAK, break_statement)                                                                      \
    X(CALL, call)                                                                                  \
    X(CASE_PATTERN, case_pattern)                                                                  \
    X(CLASS, class_definition)                                                                     \
    X(CLASS_PATTERN, class_pattern)                                                                \
    X(COMPARISON, comparison_operator)                                                             \
    X(CONCATENATED_STRING, concatenated_string)                                                    \
    X(CONDITIONAL, conditional_expression)                                                         \
    X(CONTINUE, continue_statement)                                                                \
    X(DECORATED, decorated_definition)                                                             \
    X(DECORATOR, decorator)                                                                        \
    X(DELETE, delete_statement)                                                                    \
    X(DICTIONARY, dictionary)                                                                      \
    X(DICTIONARY_COMPREHENSION, dictionary_comprehension)                                          \
    X(DICTIONARY_SPLAT, dictionary_splat)                                                          \
    X(DICTIONARY_SPLAT_PATTERN, dictionary_splat_pattern)                                          \
    X(DOTTED_NAME, dotted_name)                                                                    \
    X(ELLIPSIS, ellipsis)                                                                          \
    X(EXPRESSION_LIST, expression_list)                                                            \
    X(EXPRESSION_STATEMENT, expression_statement)                                                  \
    X(FALSE, false)                                                                                \
    X(FLOAT, float)                                                                                \
    X(FOR, for_statement)                                                                          \
    X(FORMAT_FIELD, format_expression)                                                             \
    X(FORMAT_SPECIFIER, format_specifier)                                                          \
    X(FOR_IN, for_in_clause)                                                                       \
    X(FUNCTION, function_definition)                                                               \
    X(GENERATOR, generator_expression)                                                             \
    X(GLOBAL, global_statement)                                                                    \
    X(IDENTIFIER, identifier)                                                                      \
    X(IF_CLAUSE, if_clause)                                                                        \
    X(IMPORT, import_statement)                                                                    \
    X(IMPORT_FROM, import_from_statement)                                                          \
    X(INTEGER, integer)                                                                            \
    X(INTERPOLATION, interpolation)                                                                \
    X(KEYWORD_ARGUMENT, keyword_argument)                                                          \
    X(KEYWORD_SEPARATOR, keyword_separator)                                                        \
    X(LAMBDA, lambda)                                                                              \
    X(LIST, list)                                                                                  \
    X(LIST_COMPREHENSION, list_comprehension)                                                      \
    X(LIST_PATTERN, list_pattern)                                                                  \
    X(LIST_SPLAT, list_splat)                                                                      \
    X(LIST_SPLAT_PATTERN, list_splat_pattern)                                                      \
    X(NAMED_EXPRESSION, named_expression)                                                          \
    X(NONE, none)                                                                                  \
    X(NONLOCAL, nonlocal_statement)                                                                \
    X(NOT, not_operator)                                                                           \
    X(PAIR, pair)                                                                                  \
    X(PARENTHESIZED, parenthesized_expression)                                                     \
    X(PATTERN_LIST, pattern_list)                                                                  \
    X(RAISE, raise_statement)                                                                      \
    X(RETURN, return_statement)                                                                    \
    X(SET, set)                                                                                    \
    X(SET_COMPREHENSION, set_comprehension)                                                        \
    X(SLICE, slice)                                                                                \
    X(SPLAT_PATTERN, splat_pattern)                                                                \
    X(STRING, string)                                                                              \
    X(SUBSCRIPT, subscript)                                                                        \
    X(TRUE, true)                                                                                  \
    X(TUPLE, tuple)                                                                                \
    X(TUPLE_PATTERN, tuple_pattern)                                                                \
    X(TYPE, type)                                                                                  \
    X(UNARY, unary_operator)                                                                       \
    X(WILDCARD_IMPORT, wildcard_import)                                                            \
    X(WITH_ITEM, with_item)                                                                        \
    X(YIELD, yield)

/** The parts that a node can be of its parent; the grammar calls them fields. */
#define NODE_ROLES(X)                                                                              \
    X(ALIAS, alias)                                                                                \
    X(ARGUMENTS, arguments)                                                                        \
    X(ATTRIBUTE, attribute)                                                                        \
    X(BODY, body)                                                                                  \
    X(CONDITION, condition)                                                                        \
    X(FUNCTION, function)                                                                          \
    X(LEFT, left)                                                                                  \
    X(MODULE_NAME, module_name)                                                                    \
    X(NAME, name)                                                                                  \
    X(PARAMETERS, parameters)                                                                      \
    X(RIGHT, right)                                                                                \
    X(VALUE, value)

#define AS_KIND(name, grammar_name) NODE_##name,
#define AS_ROLE(name, grammar_name) ROLE_##name,
typedef enum { NODE_OTHER, NODE_KINDS(AS_KIND) } NodeKind;
typedef enum { ROLE_NONE, NODE_ROLES(AS_ROLE) } NodeRole;

typedef struct Node {
    uint32_t start, end;
    NodeKind kind : 8;
    NodeRole role : 8;
    uint16_t symbol; ///< The grammar's number for the kind, which tells NODE_OTHERs apart.
    struct Node *parent;
    /** The first child: the callee of a call, the object of an attribute, the left operand. */
    struct Node *child;
    struct Node *next; ///< The next sibling.
} Node;

typedef VEC(const Node *) Nodes;

/** How tightly an expression binds. Code compares these, so they go from loosest to tightest. */
typedef enum {
    BINDS_NOT,        ///< Not an expression that can stand alone: `a, b`, `yield`, `a := b`.
    BINDS_LOOSELY,    ///< `or`, `if else`, `lambda`.
    BINDS_AS_AND,     ///< `and`, `not`, comparisons.
    BINDS_AS_OPERAND, ///< Arithmetic, `await`.
    BINDS_AS_ATOM,
} Precedence;

#define NODE_EACH_CHILD(name, node)                                                                \
    for (const Node *(name) = (node)->child; name; (name) = (name)->next)

/** Loops over `root` and all below it, in source order. */
#define NODE_EACH_WITHIN(name, root)                                                               \
    for (const Node *(name) = (root); name; (name) = node_next_within(name, root))

/** The bytes that the node covers. */
static inline Span node_span(const Node *node) {
    return (Span){node->start, node->end};
}

/** The node after `node` in a walk over `root`, or NULL. */
const Node *node_next_within(const Node *node, const Node *root);

/** The first child with this role, or NULL. */
const Node *node_part(const Node *node, NodeRole role);

/** The last child, or NULL. */
const Node *node_last_child(const Node *node);

/** What is inside any number of grouping brackets. */
const Node *node_ungroup(const Node *node);

/** Whether `inner` is `outer` or below it; false if `outer` is NULL. */
bool node_contains(const Node *outer, const Node *inner);

/** Whether the node is a comprehension or a generator expression. */
bool node_is_comprehension(const Node *node);

/** Whether the node lists items: `[a, b]`, `(a, b)`, `{a, b}` or a bare `a, b`. */
bool node_is_sequence(const Node *node);

/** Whether the node is a target that unpacks: `a, b`, `(a, b)` or `[a, b]`. */
bool node_is_unpacking(const Node *node);

/** Whether the node is in the body of a lambda, and so does not run with its statement. */
bool node_is_deferred(const Node *node);

/** Whether the node is a name that is looked up: not an attribute's or a keyword's. */
bool node_is_variable(const Node *node);

/** Whether the node is a constant, or a container of constants. */
bool node_is_literal(const Node *node);
