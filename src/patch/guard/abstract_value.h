/**
 * Abstract interpretation of the program as the other ranks run it, where every source is false:
 * what the tracked locations can hold, and which statements can still run. It errs towards "can".
 */
#pragma once

#include "patch/guard/taint.h"

/** The kinds of value that an expression can give, and what is known of it. */
typedef enum {
    MAY_BE_NONE = 1 << 0,
    MAY_BE_FALSE = 1 << 1,
    MAY_BE_TRUE = 1 << 2,
    MAY_BE_ZERO = 1 << 3,
    MAY_BE_FALSY = 1 << 4,         ///< Any other falsy value, such as "".
    MAY_BE_TRUTHY = 1 << 5,        ///< Any other truthy value.
    MAY_BE_TEXT = 0xffff << 6,     ///< A string constant. Its hash picks one of these bits.
    MAY_BE_OPAQUE = 1 << 22,       ///< The result of a call: truthy or falsy, taken to be usable.
    MAY_BE_CONTAINER = 1 << 23,    ///< A list, set, tuple, dict or record that this file made.
    MAY_BE_LAMBDA = 1 << 24,       ///< One without parameters. Its items are what it gives.
    MAY_BE_NULL_CONTEXT = 1 << 25, ///< `nullcontext()`.

    IS_PROFILER = 1 << 26, ///< It may be the result of a profiler call.
    IS_CHANGED = 1 << 27,  ///< It may be another value than it was before the edit.
    IS_RESIZED = 1 << 28,  ///< It may lack items that it had before the edit.
    HAS_ANY_KEY = 1 << 29, ///< Among items: they may have been put in under any key.

    // The first two rely on the order of the bits above.
    ANY_VALUE = (MAY_BE_OPAQUE << 1) - 1,
    ALL_KINDS = (MAY_BE_NULL_CONTEXT << 1) - 1,
    CARRIED_FLAGS = IS_PROFILER | IS_CHANGED | IS_RESIZED,
} ValueBit;

/** Two sets of ValueBit. With no bits, no value has got here so far. */
typedef struct {
    uint32_t bits;
    uint32_t items; ///< The same for what iterating over it gives; 0 if it is always empty.
} AbstractValue;

/** What is known of one statement so far. */
typedef struct {
    bool is_in_slice : 1; ///< It is evaluated. The others are taken to do whatever they might.
    bool is_reachable : 1;
    bool is_queued : 1;
    // For a def:
    bool holds_slice : 1;
    bool is_entry : 1; ///< It can be called from anywhere, once its `def` has run.
    bool is_entered : 1;
    bool has_dependent_entry : 1;
} StatementState;

typedef struct {
    const TaintAnalysis *analysis;
    Program *program;
    StatementIds slice;          ///< The statements that are evaluated, ascending.
    StatementState *statements;  ///< By statement.
    VEC(AbstractValue) versions; ///< What each version can hold; those past the end hold nothing.
    VEC(uint32_t) inserted;      ///< By a location's version: the items that were put in later.
    StatementIds queue;
    Map never_deleted; ///< A cache: the versions that no new `del` can empty.
    Map field_owners;  ///< The version of a field with each object that it is stored on.
} AbstractState;

/** Whether the statement, which is reachable, may run where it did not before the edit. */
static inline bool may_newly_run(const AbstractState *state, StatementId id) {
    StatementId def = program_function(state->program, id);
    const StatementTaint *statements = state->analysis->statements;
    return statements[id].dependence & DEPENDS_ON_TEST ||
           state->statements[def].has_dependent_entry || statements[def].is_called_indirectly;
}

/** Nothing is known of it, but that the edit did not change it. */
static const AbstractValue UNKNOWN_VALUE = {.bits = ANY_VALUE, .items = ANY_VALUE};

/** The abstract value of an expression, from what its locations can hold so far. */
AbstractValue eval_expression(AbstractState *state, NodeRef ref);

/** What a store puts in its location. */
AbstractValue eval_store(AbstractState *state, const Store *store);

/** Whether a test of it can come out true; and false. With no value yet, it can do neither. */
bool may_be_truthy(AbstractValue value);
bool may_be_falsy(AbstractValue value);

/** Whether the node can be evaluated when its statement runs, despite any `and` or `if else`. */
bool is_evaluated(AbstractState *state, NodeRef ref);

/** The key under which AbstractState.field_owners has this owner of this field. */
Str field_owner_key(AbstractState *state, const Location *field, NodeRef owner);
