#include "trace/analyse/report.h"

#include "fs/path.h"
#include "trace/analyse/units.h"
#include "trace/model/kernel_name.h"

enum { MOST_GAPS = 10 };

typedef struct {
    Arena *arena, *scratch;
    const Trace *trace;
    Namer namer;
    Report *report;
    Stage stage;
    Map sample_keys;
    Samples samples;
    size_t *row_of_step;
} Summing;

static bool is_wanted(const Summing *summing, Stage stage) {
    return summing->stage == ALL_STAGES || summing->stage == stage;
}

/** NO_STAGE if no step that counts launched the work. */
static Stage counted_stage(const Trace *trace, const DeviceEvent *event) {
    bool is_left_out = event->step != NO_STEP && trace->steps.items[event->step].is_left_out;
    return is_left_out ? NO_STAGE : event_stage(trace, event);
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
        summing->row_of_step[i] = report->steps.count;
        VEC_PUSH(summing->arena, report->steps,
                 (StepRow){.label = str_copy(summing->arena, trace_name(trace, step->label)),
                           .stage = step->stage,
                           .start_ns = step->start - trace->steps.items[0].start,
                           .wall_ns = step->end - step->start});
        report->stages[step->stage].steps++;
        report->stages[step->stage].wall_ns += step->end - step->start;
    }
}

static void add_to_sample(Summing *summing, const DeviceEvent *event) {
    uint32_t key[] = {event->name, event->stack, event->launch != NO_LAUNCH, event->has_lent_stack};
    size_t number = map_add_copy(&summing->sample_keys, KEY_OF(key));
    if (number == summing->samples.count) {
        VEC_PUSH(summing->scratch, summing->samples,
                 (Sample){.name = event->name,
                          .stack = event->stack,
                          .has_launch = event->launch != NO_LAUNCH,
                          .has_lent_stack = event->has_lent_stack});
    }
    Sample *sample = &summing->samples.items[number];
    sample->count++;
    sample->ns += event->duration;
}

static void add_event(Summing *summing, const DeviceEvent *event, BusyGrowth growth) {
    Report *report = summing->report;
    report->device_ns += event->duration;
    report->busy_ns += growth.busy_ns;
    report->lent_ns += event->has_lent_stack ? event->duration : 0;
    if (event->launch == NO_LAUNCH) {
        report->unattributed_ns += event->duration;
    } else if (summing->trace->calls.items[event->launch].is_graph_replay) {
        report->graph_ns += event->duration;
    }
    add_to_sample(summing, event);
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
        int64_t idle = busy_time_add(&of_all, event).idle_ns;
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
    const Innermost *in = trace_innermost(trace, stack);
    StackId shown = in->code ? in->code : in->frame ? in->frame : stack;
    return shown ? name_of_level(&summing->namer, shown)->brief : NULL;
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
                          .before = name_of_event(&summing->namer, next->name)->brief,
                          .doing = describe_gap(summing, next, gap->duration)});
    }
}

static const char *describe_graphs(Arena *arena, const Report *report, bool has_reference) {
    const char *start = format(arena, "%s of the work is in CUDA graphs",
                               share_text(arena, report->graph_ns, report->device_ns));
    if (!has_reference) {
        return format(arena,
                      "%s, whose kernels lead only to the replay. For their code, add "
                      "--stacks-from with a trace of an eager run, or of the graphs' capture.",
                      start);
    }
    if (!report->lent_ns) {
        return format(arena, "%s. All of that is unmatched: --stacks-from lent no stack.", start);
    }
    int64_t unmatched_ns = report->graph_ns - report->lent_ns;
    return format(arena, "%s. Of that, %s has a lent stack (" LENT_MARK "); %s is unmatched.",
                  start, share_text(arena, report->lent_ns, report->graph_ns),
                  unmatched_ns ? time_text(arena, unmatched_ns) : "none");
}

/** Whether a reader would wonder why busy and idle do not add up to some stage's step. */
static bool has_unexplained_step_time(const Report *report) {
    for (Stage stage = 0; report->has_device && stage < STAGE_COUNT; stage++) {
        const StageRow *row = &report->stages[stage];
        if (row->busy_ns + row->idle_ns < row->wall_ns / 3 * 2) {
            return true;
        }
    }
    return false;
}

static void add_notes(Arena *arena, Report *report, bool has_reference) {
    if (has_unexplained_step_time(report)) {
        const char *text = "Idle time counts only the gaps between kernels, so busy and idle add "
                           "up to less than a step.";
        VEC_PUSH(arena, report->notes, (Note){text, NOTE_ON_OVERVIEW});
    }
    if (report->graph_ns) {
        VEC_PUSH(arena, report->notes, (Note){describe_graphs(arena, report, has_reference)});
    }
    if (report->unattributed_ns) {
        const char *text =
            format(arena, "%s of the work is unattributed: the trace does not have its launch.",
                   share_text(arena, report->unattributed_ns, report->device_ns));
        VEC_PUSH(arena, report->notes, (Note){text});
    }
    const char *text = report->has_frames || report->lent_ns
                           ? "A frame's number is the line of its def, not of the call."
                           : "The trace has no Python frames.";
    VEC_PUSH(arena, report->notes, (Note){text, NOTE_ON_CODE});
}

const char *report_title(Arena *arena, const Report *report) {
    if (report->rank != UNKNOWN) {
        return format(arena, "rank %lld", (long long)report->rank);
    }
    return report->pid == UNKNOWN ? path_name(report->path)
                                  : format(arena, "pid %lld", (long long)report->pid);
}

Report report_make(Arena *arena, const Trace *trace, ReportOptions options) {
    AUTO_ARENA scratch = {0};
    Report report = {
        .path = str_copy(arena, str(trace->path)),
        .rank = trace->facts.rank,
        .pid = trace->pid,
        .origin = trace->facts.origin,
        .has_device = trace->has_device,
        .has_frames = trace->has_frames,
    };
    VEC_EACH (warning, trace->facts.warnings) {
        VEC_PUSH(arena, report.warnings, str_copy(arena, str(*warning)));
    }
    Summing summing = {
        .arena = arena,
        .scratch = &scratch,
        .trace = trace,
        .namer = namer_open(arena, &scratch, trace),
        .report = &report,
        .stage = options.stage,
        .sample_keys = {.arena = &scratch},
    };
    list_steps(&summing);
    add_all_events(&summing);
    list_gaps(&summing);
    for (By by = 0; by < BY_COUNT; by++) {
        report.rows[by] =
            GROUPINGS[by].key_of ? group_samples(&summing.namer, summing.samples, by) : (Rows){0};
    }
    if (options.with_stacks) {
        report.stacks = fold_samples(&summing.namer, summing.samples);
    }
    VEC_EACH (kernel, report.rows[BY_KERNEL]) {
        report.collective_ns += kernel_is_collective(kernel->key.name->frame.name) ? kernel->ns : 0;
    }
    add_notes(arena, &report, options.has_reference);
    return report;
}
