/*
 * A step lasts from its label's start to the next label's, and has the events that it launched:
 *
 *   labels    [step 1]       [step 2]
 *   launches   a   b    c     d                step 1 has a, b and c, though c follows its label
 *   device       a   b          c  d           and runs in the time of step 2
 *
 * A launch belongs to the latest step that started on its thread. A thread that has no steps works
 * for another, as a pool or autograd does, so there it is the latest step of its process.
 *
 * A profiler may mark the steps of one thread only, though several take turns. Then a step ends
 * with its own work, and the other threads' launches are in no step.
 *
 * A recording may be in pieces, each of which ends with a mark. From there to the next label is a
 * pause, which is in no step.
 *
 * The passes below narrow Collection.labelled down to the steps and the dummy batches. A dummy
 * batch is treated as a step until the last pass, so that it ends the one before it and keeps its
 * work.
 */
#include "trace/model/collection.h"

typedef VEC(LabelledRange *) Ranges;

typedef struct {
    Ranges ranges; ///< By start.
    int64_t last_wrapped_call;
    bool has_unmarked_steps; ///< On threads whose ranges and operators were not recorded.
} Process;

typedef struct {
    Collection *collection;
    Arena *arena;
    Trace *trace;
    VEC(Process) processes;
    size_t *process_of; ///< By thread.
    Ranges *of_thread;
} Stepping;

static int compare_ranges(const void *left, const void *right) {
    const LabelledRange *a = left, *b = right;
    if (a->step.start != b->step.start) {
        return COMPARE(a->step.start, b->step.start);
    }
    return a->step.end != b->step.end ? COMPARE(b->step.end, a->step.end)
                                      : COMPARE(a->writer, b->writer);
}

static void list_processes(Stepping *stepping) {
    Map numbers = {.arena = stepping->arena};
    const Trace *trace = stepping->trace;
    stepping->process_of = NEW_ARRAY(stepping->arena, size_t, trace->threads.count);
    for (size_t i = 0; i < trace->threads.count; i++) {
        stepping->process_of[i] = map_add_copy(&numbers, KEY_OF(trace->threads.items[i].process));
    }
    stepping->processes.count = numbers.keys.count;
    stepping->processes.items = NEW_ARRAY(stepping->arena, Process, numbers.keys.count);
    VEC_EACH (process, stepping->processes) {
        process->last_wrapped_call = INT64_MIN;
    }
    for (size_t i = 0; i < trace->threads.count; i++) {
        int64_t call = stepping->collection->threads.items[i].last_wrapped_call;
        int64_t *last = &stepping->processes.items[stepping->process_of[i]].last_wrapped_call;
        *last = call > *last ? call : *last;
    }
}

/** Only the best kind of label in the trace marks steps: the higher, the better. */
static uint8_t kind_of(const LabelledRange *range) {
    return range->writer < FIRST_FRAMEWORK_WRITER ? range->writer : FIRST_FRAMEWORK_WRITER;
}

/** A second label of the same step may know more. */
static void learn_from(Step *step, const Step *inner) {
    step->stage = step->stage == STAGE_UNKNOWN ? inner->stage : step->stage;
    step->requests = step->requests == UNKNOWN ? inner->requests : step->requests;
}

/** Gives each process its outermost labels of the best kind, which it returns. */
static uint8_t choose_labels(Stepping *stepping) {
    Collection *collection = stepping->collection;
    uint8_t best = NO_WRITER;
    VEC_EACH (range, collection->labelled) {
        best = range->role != ROLE_DUMMY && kind_of(range) > best ? kind_of(range) : best;
    }
    VEC_SORT(collection->labelled, compare_ranges);
    LabelledRange **latest = NEW_ARRAY(stepping->arena, LabelledRange *, collection->threads.count);
    VEC_EACH (range, collection->labelled) {
        if (kind_of(range) != best && range->role != ROLE_DUMMY) {
            continue;
        }
        uint32_t thread = range->step.thread;
        Ranges *chosen = &stepping->processes.items[stepping->process_of[thread]].ranges;
        LabelledRange *outer = chosen->count ? *VEC_LAST(*chosen) : NULL;
        if (outer && outer->writer == range->writer) {
            outer = range->writer == FUNCTION_WRITER ? latest[thread] : NULL;
        }
        if (outer && range->step.start < outer->step.end) {
            learn_from(&outer->step, &range->step);
        } else {
            latest[thread] = range;
            VEC_PUSH(stepping->arena, *chosen, range);
        }
    }
    return best;
}

/**
 * Makes one step of each round of speculative decoding, which starts with its drafts:
 *
 *   EXTEND  DRAFT | DRAFT  VERIFY  DRAFT | DRAFT  VERIFY  DRAFT_EXTEND | DECODE  DECODE  VERIFY
 *
 * Some releases of SGLang call all runs of the draft model DRAFT. Then the first of several after
 * the target model's is the draft-extend. Earlier ones label a draft as a plain decode.
 */
static void join_rounds(Ranges *ranges) {
    uint8_t verifier = NO_WRITER;
    VEC_EACH (each, *ranges) {
        verifier = (*each)->role == ROLE_VERIFY ? (*each)->writer : verifier;
    }
    size_t kept = 0;
    const LabelledRange *first_draft = NULL;
    bool awaits_extend = false;
    VEC_EACH (each, *ranges) {
        LabelledRange *range = *each;
        bool is_plain_draft = range->writer == verifier && range->role == ROLE_STEP &&
                              range->step.stage == STAGE_DECODE;
        if (range->role == ROLE_DRAFT_EXTEND) {
            if (kept && ranges->items[kept - 1]->step.end < range->step.end) {
                ranges->items[kept - 1]->step.end = range->step.end;
            }
            first_draft = NULL;
            awaits_extend = false;
        } else if (range->role != ROLE_DRAFT && !is_plain_draft) {
            if (range->role == ROLE_VERIFY && first_draft) {
                range->step.start = first_draft->step.start;
            }
            ranges->items[kept++] = range;
            first_draft = NULL;
            awaits_extend = true;
        } else if (!first_draft) {
            first_draft = range;
        } else if (awaits_extend && !is_plain_draft) {
            first_draft = range;
            awaits_extend = false;
        }
    }
    ranges->count = kept;
}

static void list_by_thread(Stepping *stepping) {
    stepping->of_thread = NEW_ARRAY(stepping->arena, Ranges, stepping->trace->threads.count);
    VEC_EACH (process, stepping->processes) {
        VEC_EACH (range, process->ranges) {
            VEC_PUSH(stepping->arena, stepping->of_thread[(*range)->step.thread], *range);
        }
    }
}

static bool is_before_pause(const LabelledRange *range) {
    return range->pause.start < range->pause.end;
}

/** The step or dummy batch that a call belongs to, or NULL. */
static LabelledRange *range_of(const Stepping *stepping, const RuntimeCall *call) {
    Ranges ranges = stepping->of_thread[call->thread];
    const Process *process = &stepping->processes.items[stepping->process_of[call->thread]];
    if (!ranges.count && !process->has_unmarked_steps) {
        ranges = process->ranges;
    }
    size_t before = VEC_COUNT_LEADING(item, ranges, (*item)->step.start <= call->time);
    LabelledRange *range = before ? ranges.items[before - 1] : NULL;
    return range && is_before_pause(range) && range->pause.start <= call->time ? NULL : range;
}

/** A step function is also called with an empty batch, or only to stop the profiler. */
static void drop_calls_without_work(Stepping *stepping) {
    list_by_thread(stepping);
    bool has_any = false;
    VEC_EACH (call, stepping->trace->calls) {
        LabelledRange *range = call->is_launch ? range_of(stepping, call) : NULL;
        if (range) {
            has_any = range->has_launches = true;
        }
    }
    VEC_EACH (process, stepping->processes) {
        size_t kept = 0;
        VEC_EACH (range, process->ranges) {
            if ((*range)->has_launches || !has_any) {
                process->ranges.items[kept++] = *range;
            }
        }
        process->ranges.count = kept;
    }
}

static Str wrapped_function(const Stepping *stepping, const HostSpan *wrapper) {
    return frame_parse(trace_name(stepping->trace, wrapper->name)).function;
}

/** The name of the function whose wrapper opened the label; empty if there is none. */
static Str step_function(const Stepping *stepping, const Step *step) {
    Str function = {0};
    VEC_EACH (span, stepping->collection->threads.items[step->thread].spans) {
        if (span->kind == SPAN_WRAPPER && span->start <= step->start && step->start < span->end) {
            function = wrapped_function(stepping, span);
        }
    }
    return function;
}

/** Frames are recorded on every thread, so the wrapper's frames reveal unlabelled steps. */
static bool has_unmarked_call(const Stepping *stepping, size_t thread, Str function,
                              Interval time) {
    bool has_call = false;
    VEC_EACH (span, stepping->collection->threads.items[thread].spans) {
        if (span->kind == SPAN_OPERATOR) {
            return false;
        }
        has_call |= span->kind == SPAN_WRAPPER && time.start < span->start &&
                    span->start < time.end && str_equal(wrapped_function(stepping, span), function);
    }
    return has_call;
}

static void find_unmarked_steps(Stepping *stepping) {
    Trace *trace = stepping->trace;
    Str *functions = NEW_ARRAY(stepping->arena, Str, stepping->processes.count);
    bool has_any = value_is_true(stepping->collection->annotations, "unmarked_steps");
    VEC_EACH (process, stepping->processes) {
        const Step *first = process->ranges.count ? &process->ranges.items[0]->step : NULL;
        process->has_unmarked_steps = has_any;
        if (first && stepping->of_thread[first->thread].count == process->ranges.count) {
            functions[process - stepping->processes.items] = step_function(stepping, first);
        }
    }
    for (size_t thread = 0; thread < trace->threads.count; thread++) {
        Process *process = &stepping->processes.items[stepping->process_of[thread]];
        Str function = functions[stepping->process_of[thread]];
        if (!function.len || stepping->of_thread[thread].count) {
            continue;
        }
        // The last call of all may only have stopped the profiler.
        Interval time = {process->ranges.items[0]->step.start, process->last_wrapped_call};
        if (has_unmarked_call(stepping, thread, function, time)) {
            has_any = process->has_unmarked_steps = true;
        }
    }
    trace->lacks_steps = has_any;
    if (has_any) {
        VEC_PUSH(&trace->arena, trace->facts.warnings,
                 "steps also ran on threads whose operators were not recorded: those steps are "
                 "missing, and the others' times lack what happens between calls");
    }
}

/** A step before a pause ends as the last one does: at the mark, or when its work is done. */
static void end_pieces(Stepping *stepping) {
    VEC_EACH (mark, stepping->collection->end_marks) {
        Ranges ranges = stepping->processes.items[stepping->process_of[mark->thread]].ranges;
        size_t begun = VEC_COUNT_LEADING(item, ranges, (*item)->step.start <= mark->time);
        LabelledRange *range = begun ? ranges.items[begun - 1] : NULL;
        // A piece of the recording ends with a mark even if it has no steps.
        if (!range || (is_before_pause(range) && range->pause.start <= mark->time)) {
            continue;
        }
        range->step.is_cut_short = mark->is_cut_short;
        if (begun < ranges.count) {
            range->pause = (Interval){mark->time, ranges.items[begun]->step.start};
            range->step.end = mark->is_cut_short ? range->step.end : mark->time;
            range->step.is_before_pause = true;
        }
    }
}

static int compare_pauses(const void *left, const void *right) {
    const Interval *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

/** Call this only once each step's end is final. */
static void list_pauses(const Stepping *stepping) {
    Trace *trace = stepping->trace;
    VEC_EACH (process, stepping->processes) {
        VEC_EACH (each, process->ranges) {
            const LabelledRange *range = *each;
            const Step *step =
                range->role == ROLE_DUMMY ? &range->step : &trace->steps.items[range->index];
            if (is_before_pause(range) && step->end < range->pause.end) {
                VEC_PUSH(&trace->arena, trace->pauses, (Interval){step->end, range->pause.end});
            }
        }
    }
    VEC_SORT(trace->pauses, compare_pauses);
}

static void end_at(LabelledRange *range, int64_t time) {
    if (range && !range->is_ended && !is_before_pause(range)) {
        range->step.end = time;
        range->is_ended = true;
    }
}

/** Threads whose labels do not overlap take turns, so a step ends at the next on any of them. */
static void end_at_next_start(Stepping *stepping) {
    LabelledRange **latest =
        NEW_ARRAY(stepping->arena, LabelledRange *, stepping->trace->threads.count);
    VEC_EACH (process, stepping->processes) {
        if (process->has_unmarked_steps) {
            continue;
        }
        LabelledRange *previous = NULL, **in_piece = process->ranges.items;
        VEC_EACH (each, process->ranges) {
            const Step *step = &(*each)->step;
            // A step that another thread's overlaps does not last beyond its piece either.
            if (previous && is_before_pause(previous)) {
                while (in_piece < each) {
                    end_at(*in_piece++, previous->pause.start);
                }
            }
            if (previous && previous->step.end <= step->start) {
                end_at(previous, step->start);
            }
            end_at(latest[step->thread], step->start);
            previous = latest[step->thread] = *each;
        }
        bool is_cut_short = previous && previous->step.is_cut_short;
        // A live capture stops as the next call begins, which then has a frame but no label.
        VEC_EACH (range, process->ranges) {
            if (!(*range)->is_ended && !is_before_pause(*range) && !is_cut_short &&
                (*range)->step.end < process->last_wrapped_call) {
                (*range)->step.end = process->last_wrapped_call;
            }
        }
    }
}

static int compare_starts(const void *left, const void *right) {
    LabelledRange *const *a = left, *const *b = right;
    return (*a)->step.start != (*b)->step.start ? COMPARE((*a)->step.start, (*b)->step.start)
                                                : COMPARE(*a, *b);
}

/** Fills in Trace.steps, and returns the number of dummy batches. */
static size_t number_steps(Stepping *stepping) {
    Trace *trace = stepping->trace;
    Ranges all = {0};
    VEC_EACH (process, stepping->processes) {
        VEC_EACH (range, process->ranges) {
            VEC_PUSH(stepping->arena, all, *range);
        }
    }
    VEC_SORT(all, compare_starts);
    bool has_coroutine = false;
    VEC_EACH (range, all) {
        has_coroutine |= (*range)->role == ROLE_COROUTINE;
        if ((*range)->role != ROLE_DUMMY) {
            (*range)->index = (uint32_t)trace->steps.count;
            VEC_PUSH(&trace->arena, trace->steps, (*range)->step);
        }
    }
    if (has_coroutine) {
        VEC_PUSH(&trace->arena, trace->facts.warnings,
                 "the step function is a coroutine, so a step counts anew each time that it "
                 "resumes; `capture` labels whole steps");
    }
    return all.count - trace->steps.count;
}

static void give_out_calls(const Stepping *stepping) {
    VEC_EACH (call, stepping->trace->calls) {
        const LabelledRange *range = range_of(stepping, call);
        call->step = range && range->role != ROLE_DUMMY ? range->index : NO_STEP;
    }
}

/** Returns the time of the dummy batches' work. */
static int64_t give_out_events(const Stepping *stepping) {
    Trace *trace = stepping->trace;
    int64_t dummy_ns = 0;
    VEC_EACH (event, trace->events) {
        const LabelledRange *range = event->launch == NO_LAUNCH
                                         ? NULL
                                         : range_of(stepping, &trace->calls.items[event->launch]);
        if (range && range->role == ROLE_DUMMY) {
            const Collection *collection = stepping->collection;
            dummy_ns += event->duration;
            dummy_ns -=
                event->kind == DEVICE_OPERATOR ? collection->inner_ns.items[event->launch] : 0;
        } else if (range) {
            event->step = range->index;
            Step *step = &trace->steps.items[range->index];
            if (!range->is_ended && step->end < event->start + event->duration) {
                step->end = event->start + event->duration;
            }
        }
    }
    return dummy_ns;
}

/** A step that was cut short counts only where its stage has no whole one. */
static void leave_out_cut_short(Trace *trace, size_t count) {
    bool has_whole[STAGE_COUNT] = {0};
    const Step *latest = NULL;
    size_t cut_short = 0;
    for (const Step *step = trace->steps.items; step < trace->steps.items + count; step++) {
        has_whole[step->stage] |= !step->is_cut_short;
    }
    for (Step *step = trace->steps.items; step < trace->steps.items + count; step++) {
        if (step->is_cut_short) {
            step->is_left_out |= has_whole[step->stage];
            latest = step;
            cut_short++;
        }
    }
    if (latest && !trace->watch) { // A watch ends at a set time, so in some step.
        const char *others =
            cut_short > 1 ? format(&trace->arena, "; so were %zu more", cut_short - 1) : "";
        VEC_PUSH(&trace->arena, trace->facts.warnings,
                 format(&trace->arena, "'%s' was cut short, as no call followed it, %s%s",
                        trace_name(trace, latest->label).data,
                        latest->is_left_out ? "and is left out of the steps' times"
                                            : "so its time lacks what happens between calls",
                        others));
    }
}

void steps_make(Collection *collection) {
    Trace *trace = collection->trace;
    Stepping stepping = {.collection = collection, .arena = &collection->arena, .trace = trace};
    list_processes(&stepping);
    if (choose_labels(&stepping) == FUNCTION_WRITER) {
        drop_calls_without_work(&stepping);
    }
    VEC_EACH (process, stepping.processes) {
        join_rounds(&process->ranges);
    }
    list_by_thread(&stepping);
    find_unmarked_steps(&stepping);
    end_pieces(&stepping);
    end_at_next_start(&stepping);
    size_t dummies = number_steps(&stepping);
    give_out_calls(&stepping);
    int64_t dummy_ns = give_out_events(&stepping);
    list_pauses(&stepping);
    if (dummies) {
        VEC_PUSH(&trace->arena, trace->facts.warnings,
                 format(&trace->arena, "%.3f ms of work is in %zu dummy %s, and in no step",
                        (double)dummy_ns / 1e6, dummies, dummies == 1 ? "batch" : "batches"));
    }
    bool is_last_for_lines = collection->first_line != INT64_MAX && trace->steps.count > 1;
    leave_out_cut_short(trace, trace->steps.count - is_last_for_lines);
}
