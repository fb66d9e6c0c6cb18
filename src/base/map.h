/** A hash table that numbers strings in the order they arrive: 0, 1, 2... */
#pragma once

#include "base/str.h"

/** Set `arena` and leave the rest zero. Keys are borrowed. */
typedef struct {
    Arena *arena;
    VEC(Str) keys; ///< By number.
    struct MapSlot *slots;
    size_t slot_count;
    /** A bit for each key's length and first byte, which spares most misses a hash. */
    uint64_t key_filter;
} Map;

/** Views a number, a pointer or an array of them as the key of a Map. */
#define KEY_OF(variable) ((Str){(const char *)&(variable), sizeof(variable)})

/** The number of `key`, or NOT_FOUND. */
size_t map_find(const Map *map, Str key);

/** The number of `key`, which is added if it is new. */
size_t map_add(Map *map, Str key);

/** As map_add, but a new key is copied, with a NUL after it. */
size_t map_add_copy(Map *map, Str key);

/** Whether `key` was added. */
static inline bool map_has(const Map *map, Str key) {
    return map_find(map, key) != NOT_FOUND;
}
