// Open addressing with linear probing. The number of slots is a power of two, and at most half of
// them are in use, so every probe ends at the key or at a free slot.
#include "base/map.h"

#include <assert.h>

/** The slot that holds `key`, or the free one where it belongs. */
static uint32_t *slot_of(const Map *map, Str key) {
    assert(map->keys.count < map->slot_count);
    uint64_t hash = 0xcbf29ce484222325U; // FNV-1a
    for (size_t i = 0; i < key.len; i++) {
        hash = (hash ^ (uint8_t)key.data[i]) * 0x100000001b3U;
    }
    for (hash ^= hash >> 32;; hash++) {
        uint32_t *slot = &map->slots[hash & (map->slot_count - 1)];
        if (*slot == 0 || str_equal(map->keys.items[*slot - 1], key)) {
            return slot;
        }
    }
}

/** The key's bit in `Map.key_filter`. */
static uint64_t filter_bit(Str key) {
    size_t mix = key.len ? key.len * 7 + (uint8_t)key.data[0] : 0;
    return (uint64_t)1 << mix % 64;
}

size_t map_find(const Map *map, Str key) {
    if (!(map->key_filter & filter_bit(key))) {
        return NOT_FOUND;
    }
    uint32_t slot = *slot_of(map, key);
    return slot ? slot - 1 : NOT_FOUND;
}

size_t map_add(Map *map, Str key) {
    if (map->keys.count * 2 >= map->slot_count) {
        map->slot_count = map->slot_count ? map->slot_count * 2 : 16;
        map->slots = NEW_ARRAY(map->arena, uint32_t, map->slot_count);
        for (size_t i = 0; i < map->keys.count; i++) {
            *slot_of(map, map->keys.items[i]) = (uint32_t)i + 1;
        }
    }
    uint32_t *slot = slot_of(map, key);
    if (*slot == 0) {
        VEC_PUSH(map->arena, map->keys, key);
        map->key_filter |= filter_bit(key);
        *slot = (uint32_t)map->keys.count;
    }
    return *slot - 1;
}

size_t map_add_copy(Map *map, Str key) {
    size_t number = map_find(map, key);
    if (number != NOT_FOUND) {
        return number;
    }
    return map_add(map, (Str){str_copy(map->arena, key), key.len});
}
