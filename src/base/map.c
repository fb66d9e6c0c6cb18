// Open addressing with linear probing. The number of slots is a power of two, and at most half of
// them are in use, so every probe ends at the key or at a free slot.
#include "base/map.h"

#include <assert.h>

/** A product carries each bit upward, and the shift brings the upper half down again. */
static uint64_t mix(uint64_t bits) {
    bits *= 0x9E3779B97F4A7C15U; // 2^64 divided by the golden ratio
    return bits ^ bits >> 32;
}

static uint64_t hash_of(Str key) {
    uint64_t hash = key.len, word = 0;
    if (key.len < sizeof word) {
        for (size_t i = 0; i < key.len; i++) {
            word = word << 8 | (uint8_t)key.data[i];
        }
    } else {
        for (size_t at = 0; at + sizeof word < key.len; at += sizeof word) {
            memcpy(&word, key.data + at, sizeof word);
            hash = mix(hash ^ word);
        }
        memcpy(&word, key.data + key.len - sizeof word, sizeof word);
    }
    return mix(mix(hash ^ word));
}

/** The slot that holds `key`, or the free one where it belongs. */
static uint32_t *slot_of(const Map *map, Str key) {
    assert(map->keys.count < map->slot_count);
    for (uint64_t hash = hash_of(key);; hash++) {
        uint32_t *slot = &map->slots[hash & (map->slot_count - 1)];
        if (*slot == 0 || str_equal(map->keys.items[*slot - 1], key)) {
            return slot;
        }
    }
}

/** The key's bit in `Map.key_filter`. */
static uint64_t filter_bit(Str key) {
    size_t sum = key.len ? key.len * 7 + (uint8_t)key.data[0] : 0;
    return (uint64_t)1 << sum % 64;
}

size_t map_find(const Map *map, Str key) {
    if (!(map->key_filter & filter_bit(key))) {
        return NOT_FOUND;
    }
    uint32_t slot = *slot_of(map, key);
    return slot ? slot - 1 : NOT_FOUND;
}

static size_t add(Map *map, Str key, bool copy) {
    if (map->keys.count * 2 >= map->slot_count) {
        map->slot_count = map->slot_count ? map->slot_count * 2 : 16;
        map->slots = NEW_ARRAY(map->arena, uint32_t, map->slot_count);
        for (size_t i = 0; i < map->keys.count; i++) {
            *slot_of(map, map->keys.items[i]) = (uint32_t)i + 1;
        }
    }
    uint32_t *slot = slot_of(map, key);
    if (*slot == 0) {
        key.data = copy ? str_copy(map->arena, key) : key.data;
        VEC_PUSH(map->arena, map->keys, key);
        map->key_filter |= filter_bit(key);
        *slot = (uint32_t)map->keys.count;
    }
    return *slot - 1;
}

size_t map_add(Map *map, Str key) {
    return add(map, key, false);
}

size_t map_add_copy(Map *map, Str key) {
    return add(map, key, true);
}
