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
 * The table of edit distances is never filled. Along a diagonal the cost never falls, so it is
 * enough to know how far each diagonal gets at each cost (Ukkonen, 1985): a wavefront. The work
 * then grows with the differences rather than with the product of the lengths. find_ends finds the
 * least cost and where alignments with that cost end. For each end, trace_back computes the nearby
 * diagonals again, and walks back along all the cheapest paths at once.
 */
#include "trace/analyse/lend_align.h"

/** An eager run often has many more kernels than a compiled one, so skipping is the cheaper. */
enum { SKIP_COST = 1, UNMATCHED_COST = 4 };

/** If a traceback needs more rows than this in its wavefronts, nothing is matched. */
enum { MOST_CELLS = 1 << 26 };

/** An inexact match is sought in only so many passes, or each step would cost the whole trace. */
enum { NEAREST_PASSES = 8 };

enum { UNREACHED = -2 }; ///< As a row. It is still negative after a move down.

/** Where a cheapest alignment ends. */
typedef struct {
    const Pass *pass;
    int32_t diagonal;
} End;

typedef struct {
    Arena *arena;
    Sequence query;
    int32_t cost;                    ///< The least so far; at first, the most that is accepted.
    VEC(End) ends;                   ///< Of the alignments with that cost.
    const ReferenceKernel **matches; ///< This and the next are indexed like the query.
    bool *is_ambiguous;
} Search;

/**
 * The cell in row i of diagonal d has consumed i kernels of the query and i + d of the pass. So a
 * match goes down a diagonal, a skip to the next, and an unmatched kernel down to the one before.
 */
typedef struct {
    Sequence query;
    const Pass *pass;
    int32_t first, last; ///< The diagonals, with room above the ends for unmatched kernels.
    int32_t kept;        ///< How many wavefronts there is room for. A new one replaces the oldest.
    int32_t *rows;       ///< By cost, then by diagonal: the furthest row within that cost.
} Wavefronts;

static int32_t larger(int32_t a, int32_t b) {
    return a > b ? a : b;
}

static size_t diagonal_count(const Wavefronts *fronts) {
    return (size_t)(fronts->last - fronts->first) + 1;
}

static int32_t *wavefront(const Wavefronts *fronts, int32_t cost) {
    return cost < 0 ? NULL : &fronts->rows[(size_t)(cost % fronts->kept) * diagonal_count(fronts)];
}

static int32_t furthest_row(const Wavefronts *fronts, const int32_t *front, int32_t diagonal) {
    bool is_known = front && diagonal >= fronts->first && diagonal <= fronts->last;
    return is_known ? front[diagonal - fronts->first] : UNREACHED;
}

/** Computes the wavefront of this cost from those of lower costs, as far as it can lead to an end.
 */
static void advance(Wavefronts *fronts, int32_t cost) {
    const int32_t *before = wavefront(fronts, cost - 1),
                  *before_skip = wavefront(fronts, cost - SKIP_COST),
                  *before_unmatched = wavefront(fronts, cost - UNMATCHED_COST);
    int32_t *front = wavefront(fronts, cost);
    const uint32_t *query = fronts->query.items;
    const ReferenceKernel *kernels = fronts->pass->kernels.items;
    // Only an unmatched kernel leads to a lower diagonal, so the cost bounds both sides.
    int32_t first = larger(fronts->first, -(cost / UNMATCHED_COST));
    int32_t last = fronts->last - cost / UNMATCHED_COST;
    for (int32_t diagonal = fronts->first; diagonal < first; diagonal++) {
        front[diagonal - fronts->first] = UNREACHED;
    }
    for (int32_t diagonal = first; diagonal <= last; diagonal++) {
        int32_t row = diagonal >= 0 ? 0 : UNREACHED; // An alignment may start anywhere.
        row = larger(row, furthest_row(fronts, before, diagonal));
        row = larger(row, furthest_row(fronts, before_skip, diagonal - 1));
        row = larger(row, furthest_row(fronts, before_unmatched, diagonal + 1) + 1);
        int32_t last_row = (int32_t)fronts->pass->kernels.count - diagonal;
        last_row =
            last_row < (int32_t)fronts->query.count ? last_row : (int32_t)fronts->query.count;
        while (row >= 0 && row < last_row && query[row] == kernels[row + diagonal].key) {
            row++;
        }
        row = row < last_row ? row : last_row;
        front[diagonal - fronts->first] = row < 0 ? UNREACHED : row;
    }
}

/** Adds the ends in this pass that cost `search->cost`, or starts anew if some cost less. */
static void find_ends(Search *search, const Pass *pass) {
    AUTO_ARENA scratch = {0};
    int32_t length = (int32_t)search->query.count, most_unmatched = search->cost / UNMATCHED_COST;
    int32_t surplus = (int32_t)pass->kernels.count - length;
    if (surplus < -most_unmatched) {
        return;
    }
    Wavefronts fronts = {.query = search->query,
                         .pass = pass,
                         .first = -most_unmatched,
                         .last = surplus + most_unmatched,
                         .kept = search->cost ? UNMATCHED_COST + 1 : 1};
    fronts.rows = NEW_ARRAY(&scratch, int32_t, (size_t)fronts.kept * diagonal_count(&fronts));
    for (int32_t cost = 0; cost <= search->cost; cost++) {
        advance(&fronts, cost);
        const int32_t *front = wavefront(&fronts, cost);
        for (int32_t diagonal = fronts.first; diagonal <= surplus; diagonal++) {
            if (furthest_row(&fronts, front, diagonal) == length) {
                search->ends.count = cost < search->cost ? 0 : search->ends.count;
                search->cost = cost;
                VEC_PUSH(search->arena, search->ends, (End){.pass = pass, .diagonal = diagonal});
            }
        }
    }
}

/** Two matches with one call path, as in two of the server's steps, do not disagree. */
static void record_match(Search *search, int32_t index, const ReferenceKernel *kernel) {
    const ReferenceKernel **match = &search->matches[index];
    if (!*match) {
        *match = kernel;
    } else if ((*match)->info->call_path != kernel->info->call_path) {
        search->is_ambiguous[index] = true;
    }
}

/** A cell that a cheapest alignment crosses. A row's are kept by falling diagonal, each once. */
typedef struct {
    int32_t diagonal, cost;
} Cell;

typedef VEC(Cell) Cells;

static bool reaches(const Wavefronts *fronts, Cell cell, int32_t row) {
    return furthest_row(fronts, wavefront(fronts, cell.cost), cell.diagonal) >= row;
}

static void add_cell(Arena *arena, Cells *cells, Cell cell) {
    if (cells->count == 0 || VEC_LAST(*cells)->diagonal > cell.diagonal) {
        VEC_PUSH(arena, *cells, cell);
    }
}

/** Records each cheapest way into `cells`, and gives the cells of the row above where they start.
 */
static void trace_row(Search *search, const Wavefronts *fronts, int32_t row, Cells cells,
                      Cells *above) {
    int32_t visited = INT32_MAX; // The lowest diagonal so far.
    VEC_EACH (entry, cells) {
        for (Cell cell = *entry; cell.diagonal < visited && reaches(fronts, cell, row);
             cell = (Cell){cell.diagonal - 1, cell.cost - SKIP_COST}) {
            visited = cell.diagonal;
            Cell unmatched = {cell.diagonal + 1, cell.cost - UNMATCHED_COST};
            if (reaches(fronts, unmatched, row - 1)) {
                search->is_ambiguous[row - 1] = true;
                add_cell(search->arena, above, unmatched);
            }
            const ReferenceKernel *kernels = fronts->pass->kernels.items;
            int32_t at = row - 1 + cell.diagonal;
            if (at >= 0 && kernels[at].key == search->query.items[row - 1]) {
                record_match(search, row - 1, &kernels[at]);
                add_cell(search->arena, above, cell);
            }
        }
    }
}

/** Follows every cheapest alignment back from `end`. False if that would take too much memory. */
static bool trace_back(Search *search, End end) {
    AUTO_ARENA scratch = {0};
    int32_t most_skips = search->cost / SKIP_COST, most_unmatched = search->cost / UNMATCHED_COST;
    Wavefronts fronts = {.query = search->query,
                         .pass = end.pass,
                         .first = larger(end.diagonal - most_skips, -most_unmatched),
                         .last = end.diagonal + most_unmatched,
                         .kept = search->cost + 1};
    size_t size = (size_t)fronts.kept * diagonal_count(&fronts);
    if (size > MOST_CELLS) {
        return false;
    }
    fronts.rows = NEW_ARRAY(&scratch, int32_t, size);
    for (int32_t cost = 0; cost <= search->cost; cost++) {
        advance(&fronts, cost);
    }
    Cells cells[2] = {0}; // Of the even rows, and of the odd.
    int32_t row = (int32_t)search->query.count;
    add_cell(search->arena, &cells[row % 2], (Cell){end.diagonal, search->cost});
    for (; row > 0; row--) {
        Cells *above = &cells[(row - 1) % 2];
        above->count = 0;
        trace_row(search, &fronts, row, cells[row % 2], above);
    }
    return true;
}

static void count_key(Arena *arena, Sequence *counts, uint32_t key) {
    while (counts->count <= key) {
        VEC_PUSH(arena, *counts, 0);
    }
    counts->items[key]++;
}

void pass_add(Arena *arena, Pass *pass, ReferenceKernel kernel) {
    VEC_PUSH(arena, pass->kernels, kernel);
    count_key(arena, &pass->key_counts, kernel.key);
}

typedef struct {
    const Pass *pass;
    size_t lacking; ///< How many of the query's kernels it has no partner for, in any order.
} Candidate;

typedef VEC(Candidate) Candidates;

static int compare_places(const void *left, const void *right) {
    const Candidate *a = left, *b = right;
    return COMPARE(a->pass, b->pass);
}

static int compare_nearness(const void *left, const void *right) {
    const Candidate *a = left, *b = right;
    int order = COMPARE(a->lacking, b->lacking);
    order = order ? order : COMPARE(a->pass->kernels.count, b->pass->kernels.count);
    return order ? order : compare_places(a, b);
}

/** Those that lack the fewest of the query's kernels, and then have the fewest others. */
static Candidates nearest_passes(Arena *arena, Sequence query, Passes passes) {
    Sequence wanted = {0};
    VEC_EACH (key, query) {
        count_key(arena, &wanted, *key);
    }
    Candidates candidates = {0};
    VEC_EACH (pass, passes) {
        Candidate candidate = {.pass = pass, .lacking = query.count};
        for (size_t key = 0; key < wanted.count && key < pass->key_counts.count; key++) {
            uint32_t present = pass->key_counts.items[key];
            candidate.lacking -= present < wanted.items[key] ? present : wanted.items[key];
        }
        VEC_PUSH(arena, candidates, candidate);
    }
    VEC_SORT(candidates, compare_nearness);
    candidates.count = candidates.count < NEAREST_PASSES ? candidates.count : NEAREST_PASSES;
    VEC_SORT(candidates, compare_places);
    return candidates;
}

/** A low limit on the cost leaves few diagonals, so it is doubled until something is found. */
static void find_inexact_ends(Search *search, Passes passes) {
    Candidates candidates = nearest_passes(search->arena, search->query, passes);
    int32_t most = (int32_t)search->query.count * UNMATCHED_COST / 2; // So half are matched.
    while (search->ends.count == 0 && search->cost < most) {
        int32_t doubled = 2 * search->cost + UNMATCHED_COST;
        search->cost = doubled < most ? doubled : most;
        VEC_EACH (candidate, candidates) {
            if (candidate->lacking * UNMATCHED_COST <= (size_t)search->cost) {
                find_ends(search, candidate->pass);
            }
        }
    }
}

Alignment align_to_reference(Arena *arena, Sequence query, Passes passes, bool must_be_exact) {
    Search search = {
        .arena = arena,
        .query = query,
        .matches = NEW_ARRAY(arena, const ReferenceKernel *, query.count),
        .is_ambiguous = NEW_ARRAY(arena, bool, query.count),
    };
    VEC_EACH (pass, passes) {
        find_ends(&search, pass); // With a cost of 0, so only exact matches.
    }
    if (search.ends.count == 0 && !must_be_exact) {
        find_inexact_ends(&search, passes);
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
        .pass = search.ends.count ? search.ends.items[0].pass->kernels : (ReferenceKernels){0},
    };
}

// The rest checks a finished alignment. `covered` runs from its first match to its last.

/** Whether `covered` has another layer of the same class as the one in `info`. */
static bool has_sibling_layer(ReferenceKernels pass, Span covered, const StackInfo *info) {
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
static Span layer_around(ReferenceKernels pass, size_t at) {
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
static bool is_in_missed_layer(ReferenceKernels pass, Span covered, size_t at) {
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
    ReferenceKernels pass = alignment.pass;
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
