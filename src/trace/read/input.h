/** The bytes of a file that may be gzip, as a stream, and a window that slides over a stream. */
#pragma once

#include "base/error.h"

typedef enum {
    SOURCE_WHOLE,
    SOURCE_UNREADABLE,
    SOURCE_CUT_SHORT, ///< The gzip data ends early.
    SOURCE_DAMAGED,   ///< The gzip data is wrong, or fails its checksum.
    SOURCE_OVERLONG,  ///< Something else follows the gzip data.
} SourceEnd;

typedef struct Source {
    /** Gives at least one byte, or else none ever again, and then `end` says why. */
    size_t (*read)(struct Source *source, char *bytes, size_t room);
    SourceEnd end;
    int error_number; ///< For SOURCE_UNREADABLE.
} Source;

typedef struct Input Input;

/** Opens a file, or standard input for "-". Its first bytes tell if it is gzip. NULL on failure. */
Input *input_open(const char *path, Error *error);

Source *input_source(Input *input);

/** Does nothing if the input is NULL. */
void input_close(Input **input);
#define AUTO_INPUT CLEANUP(input_close) Input

enum {
    /** The most that a window holds, which bounds the memory whatever the stream is. */
    WIDEST_WINDOW = 4 << 20,
    /** So many NULs follow `end`, so that scans stop there without counting, a vector at a time. */
    WINDOW_PADDING = 32,
};

/**
 * The part of a stream that is in memory: from what is being read up to what has arrived. Set
 * `arena` and `source`, leave the rest zero, and call window_extend.
 */
typedef struct {
    Arena *arena;
    Source *source;
    void (*progress)(size_t bytes); ///< May be NULL.
    const char *at, *end;           ///< The reader moves `at`; what is before it may be dropped.
    bool has_ended;                 ///< The source has no more.
    char *bytes;
    size_t capacity;
    size_t total; ///< The offset of `end` in the stream.
} Window;

/**
 * Reads more, which moves `at` and `end`. It at least doubles what is held if it can, so that
 * starting over at `at` each time takes linear time. False if the stream ended or the window is
 * full.
 */
bool window_extend(Window *window);

/** The offset in the stream of a byte in the window. */
static inline size_t window_offset(const Window *window, const char *byte) {
    return window->total - (size_t)(window->end - byte);
}
