/** Makes a real trace into JSON that a strict parser takes. */
#pragma once

#include "base/str.h"

/** So many NULs are no junk in a name: one writer truncated the file under another. */
enum { SHORTEST_HOLE = 16 };

/** Where a stream stands. Zeroed, it is at the start. */
typedef struct {
    bool in_string, escaped;
    bool saw_high_bytes;
    size_t replaced;
    size_t zeros; ///< How many NULs have just passed.
} Scrubber;

/** Replaces the raw control bytes and bad escapes that frame names can have. A hole stays. */
void scrub(Scrubber *scrubber, char *bytes, size_t len);
