// Each search remembers how much of the text's head and tail no edit has touched since. When its
// needle is asked for again, the offsets in the head are kept, those in the tail are shifted, and
// only what lies between is searched. A new needle is the case of an empty head and tail.
#include "base/occurrences.h"

#include <assert.h>

typedef struct Search {
    Offsets found;
    size_t text_len; ///< Of the text that `found` is about.
    size_t head, tail;
    bool is_current;
} Search;

static void search_again(Occurrences *occurrences, Search *search, Str text, Str needle) {
    assert(search->head + search->tail <= text.len);
    Offsets found = {0};
    VEC_EACH (at, search->found) {
        if (*at + needle.len <= search->head) {
            VEC_PUSH(&occurrences->arena, found, *at);
        }
    }
    // All but one byte of an occurrence can lie in the head, or in the tail.
    size_t overlap = needle.len - 1;
    size_t start = search->head > overlap ? search->head - overlap : 0;
    Str before_tail = {text.data, text.len - (search->tail > overlap ? search->tail - overlap : 0)};
    occurrences->searched_bytes += before_tail.len - start;
    for (size_t at = start; (at = str_find(before_tail, at, needle)) != NOT_FOUND; at++) {
        VEC_PUSH(&occurrences->arena, found, at);
    }
    VEC_EACH (at, search->found) {
        size_t from_end = search->text_len - *at;
        if (from_end <= search->tail) {
            VEC_PUSH(&occurrences->arena, found, text.len - from_end);
        }
    }
    *search = (Search){.found = found,
                       .text_len = text.len,
                       .head = text.len,
                       .tail = text.len,
                       .is_current = true};
}

Offsets occurrences_of(Occurrences *occurrences, Str text, Str needle) {
    assert(needle.len > 0);
    size_t number = NOT_FOUND;
    for (Str prefix = needle; prefix.len && number == NOT_FOUND; prefix.len--) {
        number = map_find(&occurrences->needles, prefix);
    }
    if (number == NOT_FOUND) {
        occurrences->needles.arena = &occurrences->arena;
        number = map_add_copy(&occurrences->needles, needle);
        VEC_PUSH(&occurrences->arena, occurrences->searches, (Search){0});
    }
    assert(number < occurrences->searches.count);
    Search *search = &occurrences->searches.items[number];
    if (!search->is_current) {
        search_again(occurrences, search, text, occurrences->needles.keys.items[number]);
    }
    return search->found;
}

void occurrences_note_edit(Occurrences *occurrences, size_t head, size_t tail) {
    VEC_EACH (search, occurrences->searches) {
        search->head = head < search->head ? head : search->head;
        search->tail = tail < search->tail ? tail : search->tail;
        search->is_current = false;
    }
}

void occurrences_free(Occurrences *occurrences) {
    arena_free(&occurrences->arena);
    *occurrences = (Occurrences){0};
}
