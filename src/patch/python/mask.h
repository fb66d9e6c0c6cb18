/** Rewrites code, in place and at the same length, where the grammar would misread it. */
#pragma once

#include "base/str.h"

/** Turns each byte beyond ASCII, in whatever encoding, into a letter. */
void mask_non_ascii(char *code, size_t len);

/** Respells the names that the grammar would not take for names. The tree stays true. */
void mask_names(char *code, size_t len);

/**
 * As mask_names, and turns a `*` that unpacks in a value into `+`. The tree then has the right
 * shape but a NODE_UNARY there. `code` is followed by a NUL, or by more code.
 */
void mask_hazards(char *code, size_t len);

/** Whether the `*` at `at` has an operand after it, and none before it. */
bool star_unpacks(Str code, size_t at);

/** For a second try: turns each `*` that unpacks anything but a name into `+`. False if none does.
 */
bool mask_all_unpacking(char *code, size_t len);
