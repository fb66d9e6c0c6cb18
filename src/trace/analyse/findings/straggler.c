/*
 * A collective ends on all ranks together, so the rank that comes last spends the least time in it:
 *
 *   rank 0   gemm |------ all-reduce ------|     700 us
 *   rank 1   gemm update_statistics |------|     100 us: the straggler, late by 600 us
 *
 * Ranks are compared by the median step of one stage, over the steps that all of them have.
 */
#include "trace/analyse/reports.h"

/** A rank is late if the others' collectives take this much longer than its own. */
enum { LEAST_PERCENT_OF_STEP = 2, LEAST_PERCENT_OF_COLLECTIVES = 10 };

typedef struct {
    Report *whole, *part;  ///< The trace's report, and that of the stage.
    int64_t collective_ns; ///< In the median step.
} Rank;

typedef VEC(Rank) RankList;

typedef struct {
    RankList ranks;
    Stage stage;
    const Rank *late, *earliest; ///< `late` is NULL if none is.
} Comparison;

/** Empty unless there are several, each of another rank: two runs of one rank cannot be compared.
 */
static RankList ranks_with(Arena *arena, const Reports *reports, Stage stage) {
    RankList ranks = {0};
    VEC_EACH (report, reports->traces) {
        Report *part = report_of_stage(report, stage);
        if (!part || (report->rank == UNKNOWN && report->pid == UNKNOWN)) {
            continue;
        }
        const Report *previous = ranks.count ? VEC_LAST(ranks)->whole : NULL;
        bool is_same_file = previous && same(previous->path, report->path);
        if (!part->collective_ns || (previous && previous->rank == report->rank && !is_same_file)) {
            return (RankList){0};
        }
        VEC_PUSH(arena, ranks, (Rank){report, part, part->collective_ns});
    }
    return ranks.count > 1 ? ranks : (RankList){0};
}

/** Steps are the same by their labels where those have numbers, and else by their places. */
static Str identity_of(Arena *arena, const Report *report, size_t index, bool by_label) {
    return str(by_label ? report->steps.items[index].label : format(arena, "%zu", index));
}

static bool take_common_steps(RankList ranks, bool by_label) {
    AUTO_ARENA scratch = {0};
    Map identities = {.arena = &scratch};
    Numbers counts = {0};
    VEC_EACH (rank, ranks) {
        for (size_t i = 0; i < rank->part->steps.count; i++) {
            size_t number = map_add(&identities, identity_of(&scratch, rank->part, i, by_label));
            if (number >= counts.count) {
                VEC_PUSH(&scratch, counts, 0);
            }
            // The tracer holds each rank up for another time.
            counts.items[number] +=
                !rank->part->steps.items[i].has_overhead || rank->whole->steps.count == 1;
            if (counts.items[number] > rank - ranks.items + 1) {
                return false; // A label comes twice in one trace.
            }
        }
    }
    VEC_EACH (rank, ranks) {
        Numbers times = {0};
        for (size_t i = 0; i < rank->part->steps.count; i++) {
            size_t number = map_find(&identities, identity_of(&scratch, rank->part, i, by_label));
            if (counts.items[number] == (int64_t)ranks.count) {
                VEC_PUSH(&scratch, times, rank->part->steps.items[i].collective_ns);
            }
        }
        if (!times.count) {
            return false;
        }
        rank->collective_ns = median_of(times);
    }
    return true;
}

static Comparison compare_stage(Arena *arena, const Reports *reports, Stage stage) {
    Comparison found = {ranks_with(arena, reports, stage), stage};
    if (!found.ranks.count) {
        return found;
    }
    if (stage != WHOLE_TRACE && !take_common_steps(found.ranks, true) &&
        !take_common_steps(found.ranks, false)) {
        return found;
    }
    const Rank *least = found.earliest = found.ranks.items;
    VEC_EACH (rank, found.ranks) {
        least = rank->collective_ns < least->collective_ns ? rank : least;
        found.earliest =
            rank->collective_ns > found.earliest->collective_ns ? rank : found.earliest;
    }
    Numbers others = {0};
    VEC_EACH (rank, found.ranks) {
        if (rank != least) {
            VEC_PUSH(arena, others, rank->collective_ns);
        }
    }
    int64_t usual = median_of(others), lateness = usual - least->collective_ns;
    bool matters = lateness > usual / 100 * LEAST_PERCENT_OF_COLLECTIVES &&
                   lateness > verdict_step_ns(&least->part->verdict) / 100 * LEAST_PERCENT_OF_STEP;
    found.late = matters ? least : NULL;
    return found;
}

static int64_t lateness_of(const Comparison *comparison) {
    return comparison->late ? comparison->earliest->collective_ns - comparison->late->collective_ns
                            : 0;
}

static int64_t in_one_step(const Report *report, int64_t ns) {
    return ns / greater((int64_t)report->steps.count, 1);
}

static int64_t computing_in(const Report *report) {
    int64_t ns = 0;
    VEC_EACH (row, report->rows[BY_CATEGORY]) {
        ns += row->category == CATEGORY_COMMUNICATION ? 0 : row->ns;
    }
    return in_one_step(report, ns);
}

/** The row that takes the most time on the late rank beyond what it takes on the other. */
static const Row *find_excess(const Report *late, const Report *other, By by, int64_t *most) {
    AUTO_ARENA scratch = {0};
    Map names = {.arena = &scratch};
    VEC_EACH (row, other->rows[by]) {
        map_add(&names, str(row->key.name->full));
    }
    const Row *found = NULL;
    *most = 0;
    VEC_EACH (row, late->rows[by]) {
        size_t number = map_find(&names, str(row->key.name->full));
        int64_t excess =
            in_one_step(late, row->ns) -
            (number == NOT_FOUND ? 0 : in_one_step(other, other->rows[by].items[number].ns));
        bool is_remark = row->key.name->kind == NAME_OTHER && row->key.name->full[0] == '(';
        if (excess > *most && !is_remark && row->category != CATEGORY_COMMUNICATION) {
            *most = excess;
            found = row;
        }
    }
    return found;
}

static const Name *call_site_of(const Report *report, const Name *kernel) {
    VEC_EACH (row, report->rows[BY_CALL]) {
        if (row->key.name == kernel) {
            return row->key.call_site;
        }
    }
    return NULL;
}

static int64_t profilers_time(const Report *report) {
    VEC_EACH (row, report->rows[BY_HOST]) {
        if (same(row->key.name->full, PROFILERS_NAME)) {
            return in_one_step(report, row->ns);
        }
    }
    return 0;
}

/** Its `ns` is 0 if the profiler's own time may be all that makes the rank late. */
static Finding explain(Arena *arena, const Comparison *comparison) {
    const Report *late = comparison->late->part, *other = comparison->earliest->part;
    Finding finding = {FINDING_straggler, comparison->stage, .ns = lateness_of(comparison),
                       .count = late->verdict.steps, .advice = "Mend that rank."};
    bool is_on_device = computing_in(late) - computing_in(other) > finding.ns / 2;
    int64_t excess;
    const Row *row = find_excess(late, other, is_on_device ? BY_KERNEL : BY_HOST, &excess);
    const char *cause = "";
    // These are means, so far more than the lateness is the doing of one long step.
    if (row && excess > finding.ns / 3 && excess / 4 < finding.ns) {
        finding.code = is_on_device ? call_site_of(late, row->key.name) : row->key.name;
        cause = format(arena, ", which spends %s more in %s", time_text(arena, excess),
                       code_in_words(arena, row->key.name));
    } else if (late->steps.count && late->has_device && finding.ns < profilers_time(late)) {
        finding.ns = 0;
    }
    // It comes before the late rank's own finding of the same cause.
    VEC_EACH (own, late->findings) {
        if (finding.code && own->code == finding.code && own->ns / 2 < finding.ns) {
            finding.ns = greater(finding.ns, own->ns);
        }
    }
    finding.summary = format(arena, "The others wait for %s%s", report_title(arena, late), cause);
    finding.evidence = format(arena, "It waits least in collectives, %s%s against up to %s.",
                              time_text(arena, comparison->late->collective_ns),
                              late->steps.count ? " a step" : "",
                              time_text(arena, comparison->earliest->collective_ns));
    return finding;
}

/** What a rank waits for the straggler is no longer put down to communication. */
static void add_finding(Arena *arena, Report *report, Finding finding, int64_t waited_ns) {
    Findings kept = {0};
    VEC_PUSH(arena, kept, finding);
    VEC_EACH (other, report->findings) {
        bool is_waiting = other->kind == FINDING_communication && other->stage == finding.stage;
        other->ns -= is_waiting ? waited_ns : 0;
        if (!is_waiting || other->ns > verdict_step_ns(&report->verdict) / 20) {
            VEC_PUSH(arena, kept, *other);
        }
    }
    findings_sort(&kept);
    report->findings = kept;
}

static void add_findings(Arena *arena, const Comparison *comparison, Finding finding) {
    VEC_EACH (rank, comparison->ranks) {
        int64_t waited_ns = rank->collective_ns - comparison->late->collective_ns;
        add_finding(arena, rank->whole, finding, waited_ns);
        if (rank->part != rank->whole) {
            add_finding(arena, rank->part, finding, waited_ns);
        }
    }
}

static const char *explain_none(const Reports *reports, bool were_compared) {
    bool has_collectives = false;
    VEC_EACH (report, reports->traces) {
        has_collectives |= report->collective_ns > 0;
    }
    if (were_compared) {
        return "No rank is a straggler: they wait about equally long in collectives.";
    }
    return has_collectives
               ? "No straggler can be named, since the traces are not of the ranks of one run."
               : "No straggler can be named, since the traces have no collectives.";
}

void straggler_find(Arena *arena, Reports *reports) {
    reports->straggler = NOT_FOUND;
    int64_t most = 0;
    bool were_compared = false;
    for (Stage stage = 0; reports->traces.count > 1 && stage <= WHOLE_TRACE; stage++) {
        Comparison comparison = compare_stage(arena, reports, stage);
        were_compared |= comparison.ranks.count > 0;
        Finding finding = comparison.late ? explain(arena, &comparison) : (Finding){0};
        if (!finding.ns) {
            continue;
        }
        add_findings(arena, &comparison, finding);
        int64_t total = finding.ns * comparison.late->part->verdict.steps;
        if (total >= most) {
            most = total;
            reports->straggler = (size_t)(comparison.late->whole - reports->traces.items);
            reports->note = format(arena, "The straggler is %s. %s",
                                   report_title(arena, comparison.late->whole), finding.evidence);
        }
    }
    if (reports->traces.count > 1 && reports->straggler == NOT_FOUND) {
        reports->note = explain_none(reports, were_compared);
    }
}
