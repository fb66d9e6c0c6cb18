/** A whole block of a file as tree-sitter's tree, for queries. */
#pragma once

#include "patch/python/document.h"

/** What the outline has blanked, and a view is to show all the same. */
typedef struct {
    bool comments, continuations, escapes;
} Details;

typedef struct {
    Arena arena;
    Parser *parser;
    Str text;     ///< The block's source. All offsets count from its start.
    char *code;   ///< What was parsed, of the same length.
    TSTree *tree; ///< It may hold errors.
    /** Each `*` that the grammar misreads. The tree has a unary `+` in its place. */
    Offsets disguised;
    Offsets loose; ///< Those of them whose `+` takes only a part of the operand: `*a or b`.
} View;

/** Parses whole lines. Fails if the details cannot be shown. Free it with view_close. */
bool view_open(Document *document, Span span, Details details, View *view, Error *error);

/** Parses again with a blank for each disguised `*`. The caller deletes the tree. */
TSTree *view_without_stars(View *view);

/** Frees a view, which may be zeroed. */
void view_close(View *view);
