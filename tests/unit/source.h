/** Lets a test name the statements and nodes of a small program by their text. */
#pragma once

#include "patch/python/callgraph.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

/** Outlines a program that must be valid. */
static inline Document *source_open(const char *text) {
    Error error = {0};
    Document *document = document_open(str(text), &error);
    cr_assert_not_null(document, "%s", text);
    return document;
}

/** The statement in which `text` starts. The program must have it exactly once. */
static inline StatementId source_statement(const Document *document, const char *text) {
    const char *found = strstr(document->text.data, text);
    cr_assert_not_null(found, "no `%s`", text);
    cr_assert_null(strstr(found + 1, text), "more than one `%s`", text);
    return statement_at(document, (size_t)(found - document->text.data));
}

/** The first node that reads `text` in the statement that has `statement`; of nested, the inner. */
static inline NodeRef source_ref(Document *document, const char *statement, const char *text) {
    Error error = {0};
    NodeRef ref = {.statement = source_statement(document, statement)};
    const Node *root = document_parse(document, ref.statement, &error);
    cr_assert_not_null(root, "%s", statement);
    NODE_EACH_WITHIN (node, root) {
        bool is_inside = !ref.node || node_contains(ref.node, node);
        if (is_inside && str_is(node_text(document, node), text)) {
            ref.node = node;
        }
    }
    cr_assert_not_null(ref.node, "no `%s` in `%s`", text, statement);
    return ref;
}

/** Adds an item to a list that has " | " between its items, and starts as "". */
static inline void list_add(Document *document, const char **list, Str item) {
    *list =
        format(&document->arena, "%s%s%.*s", *list, **list ? " | " : "", (int)item.len, item.data);
}

/** Adds the text of a statement to such a list. */
static inline void list_add_statement(Document *document, const char **list, StatementId id) {
    list_add(document, list, str_slice(document->text, statement_span(document, id)));
}
