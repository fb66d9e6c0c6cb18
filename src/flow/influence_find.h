/** The analysis that fills in an Influence. */
#pragma once

#include "flow/influence.h"

/** Runs it to its end, or until it finds a collective or the program fails. */
void influence_find(Influence *influence);
