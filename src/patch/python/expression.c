// Compares expressions by their trees, and tells where one needs brackets to keep its meaning:
//
//     f( 'a', )  equals  (f("a"))
//     `a or b` needs brackets between `not ` and `:`, but none between `f(` and `)`
#include "patch/python/expression.h"

#include "base/text.h"
#include "patch/python/words.h"

#include <assert.h>
#include <ctype.h>

void expression_close(Expression *expression) {
    document_close(&expression->document);
}

static const Node *sole_expression(Document *document, Error *error) {
    if (document->outline.statements.count != 2) {
        return NULL;
    }
    const Node *statement = document_parse(document, 1, error);
    if (!statement || statement->kind != NODE_EXPRESSION_STATEMENT) {
        return NULL;
    }
    const Node *node = statement->child;
    bool whole = node->start == 0 && node->end == document->text.len;
    NODE_EACH_WITHIN (part, node) {
        // These would change what the enclosing function is, or fail outside one.
        if (part->kind == NODE_YIELD || part->kind == NODE_AWAIT) {
            return NULL;
        }
    }
    return whole && node_precedence(document, node) != BINDS_NOT ? node : NULL;
}

bool expression_open(const char *text, Expression *expression, Error *error) {
    Str source = str_trim(str(text));
    *expression = (Expression){0};
    if (line_end(source, 0) == source.len && utf8_valid(source)) {
        expression->document = document_open(source, error);
    }
    if (expression->document) {
        expression->node = sole_expression(expression->document, error);
    }
    return expression->node ||
           FAIL(error, "write one expression on one line, with no comment, yield or await",
                "'%s' is not one Python expression", text);
}

bool expression_check(const char *text, Error *error) {
    AUTO_EXPRESSION expression = {0};
    return expression_open(text, &expression, error);
}

/** Compares code that lies between nodes, but for blanks and commas. */
static bool punctuation_equal(Str a, Str b) {
    for (size_t i = 0, j = 0;; i++, j++) {
        while (i < a.len && strchr(" \t\f,", a.data[i])) {
            i++;
        }
        while (j < b.len && strchr(" \t\f,", b.data[j])) {
            j++;
        }
        if (i == a.len || j == b.len || a.data[i] != b.data[j]) {
            return i == a.len && j == b.len;
        }
    }
}

// Two nodes are equal if their kinds, their children and the code between the children are.
bool expression_equal(Expression a, Expression b) {
    const Node *x = node_ungroup(a.node), *y = node_ungroup(b.node);
    Str x_value, y_value;
    if (x->symbol != y->symbol) {
        return false;
    }
    if (node_string_value(a.document, x, &x_value) && node_string_value(b.document, y, &y_value)) {
        return str_equal(x_value, y_value);
    }
    if (x->kind == NODE_STRING || x->kind == NODE_IDENTIFIER) {
        return str_equal(node_text(a.document, x), node_text(b.document, y));
    }
    size_t x_at = x->start, y_at = y->start;
    for (const Node *p = x->child, *q = y->child;; p = p->next, q = q->next) {
        Str x_gap = str_slice(a.document->outline.code, (Span){x_at, p ? p->start : x->end});
        Str y_gap = str_slice(b.document->outline.code, (Span){y_at, q ? q->start : y->end});
        if (!punctuation_equal(x_gap, y_gap) || !p || !q) {
            // `a[i,]` is not `a[i]`.
            bool comma_counts =
                x->kind == NODE_SUBSCRIPT && str_contains(x_gap, ",") != str_contains(y_gap, ",");
            return !p && !q && !comma_counts && punctuation_equal(x_gap, y_gap);
        }
        if (!expression_equal((Expression){.document = a.document, .node = p},
                              (Expression){.document = b.document, .node = q})) {
            return false;
        }
        x_at = p->end;
        y_at = q->end;
    }
}

/** Whether any expression may follow this code without brackets. */
static bool opens_a_place(Str before) {
    before = str_trim(before);
    if (str_ends(before, "=")) {
        return before.len < 2 || !strchr("=!<>", before.data[before.len - 2]);
    }
    return !before.len || strchr("([{,:", before.data[before.len - 1]) ||
           str_among(before, "return if elif while assert");
}

bool expression_needs_brackets(Str text, Str before, Str after) {
    after.len = line_end(after, 0);
    char next = code_byte_after(after, 0);
    if (opens_a_place(str_from(before, line_start(before, before.len))) && strchr(")]},:", next)) {
        return false;
    }
    // In brackets, since a piece of a statement may span lines. What does not parse so is no
    // expression, and the edited statement is parsed in any case before it is written.
    AUTO_ARENA arena = {0};
    AUTO_DOCUMENT *document =
        document_open(str(format(&arena, "(%.*s)", STR_ARG(text))), IGNORE_ERROR);
    if (!document) {
        return false;
    }
    const Node *statement = document_parse(document, 1, IGNORE_ERROR);
    const Node *group = statement ? statement->child : NULL;
    if (!group || group->kind != NODE_PARENTHESIZED || group->end != document->text.len) {
        return false;
    }
    bool would_be_float = group->child->kind == NODE_INTEGER && next == '.';
    return would_be_float || node_precedence(document, group->child) < BINDS_AS_ATOM;
}

Str node_text(const Document *document, const Node *node) {
    return str_slice(document->text, node_span(node));
}

const char *node_summary(Document *document, const Node *node) {
    enum { LONGEST = 80 };
    Str text = node_text(document, node);
    Buffer summary = {.arena = &document->arena};
    for (size_t i = 0; i < text.len; i++) {
        if (summary.len >= LONGEST && !(text.data[i] & 0x80)) {
            buffer_add(&summary, str("..."));
            break;
        }
        if (!isspace((unsigned char)text.data[i])) {
            buffer_add_char(&summary, text.data[i]);
        } else if (!str_ends(buffer_str(&summary), " ")) {
            buffer_add_char(&summary, ' ');
        }
    }
    return buffer_str(&summary).data;
}

Str node_operator_after(const Document *document, const Node *child) {
    assert(child->next);
    return str_trim(str_slice(document->outline.code, (Span){child->end, child->next->start}));
}

bool node_is_starred(const Document *document, const Node *node) {
    return document->text.data[node->start] == '*';
}

bool node_is_and(const Document *document, const Node *node) {
    return node->kind == NODE_BOOLEAN && str_is(node_operator_after(document, node->child), "and");
}

Precedence node_precedence(const Document *document, const Node *node) {
    if (node_is_starred(document, node)) {
        return BINDS_NOT;
    }
    switch (node->kind) {
    case NODE_ASSIGNMENT:
    case NODE_AUGMENTED_ASSIGNMENT:
    case NODE_EXPRESSION_LIST:
    case NODE_PATTERN_LIST:
    case NODE_NAMED_EXPRESSION:
    case NODE_YIELD:
        return BINDS_NOT;
    case NODE_CONDITIONAL:
        // The grammar reads `a := b if c else d` as a choice between `a := b` and `d`.
        return node->child->kind == NODE_NAMED_EXPRESSION ? BINDS_NOT : BINDS_LOOSELY;
    case NODE_LAMBDA:
        return BINDS_LOOSELY;
    case NODE_BOOLEAN:
        return node_is_and(document, node) ? BINDS_AS_AND : BINDS_LOOSELY;
    case NODE_NOT:
    case NODE_COMPARISON:
        return BINDS_AS_AND;
    case NODE_BINARY:
    case NODE_UNARY:
    case NODE_AWAIT:
        return BINDS_AS_OPERAND;
    default:
        return BINDS_AS_ATOM;
    }
}

/** Sees through brackets, and through the `*a` that the grammar finds at the bottom of `*a.b()`. */
static const Node *chain_link(const Node *node) {
    node = node_ungroup(node);
    return node->kind == NODE_LIST_SPLAT ? node_ungroup(node->child) : node;
}

const Node *node_chain_root(const Node *node) {
    while ((node = chain_link(node))->kind == NODE_ATTRIBUTE) {
        node = node->child;
    }
    return node->kind == NODE_IDENTIFIER ? node : NULL;
}

Str node_last_name(const Document *document, const Node *node) {
    node = chain_link(node);
    if (node->kind == NODE_ATTRIBUTE) {
        node = node_part(node, ROLE_ATTRIBUTE);
    }
    return node->kind == NODE_IDENTIFIER ? node_text(document, node) : str("");
}

const char *node_dotted(Document *document, const Node *node) {
    const Node *link = node_chain_root(node);
    if (!link) {
        return NULL;
    }
    Buffer name = {.arena = &document->arena};
    buffer_add(&name, node_text(document, link));
    while (link != node) {
        link = link->parent;
        if (link->kind == NODE_ATTRIBUTE) {
            buffer_add_char(&name, '.');
            buffer_add(&name, node_text(document, node_part(link, ROLE_ATTRIBUTE)));
        }
    }
    return buffer_str(&name).data;
}

bool node_string_value(const Document *document, const Node *node, Str *value) {
    Str text = node_text(document, node);
    if (node->kind != NODE_STRING || word_leading(text).len || str_contains(text, "\\")) {
        return false;
    }
    size_t marks = str_starts(text, "'''") || str_starts(text, "\"\"\"") ? 3 : 1;
    *value = str_slice(text, (Span){marks, text.len - marks});
    return true;
}

const char *python_string(Arena *arena, Str text) {
    Buffer literal = {.arena = arena};
    buffer_add_char(&literal, '"');
    while (text.len) {
        uint32_t character = 0;
        size_t len = utf8_decode(text, &character);
        if (len == 0) {
            // As Python's surrogateescape spells a byte of a file name that is not UTF-8.
            character = 0xDC00 + (uint8_t)text.data[0];
            len = 1;
        }
        if (character == '"' || character == '\\' || character == '\n') {
            buffer_format(&literal, "\\%c", character == '\n' ? 'n' : (char)character);
        } else if (character >= 0x20 && character < 0x7F) {
            buffer_add_char(&literal, (char)character);
        } else {
            buffer_format(&literal, character > 0xFFFF ? "\\U%08x" : "\\u%04x", character);
        }
        text = str_from(text, len);
    }
    buffer_add_char(&literal, '"');
    return buffer_str(&literal).data;
}
