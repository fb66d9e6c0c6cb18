// Open addressing with linear probing. The number of slots is a power of two, and at most half of
// them are in use, so every probe ends at the key or at a free slot. A slot has its key's hash, so
// probing and growing read no other keys, which in a large map are not in the cache.
#include "base/map.h"

#include <assert.h>

typedef struct MapSlot {
    uint32_t hash;
    uint32_t number; ///< That of the key, plus one; 0 is free.
} MapSlot;

/** A product carries each bit upward, and the shift brings the upper half down again. */
static uint64_t mix(uint64_t bits) {
    bits *= 0x9E3779B97F4A7C15U; // 2^64 divided by the golden ratio
    return bits ^ bits >> 32;
}

static uint32_t hash_of(Str key) {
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
    return (uint32_t)mix(mix(hash ^ word));
}

/** The slot that holds `key`, or the free one where it belongs. */
static MapSlot *slot_of(const Map *map, Str key, uint32_t hash) {
    assert(map->keys.count < map->slot_count);
    for (size_t at = hash;; at++) {
        MapSlot *slot = &map->slots[at & (map->slot_count - 1)];
        if (!slot->number ||
            (slot->hash == hash && str_equal(map->keys.items[slot->number - 1], key))) {
            return slot;
        }
    }
}

static void grow(Map *map) {
    size_t count = map->slot_count ? map->slot_count * 2 : 16;
    MapSlot *slots = NEW_ARRAY(map->arena, MapSlot, count);
    for (size_t i = 0; i < map->slot_count; i++) {
        if (map->slots[i].number) {
            size_t at = map->slots[i].hash & (count - 1);
            while (slots[at].number) {
                at = (at + 1) & (count - 1);
            }
            slots[at] = map->slots[i];
        }
    }
    map->slots = slots;
    map->slot_count = count;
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
    uint32_t number = slot_of(map, key, hash_of(key))->number;
    return number ? number - 1 : NOT_FOUND;
}

static size_t add(Map *map, Str key, bool copy) {
    if (map->keys.count * 2 >= map->slot_count) {
        grow(map);
    }
    uint32_t hash = hash_of(key);
    MapSlot *slot = slot_of(map, key, hash);
    if (!slot->number) {
        key.data = copy ? str_copy(map->arena, key) : key.data;
        VEC_PUSH(map->arena, map->keys, key);
        map->key_filter |= filter_bit(key);
        *slot = (MapSlot){.hash = hash, .number = (uint32_t)map->keys.count};
    }
    return slot->number - 1;
}

size_t map_add(Map *map, Str key) {
    return add(map, key, false);
}

size_t map_add_copy(Map *map, Str key) {
    return add(map, key, true);
}
