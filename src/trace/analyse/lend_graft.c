#include "trace/analyse/lend_graft.h"

static StackId shared_stack(const Trace *trace, StackId a, StackId b) {
    while (a != b) {
        StackId *inner = a > b ? &a : &b;
        *inner = trace->levels.items[*inner].outer;
    }
    return a;
}

/** Of two levels of one stack. The second may be NO_STACK, which does not count. */
static StackId outer_of(StackId a, StackId b) {
    return b != NO_STACK && b < a ? b : a;
}

/** No inner level has a lower id, so the outermost of those that are needed is the least. */
StackId graft_first_level(const Trace *reference, const ReferenceKernel **kernels, size_t count) {
    StackId shared = NO_STACK, first = UINT32_MAX;
    bool is_first = true;
    for (size_t i = 0; i < count; i++) {
        if (!kernels[i]) {
            continue;
        }
        StackId stack = kernels[i]->stack;
        shared = is_first ? stack : shared_stack(reference, shared, stack);
        is_first = false;
        const Innermost *in = trace_innermost(reference, stack);
        const StackId needed[] = {kernels[i]->info->outermost_module,
                                  in->code,
                                  in->frame,
                                  in->layer,
                                  in->op,
                                  in->call_site,
                                  in->compiled};
        for (size_t n = 0; n < COUNT_OF(needed); n++) {
            first = outer_of(first, needed[n]);
        }
    }
    return outer_of(outer_of(shared + 1, first), trace_innermost(reference, shared)->code);
}

Grafter grafter_make(Arena *arena, Trace *trace, const Trace *reference) {
    return (Grafter){.arena = arena,
                     .trace = trace,
                     .reference = reference,
                     .graft_keys.arena = arena,
                     .operator_copies = NEW_ARRAY(arena, uint32_t, reference->operators.count)};
}

void graft_begin_run(Grafter *grafter, StackId first_level) {
    grafter->first_level = first_level;
    grafter->first_copy = grafter->trace->operators.count;
}

static NameId copy_name(Grafter *grafter, NameId name) {
    return trace_add_name(grafter->trace, trace_name(grafter->reference, name));
}

/** `base`, and inside it the levels of the reference's `stack` from `first` inwards. */
static StackId graft(Grafter *grafter, StackId base, StackId first, StackId stack) {
    if (stack < first) {
        return base;
    }
    StackId key[] = {base, first, stack};
    size_t number = map_add_copy(&grafter->graft_keys, KEY_OF(key));
    if (number == grafter->grafts.count) {
        VEC_PUSH(grafter->arena, grafter->grafts, NO_STACK); // The outer levels come after it.
        const Level *level = &grafter->reference->levels.items[stack];
        StackId outer = graft(grafter, base, first, level->outer);
        grafter->grafts.items[number] =
            trace_add_level(grafter->trace, outer, copy_name(grafter, level->name), level->kind);
    }
    return grafter->grafts.items[number];
}

/** The kernels of one call share a copy. */
static uint32_t copy_operator(Grafter *grafter, LentOperator lent) {
    Trace *trace = grafter->trace;
    uint32_t *copy = &grafter->operator_copies[lent.op];
    if (lent.op != NO_OPERATOR && *copy < grafter->first_copy) {
        Operator op = grafter->reference->operators.items[lent.op];
        *copy = (uint32_t)trace->operators.count;
        op = lent.has_shapes ? op : (Operator){.name = op.name};
        VEC_PUSH(&trace->arena, trace->operators,
                 (Operator){.name = copy_name(grafter, op.name),
                            .dims = copy_name(grafter, op.dims),
                            .types = copy_name(grafter, op.types),
                            .strides = copy_name(grafter, op.strides),
                            .values = copy_name(grafter, op.values)});
    }
    return *copy;
}

void graft_event(Grafter *grafter, DeviceEvent *event, StackId stack, LentOperator op) {
    StackId base = trace_add_replay(grafter->trace, &grafter->trace->calls.items[event->launch]);
    event->stack = graft(grafter, base, grafter->first_level, stack);
    event->op = copy_operator(grafter, op);
    event->has_lent_stack = true;
}
