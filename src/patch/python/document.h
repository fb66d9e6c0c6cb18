/** A Python file: outlined at once, and parsed a statement at a time on demand. */
#pragma once

#include "base/edit.h"
#include "patch/python/parser.h"

/** What has been worked out for one statement; each is NULL until it is asked for. */
typedef struct {
    const Node *tree;
    const struct Facts *facts;
} Parsed;

typedef struct {
    Arena arena;   ///< For trees and whatever else is of use until the next edit.
    Arena lasting; ///< For the outline and the edited text.
    Str text;
    Buffer edited; ///< Holds `text`, from the first edit on.
    Outline outline;
    Parser parser;
    Occurrences occurrences;   ///< Of what the whole text was searched for.
    Parsed **pages;            ///< By statement, in pages that are made on demand.
    struct Searches *searches; ///< What mentions.c remembers until the next edit.
} Document;

/** Outlines `text`, which is borrowed. NULL on failure. */
Document *document_open(Str text, Error *error);

/** Makes sorted edits, and empties the arena. After a failure, it can only be edited again. */
bool document_edit(Document *document, EditList edits, Error *error);

/** Gives the text, with `ending` added, to `arena`. The document can then only be closed. */
Str document_release_text(Document *document, Arena *arena, Str ending);

/** Frees the document, if there is one, with its trees and all else in its arena. */
void document_close(Document **document);
#define AUTO_DOCUMENT CLEANUP(document_close) Document

/** Where a statement's tree and facts are kept. */
Parsed *document_parsed(Document *document, StatementId id);

/** The tree of a statement, without its body. NULL if it is not valid Python. */
const Node *document_parse(Document *document, StatementId id, Error *error);

/** Parses each statement that `span` touches. */
bool document_parse_span(Document *document, Span span, Error *error);

/** The statement with this index. */
static inline const Statement *statement_get(const Document *document, StatementId id) {
    return &document->outline.statements.items[id];
}

/** Whether the statement is a def or a class. */
static inline bool statement_is_definition(const Document *document, StatementId id) {
    StatementKind kind = statement_get(document, id)->kind;
    return kind == STATEMENT_DEF || kind == STATEMENT_CLASS;
}

/** Whether the statement is a class. */
static inline bool statement_is_class(const Document *document, StatementId id) {
    return statement_get(document, id)->kind == STATEMENT_CLASS;
}

/** The bytes of a statement without its body. */
Span statement_span(const Document *document, StatementId id);

/** The bytes of a statement with its body; for MODULE, the file. */
Span statement_extent(const Document *document, StatementId id);

/** A statement's code, without its body, comments and string text. */
Str statement_code(const Document *document, StatementId id);

/** The first word of a statement. */
Str statement_keyword(const Document *document, StatementId id);

/** The last statement that starts at or before `offset`; MODULE if none does. */
StatementId statement_at(const Document *document, size_t offset);

/** Whether `inner` is somewhere in the body of `outer`. */
bool statement_encloses(const Document *document, StatementId outer, StatementId inner);

/** The `elif`, `else`, `except` or `finally` that continues a clause; MODULE if none does. */
StatementId statement_continuation(const Document *document, StatementId id);

/** The clause that an `elif`, `else`, `except` or `finally` continues; else MODULE. */
StatementId statement_previous_clause(const Document *document, StatementId id);

/** The statement after this one, its body, and all the clauses that continue it. */
StatementId statement_after_clauses(const Document *document, StatementId id);

/** The def or class that holds the statement, else MODULE. */
StatementId statement_scope(const Document *document, StatementId id);

/** Whether the statement's scope is a class. */
static inline bool statement_is_member(const Document *document, StatementId id) {
    return statement_is_class(document, statement_scope(document, id));
}

/** The innermost statement of this kind that holds the statement, else MODULE. */
StatementId statement_enclosing(const Document *document, StatementId id, StatementKind kind);

/** The innermost loop of its own scope that holds the statement, else MODULE. */
StatementId statement_loop(const Document *document, StatementId id);

/** The outermost def that holds the statement, else MODULE. */
StatementId statement_outer_function(const Document *document, StatementId id);

/** The name of a def or class. */
Str definition_name(const Document *document, StatementId id);

/** `Class.method.inner` for a def or class; `<module>` for MODULE. */
const char *definition_path(Document *document, StatementId id);

/** Whether the path of a def or class ends with the dotted `name`. */
bool definition_is(const Document *document, StatementId id, const char *name);

/** Whether a def or class called `name` holds the statement; true if `name` is NULL. */
bool statement_is_in(const Document *document, StatementId id, const char *name);

/** Whether the statement can share a line with others, with `;` between. */
bool statement_is_simple(const Document *document, StatementId id);

/** Whether the statement is on the logical line of the one before it, after a `;` or a `:`. */
bool statement_shares_line(const Document *document, StatementId id);

/** The first statement on the logical line of this one. */
StatementId statement_first_on_line(const Document *document, StatementId id);

/**
 * Gives `*text` the file's line ending, and indents each statement after the first as the line
 * of `offset` is. `*code` is the result with its comments and strings blanked.
 */
bool layout_fit(Document *document, size_t offset, Str *text, Str *code, Error *error);
