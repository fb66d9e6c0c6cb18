/**
 * An alignment pairs wanted kernels with offers of the same key, in order, within one stretch of a
 * pass. It costs something to leave a wanted kernel without a partner, and to skip an offer inside
 * the stretch. This is approximate string matching (Sellers, 1980).
 *
 * A model repeats its layers, so several alignments are often equally cheap, and picking one would
 * give kernels to the wrong layer. A kernel therefore gets a partner only if all the cheapest
 * alignments pair it with the same place. find_ends finds where those alignments end, and for each
 * end, vote_on_paths walks back along all of them at once.
 */
#include "trace/analyse/lend_align.h"

/** An eager run often has many more kernels than a compiled one, so skipping is the cheaper. */
enum { SKIP_COST = 1, UNPAIRED_COST = 4, UNREACHABLE = UINT32_MAX / 2 };

/** With a larger table, at a byte for each cell, nothing is paired. */
enum { MOST_CELLS = 1 << 28 };

/** The last moves by which a cell is reached at its least cost, and a mark for the walk back. */
enum { BY_PAIRING = 1, BY_LEAVING_UNPAIRED = 2, BY_SKIPPING = 4, ON_A_PATH = 8 };

typedef struct {
    const Pass *pass;
    size_t end; ///< The number of offers up to the end of the stretch.
} End;

typedef struct {
    Arena *arena;
    Sequence wanted;
    uint32_t cost; ///< The least so far; at first, the most that is accepted.
    VEC(End) ends; ///< Of the alignments with that cost.
    const Offer **partners;
    bool *is_disputed;
} Search;

static uint32_t least(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

static void find_ends(Search *search, const Pass *pass) {
    AUTO_ARENA scratch = {0};
    size_t count = search->wanted.count;
    // costs[i] is the least cost of the first i kernels, in a stretch that ends at this offer.
    uint32_t *costs = NEW_ARRAY(&scratch, uint32_t, count + 1);
    for (size_t i = 0; i <= count; i++) {
        costs[i] = (uint32_t)i * UNPAIRED_COST;
    }
    // Beyond `live`, all costs are too high. It grows by at most one for an offer (Ukkonen, 1985).
    size_t live = count;
    for (size_t at = 0; at < pass->count; at++) {
        uint32_t diagonal = 0, key = pass->items[at].key;
        live += live < count;
        for (size_t i = 1; i <= live; i++) {
            uint32_t cost = least(costs[i] + SKIP_COST, costs[i - 1] + UNPAIRED_COST);
            cost = search->wanted.items[i - 1] == key ? least(cost, diagonal) : cost;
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
 * The cells through which a cheapest alignment with one end can go. Row i stands for the first i
 * kernels. A column is a diagonal: pairing stays in it, and skipping goes one to the right.
 */
typedef struct {
    End end;
    size_t rows, width;
    size_t last_column; ///< Where the alignments end, in the last row.
    uint8_t *moves;
} Band;

/** How many of the pass's offers lie behind a cell. It may be out of the pass's range. */
static ptrdiff_t offers_behind(const Band *band, size_t row, size_t column) {
    return (ptrdiff_t)(band->end.end + row + column) -
           (ptrdiff_t)(band->rows - 1 + band->last_column);
}

static void fill_band(const Search *search, Band *band, Arena *scratch) {
    uint32_t *costs = NEW_ARRAY(scratch, uint32_t, band->width + 1);
    costs[band->width] = UNREACHABLE;
    for (size_t row = 0; row < band->rows; row++) {
        for (size_t column = 0; column < band->width; column++) {
            ptrdiff_t behind = offers_behind(band, row, column);
            if (behind < 0 || behind > (ptrdiff_t)band->end.end) {
                costs[column] = UNREACHABLE;
            } else if (row > 0) { // The first row stays 0, as a stretch may start anywhere.
                bool is_alike = behind > 0 && band->end.pass->items[behind - 1].key ==
                                                  search->wanted.items[row - 1];
                uint32_t paired = is_alike ? costs[column] : UNREACHABLE;
                uint32_t unpaired = costs[column + 1] + UNPAIRED_COST;
                uint32_t skipped = column > 0 ? costs[column - 1] + SKIP_COST : UNREACHABLE;
                uint32_t cost = least(paired, least(unpaired, skipped));
                costs[column] = cost;
                band->moves[row * band->width + column] =
                    (cost == paired ? BY_PAIRING : 0) |
                    (cost == unpaired ? BY_LEAVING_UNPAIRED : 0) |
                    (cost == skipped ? BY_SKIPPING : 0);
            }
        }
    }
}

static void vote(Search *search, size_t kernel, const Offer *offer) {
    const Offer **partner = &search->partners[kernel];
    if (!*partner) {
        *partner = offer;
    } else if ((*partner)->traits->place != offer->traits->place) {
        search->is_disputed[kernel] = true;
    }
}

/** False if that would take too much memory. */
static bool vote_on_paths(Search *search, End end) {
    AUTO_ARENA scratch = {0};
    size_t most_skips = search->cost / SKIP_COST, most_unpaired = search->cost / UNPAIRED_COST;
    Band band = {
        .end = end,
        .rows = search->wanted.count + 1,
        .width = most_skips + 1 + most_unpaired,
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
            if (moves[column] & BY_PAIRING) {
                vote(search, row - 1, &end.pass->items[offers_behind(&band, row, column) - 1]);
                above[column] |= ON_A_PATH;
            }
            if (moves[column] & BY_LEAVING_UNPAIRED) {
                search->is_disputed[row - 1] = true;
                above[column + 1] |= ON_A_PATH;
            }
            if (moves[column] & BY_SKIPPING) {
                moves[column - 1] |= ON_A_PATH;
            }
        }
    }
    return true;
}

Pairing align_with_offers(Arena *arena, Sequence wanted, Passes passes, bool must_be_exact) {
    Search search = {
        .arena = arena,
        .wanted = wanted,
        .partners = NEW_ARRAY(arena, const Offer *, wanted.count),
        .is_disputed = NEW_ARRAY(arena, bool, wanted.count),
    };
    // Looking for an exact match is much faster, so that goes first.
    VEC_EACH (pass, passes) {
        find_ends(&search, pass);
    }
    if (search.ends.count == 0 && !must_be_exact) {
        search.cost = (uint32_t)wanted.count * UNPAIRED_COST / 2; // So at least half are paired.
        VEC_EACH (pass, passes) {
            find_ends(&search, pass);
        }
    }
    bool is_complete = true;
    VEC_EACH (end, search.ends) {
        is_complete = is_complete && vote_on_paths(&search, *end);
    }
    for (size_t i = 0; i < wanted.count; i++) {
        if (search.is_disputed[i] || !is_complete) {
            search.partners[i] = NULL;
        }
    }
    return (Pairing){
        .partners = search.partners,
        .count = wanted.count,
        .pass = search.ends.count ? *search.ends.items[0].pass : (Pass){0},
    };
}

/** Whether the stretch has a layer of the same class as this offer's, but for that very layer. */
static bool has_sibling_layer(Pass pass, Span stretch, const StackTraits *traits) {
    for (size_t at = stretch.start; traits->layer != NO_NAME && at < stretch.end; at++) {
        const StackTraits *other = pass.items[at].traits;
        if (other->layer != NO_NAME && other->layer != traits->layer &&
            other->layer_class == traits->layer_class) {
            return true;
        }
    }
    return false;
}

/** The offers around `at` that are all in its layer. */
static Span layer_around(Pass pass, size_t at) {
    NameId layer = pass.items[at].traits->layer;
    Span span = {at, at + 1};
    while (span.start > 0 && pass.items[span.start - 1].traits->layer == layer) {
        span.start--;
    }
    while (span.end < pass.count && pass.items[span.end].traits->layer == layer) {
        span.end++;
    }
    return span;
}

/** Whether the offer is in a layer like those of the stretch, which has under half of it. */
static bool is_in_missed_layer(Pass pass, Span stretch, size_t at) {
    const StackTraits *traits = pass.items[at].traits;
    if (!has_sibling_layer(pass, stretch, traits)) {
        return false;
    }
    // By name, not by position: the offer may be of the forward pass before or after.
    size_t inside = 0;
    for (size_t i = stretch.start; i < stretch.end; i++) {
        inside += pass.items[i].traits->layer == traits->layer;
    }
    Span layer = layer_around(pass, at);
    return 2 * inside < layer.end - layer.start;
}

bool pairing_cuts_layers(Pairing pairing) {
    Pass pass = pairing.pass;
    Span stretch = {0};
    for (size_t i = 0; i < pairing.count; i++) {
        const Offer *partner = pairing.partners[i];
        if (partner && partner->key != GRAPH_BOUNDARY) {
            size_t at = (size_t)(partner - pass.items);
            stretch.start = stretch.end == 0 || at < stretch.start ? at : stretch.start;
            stretch.end = at < stretch.end ? stretch.end : at + 1;
        }
    }
    if (stretch.end == 0) {
        return false;
    }
    if (is_in_missed_layer(pass, stretch, stretch.start) ||
        is_in_missed_layer(pass, stretch, stretch.end - 1)) {
        return true;
    }
    // An edge in a layer may lack a few of its kernels, so look at what follows that layer.
    Span around = stretch;
    if (pass.items[stretch.start].traits->layer != NO_NAME) {
        around.start = layer_around(pass, stretch.start).start;
    }
    if (pass.items[stretch.end - 1].traits->layer != NO_NAME) {
        around.end = layer_around(pass, stretch.end - 1).end;
    }
    return (around.start > 0 && is_in_missed_layer(pass, stretch, around.start - 1)) ||
           (around.end < pass.count && is_in_missed_layer(pass, stretch, around.end));
}
