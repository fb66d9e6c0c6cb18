// A statement is cut out of the outline's code, masked, and given just enough context to be a whole
// program: an `else:` gets an `if` before it. The named nodes that lie within the statement are
// then copied out of tree-sitter's tree, with their offsets in the file. DEEPEST_TREE bounds that
// copy's recursion, and so that of all who walk the result.
//
// A tree depends on nothing but that program, so each is parsed once. A statement that an edit has
// only moved, or that has the same code as another, gets a copy with other offsets.
#include "patch/python/parser.h"

#include "patch/python/mask.h"

#include <assert.h>

enum {
    LARGEST_STATEMENT = 256 << 10, // keeps one that is full of errors under a second
    DEEPEST_TREE = 4000,           // keeps recursion over a tree off the end of the stack
};

#define AS_NAME(name, grammar_name) #grammar_name,
static const char *const KIND_NAMES[] = {"", NODE_KINDS(AS_NAME)};
static const char *const ROLE_NAMES[] = {"", NODE_ROLES(AS_NAME)};

/** What goes around a statement to make a whole program of it. */
static const struct {
    const char *before, *after;
} CONTEXTS[] = {
    [STATEMENT_MODULE] = {"", ""},
    [STATEMENT_SIMPLE] = {"", "\n"},
    [STATEMENT_IMPORT] = {"", "\n"},
    [STATEMENT_DECORATOR] = {"", "\nclass _:\n"},
    [STATEMENT_DEF] = {"", "\n"},
    [STATEMENT_CLASS] = {"", "\n"},
    [STATEMENT_IF] = {"", "\n"},
    [STATEMENT_ELIF] = {"if 0:0\n", "\n"},
    [STATEMENT_ELSE] = {"if 0:0\n", "\n"},
    [STATEMENT_WHILE] = {"", "\n"},
    [STATEMENT_FOR] = {"", "\n"},
    [STATEMENT_WITH] = {"", "\n"},
    [STATEMENT_TRY] = {"", "\n"},
    [STATEMENT_EXCEPT] = {"try:0\n", "\n"},
    [STATEMENT_FINALLY] = {"try:0\n", "\n"},
    [STATEMENT_MATCH] = {"", "\n"},
    [STATEMENT_CASE] = {"match 0:\n ", "\n"},
};

/** The tree that a program gave, for the statement that then started at `origin`. */
typedef struct KnownTree {
    const Node *root;
    uint32_t origin;
} KnownTree;

static void drop_tree_sitter(Parser *parser) {
    ts_parser_delete(parser->tree_sitter);
    parser->tree_sitter = NULL;
}

void parser_free(Parser *parser) {
    drop_tree_sitter(parser);
    arena_free(&parser->arena);
    *parser = (Parser){0};
}

void tree_delete(TSTree **tree) {
    ts_tree_delete(*tree);
}

static const char *read_chunk(void *payload, uint32_t offset, TSPoint point, uint32_t *len) {
    (void)point;
    const Str *text = payload;
    *len = offset < text->len ? (uint32_t)(text->len - offset) : 0;
    return *len ? text->data + offset : "";
}

// Recovering from errors can take quadratic time, and a statement with one is of no use.
static bool stop_at_error(TSParseState *state) {
    return state->has_error;
}

static TSTree *parse(Parser *parser, Str text, TSParseOptions options) {
    if (!parser->tree_sitter) {
        parser->tree_sitter = ts_parser_new();
        ts_parser_set_language(parser->tree_sitter, tree_sitter_python());
    }
    TSInput input = {.payload = &text, .read = read_chunk, .encoding = TSInputEncodingUTF8};
    TSTree *tree = ts_parser_parse_with_options(parser->tree_sitter, NULL, input, options);
    if (!tree) {
        drop_tree_sitter(parser); // A stopped parser would resume, and it remembers the error.
    }
    return tree;
}

TSTree *parser_parse_code(Parser *parser, Str code) {
    return allocated(parse(parser, code, (TSParseOptions){0}));
}

static uint8_t number_of(const char *name, const char *const *names, size_t count) {
    for (size_t i = 1; name && i < count; i++) {
        if (same(name, names[i])) {
            return (uint8_t)i;
        }
    }
    return 0;
}

typedef struct {
    Parser *parser;
    TSTreeCursor cursor;
    Span statement; ///< In the parsed program.
    size_t origin;  ///< Where the statement starts in the file.
    bool too_deep;
} Converter;

static NodeKind kind_of(Parser *parser, TSNode node) {
    assert(ts_node_symbol(node) < COUNT_OF(parser->kinds));
    uint8_t *known = &parser->kinds[ts_node_symbol(node)];
    if (!*known) {
        *known = number_of(ts_node_type(node), KIND_NAMES, COUNT_OF(KIND_NAMES)) + 1;
    }
    return *known - 1;
}

static NodeRole role_of(Parser *parser, const TSTreeCursor *cursor) {
    TSFieldId field = ts_tree_cursor_current_field_id(cursor);
    assert(field < COUNT_OF(parser->roles));
    uint8_t *known = &parser->roles[field];
    if (!*known) {
        const char *name = ts_tree_cursor_current_field_name(cursor);
        *known = number_of(name, ROLE_NAMES, COUNT_OF(ROLE_NAMES)) + 1;
    }
    return *known - 1;
}

/** Copies the children of the cursor's node that are in the statement. Returns the first. */
static Node *convert_children(Converter *converter, Node *parent, int depth) {
    Node *first = NULL, **link = &first;
    converter->too_deep |= depth > DEEPEST_TREE;
    if (converter->too_deep || !ts_tree_cursor_goto_first_child(&converter->cursor)) {
        return NULL;
    }
    do {
        TSNode source = ts_tree_cursor_current_node(&converter->cursor);
        Span span = {ts_node_start_byte(source), ts_node_end_byte(source)};
        Span wanted = converter->statement;
        if (!ts_node_is_named(source) || span.end <= wanted.start || span.start >= wanted.end) {
            continue;
        }
        NodeKind kind = kind_of(converter->parser, source);
        if (span.start < wanted.start || kind == NODE_BLOCK || kind == NODE_DECORATED) {
            first = convert_children(converter, parent, depth + 1); // Only context.
            break;
        }
        if (parent && parent->kind == NODE_STRING && kind != NODE_INTERPOLATION) {
            continue;
        }
        span.end = span.end < wanted.end ? span.end : wanted.end;
        Node *node = NEW(&converter->parser->arena, Node);
        *node = (Node){.start = (uint32_t)(span.start - wanted.start + converter->origin),
                       .end = (uint32_t)(span.end - wanted.start + converter->origin),
                       .kind = kind,
                       .role = role_of(converter->parser, &converter->cursor),
                       .symbol = ts_node_symbol(source),
                       .parent = parent};
        node->child = convert_children(converter, node, depth + 1);
        *link = node;
        link = &node->next;
    } while (ts_tree_cursor_goto_next_sibling(&converter->cursor));
    ts_tree_cursor_goto_parent(&converter->cursor);
    return first;
}

static size_t first_error_offset(TSNode root) {
    TSTreeCursor cursor = ts_tree_cursor_new(root);
    TSNode node = root;
    while (!ts_node_is_error(node) && ts_tree_cursor_goto_first_child(&cursor)) {
        do {
            node = ts_tree_cursor_current_node(&cursor);
        } while (!ts_node_has_error(node) && ts_tree_cursor_goto_next_sibling(&cursor));
    }
    ts_tree_cursor_delete(&cursor);
    return ts_node_start_byte(node);
}

/** Parses `program`. On a syntax error, `*fault` becomes its offset there if that is known. */
static Node *convert(Converter *converter, Str program, size_t *fault) {
    CLEANUP(tree_delete)
    TSTree *tree =
        parse(converter->parser, program, (TSParseOptions){.progress_callback = stop_at_error});
    if (!tree) {
        return NULL;
    }
    TSNode root = ts_tree_root_node(tree);
    if (ts_node_has_error(root)) {
        *fault = first_error_offset(root);
        return NULL;
    }
    converter->cursor = ts_tree_cursor_new(root);
    Node *node = convert_children(converter, NULL, 0);
    ts_tree_cursor_delete(&converter->cursor);
    return node && !node->next ? node : NULL;
}

/** Copies a node and its later siblings, `shift` bytes on. That is modular, so it can go back. */
static Node *copy_shifted(Arena *arena, const Node *node, Node *parent, uint32_t shift) {
    Node *first = NULL;
    for (Node **link = &first; node; node = node->next) {
        Node *copy = arena_reserve(arena, sizeof *copy);
        *copy = *node;
        copy->start += shift;
        copy->end += shift;
        copy->parent = parent;
        copy->child = copy_shifted(arena, node->child, copy, shift);
        *link = copy;
        link = &copy->next;
    }
    return first;
}

/** Parses the statement that is at `span` of `program`, which it masks, and at `origin` of `text`.
 */
static const Node *parse_anew(Parser *parser, char *program, Span span, Str text, size_t origin,
                              Error *error) {
    size_t len = span.end - span.start;
    mask_hazards(program + span.start, len);

    Converter converter = {.parser = parser, .statement = span, .origin = origin};
    size_t fault = span.start;
    Node *node = convert(&converter, str(program), &fault);
    // Such as `for a in *[b], c:` and `a[*(b)]`.
    if (!node && mask_all_unpacking(program + span.start, len)) {
        size_t later_fault = 0; // The first is the one in the code as it was written.
        node = convert(&converter, str(program), &later_fault);
    }
    if (node && !converter.too_deep) {
        return node;
    }
    error_set(error, "mend the statement; if Python accepts it, write it in a simpler way", "%s",
              converter.too_deep ? "this statement is nested too deeply" : "invalid syntax");
    bool inside = fault >= span.start && fault <= span.end;
    error_locate(error, text, origin + (inside ? fault - span.start : 0));
    return NULL;
}

const Node *parser_parse_statement(Parser *parser, Arena *arena, Str text, const Outline *outline,
                                   StatementId id, Error *error) {
    const Statement *statement = &outline->statements.items[id];
    Str code = str_slice(outline->code, (Span){statement->start, statement->end});
    if (code.len > LARGEST_STATEMENT) {
        error_set(error, "split the statement", "this statement is larger than %d KiB",
                  LARGEST_STATEMENT >> 10);
        error_locate(error, text, statement->start);
        return NULL;
    }
    AUTO_ARENA scratch = {0};
    Buffer program = {.arena = &scratch};
    buffer_add(&program, str(CONTEXTS[statement->kind].before));
    Span span = {program.len, program.len + code.len};
    buffer_add(&program, code);
    buffer_add(&program, str(CONTEXTS[statement->kind].after));

    parser->programs.arena = &parser->arena;
    size_t number = map_add_copy(&parser->programs, buffer_str(&program));
    if (number == parser->trees.count) {
        VEC_PUSH(&parser->arena, parser->trees, (KnownTree){0});
    }
    assert(number < parser->trees.count);
    KnownTree *known = &parser->trees.items[number];
    if (!known->root) {
        known->root = parse_anew(parser, program.data, span, text, statement->start, error);
        known->origin = statement->start;
    }
    uint32_t shift = statement->start - known->origin;
    return shift ? copy_shifted(arena, known->root, NULL, shift) : known->root;
}
