#include "base/ranks.h"

enum { MOST_RANKS = 65536 };

bool ranks_parse(Arena *arena, const char *text, Ranks *ranks, Error *error) {
    Str rest = str_trim(str(text));
    *ranks = (Ranks){.all = str_is(rest, "all")};
    if (ranks->all) {
        return true;
    }
    bool valid = rest.len && !str_ends(rest, ",");
    while (valid && rest.len) {
        Str item = str_trim(str_cut(&rest, ','));
        int64_t first = 0;
        valid = str_take_number(&item, &first);
        int64_t last = first;
        valid = valid && (!str_take(&item, "-") || str_take_number(&item, &last));
        valid = valid && !item.len && first <= last;
        if (valid && last - first + (int64_t)ranks->numbers.count >= MOST_RANKS) {
            return FAIL(error, "use `all`", "more than %d ranks", MOST_RANKS);
        }
        for (int64_t rank = first; valid && rank <= last; rank++) {
            VEC_PUSH(arena, ranks->numbers, rank);
        }
    }
    ranks_normalize(ranks);
    return valid ||
           FAIL(error, "write ranks as 0, as 0,3-5 or as all", "'%s' is not a list of ranks", text);
}

static int compare_ranks(const void *a, const void *b) {
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

void ranks_normalize(Ranks *ranks) {
    VEC_SORT_UNIQUE(ranks->numbers, compare_ranks);
}

bool ranks_equal(Ranks a, Ranks b) {
    return a.all == b.all &&
           str_equal((Str){(const char *)a.numbers.items, a.numbers.count * sizeof(int64_t)},
                     (Str){(const char *)b.numbers.items, b.numbers.count * sizeof(int64_t)});
}

const char *ranks_format(Arena *arena, Ranks ranks) {
    Buffer text = {.arena = arena};
    const int64_t *numbers = ranks.numbers.items;
    for (size_t first = 0, last; first < ranks.numbers.count; first = last + 1) {
        last = first;
        while (last + 1 < ranks.numbers.count && numbers[last + 1] == numbers[last] + 1) {
            last++;
        }
        buffer_format(&text, "%s%lld", first ? "," : "", (long long)numbers[first]);
        if (last > first) {
            buffer_format(&text, "-%lld", (long long)numbers[last]);
        }
    }
    return ranks.all ? "all" : buffer_str(&text).data;
}

const char *ranks_to_python(Arena *arena, Ranks ranks) {
    Buffer text = {.arena = arena};
    VEC_EACH (rank, ranks.numbers) {
        buffer_format(&text, "%s%lld", text.len ? ", " : "(", (long long)*rank);
    }
    buffer_add(&text, str(ranks.numbers.count == 1 ? ",)" : ")"));
    return ranks.all ? "None" : buffer_str(&text).data;
}
