/** tree-sitter queries, with the text predicates that the library leaves to its callers. */
#pragma once

#include "patch/python/document.h"

typedef struct {
    Str name;
    Span span;        ///< From the first to the last node, where a capture has several.
    bool is_argument; ///< `a=1`, `*a` or `**a`, which are not expressions.
} Capture;

typedef struct {
    VEC(Capture) captures;
    bool has_error; ///< Some captured node has a syntax error in it.
} Match;

typedef VEC(Match) Matches;

/** Checks a query, and that it has a capture of each of these names. */
bool query_check(const char *source, Strings captures, Error *error);

/**
 * Finds the matches of each of `count` queries inside the def or class `within`, or anywhere.
 * Fails if they could depend on code that the grammar misreads.
 */
bool query_run(Document *document, const char *within, const char *const *sources, Matches *matches,
               size_t count, Error *error);

/** The capture of this name, or NULL. */
const Capture *match_capture(const Match *match, Str name);
