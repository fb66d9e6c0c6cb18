#include "base/edit.h"
#include "random.h"

#include <criterion/criterion.h>

static Str random_text(Arena *arena, uint64_t *seed, uint32_t len) {
    Buffer text = {.arena = arena};
    while (text.len < len) {
        buffer_add_char(&text, (char)('a' + random_below(seed, 2)));
    }
    return buffer_str(&text);
}

static void require_every_place(Offsets found, Str text, Str needle) {
    size_t next = 0;
    for (size_t at = 0; at + needle.len <= text.len; at++) {
        if (memcmp(text.data + at, needle.data, needle.len) == 0) {
            cr_assert(next < found.count && found.items[next] == at, "%zu is missing", at);
            next++;
        }
    }
    cr_assert_eq(found.count, next);
}

// The texts are long enough for each of str_find's ways to search.
Test(occurrences, stay_right_through_edits) {
    uint64_t seed = 1;
    for (int round = 0; round < 100; round++) {
        AUTO_ARENA arena = {0};
        Occurrences occurrences = {0};
        Str needle = random_text(&arena, &seed, 1 + random_below(&seed, 9));
        Str text = random_text(&arena, &seed, random_below(&seed, 1000));
        for (int step = 0; step < 20; step++) {
            if (random_below(&seed, 2)) {
                require_every_place(occurrences_of(&occurrences, text, needle), text, needle);
            }
            Span span = {.start = random_below(&seed, (uint32_t)text.len + 1)};
            span.end = span.start + random_below(&seed, (uint32_t)(text.len - span.start) / 8 + 1);
            EditList edits = {0};
            edit_list_replace(&arena, &edits, span,
                              random_text(&arena, &seed, random_below(&seed, 20)));
            occurrences_note_edit(&occurrences, span.start, text.len - span.end);
            text = edit_list_apply(&arena, edits, text);
        }
        occurrences_free(&occurrences);
    }
}
