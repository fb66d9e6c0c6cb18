// Compiles tree-sitter queries, and runs them on a *view*: the tree of one whole def, class or
// file.
//
// The grammar rejects some unpacking and misreads some. So each unpacking `*` is checked against
// the tree. Those that are wrong are masked as a unary `+`, which gives the same shape, and the
// block is parsed again. Each round leaves fewer stars, and round MOST_ROUNDS leaves none.
//
//     return *[a], f(b)      is seen as      return +[a], f(b)
//
// The query `(call) @target` finds `f(b)` either way. One that asks for a `list_splat` is refused.
// Any other that could tell the difference, as by naming `unary_operator`, is run again without
// those stars, and is refused unless it finds the same.
#include "patch/python/query.h"

#include "base/text.h"
#include "patch/python/parser.h"
#include "patch/python/words.h"

#include <assert.h>
#include <regex.h>

/** What the outline has blanked, but a query asks for. */
typedef struct {
    bool comments, continuations, escapes;
} Trivia;

typedef struct {
    Arena arena;
    Parser *parser;
    Str text;     ///< The block's source. All offsets count from its start.
    char *code;   ///< What was parsed, of the same length.
    TSTree *tree; ///< It may hold errors.
    /** Each `*` that the grammar misreads. The tree has a unary `+` in its place. */
    Offsets masked;
    Offsets partial; ///< Those of them whose `+` takes only a part of the operand: `*a or b`.
} View;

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

/** Returns whether it masked any. */
static bool mask_misread(View *view, Offsets stars, int round) {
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

static void mask_misread_stars(View *view) {
    Offsets stars = {0};
    for (size_t at = 0; (at = str_find(code_of(view), at, str("*"))) != NOT_FOUND; at++) {
        if (star_unpacks(code_of(view), at)) {
            VEC_PUSH(&view->arena, stars, at);
        }
    }
    for (int round = 1; mask_misread(view, stars, round); round++) {
        assert(round <= MOST_ROUNDS);
    }
    VEC_EACH (star, stars) {
        if (view->code[*star] == '+') {
            VEC_PUSH(&view->arena, view->masked, *star);
            TSNode node = node_at(view, *star);
            if (!node_is(node, "unary_operator") || !ends_item(view, node)) {
                VEC_PUSH(&view->arena, view->partial, *star);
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

static void restore_trivia(View *view, Encoding encoding, Trivia trivia) {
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
            wanted = trivia.escapes;
        } else if (!node_is(node, "string string_end format_specifier")) {
            span.end = line_next(text, at);
            wanted = byte == '#' ? trivia.comments : trivia.continuations;
        }
        if (wanted) {
            restore(view, encoding, span);
        }
        assert(span.end > at);
        at = span.end;
    }
}

/** Parses whole lines. Fails if the trivia cannot be shown. Free it with view_close. */
static bool view_open(Document *document, Span span, Trivia trivia, View *view, Error *error) {
    *view = (View){.parser = &document->parser, .text = str_slice(document->text, span)};
    view->code = str_copy(&view->arena, str_slice(document->outline.code, span));
    mask_names(view->code, view->text.len);
    parse(view);
    mask_misread_stars(view);
    if (!trivia.comments && !trivia.continuations && !trivia.escapes) {
        return true;
    }
    bool had_error = ts_node_has_error(ts_tree_root_node(view->tree));
    restore_trivia(view, document->outline.encoding, trivia);
    parse(view);
    return had_error || !ts_node_has_error(ts_tree_root_node(view->tree)) ||
           FAIL(error, "keep the step to one function with `in`",
                "the grammar cannot read this code with the comments or escapes that the query "
                "asks for");
}

/** Parses again with a blank for each masked `*`. The caller deletes the tree. */
static TSTree *view_without_stars(View *view) {
    char *code = str_copy(&view->arena, code_of(view));
    VEC_EACH (star, view->masked) {
        code[*star] = ' ';
    }
    return parser_parse_code(view->parser, (Str){code, view->text.len});
}

/** Frees a view, which may be zeroed. */
static void view_close(View *view) {
    ts_tree_delete(view->tree);
    arena_free(&view->arena);
}

#define PREDICATES "#eq?, #match? and #any-of?, each also as #not-..."

// tree-sitter compiles a query by recursion, and compares all pending matches with each other.
enum { DEEPEST_QUERY = 64, LONGEST_QUERY = 8192, MOST_PENDING_MATCHES = 1024 };

typedef struct {
    uint32_t pattern;
    const TSQueryPredicateStep *steps; ///< The name, the capture, then the operands.
    size_t count;
    bool negated;
    regex_t *regex; ///< For #match?; else it compares with each operand.
} Predicate;

typedef struct {
    Arena arena;
    const char *source;
    TSQuery *handle;
    VEC(Predicate) predicates;
} Query;

static void query_close(Query *query) {
    VEC_EACH (predicate, query->predicates) {
        if (predicate->regex) {
            regfree(predicate->regex);
        }
    }
    ts_query_delete(query->handle);
    arena_free(&query->arena);
}

static Str step_text(const Query *query, TSQueryPredicateStep step) {
    uint32_t len = 0;
    const char *text = step.type == TSQueryPredicateStepTypeCapture
                           ? ts_query_capture_name_for_id(query->handle, step.value_id, &len)
                           : ts_query_string_value_for_id(query->handle, step.value_id, &len);
    return (Str){text, len};
}

static bool is_well_formed(Str name, const Predicate *predicate) {
    if (predicate->count < 3 || predicate->steps[1].type != TSQueryPredicateStepTypeCapture) {
        return false;
    }
    if (str_is(name, "match?")) {
        return predicate->count == 3 && predicate->steps[2].type == TSQueryPredicateStepTypeString;
    }
    return str_is(name, "any-of?") || (str_is(name, "eq?") && predicate->count == 3);
}

static bool add_predicate(Query *query, Predicate predicate, Error *error) {
    Str whole = step_text(query, predicate.steps[0]), name = whole;
    predicate.negated = str_take(&name, "not-");
    if (!is_well_formed(name, &predicate)) {
        return FAIL(error, "there are " PREDICATES ", with a capture first",
                    "the query cannot use #%.*s this way", STR_ARG(whole));
    }
    if (str_is(name, "match?")) {
        const char *pattern = str_copy(&query->arena, step_text(query, predicate.steps[2]));
        predicate.regex = NEW(&query->arena, regex_t);
        // POSIX has no \d, and glibc would take it for a d.
        if (strstr(pattern, "\\d") || regcomp(predicate.regex, pattern, REG_EXTENDED | REG_NOSUB)) {
            return FAIL(error, "write a POSIX extended expression, with [0-9] for a digit",
                        "'%s' is not a regular expression", pattern);
        }
    }
    VEC_PUSH(&query->arena, query->predicates, predicate);
    return true;
}

static bool read_predicates(Query *query, Error *error) {
    for (uint32_t pattern = 0; pattern < ts_query_pattern_count(query->handle); pattern++) {
        uint32_t count = 0;
        const TSQueryPredicateStep *steps =
            ts_query_predicates_for_pattern(query->handle, pattern, &count);
        for (uint32_t first = 0, at = 0; at < count; at++) {
            if (steps[at].type == TSQueryPredicateStepTypeDone) {
                Predicate predicate = {
                    .pattern = pattern, .steps = steps + first, .count = at - first};
                if (!add_predicate(query, predicate, error)) {
                    return false;
                }
                first = at + 1;
            }
        }
    }
    return true;
}

static bool query_open(Query *query, const char *source, Error *error) {
    static const char *const CAUSES[] = {
        [TSQueryErrorSyntax] = "a syntax error",
        [TSQueryErrorNodeType] = "an unknown node type",
        [TSQueryErrorField] = "an unknown field",
        [TSQueryErrorCapture] = "an unknown capture",
        [TSQueryErrorStructure] = "a shape that Python cannot have",
        [TSQueryErrorLanguage] = "another language",
    };
    int depth = 0;
    for (const char *at = source; *at && depth <= DEEPEST_QUERY; at++) {
        if (*at == '(' || *at == '[') {
            depth++;
        } else if (depth > 0 && (*at == ')' || *at == ']')) {
            depth--;
        }
    }
    if (depth > DEEPEST_QUERY || strlen(source) > LONGEST_QUERY) {
        return FAIL(error, "split the step", "the query is too long or too deep");
    }
    query->source = source;
    uint32_t offset = 0;
    TSQueryError cause = TSQueryErrorNone;
    query->handle =
        ts_query_new(tree_sitter_python(), source, (uint32_t)strlen(source), &offset, &cause);
    if (!query->handle) {
        Str rest = str_from(str(source), offset < strlen(source) ? offset : strlen(source));
        return FAIL(error, "the node types and fields are those of tree-sitter-python 0.25",
                    "the query has %s at `%.*s`", CAUSES[cause], (int)line_end(rest, 0), rest.data);
    }
    return read_predicates(query, error);
}

static Str capture_name(const Query *query, uint32_t id) {
    return step_text(
        query, (TSQueryPredicateStep){.type = TSQueryPredicateStepTypeCapture, .value_id = id});
}

bool query_check(const char *source, Strings captures, Error *error) {
    CLEANUP(query_close) Query query = {0};
    if (!query_open(&query, source, error)) {
        return false;
    }
    Strings known = {0};
    for (uint32_t id = 0; id < ts_query_capture_count(query.handle); id++) {
        VEC_PUSH(&query.arena, known, str_copy(&query.arena, capture_name(&query, id)));
    }
    VEC_EACH (name, captures) {
        if (!strings_contain(known, str(*name))) {
            return FAIL(error, "put it after a node in the query", "the query has no capture @%s",
                        *name);
        }
    }
    return true;
}

const Capture *match_capture(const Match *match, Str name) {
    VEC_EACH (capture, match->captures) {
        if (str_equal(capture->name, name)) {
            return capture;
        }
    }
    return NULL;
}

static Str operand_text(const Query *query, const Match *match, Str text,
                        TSQueryPredicateStep step) {
    if (step.type != TSQueryPredicateStepTypeCapture) {
        return step_text(query, step);
    }
    const Capture *capture = match_capture(match, step_text(query, step));
    return capture ? str_slice(text, capture->span) : str("");
}

static bool holds(const Query *query, const Predicate *predicate, const Match *match, Str text) {
    Str subject = operand_text(query, match, text, predicate->steps[1]);
    bool found = false;
    if (predicate->regex) {
        AUTO_ARENA scratch = {0};
        found = regexec(predicate->regex, str_copy(&scratch, subject), 0, NULL, 0) == 0;
    } else {
        for (size_t i = 2; i < predicate->count; i++) {
            found |= str_equal(subject, operand_text(query, match, text, predicate->steps[i]));
        }
    }
    return found != predicate->negated;
}

static Capture convert_capture(const Query *query, TSQueryCapture found, Str text, size_t origin) {
    Span span = {origin + ts_node_start_byte(found.node), origin + ts_node_end_byte(found.node)};
    Str type = str(ts_node_type(found.node));
    bool is_masked = str_is(type, "unary_operator") && text.data[span.start] == '*';
    return (Capture){.name = capture_name(query, found.index),
                     .span = span,
                     .is_argument =
                         is_masked ||
                         str_among(type, "keyword_argument list_splat dictionary_splat")};
}

static Match convert_match(Document *document, const Query *query, const TSQueryMatch *found,
                           size_t origin) {
    Match match = {0};
    for (uint16_t i = 0; i < found->capture_count; i++) {
        Capture capture = convert_capture(query, found->captures[i], document->text, origin);
        Capture *earlier = (Capture *)match_capture(&match, capture.name);
        match.has_error |= ts_node_has_error(found->captures[i].node);
        if (!earlier) {
            capture.name.data = str_copy(&document->arena, capture.name);
            VEC_PUSH(&document->arena, match.captures, capture);
        } else if (capture.span.end > earlier->span.end) {
            earlier->span.end = capture.span.end;
        }
    }
    return match;
}

static bool predicates_hold(const Query *query, uint32_t pattern, const Match *match, Str text) {
    VEC_EACH (predicate, query->predicates) {
        if (predicate->pattern == pattern && !holds(query, predicate, match, text)) {
            return false;
        }
    }
    return true;
}

static bool collect(Document *document, const Query *query, const TSTree *tree, size_t origin,
                    Matches *matches, Error *error) {
    TSQueryCursor *cursor = ts_query_cursor_new();
    ts_query_cursor_set_match_limit(cursor, MOST_PENDING_MATCHES);
    ts_query_cursor_exec(cursor, query->handle, ts_tree_root_node(tree));
    for (TSQueryMatch found; ts_query_cursor_next_match(cursor, &found);) {
        Match match = convert_match(document, query, &found, origin);
        if (predicates_hold(query, found.pattern_index, &match, document->text)) {
            VEC_PUSH(&document->arena, *matches, match);
        }
    }
    // Past the limit, tree-sitter drops matches without a word.
    bool complete = !ts_query_cursor_did_exceed_match_limit(cursor);
    ts_query_cursor_delete(cursor);
    return complete || FAIL(error, "pin its captures down with anchors (.) or fields",
                            "the query matches in too many ways at once");
}

/** Whether the query has a node of one of these space-separated types. */
static bool names_type(const Query *query, const char *types) {
    Str source = str(query->source);
    for (Str rest = str(types); rest.len;) {
        Str type = str_cut(&rest, ' ');
        for (size_t at = 0; (at = word_find(source, at, type)) != NOT_FOUND; at++) {
            char before = code_byte_before(source, at);
            if (before == '(' || before == '/') {
                return true;
            }
        }
    }
    return false;
}

/** A comment is shown only on request, since `(_)` and anchors would count it as an item. */
static Trivia trivia_for(const Query *query) {
    return (Trivia){.comments = names_type(query, "comment"),
                    .continuations = names_type(query, "line_continuation"),
                    .escapes =
                        names_type(query, "escape_sequence escape_interpolation string_content")};
}

static bool match_equal(const Match *a, const Match *b) {
    bool equal = a->captures.count == b->captures.count;
    for (size_t i = 0; equal && i < a->captures.count; i++) {
        const Capture *x = &a->captures.items[i], *y = &b->captures.items[i];
        equal = str_equal(x->name, y->name) && x->span.start == y->span.start &&
                x->span.end == y->span.end;
    }
    return equal;
}

/** The first match that only one of the lists has in its place; NULL if they are equal. */
static const Match *first_difference(Matches a, Matches b) {
    for (size_t i = 0; i < a.count; i++) {
        if (i == b.count || !match_equal(&a.items[i], &b.items[i])) {
            return &a.items[i];
        }
    }
    return b.count > a.count ? &b.items[a.count] : NULL;
}

static bool captures_offset(Matches matches, size_t offset) {
    VEC_EACH (match, matches) {
        VEC_EACH (capture, match->captures) {
            if (capture->span.start <= offset && offset < capture->span.end) {
                return true;
            }
        }
    }
    return false;
}

static bool fail_at_star(const Document *document, size_t offset, Error *error) {
    return FAIL_AT(error, document->text, offset,
                   "keep the step to another function with `in`, or unpack a plain name here",
                   "the grammar misreads this `*`, and what the query matches may depend on it");
}

/** Fails if the true tree could give other `matches` than the view, which starts at `origin`. */
static bool require_true_matches(Document *document, const Query *query, View *view, size_t origin,
                                 Matches matches, Error *error) {
    if (!view->masked.count) {
        return true;
    }
    Str source = str(query->source);
    bool names_star = str_contains(source, "\"*\"") && !names_type(query, "binary_operator");
    if (names_star || names_type(query, "list_splat")) {
        return fail_at_star(document, origin + view->masked.items[0], error);
    }
    VEC_EACH (star, view->partial) {
        if (captures_offset(matches, origin + *star)) {
            return fail_at_star(document, origin + *star, error);
        }
    }
    bool could_tell = view->partial.count || names_type(query, "unary_operator") ||
                      str_contains(source, "\"+\"") || str_contains(source, "argument:") ||
                      str_contains(source, "operator:");
    if (!could_tell) {
        return true;
    }
    Matches others = {0};
    CLEANUP(tree_delete) TSTree *tree = view_without_stars(view);
    if (!collect(document, query, tree, origin, &others, error)) {
        return false;
    }
    const Match *odd = first_difference(matches, others);
    if (!odd) {
        return true;
    }
    size_t from = origin;
    if (odd->captures.count) {
        from = statement_get(document, statement_at(document, odd->captures.items[0].span.start))
                   ->start;
    }
    const size_t *star = view->masked.items;
    while (star != VEC_LAST(view->masked) && origin + *star < from) {
        star++;
    }
    return fail_at_star(document, origin + *star, error);
}

static bool run_in_block(Document *document, Span span, const Query *queries, Matches *matches,
                         size_t count, Error *error) {
    CLEANUP(view_close) View view = {0};
    Trivia shown = {0};
    for (size_t i = 0; i < count; i++) {
        Trivia trivia = trivia_for(&queries[i]);
        if (i == 0 || memcmp(&trivia, &shown, sizeof trivia) != 0) {
            view_close(&view);
            shown = trivia;
            if (!view_open(document, span, trivia, &view, error)) {
                return false;
            }
        }
        Matches found = {0};
        if (!collect(document, &queries[i], view.tree, span.start, &found, error) ||
            !require_true_matches(document, &queries[i], &view, span.start, found, error)) {
            return false;
        }
        VEC_EACH (match, found) {
            VEC_PUSH(&document->arena, matches[i], *match);
        }
    }
    return true;
}

/** The next def or class called `within`, from `id` on; else past the last statement. */
static StatementId next_scope(const Document *document, StatementId id, const char *within) {
    for (; within && id < document->outline.statements.count; id++) {
        if (statement_is_definition(document, id) && definition_is(document, id, within)) {
            break;
        }
    }
    return id;
}

bool query_run(Document *document, const char *within, const char *const *sources, Matches *matches,
               size_t count, Error *error) {
    Query *queries = NEW_ARRAY(&document->arena, Query, count);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = query_open(&queries[i], sources[i], error);
    }
    for (StatementId id = MODULE;
         ok && (id = next_scope(document, id, within)) < document->outline.statements.count;
         id = statement_get(document, id)->after) {
        ok = run_in_block(document, statement_extent(document, id), queries, matches, count, error);
    }
    for (size_t i = 0; i < count; i++) {
        query_close(&queries[i]);
    }
    return ok;
}
