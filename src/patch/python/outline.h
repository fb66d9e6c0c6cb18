/**
 * The statements of a whole file and how they nest, found without a parser. Making the outline
 * checks strings, brackets and indentation everywhere, and enforces the limits.
 */
#pragma once

#include "base/edit.h"
#include "patch/python/encoding.h"
#include "patch/python/statement.h"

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

/** Gives the code of a piece of Python with any layout. A blank byte lies on each side of it. */
bool outline_fragment(Arena *arena, Str text, Str *code, Error *error);
