/** The marks of an expression, from those that its places have so far. It changes none of them. */
#pragma once

#include "patch/guard/influence.h"

/** The marks of the value of an expression. */
Marks marks_of(const Influence *influence, Spot spot);

/** How a node is swayed: as its statement is, or by an `and`, `if else`... around it. */
Sway sway_of(const Influence *influence, Spot spot);

/** Whether the expression can only be True or False, by its form. */
bool expression_is_bool(const Document *document, const Node *node);

/** Whether the seed's value is used only for its truth: it is a test, or inside `bool()`. */
bool seed_is_bool(const Document *document, const Node *seed);
