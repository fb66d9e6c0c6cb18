#include "trace/analyse/folding.h"

#include "base/dict.h"

enum { MOST_STACKS_OF_A_ROW = 3 };

/** A frame's line is a level of its own, inside the frame: `model.py:7: q = self.q_proj(x)`. */
static const Name *name_of_line(Namer *namer, StackId frame) {
    const Trace *trace = namer->trace;
    SourceLine line = trace->levels.items[frame].line;
    AUTO_ARENA scratch = {0};
    const char *text =
        format(&scratch, "%.*s:%u:%s%s", STR_ARG(frame_path_end(trace_frame(trace, frame), 0)),
               line.number, line.source ? " " : "", trace_name(trace, line.source).data);
    Name *name = name_of_text(namer, str(text));
    name->is_library = name_of_level(namer, frame)->is_library;
    return name;
}

/** Without a name, it is `outer` itself. */
static const FoldedLevel *level_inside(Namer *namer, const FoldedLevel *outer, const Name *name) {
    if (!name) {
        return outer;
    }
    FoldedLevel *level = NEW(namer->arena, FoldedLevel);
    *level = (FoldedLevel){outer, name};
    return level;
}

const FoldedLevel *fold_stack(Namer *namer, StackId stack, const Name *last) {
    const Trace *trace = namer->trace;
    if (!namer->of_stack) {
        namer->of_stack = NEW_ARRAY(namer->keys.arena, const FoldedLevel *, trace->levels.count);
    }
    if (stack && !namer->of_stack[stack]) {
        const Level *level = &trace->levels.items[stack];
        const FoldedLevel *frame = fold_stack(namer, level->outer, name_of_level(namer, stack));
        namer->of_stack[stack] =
            level_inside(namer, frame, level->line.number ? name_of_line(namer, stack) : NULL);
    }
    return level_inside(namer, namer->of_stack[stack], last);
}

static FoldedStack fold(Namer *namer, const Sample *sample, SampleKind kind) {
    const char *remark = remark_on(sample, kind);
    const Name *last =
        kind == OF_DEVICE || sample->key.name ? name_of_event(namer, sample->key.name) : NULL;
    const FoldedLevel *innermost =
        remark
            ? level_inside(namer, level_inside(namer, NULL, name_of_text(namer, str(remark))), last)
            : fold_stack(namer, sample->key.stack, last);
    return (FoldedStack){innermost, sample->ns, sample->key.has_lent_stack};
}

/** Merges the samples that differ only in what a stack does not show, such as their shapes. */
static Samples sum_by_stack(Arena *arena, Samples samples, SampleKind kind) {
    SampleSums sums = {.keys.arena = arena};
    VEC_EACH (sample, samples) {
        SampleKey key = sample->key;
        if (kind == OF_DEVICE || sample->ns) {
            sample_of(&sums, (SampleKey){.name = key.name,
                                         .stack = key.stack,
                                         .owner = key.stack ? OWNER_CODE : key.owner,
                                         .has_launch = key.has_launch,
                                         .has_lent_stack = key.has_lent_stack})
                ->ns += sample->ns;
        }
    }
    return sums.samples;
}

FoldedStacks fold_samples(Namer *namer, Samples samples, SampleKind kind) {
    AUTO_ARENA scratch = {0};
    Samples sums = sum_by_stack(&scratch, samples, kind);
    FoldedStacks stacks = {0};
    VEC_EACH (sum, sums) {
        FoldedStack stack = fold(namer, sum, kind);
        VEC_PUSH(namer->arena, stacks, stack);
    }
    return stacks;
}

static int compare_times(const void *left, const void *right) {
    const Sample *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->key.stack, b->key.stack);
}

void fold_rows(Namer *namer, Samples samples, By by, Rows rows) {
    AUTO_ARENA scratch = {0};
    DICT(Samples) by_row = {.keys.arena = &scratch};
    VEC_EACH (sample, samples) {
        RowKey key = GROUPINGS[by].key_of(namer, sample);
        Samples *own = DICT_AT(by_row, KEY_OF(key), (Samples){0});
        VEC_PUSH(&scratch, *own, *sample);
    }
    SampleKind kind = GROUPINGS[by].samples == OF_SEQUENCE ? OF_DEVICE : GROUPINGS[by].samples;
    VEC_EACH (row, rows) {
        if (row->instances) { // A layer's row is of all that is inside it.
            FoldedStack stack = {fold_stack(namer, row->costliest_level, NULL), row->most_ns};
            VEC_PUSH(namer->arena, row->stacks, stack);
            row->stack_count = row->instances;
            continue;
        }
        Samples sums =
            sum_by_stack(&scratch, *DICT_AT(by_row, KEY_OF(row->key), (Samples){0}), kind);
        VEC_SORT(sums, compare_times);
        row->stack_count = (int64_t)sums.count;
        for (size_t i = 0; i < sums.count && i < MOST_STACKS_OF_A_ROW; i++) {
            FoldedStack stack = fold(namer, &sums.items[i], kind);
            VEC_PUSH(namer->arena, row->stacks, stack);
        }
    }
}

static int compare_stack_times(const void *left, const void *right) {
    const FoldedStack *a = left, *b = right;
    return COMPARE(b->ns, a->ns);
}

void add_row_with_stacks(Arena *arena, Row *sum, const Row *row) {
    sum->count += row->count;
    sum->ns += row->ns;
    sum->stack_count += row->stack_count;
    FoldedStacks stacks = {0}; // A copy, since those of `sum` may be a report's own.
    VEC_EACH (stack, sum->stacks) {
        VEC_PUSH(arena, stacks, *stack);
    }
    VEC_EACH (stack, row->stacks) {
        VEC_PUSH(arena, stacks, *stack);
    }
    VEC_SORT(stacks, compare_stack_times);
    stacks.count = stacks.count < MOST_STACKS_OF_A_ROW ? stacks.count : MOST_STACKS_OF_A_ROW;
    sum->stacks = stacks;
}
