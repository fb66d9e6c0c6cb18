/** What the outline can tell about a statement from its keywords. All code here ends in a NUL. */
#pragma once

#include "patch/python/lexer.h"
#include "patch/python/statement.h"

/** Whether `code` starts with `word`, as a whole word. */
static inline bool starts_with_word(const char *code, const char *word) {
    for (; *word; word++, code++) {
        if (*code != *word) {
            return false;
        }
    }
    return !is_word_byte(*code);
}

/** The kind of the statement that starts `code`. A `match` is known only by its end, not here. */
StatementKind clause_kind(const char *code, StatementKind parent);

/** Whether the colon that ends `header` belongs to a lambda in it. */
bool clause_ends_in_lambda(Str header);

/** Whether a statement of kind `next` has what it needs before it, as `elif` needs `if`. */
bool clause_may_follow(StatementKind last, StatementKind next);
