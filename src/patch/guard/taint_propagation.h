/** The analysis that fills in an Influence. */
#pragma once

#include "patch/guard/taint.h"

/** Runs it to its end, or until it finds a collective or the program fails. */
void influence_find(Influence *influence);

/**
 * Afterwards: if a swayed `raise` gets out of the file, its callers may go on to any function of it
 * on some ranks only. This then notes the file's first collective.
 */
void influence_leave_the_file(Influence *influence);
