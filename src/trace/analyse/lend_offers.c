#include "trace/analyse/lend_offers.h"

#include "trace/model/kernel_name.h"

#include <ctype.h>

Keyring keyring_make(Arena *arena, const Trace *trace, Map *texts) {
    Keyring keyring = {.arena = arena, .trace = trace, .texts = texts};
    keyring.keys = arena_alloc(arena, sizeof *keyring.keys * trace->names.keys.count);
    return keyring;
}

uint32_t keyring_key(Keyring *keyring, Likeness likeness, WorkKind kind, NameId name) {
    enum { FIRST_KIND = GRAPH_BOUNDARY + 1, FIRST_TEXT = FIRST_KIND + WORK_OPERATOR + 1 };
    Str text = trace_name(keyring->trace, name);
    // In a graph, CUDA runs small copies and fills as kernels, such as `memcpy32_post`.
    if (str_starts(text, "memcpy")) {
        kind = WORK_MEMCPY;
    } else if (str_starts(text, "memset")) {
        kind = WORK_MEMSET;
    }
    if (kind != WORK_KERNEL || likeness == BY_KIND) {
        return FIRST_KIND + kind;
    }
    uint32_t *key = &keyring->keys[name][likeness];
    if (*key == 0) {
        text = likeness == BY_FAMILY ? kernel_family(keyring->arena, text) : text;
        *key = FIRST_TEXT + (uint32_t)map_add_copy(keyring->texts, text);
    }
    return *key;
}

WorkOrder work_in_launch_order(Arena *arena, const Trace *trace) {
    // A counting sort, which keeps the work of one launch in the order of its starts.
    AUTO_ARENA scratch = {0};
    uint32_t *next = NEW_ARRAY(&scratch, uint32_t, trace->launches.count + 1);
    VEC_EACH (work, trace->work) {
        if (work->launch != NO_LAUNCH) {
            next[work->launch + 1]++;
        }
    }
    for (size_t i = 0; i < trace->launches.count; i++) {
        next[i + 1] += next[i];
    }
    size_t count = next[trace->launches.count];
    WorkOrder order = {
        .items = NEW_ARRAY(arena, uint32_t, count), .count = count, .capacity = count};
    for (uint32_t i = 0; i < trace->work.count; i++) {
        uint32_t launch = trace->work.items[i].launch;
        if (launch != NO_LAUNCH) {
            order.items[next[launch]++] = i;
        }
    }
    return order;
}

/** A number from 1 for each distinct pair. */
static uint32_t number_pair(Map *pairs, uint32_t first, uint32_t second) {
    uint32_t pair[] = {first, second};
    return 1 + (uint32_t)map_add_copy(pairs, (Str){(const char *)pair, sizeof pair});
}

/** A module's name without the number of its instance. */
static Str class_of(Str module) {
    while (module.len && isdigit((uint8_t)module.data[module.len - 1])) {
        module.len--;
    }
    return module;
}

/** The traits of each stack, by its id. */
static const StackTraits *find_traits(Arena *arena, const Trace *trace) {
    AUTO_ARENA scratch = {0};
    Map texts = {.arena = &scratch}, places = {.arena = &scratch}, codes = {.arena = &scratch};
    uint32_t *text_of = NEW_ARRAY(&scratch, uint32_t, trace->levels.count);
    NameId *first_name = NEW_ARRAY(&scratch, NameId, trace->levels.count);
    bool *has_several = NEW_ARRAY(&scratch, bool, trace->levels.count);
    for (StackId id = NO_STACK + 1; id < trace->levels.count; id++) {
        const Level *level = &trace->levels.items[id];
        Str name = trace_name(trace, level->name);
        size_t text = map_add(&texts, level->kind == LEVEL_MODULE ? class_of(name) : name);
        text_of[id] = (uint32_t)text;
        first_name[text] = first_name[text] ? first_name[text] : level->name;
        has_several[text] |= first_name[text] != level->name;
    }
    StackTraits *all = NEW_ARRAY(arena, StackTraits, trace->levels.count + 1);
    for (StackId id = NO_STACK + 1; id < trace->levels.count; id++) {
        const Level *level = &trace->levels.items[id];
        StackTraits traits = all[level->outer];
        if (level->kind == LEVEL_MODULE && !traits.has_module) {
            traits = (StackTraits){.has_module = true};
        }
        if (traits.layer == NO_NAME && has_several[text_of[id]]) {
            traits.layer = level->name;
            traits.layer_class = text_of[id];
        }
        traits.place = number_pair(&places, traits.place, level->name);
        traits.code = number_pair(&codes, traits.code, text_of[id]);
        all[id] = traits;
    }
    return all;
}

typedef struct {
    Arena *arena;
    Keyring *keyring;
    const StackTraits *traits;
    WorkOrder order;
    Offers offers;
} Collector;

static void add_offer(Collector *collector, Pass *pass, uint32_t key, StackId stack) {
    VEC_PUSH(collector->arena, *pass,
             (Offer){.key = key, .stack = stack, .traits = &collector->traits[stack]});
}

static void end_graph(Collector *collector, Pass *pass) {
    if (pass->count == 0 || VEC_LAST(*pass)->key != GRAPH_BOUNDARY) {
        add_offer(collector, pass, GRAPH_BOUNDARY, NO_STACK);
    }
}

static WorkKind kind_launched(Str call) {
    if (str_contains(call, "Memcpy")) {
        return WORK_MEMCPY;
    }
    return str_contains(call, "Memset") ? WORK_MEMSET : WORK_KERNEL;
}

/** A graph's capture shows as launches that no work follows. PyTorch runs kernels before each. */
static void collect_captured(Collector *collector, const bool *has_work, Likeness likeness) {
    const Trace *trace = collector->keyring->trace;
    Pass pass = {0};
    end_graph(collector, &pass);
    for (size_t i = 0; i < trace->launches.count; i++) {
        const Launch *launch = &trace->launches.items[i];
        bool is_captured = !has_work[i] && !launch->is_graph_replay;
        bool is_new_thread = i > 0 && launch[-1].thread != launch->thread;
        if (likeness != BY_FAMILY && (!is_captured || is_new_thread)) {
            end_graph(collector, &pass);
        }
        WorkKind kind = kind_launched(trace_name(trace, launch->name));
        if (is_captured) {
            add_offer(collector, &pass,
                      keyring_key(collector->keyring, likeness, kind, launch->kernel),
                      launch->stack);
        }
    }
    end_graph(collector, &pass);
    if (pass.count > 1) {
        VEC_PUSH(collector->arena, collector->offers.captured[likeness], pass);
    }
}

/** Keeps a copy of the pass, unless `seen` has its like. */
static void keep_pass(Collector *collector, Map *seen, Pass pass, Stage stage) {
    AUTO_ARENA scratch = {0};
    Buffer identity = {.arena = &scratch};
    buffer_add_char(&identity, (char)stage);
    VEC_EACH (offer, pass) {
        uint32_t pair[] = {offer->key, offer->traits->place};
        buffer_add(&identity, (Str){(const char *)pair, sizeof pair});
    }
    size_t known = seen->keys.count;
    if (map_add_copy(seen, buffer_str(&identity)) < known) {
        return;
    }
    Pass copy = {0};
    VEC_EACH (offer, pass) {
        VEC_PUSH(collector->arena, copy, *offer);
    }
    VEC_PUSH(collector->arena, collector->offers.all_eager, copy);
    if (stage != STAGE_COUNT) {
        VEC_PUSH(collector->arena, collector->offers.eager[stage], copy);
    }
}

bool work_shares_step(const Trace *trace, const Work *a, const Work *b) {
    const Launch *launches = trace->launches.items;
    return a->step == b->step && launches[a->launch].thread == launches[b->launch].thread;
}

static void collect_eager(Collector *collector) {
    const Trace *trace = collector->keyring->trace;
    AUTO_ARENA scratch = {0};
    Map seen = {.arena = &scratch};
    Pass pass = {0};
    WorkOrder order = collector->order;
    for (size_t i = 0; i < order.count; i++) {
        const Work *work = &trace->work.items[order.items[i]];
        if (!trace->launches.items[work->launch].is_graph_replay) {
            add_offer(collector, &pass,
                      keyring_key(collector->keyring, BY_FAMILY, work->kind, work->name),
                      work->stack);
        }
        bool is_last = i + 1 == order.count ||
                       !work_shares_step(trace, work, &trace->work.items[order.items[i + 1]]);
        if (is_last && pass.count) {
            keep_pass(collector, &seen, pass, work_stage(trace, work));
            pass.count = 0;
        }
    }
}

Offers offers_collect(Arena *arena, Keyring *lender) {
    AUTO_ARENA scratch = {0};
    const Trace *trace = lender->trace;
    Collector collector = {
        .arena = arena,
        .keyring = lender,
        .traits = find_traits(arena, trace),
        .order = work_in_launch_order(&scratch, trace),
    };
    bool *has_work = NEW_ARRAY(&scratch, bool, trace->launches.count);
    VEC_EACH (index, collector.order) {
        has_work[trace->work.items[*index].launch] = true;
    }
    bool names_kernels = false;
    VEC_EACH (launch, trace->launches) {
        names_kernels |= launch->kernel != NO_NAME;
    }
    if (names_kernels) {
        collect_captured(&collector, has_work, BY_NAME);
        collect_captured(&collector, has_work, BY_FAMILY);
    } else {
        collect_captured(&collector, has_work, BY_KIND);
    }
    collect_eager(&collector);
    return collector.offers;
}
