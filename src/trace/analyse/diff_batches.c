/*
 * A larger batch takes longer, so both sides of a diff are cut down to the same mix of batch sizes.
 *
 *   requests          8    16    32
 *   steps before      6     4     -
 *   steps after       1     5     4
 *   compared          1     4     -    on each side
 */
#include "trace/analyse/diff_parts.h"

typedef struct {
    int64_t requests;
    int64_t steps[SIDE_COUNT];
} Batch;

/** The recorded steps of one stage. It is empty unless every one's batch size is known. */
typedef struct {
    VEC(Batch) batches; ///< By size.
    int64_t steps[SIDE_COUNT];
    int64_t like_steps; ///< Those that each side has a partner for.
} Mix;

static int compare_batches(const void *left, const void *right) {
    return COMPARE(((const Batch *)left)->requests, ((const Batch *)right)->requests);
}

static Mix mix_of(Arena *arena, const Capture *captures, Stage stage) {
    Mix mix = {0};
    Map sizes = {.arena = arena};
    for (Side side = BEFORE; side < SIDE_COUNT; side++) {
        VEC_EACH (report, captures[side].reports.traces) {
            VEC_EACH (step, report->steps) {
                if (step->stage != stage) {
                    continue;
                }
                if (step->requests == UNKNOWN) {
                    return (Mix){0};
                }
                size_t number = map_add_copy(&sizes, KEY_OF(step->requests));
                if (number >= mix.batches.count) {
                    VEC_PUSH(arena, mix.batches, (Batch){.requests = step->requests});
                }
                mix.batches.items[number].steps[side]++;
                mix.steps[side]++;
            }
        }
    }
    VEC_SORT(mix.batches, compare_batches);
    VEC_EACH (batch, mix.batches) {
        mix.like_steps += lesser(batch->steps[BEFORE], batch->steps[AFTER]);
    }
    return mix;
}

/** Whether the sides have sizes in common, but in other proportions. */
static bool needs_cutting(const Mix *mix) {
    VEC_EACH (batch, mix->batches) {
        if (batch->steps[BEFORE] * mix->steps[AFTER] != batch->steps[AFTER] * mix->steps[BEFORE]) {
            return mix->like_steps > 0;
        }
    }
    return false;
}

void find_batch_shares(Arena *arena, const Capture *captures, BatchShares *shares) {
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        Mix mix = mix_of(arena, captures, stage);
        if (!needs_cutting(&mix)) {
            continue;
        }
        VEC_EACH (batch, mix.batches) {
            int64_t kept = lesser(batch->steps[BEFORE], batch->steps[AFTER]);
            for (Side side = BEFORE; side < SIDE_COUNT; side++) {
                if (kept < batch->steps[side]) {
                    VEC_PUSH(arena, shares[side],
                             (BatchShare){stage, batch->requests, kept, batch->steps[side]});
                }
            }
        }
    }
}

static int compare_share_with_step(const BatchShare *share, const Step *step) {
    return share->stage != step->stage ? COMPARE(share->stage, step->stage)
                                       : COMPARE(share->requests, step->requests);
}

/** The steps that stay are spread evenly, from the last one back, as the first is the slowest. */
void keep_batch_shares(Trace *trace, const void *context) {
    const BatchShares *shares = context;
    AUTO_ARENA scratch = {0};
    int64_t *seen = NEW_ARRAY(&scratch, int64_t, shares->count);
    for (size_t i = trace->steps.count; i-- > 0;) {
        Step *step = &trace->steps.items[i];
        size_t index = VEC_COUNT_LEADING(each, *shares, compare_share_with_step(each, step) < 0);
        if (!step->is_left_out && index < shares->count &&
            compare_share_with_step(&shares->items[index], step) == 0) {
            const BatchShare *share = &shares->items[index];
            step->is_left_out = seen[index]++ * share->kept % share->all >= share->kept;
        }
    }
}

/** Such as "8" or "8 to 32". */
static const char *sizes_text(Arena *arena, const Mix *mix, Side side) {
    long long least = INT64_MAX, most = 0;
    VEC_EACH (batch, mix->batches) {
        if (batch->steps[side]) {
            least = lesser(least, batch->requests);
            most = batch->requests;
        }
    }
    return least == most ? format(arena, "%lld", most) : format(arena, "%lld to %lld", least, most);
}

void warn_of_batches(Arena *arena, const Capture *captures, Stage wanted, Strings *warnings) {
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        Mix mix =
            wanted == ALL_STAGES || wanted == stage ? mix_of(arena, captures, stage) : (Mix){0};
        if (needs_cutting(&mix)) {
            VEC_PUSH(
                arena, *warnings,
                format(arena,
                       "the batch sizes differ, so %lld %s steps of matching sizes are compared "
                       "from each side, out of %lld before and %lld after",
                       (long long)mix.like_steps, stage_name(stage), (long long)mix.steps[BEFORE],
                       (long long)mix.steps[AFTER]));
        } else if (mix.steps[BEFORE] && mix.steps[AFTER] && !mix.like_steps) {
            VEC_PUSH(arena, *warnings,
                     format(arena,
                            "the %s steps have no batch size in common (%s before, %s after), "
                            "which may explain any change: capture both under the same load",
                            stage_name(stage), sizes_text(arena, &mix, BEFORE),
                            sizes_text(arena, &mix, AFTER)));
        }
    }
}
