// Parses one statement at a time with tree-sitter, and makes up for where its grammar and CPython
// disagree.
//
//     elif type(x).y:      is parsed as      if 0:0
//                                            elif _ype(x).y:
//
// The statement is cut out of the outline's code and given just enough context to be a program. It
// is *masked*: single bytes that the grammar would misread are swapped for others. So offsets stay
// true, and a node's text is always read from the file. The named nodes within the statement are
// then copied out of tree-sitter's tree. DEEPEST_TREE bounds that copy's recursion, and so that of
// all who walk the result. Last, validate_statement rejects what only the grammar accepts.
//
// A tree depends on nothing but that program, so each is parsed once. A statement that an edit has
// only moved, or that has the same code as another, gets a copy with other offsets.
#include "patch/python/parser.h"

#include "base/text.h"
#include "patch/python/lexer.h"
#include "patch/python/words.h"

#include <assert.h>
#include <ctype.h>

/** The grammar takes `print >> x` and `exec x` for Python 2, and `type(x).y = z` for an alias. */
static void mask_soft_keywords(char *code, size_t len) {
    for (size_t at = 0; at < len; at++) {
        Str word = word_leading((Str){code + at, len - at});
        bool is_plain_name = str_is(word, "print") || str_is(word, "exec");
        if (str_is(word, "type")) {
            const char *after = word.data + word.len;
            is_plain_name = !is_word_byte(after[strspn(after, " \t\f")]); // Not `type X = ...`.
        }
        if (is_plain_name) {
            code[at] = '_';
        }
        at += word.len;
    }
}

/** Advances to the next byte of `stops` outside brackets, or to `len`. */
static size_t next_outside_brackets(const char *code, size_t at, size_t len, const char *stops) {
    for (int depth = 0; at < len && (depth || !strchr(stops, code[at])); at++) {
        depth += bracket_step(code[at]);
    }
    return at;
}

/**
 * Outside brackets the grammar knows `*` only as part of a target. So in a value it rejects
 * `a, *[b]`, and reads `a, *b[1:]` in either of two ways. `+` gives the right shape.
 */
static void mask_unpacking_in_values(char *code, size_t len) {
    for (size_t start = 0, end; start < len; start = end + 1) {
        end = next_outside_brackets(code, start, len, "=:;\n");
        Str part = str_trim((Str){code + start, end - start});
        Str keyword = word_leading(part);
        bool returned = str_is(keyword, "return") || str_is(keyword, "yield");
        bool assigned =
            start > 0 && code[start - 1] == '=' && (end == len || strchr(";\n", code[end]));
        if ((!returned && !assigned) || str_contains(part, "lambda")) {
            continue;
        }
        for (size_t at = (size_t)(part.data - code) + (returned ? keyword.len : 0); at < end;
             at = next_outside_brackets(code, at, end, ",") + 1) {
            at += strspn(code + at, " \t");
            if (at < end && code[at] == '*' && code[at + 1] != '*') {
                code[at] = '+';
            }
        }
    }
}

void mask_non_ascii(char *code, size_t len) {
    for (size_t at = 0; at < len; at++) {
        if (code[at] & 0x80) {
            code[at] = 'Z'; // No keyword or prefix has one, and a lone `_` would be a wildcard.
        }
    }
}

void mask_names(char *code, size_t len) {
    mask_non_ascii(code, len);
    mask_soft_keywords(code, len);
}

void mask_names_and_unpacking(char *code, size_t len) {
    mask_names(code, len);
    if (memchr(code, '*', len)) {
        mask_unpacking_in_values(code, len);
    }
}

bool star_unpacks(Str code, size_t at) {
    char next = code_byte_after(code, at + 1);
    if (next == '*' || next == ',' || next == ')') {
        return false;
    }
    size_t end = at;
    while (end > 0 && strchr(" \t\f", code.data[end - 1])) {
        end--;
    }
    Str word = word_trailing((Str){code.data, end});
    return end == 0 || strchr("([{,=:;\n", code.data[end - 1]) ||
           str_among(word, "return yield in for");
}

/** For a second try: turns each `*` that unpacks anything but a name into `+`. False if none. */
static bool mask_all_unpacking(char *code, size_t len) {
    Str whole = {code, len};
    bool masked = false;
    for (size_t at = 0; at < len; at++) {
        // Before a name the grammar accepts a `*`, which may be that of a target.
        if (code[at] == '*' && star_unpacks(whole, at) &&
            !is_identifier(word_leading(str_trim(str_from(whole, at + 1))))) {
            code[at] = '+';
            masked = true;
        }
    }
    return masked;
}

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

/**
 * What CPython would reject in the node `*at`, or NULL. It may move `*at` to the part at fault. The
 * cases are not complete: they are what an edit could produce.
 */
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
        const Node *left = node->child, *right = left->next;
        Str between = str_slice(code, (Span){left->end, right->start});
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
        bool several = last->kind == NODE_FOR_IN && node_part(last, ROLE_RIGHT)->next;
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

/** Masks and parses the statement that is at `span` of `program`, and at `origin` of `text`. */
static const Node *parse_anew(Parser *parser, char *program, Span span, Str text, size_t origin,
                              Error *error) {
    size_t len = span.end - span.start;
    mask_names_and_unpacking(program + span.start, len);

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

    parser->trees.keys.arena = &parser->arena;
    KnownTree *known = DICT_AT(parser->trees, buffer_str(&program), (KnownTree){0});
    if (!known->root) {
        known->root = parse_anew(parser, program.data, span, text, statement->start, error);
        known->origin = statement->start;
    }
    uint32_t shift = statement->start - known->origin;
    return shift ? copy_shifted(arena, known->root, NULL, shift) : known->root;
}
