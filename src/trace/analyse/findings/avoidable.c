// Work that a known change removes. patches/avoidable-work.txt has the patterns and the advice.
#include "base/builtin.h"
#include "trace/analyse/savings.h"
#include "trace/model/kernel_name.h"
#include "trace/model/name_lists.h"

/** The lines of one entry of that file, from its summary on. */
typedef struct {
    Str summary, lines;
} Entry;

/** Empty if the entry has no such key. */
static Str value_of(const Entry *entry, const char *key) {
    for (Str rest = entry->lines; rest.len && !str_starts(rest, "[");) {
        Str line = str_cut(&rest, '\n');
        if (str_is(str_cut(&line, ':'), key)) {
            return str_trim(line);
        }
    }
    return str("");
}

/** An entry's patterns, and what is known so far of the trace's names and stacks. */
typedef struct {
    const Search *search;
    Categorizer *categorizer;
    Str *families; ///< By NameId, as far as they were needed.
    Str kernels, inside, before, after;
    bool *is_inside; ///< By stack; NULL until it is needed.
} Matcher;

static bool kernel_matches(Matcher *matcher, NameId name, Str patterns) {
    const Search *search = matcher->search;
    if (!matcher->families[name].data) {
        matcher->families[name] = kernel_family(search->scratch, trace_name(search->trace, name));
    }
    return name_matches(matcher->families[name], patterns);
}

static bool is_inside(Matcher *matcher, StackId stack) {
    const Trace *trace = matcher->search->trace;
    if (!matcher->is_inside) {
        matcher->is_inside = NEW_ARRAY(matcher->search->scratch, bool, trace->levels.count);
        for (StackId id = NO_STACK + 1; id < trace->levels.count; id++) {
            const Level *level = &trace->levels.items[id];
            matcher->is_inside[id] = matcher->is_inside[level->outer] ||
                                     name_matches(trace_name(trace, level->name), matcher->inside);
        }
    }
    return matcher->is_inside[stack];
}

/** By the name alone, as a module gives its category to kernels of every sort. */
static Str category_of(Matcher *matcher, const DeviceEvent *event) {
    return str(category_name(categorize(matcher->categorizer, event->name, NO_STACK)));
}

static bool is_before(Matcher *matcher, const DeviceEvent *event, const DeviceEvent *next) {
    return next && next->step == event->step &&
           (kernel_matches(matcher, next->name, matcher->before) ||
            name_matches(category_of(matcher, next), matcher->before));
}

/** It goes through the events backwards, to know what follows each. */
static Savings measure(Matcher *matcher, int64_t least_ns) {
    const Search *search = matcher->search;
    bool is_serving = search->verdict->stage < STAGE_UNKNOWN;
    Savings savings = {0};
    bool *has_later = NEW_ARRAY(search->scratch, bool, search->profile->steps.count);
    const DeviceEvent *next = NULL; // That is no copy.
    for (size_t i = search->trace->events.count; i-- > 0;) {
        const DeviceEvent *event = &search->trace->events.items[i];
        if (!search_has_work(search, event)) {
            continue;
        }
        uint32_t step = profile_step_of(search->profile, event);
        if (event->duration >= least_ns && kernel_matches(matcher, event->name, matcher->kernels) &&
            (is_before(matcher, event, next) || is_inside(matcher, event->stack) ||
             (matcher->after.len && is_serving && !has_later[step]))) {
            VEC_PUSH(search->scratch, savings, (Saving){event, event->duration});
        }
        Str category = category_of(matcher, event);
        has_later[step] |= str_equal(category, matcher->after);
        next = str_is(category, category_name(CATEGORY_COPY)) ? next : event;
    }
    return savings;
}

static Finding word(const Search *search, const Entry *entry, Savings savings) {
    Arena *arena = search->arena;
    const Saving *longest = savings.items;
    VEC_EACH (saving, savings) {
        longest = saving->ns > longest->ns ? saving : longest;
    }
    const Name *code = event_code(search, longest->event);
    int64_t calls = (int64_t)savings.count, ns = savings_events_ns(savings);
    return (Finding){
        .code = code,
        .figures = {{"calls", calls / search->verdict->steps}, {"call_ns", ns / calls}},
        .summary = format(arena, "%.*s%s", STR_ARG(entry->summary), at_place(arena, code)),
        .evidence = format(arena, "That is %s, %s in a step, for %s a call.",
                           kernels_in_words(search, savings), search_times_in_words(search, calls),
                           time_text(arena, ns / calls)),
        .advice = str_copy(arena, value_of(entry, "advice")),
    };
}

void find_avoidable(Search *search) {
    if (!search->trace->has_device) {
        return;
    }
    Categorizer categorizer = {.arena = search->scratch, .trace = search->trace};
    Str *families = NEW_ARRAY(search->scratch, Str, search->trace->names.keys.count);
    for (Str rest = builtin_file("avoidable-work.txt")->content; rest.len;) {
        Str line = str_cut(&rest, '\n');
        if (!str_take(&line, "[")) {
            continue;
        }
        Entry entry = {str_cut(&line, ']'), rest};
        Matcher matcher = {search,
                           &categorizer,
                           families,
                           .kernels = value_of(&entry, "kernels"),
                           .inside = value_of(&entry, "inside"),
                           .before = value_of(&entry, "before"),
                           .after = value_of(&entry, "after")};
        int64_t least_us = 0;
        str_to_int(value_of(&entry, "least_us"), &least_us);
        Savings savings = measure(&matcher, least_us * 1000);
        if (savings.count &&
            search_is_share(search, savings_ns(search, savings), LEAST_FINDING_PERCENT)) {
            search_report_savings(search, word(search, &entry, savings), savings);
        }
    }
}
