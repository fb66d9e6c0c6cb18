// A kernel is far slower than the best rate that others of its kind reach in the trace.
#include "trace/analyse/findings.h"

static bool is_in_stage(const Search *search, const Sample *sample) {
    return search->verdict->stage == WHOLE_TRACE || sample->key.stage == search->verdict->stage;
}

/** The time that the row would take at the best rates of its kind. Smaller work fits in a cache. */
static double time_at_best(Rows all, const Row *row) {
    double flops = 0, bytes = 0; // For each nanosecond.
    VEC_EACH (other, all) {
        if (other->category == row->category && other->ns / other->count >= KERNEL_START_NS &&
            other->cost.bytes / other->count >= row->cost.bytes / row->count / 8) {
            double its_flops = (double)other->cost.flops / (double)other->ns;
            double its_bytes = (double)other->cost.bytes / (double)other->ns;
            flops = its_flops > flops ? its_flops : flops;
            bytes = its_bytes > bytes ? its_bytes : bytes;
        }
    }
    double computing =
        flops > 0 && row->category <= CATEGORY_MOE ? (double)row->cost.flops / flops : 0;
    double moving = bytes > 0 ? (double)row->cost.bytes / bytes : (double)row->ns;
    return computing > moving ? computing : moving;
}

void find_slow_kernel(Search *search) {
    if (!search->trace->has_device) {
        return;
    }
    Samples own = {0}, rated = {0};
    VEC_EACH (sample, search->profile->samples[OF_DEVICE]) {
        // A copy's rate depends on the bus that it crosses.
        if (sample->cost.bytes > 0 && sample->ns && sample->category != CATEGORY_COPY) {
            VEC_PUSH(search->scratch, rated, *sample);
            if (is_in_stage(search, sample)) {
                VEC_PUSH(search->scratch, own, *sample);
            }
        }
    }
    Rows all = group_samples(search->namer, rated, BY_CALL);
    Rows rows = group_samples(search->namer, own, BY_CALL);
    VEC_EACH (row, rows) {
        if (!search_is_share(search, row->ns, LEAST_FINDING_PERCENT) || row->cost.bytes <= 0) {
            continue;
        }
        double best = time_at_best(all, row);
        if ((double)row->ns > SLOW_KERNEL_FACTOR * best + (double)row->count * KERNEL_START_NS) {
            search_report(
                search,
                (Finding){
                    .claims[CAUSE_WORK] = row->ns - (int64_t)best / 100 * BEST_TIME_PERCENT,
                    .advice = "Try another library or tuning for this shape.",
                    .code = row->key.call_site,
                    .summary = format(search->arena, "%s runs at %s of this trace's best rate%s",
                                      row->key.name->brief,
                                      share_text(search->arena, (int64_t)best, row->ns),
                                      at_place(search->arena, row->key.call_site)),
                    .evidence =
                        format(search->arena,
                               "On %s it reaches %s, in %s a call; other %s kernels show that %s "
                               "is possible.",
                               row->key.shapes->full, rate_text(search->arena, row->cost, row->ns),
                               time_text(search->arena, row->ns / row->count),
                               category_name(row->category),
                               time_text(search->arena, (int64_t)best / row->count))});
        }
    }
}
