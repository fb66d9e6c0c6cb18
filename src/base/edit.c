/*
 * An edit's span is in the text before any edit of its list, so edits can be proposed in any order
 * and made together. Inverting a list gives the one that undoes it:
 *
 *     text      f(a)          edits     [0,1) -> "run"    [3,3) -> ", b"
 *     result    run(a, b)     inverse   [0,3) -> "f"      [5,8) -> ""
 */
#include "base/edit.h"

#include <assert.h>

void edit_list_replace(Arena *arena, EditList *edits, Span span, Str text) {
    assert(span.start <= span.end);
    Edit edit = {.span = span, .text = text, .serial = edits->count};
    VEC_PUSH(arena, *edits, edit);
}

void edit_list_insert(Arena *arena, EditList *edits, size_t offset, const char *text) {
    edit_list_replace(arena, edits, (Span){offset, offset}, str(text));
}

static int compare_edits(const void *left, const void *right) {
    const Edit *a = left, *b = right;
    if (a->span.start != b->span.start) {
        return COMPARE(a->span.start, b->span.start);
    }
    if (a->span.end != b->span.end) {
        return COMPARE(a->span.end, b->span.end);
    }
    return COMPARE(a->serial, b->serial);
}

const Edit *edit_list_sort(EditList *edits) {
    VEC_SORT(*edits, compare_edits);
    for (size_t i = 1; i < edits->count; i++) {
        if (edits->items[i].span.start < edits->items[i - 1].span.end) {
            return &edits->items[i];
        }
    }
    return NULL;
}

/** Whether the edits are sorted, do not overlap, and lie within a text of `len` bytes. */
static inline bool edits_fit(EditList edits, size_t len) {
    size_t end = 0;
    VEC_EACH (edit, edits) {
        if (edit->span.start < end) {
            return false;
        }
        end = edit->span.end;
    }
    return end <= len;
}

Str edit_list_apply(Arena *arena, EditList edits, Str text) {
    assert(edits_fit(edits, text.len));
    Buffer result = {.arena = arena};
    size_t most = text.len;
    VEC_EACH (edit, edits) {
        most += edit->text.len;
    }
    buffer_reserve(&result, most);
    size_t copied = 0;
    VEC_EACH (edit, edits) {
        buffer_add(&result, str_slice(text, (Span){copied, edit->span.start}));
        buffer_add(&result, edit->text);
        copied = edit->span.end;
    }
    buffer_add(&result, str_from(text, copied));
    return buffer_str(&result);
}

EditList edit_list_invert(Arena *arena, EditList edits, Str text) {
    assert(edits_fit(edits, text.len));
    EditList inverse = {0};
    size_t added = 0, removed = 0;
    VEC_EACH (edit, edits) {
        size_t start = edit->span.start + added - removed;
        Str old = str_slice(text, edit->span);
        edit_list_replace(arena, &inverse, (Span){start, start + edit->text.len}, old);
        added += edit->text.len;
        removed += old.len;
    }
    return inverse;
}

static ptrdiff_t growth_of(const Edit *edit) {
    return (ptrdiff_t)edit->text.len - (ptrdiff_t)(edit->span.end - edit->span.start);
}

/** Moves the unchanged bytes that follow edit `index`. */
static void move_kept(EditList edits, size_t index, Buffer *text, ptrdiff_t shift) {
    size_t start = edits.items[index].span.end;
    size_t end = index + 1 < edits.count ? edits.items[index + 1].span.start : text->len;
    memmove(text->data + start + shift, text->data + start, end - start);
}

void edit_list_apply_in_place(EditList edits, Buffer *text) {
    assert(edits_fit(edits, text->len));
    // The bytes between edits move by the growth of all edits before them. None is overwritten
    // before it has moved, because those that move left go first, in order, and then those that
    // move right, in reverse. The new texts fill the gaps last.
    ptrdiff_t shift = 0;
    for (size_t i = 0; i < edits.count; i++) {
        shift += growth_of(&edits.items[i]);
        if (shift < 0) {
            move_kept(edits, i, text, shift);
        }
    }
    size_t len = (size_t)((ptrdiff_t)text->len + shift);
    buffer_reserve(text, shift > 0 ? (size_t)shift : 0);
    for (size_t i = edits.count; i-- > 0;) {
        if (shift > 0) {
            move_kept(edits, i, text, shift);
        }
        shift -= growth_of(&edits.items[i]);
    }
    assert(shift == 0);
    VEC_EACH (edit, edits) {
        memcpy(text->data + edit->span.start + shift, edit->text.data, edit->text.len);
        shift += growth_of(edit);
    }
    text->len = len;
}

void edit_list_copy_texts(Arena *arena, EditList edits) {
    VEC_EACH (edit, edits) {
        edit->text.data = str_copy(arena, edit->text);
    }
}

// Each search remembers how much of the text's head and tail no edit has touched since. When its
// needle is asked for again, the offsets in the head are kept, those in the tail are shifted, and
// only what lies between is searched. A new needle is the case of an empty head and tail.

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
