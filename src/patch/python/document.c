// Owns a file's text and outline, and parses a statement when its tree is first asked for. Trees
// are valid until the next edit. Questions of nesting need no tree:
//
//     class A:                  1   its body is the ids from 2 up to its `after`, 4
//         def f(self):          2   definition_path is `A.f`
//             return 1          3   statement_scope is 2
//
// A parent's id is always the smaller, which ends every walk upward.
#include "patch/python/document.h"

#include "base/text.h"
#include "patch/python/parser.h"
#include "patch/python/words.h"

#include <assert.h>
#include <stdlib.h>

enum { STATEMENTS_PER_PAGE = 64 };

static void reset_arena(Document *document) {
    arena_free(&document->arena);
    document->searches = NULL;
    size_t pages = document->outline.statements.count / STATEMENTS_PER_PAGE + 1;
    document->pages = NEW_ARRAY(&document->arena, Parsed *, pages);
}

Document *document_open(Str text, Error *error) {
    Document *document = allocated(calloc(1, sizeof *document));
    document->text = text;
    document->edited.arena = &document->lasting;
    if (outline_build(&document->lasting, text, &document->outline, error)) {
        reset_arena(document);
    } else {
        document_close(&document);
    }
    return document;
}

static Buffer *own_text(Document *document) {
    if (!document->edited.data) {
        buffer_expect(&document->edited, document->text.len + document->text.len / 64);
        buffer_add(&document->edited, document->text);
    }
    return &document->edited;
}

bool document_edit(Document *document, EditList edits, Error *error) {
    if (edits.count) {
        occurrences_note_edit(&document->occurrences, edits.items[0].span.start,
                              document->text.len - VEC_LAST(edits)->span.end);
    }
    edit_list_apply_in_place(edits, own_text(document));
    document->text = buffer_str(&document->edited);
    bool ok = outline_update(&document->outline, document->text, edits, error);
    reset_arena(document);
    return ok;
}

Str document_release_text(Document *document, Arena *arena, Str ending) {
    buffer_add(own_text(document), ending);
    Str text = buffer_str(&document->edited);
    arena_adopt(arena, &document->lasting);
    return text;
}

void document_close(Document **document) {
    if (*document) {
        parser_free(&(*document)->parser);
        occurrences_free(&(*document)->occurrences);
        arena_free(&(*document)->arena);
        arena_free(&(*document)->lasting);
        free(*document);
        *document = NULL;
    }
}

static bool check_place(const Document *document, StatementId id, Error *error) {
    Str keyword = statement_keyword(document, id);
    bool returns = str_is(keyword, "return");
    if (!returns && !str_is(keyword, "break") && !str_is(keyword, "continue")) {
        return true;
    }
    bool has_place = statement_loop(document, id) != MODULE;
    if (returns) {
        has_place = statement_get(document, statement_scope(document, id))->kind == STATEMENT_DEF;
    }
    return has_place || FAIL_AT(error, document->text, statement_get(document, id)->start,
                                "mend the statement; Python rejects it too", "'%.*s' outside a %s",
                                STR_ARG(keyword), returns ? "function" : "loop");
}

Parsed *document_parsed(Document *document, StatementId id) {
    assert(id < document->outline.statements.count);
    Parsed **page = &document->pages[id / STATEMENTS_PER_PAGE];
    if (!*page) {
        *page = NEW_ARRAY(&document->arena, Parsed, STATEMENTS_PER_PAGE);
    }
    return &(*page)[id % STATEMENTS_PER_PAGE];
}

const Node *document_parse(Document *document, StatementId id, Error *error) {
    const Node **tree = &document_parsed(document, id)->tree;
    if (!*tree) {
        const Node *parsed = parser_parse_statement(&document->parser, &document->arena,
                                                    document->text, &document->outline, id, error);
        if (parsed && validate_statement(document->text, document->outline.code, parsed, error) &&
            check_place(document, id, error)) {
            *tree = parsed;
        }
    }
    return *tree;
}

bool document_parse_span(Document *document, Span span, Error *error) {
    StatementId last = statement_at(document, span.end);
    for (StatementId id = statement_at(document, span.start); id <= last; id++) {
        Span own = statement_span(document, id);
        bool touched = id != MODULE && own.end >= span.start;
        if (touched && !document_parse(document, id, error)) {
            return false;
        }
    }
    return true;
}

Span statement_span(const Document *document, StatementId id) {
    return (Span){statement_get(document, id)->start, statement_get(document, id)->end};
}

Span statement_extent(const Document *document, StatementId id) {
    const Statement *statement = statement_get(document, id);
    if (id == MODULE) {
        return (Span){0, document->text.len};
    }
    return (Span){statement->start, statement_get(document, statement->after - 1)->end};
}

Str statement_code(const Document *document, StatementId id) {
    return str_slice(document->outline.code, statement_span(document, id));
}

Str statement_keyword(const Document *document, StatementId id) {
    return word_leading(statement_code(document, id));
}

StatementId statement_at(const Document *document, size_t offset) {
    StatementId low = MODULE, high = (StatementId)document->outline.statements.count;
    while (high - low > 1) {
        StatementId middle = low + (high - low) / 2;
        if (statement_get(document, middle)->start <= offset) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return low;
}

bool statement_encloses(const Document *document, StatementId outer, StatementId inner) {
    return outer < inner && inner < statement_get(document, outer)->after;
}

static bool continues_a_clause(StatementKind kind) {
    return kind == STATEMENT_ELIF || kind == STATEMENT_ELSE || kind == STATEMENT_EXCEPT ||
           kind == STATEMENT_FINALLY;
}

StatementId statement_continuation(const Document *document, StatementId id) {
    StatementId next = statement_get(document, id)->after;
    if (next == document->outline.statements.count ||
        statement_get(document, next)->parent != statement_get(document, id)->parent) {
        return MODULE;
    }
    return continues_a_clause(statement_get(document, next)->kind) ? next : MODULE;
}

StatementId statement_previous_clause(const Document *document, StatementId id) {
    if (!continues_a_clause(statement_get(document, id)->kind)) {
        return MODULE;
    }
    StatementId previous = id - 1;
    while (statement_get(document, previous)->parent != statement_get(document, id)->parent) {
        previous = statement_get(document, previous)->parent;
    }
    return previous;
}

StatementId statement_after_clauses(const Document *document, StatementId id) {
    for (StatementId next; (next = statement_continuation(document, id)) != MODULE;) {
        id = next;
    }
    return statement_get(document, id)->after;
}

StatementId statement_enclosing(const Document *document, StatementId id, StatementKind kind) {
    do {
        id = statement_get(document, id)->parent;
    } while (id != MODULE && statement_get(document, id)->kind != kind);
    return id;
}

StatementId statement_scope(const Document *document, StatementId id) {
    do {
        id = statement_get(document, id)->parent;
    } while (id != MODULE && !statement_is_definition(document, id));
    return id;
}

StatementId statement_loop(const Document *document, StatementId id) {
    StatementId for_loop = statement_enclosing(document, id, STATEMENT_FOR);
    StatementId while_loop = statement_enclosing(document, id, STATEMENT_WHILE);
    StatementId loop = for_loop > while_loop ? for_loop : while_loop;
    return loop > statement_scope(document, id) ? loop : MODULE;
}

StatementId statement_outer_function(const Document *document, StatementId id) {
    StatementId outermost = MODULE;
    while ((id = statement_enclosing(document, id, STATEMENT_DEF)) != MODULE) {
        outermost = id;
    }
    return outermost;
}

Str definition_name(const Document *document, StatementId id) {
    assert(statement_is_definition(document, id));
    Str rest = statement_code(document, id);
    Str word = word_take(&rest);
    while (str_is(word, "def") || str_is(word, "class") || str_is(word, "async")) {
        word = word_take(&rest);
    }
    return (Str){document->text.data + (word.data - document->outline.code.data), word.len};
}

const char *definition_path(Document *document, StatementId id) {
    if (id == MODULE) {
        return "<module>";
    }
    StatementId scope = statement_scope(document, id);
    Str name = definition_name(document, id);
    if (scope == MODULE) {
        return str_copy(&document->arena, name);
    }
    return format(&document->arena, "%s.%.*s", definition_path(document, scope), STR_ARG(name));
}

bool definition_is(const Document *document, StatementId id, const char *name) {
    for (Str rest = str(name); id != MODULE; id = statement_scope(document, id)) {
        Str last = dotted_last(rest);
        if (!str_equal(last, definition_name(document, id))) {
            return false;
        }
        if (last.len == rest.len) {
            return true;
        }
        rest.len -= last.len + 1;
    }
    return false;
}

bool statement_is_in(const Document *document, StatementId id, const char *name) {
    if (!name) {
        return true;
    }
    while ((id = statement_scope(document, id)) != MODULE) {
        if (definition_is(document, id, name)) {
            return true;
        }
    }
    return false;
}

bool statement_is_simple(const Document *document, StatementId id) {
    StatementKind kind = statement_get(document, id)->kind;
    return kind == STATEMENT_SIMPLE || kind == STATEMENT_IMPORT;
}

bool statement_shares_line(const Document *document, StatementId id) {
    if (id <= 1 || id >= document->outline.statements.count) {
        return false;
    }
    Span gap = {statement_get(document, id - 1)->end, statement_get(document, id)->start};
    Str between = str_slice(document->outline.code, gap);
    return line_end(between, 0) == between.len;
}

StatementId statement_first_on_line(const Document *document, StatementId id) {
    while (statement_shares_line(document, id)) {
        id--;
    }
    return id;
}

bool layout_fit(Document *document, size_t offset, Str *text, Str *code, Error *error) {
    Arena *arena = &document->arena;
    *text = text_reflow(arena, *text, text_line_ending(document->text));
    if (!outline_fragment(arena, *text, code, error)) {
        return false;
    }
    EditList indents = {0};
    for (size_t at = 1; at < text->len; at++) {
        if (is_line_break(code->data[at - 1]) && !is_line_break(text->data[at])) {
            edit_list_replace(arena, &indents, (Span){at, at}, line_indent(document->text, offset));
        }
    }
    *text = edit_list_apply(arena, indents, *text);
    *code = edit_list_apply(arena, indents, *code);
    return true;
}
