/** Memory that is freed all at once, and the vectors that grow in it. */
#pragma once

#include <stddef.h>

/** Calls `function` on the variable's address when it leaves scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/** A zeroed Arena is ready to use. */
typedef struct Arena {
    struct ArenaBlock *blocks;
    char *next;
    size_t left;
} Arena;

/** Frees everything that was allocated from the arena, which stays usable. */
void arena_free(Arena *arena);
#define AUTO_ARENA CLEANUP(arena_free) Arena

/** Moves everything from `other`, which is left empty. */
void arena_adopt(Arena *arena, Arena *other);

/** Returns `size` bytes of undefined content. */
__attribute__((returns_nonnull)) void *arena_reserve(Arena *arena, size_t size);

/** Returns `size` zeroed bytes. */
__attribute__((returns_nonnull)) void *arena_alloc(Arena *arena, size_t size);
#define NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))
#define NEW_ARRAY(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (count)))

/** Enlarges `data`, which came from this arena with `size` bytes, or is NULL with none. */
__attribute__((returns_nonnull)) void *arena_grow(Arena *arena, void *data, size_t size,
                                                  size_t new_size);

/** Returns `pointer`. If it is NULL, memory ran out: the one case that ends the process early. */
__attribute__((returns_nonnull)) void *allocated(void *pointer);

/** A growable array; zeroed, it is empty. */
#define VEC(type)                                                                                  \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/** Appends the last argument. Earlier items may move. */
#define VEC_PUSH(arena, vec, ...)                                                                  \
    ((vec).items =                                                                                 \
         vec_make_room(arena, (vec).items, (vec).count, &(vec).capacity, sizeof *(vec).items),     \
     (vec).items[(vec).count] = (__VA_ARGS__), (void)(vec).count++)

/** Loops with `item` pointing at each item in turn. The vector must not grow meanwhile. */
#define VEC_EACH(item, vec)                                                                        \
    for (__typeof__(*(vec).items) *(item) = (vec).items,                                           \
                                  *item##_end = (item) ? (item) + (vec).count : NULL;              \
         (item) != item##_end; (item)++)

/**
 * How many items at the front satisfy `test`, in which `item` points at one. It is a binary search,
 * so those that do must all come first.
 */
#define VEC_COUNT_LEADING(item, vec, test)                                                         \
    __extension__({                                                                                \
        size_t low_ = 0, high_ = (vec).count;                                                      \
        while (low_ < high_) {                                                                     \
            size_t middle_ = low_ + (high_ - low_) / 2;                                            \
            const __typeof__(*(vec).items) *(item) = &(vec).items[middle_];                        \
            if (test) {                                                                            \
                low_ = middle_ + 1;                                                                \
            } else {                                                                               \
                high_ = middle_;                                                                   \
            }                                                                                      \
        }                                                                                          \
        low_;                                                                                      \
    })

#define VEC_LAST(vec) (&(vec).items[(vec).count - 1])
#define VEC_SORT(vec, compare) vec_sort((vec).items, (vec).count, sizeof *(vec).items, compare)

/** Sorts, and keeps one of each run of items that compare equal. */
#define VEC_SORT_UNIQUE(vec, compare)                                                              \
    ((vec).count = vec_sort_unique((vec).items, (vec).count, sizeof *(vec).items, compare))

/** Orders two numbers as a comparison function must. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/** Serves VEC_PUSH. */
__attribute__((returns_nonnull)) static inline void *
vec_make_room(Arena *arena, void *items, size_t count, size_t *capacity, size_t item_size) {
    if (items && count < *capacity) {
        return items;
    }
    size_t size = *capacity * item_size;
    *capacity = *capacity ? *capacity * 2 : 4;
    return arena_grow(arena, items, size, *capacity * item_size);
}

/** Serves VEC_SORT: qsort, which an empty vector's NULL must not reach. */
void vec_sort(void *items, size_t count, size_t item_size,
              int (*compare)(const void *, const void *));

/** Serves VEC_SORT_UNIQUE; returns the new count. */
size_t vec_sort_unique(void *items, size_t count, size_t item_size,
                       int (*compare)(const void *, const void *));

/** Tunes the heap for a run of a few milliseconds. It changes nothing but time and memory. */
void heap_prepare(void);
