/** Makes a real trace into JSON that a strict parser takes. */
#pragma once

#include "base/str.h"

/** Where a stream stands. Zeroed, it is at the start. */
typedef struct {
    bool in_string, escaped;
    bool saw_high_bytes;
    size_t replaced;
} Scrubber;

/** Turns raw control bytes inside strings, which frame names can have, into `?`. */
void scrub(Scrubber *scrubber, char *bytes, size_t len);
