/**
 * Finds where a word is, in time that stays linear however many words are asked for. A search of
 * the whole file passes over the helpers that we pasted into it, which are not the user's code.
 */
#pragma once

#include "patch/python/document.h"

/** Every name that we add to a module starts with this. */
#define HELPER_PREFIX "_patch_executor_"

typedef VEC(StatementId) StatementIds;

/** Whether the statement is part of a helper that we pasted. */
bool statement_is_in_helper(Document *document, StatementId id);

/** Where the whole text has `word` as a whole word, be it in code, a string or a comment. */
Offsets document_word_offsets(Document *document, Str word);

/** The statements in `span` whose code has `word` as a whole word, ascending. Read-only. */
StatementIds document_mentions(Document *document, Span span, Str word);

/** The same for the whole file, with those that have it as a string, as in `state["word"]`. */
StatementIds document_mentions_or_quotes(Document *document, Str word);

/** How many of the ascending `ids` are less than `id`. */
size_t statement_ids_before(StatementIds ids, StatementId id);

/** Whether `id` is one of `ids`, which may be in any order. */
bool statement_ids_contain(StatementIds ids, StatementId id);

/** Orders two StatementIds, for VEC_SORT. */
int statement_ids_compare(const void *a, const void *b);
