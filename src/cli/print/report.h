/** Telling how a run of apply or revert went, as text or as JSON. */
#pragma once

#include "cli/run.h"

/** Prints the summary and any errors on standard error, and what --format asks on standard output.
 */
void report_print(const Run *run, Exit exit);
