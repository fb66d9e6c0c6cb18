#include "trace/analyse/savings.h"

#include "trace/model/kernel_name.h"

bool search_has_work(const Search *search, const DeviceEvent *event) {
    const Profile *profile = search->profile;
    return event->device == profile->device && !profile->is_collective[event->name] &&
           search_has_step(search, profile_step_of(profile, event));
}

int64_t search_unclaimed_ns(const Search *search, const DeviceEvent *event) {
    return search->work_ns[event - search->trace->events.items];
}

static int64_t claim_of(const Search *search, const Saving *saving) {
    return greater(0, lesser(saving->ns, search_unclaimed_ns(search, saving->event)));
}

int64_t savings_ns(const Search *search, Savings savings) {
    int64_t ns = 0;
    VEC_EACH (saving, savings) {
        ns += claim_of(search, saving);
    }
    return ns;
}

int64_t savings_events_ns(Savings savings) {
    int64_t ns = 0;
    VEC_EACH (saving, savings) {
        ns += saving->event->duration;
    }
    return ns;
}

void search_report_savings(Search *search, Finding finding, Savings savings) {
    AUTO_ARENA scratch = {0};
    Map steps = {.arena = &scratch};
    VEC_EACH (saving, savings) {
        int64_t ns = claim_of(search, saving);
        search->work_ns[saving->event - search->trace->events.items] -= ns;
        finding.claims[CAUSE_WORK] += ns;
        if (ns) {
            map_add(&steps, KEY_OF(saving->event->step));
        }
    }
    finding.count = (int64_t)steps.keys.count;
    if (search->trace->has_device && search->verdict->bound == BOUND_BY_HOST) {
        finding.evidence = format(
            search->arena, "%s While the host is the limit, it may hide this.", finding.evidence);
    }
    if (search->profile->with_stacks) {
        finding.occurrence =
            occurrence_of_work(search->account, search->namer, search->verdict->stage, savings);
    }
    search_report(search, finding);
}

const Name *event_code(const Search *search, const DeviceEvent *event) {
    const Innermost *in = trace_innermost(search->trace, event->stack);
    StackId level = in->call_site ? in->call_site : in->code;
    return level ? name_of_level(search->namer, level) : NULL;
}

const char *kernel_in_words(const Search *search, NameId name) {
    const Name *kernel = name_of_event(search->namer, name);
    bool is_cut = strstr(kernel->brief, "...");
    return is_cut ? str_copy(search->arena, kernel_work(str(kernel->full))) : kernel->brief;
}

const char *kernels_in_words(const Search *search, Savings savings) {
    enum { MOST_NAMED = 8 };
    Map names = {.arena = search->scratch};
    VEC_EACH (saving, savings) {
        map_add(&names, str(kernel_in_words(search, saving->event->name)));
    }
    Buffer text = {.arena = search->arena};
    for (size_t i = 0; i < names.keys.count && i < MOST_NAMED; i++) {
        const char *separator = i + 1 == names.keys.count ? " and " : ", ";
        buffer_format(&text, "%s%.*s", i ? separator : "", STR_ARG(names.keys.items[i]));
    }
    if (names.keys.count > MOST_NAMED) {
        buffer_format(&text, " and %zu more", names.keys.count - MOST_NAMED);
    }
    return buffer_str(&text).data;
}

const char *search_times_in_words(const Search *search, int64_t count) {
    int64_t steps = search->verdict->steps;
    return count_text(search->arena, greater(1, (count + steps / 2) / steps), "time");
}
