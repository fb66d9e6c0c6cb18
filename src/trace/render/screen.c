// What `trace report` shows as text or Markdown: the first screen, or one table.
#include "fs/path.h"
#include "trace/analyse/units.h"
#include "trace/render/render.h"
#include "trace/render/sentences.h"
#include "trace/render/tables.h"
#include "trace/render/watch_screen.h"

enum {
    SCREEN_LINES = 40,
    MOST_CALLS = 12,
    FEWEST_CALLS = 3,
    FINDINGS_SHOWN = 4,
    MOST_NOTES = 3,
    MOST_RANKS = 8,
    FEWEST_RANKS = 3,
    ROWS_OF_ONE_VIEW = 20,
};

static void add_heading(Page *page, const Report *report) {
    bool has_title =
        report->rank != UNKNOWN || report->pid != UNKNOWN || report->role != PROCESS_WORKER;
    page_heading(page, "%s%s", path_name(report->path),
                 has_title ? format(page->arena, " (%s)", report_title(page->arena, report)) : "");
}

static size_t top_or(ScreenOptions options, size_t usual) {
    return options.top ? options.top : usual;
}

static void add_verdicts(Page *page, const Report *report) {
    add_verdict(page, "", report, &report->verdict);
    int64_t busy_ns = verdict_busy_ns(&report->verdict), all_ns = verdict_true_ns(&report->verdict);
    bool has_others = false, are_known = report->verdict.bound != BOUND_UNKNOWN;
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        const Verdict *other = &report->verdicts[stage];
        if (stage != report->verdict.stage && report_has_stage(report, stage) && other->steps) {
            add_verdict(page, "Also ", report, other);
            busy_ns += verdict_busy_ns(other);
            all_ns += verdict_true_ns(other);
            has_others = true;
            are_known &= other->bound != BOUND_UNKNOWN;
        }
    }
    if (has_others && are_known && report->has_device) {
        page_paragraph(page, "Over these stages, the GPU is busy for %s of the time.",
                       whole_percent(page->arena, busy_ns, all_ns));
    }
}

static void add_findings(Page *page, const Reports *reports, const Report *shown, size_t top) {
    Arena *arena = page->arena;
    if (!reports->findings.count) {
        page_paragraph(page, "%s", no_finding_in_words(shown));
        return;
    }
    Table *table = page_table(page);
    table_column(table, COLUMN_TEXT, "Fix first");
    table_column(table, COLUMN_NUMBER, "At most");
    table_column(table, COLUMN_NUMBER, shown->steps.count ? "of a step" : "of all");
    table_column(table, COLUMN_DETAIL, "Evidence and advice");
    Strings inflated = {0};
    for (size_t i = 0; i < reports->findings.count && i < top; i++) {
        const TopFinding *row = &reports->findings.items[i];
        const Finding *finding = row->finding;
        table_cell(table, format(arena, "%zu. %s%s", i + 1, origin_in_words(arena, row, shown),
                                 finding->summary));
        table_time(table, finding->ns);
        table_cell(table, whole_percent(arena, finding->ns, row->step_ns));
        table_cell(table, format(arena, "%s %s", finding->evidence, finding->advice));
        if (finding->may_save_less) {
            VEC_PUSH(arena, inflated, number_text(arena, (int64_t)i + 1));
        }
    }
    if (reports->findings.count > top) {
        table_cell(table, format(arena, "(%zu more; --top %zu shows all)",
                                 reports->findings.count - top, reports->findings.count));
        table_end_row(table);
    }
    if (inflated.count) {
        const char *code = format(arena, "the code of finding%s %s", inflated.count > 1 ? "s" : "",
                                  strings_join(arena, inflated, " and "));
        page_paragraph(page, "%s", saving_less_in_words(arena, code));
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
        page_paragraph(page, "Work: %s.", strings_join(page->arena, shares, ", "));
    }
}

static void add_notes(Page *page, const Report *report, By by) {
    bool shows_code = grouping_has(by, ROW_FRAME) || grouping_has(by, ROW_CALL_SITE);
    size_t shown = 0;
    VEC_EACH (note, report->notes) {
        if ((shows_code || !note->is_on_code) && shown++ < MOST_NOTES) {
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

const Report *first_to_show(const Reports *reports) {
    if (reports->straggler != NOT_FOUND) {
        return &reports->traces.items[reports->straggler];
    }
    const Report *busiest = &reports->traces.items[0];
    VEC_EACH (report, reports->traces) {
        bool is_busier = reports->is_watch ? report->steps.count > busiest->steps.count
                                           : report->device_ns > busiest->device_ns;
        busiest = report->role < busiest->role || (report->role == busiest->role && is_busier)
                      ? report
                      : busiest;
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
        page_paragraph(page, "%s", totals_in_words(page->arena, whole));
        return;
    }
    add_verdicts(page, whole);
    add_findings(page, reports, whole, options.top > FINDINGS_SHOWN ? options.top : FINDINGS_SHOWN);
    add_categories(page, report);
    By by = report_has_only_frames(report) ? BY_HOST : BY_CALL;
    add_cost_table(page, report, by, lengths.calls);
    add_notes(page, report, by);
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
    page_paragraph(page, "%s", totals_in_words(page->arena, report));
    if (options.by == BY_STEP) {
        add_step_table(page, report, options.top);
    } else {
        size_t usual = options.by == BY_SEQUENCE ? SIZE_MAX : ROWS_OF_ONE_VIEW;
        add_cost_table(page, report, options.by, top_or(options, usual));
    }
    add_notes(page, report, options.by);
}

Page screen_make(Arena *arena, const Reports *reports, ScreenOptions options) {
    Page page = {.arena = arena, .width = options.width};
    if (options.by == BY_SITE && reports->is_watch) {
        VEC_EACH (report, reports->traces) {
            add_warnings(&page, report, options);
        }
        add_watch_overview(&page, reports, first_to_show(reports),
                           options.top > FINDINGS_SHOWN ? options.top : FINDINGS_SHOWN);
    } else if (options.by == BY_SITE) {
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
