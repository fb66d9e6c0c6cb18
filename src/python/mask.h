/** Rewrites an outline's code, in place and at the same length, where the grammar would misread it.
 */
#pragma once

#include "base/str.h"

/** Masks what is known to be misread. `code` is followed by a NUL, or by more code. */
void mask_hazards(char *code, size_t len);

/** For a second try: turns each `*` before a bracket or a string into `+`. False if there is none.
 */
bool mask_all_unpacking(char *code, size_t len);
