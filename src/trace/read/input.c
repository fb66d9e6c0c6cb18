/**
 * Bytes reach the JSON scanner through a chain of sources:
 *
 *   file -> zlib, if it is gzip -> a ring of blocks, filled by a second thread -> the window
 */
#include "trace/read/input.h"

#include "base/parallel.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

// Reading ahead, so that inflating and scanning overlap. A thread fills a ring of blocks, and the
// reader empties them in the same order. A block belongs to the reader from when `filled` counts it
// until `emptied` does. An empty block marks the end.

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

/** A source with the bytes of `slow`, whose reads must not block; NULL if no thread can be had. */
static Source *ahead_start(Source *slow) {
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

static void ahead_stop(Source *source) {
    Ahead *ahead = (Ahead *)source;
    pthread_mutex_lock(&ahead->lock);
    ahead->is_stopped = true;
    pthread_mutex_unlock(&ahead->lock);
    pthread_cond_signal(&ahead->changed);
    pthread_join(ahead->thread, NULL);
    ahead_free(ahead);
}

// The file. zlib's gzread is of no use here: it ignores what follows the gzip data, and that is
// just what two writers on one path leave.

#define GZIP_MAGIC "\x1f\x8b"

enum { CHUNK_SIZE = 64 << 10, GZIP_ONLY = 16 };

struct Input {
    Source source; ///< First, so that a pointer to it is a pointer to the whole.
    Source *ahead; ///< If not NULL, it reads `source` on another thread.
    int fd;
    bool is_in_member; ///< A gzip file is one or more members, each with its own checksum.
    z_stream inflater;
    Str unread; ///< A part of `chunk`.
    char chunk[CHUNK_SIZE];
};

/** Returns 0 at the end of the file, and on failure. */
static size_t read_file(Input *input, char *bytes, size_t room) {
    ssize_t got;
    do {
        got = read(input->fd, bytes, room);
    } while (got < 0 && errno == EINTR);
    if (got < 0) {
        input->source.end = SOURCE_UNREADABLE;
        input->source.error_number = errno;
        return 0;
    }
    return (size_t)got;
}

/** Reads until at least `least` bytes are unread. False if the file ends first. */
static bool have_unread(Input *input, size_t least) {
    while (input->unread.len < least) {
        size_t kept = input->unread.len;
        memmove(input->chunk, input->unread.data, kept);
        size_t got = read_file(input, input->chunk + kept, CHUNK_SIZE - kept);
        input->unread = (Str){input->chunk, kept + got};
        if (!got) {
            return false;
        }
    }
    return true;
}

static bool is_at_gzip(Input *input) {
    return have_unread(input, strlen(GZIP_MAGIC)) && str_starts(input->unread, GZIP_MAGIC);
}

static size_t read_plain(Source *source, char *bytes, size_t room) {
    Input *input = (Input *)source;
    if (!input->unread.len) {
        return read_file(input, bytes, room);
    }
    size_t len = input->unread.len < room ? input->unread.len : room;
    memcpy(bytes, input->unread.data, len);
    input->unread = str_from(input->unread, len);
    return len;
}

/** Inflates some of what is unread, and returns how many bytes that gave. */
static size_t inflate_some(Input *input, char *bytes, size_t room) {
    z_stream *inflater = &input->inflater;
    inflater->next_in = (Bytef *)input->unread.data;
    inflater->avail_in = (uInt)input->unread.len;
    inflater->next_out = (Bytef *)bytes;
    inflater->avail_out = (uInt)room;
    int code = inflate(inflater, Z_NO_FLUSH);
    input->unread = (Str){(const char *)inflater->next_in, inflater->avail_in};
    if (code == Z_STREAM_END) {
        input->is_in_member = false;
    } else if (code != Z_OK && code != Z_BUF_ERROR) {
        input->source.end = SOURCE_DAMAGED;
    }
    return room - inflater->avail_out;
}

static size_t read_gzip(Source *source, char *bytes, size_t room) {
    Input *input = (Input *)source;
    size_t len = 0;
    while (!len && source->end == SOURCE_WHOLE) {
        if (!input->is_in_member) {
            if (!is_at_gzip(input)) {
                source->end = input->unread.len ? SOURCE_OVERLONG : source->end;
                break;
            }
            inflateReset(&input->inflater);
            input->is_in_member = true;
        }
        // Even without more input, the inflater may still hold output.
        bool has_more = have_unread(input, 1);
        len = inflate_some(input, bytes, room);
        if (!len && !has_more && input->is_in_member && source->end == SOURCE_WHOLE) {
            source->end = SOURCE_CUT_SHORT;
        }
    }
    return len;
}

/** Only a regular file is sure never to block a thread, and a small one is not worth it. */
static bool is_worth_a_thread(int fd) {
    struct stat file;
    return fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_size > CHUNK_SIZE &&
           core_count() > 1;
}

Input *input_open(const char *path, Error *error) {
    int fd = same(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        error_from_errno(error, "read the file", path);
        return NULL;
    }
    Input *input = allocated(calloc(1, sizeof *input));
    input->fd = fd;
    input->unread.data = input->chunk;
    input->source.read = read_plain;
    if (is_at_gzip(input)) {
        input->source.read = read_gzip;
        allocated(inflateInit2(&input->inflater, MAX_WBITS + GZIP_ONLY) == Z_OK ? input : NULL);
        input->ahead = is_worth_a_thread(fd) ? ahead_start(&input->source) : NULL;
    }
    return input;
}

Source *input_source(Input *input) {
    return input->ahead ? input->ahead : &input->source;
}

void input_close(Input **input) {
    if (!*input) {
        return;
    }
    if ((*input)->ahead) {
        ahead_stop((*input)->ahead);
    }
    inflateEnd(&(*input)->inflater);
    close((*input)->fd);
    free(*input);
}

// The window.

// Small enough to stay in the processor's cache between being filled and being scanned.
enum { FIRST_CAPACITY = 128 << 10 };

/** Moves what is held to the front, of a larger buffer if it fills over half of this one. */
static void make_room(Window *window, size_t held) {
    if (!window->bytes || (held > window->capacity / 2 && window->capacity < WIDEST_WINDOW)) {
        window->capacity = window->bytes ? window->capacity * 2 : FIRST_CAPACITY;
        window->bytes = arena_reserve(window->arena, window->capacity + WINDOW_PADDING);
    }
    if (held) {
        memmove(window->bytes, window->at, held);
    }
}

bool window_extend(Window *window) {
    size_t held = window->bytes ? (size_t)(window->end - window->at) : 0;
    if (window->has_ended || held == WIDEST_WINDOW) {
        return false;
    }
    make_room(window, held);
    size_t len = held;
    while (!window->has_ended && len <= 2 * held && len < window->capacity) {
        size_t got =
            window->source->read(window->source, window->bytes + len, window->capacity - len);
        window->has_ended = got == 0;
        len += got;
    }
    memset(window->bytes + len, 0, WINDOW_PADDING);
    window->at = window->bytes;
    window->end = window->bytes + len;
    window->total += len - held;
    if (window->progress) {
        window->progress(len - held);
    }
    return len > held;
}
