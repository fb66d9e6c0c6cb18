/**
 * The off run: the program as it runs where every seed is false. This works out which of the
 * influenced statements can still run there, and what the followed places can hold. It errs
 * towards "can", so what it finds dead is dead.
 */
#pragma once

#include "patch/guard/taint.h"

/** The sorts of value that an expression can give, and what is known of it. */
typedef enum {
    MAY_BE_NONE = 1 << 0,
    MAY_BE_FALSE = 1 << 1,
    MAY_BE_TRUE = 1 << 2,
    MAY_BE_ZERO = 1 << 3,
    MAY_BE_EMPTY = 1 << 4,         ///< Another false value, such as "".
    MAY_BE_FULL = 1 << 5,          ///< Another true value.
    MAY_BE_TEXT = 0xffff << 6,     ///< A string constant. Its hash picks one of these bits.
    MAY_BE_OPAQUE = 1 << 22,       ///< What a call gave: true or false, and taken to be usable.
    MAY_BE_CONTAINER = 1 << 23,    ///< A list, set, tuple, dict or record that this file made.
    MAY_BE_LAMBDA = 1 << 24,       ///< One without parameters. Its items are what it gives.
    MAY_BE_NULL_CONTEXT = 1 << 25, ///< `nullcontext()`.

    IS_WATCHED = 1 << 26, ///< It may be the result of a watched call.
    IS_CHANGED = 1 << 27, ///< It may be another value than it was before the edit.
    IS_RESIZED = 1 << 28, ///< It may lack items that it had before the edit.
    IS_OPEN = 1 << 29,    ///< Among items: they may have been put in under any key.

    ANY_VALUE = (MAY_BE_OPAQUE << 1) - 1,
    ALL_SORTS = (MAY_BE_NULL_CONTEXT << 1) - 1,
    CARRIED_FACTS = IS_WATCHED | IS_CHANGED | IS_RESIZED,
} Sort;

typedef struct {
    uint32_t value;
    uint32_t items; ///< The same for what going through it gives; 0 if it is always empty.
} Outlook;

/** How far the off run has come with one statement. */
typedef struct {
    bool is_involved : 1; ///< It is evaluated. The others are taken to do whatever they might.
    bool is_live : 1;
    bool is_queued : 1;
    // For a def:
    bool holds_involved : 1;
    bool is_entry : 1; ///< It can be called from anywhere, once its `def` has run.
    bool is_entered : 1;
    bool is_entered_under_sway : 1;
} Progress;

typedef struct {
    const Influence *influence;
    Program *program;
    StatementIds involved;  ///< Ascending.
    Progress *progress;     ///< By statement.
    VEC(Outlook) cells;     ///< What each cell can hold; those past the end hold nothing.
    VEC(uint32_t) inserted; ///< By a place's cell: the items that were put in later.
    StatementIds queue;
    Map never_deleted; ///< The cells of the places that no new `del` can empty, as far as asked.
    Map field_owners;  ///< The cell of a field with each object that it is stored on.
} OffRun;

/** Whether the statement, which is live, may run where it did not before the edit. */
static inline bool off_run_may_be_new(const OffRun *run, StatementId id) {
    StatementId def = program_function(run->program, id);
    const Standing *standings = run->influence->standings;
    return standings[id].sway & SWAY_BY_TEST || run->progress[def].is_entered_under_sway ||
           standings[def].is_called_indirectly;
}

/** What an expression can give in the off run, from what its places can hold so far. */

/** Nothing is known of it, but that the edit did not change it. */
static const Outlook ANY_OUTLOOK = {.value = ANY_VALUE, .items = ANY_VALUE};

/** The outlook of an expression. */
Outlook outlook_of(OffRun *run, Spot spot);

/** What a store puts in its place. */
Outlook outlook_of_store(OffRun *run, const Store *store);

/** Whether a test of it can come out true; and false. With no value yet, it can do neither. */
bool outlook_may_be_true(Outlook outlook);
bool outlook_may_be_false(Outlook outlook);

/** Whether the node can be evaluated when its statement runs, despite any `and` or `if else`. */
bool outlook_is_reached(OffRun *run, Spot spot);

/** The key under which OffRun.field_owners has this owner of this field. */
Str outlook_owner_key(OffRun *run, const Place *field, Spot owner);
