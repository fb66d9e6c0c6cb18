/**
 * What depends on what inside one function, closures included. Variables and attributes are
 * known by their last name alone and calls are not followed, so this errs towards "depends".
 */
#pragma once

#include "base/map.h"
#include "python/document.h"

/**
 * For each statement of `region`, indexed from the region's own id: whether the values of `names`
 * decide if it runs. `seed`, unless MODULE, is a header whose body counts as such. Variables that
 * are set from those names, or by such statements, join `names`.
 */
bool *flow_controlled_by(Document *document, StatementId region, Map *names, StatementId seed);

typedef enum {
    SPREAD_VALUES,   ///< Variables built from one, as a path is; not those set under a test of one.
    SPREAD_RESTATED, ///< Variables that are a copy or a test of one.
} Spread;

/** Adds to `names` the variables of `region` that come from them. */
void flow_spread(Document *document, StatementId region, Spread spread, Map *names);

/** A clause whose test of one of `names` decides whether statement `id` runs; else MODULE. */
StatementId flow_enclosing_test(const Document *document, StatementId id, const Map *names);

/** Whether the value of `node` is built from one of `names`; comparing with one does not count. */
bool flow_value_uses(const Document *document, const Node *node, const Map *names);

/** Whether an `and`, `or`, `if else` or comprehension around `node` tests one of `names`. */
bool flow_is_conditional_on(const Document *document, const Node *node, const Map *names);
