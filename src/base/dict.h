/** A Map with a value for each key. It is also a VEC of the values, in the order they arrived. */
#pragma once

#include "base/map.h"

/** Set `keys.arena` and leave the rest zero. A value's index is the number of its key. */
#define DICT(type)                                                                                 \
    struct {                                                                                       \
        Map keys;                                                                                  \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/**
 * The index of the value of `key`. A new key is copied, and gets the last argument as its value.
 * That is evaluated only then, and must not add to the same dict.
 */
#define DICT_INDEX(dict, key, ...)                                                                 \
    __extension__({                                                                                \
        size_t index_ = map_add_copy(&(dict).keys, key);                                           \
        if (index_ >= (dict).count) {                                                              \
            VEC_PUSH((dict).keys.arena, dict, __VA_ARGS__);                                        \
        }                                                                                          \
        index_;                                                                                    \
    })

/** As DICT_INDEX, but points at the value, which moves when another key is added. */
#define DICT_AT(dict, key, ...)                                                                    \
    __extension__({                                                                                \
        size_t at_ = DICT_INDEX(dict, key, __VA_ARGS__);                                           \
        &(dict).items[at_];                                                                        \
    })
