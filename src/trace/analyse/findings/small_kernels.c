// One piece of code runs several small kernels in a row, which could be fused.
#include "trace/analyse/findings.h"

/** The runs of small kernels that one piece of code launches. */
typedef struct {
    StackId stack;
    bool is_replay; ///< The stack is that of a graph's replay, and not the kernels' own.
    int64_t runs, kernels;
    int64_t span_ns, busy_ns; ///< On the device, with and without the gaps.
} Runs;

typedef struct {
    Search *search;
    Map keys;
    VEC(Runs) by_code;
    const DeviceEvent *first, *last; ///< Of the run so far.
    int64_t length, end, busy_ns;
} RunSearch;

/** What a run stays within: a module's call, or else a function's. */
static StackId scope_of(const Trace *trace, StackId stack) {
    const Innermost *in = trace_innermost(trace, stack);
    return in->caller > in->module ? in->caller : in->module;
}

static void end_run(RunSearch *runs) {
    const Trace *trace = runs->search->trace;
    if (runs->length >= FEWEST_SMALL_KERNELS) {
        const Innermost *in = trace_innermost(trace, runs->first->stack);
        const char *key =
            format(runs->keys.arena, "%u %.*s", trace->levels.items[in->caller].name,
                   STR_ARG(in->module ? trace_frame(trace, in->module)->class : str("")));
        size_t number = map_add(&runs->keys, str(key));
        if (number == runs->by_code.count) {
            const DeviceEvent *first = runs->first;
            bool is_replay = first->launch != NO_LAUNCH && !first->has_lent_stack &&
                             !first->has_noted_stack &&
                             trace->calls.items[first->launch].is_graph_replay;
            VEC_PUSH(runs->keys.arena, runs->by_code, (Runs){first->stack, is_replay});
        }
        Runs *sum = &runs->by_code.items[number];
        Interval time = {runs->first->start, runs->end};
        sum->runs++;
        sum->kernels += runs->length;
        sum->busy_ns += runs->busy_ns;
        sum->span_ns +=
            time.end - time.start - interval_set_overlap(&runs->search->profile->overheads, time);
    }
    runs->length = runs->busy_ns = 0;
}

static void add_to_run(RunSearch *runs, const DeviceEvent *event) {
    const Trace *trace = runs->search->trace;
    // After a longer pause, something other than launching came between.
    enum { LONGEST_PAUSE_NS = 200000 };
    if (runs->length &&
        (scope_of(trace, event->stack) != scope_of(trace, runs->first->stack) ||
         event->step != runs->first->step || event->start > runs->end + LONGEST_PAUSE_NS)) {
        end_run(runs);
    }
    runs->first = runs->length++ ? runs->first : event;
    runs->last = event;
    runs->busy_ns += event->duration;
    runs->end = event->start + event->duration;
}

static void report_runs(Search *search, const Runs *runs) {
    const Innermost *in = trace_innermost(search->trace, runs->stack);
    const Name *code = in->caller ? name_of_level(search->namer, in->caller) : NULL;
    Str subject = code ? code->frame.function : str("A step");
    if (runs->is_replay || in->module) {
        subject =
            runs->is_replay ? str("A CUDA graph") : trace_frame(search->trace, in->module)->class;
    }
    int64_t steps = search->verdict->steps;
    int64_t gaps_ns =
        lesser(greater(0, runs->span_ns - runs->busy_ns), search->unclaimed[CAUSE_QUEUED]);
    if (!search_is_share(search, runs->busy_ns + gaps_ns, LEAST_FINDING_PERCENT)) {
        return;
    }
    search_report(
        search,
        (Finding){
            .claims = {[CAUSE_WORK] = runs->busy_ns, [CAUSE_QUEUED] = gaps_ns},
            .code = code,
            .summary = format(
                search->arena, "%.*s runs %lld small kernels in a row, %s%s", STR_ARG(subject),
                (long long)((runs->kernels + runs->runs / 2) / runs->runs),
                count_text(search->arena, greater(1, (runs->runs + steps / 2) / steps), "time"),
                at_place(search->arena, code)),
            .evidence = "Each takes under 10 us, which is mostly the cost of being a kernel of its "
                        "own.",
            .advice = "Fuse them."});
}

void find_small_kernels(Search *search) {
    if (!search->trace->has_device) {
        return;
    }
    const Profile *profile = search->profile;
    bool *is_fusible = NEW_ARRAY(search->scratch, bool, search->trace->names.keys.count);
    VEC_EACH (sample, profile->samples[OF_DEVICE]) {
        is_fusible[sample->key.name] |= sample->category > CATEGORY_COMMUNICATION;
    }
    RunSearch runs = {search, .keys.arena = search->scratch};
    VEC_EACH (event, search->trace->events) {
        uint32_t step = profile_step_of(profile, event);
        if (step == NO_STEP || event->device != profile->device ||
            !profile->steps.items[step].is_counted ||
            profile->steps.items[step].stage != search->verdict->stage) {
            continue;
        }
        if (event->kind == DEVICE_KERNEL && event->duration < SMALL_KERNEL_NS &&
            is_fusible[event->name]) {
            add_to_run(&runs, event);
        } else {
            end_run(&runs);
        }
    }
    end_run(&runs);
    VEC_EACH (sum, runs.by_code) {
        if (sum->kernels >= search->verdict->steps * 2 * FEWEST_SMALL_KERNELS) {
            report_runs(search, sum);
        }
    }
}
