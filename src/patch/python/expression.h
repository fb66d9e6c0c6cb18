/** Reading, comparing and writing Python expressions. */
#pragma once

#include "patch/python/document.h"

/** A node and the document it is from. */
typedef struct {
    Document *document;
    const Node *node;
} Expression;

/** Parses `text` as exactly one expression on one line. Free it with expression_close. */
bool expression_open(const char *text, Expression *expression, Error *error);

/** Frees an expression from expression_open. */
void expression_close(Expression *expression);
#define AUTO_EXPRESSION CLEANUP(expression_close) Expression

/** Whether `text` is exactly one expression on one line. */
bool expression_check(const char *text, Error *error);

/** Whether two expressions are the same but for layout, grouping brackets and quote marks. */
bool expression_equal(Expression a, Expression b);

/** Whether `text`, if it is an expression, needs brackets to stay one between this other code. */
bool expression_needs_brackets(Str text, Str before, Str after);

/** The source of a node. */
Str node_text(const Document *document, const Node *node);

/** The source of a node on one line and cut to a length that suits a message. */
const char *node_summary(Document *document, const Node *node);

/** The code between `child` and the next child, which for an operand is the operator. */
Str node_operator_after(const Document *document, const Node *child);

/** Whether the node is `*a` or `**a`. Its kind cannot tell, since the parser masks some stars. */
bool node_is_starred(const Document *document, const Node *node);

/** Whether the node is `a and b`. */
bool node_is_and(const Document *document, const Node *node);

/** How tightly the expression binds. */
Precedence node_precedence(const Document *document, const Node *node);

/** The variable at the bottom of `a.b.c`; NULL if the node is no such chain. */
const Node *node_chain_root(const Node *node);

/** `c` of `a.b().c`, or of `c`; empty for any other node. */
Str node_last_name(const Document *document, const Node *node);

/** `a.b.c` without layout; NULL if the node is no such chain. */
const char *node_dotted(Document *document, const Node *node);

/** What is between the quotes of one plain string without escapes; else false. */
bool node_string_value(const Document *document, const Node *node, Str *value);

/** A string literal, all in ASCII, for UTF-8 `text`. */
const char *python_string(Arena *arena, Str text);
