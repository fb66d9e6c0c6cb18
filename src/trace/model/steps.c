/*
 * A step lasts from its label's start to the next label's, and has the events that it launched:
 *
 *   labels    [step 1]       [step 2]
 *   launches   a   b    c     d                step 1 has a, b and c, though c follows its label
 *   device       a   b          c  d           and runs in the time of step 2
 *
 * A launch belongs to the latest step that started on its thread. A thread that has no steps works
 * for another, as a pool or autograd does, so there it is the latest step of its process.
 */
#include "trace/model/collection.h"

typedef VEC(uint32_t) StepIndices;

static int compare_ranges(const void *left, const void *right) {
    const LabelledRange *a = left, *b = right;
    if (a->step.start != b->step.start) {
        return COMPARE(a->step.start, b->step.start);
    }
    return a->step.end != b->step.end ? COMPARE(b->step.end, a->step.end)
                                      : COMPARE(a->writer, b->writer);
}

static size_t process_number(Map *processes, const Collection *collection, uint32_t thread) {
    return map_add_copy(processes, KEY_OF(collection->trace->threads.items[thread].process));
}

static void choose_labels(Collection *collection) {
    Trace *trace = collection->trace;
    bool has_real_labels = false;
    VEC_EACH (range, collection->labelled) {
        has_real_labels |= range->writer != FALLBACK_WRITER;
    }
    VEC_SORT(collection->labelled, compare_ranges);
    Map processes = {.arena = &collection->arena};
    struct Latest {
        size_t step;
        uint8_t writer;
    } *latest = NEW_ARRAY(&collection->arena, struct Latest, collection->threads.count);
    VEC_EACH (range, collection->labelled) {
        if (has_real_labels && range->writer == FALLBACK_WRITER) {
            continue;
        }
        struct Latest *last = &latest[process_number(&processes, collection, range->step.thread)];
        Step *outer = last->writer == NO_WRITER ? NULL : &trace->steps.items[last->step];
        if (!outer || last->writer == range->writer || range->step.start >= outer->end) {
            *last = (struct Latest){.step = trace->steps.count, .writer = range->writer};
            VEC_PUSH(&trace->arena, trace->steps, range->step);
        } else if (outer->stage == STAGE_UNKNOWN) {
            outer->stage = range->step.stage; // A second label of the same step may know more.
        }
    }
}

static uint32_t latest_step(const Trace *trace, StepIndices steps, int64_t time) {
    size_t before = VEC_COUNT_LEADING(item, steps, trace->steps.items[*item].start <= time);
    return before ? steps.items[before - 1] : NO_STEP;
}

/** For each thread, the steps that its launches can belong to. */
static const StepIndices *steps_by_thread(Collection *collection) {
    Arena *arena = &collection->arena;
    const Trace *trace = collection->trace;
    Map processes = {.arena = arena};
    StepIndices *of_thread = NEW_ARRAY(arena, StepIndices, collection->threads.count);
    StepIndices *of_process = NEW_ARRAY(arena, StepIndices, collection->threads.count);
    for (uint32_t i = 0; i < trace->steps.count; i++) {
        uint32_t thread = trace->steps.items[i].thread;
        size_t process = process_number(&processes, collection, thread);
        VEC_PUSH(arena, of_thread[thread], i);
        VEC_PUSH(arena, of_process[process], i);
    }
    for (uint32_t thread = 0; thread < collection->threads.count; thread++) {
        if (!of_thread[thread].count) {
            of_thread[thread] = of_process[process_number(&processes, collection, thread)];
        }
    }
    return of_thread;
}

static void end_at_next_start(Collection *collection) {
    Step **previous = NEW_ARRAY(&collection->arena, Step *, collection->threads.count);
    VEC_EACH (step, collection->trace->steps) {
        if (previous[step->thread]) {
            previous[step->thread]->end = step->start;
        }
        previous[step->thread] = step;
    }
    // A live capture stops as the next call begins, which then has a frame but no label.
    for (size_t i = 0; i < collection->threads.count && !collection->is_last_step_cut_short; i++) {
        int64_t next_call = collection->threads.items[i].last_wrapped_call;
        if (previous[i] && previous[i]->end < next_call) {
            previous[i]->end = next_call;
        }
    }
}

/** A step that was cut short counts only where its stage has no other. */
static void leave_out_last(Trace *trace) {
    Step *last = VEC_LAST(trace->steps);
    for (const Step *step = trace->steps.items; step < last; step++) {
        last->is_left_out |= step->stage == last->stage;
    }
    VEC_PUSH(&trace->arena, trace->facts.warnings,
             format(&trace->arena, "'%s' was cut short, as no call followed it, %s",
                    trace_name(trace, last->label).data,
                    last->is_left_out ? "and is left out of the steps' times"
                                      : "so its time lacks what happens between calls"));
}

void steps_make(Collection *collection) {
    Trace *trace = collection->trace;
    choose_labels(collection);
    const StepIndices *of_thread = steps_by_thread(collection);
    VEC_EACH (event, trace->events) {
        if (event->launch == NO_LAUNCH) {
            continue;
        }
        const RuntimeCall *launch = &trace->calls.items[event->launch];
        event->step = latest_step(trace, of_thread[launch->thread], launch->time);
        if (event->step != NO_STEP &&
            trace->steps.items[event->step].end < event->start + event->duration) {
            trace->steps.items[event->step].end = event->start + event->duration;
        }
    }
    end_at_next_start(collection);
    if (collection->is_last_step_cut_short && trace->steps.count) {
        leave_out_last(trace);
    }
}
