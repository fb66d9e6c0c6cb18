/**
 * What can change when some expressions (the seeds) come out false where they used to be true.
 *
 * A value that may then differ is *marked*. Code that may run more or less often is *swayed*.
 * Both only ever err towards too much.
 */
#pragma once

#include "patch/guard/origins.h"

typedef enum {
    MARK_VALUE = 1 << 0,    ///< It may be another value.
    MARK_CONTENTS = 1 << 1, ///< It may be the same object, with other things in it.
    MARK_FIELDS = 1 << 2,   ///< Some of its fields differ; each has its own marks.
    MARK_FOLLOWED = 1 << 3, ///< It may or may not differ, but the analyses keep track of it.
    MARK_SEED = 1 << 4,     ///< It is the very value of a seed that is not a bool.
    // These two describe a place, and do not travel with its value.
    MARK_SWAYED_STORE = 1 << 5,
    MARK_SWAYED_MUTATION = 1 << 6,

    MARKS_OF_CHANGE = MARK_VALUE | MARK_CONTENTS | MARK_FIELDS,
    MARKS_OF_VALUES = MARKS_OF_CHANGE | MARK_FOLLOWED | MARK_SEED,
} Mark;
typedef unsigned Marks;

typedef enum {
    SWAY_BY_TEST = 1 << 0, ///< A test or an exit in its own function decides whether it runs.
    SWAY_BY_CALL = 1 << 1, ///< Its function is called from swayed code.
} SwayKind;
typedef unsigned Sway;

/** What is known of one statement. */
typedef struct {
    Sway sway : 2;
    bool rest_is_swayed : 1; ///< It and all after it in its block are swayed by a test.
    bool is_queued : 1;
    bool was_visited : 1;
    // For a def:
    bool is_called_under_sway : 1;
    bool is_called_indirectly : 1; ///< Through a variable or a callback, by swayed code.
    bool gets_changed_arguments : 1;
    Sway raises : 2; ///< How its `raise` statements are swayed.
} Standing;

typedef struct {
    // The caller fills in these.
    Program *program;
    Spots seeds;
    Spots watched;       ///< Calls whose results are to be followed.
    Strings collectives; ///< Functions whose calls must stay exactly as they are.

    Spot collective; ///< The first of those that may not; its node is NULL if none.
    const char *collective_name;
    bool raises_to_outside; ///< A test sways a `raise` that gets to a caller in another module.
    StatementIds visited;   ///< Each statement that is swayed or mentions a marked place.
    Standing *standings;    ///< By statement.
    VEC(uint8_t) marks;     ///< By cell; those past the end have none.

    Map seed_nodes, watched_nodes;
    StatementIds queue;
    VEC(struct Lead) leads;
    Map followed_leads;
} Influence;

/** The marks of a cell. */
static inline Marks influence_marks(const Influence *influence, CellId cell) {
    return cell < influence->marks.count ? influence->marks.items[cell] : 0;
}

/** Whether the place, which may be NULL, has any mark. */
static inline bool influence_follows(const Influence *influence, const Place *place) {
    return place && influence_marks(influence, place->cell);
}

/** Whether the node is one of the seeds. */
static inline bool influence_is_seed(const Influence *influence, const Node *node) {
    return map_has(&influence->seed_nodes, KEY_OF(node));
}

/** Whether the node is one of the watched calls. */
static inline bool influence_is_watched(const Influence *influence, const Node *node) {
    return map_has(&influence->watched_nodes, KEY_OF(node));
}

/** The marks of an expression, from those that its places have so far. It changes none of them. */

/** The marks of the value of an expression. */
Marks marks_of(const Influence *influence, Spot spot);

/** How a node is swayed: as its statement is, or by an `and`, `if else`... around it. */
Sway sway_of(const Influence *influence, Spot spot);

/** Whether the seed's value is used only for its truth: it is a test, or inside `bool()`. */
bool seed_is_bool(const Document *document, const Node *seed);

/** The steps by which influence spreads. Each queues the statements that it may affect. */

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
