/** How statements lie on their lines, and fitting new code to them. */
#pragma once

#include "patch/python/document.h"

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
