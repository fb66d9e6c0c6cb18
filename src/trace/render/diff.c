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

const char *growth_text(Arena *arena, const Change *change) {
    ChangeKind kind = change_kind(change);
    double percent = change_percent(change);
    if ((kind == CHANGE_SLOWER || kind == CHANGE_FASTER) && isfinite(percent)) {
        return format(arena, "%+.1f%%", percent);
    }
    return KIND_NAMES[kind];
}

static const char *mean_count_text(Arena *arena, Amount amount) {
    double count = amount_step_count(amount);
    return format(arena, count < 100 ? "%.3g" : "%.0f", count);
}

static const char *calls_text(Arena *arena, const Change *change) {
    const char *before = mean_count_text(arena, change->before);
    const char *after = mean_count_text(arena, change->after);
    return same(before, after) ? before : format(arena, "%s to %s", before, after);
}

const char *diff_stage_in_words(Arena *arena, const StageDiff *stage) {
    if (!stage->wall.before.steps) {
        return "A whole trace, since these have no steps";
    }
    return format(arena, "One %s step, as the mean of %lld before and %lld after",
                  stage_name(stage->stage), (long long)stage->wall.before.steps,
                  (long long)stage->wall.after.steps);
}

DiffTotals diff_totals(Arena *arena, const TraceDiff *diff, const StageDiff *stage) {
    DiffTotals totals = {0};
    const StepTimesDiff *times = &stage->times;
    if (stage->wall.before.steps) {
        const char *median = times->is_unrecorded ? "Median step without the profiler"
                                                  : "Median step while recorded";
        const char *spread = times->fewest_steps < FEWEST_COMPARED_STEPS
                                 ? NULL
                                 : format(arena, "spread %.1f%%", spread_percent(times));
        VEC_PUSH(arena, totals, (DiffTotal){median, &times->median, spread});
        VEC_PUSH(arena, totals, (DiffTotal){"Wall time while recorded", &stage->wall});
    }
    if (!diff->is_watch) {
        VEC_PUSH(
            arena, totals,
            (DiffTotal){diff->has_device ? "Device time" : "Operators' CPU time", &stage->device});
    }
    if (stage->busy.before.ns != stage->device.before.ns ||
        stage->busy.after.ns != stage->device.after.ns) {
        VEC_PUSH(arena, totals,
                 (DiffTotal){"Busy time, in which work that overlaps counts once", &stage->busy});
    }
    return totals;
}

static void add_changes(Page *page, const TraceDiff *diff, const StageDiff *stage, size_t top) {
    Arena *arena = page->arena;
    const char *title = grouping_title(diff->by, diff->has_device);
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
        table_cell(table,
                   diff->is_watch ? NULL : calls_text(arena, row)); // Samples count no calls.
        table_cell(table, row->name->brief);
    }
    if (!table) {
        page_paragraph(page, "No row changed.");
    } else if (others) {
        page_paragraph(page, "And %s, of %s in all.", count_text(arena, others, "smaller change"),
                       signed_time(arena, others_ns));
    }
}

void add_diff(Page *page, const TraceDiff *diff, size_t top) {
    Arena *arena = page->arena;
    if (diff->summary) {
        page_paragraph(page, "%s", diff->summary);
    }
    VEC_EACH (stage, diff->stages) {
        page_heading(page, "%s", diff_stage_in_words(arena, stage));
        DiffTotals totals = diff_totals(arena, diff, stage);
        VEC_EACH (total, totals) {
            const Change *change = total->change;
            page_paragraph(page, "%s: %s before, %s after (%s%s%s).", total->title,
                           step_time(arena, change->before), step_time(arena, change->after),
                           growth_text(arena, change), total->remark ? ", " : "",
                           total->remark ? total->remark : "");
        }
        add_changes(page, diff, stage, top);
    }
    if (diff->is_watch) {
        page_paragraph(page,
                       "Rows are estimates from samples, so small ones come and go by chance.");
    }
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
