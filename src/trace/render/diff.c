#include "trace/render/render.h"

#include "trace/analyse/units.h"

#include <math.h>

static const char *const KIND_NAMES[] = {
    [CHANGE_SAME] = "same",  [CHANGE_SLOWER] = "slower", [CHANGE_FASTER] = "faster",
    [CHANGE_ADDED] = "came", [CHANGE_REMOVED] = "went",
};

static const char *signed_time(Arena *arena, int64_t ns) {
    return format(arena, "%s%s", ns > 0 ? "+" : "", time_text(arena, ns));
}

static const char *step_time(Arena *arena, Amount amount) {
    return amount_occurs(amount) ? time_text(arena, amount_step_ns(amount)) : "-";
}

static const char *growth_text(Arena *arena, const Change *change) {
    ChangeKind kind = change_kind(change);
    double percent = change_percent(change);
    if ((kind == CHANGE_SLOWER || kind == CHANGE_FASTER) && isfinite(percent)) {
        return format(arena, "%+.1f%%", percent);
    }
    return KIND_NAMES[kind];
}

static const char *calls_text(Arena *arena, const Change *change) {
    const char *before = format(arena, "%.6g", amount_step_count(change->before));
    const char *after = format(arena, "%.6g", amount_step_count(change->after));
    return same(before, after) ? before : format(arena, "%s to %s", before, after);
}

static void add_total(Page *page, const char *what, const Change *change) {
    Arena *arena = page->arena;
    page_paragraph(page, "%s: %s before, %s after (%s).", what, step_time(arena, change->before),
                   step_time(arena, change->after), growth_text(arena, change));
}

static void add_median(Page *page, const StepTimesDiff *times) {
    Arena *arena = page->arena;
    const Change *median = &times->median;
    page_paragraph(page, "Median step %s: %s before, %s after (%s%s).",
                   times->is_unrecorded ? "without the profiler" : "while recorded",
                   step_time(arena, median->before), step_time(arena, median->after),
                   growth_text(arena, median),
                   times->fewest_steps < FEWEST_COMPARED_STEPS
                       ? ""
                       : format(arena, ", spread %.1f%%", spread_percent(times)));
}

static void add_changes(Page *page, const StageDiff *stage, const char *title, size_t top) {
    Arena *arena = page->arena;
    Table *table = NULL;
    int64_t others = 0, others_ns = 0;
    VEC_EACH (row, stage->rows) {
        if (change_kind(row) == CHANGE_SAME) {
            continue;
        }
        if (!table) {
            table = page_table(page);
            table_column(table, COLUMN_NUMBER, "Change");
            table_column(table, COLUMN_NUMBER, "Growth");
            table_column(table, COLUMN_NUMBER, "Before");
            table_column(table, COLUMN_NUMBER, "After");
            table_column(table, COLUMN_NUMBER, "Count");
            table_column(table, row->name->kind == NAME_KERNEL ? COLUMN_NAME : COLUMN_TEXT, title);
        }
        if (table_rows(table) == top) {
            others++;
            others_ns += change_ns(row);
            continue;
        }
        table_cell(table, signed_time(arena, change_ns(row)));
        table_cell(table, growth_text(arena, row));
        table_cell(table, step_time(arena, row->before));
        table_cell(table, step_time(arena, row->after));
        table_cell(table, calls_text(arena, row));
        table_cell(table, row->name->brief);
    }
    if (!table) {
        page_paragraph(page, "No row changed.");
    } else if (others) {
        page_paragraph(page, "And %s, of %s in all.", count_text(arena, others, "smaller change"),
                       signed_time(arena, others_ns));
    }
}

Page diff_page(Arena *arena, const TraceDiff *diff, size_t top) {
    Page page = {.arena = arena};
    if (diff->summary) {
        page_paragraph(&page, "%s", diff->summary);
    }
    VEC_EACH (stage, diff->stages) {
        if (stage->wall.before.steps) {
            page_heading(&page, "One %s step, as the mean of %lld before and %lld after",
                         stage_name(stage->stage), (long long)stage->wall.before.steps,
                         (long long)stage->wall.after.steps);
            add_median(&page, &stage->times);
            add_total(&page, "Wall time while recorded", &stage->wall);
        } else {
            page_heading(&page, "A whole trace, since these have no steps");
        }
        if (!diff->is_watch) {
            add_total(&page, diff->has_device ? "Device time" : "Operators' CPU time",
                      &stage->device);
        }
        if (stage->busy.before.ns != stage->device.before.ns ||
            stage->busy.after.ns != stage->device.after.ns) {
            add_total(&page, "Busy time, in which work that overlaps counts once", &stage->busy);
        }
        add_changes(&page, stage, grouping_title(diff->by, diff->has_device), top);
    }
    if (diff->is_watch) {
        page_paragraph(&page,
                       "Rows are estimates from samples, so small ones come and go by chance.");
    }
    return page;
}

static void add_times(Json *json, const Change *change) {
    json_int(json, "before_ns", amount_step_ns(change->before), true);
    json_int(json, "after_ns", amount_step_ns(change->after), true);
    if (isfinite(change_percent(change))) {
        json_double(json, "percent", change_percent(change));
    } else {
        json_string(json, "percent", NULL);
    }
}

static void add_total_times(Json *json, const char *key, const Change *change) {
    if (change->before.steps) {
        json_object(json, key);
        add_times(json, change);
        json_end(json);
    } else {
        json_string(json, key, NULL);
    }
}

static void add_stage(Json *json, const StageDiff *stage, bool is_watch) {
    json_object(json, NULL);
    json_string(json, "stage", stage_name(stage->stage));
    json_int(json, "before_steps", stage->device.before.steps, true);
    json_int(json, "after_steps", stage->device.after.steps, true);
    add_total_times(json, "device", is_watch ? &(Change){0} : &stage->device);
    add_total_times(json, "busy", is_watch ? &(Change){0} : &stage->busy);
    add_total_times(json, "wall", &stage->wall);
    add_total_times(json, "median_wall", &stage->times.median);
    json_bool(json, "median_is_unrecorded", stage->times.is_unrecorded);
    json_int(json, "spread_ns", stage->times.spread_ns,
             stage->times.fewest_steps >= FEWEST_COMPARED_STEPS);
    json_array(json, "rows");
    VEC_EACH (row, stage->rows) {
        json_object(json, NULL);
        json_string(json, "name", row->name->full);
        json_string(json, "short_name", row->name->brief);
        json_string(json, "change", KIND_NAMES[change_kind(row)]);
        add_times(json, row);
        json_double(json, "before_count", amount_step_count(row->before));
        json_double(json, "after_count", amount_step_count(row->after));
        json_end(json);
    }
    json_end(json);
    json_end(json);
}

void diff_json(Json *json, const TraceDiff *diff) {
    json_string(json, "summary", diff->summary);
    json_bool(json, "has_device", diff->has_device);
    json_strings(json, "warnings", diff->warnings);
    json_array(json, "stages");
    VEC_EACH (stage, diff->stages) {
        add_stage(json, stage, diff->is_watch);
    }
    json_end(json);
}
