// Ranks and stages mostly repeat each other's findings. This makes one list of them all.
#include "trace/analyse/reports.h"

static int64_t time_of_all_steps(const Report *report) {
    int64_t ns = report->verdict.stage == WHOLE_TRACE ? verdict_true_ns(&report->verdict) : 0;
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        ns += report->stages[stage].steps ? verdict_true_ns(&report->verdicts[stage]) : 0;
    }
    return greater(1, ns);
}

static TopFinding weigh(const Report *report, const Finding *finding) {
    if (report->is_watch) {
        return (TopFinding){finding, report, (int64_t)((double)finding->ns / finding->share),
                            finding->share};
    }
    const Verdict *verdict =
        finding->stage < STAGE_COUNT ? &report->verdicts[finding->stage] : &report->verdict;
    return (TopFinding){finding, report, verdict_mean_step_ns(verdict),
                        (double)finding->ns * (double)verdict->steps /
                            (double)time_of_all_steps(report)};
}

static int compare_weights(const void *left, const void *right) {
    const TopFinding *a = left, *b = right;
    if (finding_is_symptom(a->finding) != finding_is_symptom(b->finding)) {
        return finding_is_symptom(a->finding) ? 1 : -1;
    }
    if (a->weight != b->weight) {
        return a->weight < b->weight ? 1 : -1;
    }
    return a->report != b->report ? COMPARE(a->report, b->report) : COMPARE(a->finding, b->finding);
}

static bool have_one_cause(const TopFinding *left, const TopFinding *right) {
    const Finding *a = left->finding, *b = right->finding;
    // The findings of one account are separate parts of it.
    if (a->kind != b->kind || (left->report == right->report && a->stage == b->stage)) {
        return false;
    }
    if (a->kind != FINDING_cpu_starved && left->report->role != right->report->role) {
        return false;
    }
    // Which collective takes longest differs by chance.
    return a->kind == FINDING_communication || same(a->summary, b->summary) ||
           same(a->code ? a->code->full : "", b->code ? b->code->full : "");
}

void top_findings_choose(Arena *arena, Reports *reports) {
    AUTO_ARENA scratch = {0};
    VEC(TopFinding) all = {0};
    VEC_EACH (report, reports->traces) {
        VEC_EACH (finding, report->findings) {
            TopFinding top = weigh(report, finding);
            if (finding->stage == report->verdict.stage || report->is_watch ||
                top.weight * 100 >= LEAST_FINDING_PERCENT) {
                VEC_PUSH(&scratch, all, top);
            }
        }
    }
    VEC_SORT(all, compare_weights);
    VEC_EACH (top, all) {
        bool is_repeat = false;
        VEC_EACH (earlier, reports->findings) {
            is_repeat |= have_one_cause(earlier, top);
        }
        if (!is_repeat) {
            VEC_PUSH(arena, reports->findings, *top);
        }
    }
}
