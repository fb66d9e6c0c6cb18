/**
 * Places: the variables, fields and results of a file. Opening one finds all that is stored in it,
 * which costs a search and some parsing, so an analysis opens only those that it has to follow.
 */
#pragma once

#include "patch/guard/stores.h"

typedef struct Place {
    PlaceKind kind;
    Str name;
    StatementId scope;       ///< Whose variable or result it is; MODULE for a field.
    VEC(Store *) stores;     ///< In source order.
    bool stored_from_inside; ///< An inner function stores in it, which may be at any time.
    bool holds_only_none;    ///< It is the result of a def whose every `return` is bare.
    CellId cell;             ///< Stands for whatever any of its stores left.

    StatementIds mentions; ///< Filled by place_mentions.
    bool has_mentions;
    struct Origins *origins; ///< Filled by origins_of.
} Place;

/** Opens the place that a variable or a field access reads. NULL for any other node. */
Place *place_open(Program *program, Spot spot);

/** The same, but NULL too if the place is not open yet. */
Place *place_if_open(Program *program, Spot spot);

/** Opens the place of a store. */
Place *place_of_store(Program *program, const Store *store);

/** Opens the place of what a def gives. */
Place *place_of_result(Program *program, StatementId def);

/** The same, but NULL if it is not open yet. */
Place *place_of_result_if_open(Program *program, StatementId def);

/** The statements that may read a variable or a field, ascending. */
StatementIds place_mentions(Program *program, Place *place);

/** How many of the place's stores are in statements before `id`. */
size_t place_stores_before(const Place *place, StatementId id);

/** The cell that a read in statement `id` sees: one store's if no other can be the latest. */
CellId place_cell_at(const Program *program, const Place *place, StatementId id);

/** The statements that may read the cell of this store. */
StatementIds store_readers(Program *program, const Store *store);

/** The expressions that read a variable or a field. */
Spots place_reads(Program *program, Place *place);

/** Whether a list, dict or set is written out in one of the place's stores. */
bool place_holds_a_container(const Place *place);

/** Whether the place only ever holds what another module provides: an import or a built-in. */
bool place_is_imported(const Place *place);
