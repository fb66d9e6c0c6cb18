/** The lists of patterns in patches/trace-names.txt. */
#pragma once

#include "base/str.h"

/** Whether one of the space-separated patterns fits. A `*` at either end stands for any text. */
bool name_matches(Str name, Str patterns);

/** Whether a pattern of the list fits. The list must exist. */
bool name_is_in(Str name, const char *list);
