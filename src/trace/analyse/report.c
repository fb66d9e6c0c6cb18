#include "trace/analyse/report.h"

#include "trace/analyse/groupings.h"
#include "trace/model/gaps.h"
#include "trace/model/kernel_name.h"

enum { MOST_GAPS = 10 };

typedef struct {
    Tally tally;
    Report *report;
    Stage stage;
    Map bundle_keys;
    Bundles bundles;
    size_t *row_of_step;
} Summing;

static bool is_wanted(const Summing *summing, Stage stage) {
    return summing->stage == STAGE_COUNT || summing->stage == stage;
}

/** STAGE_COUNT if no step that counts launched the work. */
static Stage counted_stage(const Trace *trace, const DeviceEvent *event) {
    bool is_left_out = event->step != NO_STEP && trace->steps.items[event->step].is_left_out;
    return is_left_out ? STAGE_COUNT : event_stage(trace, event);
}

static void list_steps(Summing *summing) {
    const Trace *trace = summing->tally.trace;
    Report *report = summing->report;
    summing->row_of_step = NEW_ARRAY(summing->tally.scratch, size_t, trace->steps.count);
    for (size_t i = 0; i < trace->steps.count; i++) {
        const Step *step = &trace->steps.items[i];
        if (step->is_left_out || !is_wanted(summing, step->stage)) {
            continue;
        }
        summing->row_of_step[i] = report->steps.count;
        VEC_PUSH(summing->tally.arena, report->steps,
                 (StepRow){.label = str_copy(summing->tally.arena, trace_name(trace, step->label)),
                           .stage = step->stage,
                           .start_ns = step->start - trace->steps.items[0].start,
                           .wall_ns = step->end - step->start});
        report->stages[step->stage].steps++;
        report->stages[step->stage].wall_ns += step->end - step->start;
    }
}

static void add_to_bundle(Summing *summing, const DeviceEvent *event) {
    uint32_t key[] = {event->name, event->stack, event->launch != NO_LAUNCH, event->has_lent_stack};
    size_t number = map_add_copy(&summing->bundle_keys, KEY_OF(key));
    if (number == summing->bundles.count) {
        VEC_PUSH(summing->tally.scratch, summing->bundles,
                 (Bundle){.name = event->name,
                          .stack = event->stack,
                          .has_launch = event->launch != NO_LAUNCH,
                          .has_lent_stack = event->has_lent_stack});
    }
    Bundle *bundle = &summing->bundles.items[number];
    bundle->count++;
    bundle->ns += event->duration;
    bundle->lent_ns += event->has_lent_stack ? event->duration : 0;
}

static void add_event(Summing *summing, const DeviceEvent *event, Occupation occupation) {
    Report *report = summing->report;
    report->device_ns += event->duration;
    report->busy_ns += occupation.busy_ns;
    report->lent_ns += event->has_lent_stack ? event->duration : 0;
    if (event->launch == NO_LAUNCH) {
        report->unattributed_ns += event->duration;
    } else if (summing->tally.trace->calls.items[event->launch].is_graph_replay) {
        report->graph_ns += event->duration;
    }
    add_to_bundle(summing, event);
}

/** Steps may overlap on the device, so each step and each stage has a union of its own. */
static void add_to_step(Summing *summing, const DeviceEvent *event, Occupancy *of_steps,
                        Occupancy *of_stages) {
    StepRow *step = &summing->report->steps.items[summing->row_of_step[event->step]];
    StageRow *stage = &summing->report->stages[step->stage];
    of_steps[event->step].arena = of_stages[step->stage].arena = summing->tally.scratch;
    step->device_ns += event->duration;
    step->busy_ns += occupancy_add(&of_steps[event->step], event).busy_ns;
    stage->device_ns += event->duration;
    stage->busy_ns += occupancy_add(&of_stages[step->stage], event).busy_ns;
}

static void add_all_events(Summing *summing) {
    const Trace *trace = summing->tally.trace;
    Arena *scratch = summing->tally.scratch;
    Occupancy of_all = {.arena = scratch}, of_wanted = {.arena = scratch},
              of_stages[STAGE_COUNT] = {0};
    Occupancy *of_steps = NEW_ARRAY(scratch, Occupancy, trace->steps.count);
    VEC_EACH (event, trace->events) {
        int64_t idle = occupancy_add(&of_all, event).idle_ns;
        Stage stage = counted_stage(trace, event);
        if (!is_wanted(summing, stage)) {
            continue;
        }
        add_event(summing, event, occupancy_add(&of_wanted, event));
        summing->report->idle_ns += idle;
        if (stage != STAGE_COUNT) {
            add_to_step(summing, event, of_steps, of_stages);
            summing->report->stages[stage].idle_ns += idle;
        } else if (event->step != NO_STEP) {
            summing->report->cut_short_ns += event->duration;
        }
    }
    summing->report->devices = (int64_t)of_all.ends.count;
}

static void list_gaps(Summing *summing) {
    const Trace *trace = summing->tally.trace;
    VEC_EACH (gap, trace->gaps) {
        const DeviceEvent *next = &trace->events.items[gap->next_event];
        if (is_wanted(summing, counted_stage(trace, next)) &&
            summing->report->gaps.count < MOST_GAPS) {
            VEC_PUSH(summing->tally.arena, summing->report->gaps,
                     (GapRow){.ns = gap->duration,
                              .before = tally_short_name(&summing->tally, next->name),
                              .doing = tally_doing(&summing->tally, gap->stack)});
        }
    }
}

Report report_make(Arena *arena, const Trace *trace, ReportOptions options) {
    AUTO_ARENA scratch = {0};
    Report report = {
        .path = str_copy(arena, str(trace->path)),
        .rank = trace->facts.rank,
        .origin = trace->facts.origin,
        .has_device = trace->has_device,
        .has_frames = trace->has_frames,
    };
    VEC_EACH (warning, trace->facts.warnings) {
        VEC_PUSH(arena, report.warnings, str_copy(arena, str(*warning)));
    }
    Summing summing = {
        .tally = tally_open(arena, &scratch, trace),
        .report = &report,
        .stage = options.stage,
        .bundle_keys = {.arena = &scratch},
    };
    list_steps(&summing);
    add_all_events(&summing);
    list_gaps(&summing);
    tally_rows(&summing.tally, summing.bundles, &report);
    if (options.with_stacks) {
        tally_stacks(&summing.tally, summing.bundles, &report);
    }
    VEC_EACH (kernel, report.kernels) {
        report.collective_ns += kernel_is_collective(str(kernel->name)) ? kernel->ns : 0;
    }
    return report;
}
