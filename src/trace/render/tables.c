#include "trace/render/tables.h"

#include "trace/analyse/units.h"

#include <assert.h>

// The tables of stages, steps, gaps and ranks.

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

// The tables that share out the work: by site, kernel, frame, operator and layer.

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

/** Adds a name that was read from the row's stacks. */
static void add_from_stack(Table *table, const Row *row, const char *text, const char *full) {
    table_short_cell(table, row->lent_ns ? format(table->arena, LENT_MARK "%s", text) : text, full);
}

static void add_cost(Table *table, const Report *report, const Row *row) {
    table_cell(table, share_text(table->arena, row->ns, report->device_ns));
    table_time(table, row->ns);
    table_number(table, row->count);
}

static void add_cost_columns(Table *table, const Report *report, View view) {
    table_column(table, COLUMN_NUMBER, "Share");
    table_column(table, view == VIEW_SITE ? COLUMN_EXTRA_NUMBER : COLUMN_NUMBER, "Time");
    table_column(table, COLUMN_NUMBER, "Count");
    if (view == VIEW_FRAME) {
        table_column(table, COLUMN_CODE, "Code");
    } else {
        table_column(table, COLUMN_NAME,
                     report->has_device && view != VIEW_OP ? "Kernel" : "Operator");
    }
    if (view == VIEW_SITE) {
        table_column(table, COLUMN_KEY, "Module");
        table_column(table, COLUMN_CODE, "Code");
    }
}

/** Whether another of the rows has the same class of module, in another class of outer module. */
static bool needs_outer_module(const Row *row, Rows shown) {
    VEC_EACH (other, shown) {
        if (row->outer_module && other->module && same(other->module, row->module) &&
            !(other->outer_module && same(other->outer_module, row->outer_module))) {
            return true;
        }
    }
    return false;
}

static void add_site(Table *table, const Row *row, Rows shown) {
    const char *both =
        row->outer_module ? format(table->arena, "%s/%s", row->outer_module, row->module) : NULL;
    table_short_cell(table, row->short_name, row->name);
    table_short_cell(table, needs_outer_module(row, shown) ? both : row->module, both);
    add_from_stack(table, row, row->short_code, row->code);
}

/** A frame with enough of its path to tell one `utils.py` from another. */
static const char *without_outer_folders(const char *frame) {
    enum { FOLDERS_KEPT = 2 };
    size_t path_end = str_find(str(frame), 0, str(".py("));
    size_t slashes = 0;
    for (size_t at = path_end == NOT_FOUND ? 0 : path_end; at > 0; at--) {
        if (frame[at - 1] == '/' && ++slashes > FOLDERS_KEPT) {
            return frame + at;
        }
    }
    return frame;
}

static void add_rest(Table *table, const Report *report, Rows rows, size_t top) {
    Row rest = {0};
    for (size_t i = top; i < rows.count; i++) {
        rest.ns += rows.items[i].ns;
        rest.count += rows.items[i].count;
    }
    add_cost(table, report, &rest);
    table_cell(table, format(table->arena, "(%zu more)", rows.count - top));
    table_end_row(table);
}

static int compare_layers(const void *left, const void *right) {
    const Row *a = left, *b = right;
    int order = COMPARE(b->inclusive_ns, a->inclusive_ns);
    return order ? order : strcmp(a->name, b->name);
}

static void add_layer(Table *table, const Report *report, const Row *row) {
    table_cell(table, share_text(table->arena, row->inclusive_ns, report->device_ns));
    table_time(table, row->inclusive_ns);
    table_time(table, row->ns);
    add_from_stack(table, row, row->short_name, row->name);
    if (row->instances) {
        table_number(table, row->instances);
        table_time(table, row->least_ns);
        table_time(table, row->median_ns);
        table_time(table, row->most_ns);
        Str instance = str(row->costliest);
        bool is_numbered = str_take(&instance, format(table->arena, "%s_", row->name));
        table_short_cell(table, format(table->arena, "%s%s", is_numbered ? "#" : "", instance.data),
                         row->costliest);
    }
    table_end_row(table);
}

/** A decoder layer launches little itself, so the order is by all the work inside. */
static void fill_layer_table(Table *table, const Report *report, size_t top) {
    table_column(table, COLUMN_NUMBER, "Share");
    table_column(table, COLUMN_NUMBER, "Inside");
    table_column(table, COLUMN_NUMBER, "Own");
    table_column(table, COLUMN_NAME, "Layer");
    table_column(table, COLUMN_NUMBER, "N");
    table_column(table, COLUMN_NUMBER, "Least");
    table_column(table, COLUMN_NUMBER, "Median");
    table_column(table, COLUMN_NUMBER, "Most");
    table_column(table, COLUMN_NAME, "Costliest");
    Rows rows = {0};
    VEC_EACH (row, report->layers) {
        VEC_PUSH(table->arena, rows, *row);
    }
    VEC_SORT(rows, compare_layers);
    for (size_t i = 0; i < rows.count && i < top; i++) {
        add_layer(table, report, &rows.items[i]);
    }
    if (rows.count > top) {
        table_cell(table, NULL);
        table_cell(table, NULL);
        table_cell(table, NULL);
        table_cell(table, format(table->arena, "(%zu more)", rows.count - top));
        table_end_row(table);
    }
}

void add_cost_table(Page *page, const Report *report, View view, size_t top) {
    Rows rows = view_rows(report, view);
    if (!rows.count) {
        return;
    }
    Table *table = page_table(page);
    if (view == VIEW_LAYER) {
        fill_layer_table(table, report, top);
        return;
    }
    add_cost_columns(table, report, view);
    Rows shown = {.items = rows.items, .count = rows.count < top ? rows.count : top};
    VEC_EACH (row, shown) {
        add_cost(table, report, row);
        if (view == VIEW_SITE) {
            add_site(table, row, shown);
        } else if (view == VIEW_KERNEL) {
            table_short_cell(table, row->short_name, row->name);
        } else {
            add_from_stack(table, row,
                           view == VIEW_FRAME ? without_outer_folders(row->name) : row->name,
                           row->name);
        }
    }
    if (rows.count > top) {
        add_rest(table, report, rows, top);
    }
}
