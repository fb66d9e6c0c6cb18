/**
 * The statements of a whole file and how they nest, found without a parser. Making the outline
 * checks strings, brackets and indentation everywhere, and enforces the limits.
 */
#pragma once

#include "base/edit.h"
#include "patch/python/lexer.h"

/** The order matters: from STATEMENT_DEF on, a statement is a header with a body. */
typedef enum {
    STATEMENT_MODULE,
    STATEMENT_SIMPLE,
    STATEMENT_IMPORT,
    STATEMENT_DECORATOR,
    STATEMENT_DEF,
    STATEMENT_CLASS,
    STATEMENT_IF,
    STATEMENT_ELIF,
    STATEMENT_ELSE,
    STATEMENT_WHILE,
    STATEMENT_FOR,
    STATEMENT_WITH,
    STATEMENT_TRY,
    STATEMENT_EXCEPT,
    STATEMENT_FINALLY,
    STATEMENT_MATCH,
    STATEMENT_CASE,
} StatementKind;

/** The index of a statement. They are in source order, after the module itself. */
typedef uint32_t StatementId;
enum { MODULE = 0 };

/** A simple statement, a decorator, or a clause's header up to and with its colon. */
typedef struct {
    uint32_t start, end;
    StatementId parent;
    StatementId after : 27; ///< The first statement that is not inside this one.
    StatementKind kind : 5;
} Statement;

enum { LARGEST_SOURCE = 16 << 20 };

typedef struct {
    /** As long as the source. Comments, string text and a statement's line breaks are spaces. */
    Str code;
    Buffer storage; ///< Holds `code`.
    Encoding encoding;
    VEC(Statement) statements;
    VEC(StatementId) imports, definitions; ///< In source order; the latter are defs and classes.
} Outline;

/** Outlines `text`, or says why Python could not run it. */
bool outline_build(Arena *arena, Str text, Outline *outline, Error *error);

/**
 * Updates the outline for `text`, the result of sorted `edits`. Where each stays inside one
 * statement, only those are read again. After a failure the outline can only be updated again.
 */
bool outline_update(Outline *outline, Str text, EditList edits, Error *error);

/**
 * Blanks the comments and strings of a piece of Python that need not be whole statements. The byte
 * before `code` and the byte after it may be read, and are white space.
 */
bool outline_fragment(Arena *arena, Str text, Str *code, Error *error);
