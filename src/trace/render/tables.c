#include "trace/render/tables.h"

#include "base/json_scan.h"
#include "trace/analyse/units.h"
#include "trace/render/sentences.h"

#include <assert.h>

void add_verdict(Page *page, const char *start, const Report *report, const Verdict *verdict) {
    page_paragraph(page, "%s%s", start, verdict_in_words(page->arena, report, verdict));
    const char *floor = floor_in_words(page->arena, report, verdict);
    if (floor) {
        page_paragraph(page, "%s", floor);
    }
}

static const char *busy_title(const Report *report) {
    return report->has_device ? "Device busy" : "In operators";
}

/** A watch does not know the work, which is not to say that there is none. */
static void add_work_cell(Table *table, const Report *report, int64_t ns) {
    table_cell(table, report->is_watch ? NULL : time_text(table->arena, ns));
}

static void add_count_cell(Table *table, int64_t count) {
    table_cell(table, count == UNKNOWN ? NULL : number_text(table->arena, count));
}

static int compare_slowest(const void *left, const void *right) {
    const StepRow *a = left, *b = right;
    return a->wall_ns != b->wall_ns ? COMPARE(b->wall_ns, a->wall_ns)
                                    : COMPARE(a->start_ns, b->start_ns);
}

void add_step_table(Page *page, const Report *report, size_t top) {
    if (!report->steps.count) {
        return;
    }
    VEC(StepRow) steps = {0};
    VEC_EACH (step, report->steps) {
        VEC_PUSH(page->arena, steps, *step);
    }
    if (top) {
        VEC_SORT(steps, compare_slowest);
    }
    size_t shown = top && top < steps.count ? top : steps.count;
    Table *table = page_table(page);
    table_column(table, COLUMN_NAME, "Step");
    table_column(table, COLUMN_NAME, "Stage");
    table_column(table, COLUMN_NUMBER, "Start");
    table_column(table, COLUMN_NUMBER, "Length");
    table_column(table, COLUMN_NUMBER, "Work");
    table_column(table, COLUMN_NUMBER, busy_title(report));
    table_column(table, COLUMN_EXTRA_NUMBER, "Requests");
    table_column(table, COLUMN_EXTRA_NUMBER, "Tokens");
    table_column(table, COLUMN_EXTRA_NUMBER, "Context");
    for (size_t i = 0; i < shown; i++) {
        const StepRow *step = &steps.items[i];
        table_cell(table, step->label);
        table_cell(table, stage_name(step->stage));
        table_time(table, step->start_ns);
        table_time(table, step->wall_ns);
        add_work_cell(table, report, step->device_ns);
        add_work_cell(table, report, step->busy_ns);
        add_count_cell(table, step->batch.tokens == UNKNOWN ? UNKNOWN : step->requests);
        add_count_cell(table, step->batch.tokens);
        add_count_cell(table, step->batch.context_tokens);
    }
    if (steps.count > shown) {
        table_cell(table, format(page->arena, "(%zu more)", steps.count - shown));
        table_end_row(table);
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
    int64_t steps = (int64_t)report->steps.count;
    table_cell(table, report->rank != UNKNOWN ? number_text(table->arena, report->rank)
                      : report->pid != UNKNOWN || report->role != PROCESS_WORKER
                          ? report_title(table->arena, report)
                          : "?");
    table_cell(table, steps ? number_text(table->arena, steps) : NULL);
    table_cell(table, steps ? time_text(table->arena, report->verdict.wall_ns) : NULL);
    add_work_cell(table, report, report->busy_ns);
    add_work_cell(table, report, report->idle_ns);
    add_work_cell(table, report, report->collective_ns);
    table_cell(table, report->has_device ? time_text(table->arena, report->exposed_ns) : NULL);
    table_cell(table, is_straggler ? "straggler" : NULL);
    table_cell(table, report->path + folder_length);
}

void add_rank_table(Page *page, const Reports *reports, size_t top) {
    assert(top > 0);
    // The table of all has every file's name. A short one needs it only to tell traces apart.
    bool needs_paths = top == SIZE_MAX;
    VEC_EACH (report, reports->traces) {
        needs_paths |= report > reports->traces.items && report[-1].rank == report->rank;
    }
    Table *table = page_table(page);
    table_column(table, COLUMN_NUMBER, "Rank");
    table_column(table, COLUMN_NUMBER, "Steps");
    table_column(table, COLUMN_NUMBER, "Median step");
    table_column(table, COLUMN_NUMBER, "Busy");
    table_column(table, COLUMN_NUMBER, "Idle");
    table_column(table, COLUMN_NUMBER, "In collectives");
    table_column(table, COLUMN_NUMBER, "Exposed");
    table_column(table, COLUMN_NUMBER, "");
    table_column(table, needs_paths ? COLUMN_PLACE : COLUMN_EXTRA_TEXT, "Trace");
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
    page_paragraph(page, "%s", ranks_in_words(page->arena, &reports->traces.items[0]));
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
    [ROW_COUNT] = {COLUMN_NUMBER, "Count"},
    [ROW_KERNEL] = {COLUMN_NAME},
    [ROW_NAME] = {COLUMN_NAME},
    [ROW_FRAME] = {COLUMN_TEXT},
    [ROW_MODULE] = {COLUMN_KEY, "Module"},
    [ROW_TIME_OF_A_CALL] = {COLUMN_NUMBER, "A call"},
    [ROW_CALLS_IN_A_STEP] = {COLUMN_NUMBER, "Calls"},
    [ROW_RATE] = {COLUMN_NUMBER, "Rate"},
    [ROW_SHAPE] = {COLUMN_EXTRA_NUMBER, "Shape"},
    [ROW_CALL_SITE] = {COLUMN_PLACE, "Called from"},
    [ROW_SOURCE] = {COLUMN_SOURCE, "Source"},
    [ROW_RUNTIME_CALL] = {COLUMN_KEY, "Call"},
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
    if (key.is_compiled && key.op && key.line_kind == LINE_RAN) {
        // Without the compiler's stack, only the outermost module is known.
        return same(key.op->full, key.name->full) ? NULL : key.op->full;
    }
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

/** Kernels that differ only in their templates have one short name, so later ones get a number. */
static const char *kernel_text(Arena *arena, const Name *name, Rows shown) {
    Map namesakes = {.arena = arena};
    VEC_EACH (row, shown) {
        if (same(row->key.name->brief, name->brief)) {
            map_add(&namesakes, str(row->key.name->full));
        }
    }
    size_t number = map_find(&namesakes, str(name->full));
    return number ? format(arena, "%s" NAMESAKE_MARK "%zu", name->brief, number + 1) : name->brief;
}

/** `[[16,64],[64,8],[]]` as `16x64 64x8`. */
static const char *shape_text(Arena *arena, RowKey key) {
    enum { LONGEST = 28 };
    Buffer text = {.arena = arena};
    buffer_add(&text, str(key.grid ? "grid " : ""));
    const char *start = key.shapes ? key.shapes->full : key.grid ? key.grid->full : "";
    for (const char *byte = start; *byte && text.len < LONGEST; byte++) {
        if (json_is_digit(*byte) && text.len && !json_is_digit(byte[-1]) &&
            text.data[text.len - 1] != ' ') {
            buffer_add_char(&text, byte[-1] == ',' ? 'x' : ' ');
        }
        buffer_add(&text, (Str){byte, json_is_digit(*byte)});
    }
    buffer_add(&text, str(text.len < LONGEST ? "" : ".."));
    return buffer_str(&text).data;
}

static const char *call_site_text(Arena *arena, RowKey key) {
    const Frame *frame = key.call_site ? &key.call_site->frame : NULL;
    if (!frame || !frame->path.len || frame->is_at_call) {
        return frame ? key.call_site->full : key.code->brief;
    }
    const char *place = format(arena, "%.*s:%lld", STR_ARG(frame_path_end(frame, 1)),
                               (long long)(key.line ? key.line : frame->line));
    if (key.line_kind == LINE_FUSED) {
        return format(arena, "fused into %s", place);
    }
    if (key.is_compiled && key.line_kind == LINE_RAN) {
        return format(arena, "compiled %s", place);
    }
    if (key.line) {
        return place;
    }
    return format(arena, "%s %.*s", place, STR_ARG(frame->function));
}

/** A table's rows, of which `shown` are the first. */
typedef struct {
    Arena *arena;
    const Report *report;
    Rows shown;
    int64_t all_ns;
} Listing;

static const char *field_text(const Listing *listing, const Row *row, RowField field) {
    Arena *arena = listing->arena;
    const Report *report = listing->report;
    Rows shown = listing->shown;
    switch (field) {
    case ROW_SHARE:
        return share_text(arena, row->ns, listing->all_ns);
    case ROW_TIME_OF_A_CALL:
        return time_text(arena, row->ns / row->count);
    case ROW_CALLS_IN_A_STEP:
        return format(arena, "%.*f", row->count < (int64_t)report->steps.count,
                      (double)row->count / (double)greater((int64_t)report->steps.count, 1));
    case ROW_RATE:
        return rate_text(arena, row->cost, row->ns);
    case ROW_SHAPE:
        return shape_text(arena, row->key);
    case ROW_CALL_SITE:
        return marked_if_lent(arena, row, call_site_text(arena, row->key));
    case ROW_SOURCE:
        return row->key.source ? row->key.source->full : NULL;
    case ROW_RUNTIME_CALL:
        return row->key.op ? row->key.op->full : NULL;
    case ROW_TIME:
    case ROW_OWN_TIME:
        return time_text(arena, row->ns);
    case ROW_COUNT:
        return number_text(arena, row->count);
    case ROW_KERNEL:
        return kernel_text(arena, row->key.name, shown);
    case ROW_NAME:
        return marked_if_lent(arena, row, row->key.name->full);
    case ROW_FRAME:
        return marked_if_lent(arena, row, frame_text(row->key.name));
    case ROW_MODULE:
        return module_text(arena, row->key, shown);
    case ROW_INCLUSIVE_SHARE:
        return share_text(arena, row->inclusive_ns, report->device_ns);
    case ROW_INCLUSIVE_TIME:
        return time_text(arena, row->inclusive_ns);
    default:
        return instance_text(arena, row, field);
    }
}

/** One row for all that come after the `top`. */
static void add_rest(Table *table, const Listing *listing, By by, Rows rows) {
    size_t top = listing->shown.count;
    Row rest = {.key = rows.items[top].key};
    for (size_t i = top; i < rows.count; i++) {
        rest.ns += rows.items[i].ns;
        rest.count += rows.items[i].count;
    }
    for (const RowField *field = GROUPINGS[by].columns; FIELDS[*field].title; field++) {
        bool adds_up = grouping_has(by, ROW_SHARE) && *field != ROW_TIME_OF_A_CALL;
        table_cell(table, adds_up ? field_text(listing, &rest, *field) : NULL);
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
    Listing listing = {page->arena, report};
    VEC_EACH (row, report->rows[by]) {
        listing.all_ns += row->ns;
        VEC_PUSH(page->arena, rows, *row);
    }
    if (!rows.count) {
        page_paragraph(page, "There is nothing to list.");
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
    listing.shown = (Rows){.items = rows.items, .count = rows.count < top ? rows.count : top};
    VEC_EACH (row, listing.shown) {
        for (const RowField *field = GROUPINGS[by].columns; *field != ROW_END; field++) {
            table_cell(table, field_text(&listing, row, *field));
        }
    }
    if (rows.count > top) {
        add_rest(table, &listing, by, rows);
    }
}
