// Pairs the steps of a job's ranks, runs the kinds that compare them, and settles their claims.
#include "trace/analyse/ranks.h"

static void (*const KINDS[FINDING_KIND_COUNT])(Comparison *comparison) = {
#define KIND(name, text)
#define RANKS_KIND(name, text) [FINDING_##name] = find_##name,
#include "trace/analyse/findings/kinds.def"
};

// Claims.

static const Verdict *verdict_of(const Report *report, Stage stage) {
    return stage < STAGE_COUNT ? &report->verdicts[stage] : &report->verdict;
}

/** What one rank loses in the steps of one stage. */
typedef struct {
    const Name *code; ///< The finding's.
    int64_t waited_ns, late_ns, steps;
    int64_t code_ns;                ///< The late rank's excess in `code`.
    int64_t excess_ns[CAUSE_COUNT]; ///< Of the late rank, over the one that waits longest.
} Loss;

static void add_excess(const Comparison *comparison, const JobStep *step, size_t late, Loss *loss) {
    size_t peer = late;
    for (size_t rank = 0; rank < comparison->ranks.count; rank++) {
        peer =
            lateness_wait_ns(step, rank, late) > lateness_wait_ns(step, peer, late) ? rank : peer;
    }
    for (Cause cause = 0; cause <= CAUSE_COMPILING; cause++) {
        loss->excess_ns[cause] += step->of_rank[late]->ns[cause] - step->of_rank[peer]->ns[cause];
    }
    const HostDelay *own = loss->code ? rank_step_delay(step->of_rank[late], loss->code) : NULL;
    const HostDelay *peers = own ? rank_step_delay(step->of_rank[peer], loss->code) : NULL;
    loss->code_ns += (own ? own->ns : 0) - (peers ? peers->ns : 0);
}

/** What a rank waits for `late` in one step. For `late` itself, the most that another waits. */
static int64_t loss_in_step(const Comparison *comparison, const JobStep *step, size_t late,
                            size_t rank) {
    return late == rank ? lateness_longest_wait_ns(comparison, step, late)
                        : lesser(lateness_wait_ns(step, rank, late),
                                 step->of_rank[rank]->ns[CAUSE_COMMUNICATION]);
}

/** Where a recording starts, a longer wait than this is for the other rank's profiler. */
static int64_t usual_loss(const Comparison *comparison, JobSteps steps, size_t named, size_t rank) {
    Numbers losses = {0};
    VEC_EACH (step, steps) {
        size_t late = named == NO_RANK ? (*step)->late : named;
        if (!(*step)->of_rank[rank]->starts_recording) {
            VEC_PUSH(comparison->scratch, losses, loss_in_step(comparison, *step, late, rank));
        }
    }
    return losses.count ? median_of(losses) : INT64_MAX;
}

static Loss measure_loss(const Comparison *comparison, JobSteps steps, size_t named, size_t rank,
                         const Finding *finding) {
    Loss loss = {finding->code};
    int64_t usual_ns = usual_loss(comparison, steps, named, rank);
    VEC_EACH (step, steps) {
        const RankStep *own = (*step)->of_rank[rank];
        size_t late = named == NO_RANK ? (*step)->late : named;
        if (own->stage != finding->stage || (late == rank && named == NO_RANK)) {
            continue;
        }
        int64_t ns = lesser(loss_in_step(comparison, *step, late, rank),
                            own->starts_recording ? usual_ns : INT64_MAX);
        loss.steps += ns > 0;
        if (late == rank) {
            loss.late_ns += ns;
            add_excess(comparison, *step, late, &loss);
        } else {
            loss.waited_ns += ns;
        }
    }
    return loss;
}

/** The late rank waits for nobody. Its part is what it does beyond the others. */
static void claim_excess(Finding *finding, const Loss *loss, int64_t *unclaimed) {
    int64_t rest = loss->late_ns - finding_claimed_ns(finding);
    for (Cause cause = CAUSE_COMPILING + 1; cause-- > 0;) {
        int64_t wanted = lesser(rest, loss->excess_ns[cause] - finding->claims[cause]);
        int64_t ns =
            cause == CAUSE_COMMUNICATION ? 0 : greater(0, lesser(wanted, unclaimed[cause]));
        finding->claims[cause] += ns;
        rest -= ns;
    }
}

/** Takes over a finding that says the same of the late rank alone. */
static bool absorb(Finding *finding, const Finding *own, const Loss *loss) {
    if (!finding->code || own->code != finding->code || own->claims[CAUSE_COMMUNICATION] ||
        finding_claimed_ns(own) / 2 >= greater(loss->late_ns, loss->code_ns)) {
        return false;
    }
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
        finding->claims[cause] += own->claims[cause];
    }
    finding->may_save_less |= own->may_save_less;
    return true;
}

/** Returns what it claims. Waits for a late rank are no longer put down to communication. */
static int64_t add_finding(Arena *arena, Report *report, Finding finding, const Loss *loss) {
    const Verdict *verdict = verdict_of(report, finding.stage);
    int64_t percent = verdict_mean_step_ns(verdict) / 100, unclaimed[CAUSE_COUNT];
    memcpy(unclaimed, verdict->ns, sizeof unclaimed);
    finding.claims[CAUSE_COMMUNICATION] = loss->waited_ns;
    Findings kept = {0};
    VEC_EACH (earlier, report->findings) {
        Finding other = *earlier;
        bool is_kept = true;
        if (other.stage == finding.stage) {
            for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
                unclaimed[cause] -= other.claims[cause];
            }
            if (other.kind == FINDING_communication) {
                other.claims[CAUSE_COMMUNICATION] -= loss->waited_ns;
                other.ns = other.claims[CAUSE_COMMUNICATION] / verdict->steps;
                is_kept = other.ns > percent * COMMUNICATION_PERCENT;
            } else {
                is_kept = !absorb(&finding, &other, loss);
            }
        }
        if (is_kept) {
            VEC_PUSH(arena, kept, other);
        }
    }
    claim_excess(&finding, loss, unclaimed);
    finding.ns = finding_claimed_ns(&finding) / verdict->steps;
    finding.count = greater(1, lesser(loss->steps, verdict->steps));
    if (finding.ns <= percent * LEAST_FINDING_PERCENT) {
        return 0;
    }
    VEC_PUSH(arena, kept, finding);
    findings_sort(&kept);
    report->findings = kept;
    return finding_claimed_ns(&finding);
}

static void note_finding(Comparison *comparison, size_t late, const Finding *finding) {
    Reports *reports = comparison->reports;
    Arena *arena = comparison->arena;
    if (late == NO_RANK) {
        reports->straggler = NOT_FOUND;
        reports->note = "No one rank is the straggler: it changes from step to step.";
        return;
    }
    const Report *report = comparison->ranks.items[late];
    reports->straggler = (size_t)(report - reports->traces.items);
    reports->note =
        format(arena, "The straggler is %s. %s", report_title(arena, report), finding->evidence);
}

void comparison_report(Comparison *comparison, JobSteps steps, size_t late, Finding finding) {
    int64_t claimed_ns = 0;
    finding.kind = comparison->kind;
    for (size_t rank = 0; rank < comparison->ranks.count; rank++) {
        Report *whole = comparison->ranks.items[rank];
        for (finding.stage = 0; finding.stage <= WHOLE_TRACE; finding.stage++) {
            Report *part = report_of_stage(whole, finding.stage);
            if (!part || part->verdict.bound == BOUND_UNKNOWN || whole->lacks_steps) {
                continue;
            }
            Loss loss = measure_loss(comparison, steps, late, rank, &finding);
            claimed_ns += add_finding(comparison->arena, whole, finding, &loss);
            if (part != whole) {
                add_finding(comparison->arena, part, finding, &loss);
            }
        }
    }
    VEC_EACH (step, steps) {
        (*step)->is_taken = true;
    }
    if (claimed_ns > comparison->noted_ns) {
        comparison->noted_ns = claimed_ns;
        note_finding(comparison, late, &finding);
    }
}

// Pairing.

/** False unless there are several, each of another rank: two runs of one cannot be compared. */
static bool choose_ranks(Comparison *comparison, Stage stage) {
    comparison->ranks.count = 0;
    VEC_EACH (report, comparison->reports->traces) {
        if ((stage != ALL_STAGES && report->verdict.stage != stage) || !report->verdict.steps ||
            (report->rank == UNKNOWN && report->pid == UNKNOWN)) {
            continue;
        }
        const Report *previous = comparison->ranks.count ? *VEC_LAST(comparison->ranks) : NULL;
        if (!report->rank_steps.count ||
            (previous && previous->rank == report->rank && !same(previous->path, report->path))) {
            return false;
        }
        VEC_PUSH(comparison->scratch, comparison->ranks, report);
    }
    return comparison->ranks.count > 1;
}

/** Steps are the same by their labels where no label comes twice, and else by their places. */
static bool pair_steps(Comparison *comparison, bool by_label) {
    Arena *scratch = comparison->scratch;
    size_t ranks = comparison->ranks.count;
    Map identities = {.arena = scratch};
    JobSteps all = {0};
    for (size_t rank = 0; rank < ranks; rank++) {
        RankSteps steps = comparison->ranks.items[rank]->rank_steps;
        for (size_t i = 0; i < steps.count; i++) {
            size_t number =
                map_add_copy(&identities, by_label ? str(steps.items[i].label) : KEY_OF(i));
            if (number >= all.count) {
                JobStep *step = NEW(scratch, JobStep);
                step->of_rank = NEW_ARRAY(scratch, const RankStep *, ranks);
                VEC_PUSH(scratch, all, step);
            }
            if (all.items[number]->of_rank[rank]) {
                return false;
            }
            all.items[number]->of_rank[rank] = &steps.items[i];
        }
    }
    comparison->steps.count = 0;
    VEC_EACH (step, all) {
        bool is_common = true;
        for (size_t rank = 0; rank < ranks && is_common; rank++) {
            const RankStep *own = (*step)->of_rank[rank];
            is_common = own && own->is_counted && own->collectives.count &&
                        own->parts == (*step)->of_rank[0]->parts;
        }
        if (is_common) {
            VEC_PUSH(scratch, comparison->steps, *step);
        }
    }
    return comparison->steps.count;
}

static void advise_on_communication(Report *report) {
    VEC_EACH (finding, report->findings) {
        if (finding->kind == FINDING_communication) {
            finding->advice = "Overlap the collectives with other work, or use fewer ranks or a "
                              "faster link.";
        }
    }
}

static bool compare(Comparison *comparison, Stage stage) {
    if (!choose_ranks(comparison, stage) ||
        !(pair_steps(comparison, true) || pair_steps(comparison, false))) {
        return false;
    }
    comparison->latenesses.count = 0;
    lateness_find(comparison);
    for (comparison->kind = 0; comparison->kind < FINDING_KIND_COUNT; comparison->kind++) {
        if (KINDS[comparison->kind]) {
            KINDS[comparison->kind](comparison);
        }
    }
    VEC_EACH (rank, comparison->ranks) { // They need no longer be told to compare the ranks.
        advise_on_communication(*rank);
        for (Stage part = 0; part < STAGE_COUNT; part++) {
            if ((*rank)->of_stage[part]) {
                advise_on_communication((*rank)->of_stage[part]);
            }
        }
    }
    return true;
}

static const char *explain_none(const Reports *reports, bool were_compared) {
    bool has_collectives = false;
    VEC_EACH (report, reports->traces) {
        has_collectives |= report->collective_ns > 0;
    }
    if (were_compared) {
        return "No rank is a straggler: none is clearly late in step after step.";
    }
    return has_collectives
               ? "No straggler can be named, since the traces are not of the ranks of one run."
               : "No straggler can be named, since the traces have no collectives.";
}

void ranks_compare(Arena *arena, Reports *reports) {
    AUTO_ARENA scratch = {0};
    Comparison comparison = {arena, &scratch, reports};
    reports->straggler = NOT_FOUND;
    bool are_one_job = compare(&comparison, ALL_STAGES), were_compared = are_one_job;
    // SGLang writes a file for each rank and stage.
    for (Stage stage = 0; !are_one_job && stage <= WHOLE_TRACE; stage++) {
        were_compared |= stage != ALL_STAGES && compare(&comparison, stage);
    }
    if (reports->traces.count > 1 && !reports->note && !reports->is_watch) {
        reports->note = explain_none(reports, were_compared);
    }
}
