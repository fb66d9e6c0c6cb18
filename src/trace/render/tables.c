// The tables of stages, steps, gaps and ranks.
#include "trace/render/tables.h"

#include "trace/render/units.h"

#include <assert.h>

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
        table_number(table, row->steps);
        table_time(table, row->wall_ns / row->steps);
        table_time(table, row->busy_ns / row->steps);
        if (report->has_device) {
            table_time(table, row->idle_ns / row->steps);
            table_cell(table, share_text(page->arena, row->idle_ns, row->busy_ns + row->idle_ns));
        }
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
        table_time(table, step->start_ns);
        table_time(table, step->wall_ns);
        table_time(table, step->device_ns);
        table_time(table, step->busy_ns);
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
    table_column(table, COLUMN_NAME, "Ended by");
    table_column(table, COLUMN_CODE, "The launching thread was in");
    for (size_t i = 0; i < report->gaps.count && i < top; i++) {
        const GapRow *gap = &report->gaps.items[i];
        table_time(table, gap->ns);
        table_cell(table, gap->before);
        table_cell(table, gap->doing);
    }
}

/** The length of the folder that holds all the traces, with its slash. */
static size_t common_folder_length(const Reports *reports) {
    const char *first = reports->traces.items[0].path;
    size_t length = strlen(first);
    VEC_EACH (report, reports->traces) {
        while (length && (first[length - 1] != '/' || strncmp(first, report->path, length) != 0)) {
            length--;
        }
    }
    return length;
}

static void add_rank_row(Table *table, const Report *report, size_t folder_length,
                         bool is_straggler) {
    int64_t wall_ns = 0;
    VEC_EACH (step, report->steps) {
        wall_ns += step->wall_ns;
    }
    int64_t steps = (int64_t)report->steps.count;
    table_cell(table, report->rank == UNKNOWN ? "?" : number_text(table->arena, report->rank));
    table_cell(table, steps ? number_text(table->arena, steps) : NULL);
    table_cell(table, steps ? time_text(table->arena, wall_ns / steps) : NULL);
    table_time(table, report->busy_ns);
    table_time(table, report->idle_ns);
    table_time(table, report->collective_ns);
    table_cell(table, is_straggler ? "straggler" : NULL);
    table_short_cell(table, report->path + folder_length, report->path);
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
    table_column(table, COLUMN_KEY, "");
    table_column(table, COLUMN_NAME, "Trace");
    size_t folder_length = common_folder_length(reports);
    size_t others_left = reports->straggler == NOT_FOUND ? top : top - 1;
    for (size_t i = 0; i < reports->traces.count; i++) {
        if (i == reports->straggler) {
            add_rank_row(table, &reports->traces.items[i], folder_length, true);
        } else if (others_left) {
            add_rank_row(table, &reports->traces.items[i], folder_length, false);
            others_left--;
        }
    }
    if (reports->traces.count > top) {
        page_paragraph(page, "%zu more are left out; --by rank shows all.",
                       reports->traces.count - top);
    }
}
