// Makes a tree that is true to the file, and lists the places where the grammar cannot give one.
//
// The grammar rejects some unpacking (`return *[a], b`) and misreads some (`*a.b()` as a call of
// `*a.b`). So each unpacking `*` is checked against the tree. Those that are wrong become a unary
// `+`, which gives the same shape, and the block is parsed again. That ends because each round
// leaves fewer stars, and round MOST_ROUNDS leaves none.
#include "patch/python/view.h"

#include "base/text.h"
#include "patch/python/mask.h"
#include "patch/python/words.h"

#include <assert.h>

enum { MOST_ROUNDS = 6 };

static Str code_of(const View *view) {
    return (Str){view->code, view->text.len};
}

static void parse(View *view) {
    ts_tree_delete(view->tree);
    view->tree = parser_parse_code(view->parser, code_of(view));
}

static TSNode node_at(const View *view, size_t offset) {
    return ts_node_named_descendant_for_byte_range(ts_tree_root_node(view->tree), (uint32_t)offset,
                                                   (uint32_t)offset + 1);
}

static bool node_is(TSNode node, const char *types) {
    return str_among(str(ts_node_type(node)), types);
}

/** Whether the node reaches to the end of an item in a list of values or of targets. */
static bool ends_item(const View *view, TSNode node) {
    const char *rest = view->code + ts_node_end_byte(node);
    rest += strspn(rest, " \t\f");
    if (rest[0] == '=' || rest[0] == '!') {
        return rest[1] != '=';
    }
    Str word = word_leading(str_from(code_of(view), (size_t)(rest - view->code)));
    return !rest[0] || strchr(",)]}:;\n", rest[0]) ||
           (str_is(word, "in") && node_is(node, "list_splat_pattern"));
}

/** The grammar can take the `*a, b` of `x = *a, b` for targets. */
static bool is_value_read_as_target(TSNode node) {
    while (node_is(node, "list_splat_pattern tuple_pattern list_pattern pattern_list")) {
        TSNode parent = ts_node_parent(node);
        if (node_is(parent, "assignment augmented_assignment")) {
            return ts_node_end_byte(parent) == ts_node_end_byte(node);
        }
        node = parent;
    }
    return false;
}

static bool is_read_right(const View *view, size_t star) {
    TSNode node = node_at(view, star);
    if (node_is(node, "splat_pattern splat_type")) {
        return true; // In a `case` or an annotation, where a `+` would be no better.
    }
    return node_is(node, "list_splat list_splat_pattern") && ts_node_start_byte(node) == star &&
           !ts_node_has_error(node) && ends_item(view, node) && !is_value_read_as_target(node);
}

/** Returns whether it disguised any. */
static bool disguise_misread(View *view, Offsets stars, int round) {
    // An error spreads to its neighbours, so the first round takes only the stars that cause one.
    bool only_causes = round == 1 && ts_node_has_error(ts_tree_root_node(view->tree));
    Offsets misread = {0};
    VEC_EACH (star, stars) {
        if (view->code[*star] != '*') {
            continue;
        }
        bool before_name = word_leading(str_trim(str_from(code_of(view), *star + 1))).len > 0;
        if (round == MOST_ROUNDS ||
            (!(only_causes && before_name) && !is_read_right(view, *star))) {
            VEC_PUSH(&view->arena, misread, *star);
        }
    }
    VEC_EACH (star, misread) {
        view->code[*star] = '+';
    }
    if (misread.count) {
        parse(view);
    }
    return misread.count || only_causes;
}

static void settle_stars(View *view) {
    Offsets stars = {0};
    for (size_t at = 0; (at = str_find(code_of(view), at, str("*"))) != NOT_FOUND; at++) {
        if (star_unpacks(code_of(view), at)) {
            VEC_PUSH(&view->arena, stars, at);
        }
    }
    for (int round = 1; disguise_misread(view, stars, round); round++) {
        assert(round <= MOST_ROUNDS);
    }
    VEC_EACH (star, stars) {
        if (view->code[*star] == '+') {
            VEC_PUSH(&view->arena, view->disguised, *star);
            TSNode node = node_at(view, *star);
            if (!node_is(node, "unary_operator") || !ends_item(view, node)) {
                VEC_PUSH(&view->arena, view->loose, *star);
            }
        }
    }
}

/** Puts the source's bytes back in the code, with LF for any line ending. */
static void restore(View *view, Encoding encoding, Span span) {
    char *code = view->code + span.start;
    size_t len = span.end - span.start;
    memcpy(code, view->text.data + span.start, len);
    encoding_mask_trail_bytes(encoding, code, len);
    mask_non_ascii(code, len);
    for (size_t at = 0; at < len; at++) {
        if (code[at] == '\r' && (at + 1 == len || code[at + 1] != '\n')) {
            code[at] = '\n';
        }
    }
}

static void restore_details(View *view, Encoding encoding, Details details) {
    Str text = view->text;
    for (size_t at = 0; at < text.len;) {
        char byte = text.data[at];
        if (view->code[at] != ' ' || !strchr("#\\{}", byte)) {
            at++;
            continue;
        }
        TSNode node = node_at(view, at);
        Span span = {at, at + 1};
        bool wanted = false;
        if (node_is(node, "string_content")) {
            span = (Span){ts_node_start_byte(node), ts_node_end_byte(node)};
            wanted = details.escapes;
        } else if (!node_is(node, "string string_end format_specifier")) {
            span.end = line_next(text, at);
            wanted = byte == '#' ? details.comments : details.continuations;
        }
        if (wanted) {
            restore(view, encoding, span);
        }
        assert(span.end > at);
        at = span.end;
    }
}

bool view_open(Document *document, Span span, Details details, View *view, Error *error) {
    *view = (View){.parser = &document->parser, .text = str_slice(document->text, span)};
    view->code = str_copy(&view->arena, str_slice(document->outline.code, span));
    mask_names(view->code, view->text.len);
    parse(view);
    settle_stars(view);
    if (!details.comments && !details.continuations && !details.escapes) {
        return true;
    }
    bool had_error = ts_node_has_error(ts_tree_root_node(view->tree));
    restore_details(view, document->outline.encoding, details);
    parse(view);
    return had_error || !ts_node_has_error(ts_tree_root_node(view->tree)) ||
           FAIL(error, "keep the step to one function with `in`",
                "the grammar cannot read this code with the comments or escapes that the query "
                "asks for");
}

TSTree *view_without_stars(View *view) {
    char *code = str_copy(&view->arena, code_of(view));
    VEC_EACH (star, view->disguised) {
        code[*star] = ' ';
    }
    return parser_parse_code(view->parser, (Str){code, view->text.len});
}

void view_close(View *view) {
    ts_tree_delete(view->tree);
    arena_free(&view->arena);
}
