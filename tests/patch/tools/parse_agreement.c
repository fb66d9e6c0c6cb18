// Compares the parse of each statement alone with tree-sitter's parse of the whole file. Reads
// paths, one a line, and answers each with a word, a line number and the number of statements.
#include "base/text.h"
#include "fs/file.h"
#include "patch/python/document.h"
#include "patch/python/parser.h"

#include <stdio.h>

/** Whether `whole`, the cursor's node, has the same named nodes within `end` as `node`. */
static bool agree(TSTreeCursor *cursor, const Node *node, size_t end) {
    TSNode whole = ts_tree_cursor_current_node(cursor);
    size_t whole_end = ts_node_end_byte(whole) < end ? ts_node_end_byte(whole) : end;
    bool ok = ts_node_symbol(whole) == node->symbol && ts_node_start_byte(whole) == node->start &&
              whole_end == node->end;
    const Node *child = node->child;
    if (ok && ts_tree_cursor_goto_first_child(cursor)) {
        do {
            TSNode part = ts_tree_cursor_current_node(cursor);
            bool dropped = node->kind == NODE_STRING && !same(ts_node_type(part), "interpolation");
            if (ts_node_is_named(part) && ts_node_start_byte(part) < end && !dropped) {
                ok = child && agree(cursor, child, end);
                child = child ? child->next : NULL;
            }
        } while (ok && ts_tree_cursor_goto_next_sibling(cursor));
        ts_tree_cursor_goto_parent(cursor);
    }
    return ok && !child;
}

static bool statement_agrees(TSNode root, const Node *node) {
    TSTreeCursor cursor = ts_tree_cursor_new(root);
    bool found = false;
    while (!found && ts_tree_cursor_goto_first_child_for_byte(&cursor, node->start) >= 0) {
        found = ts_node_symbol(ts_tree_cursor_current_node(&cursor)) == node->symbol &&
                ts_node_start_byte(ts_tree_cursor_current_node(&cursor)) == node->start;
    }
    bool ok = found && agree(&cursor, node, node->end);
    ts_tree_cursor_delete(&cursor);
    return ok;
}

static const char *compare(Document *document, size_t *offset) {
    char *code = str_copy(&document->arena, document->outline.code);
    mask_names_and_unpacking(code, document->text.len);
    CLEANUP(tree_delete) TSTree *tree = parser_parse_code(&document->parser, str(code));
    TSNode root = ts_tree_root_node(tree);
    bool comparable = !ts_node_has_error(root);
    for (StatementId id = 1; id < document->outline.statements.count; id++) {
        const Node *node = document_parse(document, id, IGNORE_ERROR);
        *offset = statement_get(document, id)->start;
        if (!node || (comparable && !statement_agrees(root, node))) {
            return node ? "differ" : "statement-rejected";
        }
    }
    return comparable ? "agree" : "only-scoped-parses";
}

int main(void) {
    char path[PATH_MAX];
    while (fgets(path, sizeof path, stdin)) {
        path[strcspn(path, "\n")] = '\0';
        AUTO_ARENA arena = {0};
        Error error;
        Str text;
        AUTO_DOCUMENT *document = file_read(&arena, path, LARGEST_SOURCE, &text, &error)
                                      ? document_open(text, &error)
                                      : NULL;
        if (!document) {
            printf("outline-rejected %zu 0\n", error.line);
            continue;
        }
        size_t offset = 0;
        const char *verdict = compare(document, &offset);
        printf("%s %zu %zu\n", verdict, text_line_of(text, offset),
               document->outline.statements.count - 1);
    }
    return 0;
}
