#include "trace/read/window.h"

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
