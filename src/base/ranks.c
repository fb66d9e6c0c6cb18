#include "base/ranks.h"

enum { MOST_RANKS = 65536 };

/** Reads `3` or `3-5`. */
static bool read_range(Str text, int64_t *first, int64_t *last) {
    if (!str_take_number(&text, first)) {
        return false;
    }
    *last = *first;
    if (str_take(&text, "-") && !str_take_number(&text, last)) {
        return false;
    }
    return text.len == 0 && *first <= *last;
}

static bool fail_syntax(const char *text, Error *error) {
    return FAIL(error, "write ranks as 0, as 0,3-5 or as all", "'%s' is not a list of ranks", text);
}

bool ranks_parse(Arena *arena, const char *text, Ranks *ranks, Error *error) {
    Str rest = str_trim(str(text));
    *ranks = (Ranks){.all = str_is(rest, "all")};
    if (ranks->all) {
        return true;
    }
    if (!rest.len || str_ends(rest, ",")) {
        return fail_syntax(text, error);
    }
    while (rest.len) {
        int64_t first, last;
        if (!read_range(str_trim(str_cut(&rest, ',')), &first, &last)) {
            return fail_syntax(text, error);
        }
        if (last - first + (int64_t)ranks->numbers.count >= MOST_RANKS) {
            return FAIL(error, "use `all`", "more than %d ranks", MOST_RANKS);
        }
        for (int64_t rank = first; rank <= last; rank++) {
            VEC_PUSH(arena, ranks->numbers, rank);
        }
    }
    ranks_normalize(ranks);
    return true;
}

static int compare_ranks(const void *a, const void *b) {
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

void ranks_normalize(Ranks *ranks) {
    VEC_SORT_UNIQUE(ranks->numbers, compare_ranks);
}

bool ranks_equal(Ranks a, Ranks b) {
    if (a.all != b.all || a.numbers.count != b.numbers.count) {
        return false;
    }
    for (size_t i = 0; i < a.numbers.count; i++) {
        if (a.numbers.items[i] != b.numbers.items[i]) {
            return false;
        }
    }
    return true;
}

const char *ranks_format(Arena *arena, Ranks ranks) {
    if (ranks.all) {
        return "all";
    }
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
    return buffer_str(&text).data;
}

const char *ranks_to_python(Arena *arena, Ranks ranks) {
    if (ranks.all) {
        return "None";
    }
    Buffer text = {.arena = arena};
    VEC_EACH (rank, ranks.numbers) {
        buffer_format(&text, "%s%lld", text.len ? ", " : "(", (long long)*rank);
    }
    buffer_add(&text, str(ranks.numbers.count == 1 ? ",)" : ")"));
    return buffer_str(&text).data;
}
