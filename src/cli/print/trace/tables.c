#include "cli/print/trace/tables.h"

#include "cli/print/trace/units.h"
#include "fs/path.h"

#include <assert.h>

View view_named(const char *word) {
    static const char *const WORDS[] = {
        [VIEW_KERNEL] = "kernel", [VIEW_FRAME] = "frame", [VIEW_OP] = "op",
        [VIEW_LAYER] = "layer",   [VIEW_STEP] = "step",   [VIEW_RANK] = "rank",
    };
    for (size_t view = VIEW_KERNEL; word && view < COUNT_OF(WORDS); view++) {
        if (same(word, WORDS[view])) {
            return (View)view;
        }
    }
    assert(!word);
    return VIEW_SITE;
}

Rows view_rows(const Report *report, View view) {
    const Rows rows[] = {
        [VIEW_SITE] = report->sites, [VIEW_KERNEL] = report->kernels, [VIEW_FRAME] = report->frames,
        [VIEW_OP] = report->ops,     [VIEW_LAYER] = report->layers,
    };
    assert(view < COUNT_OF(rows));
    return rows[view];
}

static void add_time(Table *table, int64_t ns) {
    table_short_cell(table, time_text(table->arena, ns),
                     format(table->arena, "%lld ns", (long long)ns));
}

static void add_number(Table *table, int64_t number) {
    table_cell(table, number_text(table->arena, number));
}

static const char *busy_title(const Report *report) {
    return report->has_device ? "Device busy" : "In operators";
}

void add_stage_table(Page *page, const Report *report) {
    if (!report->steps.count) {
        return;
    }
    Table *table = page_table(page);
    table_column(table, COLUMN_NAME, "Stage");
    table_column(table, COLUMN_NUMBER, "Steps");
    table_column(table, COLUMN_NUMBER, "Mean step");
    table_column(table, COLUMN_NUMBER, busy_title(report));
    table_column(table, COLUMN_NUMBER, "Idle");
    table_column(table, COLUMN_NUMBER, "Idle share");
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        const StageRow *row = &report->stages[stage];
        if (!row->steps) {
            continue;
        }
        table_cell(table, stage_name(stage));
        add_number(table, row->steps);
        add_time(table, row->wall_ns / row->steps);
        add_time(table, row->busy_ns / row->steps);
        if (report->has_device) {
            add_time(table, row->idle_ns / row->steps);
            table_cell(table, share_text(page->arena, row->idle_ns, row->busy_ns + row->idle_ns));
        }
        table_end_row(table);
    }
}

static const char *name_title(const Report *report, View view) {
    switch (view) {
    case VIEW_FRAME:
        return "Code";
    case VIEW_LAYER:
        return "Layer";
    default:
        return report->has_device && view != VIEW_OP ? "Kernel" : "Operator";
    }
}

static void add_cost_columns(Table *table, const Report *report, View view) {
    table_column(table, COLUMN_NUMBER, "Share");
    table_column(table, COLUMN_NUMBER, "Time");
    table_column(table, COLUMN_NUMBER, "Count");
    table_column(table, COLUMN_NAME, name_title(report, view));
    if (view == VIEW_SITE) {
        table_column(table, COLUMN_NAME, "Module");
        table_column(table, COLUMN_NAME, "Code");
    } else if (view == VIEW_LAYER) {
        table_column(table, COLUMN_NUMBER, "N");
        table_column(table, COLUMN_NUMBER, "Least");
        table_column(table, COLUMN_NUMBER, "Median");
        table_column(table, COLUMN_NUMBER, "Most");
        table_column(table, COLUMN_NAME, "Costliest");
    }
}

static void add_cost(Table *table, const Report *report, const Row *row) {
    table_cell(table, share_text(table->arena, row->ns, report->device_ns));
    add_time(table, row->ns);
    add_number(table, row->count);
}

/** Adds a name that was read from the row's stacks. */
static void add_from_stack(Table *table, const Row *row, const char *text, const char *full) {
    table_short_cell(table, row->lent_ns ? format(table->arena, LENT_MARK "%s", text) : text, full);
}

static void add_cost_row(Table *table, const Report *report, View view, const Row *row) {
    add_cost(table, report, row);
    if (view == VIEW_SITE || view == VIEW_KERNEL) {
        table_short_cell(table, row->short_name, row->name);
    } else {
        add_from_stack(table, row, row->short_name, row->name);
    }
    if (view == VIEW_SITE) {
        table_cell(table, row->module);
        add_from_stack(table, row, row->short_code, row->code);
    } else if (view == VIEW_LAYER && row->instances) {
        add_number(table, row->instances);
        add_time(table, row->least_ns);
        add_time(table, row->median_ns);
        add_time(table, row->most_ns);
        table_cell(table, row->costliest);
    }
    table_end_row(table);
}

void add_cost_table(Page *page, const Report *report, View view, size_t top) {
    Rows rows = view_rows(report, view);
    if (!rows.count) {
        return;
    }
    Table *table = page_table(page);
    add_cost_columns(table, report, view);
    Row rest = {0};
    for (size_t i = 0; i < rows.count; i++) {
        if (i < top) {
            add_cost_row(table, report, view, &rows.items[i]);
        } else {
            rest.ns += rows.items[i].ns;
            rest.count += rows.items[i].count;
        }
    }
    if (rows.count > top) {
        add_cost(table, report, &rest);
        table_cell(table, format(page->arena, "(%zu more)", rows.count - top));
        table_end_row(table);
    }
}

void add_step_table(Page *page, const Report *report, size_t top) {
    if (!report->steps.count) {
        return;
    }
    Table *table = page_table(page);
    table_column(table, COLUMN_NAME, "Step");
    table_column(table, COLUMN_NAME, "Stage");
    table_column(table, COLUMN_NUMBER, "Start");
    table_column(table, COLUMN_NUMBER, "Length");
    table_column(table, COLUMN_NUMBER, "Work");
    table_column(table, COLUMN_NUMBER, busy_title(report));
    for (size_t i = 0; i < report->steps.count && i < top; i++) {
        const StepRow *step = &report->steps.items[i];
        table_cell(table, step->label);
        table_cell(table, stage_name(step->stage));
        add_time(table, step->start_ns);
        add_time(table, step->wall_ns);
        add_time(table, step->device_ns);
        add_time(table, step->busy_ns);
    }
    if (report->steps.count > top) {
        table_cell(table, format(page->arena, "(%zu more)", report->steps.count - top));
        table_end_row(table);
    }
}

void add_gap_table(Page *page, const Report *report, size_t top) {
    if (!report->has_device || !report->gaps.count) {
        return;
    }
    Table *table = page_table(page);
    table_column(table, COLUMN_NUMBER, "Longest idle");
    table_column(table, COLUMN_NAME, "Before");
    table_column(table, COLUMN_NAME, "The launching thread was in");
    for (size_t i = 0; i < report->gaps.count && i < top; i++) {
        const GapRow *gap = &report->gaps.items[i];
        add_time(table, gap->ns);
        table_cell(table, gap->before);
        table_cell(table, gap->doing);
    }
}

static void add_rank_row(Table *table, const Report *report, bool is_straggler) {
    int64_t wall_ns = 0;
    VEC_EACH (step, report->steps) {
        wall_ns += step->wall_ns;
    }
    int64_t steps = (int64_t)report->steps.count;
    table_cell(table, report->rank == UNKNOWN ? "?" : number_text(table->arena, report->rank));
    table_cell(table, steps ? number_text(table->arena, steps) : NULL);
    table_cell(table, steps ? time_text(table->arena, wall_ns / steps) : NULL);
    add_time(table, report->busy_ns);
    add_time(table, report->idle_ns);
    add_time(table, report->collective_ns);
    table_cell(table, is_straggler ? "straggler" : NULL);
    table_short_cell(table, path_name(report->path), report->path);
}

void add_rank_table(Page *page, const Reports *reports, size_t top) {
    assert(top > 0);
    Table *table = page_table(page);
    table_column(table, COLUMN_NUMBER, "Rank");
    table_column(table, COLUMN_NUMBER, "Steps");
    table_column(table, COLUMN_NUMBER, "Mean step");
    table_column(table, COLUMN_NUMBER, "Busy");
    table_column(table, COLUMN_NUMBER, "Idle");
    table_column(table, COLUMN_NUMBER, "In collectives");
    table_column(table, COLUMN_NAME, "");
    table_column(table, COLUMN_NAME, "Trace");
    size_t others_left = reports->straggler == NOT_FOUND ? top : top - 1;
    for (size_t i = 0; i < reports->traces.count; i++) {
        if (i == reports->straggler) {
            add_rank_row(table, &reports->traces.items[i], true);
        } else if (others_left) {
            add_rank_row(table, &reports->traces.items[i], false);
            others_left--;
        }
    }
    if (reports->traces.count > top) {
        page_paragraph(page, "%zu more are left out; --by rank shows all.",
                       reports->traces.count - top);
    }
}
