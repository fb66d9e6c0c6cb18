/** SHA-256, as `sha256sum` prints it. */
#pragma once

#include "base/str.h"

typedef struct {
    char hex[65];
} Sha256;

/** Hashes `bytes`. */
Sha256 sha256_of(Str bytes);
