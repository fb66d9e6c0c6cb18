#include "trace/analyse/reports.h"

#include "base/parallel.h"
#include "fs/path.h"
#include "trace/analyse/lend.h"
#include "trace/analyse/peers.h"
#include "trace/model/load.h"
#include "trace/read/read.h"

/** One file's part of the work. */
typedef struct {
    TraceSource source;
    const char *folder; ///< The path that was given, if that is a folder.
    bool is_passed_over, ok;
    Arena arena;
    Report report;
    Error error;
} Reading;

typedef struct {
    ReportRequest request;
    const Trace *reference;
    VEC(Reading) readings;
} Readings;

static void read_one(void *context, size_t index) {
    const Readings *all = context;
    Reading *reading = &all->readings.items[index];
    CLEANUP(trace_free) Trace trace;
    reading->ok = trace_load(&trace, reading->source, all->request.progress, &reading->error);
    reading->is_passed_over = reading->folder && trace_is_passed_over(trace.path, &trace.facts);
    if (reading->ok && all->reference) {
        reading->ok = lend_stacks(&trace, all->reference, &reading->error);
    }
    if (reading->ok && all->request.choose_steps) {
        all->request.choose_steps(&trace, all->request.context);
    }
    if (reading->ok) {
        reading->report = report_make(&reading->arena, &trace, all->request.options);
    } else {
        error_in_file(&reading->error, trace.path);
    }
}

static bool list_readings(Arena *arena, Strings paths, Readings *all, Error *error) {
    VEC_EACH (path, paths) {
        Strings files = {0};
        if (!trace_list(arena, *path, &files, error)) {
            return false;
        }
        TraceSources sources = {0};
        VEC_EACH (file, files) {
            if (!trace_list_sources(arena, *file, &sources, error)) {
                error_in_file(error, *file);
                return false;
            }
        }
        VEC_EACH (source, sources) {
            VEC_PUSH(arena, all->readings,
                     (Reading){.source = {source->path, source->pid, source->warning,
                                          all->request.skipped_paths},
                               .folder = path_is_folder(*path) ? *path : NULL});
        }
    }
    return true;
}

static int compare_ranks(const void *left, const void *right) {
    const Report *a = left, *b = right;
    if (a->rank != b->rank) {
        return COMPARE((uint64_t)a->rank, (uint64_t)b->rank);
    }
    return same(a->path, b->path) ? COMPARE(a->pid, b->pid) : strcmp(a->path, b->path);
}

/** Each warning comes once, at the first trace that it is true of. */
static void warn_of_peers(Arena *arena, Reports *reports) {
    Peers peers = {0};
    bool are_apart = false, are_mixed = false;
    VEC_EACH (report, reports->traces) {
        size_t index = peers.count;
        VEC_PUSH(arena, peers, (Peer){.rank = report->rank, .origin = report->origin});
        const char *apart = are_apart ? NULL : peers_describe_time_apart(arena, peers, index);
        if (apart) {
            are_apart = true;
            VEC_PUSH(arena, report->warnings, apart);
        }
        if (!are_mixed && peers_has_replica(peers, index)) {
            are_mixed = true;
            VEC_PUSH(arena, report->warnings,
                     format(arena,
                            "several processes of rank %lld are mixed, such as replicas or "
                            "separate runs: name the file of one, or take it with `capture --pid`",
                            (long long)report->rank));
        }
    }
}

/** The readings are those of one folder. */
static void pass_over_earlier_captures(Arena *arena, Reading *first, const Reading *end,
                                       Reports *reports) {
    enum { MOST_NAMED = 8 };
    Peers peers = {0};
    for (const Reading *reading = first; reading < end; reading++) {
        if (reading->ok && !reading->is_passed_over) {
            VEC_PUSH(arena, peers, (Peer){reading->report.rank, reading->report.origin});
        }
    }
    int64_t start = peers_start_of_newest_capture(peers);
    Strings names = {0};
    Report *newest = NULL;
    for (Reading *reading = first; reading < end; reading++) {
        Report *report = &reading->report;
        if (!reading->ok || reading->is_passed_over || !origin_is_known(report->origin)) {
            continue;
        }
        if (report->origin.start < start) {
            reading->is_passed_over = true;
            VEC_PUSH(arena, reports->earlier_paths, report->path);
            VEC_PUSH(arena, names, report->path);
        } else if (!newest) {
            newest = report;
        }
    }
    if (names.count && newest) {
        size_t unnamed = names.count > MOST_NAMED ? names.count - MOST_NAMED : 0;
        names.count -= unnamed;
        VEC_PUSH(arena, newest->warnings,
                 format(arena,
                        "its folder holds several captures, and only the newest is used; "
                        "left out: %s%s",
                        strings_join(arena, names, ", "),
                        unnamed ? format(arena, ", and %zu more", unnamed) : ""));
    }
}

static void keep_newest_captures(Arena *arena, Readings *all, Reports *reports) {
    Reading *first = all->readings.items;
    VEC_EACH (reading, all->readings) {
        if (reading == VEC_LAST(all->readings) || reading[1].folder != first->folder) {
            if (first->folder) {
                pass_over_earlier_captures(arena, first, reading + 1, reports);
            }
            first = reading + 1;
        }
    }
}

static bool gather(Arena *arena, Readings *all, Reports *reports, Error *error) {
    bool ok = true;
    VEC_EACH (reading, all->readings) {
        arena_adopt(arena, &reading->arena);
        if (reading->is_passed_over || !ok) {
            continue;
        }
        ok = reading->ok;
        if (ok) {
            VEC_PUSH(arena, reports->traces, reading->report);
        } else {
            *error = reading->error;
        }
    }
    return ok &&
           (reports->traces.count || FAIL(error, "check that the capture ran, and where it wrote",
                                          "found no trace (*.json or *.gz)"));
}

bool reports_make(Arena *arena, Strings paths, ReportRequest request, Reports *reports,
                  Error *error) {
    *reports = (Reports){.straggler = NOT_FOUND};
    CLEANUP(trace_free) Trace reference = {0};
    request.options.has_reference = request.stacks_from;
    Readings all = {.request = request, .reference = request.stacks_from ? &reference : NULL};
    if (!list_readings(arena, paths, &all, error)) {
        return false;
    }
    if (request.stacks_from &&
        !trace_load_launches(&reference, request.stacks_from, request.progress, error)) {
        error_in_file(error, request.stacks_from);
        return false;
    }
    parallel_each(all.readings.count, read_one, &all);
    keep_newest_captures(arena, &all, reports);
    if (!gather(arena, &all, reports, error)) {
        return false;
    }
    VEC_SORT(reports->traces, compare_ranks);
    warn_of_peers(arena, reports);
    reports->is_watch = true;
    VEC_EACH (report, reports->traces) {
        reports->is_watch &= report->is_watch;
    }
    ranks_compare(arena, reports);
    processes_join(reports);
    top_findings_choose(arena, reports);
    return true;
}
