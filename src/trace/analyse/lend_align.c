/**
 * Finds the kernels of a graph replay (the query) among those of a reference trace, so that each
 * can take the stack of its match. This is approximate string matching (Sellers, 1980): kernels
 * with equal keys match, in order, and the query may start and end anywhere in the reference.
 *
 *   reference   embed  norm  gemm  cast         norm  gemm  gemm  head
 *   query       embed  norm  gemm        fused  norm  gemm        head
 *   cost                           1     4                  1
 *
 * Skipping a reference kernel costs 1, and leaving one of the query unmatched costs 4. Here two
 * alignments cost the least, 6, since the query's second gemm fits either of two. A model repeats
 * itself, so such ties are common, and picking one would often give a wrong stack. A kernel gets a
 * match only if all the cheapest alignments agree on its call path. So `fused` and the second gemm
 * get none, and the other five get theirs.
 *
 * The table of edit distances is too large to keep, so there are two phases. find_ends keeps one
 * column, and finds the least cost and where alignments with that cost end. For each end,
 * trace_back fills a narrow band of the table again, and walks back along all its paths at once.
 */
#include "trace/analyse/lend_align.h"

/** An eager run often has many more kernels than a compiled one, so skipping is the cheaper. */
enum { SKIP_COST = 1, UNMATCHED_COST = 4, UNREACHABLE = UINT32_MAX / 2 };

/** With a larger table, at a byte for each cell, nothing is matched. */
enum { MOST_CELLS = 1 << 28 };

/** A cell's bits: each move that reaches it at its least cost, and a mark for the traceback. */
enum { FROM_MATCH = 1, FROM_UNMATCHED = 2, FROM_SKIP = 4, ON_A_PATH = 8 };

/** Where a cheapest alignment ends. */
typedef struct {
    const Pass *pass;
    size_t end; ///< The index just past the last reference kernel that it covers.
} End;

typedef struct {
    Arena *arena;
    Sequence query;
    uint32_t cost;                   ///< The least so far; at first, the most that is accepted.
    VEC(End) ends;                   ///< Of the alignments with that cost.
    const ReferenceKernel **matches; ///< This and the next are indexed like the query.
    bool *is_ambiguous;
} Search;

static uint32_t least(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

/** Adds the ends in this pass that cost `search->cost`, or starts anew if some cost less. */
static void find_ends(Search *search, const Pass *pass) {
    AUTO_ARENA scratch = {0};
    size_t count = search->query.count;
    // One column of the table: the least cost of aligning the query's first i kernels up to `at`.
    // costs[0] stays 0, since an alignment may start anywhere.
    uint32_t *costs = NEW_ARRAY(&scratch, uint32_t, count + 1);
    for (size_t i = 0; i <= count; i++) {
        costs[i] = (uint32_t)i * UNMATCHED_COST;
    }
    // Beyond `live`, all costs are too high. It grows by at most one a column (Ukkonen, 1985).
    size_t live = count;
    for (size_t at = 0; at < pass->count; at++) {
        uint32_t diagonal = 0, key = pass->items[at].key;
        live += live < count;
        for (size_t i = 1; i <= live; i++) {
            uint32_t cost = least(costs[i] + SKIP_COST, costs[i - 1] + UNMATCHED_COST);
            cost = search->query.items[i - 1] == key ? least(cost, diagonal) : cost;
            diagonal = costs[i];
            costs[i] = cost;
        }
        while (costs[live] > search->cost) {
            live--;
        }
        if (live == count) {
            search->ends.count = costs[count] < search->cost ? 0 : search->ends.count;
            search->cost = costs[count];
            VEC_PUSH(search->arena, search->ends, (End){.pass = pass, .end = at + 1});
        }
    }
}

/**
 * The part of the table that a cheapest alignment with one end can cross: its cost bounds how far
 * it strays from the end's diagonal. Row i stands for the query's first i kernels, and a column for
 * a diagonal. So a match goes down, an unmatched kernel down and to the left, and a skip right.
 */
typedef struct {
    End end;
    size_t rows, width;
    size_t last_column; ///< Where the alignments end, in the last row.
    uint8_t *moves;     ///< Each cell's bits, row by row.
} Band;

/** How many reference kernels a cell has consumed. At the band's edge it may be out of range. */
static ptrdiff_t reference_prefix(const Band *band, size_t row, size_t column) {
    return (ptrdiff_t)(band->end.end + row + column) -
           (ptrdiff_t)(band->rows - 1 + band->last_column);
}

/** `costs` is one row, overwritten from the left: from `column` on, it is still the row above. */
static void fill_band(const Search *search, Band *band, Arena *scratch) {
    uint32_t *costs = NEW_ARRAY(scratch, uint32_t, band->width + 1);
    costs[band->width] = UNREACHABLE;
    for (size_t row = 0; row < band->rows; row++) {
        for (size_t column = 0; column < band->width; column++) {
            ptrdiff_t prefix = reference_prefix(band, row, column);
            if (prefix < 0 || prefix > (ptrdiff_t)band->end.end) {
                costs[column] = UNREACHABLE;
            } else if (row > 0) { // The first row stays 0, as an alignment may start anywhere.
                bool is_alike = prefix > 0 && band->end.pass->items[prefix - 1].key ==
                                                  search->query.items[row - 1];
                uint32_t matched = is_alike ? costs[column] : UNREACHABLE;
                uint32_t unmatched = costs[column + 1] + UNMATCHED_COST;
                uint32_t skipped = column > 0 ? costs[column - 1] + SKIP_COST : UNREACHABLE;
                uint32_t cost = least(matched, least(unmatched, skipped));
                costs[column] = cost;
                band->moves[row * band->width + column] = (cost == matched ? FROM_MATCH : 0) |
                                                          (cost == unmatched ? FROM_UNMATCHED : 0) |
                                                          (cost == skipped ? FROM_SKIP : 0);
            }
        }
    }
}

/** Two matches with one call path, as in two of the server's steps, do not disagree. */
static void record_match(Search *search, size_t index, const ReferenceKernel *kernel) {
    const ReferenceKernel **match = &search->matches[index];
    if (!*match) {
        *match = kernel;
    } else if ((*match)->info->call_path != kernel->info->call_path) {
        search->is_ambiguous[index] = true;
    }
}

/** Follows every cheapest alignment back from `end`. False if that would take too much memory. */
static bool trace_back(Search *search, End end) {
    AUTO_ARENA scratch = {0};
    size_t most_skips = search->cost / SKIP_COST, most_unmatched = search->cost / UNMATCHED_COST;
    Band band = {
        .end = end,
        .rows = search->query.count + 1,
        .width = most_skips + 1 + most_unmatched,
        .last_column = most_skips,
    };
    if (band.rows * band.width > MOST_CELLS) {
        return false;
    }
    band.moves = NEW_ARRAY(&scratch, uint8_t, band.rows * band.width);
    fill_band(search, &band, &scratch);
    band.moves[(band.rows - 1) * band.width + band.last_column] |= ON_A_PATH;
    for (size_t row = band.rows - 1; row > 0; row--) {
        uint8_t *moves = &band.moves[row * band.width], *above = moves - band.width;
        for (size_t column = band.width; column-- > 0;) {
            if (!(moves[column] & ON_A_PATH)) {
                continue;
            }
            if (moves[column] & FROM_MATCH) {
                record_match(search, row - 1,
                             &end.pass->items[reference_prefix(&band, row, column) - 1]);
                above[column] |= ON_A_PATH;
            }
            if (moves[column] & FROM_UNMATCHED) {
                search->is_ambiguous[row - 1] = true;
                above[column + 1] |= ON_A_PATH;
            }
            if (moves[column] & FROM_SKIP) {
                moves[column - 1] |= ON_A_PATH;
            }
        }
    }
    return true;
}

Alignment align_to_reference(Arena *arena, Sequence query, Passes passes, bool must_be_exact) {
    Search search = {
        .arena = arena,
        .query = query,
        .matches = NEW_ARRAY(arena, const ReferenceKernel *, query.count),
        .is_ambiguous = NEW_ARRAY(arena, bool, query.count),
    };
    // Looking for an exact match is much faster, so that goes first, with a cost of 0.
    VEC_EACH (pass, passes) {
        find_ends(&search, pass);
    }
    if (search.ends.count == 0 && !must_be_exact) {
        search.cost = (uint32_t)query.count * UNMATCHED_COST / 2; // So at least half are matched.
        VEC_EACH (pass, passes) {
            find_ends(&search, pass);
        }
    }
    bool is_complete = true;
    VEC_EACH (end, search.ends) {
        is_complete = is_complete && trace_back(&search, *end);
    }
    for (size_t i = 0; i < query.count; i++) {
        if (search.is_ambiguous[i] || !is_complete) {
            search.matches[i] = NULL;
        }
    }
    return (Alignment){
        .matches = search.matches,
        .count = query.count,
        .pass = search.ends.count ? *search.ends.items[0].pass : (Pass){0},
    };
}

// The rest checks a finished alignment. `covered` runs from its first match to its last.

/** Whether `covered` has another layer of the same class as the one in `info`. */
static bool has_sibling_layer(Pass pass, Span covered, const StackInfo *info) {
    for (size_t at = covered.start; info->layer != NO_NAME && at < covered.end; at++) {
        const StackInfo *other = pass.items[at].info;
        if (other->layer != NO_NAME && other->layer != info->layer &&
            other->layer_class == info->layer_class) {
            return true;
        }
    }
    return false;
}

/** The kernels around `at` that are all in its layer. */
static Span layer_around(Pass pass, size_t at) {
    NameId layer = pass.items[at].info->layer;
    Span span = {at, at + 1};
    while (span.start > 0 && pass.items[span.start - 1].info->layer == layer) {
        span.start--;
    }
    while (span.end < pass.count && pass.items[span.end].info->layer == layer) {
        span.end++;
    }
    return span;
}

/** Whether the kernel's layer has a sibling in `covered`, but is itself under half covered. */
static bool is_in_missed_layer(Pass pass, Span covered, size_t at) {
    const StackInfo *info = pass.items[at].info;
    if (!has_sibling_layer(pass, covered, info)) {
        return false;
    }
    // By name, not by position: the kernel may be of the forward pass before or after.
    size_t inside = 0;
    for (size_t i = covered.start; i < covered.end; i++) {
        inside += pass.items[i].info->layer == info->layer;
    }
    Span layer = layer_around(pass, at);
    return 2 * inside < layer.end - layer.start;
}

bool alignment_misses_layers(Alignment alignment) {
    Pass pass = alignment.pass;
    Span covered = {0};
    for (size_t i = 0; i < alignment.count; i++) {
        const ReferenceKernel *match = alignment.matches[i];
        if (match && match->key != GRAPH_BOUNDARY) {
            size_t at = (size_t)(match - pass.items);
            covered.start = covered.end == 0 || at < covered.start ? at : covered.start;
            covered.end = at < covered.end ? covered.end : at + 1;
        }
    }
    if (covered.end == 0) {
        return false;
    }
    if (is_in_missed_layer(pass, covered, covered.start) ||
        is_in_missed_layer(pass, covered, covered.end - 1)) {
        return true;
    }
    // The first and last layers may lack a few kernels, so look just beyond those layers.
    Span around = covered;
    if (pass.items[covered.start].info->layer != NO_NAME) {
        around.start = layer_around(pass, covered.start).start;
    }
    if (pass.items[covered.end - 1].info->layer != NO_NAME) {
        around.end = layer_around(pass, covered.end - 1).end;
    }
    return (around.start > 0 && is_in_missed_layer(pass, covered, around.start - 1)) ||
           (around.end < pass.count && is_in_missed_layer(pass, covered, around.end));
}
