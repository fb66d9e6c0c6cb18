#include "trace/render/tables.h"

#include "trace/analyse/units.h"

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
    table_cell(table, report->path + folder_length);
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

static const struct {
    ColumnKind kind;
    const char *title; ///< NULL for that of the grouping.
} FIELDS[] = {
    [ROW_SHARE] = {COLUMN_NUMBER, "Share"},
    [ROW_TIME] = {COLUMN_NUMBER, "Time"},
    [ROW_TIME_IF_ROOM] = {COLUMN_EXTRA_NUMBER, "Time"},
    [ROW_COUNT] = {COLUMN_NUMBER, "Count"},
    [ROW_KERNEL] = {COLUMN_NAME},
    [ROW_NAME] = {COLUMN_NAME},
    [ROW_FRAME] = {COLUMN_CODE},
    [ROW_MODULE] = {COLUMN_KEY, "Module"},
    [ROW_CODE] = {COLUMN_CODE, "Code"},
    [ROW_INCLUSIVE_SHARE] = {COLUMN_NUMBER, "Share"},
    [ROW_INCLUSIVE_TIME] = {COLUMN_NUMBER, "Inside"},
    [ROW_OWN_TIME] = {COLUMN_NUMBER, "Own"},
    [ROW_INSTANCES] = {COLUMN_NUMBER, "N"},
    [ROW_LEAST] = {COLUMN_NUMBER, "Least"},
    [ROW_MEDIAN] = {COLUMN_NUMBER, "Median"},
    [ROW_MOST] = {COLUMN_NUMBER, "Most"},
    [ROW_COSTLIEST] = {COLUMN_NAME, "Costliest"},
};

/** For a text that was read from the row's stacks. */
static const char *marked_if_lent(Arena *arena, const Row *row, const char *text) {
    return row->lent_ns ? format(arena, LENT_MARK "%s", text) : text;
}

/** With its outer module, if another of the rows has the same class inside another. */
static const char *module_text(Arena *arena, RowKey key, Rows shown) {
    VEC_EACH (other, shown) {
        if (key.outer_module && other->key.module == key.module &&
            other->key.outer_module != key.outer_module) {
            return format(arena, "%s/%s", key.outer_module->full, key.module->full);
        }
    }
    return key.module ? key.module->full : NULL;
}

/** A frame with enough of its path to tell one `utils.py` from another. */
static const char *frame_text(const Name *name) {
    enum { FOLDERS_KEPT = 2 };
    bool has_path = name->frame.path.len && !name->frame.is_at_call;
    return has_path ? frame_path_end(&name->frame, FOLDERS_KEPT).data : name->full;
}

static const char *instance_text(Arena *arena, const Row *row, RowField field) {
    if (!row->instances) {
        return NULL;
    }
    if (field == ROW_INSTANCES) {
        return number_text(arena, row->instances);
    }
    if (field != ROW_COSTLIEST) {
        return time_text(arena, field == ROW_LEAST    ? row->least_ns
                                : field == ROW_MEDIAN ? row->median_ns
                                                      : row->most_ns);
    }
    Str instance = str(row->costliest);
    bool is_numbered = str_take(&instance, format(arena, "%s_", row->key.name->full));
    return format(arena, "%s%s", is_numbered ? "#" : "", instance.data);
}

static const char *field_text(Arena *arena, const Report *report, const Row *row, RowField field,
                              Rows shown) {
    switch (field) {
    case ROW_SHARE:
        return share_text(arena, row->ns, report->device_ns);
    case ROW_TIME:
    case ROW_TIME_IF_ROOM:
    case ROW_OWN_TIME:
        return time_text(arena, row->ns);
    case ROW_COUNT:
        return number_text(arena, row->count);
    case ROW_KERNEL:
        return row->key.name->brief;
    case ROW_NAME:
        return marked_if_lent(arena, row, row->key.name->full);
    case ROW_FRAME:
        return marked_if_lent(arena, row, frame_text(row->key.name));
    case ROW_MODULE:
        return module_text(arena, row->key, shown);
    case ROW_CODE:
        return marked_if_lent(arena, row, row->key.code->brief);
    case ROW_INCLUSIVE_SHARE:
        return share_text(arena, row->inclusive_ns, report->device_ns);
    case ROW_INCLUSIVE_TIME:
        return time_text(arena, row->inclusive_ns);
    default:
        return instance_text(arena, row, field);
    }
}

/** One row for all that come after the `top`. */
static void add_rest(Table *table, const Report *report, By by, Rows rows, size_t top) {
    Row rest = {0};
    for (size_t i = top; i < rows.count; i++) {
        rest.ns += rows.items[i].ns;
        rest.count += rows.items[i].count;
    }
    for (const RowField *field = GROUPINGS[by].columns; FIELDS[*field].title; field++) {
        bool adds_up = grouping_has(by, ROW_SHARE);
        table_cell(table, adds_up ? field_text(table->arena, report, &rest, *field, rows) : NULL);
    }
    table_cell(table, format(table->arena, "(%zu more)", rows.count - top));
    table_end_row(table);
}

static int compare_inclusive(const void *left, const void *right) {
    const Row *a = left, *b = right;
    int order = COMPARE(b->inclusive_ns, a->inclusive_ns);
    return order ? order : strcmp(a->key.name->full, b->key.name->full);
}

void add_cost_table(Page *page, const Report *report, By by, size_t top) {
    Rows rows = {0};
    VEC_EACH (row, report->rows[by]) {
        VEC_PUSH(page->arena, rows, *row);
    }
    if (!rows.count) {
        return;
    }
    // A decoder layer launches little itself, so the order is by all that is inside.
    if (grouping_has(by, ROW_INCLUSIVE_TIME)) {
        VEC_SORT(rows, compare_inclusive);
    }
    Table *table = page_table(page);
    for (const RowField *field = GROUPINGS[by].columns; *field != ROW_END; field++) {
        const char *title = FIELDS[*field].title;
        table_column(table, FIELDS[*field].kind,
                     title ? title : grouping_title(by, report->has_device));
    }
    Rows shown = {.items = rows.items, .count = rows.count < top ? rows.count : top};
    VEC_EACH (row, shown) {
        for (const RowField *field = GROUPINGS[by].columns; *field != ROW_END; field++) {
            table_cell(table, field_text(page->arena, report, row, *field, shown));
        }
    }
    if (rows.count > top) {
        add_rest(table, report, by, rows, top);
    }
}
