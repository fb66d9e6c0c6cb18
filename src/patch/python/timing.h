/** Whether code that stands beside a statement runs just before, or just after, a call in it. */
#pragma once

#include "patch/python/calls.h"

typedef enum { SIDE_BEFORE, SIDE_AFTER } Side;

/**
 * What keeps code on that side of the statement from running once for each call, with no other
 * call in between but those in its arguments. It ends the sentence "this call ...". NULL if
 * nothing.
 */
const char *timing_obstacle(const Document *document, const Call *call, Side side);

/** The same, as far as the expression around `node` decides it. */
const char *timing_obstacle_in_expression(const Node *node);
