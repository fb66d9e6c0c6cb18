// Gives each step the batch that our helper noted in it, as `batch requests=4 tokens=4`.
#include "trace/model/collection.h"

/** No server has more of anything in a step, and sums of these cannot overflow. */
static const int64_t LARGEST_COUNT = INT32_MAX;

bool batch_mark_read(Str name, BatchMark *mark) {
    *mark = (BatchMark){.requests = UNKNOWN, .batch = UNKNOWN_BATCH};
    if (!str_take(&name, "batch ")) {
        return false;
    }
    while (name.len) {
        Str value = str_cut(&name, ' '), key = str_cut(&value, '=');
        int64_t *count = str_is(key, "requests")         ? &mark->requests
                         : str_is(key, "tokens")         ? &mark->batch.tokens
                         : str_is(key, "context_tokens") ? &mark->batch.context_tokens
                         : str_is(key, "preempted")      ? &mark->batch.preempted
                                                         : NULL;
        if (!count || !str_to_int(value, count)) {
            return false; // It is someone else's range.
        }
        *count = *count < 0 || *count > LARGEST_COUNT ? UNKNOWN : *count;
    }
    return true;
}

void batches_give_out(Collection *collection) {
    Trace *trace = collection->trace;
    VEC_EACH (mark, collection->batch_marks) {
        size_t begun = VEC_COUNT_LEADING(step, trace->steps, step->start <= mark->time);
        // The steps of several threads may overlap, but each has one at a time.
        size_t first = begun > trace->threads.count ? begun - trace->threads.count : 0;
        while (begun > first && trace->steps.items[begun - 1].thread != mark->thread) {
            begun--;
        }
        if (begun > first) {
            Step *step = &trace->steps.items[begun - 1];
            step->requests = mark->requests == UNKNOWN ? step->requests : mark->requests;
            step->batch = mark->batch;
        }
    }
}
