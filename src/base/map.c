#include "base/map.h"

/** The slot that holds `key`, or the free one where it belongs. */
static uint32_t *slot_of(const Map *map, Str key) {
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

static uint64_t shape_bit(Str key) {
    return (uint64_t)1 << (key.len ? (key.len * 7 + (uint8_t)key.data[0]) % 64 : 0);
}

size_t map_find(const Map *map, Str key) {
    uint32_t slot = map->shapes & shape_bit(key) ? *slot_of(map, key) : 0;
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
        map->shapes |= shape_bit(key);
        *slot = (uint32_t)map->keys.count;
    }
    return *slot - 1;
}

size_t map_add_copy(Map *map, Str key) {
    size_t number = map_find(map, key);
    return number != NOT_FOUND ? number : map_add(map, (Str){str_copy(map->arena, key), key.len});
}
