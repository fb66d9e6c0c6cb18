/*
 * Myers, "An O(ND) Difference Algorithm and Its Variations", section 4b.
 *
 * Lay `a` along x and `b` along y. A step right or down is a difference, and a diagonal step over
 * two equal items is free. The free steps of a shortest path from corner to corner are a longest
 * common subsequence. As in the paper, `d` counts differences and `k` is the diagonal x - y.
 *
 * find_middle searches from both corners until the paths meet, which they do by the time that each
 * has half of all the items as differences. align then solves the box on each side of that point.
 * Each of those has fewer differences than the whole, so the recursion ends.
 *
 * For a = A B C D and b = B X D, the partners of a's items are none, 0, none and 2.
 */
#include "base/lcs.h"

#include <assert.h>

typedef ptrdiff_t Index;

/** The items that occur on the other side too, and where each stood. */
typedef struct {
    Sequence items;
    VEC(size_t) origins;
} Side;

typedef struct {
    Side a, b;
    Index *forward, *backward; ///< The furthest point reached on each diagonal.
    size_t *partners;
} Alignment;

/** The parts of both sequences that are still to be aligned; the ends are not included. */
typedef struct {
    Index a_start, a_end, b_start, b_end;
} Box;

/** Whether the items at (x, y) are equal, counted from the corner at which the search began. */
static bool matches_at(const Alignment *alignment, Box box, Index x, Index y, bool backward) {
    const uint32_t *a = alignment->a.items.items, *b = alignment->b.items.items;
    if (backward) {
        return a[box.a_end - 1 - x] == b[box.b_end - 1 - y];
    }
    return a[box.a_start + x] == b[box.b_start + y];
}

/** Extends the furthest path on diagonal `k` by one difference and then by all that match. */
static Index extend(const Alignment *alignment, Box box, Index d, Index k, bool backward) {
    Index *furthest = backward ? alignment->backward : alignment->forward;
    bool down = k == -d || (k != d && furthest[k - 1] < furthest[k + 1]);
    Index x = down ? furthest[k + 1] : furthest[k - 1] + 1;
    while (x < box.a_end - box.a_start && x - k < box.b_end - box.b_start &&
           matches_at(alignment, box, x, x - k, backward)) {
        x++;
    }
    furthest[k] = x;
    return x;
}

/** Finds a point in the middle of a shortest path, by searching from both corners. */
static void find_middle(const Alignment *alignment, Box box, Index *x, Index *y) {
    Index n = box.a_end - box.a_start, m = box.b_end - box.b_start;
    bool odd = (n - m) % 2 != 0;
    alignment->forward[1] = alignment->backward[1] = 0;
    for (Index d = 0;; d++) {
        assert(d <= (n + m + 1) / 2);
        for (int backward = 0; backward <= 1; backward++) {
            const Index *other = backward ? alignment->forward : alignment->backward;
            Index other_d = backward ? d : d - 1;
            for (Index k = -d; k <= d; k += 2) {
                Index reached = extend(alignment, box, d, k, backward);
                Index other_k = n - m - k;
                // An odd number of differences is completed going forward, an even one backward.
                if (odd != backward && other_k >= -other_d && other_k <= other_d &&
                    reached + other[other_k] >= n) {
                    *x = backward ? box.a_end - reached : box.a_start + reached;
                    *y = backward ? box.b_end - (reached - k) : box.b_start + reached - k;
                    return;
                }
            }
        }
    }
}

static bool pair_up(Alignment *alignment, Index x, Index y) {
    if (alignment->a.items.items[x] != alignment->b.items.items[y]) {
        return false;
    }
    alignment->partners[alignment->a.origins.items[x]] = alignment->b.origins.items[y];
    return true;
}

static bool has_area(Box box) {
    return box.a_start < box.a_end && box.b_start < box.b_end;
}

static void align(Alignment *alignment, Box box) {
    while (has_area(box) && pair_up(alignment, box.a_start, box.b_start)) {
        box.a_start++;
        box.b_start++;
    }
    while (has_area(box) && pair_up(alignment, box.a_end - 1, box.b_end - 1)) {
        box.a_end--;
        box.b_end--;
    }
    if (has_area(box)) {
        Index x = 0, y = 0;
        find_middle(alignment, box, &x, &y);
        align(alignment,
              (Box){.a_start = box.a_start, .a_end = x, .b_start = box.b_start, .b_end = y});
        align(alignment, (Box){.a_start = x, .a_end = box.a_end, .b_start = y, .b_end = box.b_end});
    }
}

// Items that the other side lacks cannot be paired. Without them, thousands of edited lines cost
// no search at all.
static Side keep_shared(Arena *arena, Sequence items, Sequence other) {
    uint32_t largest = 0;
    VEC_EACH (item, other) {
        largest = *item > largest ? *item : largest;
    }
    bool *in_other = NEW_ARRAY(arena, bool, (size_t)largest + 1);
    VEC_EACH (item, other) {
        in_other[*item] = true;
    }
    Side side = {0};
    VEC_EACH (item, items) {
        if (*item <= largest && in_other[*item]) {
            VEC_PUSH(arena, side.items, *item);
            VEC_PUSH(arena, side.origins, (size_t)(item - items.items));
        }
    }
    return side;
}

size_t *lcs_align(Arena *arena, Sequence a, Sequence b) {
    AUTO_ARENA scratch = {0};
    Alignment alignment = {
        .a = keep_shared(&scratch, a, b),
        .b = keep_shared(&scratch, b, a),
        .partners = NEW_ARRAY(arena, size_t, a.count),
    };
    for (size_t i = 0; i < a.count; i++) {
        alignment.partners[i] = NOT_FOUND;
    }
    size_t n = alignment.a.items.count, m = alignment.b.items.count;
    // Diagonals are numbered from -reach to reach, so the pointers are to the arrays' middles.
    size_t reach = (n + m) / 2 + 2;
    alignment.forward = NEW_ARRAY(&scratch, Index, 2 * reach + 1) + reach;
    alignment.backward = NEW_ARRAY(&scratch, Index, 2 * reach + 1) + reach;
    align(&alignment, (Box){.a_end = (Index)n, .b_end = (Index)m});
    return alignment.partners;
}
