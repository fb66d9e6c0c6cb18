#include "trace/analyse/check.h"

#include "base/json_scan.h"
#include "base/map.h"
#include "base/parallel.h"
#include "fs/path.h"
#include "trace/analyse/intervals.h"
#include "trace/analyse/peers.h"
#include "trace/model/frame.h"
#include "trace/read/read.h"

enum { TOP_FILES = 5, MOST_FILES = 20000, LONGEST_FILE_NAME = 512 };

typedef struct {
    TraceSummary *summary;
    int64_t first, last;
    Numbers step_starts, end_marks; ///< Our helper's.
    Map file_numbers;
    VEC(SourceFile) files;
} Tally;

static void count_frame(Tally *tally, Str frame) {
    tally->summary->frames++;
    Str file = frame_parse(frame).path;
    if (!file.len || file.len > LONGEST_FILE_NAME) {
        return;
    }
    size_t number = map_find(&tally->file_numbers, file);
    if (number == NOT_FOUND && tally->files.count < MOST_FILES) {
        number = map_add_copy(&tally->file_numbers, file);
        VEC_PUSH(tally->file_numbers.arena, tally->files,
                 (SourceFile){.file = tally->file_numbers.keys.items[number].data});
    }
    if (number != NOT_FOUND) {
        tally->files.items[number].frames++;
    }
}

static void count_event(void *context, const Event *event) {
    Tally *tally = context;
    tally->summary->events++;
    tally->summary->kernels += event->kind == EVENT_KERNEL;
    if (event->call_site.len) {
        count_frame(tally, event->call_site);
    } else if (event->kind == EVENT_FRAME) {
        count_frame(tally, event->name);
    }
    int64_t duration = event->has_duration ? event->duration : 0;
    if (event->has_start && event->kind != EVENT_METADATA && duration >= 0) {
        int64_t end = event->start + duration;
        tally->first = event->start < tally->first ? event->start : tally->first;
        tally->last = end > tally->last ? end : tally->last;
        bool is_label = event->kind == EVENT_RANGE || event->kind == EVENT_OPERATOR;
        if (is_label &&
            (str_is(event->name, NEXT_CALL_MARK) || str_is(event->name, CUT_SHORT_MARK))) {
            VEC_PUSH(tally->file_numbers.arena, tally->end_marks, event->start);
        } else if (is_label && str_starts(event->name, "step ")) {
            VEC_PUSH(tally->file_numbers.arena, tally->step_starts, event->start);
        }
    }
}

/** Between the pieces of a recording: from the mark that ends each to the next step's start. */
static int64_t time_in_pauses(Tally *tally) {
    numbers_sort(tally->step_starts);
    numbers_sort(tally->end_marks);
    int64_t ns = 0, resumed = INT64_MIN;
    VEC_EACH (mark, tally->end_marks) {
        size_t begun = VEC_COUNT_LEADING(start, tally->step_starts, *start <= *mark);
        if (begun < tally->step_starts.count && resumed <= *mark) {
            resumed = tally->step_starts.items[begun];
            ns += resumed - *mark;
        }
    }
    return ns;
}

static int compare_files(const void *left, const void *right) {
    const SourceFile *a = left, *b = right;
    return a->frames != b->frames ? COMPARE(b->frames, a->frames) : strcmp(a->file, b->file);
}

/** Fills in the summary with what could be read, also when it fails. */
static bool summary_read(Arena *arena, const char *path, void (*progress)(size_t bytes),
                         TraceSummary *summary, Error *error) {
    AUTO_ARENA scratch = {0};
    *summary = (TraceSummary){0};
    Tally tally = {.summary = summary,
                   .first = INT64_MAX,
                   .last = INT64_MIN,
                   .file_numbers = {.arena = &scratch}};
    EventSink sink = {.take = count_event, .context = &tally, .progress = progress};
    bool is_whole = trace_read_chrome(arena, path, sink, &summary->facts, error);
    if (tally.last > tally.first &&
        __builtin_sub_overflow(tally.last, tally.first, &summary->span_ns)) {
        summary->span_ns = INT64_MAX;
    } else {
        summary->span_ns -= time_in_pauses(&tally);
    }
    VEC_SORT(tally.files, compare_files);
    for (size_t i = 0; i < tally.files.count && i < TOP_FILES; i++) {
        SourceFile source = tally.files.items[i];
        source.file = str_copy(arena, str(source.file));
        VEC_PUSH(arena, summary->top_files, source);
    }
    return is_whole;
}

/** Fails unless a trace that is whole is also of use. */
static bool require_useful(TraceSummary *summary, Error *error) {
    if (!summary->events) {
        summary->facts.warnings.count = 0; // They would say the same.
        return FAIL(error, "check that the profiler was started, and that work ran while it was on",
                    "the trace is empty: it has no events");
    }
    if (summary->facts.is_invalid) {
        return FAIL(error, "`patch-executor trace repair IN -o OUT` writes a valid copy",
                    "the trace is not valid JSON, so viewers will reject it");
    }
    if (summary->frames || summary->facts.origin.is_watch) {
        return true;
    }
    if (summary->facts.asked_for_stacks) {
        return FAIL(error,
                    "check that the profiler records CPU activity, that Python code ran while it "
                    "was on, and that nothing else uses sys.setprofile",
                    "the trace has no Python frames, although stacks were asked for");
    }
    return FAIL(
        error, "patch with with-stack and capture again; on torch_npu, with_modules=True is enough",
        "the trace has no Python frames: it was taken with no stacks");
}

TraceCheck check_file(Arena *arena, const char *path, CheckProgress *progress) {
    TraceCheck check = {.path = path};
    check.whole = summary_read(arena, path, progress, &check.summary, &check.error);
    check.ok = check.whole && require_useful(&check.summary, &check.error);
    error_in_file(&check.error, path);
    return check;
}

/** A folder that a process left when it was killed while writing a trace. */
static TraceCheck check_unfinished_export(const char *path) {
    TraceCheck check = {.path = path, .summary.facts = {.rank = UNKNOWN, .world_size = UNKNOWN}};
    check.ok = FAIL_IN(&check.error, path,
                       "unless the process is still writing, capture again and delete this folder",
                       "this is an export that did not finish");
    return check;
}

typedef struct {
    const char *path;
    size_t operand; ///< The index of the path that led to it.
    bool is_from_folder, is_unfinished_export;
    Arena arena;
    TraceCheck check;
} Task;

typedef struct {
    VEC(Task) tasks;
    CheckProgress *progress;
} Batch;

static bool add_tasks(Arena *arena, const char *path, size_t operand, Batch *batch, Error *error) {
    bool is_folder = path_is_folder(path);
    Strings exports = is_folder ? path_list(arena, path, UNFINISHED_EXPORT "*") : (Strings){0};
    VEC_EACH (name, exports) {
        VEC_PUSH(arena, batch->tasks,
                 (Task){.path = path_join(arena, path, path_name(*name)),
                        .operand = operand,
                        .is_unfinished_export = true});
    }
    Strings files = {0};
    bool ok = trace_list(arena, path, &files, error);
    VEC_EACH (file, files) {
        if (!is_folder || !str_ends(str(*file), ".sqlite")) {
            VEC_PUSH(arena, batch->tasks,
                     (Task){.path = *file, .operand = operand, .is_from_folder = is_folder});
        }
    }
    return ok;
}

static void run_task(void *context, size_t index) {
    const Batch *batch = context;
    Task *task = &batch->tasks.items[index];
    task->check = task->is_unfinished_export
                      ? check_unfinished_export(task->path)
                      : check_file(&task->arena, task->path, batch->progress);
}

static bool is_same_rank(const TraceFacts *a, const TraceFacts *b) {
    return a->rank == b->rank;
}

/** One process may well write several traces, such as one for each stage. */
static bool is_replica(const TraceFacts *a, const TraceFacts *b) {
    Peer pair[] = {{.rank = a->rank, .origin = a->origin}, {.rank = b->rank, .origin = b->origin}};
    return peers_has_replica((Peers){.items = pair, .count = COUNT_OF(pair)}, 1);
}

static void warn_if_repeated(Arena *arena, TraceChecks checks, TraceCheck *check,
                             bool (*repeats)(const TraceFacts *, const TraceFacts *)) {
    TraceFacts *facts = &check->summary.facts;
    for (const TraceCheck *earlier = checks.items; earlier < check && !check->repeats_rank;
         earlier++) {
        if (repeats(&earlier->summary.facts, facts)) {
            check->repeats_rank = true;
            VEC_PUSH(arena, facts->warnings,
                     format(arena, "rank %lld comes twice: it is also in %s",
                            (long long)facts->rank, earlier->path));
        }
    }
}

bool check_paths(Arena *arena, Strings paths, CheckProgress *progress, TraceChecks *checks,
                 Error *error) {
    Batch batch = {.progress = progress};
    bool ok = true;
    for (size_t i = 0; i < paths.count; i++) {
        ok &= add_tasks(arena, paths.items[i], i, &batch, ok ? error : IGNORE_ERROR);
    }
    parallel_each(batch.tasks.count, run_task, &batch);

    bool *has_trace = NEW_ARRAY(arena, bool, paths.count);
    VEC_EACH (task, batch.tasks) {
        arena_adopt(arena, &task->arena);
        if (!task->is_from_folder ||
            !trace_is_passed_over(task->path, &task->check.summary.facts)) {
            VEC_PUSH(arena, *checks, task->check);
            warn_if_repeated(arena, *checks, VEC_LAST(*checks), is_replica);
            has_trace[task->operand] = true;
        }
    }
    for (size_t i = 0; ok && i < paths.count; i++) {
        if (!has_trace[i]) {
            return FAIL_IN(error, paths.items[i], "check that the capture ran, and where it wrote",
                           "there is no trace (*.json or *.gz) in this folder");
        }
    }
    return ok;
}

typedef struct {
    Ranks ranks;
    size_t unknown; ///< Traces that should have a rank, and do not tell it.
    int64_t world_size;
} FoundRanks;

static FoundRanks find_ranks(Arena *arena, TraceChecks checks) {
    FoundRanks found = {.world_size = UNKNOWN};
    VEC_EACH (check, checks) {
        const TraceFacts *facts = &check->summary.facts;
        if (trace_is_no_ranks(check->path)) {
            continue;
        }
        if (facts->rank == UNKNOWN) {
            found.unknown++;
        } else {
            VEC_PUSH(arena, found.ranks.numbers, facts->rank);
            warn_if_repeated(arena, checks, check, is_same_rank);
        }
        if (facts->world_size > found.world_size) {
            found.world_size = facts->world_size;
        }
    }
    ranks_normalize(&found.ranks);
    return found;
}

static bool is_as_wanted(const FoundRanks *found, Ranks wanted) {
    int64_t count = (int64_t)found->ranks.numbers.count;
    if (found->unknown) {
        // A lone trace that does not tell its rank passes for any one.
        bool wants_one = wanted.all ? found->world_size <= 1 : wanted.numbers.count == 1;
        return found->unknown == 1 && count == 0 && wants_one;
    }
    if (wanted.all) {
        // Where no trace tells the world's size, all ranks are those up to the highest.
        return count && *VEC_LAST(found->ranks.numbers) == count - 1 && count >= found->world_size;
    }
    return ranks_equal(found->ranks, wanted);
}

bool check_ranks(Arena *arena, TraceChecks checks, Ranks wanted, Error *error) {
    FoundRanks found = find_ranks(arena, checks);
    if (is_as_wanted(&found, wanted)) {
        return true;
    }
    bool tells_size = wanted.all && found.world_size > 0;
    return FAIL(error, "check the ranks that the patch was made for, and each rank's log",
                "expected ranks %s%s, but found %s%s", ranks_format(arena, wanted),
                tells_size ? format(arena, " (%lld)", (long long)found.world_size) : "",
                found.ranks.numbers.count ? ranks_format(arena, found.ranks) : "none",
                found.unknown ? format(arena, ", and %zu of unknown rank", found.unknown) : "");
}
