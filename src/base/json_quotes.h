/** Finds where a string ends if its writer did not escape the quotes in it. */
#pragma once

#include "base/json_scanner.h"

/** The quote that closes the value whose text begins at `start`; NULL if none can. */
const char *quotes_find_end(Scanner *scanner, const char *start);
