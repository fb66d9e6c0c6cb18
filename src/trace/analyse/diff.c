// For each stage, the rows of each capture's traces are summed by name, and divided by the number
// of that stage's steps in all those traces. So neither the length of a capture nor its number of
// ranks shows as a change.
#include "trace/analyse/diff.h"

#include "base/dict.h"
#include "trace/analyse/diff_parts.h"
#include "trace/analyse/folding.h"

#include <assert.h>
#include <stdlib.h>

static int64_t steps_in_capture(const Capture *capture, Stage stage) {
    int64_t steps = 0;
    VEC_EACH (report, capture->reports.traces) {
        steps += steps_in_trace(report, stage);
    }
    return steps;
}

static int64_t event_count(const Report *report) {
    int64_t count = 0;
    VEC_EACH (row, report->rows[BY_KERNEL]) {
        count += row->count;
    }
    return count;
}

static Rows rows_by(Arena *arena, const Report *report, By by) {
    if (by != BY_RANK) {
        return report->rows[by];
    }
    Name *name = NEW(arena, Name);
    name->full = name->brief =
        report->rank == UNKNOWN ? "(unknown rank)" : report_title(arena, report);
    Row row = {.key.name = name, .count = event_count(report), .ns = report->device_ns};
    Rows rows = {0};
    VEC_PUSH(arena, rows, row);
    return rows;
}

static void add_totals(StageDiff *diff, const Capture *capture, Side side) {
    Stage stage = diff->stage;
    Amount *device = amount_of(&diff->device, side), *wall = amount_of(&diff->wall, side);
    Amount *busy = amount_of(&diff->busy, side);
    VEC_EACH (whole, capture->reports.traces) {
        const Report *report = compared_report(whole, stage);
        if (!report) {
            continue;
        }
        int64_t steps = steps_in_trace(whole, stage);
        device->steps += steps;
        device->count += event_count(report);
        device->ns += report->device_ns;
        *busy = (Amount){device->steps, device->count,
                         busy->ns + (report->has_device ? report->busy_ns : report->device_ns)};
        if (stage != WHOLE_TRACE) {
            wall->steps += steps;
            wall->count += steps;
            wall->ns += whole->stages[stage].wall_ns;
        }
    }
}

/** What tells rows of one name apart. Only the rows by code in a layer have anything. */
static const char *layer_of(Arena *arena, const Row *row) {
    const Name *module = row->key.module, *outer = row->key.outer_module;
    return format(arena, "%s %s", module ? module->full : "", outer ? outer->full : "");
}

static Str key_of_change(Arena *arena, const Row *row) {
    return str(format(arena, "%s %s", row->key.name->full, layer_of(arena, row)));
}

/** A report has a row for each runtime call of a function, and a diff has one for the function. */
static Rows join_namesakes(Arena *arena, Rows rows) {
    DICT(Row) joined = {.keys.arena = arena};
    VEC_EACH (row, rows) {
        size_t count = joined.count;
        Row *sum = DICT_AT(joined, key_of_change(arena, row), *row);
        if (joined.count == count) {
            add_row_with_stacks(arena, sum, row);
        }
    }
    return (Rows){joined.items, joined.count, joined.capacity};
}

typedef DICT(Change) ChangesByName;

static void add_rows(ChangesByName *changes, const Capture *capture, Side side, Stage stage,
                     By by) {
    Arena *arena = changes->keys.arena;
    VEC_EACH (whole, capture->reports.traces) {
        const Report *report = compared_report(whole, stage);
        int64_t steps = steps_in_trace(whole, stage);
        Rows rows = report ? join_namesakes(arena, rows_by(arena, report, by)) : (Rows){0};
        VEC_EACH (row, rows) {
            Change *change =
                DICT_AT(*changes, key_of_change(arena, row), (Change){.name = row->key.name});
            Amount *amount = amount_of(change, side);
            amount->steps += steps;
            amount->count += row->count;
            amount->ns += row->ns;
            const Row **largest = side == BEFORE ? &change->before_row : &change->after_row;
            *largest = *largest && (*largest)->ns >= row->ns ? *largest : row;
        }
    }
}

/** A frame that only one capture has. */
typedef struct {
    const char *function; ///< Its name without the line.
    Side side;
    int64_t line;
    Change *change;
} LoneFrame;

static int compare_lone_frames(const void *left, const void *right) {
    const LoneFrame *a = left, *b = right;
    if (!same(a->function, b->function)) {
        return strcmp(a->function, b->function);
    }
    return a->side != b->side ? COMPARE(a->side, b->side) : COMPARE(a->line, b->line);
}

/**
 * An edit moves the functions below it to other lines. Where as many functions of one name were
 * removed from a file as were added, they are taken to be the same, in order.
 */
static void join_moved_frames(Arena *arena, Changes *rows) {
    VEC(LoneFrame) frames = {0};
    VEC_EACH (row, *rows) {
        const Frame *frame = &row->name->frame;
        if (amount_occurs(row->before) != amount_occurs(row->after) && frame->path.len &&
            !frame->is_at_call) {
            const char *function =
                format(arena, "%.*s %.*s %s", STR_ARG(frame->path), STR_ARG(frame->function),
                       layer_of(arena, change_row(row)));
            VEC_PUSH(arena, frames,
                     (LoneFrame){function, amount_occurs(row->before) ? BEFORE : AFTER, frame->line,
                                 row});
        }
    }
    VEC_SORT(frames, compare_lone_frames);
    for (size_t first = 0, end = 0; first < frames.count; first = end) {
        LoneFrame *group = &frames.items[first];
        size_t counts[SIDE_COUNT] = {0};
        for (; end < frames.count && same(frames.items[end].function, group->function); end++) {
            counts[frames.items[end].side]++;
        }
        for (size_t i = 0; counts[BEFORE] == counts[AFTER] && i < counts[BEFORE]; i++) {
            group[counts[BEFORE] + i].change->before = group[i].change->before;
            group[counts[BEFORE] + i].change->before_row = group[i].change->before_row;
            group[i].change->name = NULL;
        }
    }
    size_t kept = 0;
    VEC_EACH (row, *rows) {
        if (row->name) {
            rows->items[kept++] = *row;
        }
    }
    rows->count = kept;
}

static int compare_changes(const void *left, const void *right) {
    const Change *a = left, *b = right;
    int order = COMPARE(llabs(change_ns(b)), llabs(change_ns(a)));
    return order ? order : strcmp(a->name->full, b->name->full);
}

static Changes compare_rows(Arena *arena, const Capture *captures, const StageDiff *diff, By by) {
    ChangesByName changes = {.keys.arena = arena};
    add_rows(&changes, &captures[BEFORE], BEFORE, diff->stage, by);
    add_rows(&changes, &captures[AFTER], AFTER, diff->stage, by);
    Changes rows = {changes.items, changes.count, changes.capacity};
    if (grouping_has(by, ROW_FRAME)) {
        join_moved_frames(arena, &rows);
    }
    // A rank's row is for its own steps. Any other is for all, also those in which it did not run.
    if (by != BY_RANK) {
        VEC_EACH (row, rows) {
            row->before.steps = diff->device.before.steps;
            row->after.steps = diff->device.after.steps;
        }
    }
    VEC_SORT(rows, compare_changes);
    return rows;
}

static StageDiff compare_stage(Arena *arena, const Capture *captures, Stage stage, By by) {
    StageDiff diff = {.stage = stage};
    add_totals(&diff, &captures[BEFORE], BEFORE);
    add_totals(&diff, &captures[AFTER], AFTER);
    diff.rows = compare_rows(arena, captures, &diff, by);
    return diff;
}

static void add_page_tables(Arena *arena, const Capture *captures, TraceDiff *diff) {
    VEC_EACH (stage, diff->stages) {
        for (size_t i = 0; i < COUNT_OF(PAGE_GROUPINGS); i++) {
            stage->tables[PAGE_GROUPINGS[i]] =
                compare_rows(arena, captures, stage, PAGE_GROUPINGS[i]);
        }
    }
}

/** Device time and the operators' CPU time are not comparable. */
static bool check_same_measure(const Capture *captures, Error *error) {
    const Report *first = &captures[BEFORE].reports.traces.items[0];
    for (Side side = BEFORE; side < SIDE_COUNT; side++) {
        VEC_EACH (report, captures[side].reports.traces) {
            if (report->is_watch != first->is_watch) {
                return FAIL(error, "compare two watches, or two captures",
                            "%s is of a watch, and %s is not",
                            first->is_watch ? first->path : report->path,
                            first->is_watch ? report->path : first->path);
            }
            if (report->has_device != first->has_device) {
                const Report *with = first->has_device ? first : report;
                const Report *without = first->has_device ? report : first;
                return FAIL(error, "compare captures that both recorded the device, or neither",
                            "%s has device work, and %s has none", with->path, without->path);
            }
        }
    }
    return true;
}

static void warn_of_traces(Arena *arena, const Capture *capture, TraceDiff *diff) {
    Strings *warnings = &diff->warnings;
    int64_t all_ns = 0, outside_ns = 0;
    diff->has_several_traces |= capture->reports.traces.count > 1;
    VEC_EACH (path, capture->reports.earlier_paths) {
        VEC_PUSH(arena, diff->paths, *path);
    }
    VEC_EACH (report, capture->reports.traces) {
        VEC_EACH (warning, report->warnings) {
            VEC_PUSH(arena, *warnings, format(arena, "%s: %s", report->path, *warning));
        }
        VEC_PUSH(arena, diff->paths, report->path);
        all_ns += report->device_ns;
        outside_ns += report->steps.count ? report->device_ns - report->cut_short_ns : 0;
        VEC_EACH (step, report->steps) {
            outside_ns -= step->device_ns;
        }
    }
    // A little work from before the first step is usual.
    if (outside_ns > all_ns / 100) {
        VEC_PUSH(arena, *warnings,
                 format(arena, "%s: %.1f%% of the time belongs to no step, and is not compared",
                        capture->path, 100 * (double)outside_ns / (double)all_ns));
    }
}

static const char *describe_stages(Arena *arena, const Capture *capture) {
    Strings stages = {0};
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        if (steps_in_capture(capture, stage)) {
            VEC_PUSH(arena, stages, stage_name(stage));
        }
    }
    return format(arena, "%s has %s steps", capture->path,
                  stages.count ? strings_join(arena, stages, " and ") : "no");
}

/** Adds a stage to `diff` if both captures have work in it, and else says why not. */
static void add_stage(Arena *arena, const Capture *captures, Stage stage, By by, TraceDiff *diff) {
    StageDiff compared = compare_stage(arena, captures, stage, by);
    const Change *device = &compared.device;
    // A watch has no work, and without steps it has nothing to compare.
    bool has_before = diff->is_watch ? compared.wall.before.steps : device->before.count;
    bool has_after = diff->is_watch ? compared.wall.after.steps : device->after.count;
    if (has_before && has_after) {
        if (stage != WHOLE_TRACE) {
            compared.times = compare_step_times(arena, captures, stage, &diff->warnings);
        }
        VEC_PUSH(arena, diff->stages, compared);
    } else if (has_before || has_after) {
        VEC_PUSH(arena, diff->warnings,
                 format(arena, "only %s has work in %s, which is not compared",
                        captures[has_before ? BEFORE : AFTER].path,
                        stage == WHOLE_TRACE ? "traces without steps"
                                             : format(arena, "%s steps", stage_name(stage))));
    }
}

static bool read_capture(Arena *arena, Capture *capture, ReportRequest reading, Error *error) {
    Strings paths = {0};
    VEC_PUSH(arena, paths, capture->path);
    return reports_make(arena, paths, reading, &capture->reports, error);
}

/** The steps of a watch's other processes are not the server's, and would blur the workers'. */
static void keep_workers(Reports *reports) {
    size_t kept = 0;
    VEC_EACH (report, reports->traces) {
        if (report->role == PROCESS_WORKER) {
            reports->traces.items[kept++] = *report;
        }
    }
    reports->traces.count = kept ? kept : reports->traces.count;
}

/** A report's rows are sums over its steps, so one with other steps must be made anew. */
static bool read_like_batches(Arena *arena, Capture *captures, ReportRequest reading,
                              Error *error) {
    BatchShares shares[SIDE_COUNT] = {0};
    find_batch_shares(arena, captures, shares);
    reading.choose_steps = keep_batch_shares;
    for (Side side = BEFORE; side < SIDE_COUNT; side++) {
        reading.context = &shares[side];
        if (shares[side].count && !read_capture(arena, &captures[side], reading, error)) {
            return false;
        }
        keep_workers(&captures[side].reports);
    }
    return true;
}

bool trace_diff_make(Arena *arena, DiffRequest request, TraceDiff *diff, Error *error) {
    Capture captures[SIDE_COUNT] = {{.path = request.before}, {.path = request.after}};
    ReportRequest reading = {.options = {.stage = ALL_STAGES, .with_stacks = request.with_stacks},
                             .progress = request.progress};
    *diff = (TraceDiff){request.before, request.after};
    for (Side side = BEFORE; side < SIDE_COUNT; side++) {
        if (!read_capture(arena, &captures[side], reading, error)) {
            return false;
        }
        assert(captures[side].reports.traces.count);
        warn_of_traces(arena, &captures[side], diff);
        keep_workers(&captures[side].reports);
    }
    warn_of_batches(arena, captures, request.stage, &diff->warnings);
    if (!check_same_measure(captures, error) ||
        !read_like_batches(arena, captures, reading, error)) {
        return false;
    }
    diff->has_device = captures[BEFORE].reports.traces.items[0].has_device;
    diff->is_watch = captures[BEFORE].reports.is_watch;
    diff->by = diff->is_watch && request.with_summary ? BY_HOST : request.by;
    if (diff->is_watch && diff->by != BY_HOST) {
        return FAIL(error, "leave out --by, or compare two captures", "a watch has no rows by %s",
                    GROUPINGS[diff->by].word);
    }
    if (captures[BEFORE].reports.traces.count != captures[AFTER].reports.traces.count) {
        VEC_PUSH(arena, diff->warnings,
                 format(arena, "the number of traces differs: %zu before, and %zu after",
                        captures[BEFORE].reports.traces.count,
                        captures[AFTER].reports.traces.count));
    }
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        if (request.stage == ALL_STAGES || request.stage == stage) {
            add_stage(arena, captures, stage, diff->by, diff);
        }
    }
    if (request.stage == ALL_STAGES) {
        add_stage(arena, captures, WHOLE_TRACE, diff->by, diff);
    }
    if (request.with_stacks) {
        add_page_tables(arena, captures, diff);
    }
    if (diff->stages.count) {
        diff->main_stage = find_main_stage(diff);
        diff->summary = request.with_summary ? summarize_diff(arena, captures, diff) : NULL;
        return true;
    }
    error_set(error, "capture the same stage under load both times, as with `capture --stage`",
              "%s, %s", describe_stages(arena, &captures[BEFORE]),
              describe_stages(arena, &captures[AFTER]));
    if (request.stage == ALL_STAGES) {
        error_prefix(error, "no stage has work in both captures: ");
    } else {
        error_prefix(error, "not both captures have work in %s steps: ", stage_name(request.stage));
    }
    return false;
}
