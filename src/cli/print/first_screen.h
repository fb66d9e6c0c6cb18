/** The report with which `capture` ends. */
#pragma once

#include "base/str.h"

/** Prints the default report of these traces on standard error, or a warning if there is none. */
void print_first_screen(Strings paths);
