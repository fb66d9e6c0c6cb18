#include "base/lcs.h"
#include "random.h"

#include <criterion/criterion.h>

enum { LONGEST = 40 };

static size_t length_by_table(Sequence a, Sequence b) {
    size_t table[LONGEST + 1][LONGEST + 1] = {0};
    for (size_t i = 1; i <= a.count; i++) {
        for (size_t j = 1; j <= b.count; j++) {
            size_t skip = table[i - 1][j] > table[i][j - 1] ? table[i - 1][j] : table[i][j - 1];
            table[i][j] = a.items[i - 1] == b.items[j - 1] ? table[i - 1][j - 1] + 1 : skip;
        }
    }
    return table[a.count][b.count];
}

static Sequence random_sequence(Arena *arena, uint64_t *seed, uint32_t alphabet) {
    Sequence sequence = {0};
    for (uint32_t left = random_below(seed, LONGEST + 1); left; left--) {
        VEC_PUSH(arena, sequence, random_below(seed, alphabet));
    }
    return sequence;
}

Test(lcs, is_common_ordered_and_as_long_as_the_full_table_says) {
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 3000; round++) {
        AUTO_ARENA arena = {0};
        Sequence a = random_sequence(&arena, &seed, 2 + round % 9);
        Sequence b = random_sequence(&arena, &seed, 2 + round % 7);
        const size_t *partners = lcs_align(&arena, a, b);
        size_t length = 0, next = 0;
        bool valid = true;
        for (size_t i = 0; i < a.count; i++) {
            if (partners[i] != NOT_FOUND) {
                valid = valid && partners[i] >= next && partners[i] < b.count &&
                        a.items[i] == b.items[partners[i]];
                next = partners[i] + 1;
                length++;
            }
        }
        cr_assert(valid && length == length_by_table(a, b), "round %u", round);
    }
}
