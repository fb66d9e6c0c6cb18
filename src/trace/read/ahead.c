// The thread fills a ring of blocks, and the reader empties them in the same order. A block belongs
// to the reader from when `filled` counts it until `emptied` does. An empty block marks the end.
#include "trace/read/ahead.h"

#include <pthread.h>
#include <stdlib.h>

enum { BLOCK_SIZE = 128 << 10, BLOCK_COUNT = 6 };

typedef struct {
    size_t len;
    char bytes[BLOCK_SIZE];
} Block;

typedef struct {
    Source source; ///< First, so that a pointer to it is a pointer to the whole.
    Source *slow;
    pthread_t thread;
    pthread_mutex_t lock; ///< Guards the next three.
    size_t filled, emptied;
    bool is_stopped;
    pthread_cond_t changed;
    size_t taken; ///< The bytes that the reader has had of its block.
    Block blocks[BLOCK_COUNT];
} Ahead;

/** Waits for a free block. NULL if the reader has stopped. */
static Block *block_to_fill(Ahead *ahead) {
    pthread_mutex_lock(&ahead->lock);
    while (ahead->filled - ahead->emptied == BLOCK_COUNT && !ahead->is_stopped) {
        pthread_cond_wait(&ahead->changed, &ahead->lock);
    }
    Block *block = ahead->is_stopped ? NULL : &ahead->blocks[ahead->filled % BLOCK_COUNT];
    pthread_mutex_unlock(&ahead->lock);
    return block;
}

static const Block *block_to_empty(Ahead *ahead) {
    pthread_mutex_lock(&ahead->lock);
    while (ahead->filled == ahead->emptied) {
        pthread_cond_wait(&ahead->changed, &ahead->lock);
    }
    const Block *block = &ahead->blocks[ahead->emptied % BLOCK_COUNT];
    pthread_mutex_unlock(&ahead->lock);
    return block;
}

/** Passes a block to the other side, by adding one to `filled` or `emptied`. */
static void hand_over(Ahead *ahead, size_t *count) {
    pthread_mutex_lock(&ahead->lock);
    ++*count;
    pthread_mutex_unlock(&ahead->lock);
    pthread_cond_signal(&ahead->changed);
}

static void *fill_blocks(void *context) {
    Ahead *ahead = context;
    for (Block *block; (block = block_to_fill(ahead));) {
        size_t len = ahead->slow->read(ahead->slow, block->bytes, BLOCK_SIZE);
        block->len = len;
        hand_over(ahead, &ahead->filled);
        if (!len) {
            break;
        }
    }
    return NULL;
}

static size_t read_ahead(Source *source, char *bytes, size_t room) {
    Ahead *ahead = (Ahead *)source;
    const Block *block = block_to_empty(ahead);
    if (!block->len) {
        source->end = ahead->slow->end;
        source->error_number = ahead->slow->error_number;
        return 0;
    }
    size_t left = block->len - ahead->taken;
    size_t len = left < room ? left : room;
    memcpy(bytes, block->bytes + ahead->taken, len);
    ahead->taken += len;
    if (len == left) {
        ahead->taken = 0;
        hand_over(ahead, &ahead->emptied);
    }
    return len;
}

static void ahead_free(Ahead *ahead) {
    pthread_cond_destroy(&ahead->changed);
    pthread_mutex_destroy(&ahead->lock);
    free(ahead);
}

Source *ahead_start(Source *slow) {
    Ahead *ahead = allocated(calloc(1, sizeof *ahead));
    ahead->source.read = read_ahead;
    ahead->slow = slow;
    pthread_mutex_init(&ahead->lock, NULL);
    pthread_cond_init(&ahead->changed, NULL);
    if (pthread_create(&ahead->thread, NULL, fill_blocks, ahead) != 0) {
        ahead_free(ahead);
        return NULL;
    }
    return &ahead->source;
}

void ahead_stop(Source *source) {
    Ahead *ahead = (Ahead *)source;
    pthread_mutex_lock(&ahead->lock);
    ahead->is_stopped = true;
    pthread_mutex_unlock(&ahead->lock);
    pthread_cond_signal(&ahead->changed);
    pthread_join(ahead->thread, NULL);
    ahead_free(ahead);
}
