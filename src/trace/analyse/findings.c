#include "trace/analyse/findings.h"

#include "base/dict.h"

static const struct {
    const char *name;
    void (*find)(Search *search); ///< NULL for a kind that compares ranks.
} KINDS[FINDING_KIND_COUNT] = {
#define KIND(name, text) {text, find_##name},
#define RANKS_KIND(name, text) {text, NULL},
#include "trace/analyse/findings/kinds.def"
};

const char *finding_kind_name(FindingKind kind) {
    return KINDS[kind].name;
}

int64_t finding_claimed_ns(const Finding *finding) {
    int64_t ns = 0;
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
        ns += finding->claims[cause];
    }
    return ns;
}

bool finding_is_symptom(const Finding *finding) {
    FindingKind kind = finding->kind;
    return finding->stage == ALL_STAGES &&
           (kind == FINDING_cpu_starved || kind == FINDING_other_process ||
            (kind == FINDING_stall && !finding->code));
}

const char *role_in_words(ProcessRole role) {
    return role == PROCESS_FRONTEND ? "front end" : process_role_name(role);
}

const char *at_place(Arena *arena, const Name *code) {
    if (!code || !code->frame.path.len) {
        return "";
    }
    return format(arena, " (%.*s:%lld)", STR_ARG(frame_path_end(&code->frame, 1)),
                  (long long)code->frame.line);
}

const char *code_in_words(Arena *arena, const Name *code) {
    if (!code) {
        return "code that the trace does not name";
    }
    const Frame *frame = &code->frame;
    if (!frame->path.len || frame->is_at_call) {
        return code->brief;
    }
    return format(arena, "%.*s%s", STR_ARG(frame->function), at_place(arena, code));
}

const char *line_in_words(Arena *arena, const Name *code, int64_t line) {
    if (!code || !line) {
        return code_in_words(arena, code);
    }
    Name at_line = *code;
    at_line.frame.line = line;
    return code_in_words(arena, &at_line);
}

bool search_has_step(const Search *search, uint32_t step) {
    return step != NO_STEP &&
           step_counts_for(&search->profile->steps.items[step], search->verdict->stage);
}

int64_t search_whole_ns(const Search *search) {
    const Watch *watch = search->trace->watch;
    return watch && watch->role == PROCESS_FRONTEND
               ? length_of(watch->time)
               : verdict_mean_step_ns(search->verdict) * search->verdict->steps;
}

int64_t search_running_ns(const Search *search) {
    return search_whole_ns(search) - search->verdict->ns[CAUSE_CPU_STARVED];
}

bool search_is_share(const Search *search, int64_t ns, int percent) {
    int64_t steps = search->verdict->steps;
    return ns / steps > 0 && ns / steps >= search_whole_ns(search) / steps / 100 * percent;
}

bool search_is_sampled_share(const Search *search, int64_t ns, int percent) {
    // A shortage of CPU lengthens collectives too.
    int64_t running_ns = search_running_ns(search);
    int64_t whole_ns = greater(1, running_ns - search->verdict->ns[CAUSE_COMMUNICATION]);
    double share = (double)lesser(ns, whole_ns) / (double)whole_ns;
    double samples = (double)part_of(search->account->sampled_ns, whole_ns, running_ns) / SAMPLE_NS;
    double margin = share - percent / 100.0; // It must be two standard errors.
    return share * samples * SAMPLE_NS >= SHORTEST_SAMPLED_NS && margin > 0 &&
           margin * margin * samples >= 4 * share * (1 - share);
}

int64_t search_line(const Search *search, const Total *total) {
    DICT(int64_t) lines = {.keys.arena = search->scratch};
    NameId best = NO_NAME;
    int64_t most_ns = 0, number = 0;
    VEC_EACH (charge, search->account->charges) {
        if (charge->cause == total->cause && charge->detail &&
            name_of_level(search->namer, charge->code) == total->code) {
            int64_t ns = *DICT_AT(lines, KEY_OF(charge->detail), 0) += charge->ns;
            best = ns > most_ns ? charge->detail : best;
            most_ns = greater(most_ns, ns);
        }
    }
    Str name = trace_name(search->trace, best);
    return str_take(&name, "line ") && str_take_number(&name, &number) ? number : 0;
}

const char *search_subject(const Search *search) {
    const Trace *trace = search->trace;
    if (!trace->watch) {
        return "The host";
    }
    return trace->facts.rank != UNKNOWN && trace->facts.world_size > 1
               ? format(search->arena, "Rank %lld", (long long)trace->facts.rank)
               : format(search->arena, "The %s", role_in_words(trace->watch->role));
}

bool search_is_host_cost(const Search *search, const Total *total) {
    int64_t steps = search->verdict->steps;
    bool is_lone = steps == 1 && search->profile->steps.count > 1;
    return total->ns / steps >= LEAST_HOST_FINDING_NS && total->count >= lesser(2, steps) &&
           search_is_share(search, total->ns, is_lone ? LONE_STEP_PERCENT : LEAST_FINDING_PERCENT);
}

bool search_is_inflated(const Search *search, const Total *total) {
    return !search->verdict->unrecorded_ns && total->calls * TRACED_CALL_NS * 10 > total->own_ns;
}

const char *search_step_time(const Search *search, int64_t ns) {
    return time_text(search->arena, ns / search->verdict->steps);
}

const char *search_steps_in_words(const Search *search, int64_t count) {
    if (search->verdict->stage == WHOLE_TRACE) {
        return "the trace";
    }
    return count >= search->verdict->steps
               ? "each step"
               : format(search->arena, "%lld of %lld steps", (long long)count,
                        (long long)search->verdict->steps);
}

void search_report(Search *search, Finding finding) {
    finding.kind = search->kind;
    finding.stage = search->verdict->stage;
    finding.count = finding.count ? finding.count : search->verdict->steps;
    int64_t ns = 0;
    Cause main_cause = CAUSE_WORK;
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
        finding.claims[cause] = greater(0, lesser(finding.claims[cause], search->unclaimed[cause]));
        search->unclaimed[cause] -= finding.claims[cause];
        ns += finding.claims[cause];
        main_cause = finding.claims[cause] > finding.claims[main_cause] ? cause : main_cause;
    }
    finding.ns = ns / search->verdict->steps;
    finding.share = search->trace->watch ? (double)ns / (double)search_whole_ns(search) : 0;
    if (finding.ns && search->profile->with_stacks && !finding.occurrence) {
        finding.occurrence = occurrence_of_cause(search->account, search->namer, finding.stage,
                                                 main_cause, finding.code);
    }
    if (finding.ns) {
        VEC_PUSH(search->arena, *search->findings, finding);
    }
}

static int compare_findings(const void *left, const void *right) {
    const Finding *a = left, *b = right;
    if (finding_is_symptom(a) != finding_is_symptom(b)) {
        return finding_is_symptom(a) ? 1 : -1;
    }
    if (a->ns != b->ns) {
        return COMPARE(b->ns, a->ns);
    }
    return a->kind != b->kind ? COMPARE(a->kind, b->kind) : strcmp(a->summary, b->summary);
}

void findings_sort(Findings *findings) {
    VEC_SORT(*findings, compare_findings);
}

static int compare_totals(const void *left, const void *right) {
    const Total *a = left, *b = right;
    if (a->ns != b->ns || a->cause != b->cause) {
        return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->cause, b->cause);
    }
    return strcmp(a->code ? a->code->full : "", b->code ? b->code->full : "");
}

static void add_up_charges(Search *search) {
    const Charges *charges = &search->account->charges;
    Map keys = {.arena = search->scratch};
    Numbers votes = {0}; // By total: the lead of its detail.
    size_t *total_of = NEW_ARRAY(search->scratch, size_t, charges->count);
    VEC_EACH (charge, *charges) {
        if (!charge->ns || !search_has_step(search, charge->step)) {
            continue;
        }
        uint32_t key[] = {charge->cause, search->trace->levels.items[charge->code].name};
        size_t number = total_of[charge - charges->items] = map_add_copy(&keys, KEY_OF(key));
        if (number >= search->totals.count) {
            const Name *code = charge->code ? name_of_level(search->namer, charge->code) : NULL;
            VEC_PUSH(search->scratch, search->totals,
                     (Total){charge->cause, code, .stack = charge->code});
            VEC_PUSH(search->scratch, votes, 0);
        }
        Total *total = &search->totals.items[number];
        total->ns += charge->ns;
        total->between_ns += charge->between_ns;
        total->own_ns += greater(charge->ns, charge->own_ns);
        total->calls += charge->calls;
        total->waits += charge->waits;
        vote_by_time(&total->detail, &votes.items[number], charge->detail, charge->ns);
    }
    if (!search->totals.count) {
        return;
    }
    VEC_EACH (charge, *charges) {
        if (search->totals.count && charge->ns && search_has_step(search, charge->step)) {
            Total *total = &search->totals.items[total_of[charge - charges->items]];
            total->count += charge->ns >= total->ns / search->verdict->steps / 2;
        }
    }
    VEC_SORT(search->totals, compare_totals);
}

void findings_add(Findings *findings, const Account *account, Namer *namer,
                  const Verdict *verdict) {
    const Trace *trace = account->profile->trace;
    if (!verdict->steps || (verdict->bound == BOUND_UNKNOWN && !trace->watch) ||
        trace->lacks_steps) {
        return;
    }
    AUTO_ARENA scratch = {0};
    Search search = {
        .arena = namer->arena,
        .scratch = &scratch,
        .account = account,
        .profile = account->profile,
        .trace = trace,
        .namer = namer,
        .verdict = verdict,
        .work_ns = NEW_ARRAY(&scratch, int64_t, trace->events.count),
        .findings = findings,
    };
    memcpy(search.unclaimed, verdict->ns, sizeof search.unclaimed);
    VEC_EACH (event, trace->events) {
        size_t index = (size_t)(event - trace->events.items);
        bool is_searched = search_has_step(&search, profile_step_of(search.profile, event));
        search.work_ns[index] = is_searched ? account->work_ns[index] : 0;
    }
    add_up_charges(&search);
    for (search.kind = 0; search.kind < FINDING_KIND_COUNT; search.kind++) {
        if (KINDS[search.kind].find) {
            KINDS[search.kind].find(&search);
        }
    }
    search.kind = FINDING_slow_device;
    find_throttled_device(&search);
    findings_sort(findings);
}
