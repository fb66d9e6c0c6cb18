// What `trace report` shows as text or Markdown: the first screen, or one table.
#include "fs/path.h"
#include "trace/analyse/units.h"
#include "trace/render/render.h"
#include "trace/render/tables.h"

enum {
    SCREEN_LINES = 30,
    MOST_CALLS = 12,
    FEWEST_CALLS = 3,
    FINDINGS_SHOWN = 4,
    MOST_RANKS = 8,
    FEWEST_RANKS = 3,
    ROWS_OF_ONE_VIEW = 20,
};

static void add_heading(Page *page, const Report *report) {
    bool has_title = report->rank != UNKNOWN || report->pid != UNKNOWN;
    page_heading(page, "%s%s", path_name(report->path),
                 has_title ? format(page->arena, " (%s)", report_title(page->arena, report)) : "");
}

static void add_totals(Page *page, const Report *report) {
    Arena *arena = page->arena;
    const char *total = time_text(arena, report->device_ns);
    const char *steps = report->steps.count ? "" : " No steps are marked.";
    if (!report->has_device) {
        page_paragraph(page, "No device work was recorded. Operators took %s of CPU time.%s", total,
                       steps);
        return;
    }
    page_paragraph(page, "%s of work on %s: busy for %s, idle for %s (%s).%s", total,
                   count_text(arena, report->devices, "device"), time_text(arena, report->busy_ns),
                   time_text(arena, report->idle_ns),
                   share_text(arena, report->idle_ns, report->busy_ns + report->idle_ns), steps);
}

static const char *whole_percent(Arena *arena, int64_t part, int64_t whole) {
    return format(arena, "%.0f%%", 100 * (double)part / (double)greater(whole, 1));
}

/** The profiler's own time would not be there without it, and missing work is not idle time. */
static const char *busy_in_words(Arena *arena, const Report *report, const Verdict *verdict) {
    const char *share = whole_percent(arena, verdict_busy_ns(verdict), verdict_true_ns(verdict));
    return format(arena, report->has_device ? "GPU busy %s" : "%s in operators", share);
}

const char *verdict_in_words(Arena *arena, const Report *report, const Verdict *verdict) {
    static const char *const BOUNDS[] = {[BOUND_UNKNOWN] = "",
                                         [BOUND_BY_DEVICE] = " GPU-bound.",
                                         [BOUND_BY_HOST] = " Host-bound.",
                                         [BOUND_BY_COMMUNICATION] = " Bound by communication.",
                                         [BOUND_BY_INPUT] = " Bound by its input."};
    Buffer text = {.arena = arena};
    if (verdict->stage == WHOLE_TRACE) {
        buffer_add(&text, str("No steps are marked. The whole trace"));
    } else {
        buffer_format(&text, "%s%s",
                      verdict->stage == STAGE_UNKNOWN
                          ? ""
                          : format(arena, "%s, ", stage_name(verdict->stage)),
                      count_text(arena, verdict->steps, "step"));
    }
    if (verdict->requests > 0) {
        buffer_format(&text, " of %s", count_text(arena, verdict->requests, "request"));
    }
    if (verdict->stage == report->verdict.stage && (report->device_name || !report->has_device)) {
        buffer_format(&text, report->has_device ? " on %s" : " with no device",
                      report->device_name);
    }
    if (verdict->unrecorded_ns) {
        buffer_format(&text, ": %s a step (%s while recorded)",
                      time_text(arena, verdict->unrecorded_ns), time_text(arena, verdict->wall_ns));
    } else {
        buffer_format(&text, ": %s%s", time_text(arena, verdict_step_ns(verdict)),
                      verdict->steps > 1 ? " a step (median)" : "");
    }
    buffer_format(&text, ", %s.%s", busy_in_words(arena, report, verdict),
                  report->has_device ? BOUNDS[verdict->bound] : "");
    return buffer_str(&text).data;
}

static void add_verdicts(Page *page, const Report *report) {
    page_paragraph(page, "%s", verdict_in_words(page->arena, report, &report->verdict));
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        const Report *other = stage == report->verdict.stage ? NULL : report->of_stage[stage];
        if (other && other->verdict.steps) {
            page_paragraph(
                page, "Also %s%s", verdict_in_words(page->arena, report, &other->verdict),
                other->findings.count ? format(page->arena, " See --stage %s.", stage_name(stage))
                                      : "");
        }
    }
}

static void add_findings(Page *page, const Report *report) {
    if (!report->findings.count) {
        page_paragraph(
            page, "%s",
            report->verdict.bound == BOUND_UNKNOWN
                ? "Nothing can be said of what to fix, since the trace lacks the device's work."
            : report->lacks_steps
                ? "Nothing can be said of what to fix, since the trace lacks the steps of other "
                  "threads."
                : "No finding: nothing that this trace shows would save 2% of a step.");
        return;
    }
    Table *table = page_table(page);
    table_column(table, COLUMN_TEXT, "Fix first");
    table_column(table, COLUMN_NUMBER, "At most");
    table_column(table, COLUMN_NUMBER, report->steps.count ? "of a step" : "of all");
    for (size_t i = 0; i < report->findings.count && i < FINDINGS_SHOWN; i++) {
        const Finding *finding = &report->findings.items[i];
        table_cell(table, format(page->arena, "%zu. %s", i + 1, finding->summary));
        table_time(table, finding->ns);
        table_cell(table,
                   whole_percent(page->arena, finding->ns, verdict_mean_step_ns(&report->verdict)));
    }
}

static void add_categories(Page *page, const Report *report) {
    Strings shares = {0};
    VEC_EACH (row, report->rows[BY_CATEGORY]) {
        if (row->ns > report->device_ns / 200) {
            VEC_PUSH(page->arena, shares,
                     format(page->arena, "%s %s", row->key.name->full,
                            whole_percent(page->arena, row->ns, report->device_ns)));
        }
    }
    if (shares.count) {
        page_paragraph(page, "%s", strings_join(page->arena, shares, "   "));
    }
}

static void add_notes(Page *page, const Report *report, By by) {
    bool shows_code = grouping_has(by, ROW_FRAME) || grouping_has(by, ROW_CALL_SITE);
    VEC_EACH (note, report->notes) {
        if (shows_code || !note->is_on_code) {
            page_paragraph(page, "%s", note->text);
        }
    }
}

static void add_ranks(Page *page, const Reports *reports, size_t top) {
    add_rank_table(page, reports, top);
    if (reports->note) {
        page_paragraph(page, "%s", reports->note);
    }
}

static void add_warnings(Page *page, const Report *report, ScreenOptions options) {
    for (size_t i = 0; options.with_warnings && i < report->warnings.count; i++) {
        page_paragraph(page, "Warning: %s.", report->warnings.items[i]);
    }
}

static size_t top_or(ScreenOptions options, size_t usual) {
    return options.top ? options.top : usual;
}

const Report *first_to_show(const Reports *reports) {
    if (reports->straggler != NOT_FOUND) {
        return &reports->traces.items[reports->straggler];
    }
    const Report *busiest = &reports->traces.items[0];
    VEC_EACH (report, reports->traces) {
        busiest = report->device_ns > busiest->device_ns ? report : busiest;
    }
    return busiest;
}

/** How many rows the two long tables of the overview have. */
typedef struct {
    size_t ranks, calls;
} Lengths;

static void add_overview(Page *page, const Reports *reports, ScreenOptions options,
                         Lengths lengths) {
    if (reports->traces.count > 1) {
        add_ranks(page, reports, lengths.ranks);
    }
    const Report *whole = first_to_show(reports);
    const Report *report = report_of_stage(whole, whole->verdict.stage);
    add_heading(page, whole);
    add_warnings(page, whole, options);
    if (!report || !report->verdict.steps) {
        add_totals(page, whole);
        return;
    }
    add_verdicts(page, whole);
    add_findings(page, report);
    add_categories(page, report);
    add_cost_table(page, report, BY_CALL, lengths.calls);
    add_notes(page, report, BY_CALL);
}

static size_t count_lines(const Page *page) {
    size_t lines = 0;
    for (Str rest = page_as_text(page); rest.len; lines++) {
        str_cut(&rest, '\n');
    }
    return lines;
}

/** The tables get the lines that the rest of the overview leaves, and the kernels give way first.
 */
static Lengths lengths_that_fit(Arena *arena, const Reports *reports, ScreenOptions options) {
    Lengths lengths = {MOST_RANKS, top_or(options, MOST_CALLS)};
    while (!options.top && lengths.ranks > FEWEST_RANKS) {
        Page trial = {.arena = arena, .width = options.width};
        add_overview(&trial, reports, options, lengths);
        if (count_lines(&trial) <= SCREEN_LINES) {
            break;
        }
        --*(lengths.calls > FEWEST_CALLS ? &lengths.calls : &lengths.ranks);
    }
    return lengths;
}

static void add_view(Page *page, const Report *report, ScreenOptions options) {
    add_heading(page, report);
    add_warnings(page, report, options);
    add_totals(page, report);
    if (options.by == BY_STEP) {
        add_step_table(page, report, top_or(options, SIZE_MAX));
    } else {
        size_t usual = options.by == BY_SEQUENCE ? SIZE_MAX : ROWS_OF_ONE_VIEW;
        add_cost_table(page, report, options.by, top_or(options, usual));
    }
    add_notes(page, report, options.by);
}

Page screen_make(Arena *arena, const Reports *reports, ScreenOptions options) {
    Page page = {.arena = arena, .width = options.width};
    if (options.by == BY_SITE) {
        add_overview(&page, reports, options, lengths_that_fit(arena, reports, options));
    } else if (options.by == BY_RANK) {
        add_ranks(&page, reports, top_or(options, SIZE_MAX));
    } else {
        VEC_EACH (report, reports->traces) {
            add_view(&page, report, options);
        }
    }
    return page;
}
