/*
 * Several small kernels run in a row, and could be fused. The runs are found without looking at
 * stacks, which only say whose they are. So a trace has the same runs with and without its stacks.
 */
#include "trace/analyse/savings.h"

typedef struct {
    Savings kernels;
    int64_t gaps_ns; ///< Between them, while the next was already launched.
    StackId stack;   ///< Of the code that launches most of them, or else of that around them all.
    bool has_others; ///< Other code launches the rest.
} Run;

/** The runs of one piece of code. */
typedef struct {
    VEC(Run) runs;
    Savings kernels;
    int64_t gaps_ns;
} Runs;

typedef struct {
    const Search *search;
    Map keys;
    VEC(Runs) by_code;
    Run run; ///< The one that is being read.
} RunSearch;

/** The part that two stacks share. It ignores the lines that their functions are at. */
static StackId shared_stack(const Trace *trace, StackId a, StackId b) {
    const Level *levels = trace->levels.items;
    while (levels[a].outer != levels[b].outer || levels[a].name != levels[b].name) {
        StackId *inner = a > b ? &a : &b;
        *inner = levels[*inner].outer;
    }
    return a;
}

static NameId caller_name(const Trace *trace, StackId stack) {
    return trace->levels.items[trace_innermost(trace, stack)->caller].name;
}

static void find_code(const Trace *trace, Run *run) {
    NameId winner = NO_NAME;
    int64_t lead = 0;
    VEC_EACH (kernel, run->kernels) {
        vote_by_time(&winner, &lead, caller_name(trace, kernel->event->stack), 1);
    }
    StackId shared = run->kernels.items[0].event->stack, winners = NO_STACK;
    size_t votes = 0;
    VEC_EACH (kernel, run->kernels) {
        shared = shared_stack(trace, shared, kernel->event->stack);
        if (winner && caller_name(trace, kernel->event->stack) == winner) {
            winners = kernel->event->stack;
            votes++;
        }
    }
    bool has_won = votes > run->kernels.count / 2 && votes >= FEWEST_SMALL_KERNELS;
    run->stack = has_won ? winners : shared;
    run->has_others = has_won && votes < run->kernels.count;
}

static void add_run(Arena *arena, Runs *sum, const Run *run) {
    VEC_PUSH(arena, sum->runs, *run);
    VEC_EACH (kernel, run->kernels) {
        VEC_PUSH(arena, sum->kernels, *kernel);
    }
    sum->gaps_ns += run->gaps_ns;
}

static void end_run(RunSearch *runs) {
    const Trace *trace = runs->search->trace;
    Arena *scratch = runs->search->scratch;
    if (runs->run.kernels.count < FEWEST_SMALL_KERNELS) {
        runs->run.kernels.count = 0;
        runs->run.gaps_ns = 0;
        return;
    }
    find_code(trace, &runs->run);
    StackId module = trace_innermost(trace, runs->run.stack)->module;
    const char *key = format(scratch, "%u %.*s", caller_name(trace, runs->run.stack),
                             STR_ARG(module ? trace_frame(trace, module)->class : str("")));
    size_t number = map_add(&runs->keys, str(key));
    if (number >= runs->by_code.count) {
        VEC_PUSH(scratch, runs->by_code, (Runs){0});
    }
    add_run(scratch, &runs->by_code.items[number], &runs->run);
    runs->run = (Run){0};
}

/** A gap that ends with a late launch is the host's, and another kind of finding has it. */
static int64_t queued_ns(const Search *search, const DeviceEvent *last, const DeviceEvent *event) {
    Interval gap = {last->start + last->duration, event->start};
    if (event->launch == NO_LAUNCH || gap.end <= gap.start ||
        search->trace->calls.items[event->launch].time > gap.start) {
        return 0;
    }
    return length_of(gap) - interval_set_overlap(&search->profile->overheads, gap);
}

static void add_to_run(RunSearch *runs, const DeviceEvent *event) {
    if (runs->run.kernels.count) {
        const DeviceEvent *last = VEC_LAST(runs->run.kernels)->event;
        if (event->step != last->step ||
            event->start > last->start + last->duration + LONGEST_PAUSE_IN_A_RUN_NS) {
            end_run(runs);
        } else {
            runs->run.gaps_ns += queued_ns(runs->search, last, event);
        }
    }
    VEC_PUSH(runs->search->scratch, runs->run.kernels, (Saving){event, event->duration});
}

static void measure(RunSearch *runs) {
    const Search *search = runs->search;
    Categorizer categorizer = {.arena = search->scratch, .trace = search->trace};
    VEC_EACH (event, search->trace->events) {
        if (event->device != search->profile->device) {
            continue;
        }
        if (event->kind == DEVICE_KERNEL && event->duration < SMALL_KERNEL_NS &&
            search_has_work(search, event) && search_unclaimed_ns(search, event) &&
            categorize(&categorizer, event->name, NO_STACK) != CATEGORY_ATTENTION) {
            add_to_run(runs, event);
        } else {
            end_run(runs);
        }
    }
    end_run(runs);
}

static int compare_runs(const void *left, const void *right) {
    const Run *a = left, *b = right;
    return a->kernels.count != b->kernels.count
               ? COMPARE(a->kernels.count, b->kernels.count)
               : COMPARE(a->kernels.items[0].event, b->kernels.items[0].event);
}

/** Sorts the runs by length, and returns the one that has the middle kernel. */
static const Run *typical_run(Runs *sum) {
    VEC_SORT(sum->runs, compare_runs);
    const Run *run = sum->runs.items;
    for (size_t passed = run->kernels.count; passed <= sum->kernels.count / 2;) {
        passed += (++run)->kernels.count;
    }
    return run;
}

static const char *owner_in_words(const Search *search, const Run *run, const Name *code) {
    const Trace *trace = search->trace;
    const DeviceEvent *first = run->kernels.items[0].event;
    StackId module = trace_innermost(trace, run->stack)->module;
    if (first->launch != NO_LAUNCH && trace->calls.items[first->launch].is_graph_replay &&
        trace->calls.items[first->launch].stack == run->stack) {
        return "A CUDA graph";
    }
    if (module && (!code || str_starts(code->frame.function, "forward"))) {
        return str_copy(search->arena, trace_frame(trace, module)->class);
    }
    return code ? str_copy(search->arena, code->frame.function) : "A step";
}

/** Such as "6" or "8 to 10". The shortest and the longest tenth of the runs are left out. */
static const char *lengths_in_words(Arena *arena, const Runs *sorted, const Run *typical) {
    size_t tenth = sorted->runs.count / 10;
    const Run *longest = VEC_LAST(sorted->runs) - tenth;
    size_t least = sorted->runs.items[tenth].kernels.count;
    size_t most = (typical > longest ? typical : longest)->kernels.count;
    return least < most ? format(arena, "%zu to %zu", least, most) : format(arena, "%zu", most);
}

static bool has_products(const Search *search, const Run *run) {
    Categorizer categorizer = {.arena = search->scratch, .trace = search->trace};
    VEC_EACH (kernel, run->kernels) {
        if (categorize(&categorizer, kernel->event->name, NO_STACK) == CATEGORY_GEMM) {
            return true;
        }
    }
    return false;
}

/** `is_mixed` says that the runs are those of several pieces of code. */
static Finding word(const Search *search, Runs *sum, bool is_mixed) {
    Arena *arena = search->arena;
    const Run *typical = typical_run(sum);
    StackId caller = trace_innermost(search->trace, typical->stack)->caller;
    const Name *code = caller ? name_of_level(search->namer, caller) : NULL;
    const char *owner = owner_in_words(search, typical, code);
    const char *part = is_mixed ? "some" : typical->has_others ? "most" : NULL;
    int64_t runs = (int64_t)sum->runs.count;
    int64_t call_ns = savings_events_ns(sum->kernels) / (int64_t)sum->kernels.count;
    return (Finding){
        .claims[CAUSE_QUEUED] = sum->gaps_ns,
        .code = code,
        .figures = {{"in_a_row", (int64_t)typical->kernels.count},
                    {"runs", runs / search->verdict->steps},
                    {"call_ns", call_ns}},
        .summary = format(
            arena, "%s runs %s small kernels in a row, %s%s%s", part ? "A step" : owner,
            lengths_in_words(arena, sum, typical), search_times_in_words(search, runs),
            part && code ? format(arena, ", %s in %s", part, owner) : "", at_place(arena, code)),
        .evidence = format(
            arena,
            "A typical run has %s. They take %s on average, much of which is the "
            "cost of starting a kernel.%s",
            kernels_in_words(search, typical->kernels), time_text(arena, call_ns),
            has_products(search, typical) ? " The work of matrix products would remain." : ""),
        .advice = "Fuse them, by hand or with torch.compile.",
    };
}

static bool is_enough(const Search *search, const Runs *sum) {
    int64_t ns =
        savings_ns(search, sum->kernels) + lesser(sum->gaps_ns, search->unclaimed[CAUSE_QUEUED]);
    return sum->runs.count &&
           (int64_t)sum->kernels.count >= search->verdict->steps * FEWEST_SMALL_KERNELS_IN_A_STEP &&
           search_is_share(search, ns, LEAST_FINDING_PERCENT);
}

void find_small_kernels(Search *search) {
    RunSearch runs = {search, .keys.arena = search->scratch};
    measure(&runs);
    Runs rest = {0}; // What is too little for a finding of its own may make one together.
    VEC_EACH (sum, runs.by_code) {
        if (is_enough(search, sum)) {
            search_report_savings(search, word(search, sum, false), sum->kernels);
            continue;
        }
        VEC_EACH (run, sum->runs) {
            add_run(search->scratch, &rest, run);
        }
    }
    if (is_enough(search, &rest)) {
        search_report_savings(search, word(search, &rest, true), rest.kernels);
    }
}
