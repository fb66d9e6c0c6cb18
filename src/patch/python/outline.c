// Lists a file's statements and how they nest, in one pass and without a parser. The rest of the
// patcher searches this outline, and has tree-sitter parse only the few statements that matter.
//
//     source                      id  kind    parent  after
//                                 0   MODULE  0       5
//     def step(self):             1   DEF     0       5
//         if busy: wait("x")      2   IF      1       4      `if busy:`
//                                 3   SIMPLE  2       4      `wait(" ")`
//         return 1  # done        4   SIMPLE  1       5
//
// A *header* is the part of a compound statement up to its colon, and is a statement by itself. Its
// body is the ids between its own and `after`. The outline also keeps `code`: a copy of the source
// with comments and the text of strings blanked, so that a search in it finds only code.
//
// For each logical line, read_indent measures the indentation, change_block pushes or pops the
// stack of open blocks, and add_line adds the statements to the block on top. A statement's first
// word gives its kind, and the lexer finds its end. What Python would reject on the way, such as an
// `else` without an `if`, is an error.
//
// After an edit, update_statements shifts the offsets and rescans only the edited statements. If an
// edit is not inside one statement, or changes its kind or where it ends, the file is read anew.
#include "patch/python/outline.h"

#include "base/lanes.h"
#include "base/text.h"
#include "patch/python/lexer.h"

#include <assert.h>

enum { MOST_INDENT_LEVELS = 100 }; // CPython's limit, which counts the module as one

/** As in CPython, two indents must compare the same by both measures, or tabs are ambiguous. */
typedef struct {
    uint32_t columns;    ///< A tab goes on to the next multiple of 8.
    uint32_t characters; ///< A tab counts as 1.
} Indent;

/** The body of a header, or of the module, while its statements are being read. */
typedef struct {
    Indent indent;
    StatementId header;
    StatementId last; ///< The latest statement directly in this block; MODULE if none.
} Block;

typedef struct {
    Lexer lexer;
    Outline *outline;
    Block blocks[MOST_INDENT_LEVELS]; ///< The stack of open blocks; the first is the module.
    size_t level;                     ///< The index of the innermost.
    StatementId awaiting_body;        ///< A header whose indented body must come next; else MODULE.
} Builder;

/** Whether `code` starts with `word`, as a whole word. */
static inline bool starts_with_word(const char *code, const char *word) {
    for (; *word; word++, code++) {
        if (*code != *word) {
            return false;
        }
    }
    return !is_word_byte(*code);
}

static inline StatementKind kind_if_word(const char *code, const char *word, StatementKind kind) {
    return starts_with_word(code, word) ? kind : STATEMENT_SIMPLE;
}

/** Goes by the first byte first, since this runs for every statement of the file. */
static StatementKind classify(const char *code) {
    switch (code[0]) {
    case '@':
        return STATEMENT_DECORATOR;
    case 'c':
        return kind_if_word(code, "class", STATEMENT_CLASS);
    case 'd':
        return kind_if_word(code, "def", STATEMENT_DEF);
    case 'e':
        if (starts_with_word(code, "else")) {
            return STATEMENT_ELSE;
        }
        if (starts_with_word(code, "elif")) {
            return STATEMENT_ELIF;
        }
        return kind_if_word(code, "except", STATEMENT_EXCEPT);
    case 'f':
        if (starts_with_word(code, "for")) {
            return STATEMENT_FOR;
        }
        if (starts_with_word(code, "from")) {
            return STATEMENT_IMPORT;
        }
        return kind_if_word(code, "finally", STATEMENT_FINALLY);
    case 'i':
        if (starts_with_word(code, "if")) {
            return STATEMENT_IF;
        }
        return kind_if_word(code, "import", STATEMENT_IMPORT);
    case 't':
        return kind_if_word(code, "try", STATEMENT_TRY);
    case 'w':
        if (starts_with_word(code, "with")) {
            return STATEMENT_WITH;
        }
        return kind_if_word(code, "while", STATEMENT_WHILE);
    default:
        return STATEMENT_SIMPLE;
    }
}

/** The kind of the statement that starts `code`. For a `match`, see read_statement. */
static StatementKind clause_kind(const char *code, StatementKind parent) {
    if (parent == STATEMENT_MATCH && starts_with_word(code, "case")) {
        return STATEMENT_CASE;
    }
    if (starts_with_word(code, "async")) {
        code += strlen("async");
        code += strspn(code, " \t\f\\\r\n");
    }
    return classify(code);
}

/** Whether the last colon of `header` is a lambda's, as in `if lambda:`, and so does not end it. */
static bool clause_ends_in_lambda(Str header) {
    int depth = 0, open_lambdas = 0;
    for (size_t i = 1; i < header.len; i++) {
        char byte = header.data[i];
        depth += bracket_step(byte);
        if (depth == 0 && !is_word_byte(header.data[i - 1]) &&
            starts_with_word(header.data + i, "lambda")) {
            open_lambdas++;
        } else if (depth == 0 && byte == ':' && header.data[i + 1] != '=') {
            open_lambdas--;
        }
    }
    return open_lambdas >= 0; // The header's own colon is one more than its lambdas have.
}

/** Whether a statement of kind `next` has what it needs before it, as `elif` needs `if`. */
static bool clause_may_follow(StatementKind last, StatementKind next) {
    bool after_if = last == STATEMENT_IF || last == STATEMENT_ELIF;
    bool after_loop = last == STATEMENT_FOR || last == STATEMENT_WHILE;
    bool after_try = last == STATEMENT_TRY || last == STATEMENT_EXCEPT;
    switch (next) {
    case STATEMENT_ELIF:
        return after_if;
    case STATEMENT_ELSE:
        return after_if || after_loop || last == STATEMENT_EXCEPT;
    case STATEMENT_EXCEPT:
        return after_try;
    case STATEMENT_FINALLY:
        return after_try || last == STATEMENT_ELSE; // Of any statement: only one clause is seen.
    default:
        return true;
    }
}

static Statement *statement(const Builder *builder, StatementId id) {
    return &builder->outline->statements.items[id];
}

/** Relies on the order of StatementKind. */
static bool has_body(StatementKind kind) {
    return kind >= STATEMENT_DEF;
}

static bool is_blank(char byte) {
    return byte == ' ' || byte == '\t' || byte == '\f';
}

/**
 * Advances to the end of the statement. A header ends after its own colon, which is not that of a
 * `:=` or a lambda. Any other statement ends at a `;` or with its line.
 */
static bool scan_statement(Lexer *lexer, bool header) {
    size_t start = lexer->at;
    while (lexer_scan(lexer)) {
        if (lexer->code[lexer->at] != ':') {
            return !header || FAIL_HERE(lexer, start, "this statement lacks its ':'");
        }
        char next = lexer->code[++lexer->at];
        Str so_far = {lexer->code + start, lexer->at - start};
        if (header && (is_line_break(next) || (next != '=' && !clause_ends_in_lambda(so_far)))) {
            return true;
        }
    }
    return false;
}

/** Checks that `next` may follow `last` in a block; STATEMENT_MODULE stands for the block's end. */
static inline bool check_order(Builder *builder, StatementId last, StatementKind next,
                               size_t offset) {
    const Statement *previous = statement(builder, last);
    if (previous->kind == STATEMENT_TRY && next != STATEMENT_EXCEPT && next != STATEMENT_FINALLY) {
        return FAIL_HERE(&builder->lexer, previous->start, "this try has no except or finally");
    }
    if (previous->kind == STATEMENT_DECORATOR && next != STATEMENT_DECORATOR &&
        next != STATEMENT_DEF && next != STATEMENT_CLASS) {
        return FAIL_HERE(&builder->lexer, previous->start, "this decorator has no def or class");
    }
    return clause_may_follow(previous->kind, next) ||
           FAIL_HERE(&builder->lexer, offset, "this clause continues no statement");
}

/** Scans the statement at the lexer's position. `read` comes with its parent, and gets the rest. */
static bool read_statement(Builder *builder, Statement *read) {
    Lexer *lexer = &builder->lexer;
    size_t start = lexer->at;
    StatementKind kind = clause_kind(lexer->code + start, statement(builder, read->parent)->kind);
    if (!scan_statement(lexer, has_body(kind))) {
        return false;
    }
    size_t end = lexer->at;
    while (end > start && is_blank(lexer->code[end - 1])) {
        end--;
    }
    // `match` may also be a variable. It is a keyword only if the statement ends with a colon.
    if (end == start || (!has_body(kind) && lexer->code[end - 1] == ':')) {
        if (!starts_with_word(lexer->code + start, "match")) {
            return FAIL_HERE(lexer, start, "this is not a Python statement");
        }
        kind = STATEMENT_MATCH;
    }
    read->start = (uint32_t)start;
    read->end = (uint32_t)end;
    read->kind = kind;
    return true;
}

static bool add_statement(Builder *builder, Block *block) {
    StatementId id = (StatementId)builder->outline->statements.count;
    Statement added = {.parent = block->header, .after = id + 1};
    if (!read_statement(builder, &added) ||
        !check_order(builder, block->last, added.kind, added.start)) {
        return false;
    }
    block->last = id;
    Outline *outline = builder->outline;
    VEC_PUSH(outline->storage.arena, outline->statements, added);
    if (added.kind == STATEMENT_IMPORT) {
        VEC_PUSH(outline->storage.arena, outline->imports, id);
    } else if (added.kind == STATEMENT_DEF || added.kind == STATEMENT_CLASS) {
        VEC_PUSH(outline->storage.arena, outline->definitions, id);
    }
    return true;
}

/** Skips blanks, continuations and a comment. */
static bool skip_trivia(Lexer *lexer) {
    for (;;) {
        char byte = lexer->code[lexer->at];
        if (is_blank(byte)) {
            lexer->at++;
        } else if (byte == '#') {
            lexer_skip_comment(lexer);
        } else if (byte != '\\') {
            return true;
        } else if (!lexer_skip_continuation(lexer)) {
            return false;
        }
    }
}

static bool at_line_end(const Lexer *lexer) {
    return is_line_break(lexer->code[lexer->at]) || lexer->code[lexer->at] == '\0';
}

/** Ends the body of a header at the latest statement. */
static bool close_block(Builder *builder, const Block *block) {
    statement(builder, block->header)->after = (StatementId)builder->outline->statements.count;
    return check_order(builder, block->last, STATEMENT_MODULE, 0);
}

/** Adds the statements of one logical line, such as `if a: b; c`. */
static bool add_line(Builder *builder) {
    Lexer *lexer = &builder->lexer;
    Block *block = &builder->blocks[builder->level];
    Block inline_body = {0}; // What follows a header on its own line. It is never on the stack.
    for (bool first = true; !at_line_end(lexer); first = false) {
        if (!add_statement(builder, block)) {
            return false;
        }
        const Statement *added = statement(builder, block->last);
        if (!first && (has_body(added->kind) || added->kind == STATEMENT_DECORATOR)) {
            return FAIL_HERE(lexer, added->start, "this statement must start its line");
        }
        if (has_body(added->kind)) {
            inline_body.header = block->last;
            block = &inline_body;
        } else if (lexer->code[lexer->at] == ';') {
            lexer->at++;
        }
        if (!skip_trivia(lexer)) {
            return false;
        }
    }
    builder->awaiting_body = inline_body.last ? MODULE : inline_body.header;
    return !inline_body.last || close_block(builder, &inline_body);
}

static bool require_no_missing_body(Builder *builder) {
    return !builder->awaiting_body ||
           FAIL_HERE(&builder->lexer, statement(builder, builder->awaiting_body)->start,
                     "no indented block follows this statement");
}

/** Opens a block for a deeper indent than the last line's, or closes blocks for a shallower one. */
static bool change_block(Builder *builder, Indent indent) {
    Lexer *lexer = &builder->lexer;
    Indent current = builder->blocks[builder->level].indent;
    bool consistent;
    if (indent.columns > current.columns) {
        if (!builder->awaiting_body) {
            return FAIL_HERE(lexer, lexer->at, "unexpected indentation");
        }
        if (++builder->level == MOST_INDENT_LEVELS) {
            return FAIL_HERE(lexer, lexer->at, "more than %d indentation levels",
                             MOST_INDENT_LEVELS);
        }
        builder->blocks[builder->level] =
            (Block){.indent = indent, .header = builder->awaiting_body};
        consistent = indent.characters > current.characters;
    } else {
        if (!require_no_missing_body(builder)) {
            return false;
        }
        while (indent.columns < current.columns) {
            assert(builder->level > 0); // The module's indent is 0.
            if (!close_block(builder, &builder->blocks[builder->level])) {
                return false;
            }
            current = builder->blocks[--builder->level].indent;
        }
        if (indent.columns != current.columns) {
            return FAIL_HERE(lexer, lexer->at, "this indentation matches no outer level");
        }
        consistent = indent.characters == current.characters;
    }
    return consistent || FAIL_HERE(lexer, lexer->at, "inconsistent tabs and spaces in indentation");
}

/** Measures the indentation of a line, and advances to its first statement or its end. */
static bool read_indent(Lexer *lexer, Indent *indent) {
    for (*indent = (Indent){0};;) {
        // Counts the spaces that come next, with one vector comparison of LANES bytes.
        unsigned others = lanes_mask((Lanes)(lanes_load(lexer->code + lexer->at) != ' '));
        uint32_t spaces = (uint32_t)__builtin_ctz(others | 1U << LANES);
        indent->columns += spaces;
        indent->characters += spaces;
        lexer->at += spaces;
        char byte = lexer->code[lexer->at];
        if (byte == '\t') {
            indent->columns = (indent->columns / 8 + 1) * 8;
            indent->characters++;
            lexer->at++;
        } else if (byte == '\f') {
            *indent = (Indent){0};
            lexer->at++;
        } else if (byte == '\\' && indent->columns == 0) {
            // CPython takes the indentation from the first joined line that has any.
            if (!lexer_skip_continuation(lexer)) {
                return false;
            }
        } else if (byte != ' ') {
            return skip_trivia(lexer);
        }
    }
}

static bool add_lines(Builder *builder) {
    Lexer *lexer = &builder->lexer;
    while (lexer->at < lexer->text.len) {
        Indent indent;
        if (!lexer_check_conflict(lexer) || !read_indent(lexer, &indent)) {
            return false;
        }
        if (!at_line_end(lexer) && (!change_block(builder, indent) || !add_line(builder))) {
            return false;
        }
        if (lexer->at < lexer->text.len) {
            lexer->code[lexer->at++] = '\n'; // tree-sitter knows no lone CR as a line break.
        }
    }
    bool ok = require_no_missing_body(builder);
    for (size_t level = builder->level + 1; ok && level-- > 0;) {
        ok = close_block(builder, &builder->blocks[level]);
    }
    return ok;
}

/** Makes `storage` the outline's code, with the NULs after it that vector loads may read. */
static Builder start_building(Outline *outline, Str text, Error *error) {
    memset(buffer_reserve(&outline->storage, LANES), 0, LANES);
    outline->code = buffer_str(&outline->storage);
    return (Builder){.lexer = {.text = text, .code = outline->storage.data, .error = error},
                     .outline = outline};
}

/** Outlines the whole text, in the memory that the outline has. */
static bool rebuild(Outline *outline, Str text, Error *error) {
    outline->statements.count = outline->imports.count = outline->definitions.count = 0;
    outline->storage.len = 0;
    if (text.len > LARGEST_SOURCE) {
        return FAIL(error, "name a Python source file", "the text is larger than %d MiB",
                    LARGEST_SOURCE >> 20);
    }
    if (!encoding_detect(text, &outline->encoding, error)) {
        return false;
    }
    buffer_expect(&outline->storage, text.len + text.len / 64 + LANES); // With room for edits.
    buffer_add(&outline->storage, text);
    Builder builder = start_building(outline, text, error);
    encoding_mask_trail_bytes(outline->encoding, builder.lexer.code, text.len);
    if (str_starts(text, UTF8_BOM)) {
        memset(builder.lexer.code, '\n', strlen(UTF8_BOM)); // Empty lines keep the offsets.
    }
    VEC_PUSH(outline->storage.arena, outline->statements, (Statement){.kind = STATEMENT_MODULE});
    if (!add_lines(&builder)) {
        outline->statements.count = 0; // So that the next update starts afresh.
        return false;
    }
    return true;
}

bool outline_build(Arena *arena, Str text, Outline *outline, Error *error) {
    *outline = (Outline){.storage = {.arena = arena}};
    return rebuild(outline, text, error);
}

bool outline_fragment(Arena *arena, Str text, Str *code, Error *error) {
    Buffer padded = {.arena = arena};
    buffer_format(&padded, " %.*s\n", STR_ARG(text));
    memset(buffer_reserve(&padded, LANES), 0, LANES);
    Lexer lexer = {
        .text = str(str_copy(arena, buffer_str(&padded))), .code = padded.data, .error = error};
    *code = (Str){padded.data + 1, text.len};
    for (; lexer.at < padded.len; lexer.at++) {
        if (!lexer_scan(&lexer)) {
            error_help(error, "mend the Python in the recipe");
            return false;
        }
    }
    return true;
}

/**
 * Copies an edited statement into the code and blanks it anew. False unless it still has the kind
 * and the end that are `expected`.
 */
static bool rescan_statement(Builder *builder, Statement expected) {
    Lexer *lexer = &builder->lexer;
    size_t len = expected.end - expected.start;
    lexer->at = expected.start;
    memcpy(lexer->code + lexer->at, lexer->text.data + lexer->at, len);
    encoding_mask_trail_bytes(builder->outline->encoding, lexer->code + lexer->at, len);
    Statement found = expected;
    return read_statement(builder, &found) && found.end == expected.end &&
           found.kind == expected.kind;
}

/** Applies the edits to the code and to the offsets. False if that is not enough: then rebuild. */
static bool update_statements(Outline *outline, Str text, EditList edits) {
    edit_list_apply_in_place(edits, &outline->storage);
    // On any failure the caller rebuilds the outline, which reports the error.
    Builder builder = start_building(outline, text, IGNORE_ERROR);
    size_t next = 0;    // The first edit that is not yet accounted for.
    uint32_t shift = 0; // How much the edits before it have added; it wraps around if negative.
    for (StatementId id = 1; id < outline->statements.count; id++) {
        Statement *moved = statement(&builder, id);
        Statement old = *moved;
        size_t first = next;
        moved->start += shift;
        for (; next < edits.count && edits.items[next].span.start <= old.end; next++) {
            Span span = edits.items[next].span;
            if (span.start <= old.start || span.end > old.end) {
                return false;
            }
            shift += (uint32_t)(edits.items[next].text.len - (span.end - span.start));
        }
        moved->end += shift;
        if (next > first && !rescan_statement(&builder, *moved)) {
            return false;
        }
    }
    return next == edits.count;
}

bool outline_update(Outline *outline, Str text, EditList edits, Error *error) {
    bool intact = outline->statements.count && text.len <= LARGEST_SOURCE;
    if (intact && update_statements(outline, text, edits)) {
        return true;
    }
    return rebuild(outline, text, error);
}
