/*
 * Joins the findings of a watch's processes. Those that wait for each other would each blame the
 * other, so the time goes to the one that was at work:
 *
 *   worker      | forward ....... | waits ............. | forward ....... |
 *   scheduler   | waits ......... | rank_requests() ... | waits ......... |
 *
 * The scheduler's code costs no more than the workers wait, since it may run while they work.
 */
#include "trace/analyse/reports.h"

/** Of the workers' traces together. */
typedef struct {
    int64_t steps;    ///< Of the one with the most.
    int64_t waits_ns; ///< Of the one that waits longest for another process.
} Workers;

static Workers see_workers(const Reports *reports) {
    Workers workers = {0};
    VEC_EACH (report, reports->traces) {
        const Verdict *all = &report->all_steps;
        if (report->is_watch && report->role == PROCESS_WORKER && report->steps.count) {
            // A worker that spins in its wait is also queued for a core there.
            int64_t ns = all->ns[CAUSE_OTHER_PROCESS] + all->ns[CAUSE_CPU_STARVED];
            workers = (Workers){greater(workers.steps, all->steps), greater(workers.waits_ns, ns)};
        }
    }
    return workers;
}

static void scale(Finding *finding, int64_t ns) {
    int64_t claimed_ns = finding_claimed_ns(finding);
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
        finding->claims[cause] = part_of(finding->claims[cause], ns, claimed_ns);
    }
    finding->share *= (double)finding_claimed_ns(finding) / (double)claimed_ns;
}

/** Of those that the join has made smaller. */
static void drop_small_findings(Report *report) {
    size_t kept = 0;
    VEC_EACH (finding, report->findings) {
        int percent = finding->kind == FINDING_other_process ? SAMPLED_WAIT_PERCENT
                      : report->role == PROCESS_SCHEDULER    ? LONG_STALLS_PERCENT
                                                             : 0;
        if (finding->share * 100 >= percent) {
            report->findings.items[kept++] = *finding;
        }
    }
    report->findings.count = kept;
}

/** Returns how much of the workers' waits its findings explain. */
static int64_t join_scheduler(Report *report, Workers workers) {
    int64_t explained_ns = 0;
    VEC_EACH (finding, report->findings) {
        if (finding->kind != FINDING_cpu_starved) {
            scale(finding, workers.waits_ns - explained_ns);
            explained_ns += finding_claimed_ns(finding);
        }
    }
    return explained_ns;
}

static void join_worker(Report *report, int64_t explained_ns) {
    VEC_EACH (finding, report->findings) {
        if (finding->kind == FINDING_other_process) {
            scale(finding, greater(0, finding_claimed_ns(finding) - explained_ns));
            finding->advice = "No one function of the scheduler explains this part. `trace report "
                              "--by host` shows what it runs.";
        }
    }
}

void processes_join(Reports *reports) {
    Workers workers = see_workers(reports);
    int64_t explained_ns = UNKNOWN;
    VEC_EACH (report, reports->traces) {
        if (workers.steps && report->is_watch && report->role == PROCESS_SCHEDULER) {
            explained_ns = greater(explained_ns, join_scheduler(report, workers));
        }
    }
    VEC_EACH (report, reports->traces) {
        if (!workers.steps || !report->is_watch) {
            continue;
        }
        if (report->role == PROCESS_WORKER && explained_ns != UNKNOWN) {
            join_worker(report, explained_ns);
        }
        drop_small_findings(report);
        int64_t steps = report->role == PROCESS_WORKER ? report->all_steps.steps : workers.steps;
        VEC_EACH (finding, report->findings) {
            finding->ns = finding_claimed_ns(finding) / greater(1, steps);
        }
        findings_sort(&report->findings);
        for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
            if (report->of_stage[stage]) {
                report->of_stage[stage]->findings = report->findings;
            }
        }
    }
}
