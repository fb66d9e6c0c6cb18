#include "base/edit.h"
#include "base/ranks.h"
#include "base/text.h"
#include "random.h"

#include <criterion/criterion.h>

Test(text, find_agrees_with_memmem) {
    uint64_t seed = 2;
    for (int round = 0; round < 3000; round++) {
        AUTO_ARENA arena = {0};
        size_t len = 1 + random_below(&seed, 90), needle_len = 1 + random_below(&seed, 5);
        char *bytes = arena_reserve(&arena, needle_len + len);
        for (size_t i = 0; i < needle_len + len; i++) {
            bytes[i] = (char)('a' + random_below(&seed, 3));
        }
        Str text = {bytes + needle_len, len};
        size_t from = random_below(&seed, (uint32_t)len);
        const char *expected = memmem(text.data + from, len - from, bytes, needle_len);
        cr_assert_eq(str_find(text, from, (Str){bytes, needle_len}),
                     expected ? (size_t)(expected - text.data) : NOT_FOUND);
    }
}

Test(text, lines_end_as_in_python) {
    Str text = str("a\nb\r\nc\rd");
    cr_assert_eq(text_line_of(text, 2), 2);
    cr_assert_eq(text_line_of(text, 4), 2);
    cr_assert_eq(text_line_of(text, 5), 3);
    cr_assert_eq(text_line_of(text, 7), 4);
    cr_assert_str_eq(text_line_ending(text), "\r");
}

Test(text, printable_escapes_controls_and_broken_bytes) {
    AUTO_ARENA arena = {0};
    cr_assert_str_eq(text_printable(&arena, str("\xc3\xa9\x1b\xc2\x9b\xff\t"), "\t"),
                     "\xc3\xa9\\x1b\\xc2\\x9b\\xff\t");
}

Test(edits, keep_their_order_at_one_place_and_invert) {
    AUTO_ARENA arena = {0};
    EditList edits = {0};
    edit_list_replace(&arena, &edits, (Span){2, 4}, str("X"));
    edit_list_insert(&arena, &edits, 2, "1");
    edit_list_insert(&arena, &edits, 2, "2");
    cr_assert_null(edit_list_sort(&edits));
    Str result = edit_list_apply(&arena, edits, str("abcde"));
    cr_assert_str_eq(result.data, "ab12Xe");
    EditList inverse = edit_list_invert(&arena, edits, str("abcde"));
    cr_assert_str_eq(edit_list_apply(&arena, inverse, result).data, "abcde");
    edit_list_insert(&arena, &edits, 3, "inside");
    cr_assert_not_null(edit_list_sort(&edits));
}

Test(ranks, are_read_as_sets) {
    AUTO_ARENA arena = {0};
    Ranks ranks;
    Error error;
    cr_assert(ranks_parse(&arena, "5, 0,3-4,4", &ranks, &error));
    cr_assert_str_eq(ranks_format(&arena, ranks), "0,3-5");
    cr_assert_str_eq(ranks_to_python(&arena, ranks), "(0, 3, 4, 5)");
    const char *bad[] = {"", ",", "1,", "-1", "3-1", "a", "0,all", "0-99999999"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        cr_assert_not(ranks_parse(&arena, bad[i], &ranks, &error), "%s", bad[i]);
    }
}
