/** What an expression can give in the off run, from what its places can hold so far. */
#pragma once

#include "flow/off_run.h"

/** Nothing is known of it, but that the edit did not change it. */
static const Outcome ANY_OUTCOME = {.value = ANY_VALUE, .items = ANY_VALUE};

/** The outcome of an expression. */
Outcome outcome_of(OffRun *run, Spot spot);

/** What a store puts in its place. */
Outcome outcome_of_store(OffRun *run, const Store *store);

/** An item of a container with this outcome. */
Outcome outcome_of_item(Outcome container);

/** Whether a test of it can come out true; and false. With no value yet, it can do neither. */
bool outcome_may_be_true(Outcome outcome);
bool outcome_may_be_false(Outcome outcome);

/** Whether the node can be evaluated when its statement runs, despite any `and` or `if else`. */
bool outcome_is_reached(OffRun *run, Spot spot);

/** The key under which OffRun.field_owners has this owner of this field. */
Str outcome_owner_key(OffRun *run, const Place *field, Spot owner);
