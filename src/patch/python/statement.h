/** One entry of an outline. */
#pragma once

#include <stdint.h>

/** From STATEMENT_DEF on, a statement is a header with a body. */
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
