// An arena is a doubly linked list of blocks from malloc. Small allocations are cut from a shared
// block, one after the other. A large one has a block of its own, so that arena_grow can realloc
// it. The size alone tells which kind an allocation is.
#include "base/arena.h"

#include <assert.h>
#include <malloc.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// Under a sanitizer every allocation has a block of its own, so that overruns are caught.
#ifdef SANITIZED
enum { LARGEST_SHARED = 0 };
#else
enum { LARGEST_SHARED = 8 * 1024 };
#endif
enum { SHARED_BLOCK_SIZE = 64 * 1024 };

typedef struct ArenaBlock {
    struct ArenaBlock *next, *previous;
    alignas(max_align_t) char data[];
} ArenaBlock;

void *allocated(void *pointer) {
    if (!pointer) {
        fputs("patch-executor: error: out of memory\n", stderr);
        _Exit(1);
    }
    return pointer;
}

/** Makes the neighbours of a new or moved block point at it. */
static void *link_block(Arena *arena, ArenaBlock *block) {
    if (block->previous) {
        block->previous->next = block;
    } else {
        arena->blocks = block;
    }
    if (block->next) {
        block->next->previous = block;
    }
    return block->data;
}

static void *prepend_block(Arena *arena, ArenaBlock *block) {
    block->previous = NULL;
    block->next = arena->blocks;
    return link_block(arena, block);
}

static void *add_block(Arena *arena, size_t size) {
    return prepend_block(arena, allocated(malloc(sizeof(ArenaBlock) + size)));
}

void *arena_reserve(Arena *arena, size_t size) {
    if (size > LARGEST_SHARED || size == 0) {
        return add_block(arena, size);
    }
    size = (size + alignof(void *) - 1) & ~(alignof(void *) - 1);
    if (size > arena->left) {
        arena->next = add_block(arena, SHARED_BLOCK_SIZE);
        arena->left = SHARED_BLOCK_SIZE;
    }
    void *data = arena->next;
    arena->next += size;
    arena->left -= size;
    return data;
}

void *arena_alloc(Arena *arena, size_t size) {
    return memset(arena_reserve(arena, size), 0, size);
}

void *arena_grow(Arena *arena, void *data, size_t size, size_t new_size) {
    assert(new_size >= size && (data || size == 0));
    if (size > LARGEST_SHARED) {
        ArenaBlock *block = (ArenaBlock *)((char *)data - offsetof(ArenaBlock, data));
        return link_block(arena, allocated(realloc(block, sizeof *block + new_size)));
    }
    void *grown = arena_reserve(arena, new_size);
    if (data) {
        memcpy(grown, data, size);
    }
    return grown;
}

void arena_free(Arena *arena) {
    for (ArenaBlock *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (Arena){0};
}

void arena_adopt(Arena *arena, Arena *other) {
    for (ArenaBlock *block = other->blocks, *next; block; block = next) {
        next = block->next;
        prepend_block(arena, block);
    }
    *other = (Arena){0};
}

void vec_sort(void *items, size_t count, size_t item_size,
              int (*compare)(const void *, const void *)) {
    if (count > 1) {
        qsort(items, count, item_size, compare);
    }
}

size_t vec_sort_unique(void *items, size_t count, size_t item_size,
                       int (*compare)(const void *, const void *)) {
    vec_sort(items, count, item_size, compare);
    char *bytes = items;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || compare(bytes + (kept - 1) * item_size, bytes + i * item_size) != 0) {
            memmove(bytes + kept * item_size, bytes + i * item_size, item_size);
            kept++;
        }
    }
    return kept;
}

// A run touches some hundreds of new pages, and a fault for each is a large part of its time. So
// the heap keeps what is freed, holds the copies of an ordinary file too, and goes on in a huge
// page, which takes a single fault. Where the kernel gives none, it has small pages as usual.

void heap_prepare(void) {
#if defined(__GLIBC__) && !defined(SANITIZED)
    enum { HUGE_PAGE = 2 << 20, ROOM = 2 * HUGE_PAGE, LARGEST_IN_HEAP = ROOM + (64 << 10) };
    mallopt(M_MMAP_THRESHOLD, LARGEST_IN_HEAP);
    mallopt(M_TRIM_THRESHOLD, 2 * ROOM);
    // Any such room holds one whole, aligned huge page.
    static char *volatile room; // Never freed.
    room = malloc(ROOM);
    if (!room) {
        return;
    }
    size_t lead = HUGE_PAGE - (uintptr_t)room % HUGE_PAGE;
    if (madvise(room + lead, HUGE_PAGE, MADV_HUGEPAGE) != 0) {
        lead = 1;
    }
    // What lies before the page stays taken, and is never touched, so it costs no memory.
    char *shrunk = realloc(room, lead);
    room = shrunk ? shrunk : room;
#endif
}
