/** What an expression can give in the off run, from what its places can hold so far. */
#pragma once

#include "patch/guard/off_run.h"

/** Nothing is known of it, but that the edit did not change it. */
static const Outlook ANY_OUTLOOK = {.value = ANY_VALUE, .items = ANY_VALUE};

/** The outlook of an expression. */
Outlook outlook_of(OffRun *run, Spot spot);

/** What a store puts in its place. */
Outlook outlook_of_store(OffRun *run, const Store *store);

/** An item of a container with this outlook. */
Outlook outlook_of_item(Outlook container);

/** Whether a test of it can come out true; and false. With no value yet, it can do neither. */
bool outlook_may_be_true(Outlook outlook);
bool outlook_may_be_false(Outlook outlook);

/** Whether the node can be evaluated when its statement runs, despite any `and` or `if else`. */
bool outlook_is_reached(OffRun *run, Spot spot);

/** The key under which OffRun.field_owners has this owner of this field. */
Str outlook_owner_key(OffRun *run, const Place *field, Spot owner);
