/** The steps by which influence spreads. Each queues the statements that it may affect. */
#pragma once

#include "patch/guard/influence.h"

/** Has the statement visited, or visited again. */
void spread_queue(Influence *influence, StatementId id);

/** Adds marks to a place as a whole. */
void spread_to_place(Influence *influence, Place *place, Marks marks);

/** Adds marks to what a store leaves; `is_swayed` if it may not happen as it did. */
void spread_to_store(Influence *influence, const Store *store, Marks marks, bool is_swayed);

/** Sways the body of a header, and the clauses that continue it. */
void spread_to_branches(Influence *influence, StatementId header);

/** Sways all that the exit at `id` keeps from running, and the callers that a `raise` reaches. */
void spread_past_exit(Influence *influence, StatementId id, Exit exit, Sway sway);

/** How swayed code gets to a def or class. */
typedef enum { REACHED_BY_NAME, REACHED_INDIRECTLY, REACHED_WITH_CHANGED_ARGUMENTS } Reached;

/** Sways the body of a def; or the special methods of a class. */
void spread_to_definition(Influence *influence, StatementId definition, Reached reached);

/** Notes a collective, if the variable, field or callee at `spot` names one. */
void spread_to_collective(Influence *influence, Spot spot);
