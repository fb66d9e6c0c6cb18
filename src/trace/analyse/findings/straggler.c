// The ranks wait for one of them: always the same, or in each step the one with the most work.
#include "trace/analyse/ranks.h"

static int64_t in_one_step(const Report *report, const Row *row) {
    return row ? row->ns / greater((int64_t)report->steps.count, 1) : 0;
}

static const Name *call_site_of(const Report *report, const Name *kernel) {
    VEC_EACH (row, report->rows[BY_CALL]) {
        if (row->key.name == kernel) {
            return row->key.call_site;
        }
    }
    return NULL;
}

/** What the late rank spends more time in than its peer. */
typedef struct {
    const char *what; ///< NULL if the trace does not show it.
    const Name *code;
    int64_t ns;
} Excess;

static Excess find_excess(const Comparison *comparison, const Lateness *lateness) {
    const Report *late = comparison->ranks.items[lateness->rank];
    const Report *peer = comparison->ranks.items[lateness->peer];
    int64_t parts = lateness->steps.items[0]->of_rank[lateness->rank]->parts;
    if (lateness->code_ns >= lateness->work_ns) {
        return (Excess){lateness->code ? code_in_words(comparison->arena, lateness->code) : NULL,
                        lateness->code, lateness->code_ns * parts};
    }
    const Name *kernel = NULL;
    int64_t most = lateness->work_ns * parts / EXPLAINING_PARTS;
    KernelPairs pairs = lateness_kernels(comparison, lateness);
    VEC_EACH (pair, pairs) {
        int64_t ns = in_one_step(late, pair->late) - in_one_step(peer, pair->peer);
        kernel = ns > most ? pair->late->key.name : kernel;
        most = greater(most, ns);
    }
    return kernel ? (Excess){kernel->brief, call_site_of(late, kernel), most}
                  : (Excess){late->has_device ? "its kernels" : "its operators", NULL,
                             lateness->work_ns * parts};
}

static Finding word_steady(const Comparison *comparison, const Lateness *lateness) {
    Arena *arena = comparison->arena;
    const Report *late = comparison->ranks.items[lateness->rank];
    Excess excess = find_excess(comparison, lateness);
    const char *cause = excess.what ? format(arena, ", which spends %s more in %s",
                                             time_text(arena, excess.ns), excess.what)
                                    : "";
    return (Finding){
        .code = excess.code,
        .figures = {{"excess_ns", excess.ns}},
        .summary = format(arena, "The others wait for %s%s", report_title(arena, late), cause),
        .evidence = lateness_in_words(comparison, lateness),
        .advice = excess.what ? "Move that rank's extra work, or spread it over the ranks."
                              : "See whether that rank's process has less CPU than the others.",
    };
}

/** The steps in which one rank is late because it has more work. */
typedef struct {
    JobSteps steps;
    size_t late;     ///< NO_RANK if it is not always the same.
    int64_t ns;      ///< How long the others wait in all.
    int64_t own_ns;  ///< The late ranks' time in the collectives, which is what those really take.
    int64_t prompts; ///< The steps in which only the late rank has a prompt.
} Uneven;

/** How long the rank with the least work waits for the late one's; 0 if that may be noise. */
static int64_t wait_for_more_work(const Comparison *comparison, const JobStep *step,
                                  bool *is_for_prompt) {
    const RankStep *late = step->of_rank[step->late];
    size_t idlest = 0;
    for (size_t rank = 0; rank < comparison->ranks.count; rank++) {
        if (step->of_rank[rank]->ns[CAUSE_WORK] < step->of_rank[idlest]->ns[CAUSE_WORK]) {
            idlest = rank;
        }
    }
    const RankStep *peer = step->of_rank[idlest];
    int64_t ns = lesser(lateness_wait_ns(step, idlest, step->late),
                        late->ns[CAUSE_WORK] - peer->ns[CAUSE_WORK]);
    *is_for_prompt =
        peer->stage == STAGE_DECODE && (late->stage == STAGE_PREFILL || late->stage == STAGE_MIXED);
    // On a CPU, an operator that was interrupted looks like more work.
    bool is_certain = comparison->ranks.items[step->late]->has_device || batches_differ(late, peer);
    return is_certain && late->parts == 1 && ns > late->wall_ns / 100 * UNEVEN_WORK_PERCENT ? ns
                                                                                            : 0;
}

static Uneven measure_uneven(const Comparison *comparison) {
    Uneven uneven = {0};
    VEC_EACH (each, comparison->steps) {
        JobStep *step = *each;
        bool is_for_prompt = false;
        int64_t ns = step->is_taken || step->late == NO_RANK
                         ? 0
                         : wait_for_more_work(comparison, step, &is_for_prompt);
        if (ns) {
            uneven.late = !uneven.steps.count || uneven.late == step->late ? step->late : NO_RANK;
            uneven.ns += ns;
            uneven.own_ns += step->of_rank[step->late]->collective_ns;
            uneven.prompts += is_for_prompt;
            VEC_PUSH(comparison->scratch, uneven.steps, step);
        }
    }
    return uneven;
}

static Finding word_uneven(const Comparison *comparison, const Uneven *uneven) {
    Arena *arena = comparison->arena;
    int64_t count = (int64_t)uneven->steps.count;
    bool is_for_prompts = uneven->prompts > count / 2;
    const char *work = is_for_prompts ? "a prompt" : "the most work";
    return (Finding){
        .figures = {{"late_steps", count},
                    {"wait_ns", uneven->ns / count},
                    {"collective_ns", uneven->own_ns / count}},
        .summary = format(arena, "The others wait for %s %s",
                          uneven->late == NO_RANK
                              ? "whichever rank has"
                              : format(arena, "%s when it has",
                                       report_title(arena, comparison->ranks.items[uneven->late])),
                          work),
        .evidence =
            format(arena,
                   "In %lld of %zu steps, one rank has more work. The collectives then take "
                   "%s a step, and the others wait %s for it.",
                   (long long)count, comparison->steps.count,
                   time_text(arena, uneven->own_ns / count), time_text(arena, uneven->ns / count)),
        .advice = is_for_prompts
                      ? "Give the ranks their prompts in the same step, cut prompts into "
                        "smaller chunks, or prefill on other servers."
                      : "Balance the requests or the experts over the ranks.",
    };
}

void find_straggler(Comparison *comparison) {
    VEC_EACH (lateness, comparison->latenesses) {
        if (!lateness->steps.items[0]->is_taken) {
            comparison_report(comparison, lateness->steps, lateness->rank,
                              word_steady(comparison, lateness));
        }
    }
    Uneven uneven = measure_uneven(comparison);
    int64_t all_ns = 0;
    VEC_EACH (step, comparison->steps) {
        all_ns += (*step)->of_rank[0]->wall_ns;
    }
    if (uneven.steps.count >= FEWEST_LATE_STEPS && uneven.ns > all_ns / 100 * UNEVEN_WORK_PERCENT) {
        comparison_report(comparison, uneven.steps, uneven.late, word_uneven(comparison, &uneven));
    }
}
