#include "trace/render/sentences.h"

#include "trace/analyse/units.h"

#include <assert.h>

const char *whole_percent(Arena *arena, int64_t part, int64_t whole) {
    return format(arena, "%.0f%%", 100 * (double)part / (double)greater(whole, 1));
}

static void add_subject(Buffer *text, const Report *report, const Verdict *verdict) {
    Arena *arena = text->arena;
    if (verdict->stage == WHOLE_TRACE) {
        buffer_add(text, str("No steps are marked. The whole trace"));
    } else if (verdict->stage == STAGE_UNKNOWN) {
        buffer_add(text, str(count_text(arena, verdict->steps, "step")));
    } else {
        buffer_format(text, "%s, %s", stage_name(verdict->stage),
                      count_text(arena, verdict->steps, "step"));
    }
    if (verdict->requests > 0) {
        buffer_format(text, " of %s", count_text(arena, verdict->requests, "request"));
    }
    if (verdict->stage != report->verdict.stage) {
        return;
    }
    if (report_has_only_frames(report)) {
        buffer_add(text, str(" with only Python frames"));
    } else if (!report->has_device) {
        buffer_add(text, str(" with no GPU work"));
    } else if (report->device_name) {
        buffer_format(text, " on %s", report->device_name);
    }
}

static void add_step_times(Buffer *text, const Verdict *verdict) {
    Arena *arena = text->arena;
    const char *median = time_text(arena, verdict->wall_ns);
    const char *p99 =
        verdict->steps > 1 ? format(arena, ", p99 %s", time_text(arena, verdict->p99_wall_ns)) : "";
    if (verdict->unrecorded_ns) {
        buffer_format(text, ": %s a step (%s while recorded%s)",
                      time_text(arena, verdict->unrecorded_ns), median, p99);
    } else {
        buffer_format(text, ": %s%s%s", median, verdict->steps > 1 ? " a step (median)" : "", p99);
    }
}

/** The profiler's own time would not be there without it, and missing work is not idle time. */
static void add_busy_share(Buffer *text, const Report *report, const Verdict *verdict) {
    Arena *arena = text->arena;
    int64_t all_ns = verdict_true_ns(verdict);
    if (report_has_only_frames(report)) {
        int64_t waits_ns = verdict->ns[CAUSE_REQUESTS] + verdict->ns[CAUSE_OTHER_PROCESS];
        buffer_format(text, ", %s in code", whole_percent(arena, all_ns - waits_ns, all_ns));
    } else {
        buffer_format(text, report->has_device ? ", GPU busy %s" : ", %s in operators",
                      whole_percent(arena, verdict_busy_ns(verdict), all_ns));
    }
}

/** These are no findings, since no change to the server's code would save them. */
static void add_waits(Buffer *text, const Verdict *verdict) {
    const char *subject = verdict->stage == WHOLE_TRACE ? "It waits" : "Steps wait";
    int64_t true_ns = verdict_true_ns(verdict), missing_ns = verdict->ns[CAUSE_MISSING];
    if (verdict->ns[CAUSE_REQUESTS] > true_ns / 100 * NOTABLE_WAIT_PERCENT) {
        buffer_format(text, " %s for requests for %s of the time.", subject,
                      whole_percent(text->arena, verdict->ns[CAUSE_REQUESTS], true_ns));
    }
    if (missing_ns > (true_ns + missing_ns) / 100 * NOTABLE_WAIT_PERCENT) {
        buffer_format(text, " %s for work that the trace lacks for %s of the time.", subject,
                      whole_percent(text->arena, missing_ns, true_ns + missing_ns));
    }
}

static const char *watched_steps_in_words(Arena *arena, const Report *report,
                                          const Verdict *verdict) {
    Buffer text = {.arena = arena};
    if (verdict->stage != STAGE_UNKNOWN) {
        buffer_format(&text, "%s, ", stage_name(verdict->stage));
    }
    buffer_add(&text, str(count_text(arena, verdict->steps, "step")));
    if (report->role != PROCESS_WORKER) {
        buffer_format(&text, " of the %s", role_in_words(report->role));
    } else if (verdict->fewest_requests != UNKNOWN) {
        buffer_add(&text, str(" of "));
        if (verdict->fewest_requests < verdict->most_requests) {
            buffer_format(&text, "%lld to ", (long long)verdict->fewest_requests);
        }
        buffer_add(&text, str(count_text(arena, verdict->most_requests, "request")));
    }
    buffer_format(&text, ": median %s, p99 %s, slowest %s.", time_text(arena, verdict->wall_ns),
                  time_text(arena, verdict->p99_wall_ns), time_text(arena, verdict->max_wall_ns));
    return buffer_str(&text).data;
}

const char *verdict_in_words(Arena *arena, const Report *report, const Verdict *verdict) {
    if (report->is_watch) {
        return verdict->stage == WHOLE_TRACE ? totals_in_words(arena, report)
                                             : watched_steps_in_words(arena, report, verdict);
    }
    static const char *const BOUNDS[] = {[BOUND_UNKNOWN] = "",
                                         [BOUND_BY_DEVICE] = " GPU-bound.",
                                         [BOUND_BY_HOST] = " Host-bound.",
                                         [BOUND_BY_COMMUNICATION] = " Bound by communication.",
                                         [BOUND_BY_INPUT] = " Bound by its input."};
    Buffer text = {.arena = arena};
    add_subject(&text, report, verdict);
    add_step_times(&text, verdict);
    if (verdict->bound != BOUND_UNKNOWN) {
        add_busy_share(&text, report, verdict);
    }
    // Without a device, it goes without saying that the host is the limit.
    bool is_news = report->has_device || verdict->bound != BOUND_BY_HOST;
    buffer_format(&text, ".%s", is_news ? BOUNDS[verdict->bound] : "");
    add_waits(&text, verdict);
    return buffer_str(&text).data;
}

const char *floor_in_words(Arena *arena, const Report *report, const Verdict *verdict) {
    // Arithmetic limits a prefill, so its floor would suggest a gain that cannot be had.
    if (!verdict->floor_ns || verdict->stage == STAGE_PREFILL || verdict->stage == STAGE_MIXED) {
        return NULL;
    }
    return format(arena,
                  "Reading %s of weights%s takes at least %s at this GPU's %s/s: %s of the step.",
                  bytes_text(arena, verdict->read_bytes), verdict->cache_bytes ? " and cache" : "",
                  time_text(arena, verdict->floor_ns), bytes_text(arena, report->bandwidth),
                  whole_percent(arena, verdict->floor_ns, verdict_step_ns(verdict)));
}

const char *totals_in_words(Arena *arena, const Report *report) {
    const char *total = time_text(arena, report->device_ns);
    const char *steps = report->steps.count ? "" : " No steps are marked.";
    if (report->is_watch && report->steps.count) {
        return "A watch has steps and samples of Python's stacks, but no kernels or operators.";
    }
    if (report->is_watch) {
        Rows rows = report->rows[BY_HOST];
        return format(arena, "No step ran. The %s was idle%s.", role_in_words(report->role),
                      rows.count ? format(arena, " or held up, mostly in %s",
                                          code_in_words(arena, rows.items[0].key.name))
                                 : "");
    }
    if (report_has_only_frames(report)) {
        return format(arena, "Only Python frames were recorded.%s", steps);
    }
    if (!report->has_device) {
        return format(arena, "No device work was recorded. Operators took %s of CPU time.%s", total,
                      steps);
    }
    return format(arena, "%s of work on %s: busy for %s, idle for %s (%s).%s", total,
                  count_text(arena, report->devices, "device"), time_text(arena, report->busy_ns),
                  time_text(arena, report->idle_ns),
                  share_text(arena, report->idle_ns, report->busy_ns + report->idle_ns), steps);
}

const char *origin_in_words(Arena *arena, const TopFinding *top, const Report *shown) {
    Strings parts = {0};
    Stage stage = top->finding->stage;
    // A straggler's summary names its rank.
    if (top->report != shown && top->finding->kind != FINDING_straggler) {
        VEC_PUSH(arena, parts, report_title(arena, top->report));
    }
    if (stage != shown->verdict.stage && stage < STAGE_COUNT) {
        VEC_PUSH(arena, parts, stage == STAGE_UNKNOWN ? "unknown stage" : stage_name(stage));
    }
    return parts.count ? format(arena, "In %s: ", strings_join(arena, parts, ", ")) : "";
}

const char *no_finding_in_words(const Report *report) {
    if (report->is_watch) {
        return "No finding: no one function, pause or wait takes much of the time.";
    }
    if (report->verdict.bound == BOUND_UNKNOWN) {
        return "Nothing can be said of what to fix, since the trace lacks the device's work.";
    }
    if (report->lacks_steps) {
        return "Nothing can be said of what to fix, since the trace lacks the steps of other "
               "threads.";
    }
    return "No finding: nothing that this trace shows would save 2% of a step.";
}

const char *saving_less_in_words(Arena *arena, const char *code) {
    return format(arena, "Recording slows %s, so a fix may save far less.", code);
}

const char *finding_details(Arena *arena, const Finding *finding) {
    const char *text = format(arena, "%s %s", finding->evidence, finding->advice);
    return finding->may_save_less
               ? format(arena, "%s %s", text, saving_less_in_words(arena, "such code"))
               : text;
}

static const char *processes_in_words(Arena *arena, const Reports *reports) {
    Strings parts = {0};
    for (ProcessRole role = PROCESS_ROLE_COUNT; role-- > 0;) {
        int64_t count = 0;
        VEC_EACH (report, reports->traces) {
            count += report->role == role;
        }
        if (count) {
            VEC_PUSH(arena, parts, count_text(arena, count, role_in_words(role)));
        }
    }
    assert(parts.count);
    const char *last = parts.items[--parts.count];
    return parts.count ? format(arena, "%s and %s", strings_join(arena, parts, ", "), last) : last;
}

const char *watch_in_words(Arena *arena, const Reports *reports, const Report *shown) {
    const char *busy = shown->gpu_busy_percent == UNKNOWN
                           ? ""
                           : format(arena, " GPU busy %lld%%.", (long long)shown->gpu_busy_percent);
    return format(arena, "%.*f s of %s.%s", shown->watched_ns < 950000000,
                  (double)shown->watched_ns / 1e9, processes_in_words(arena, reports), busy);
}

const char *ranks_in_words(Arena *arena, const Report *shown) {
    const char *median = "The median is of a step of the main stage";
    return shown->is_watch
               ? format(arena, "%s.", median)
               : format(arena, "%s; the other times are sums over the whole trace.", median);
}

const char *timeline_in_words(Arena *arena, const Report *report, const Timeline *timeline) {
    const int64_t *ns = timeline->account.ns, length = length_of(timeline->account.time);
    Buffer text = {.arena = arena};
    buffer_format(&text, "\"%s\" took %s%s.", timeline->label, time_text(arena, length),
                  report->is_watch ? "" : " while recorded");
    if (report->has_device) {
        buffer_format(&text, " The GPU was busy for %s of that.",
                      whole_percent(arena, ns[CAUSE_WORK] + ns[CAUSE_COMMUNICATION], length));
    }
    if (ns[CAUSE_PROFILER] > length / 100 * NOTABLE_WAIT_PERCENT) {
        buffer_format(&text, " The profiler cost %s, which the verdict leaves out.",
                      time_text(arena, ns[CAUSE_PROFILER]));
    }
    if (ns[CAUSE_STALL]) {
        buffer_format(&text, " It stalled for %s.", time_text(arena, ns[CAUSE_STALL]));
    }
    if (report->is_watch) {
        buffer_add(&text, str(timeline->host.count ? " Its stack was sampled at most every 10 ms."
                                                   : " No sample of its stack was kept."));
    }
    return buffer_str(&text).data;
}
