#include "trace/analyse/report.h"

#include "fs/path.h"
#include "trace/analyse/accounting.h"
#include "trace/analyse/folding.h"

enum { MOST_GAPS = 10 };

typedef struct {
    Arena *arena, *scratch;
    const Trace *trace;
    const Account *account;
    const Profile *profile;
    Namer *namer;
    Report *report;
    Stage stage;
    size_t *row_of_step;
} Summing;

static bool is_wanted(const Summing *summing, Stage stage) {
    return summing->stage == ALL_STAGES || summing->stage == stage;
}

static void list_steps(Summing *summing) {
    const Trace *trace = summing->trace;
    Report *report = summing->report;
    summing->row_of_step = NEW_ARRAY(summing->scratch, size_t, trace->steps.count);
    for (size_t i = 0; i < trace->steps.count; i++) {
        const Step *step = &trace->steps.items[i];
        if (step->is_left_out || !is_wanted(summing, step->stage)) {
            continue;
        }
        const StepAccount *account = &summing->account->steps[i];
        summing->row_of_step[i] = report->steps.count;
        VEC_PUSH(
            summing->arena, report->steps,
            (StepRow){.index = (uint32_t)i,
                      .label = str_copy(summing->arena, trace_name(trace, step->label)),
                      .stage = step->stage,
                      .start_ns = step->start - trace->steps.items[0].start,
                      .wall_ns = length_of(account->time),
                      .requests = step->requests,
                      .batch = step->batch,
                      .idle_ns = account->idle_ns,
                      .stall_ns = account->ns[CAUSE_STALL],
                      .has_overhead = interval_set_overlap(&summing->profile->overheads,
                                                           (Interval){step->start, step->end}) > 0,
                      .is_counted = summing->profile->steps.items[i].is_counted});
        report->stages[step->stage].steps++;
        report->stages[step->stage].wall_ns += length_of(account->time);
        for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
            report->stages[step->stage].ns[cause] += account->ns[cause];
        }
    }
}

static void add_event(Summing *summing, const DeviceEvent *event, BusyGrowth growth) {
    Report *report = summing->report;
    report->device_ns += event->duration;
    report->busy_ns += growth.busy_ns;
    report->lent_ns += event->has_lent_stack ? event->duration : 0;
    report->noted_ns += event->has_noted_stack ? event->duration : 0;
    if (event->launch == NO_LAUNCH) {
        report->unattributed_ns += event->duration;
    } else if (summing->trace->calls.items[event->launch].is_graph_replay) {
        report->graph_ns += event->duration;
    }
}

/** Steps may overlap on the device, so each step and each stage has a union of its own. */
static void add_to_step(Summing *summing, const DeviceEvent *event, BusyTime *of_steps,
                        BusyTime *of_stages) {
    StepRow *step = &summing->report->steps.items[summing->row_of_step[event->step]];
    StageRow *stage = &summing->report->stages[step->stage];
    of_steps[event->step].arena = of_stages[step->stage].arena = summing->scratch;
    step->device_ns += event->duration;
    step->busy_ns += busy_time_add(&of_steps[event->step], event).busy_ns;
    stage->device_ns += event->duration;
    stage->busy_ns += busy_time_add(&of_stages[step->stage], event).busy_ns;
}

static void add_all_events(Summing *summing) {
    const Trace *trace = summing->trace;
    Arena *scratch = summing->scratch;
    BusyTime of_all = {.arena = scratch}, of_wanted = {.arena = scratch},
             of_stages[STAGE_COUNT] = {0};
    BusyTime *of_steps = NEW_ARRAY(scratch, BusyTime, trace->steps.count);
    VEC_EACH (event, trace->events) {
        int64_t idle =
            trace_recorded_before(trace, event->start, busy_time_add(&of_all, event).idle_ns);
        Stage stage = counted_stage(trace, event);
        if (!is_wanted(summing, stage)) {
            continue;
        }
        add_event(summing, event, busy_time_add(&of_wanted, event));
        summing->report->idle_ns += idle;
        if (stage != NO_STAGE) {
            add_to_step(summing, event, of_steps, of_stages);
            summing->report->stages[stage].idle_ns += idle;
        } else if (event->step != NO_STEP) {
            summing->report->cut_short_ns += event->duration;
        }
    }
    summing->report->devices = (int64_t)of_all.ends.count;
}

/** In short, what the thread that launched `next` was in, halfway through the gap before it. */
static const char *describe_gap(Summing *summing, const DeviceEvent *next, int64_t duration) {
    const Trace *trace = summing->trace;
    if (next->launch == NO_LAUNCH) {
        return NULL;
    }
    const Thread *thread = &trace->threads.items[trace->calls.items[next->launch].thread];
    StackId stack = thread_stack_at(thread, next->start - duration + duration / 2);
    StackId shown = owning_level(trace, stack);
    return shown ? name_of_level(summing->namer, shown)->brief : NULL;
}

static int compare_gaps(const void *left, const void *right) {
    const Gap *a = left, *b = right;
    return a->duration != b->duration ? COMPARE(b->duration, a->duration)
                                      : COMPARE(a->next_event, b->next_event);
}

static void list_gaps(Summing *summing) {
    const Trace *trace = summing->trace;
    VEC(Gap) longest = {0};
    VEC_EACH (gap, trace->gaps) {
        bool is_long = longest.count < MOST_GAPS || gap->duration > VEC_LAST(longest)->duration;
        if (is_long &&
            is_wanted(summing, counted_stage(trace, &trace->events.items[gap->next_event]))) {
            longest.count -= longest.count == MOST_GAPS;
            VEC_PUSH(summing->scratch, longest, *gap);
            VEC_SORT(longest, compare_gaps);
        }
    }
    VEC_EACH (gap, longest) {
        const DeviceEvent *next = &trace->events.items[gap->next_event];
        VEC_PUSH(summing->arena, summing->report->gaps,
                 (GapRow){.ns = gap->duration,
                          .before = name_of_event(summing->namer, next->name)->brief,
                          .doing = describe_gap(summing, next, gap->duration)});
    }
}

static const char *describe_lending(Arena *arena, const Report *report) {
    int64_t wanting_ns = report->graph_ns - report->noted_ns;
    if (!report->lent_ns) {
        return "All of that is unmatched: --stacks-from lent no stack.";
    }
    int64_t unmatched_ns = wanting_ns - report->lent_ns;
    return format(arena, "Of that, %s has a lent stack (" LENT_MARK "); %s is unmatched.",
                  share_text(arena, report->lent_ns, wanting_ns),
                  unmatched_ns ? time_text(arena, unmatched_ns) : "none");
}

/** On the graphs' work that their own notes do not name. */
static const char *describe_graphs(const Summing *summing, bool has_reference) {
    Arena *arena = summing->arena;
    const Report *report = summing->report;
    const char *notes = summing->trace->graph_notes;
    const char *start =
        format(arena, "%s of the work is in CUDA graphs%s",
               share_text(arena, report->graph_ns - report->noted_ns, report->device_ns),
               report->noted_ns ? " and matches no noted node" : "");
    const char *cause =
        !notes || (same(notes, "on") && !summing->trace->lacks_graph_notes) ? ""
        : same(notes, "on")  ? " Some replays have no notes: their graph could not be followed, or "
                               "was not replayed through CUDAGraph.replay."
        : same(notes, "off") ? " Noting graphs was off."
                             : format(arena, " Noting graphs was turned off: %s.", notes);
    if (has_reference) {
        return format(arena, "%s. %s%s", start, describe_lending(arena, report), cause);
    }
    return format(arena,
                  "%s, %s lead only to the replay.%s For their code, %sadd "
                  "--stacks-from with a trace of an eager run, or of the graphs' capture.",
                  start, report->noted_ns ? "so those kernels" : "whose kernels", cause,
                  notes ? "" : "use `--patch live --set graphs=true`, or ");
}

static const char *describe_frames(const Summing *summing) {
    if (summing->trace->watch) {
        return "Times are estimates from samples. A frame's number is the line of its def.";
    }
    if (summing->trace->has_lines) {
        return "A line number with a function's name is that of its def. One alone is that of the "
               "call.";
    }
    return summing->report->has_frames || summing->report->lent_ns
               ? "A frame's number is the line of its def; `capture --lines` gives that of the "
                 "call."
               : "The trace has no Python frames.";
}

static void add_note(Summing *summing, const char *text) {
    VEC_PUSH(summing->arena, summing->report->notes, (Note){text});
}

static void note_first_uses(Summing *summing) {
    const Verdict *verdict = &summing->report->verdict;
    const Charge *largest = NULL;
    VEC_EACH (charge, summing->account->charges) {
        if (charge->cause == CAUSE_FIRST_USE && (!largest || charge->ns > largest->ns) &&
            step_counts_for(&summing->profile->steps.items[charge->step], verdict->stage)) {
            largest = charge;
        }
    }
    if (largest && verdict->ns[CAUSE_FIRST_USE] > verdict_true_ns(verdict) / 20) {
        Arena *arena = summing->arena;
        const Name *code = largest->code ? name_of_level(summing->namer, largest->code) : NULL;
        add_note(summing, format(arena,
                                 "%s went on first uses, most in %s. Later calls are quick, "
                                 "so that counts toward no finding.",
                                 time_text(arena, verdict->ns[CAUSE_FIRST_USE]),
                                 code_in_words(arena, code)));
    }
}

/** Such work is in no step, so its share is of the whole trace, whichever stage is shown. */
static void note_unattributed(Summing *summing) {
    int64_t all_ns = 0, ns = 0;
    VEC_EACH (sample, summing->profile->samples[OF_DEVICE]) {
        all_ns += sample->ns;
        ns += sample->key.has_launch ? 0 : sample->ns;
    }
    if (ns) {
        add_note(summing,
                 format(summing->arena,
                        "%s of the work is unattributed: the trace does not have its launch.",
                        share_text(summing->arena, ns, all_ns)));
    }
}

static void note_missing_lines(Summing *summing) {
    int64_t all_ns = 0, ns = summing->trace->unlike_lines_step_ns;
    VEC_EACH (sample, summing->profile->samples[OF_DEVICE]) {
        all_ns += sample->ns;
    }
    if (ns > all_ns / 20) {
        add_note(summing, format(summing->arena,
                                 "%s of the work has no lines: --lines learns them from one extra "
                                 "step, which ran other operators. Another capture may have them.",
                                 share_text(summing->arena, ns, all_ns)));
    }
}

/** The most important come first, as the screen shows only a few. */
static void add_notes(Summing *summing, bool has_reference) {
    Arena *arena = summing->arena;
    Report *report = summing->report;
    const Verdict *verdict = &report->verdict;
    if (report->graph_ns > report->noted_ns) {
        add_note(summing, describe_graphs(summing, has_reference));
    }
    note_unattributed(summing);
    int64_t profilers_ns = verdict->ns[CAUSE_PROFILER] / greater(1, verdict->steps);
    if (!verdict->unrecorded_ns && profilers_ns > verdict->wall_ns / 20) {
        add_note(summing,
                 format(arena, "%s of a step are the profiler's own, and count toward no finding.",
                        time_text(arena, profilers_ns)));
    }
    if (verdict->steps == 1 && verdict->bound == BOUND_BY_HOST && report->steps.count &&
        !report->is_watch) {
        add_note(summing, "With only one step, work that is done once, such as loading a kernel, "
                          "looks like every step's.");
    }
    note_first_uses(summing);
    note_missing_lines(summing);
    VEC_PUSH(arena, report->notes, (Note){describe_frames(summing), .is_on_code = true});
}

/** A sequence is of one step, so of one stage. */
static Samples wanted_samples(const Summing *summing, SampleKind kind) {
    Stage stage = kind == OF_SEQUENCE ? summing->report->verdict.stage : summing->stage;
    if (stage == ALL_STAGES || stage == WHOLE_TRACE) {
        return summing->profile->samples[kind];
    }
    Samples wanted = {0};
    VEC_EACH (sample, summing->profile->samples[kind]) {
        if (sample->key.stage == stage) {
            VEC_PUSH(summing->scratch, wanted, *sample);
        }
    }
    return wanted;
}

static void add_rows(Summing *summing, bool with_stacks) {
    Report *report = summing->report;
    for (SampleKind kind = 0; kind < SAMPLE_KIND_COUNT; kind++) {
        Samples samples = wanted_samples(summing, kind);
        for (By by = 0; by < BY_COUNT; by++) {
            const Grouping *grouping = &GROUPINGS[by];
            if (grouping->key_of && grouping->samples == kind &&
                (grouping->json_key || with_stacks)) {
                report->rows[by] = group_samples(summing->namer, samples, by);
            }
            if (with_stacks && grouping->key_of && grouping->samples == kind) {
                fold_rows(summing->namer, samples, by, report->rows[by]);
            }
        }
        if (with_stacks) {
            report->stacks[kind] = fold_samples(summing->namer, samples, kind);
        }
    }
}

static void add_host_costs(Summing *summing) {
    Rows *rows = &summing->report->host_costs;
    Map stacks = {.arena = summing->scratch};
    VEC_EACH (charge, summing->account->charges) {
        const StepTimes *step = &summing->profile->steps.items[charge->step];
        bool is_steady = cause_is_steady_host(charge->cause) || charge->cause == CAUSE_GRAPH_MISS ||
                         charge->cause == CAUSE_OTHER_PROCESS;
        if (!is_steady || !charge->code || !step->is_counted || !is_wanted(summing, step->stage)) {
            continue;
        }
        size_t number = map_add_copy(&stacks, KEY_OF(charge->code));
        if (number >= rows->count) {
            const Trace *trace = summing->trace;
            StackId module = trace_innermost(trace, charge->code)->module;
            RowKey key = {.code = name_of_level(summing->namer, charge->code)};
            key.module =
                module ? name_of_text(summing->namer, trace_frame(trace, module)->class) : NULL;
            VEC_PUSH(summing->arena, *rows, (Row){.key = key});
        }
        rows->items[number].ns += charge->ns;
        rows->items[number].count++;
    }
}

/** Limits a copy of what all the reports on a trace have in common to one stage, and fills it. */
static Report sum_up(Report report, const Account *account, Namer *namer, ReportOptions options) {
    const Profile *profile = account->profile;
    AUTO_ARENA scratch = {0};
    Summing summing = {namer->arena, &scratch, profile->trace, account,
                       profile,      namer,    &report,        options.stage};
    report.stage = options.stage;
    list_steps(&summing);
    add_all_events(&summing);
    list_gaps(&summing);
    for (Stage stage = 0; stage <= NO_STAGE; stage++) {
        report.collective_ns += is_wanted(&summing, stage) ? profile->collective_ns[stage] : 0;
        report.exposed_ns += is_wanted(&summing, stage) ? profile->exposed_ns[stage] : 0;
        if (stage < STAGE_COUNT && report_has_stage(&report, stage) &&
            report.verdicts[stage].steps * verdict_mean_step_ns(&report.verdicts[stage]) >=
                report.verdict.steps * verdict_mean_step_ns(&report.verdict)) {
            report.verdict = report.verdicts[stage];
        }
    }
    report.typical_step = account_typical_step(account, report.verdict.stage);
    Findings all = report.findings;
    report.findings = (Findings){0};
    VEC_EACH (finding, all) {
        if (report.is_watch || is_wanted(&summing, finding->stage)) {
            VEC_PUSH(namer->arena, report.findings, *finding);
        }
    }
    add_rows(&summing, options.with_stacks);
    add_host_costs(&summing);
    add_notes(&summing, options.has_reference);
    return report;
}

static void add_warnings(Arena *arena, const Profile *profile, Strings *warnings) {
    const Trace *trace = profile->trace;
    VEC_EACH (warning, trace->facts.warnings) {
        VEC_PUSH(arena, *warnings, str_copy(arena, str(*warning)));
    }
    if (profile->missing_ns) {
        VEC_PUSH(arena, *warnings,
                 format(arena,
                        "the host waits %s for the device while the trace shows no work there: "
                        "kernels are missing, or another process has the device",
                        time_text(arena, profile->missing_ns)));
    }
}

static int64_t mean_gpu_busy_percent(const Watch *watch) {
    int64_t sum = 0, count = (int64_t)watch->gpus.count;
    VEC_EACH (gpu, watch->gpus) {
        if (gpu->busy_percent == UNKNOWN) {
            return UNKNOWN;
        }
        sum += gpu->busy_percent;
    }
    return count ? (sum + count / 2) / count : UNKNOWN;
}

/** A worker or a scheduler that runs no step holds nothing up. */
static void add_watch(Report *report, const Account *account, Namer *namer, Stage stage) {
    const Trace *trace = account->profile->trace;
    report->is_watch = true;
    report->role = trace->watch->role;
    report->watched_ns = length_of(trace->watch->time);
    int64_t start = trace->watch->time.start;
    report->first_step_ns = trace->steps.count ? trace->steps.items[0].start - start : 0;
    report->watched_from = (int64_t)((uint64_t)trace->facts.base_time + (uint64_t)start);
    VEC_EACH (collection, trace->collections) {
        VEC_PUSH(namer->arena, report->collections,
                 (Interval){collection->start - start, collection->end - start});
    }
    report->gpu_busy_percent = mean_gpu_busy_percent(trace->watch);
    report->all_steps = verdict_make(account, stage);
    if (trace->steps.count || report->role == PROCESS_FRONTEND) {
        findings_add(&report->findings, account, namer, &report->all_steps);
    }
}

static void add_timelines(Report *report, const Account *account, Namer *namer) {
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        timelines_add(&report->timelines, account, namer, account_typical_step(account, stage));
    }
    VEC_EACH (finding, report->findings) {
        timelines_add(&report->timelines, account, namer, finding->occurrence->step);
    }
    if (report->is_watch) {
        timelines_add_slowest(&report->timelines, account, namer);
    }
}

Report report_make(Arena *arena, const Trace *trace, ReportOptions options) {
    AUTO_ARENA scratch = {0};
    Profile profile = profile_make(&scratch, trace, options.with_stacks);
    Account account = account_make(&profile);
    for (Stage stage = 0; stage <= WHOLE_TRACE; stage++) {
        uint32_t typical = stage == ALL_STAGES ? NO_STEP : account_typical_step(&account, stage);
        if (typical != NO_STEP) {
            profile_add_sequence(&profile, typical);
        }
    }
    Namer namer = namer_open(arena, &scratch, trace);
    const char *device_name = trace->facts.device_name;
    Report common = {
        .path = str_copy(arena, str(trace->path)),
        .rank = trace->facts.rank,
        .pid = trace->pid,
        .device_name = device_name ? str_copy(arena, str(device_name)) : NULL,
        .bandwidth = trace->floor.bandwidth,
        .origin = trace->facts.origin,
        .has_device = trace->has_device,
        .lacks_steps = trace->lacks_steps,
        .has_frames = trace->has_frames,
        .has_work = trace->events.count > 0,
        .verdict = verdict_make(&account, WHOLE_TRACE),
        .rank_steps = rank_steps_make(&account, &namer),
    };
    add_warnings(arena, &profile, &common.warnings);
    if (trace->watch) {
        add_watch(&common, &account, &namer, options.stage);
    } else {
        findings_add(&common.findings, &account, &namer, &common.verdict);
    }
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        VEC_EACH (step, account.unrecorded_steps[stage]) {
            VEC_PUSH(arena, common.unrecorded_steps[stage], *step);
        }
        common.verdicts[stage] = verdict_make(&account, stage);
        if (!trace->watch) {
            findings_add(&common.findings, &account, &namer, &common.verdicts[stage]);
        }
    }
    if (options.with_stacks) {
        add_timelines(&common, &account, &namer);
    }
    Report report = sum_up(common, &account, &namer, options);
    for (options.stage = 0; report.stage == ALL_STAGES && options.stage < STAGE_COUNT;
         options.stage++) {
        if (report.stages[options.stage].steps) {
            report.of_stage[options.stage] = NEW(arena, Report);
            *report.of_stage[options.stage] = sum_up(common, &account, &namer, options);
        }
    }
    return report;
}

bool report_has_stage(const Report *report, Stage stage) {
    bool has_any_work = false;
    for (Stage each = 0; each < STAGE_COUNT; each++) {
        has_any_work |= report->stages[each].device_ns > 0;
    }
    return report->stages[stage].steps && (report->stages[stage].device_ns || !has_any_work);
}

Report *report_of_stage(const Report *report, Stage stage) {
    if (stage < STAGE_COUNT && report->stage == ALL_STAGES) {
        return report->of_stage[stage];
    }
    return report->verdict.stage == stage && report->verdict.steps ? (Report *)report : NULL;
}

const char *report_title(Arena *arena, const Report *report) {
    if (report->rank != UNKNOWN) {
        return format(arena, "rank %lld", (long long)report->rank);
    }
    if (report->role != PROCESS_WORKER) {
        return role_in_words(report->role);
    }
    return report->pid == UNKNOWN ? path_name(report->path)
                                  : format(arena, "pid %lld", (long long)report->pid);
}
