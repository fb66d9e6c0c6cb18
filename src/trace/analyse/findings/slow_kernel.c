// A kernel is slower than the best rate that others of its category reach in the trace, or a
// product that only streams its weights is slower than the device's memory.
#include "trace/analyse/inputs.h"
#include "trace/analyse/savings.h"

/** The calls of one kernel, from one place and with one set of shapes. */
typedef struct {
    RowKey key;
    Category category;
    double element_size; ///< Of its narrowest matrix. Narrower numbers are multiplied faster.
    double calls, ns, flops, bytes; ///< In the whole trace.
    Savings savings;                ///< Its events in the searched steps.
} Kernel;

typedef VEC(Kernel) Kernels;

static double narrowest_element(const Trace *trace, const Operator *op) {
    Input inputs[MOST_INPUTS];
    double narrowest = sizeof(double);
    size_t count = inputs_read(trace, op, inputs) ? MOST_INPUTS : 0;
    for (const Input *input = inputs; input < inputs + count; input++) {
        double size = input->element_size / (input->is_packed ? 2 : 1);
        narrowest = input->rank >= 2 && size < narrowest ? size : narrowest;
    }
    return narrowest;
}

/** Those of every stage that have a cost. A copy's rate depends on the bus that it crosses. */
static Kernels list_kernels(const Search *search) {
    const Trace *trace = search->trace;
    Samples samples = search->profile->samples[OF_DEVICE];
    size_t *kernel_of = NEW_ARRAY(search->scratch, size_t, samples.count);
    Map keys = {.arena = search->scratch};
    Kernels kernels = {0};
    VEC_EACH (sample, samples) {
        kernel_of[sample - samples.items] = NOT_FOUND;
        if (sample->cost.bytes <= 0 || !sample->ns || sample->category == CATEGORY_COPY) {
            continue;
        }
        RowKey key = GROUPINGS[BY_CALL].key_of(search->namer, sample);
        size_t number = kernel_of[sample - samples.items] = map_add_copy(&keys, KEY_OF(key));
        if (number >= kernels.count) {
            VEC_PUSH(search->scratch, kernels,
                     (Kernel){key, sample->category, narrowest_element(trace, &sample->key.op)});
        }
        Kernel *kernel = &kernels.items[number];
        kernel->calls += (double)sample->count;
        kernel->ns += (double)sample->ns;
        kernel->flops += (double)greater(0, sample->cost.flops);
        kernel->bytes += (double)sample->cost.bytes;
    }
    VEC_EACH (event, trace->events) {
        size_t number = kernel_of[search->profile->event_samples[event - trace->events.items]];
        if (number < kernels.count && search_has_work(search, event)) {
            VEC_PUSH(search->scratch, kernels.items[number].savings,
                     (Saving){event, event->duration});
        }
    }
    return kernels;
}

static double larger(double a, double b) {
    return a > b ? a : b;
}

/** The time of one call's arithmetic, and that of its memory traffic, at the best rates. */
typedef struct {
    double computing_ns, moving_ns;
    bool is_devices; ///< The rate is from the device's bandwidth, and not from another kernel.
} BestTime;

static BestTime measure(Kernels all, const Kernel *kernel, int64_t bandwidth) {
    double flops = kernel->flops / kernel->ns, bytes = kernel->bytes / kernel->ns;
    VEC_EACH (other, all) {
        if (other->category == kernel->category && other->ns / other->calls >= KERNEL_START_NS &&
            other->bytes / other->calls * COMPARABLE_BYTES_PARTS >= kernel->bytes / kernel->calls) {
            bytes = larger(bytes, other->bytes / other->ns);
            if (other->element_size == kernel->element_size) {
                flops = larger(flops, other->flops / other->ns);
            }
        }
    }
    double reachable = (double)bandwidth / 1e9 * REACHABLE_BANDWIDTH_PERCENT / 100;
    if (kernel->category == CATEGORY_GEMM && reachable > bytes && kernel->element_size <= 2 &&
        kernel->flops < kernel->bytes * MEMORY_BOUND_FLOPS_FOR_A_BYTE) {
        return (BestTime){0, kernel->bytes / kernel->calls / reachable, .is_devices = true};
    }
    bool computes = flops > 0 && kernel->category <= CATEGORY_MOE;
    bool moves = !computes || kernel->flops < kernel->bytes * COMPUTE_BOUND_FLOPS_FOR_A_BYTE;
    return (BestTime){computes ? kernel->flops / kernel->calls / flops : 0,
                      moves ? kernel->bytes / kernel->calls / bytes : 0};
}

/** Where both take about as long, even a good kernel cannot hide one behind the other. */
static bool is_slow(const Kernel *kernel, BestTime best) {
    int percent = kernel->category == CATEGORY_GEMM ? SLOW_PRODUCT_PERCENT : SLOW_KERNEL_PERCENT;
    double limit_ns = larger(larger(best.computing_ns, best.moving_ns) * percent / 100,
                             best.computing_ns + best.moving_ns);
    return kernel->ns / kernel->calls > limit_ns + KERNEL_START_NS;
}

static Finding word(const Search *search, const Kernel *kernel, int64_t best_ns, bool is_devices) {
    Arena *arena = search->arena;
    const RowKey *key = &kernel->key;
    Cost cost = {(int64_t)(kernel->flops / kernel->calls),
                 (int64_t)(kernel->bytes / kernel->calls)};
    int64_t call_ns = (int64_t)(kernel->ns / kernel->calls);
    const char *best =
        is_devices
            ? format(arena, "%d%% of the memory's bandwidth", REACHABLE_BANDWIDTH_PERCENT)
            : format(arena, "the rates of other %s kernels", category_name(kernel->category));
    return (Finding){
        .code = key->call_site,
        .figures = {{"call_ns", call_ns},
                    {"best_call_ns", best_ns},
                    {"flops", cost.flops},
                    {"bytes", cost.bytes}},
        .summary = format(arena, "%s runs at %s of %s%s",
                          kernel_in_words(search, kernel->savings.items[0].event->name),
                          share_text(arena, best_ns, call_ns),
                          is_devices ? "the rate that this GPU allows" : "this trace's best rate",
                          at_place(arena, key->call_site)),
        .evidence = format(arena,
                           "On %s it reaches %s, in %s a call. At %s it "
                           "would reach %s, in %s.",
                           key->shapes ? key->shapes->full : "its shapes",
                           rate_text(arena, cost, call_ns), time_text(arena, call_ns), best,
                           rate_text(arena, cost, best_ns), time_text(arena, best_ns)),
        .advice = "Tune the kernel for this shape, pad the shape, or try another library.",
    };
}

void find_slow_kernel(Search *search) {
    if (!search->trace->has_device) {
        return;
    }
    Kernels kernels = list_kernels(search);
    VEC_EACH (kernel, kernels) {
        // Few kernels have such a share, so few are compared with all the others.
        if (!search_is_share(search, savings_ns(search, kernel->savings), LEAST_FINDING_PERCENT)) {
            continue;
        }
        BestTime best = measure(kernels, kernel, search->trace->floor.bandwidth);
        int64_t best_ns = greater(1, (int64_t)larger(best.computing_ns, best.moving_ns));
        VEC_EACH (saving, kernel->savings) {
            saving->ns -= best_ns;
        }
        if (is_slow(kernel, best) &&
            search_is_share(search, savings_ns(search, kernel->savings), LEAST_FINDING_PERCENT)) {
            search_report_savings(search, word(search, kernel, best_ns, best.is_devices),
                                  kernel->savings);
        }
    }
}
