#include "trace/render/render.h"

#include "fs/path.h"
#include "trace/analyse/units.h"
#include "trace/render/tables.h"

static void add_title(Page *page, const Report *report) {
    Arena *arena = page->arena;
    const char *rank =
        report->rank == UNKNOWN ? "" : format(arena, " (%s)", report_title(arena, report));
    page_heading(page, "%s%s", path_name(report->path), rank);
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

static void add_notes(Page *page, const Report *report, By by) {
    VEC_EACH (note, report->notes) {
        if (note->place == NOTE_ALWAYS || by == BY_SITE ||
            (note->place == NOTE_ON_CODE && by == BY_FRAME)) {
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

static void add_warnings(Page *page, const Report *report) {
    VEC_EACH (warning, report->warnings) {
        page_paragraph(page, "Warning: %s.", *warning);
    }
}

enum {
    SCREEN_LINES = 30,
    MOST_SITES = 12,
    FEWEST_SITES = 3,
    GAPS_SHOWN = 3,
    RANKS_SHOWN = 8,
    ROWS_OF_ONE_VIEW = 20,
};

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

static void add_overview(Page *page, const Reports *reports, ScreenOptions options, size_t sites) {
    size_t traces = reports->traces.count;
    if (traces > 1) {
        add_ranks(page, reports, RANKS_SHOWN);
    }
    const Report *report = first_to_show(reports);
    add_title(page, report);
    add_stage_table(page, report);
    add_cost_table(page, report, BY_SITE, sites);
    if (traces == 1) {
        add_gap_table(page, report, GAPS_SHOWN);
    }
    add_notes(page, report, BY_SITE);
    if (options.with_warnings) {
        add_warnings(page, report);
    }
}

static size_t count_lines(const Page *page) {
    size_t lines = 0;
    for (Str rest = page_as_text(page); rest.len; lines++) {
        str_cut(&rest, '\n');
    }
    return lines;
}

/** The sites get the lines that the rest of the overview leaves. */
static size_t sites_that_fit(Arena *arena, const Reports *reports, ScreenOptions options) {
    size_t sites = MOST_SITES;
    for (; sites > FEWEST_SITES; sites--) {
        Page trial = {.arena = arena};
        add_overview(&trial, reports, options, sites);
        if (count_lines(&trial) <= SCREEN_LINES) {
            break;
        }
    }
    return sites;
}

static void add_view(Page *page, const Report *report, ScreenOptions options) {
    add_title(page, report);
    if (options.by == BY_STEP) {
        add_step_table(page, report, top_or(options, SIZE_MAX));
    } else {
        add_cost_table(page, report, options.by, top_or(options, ROWS_OF_ONE_VIEW));
    }
    add_notes(page, report, options.by);
    if (options.with_warnings) {
        add_warnings(page, report);
    }
}

Page screen_make(Arena *arena, const Reports *reports, ScreenOptions options) {
    Page page = {.arena = arena};
    if (options.by == BY_SITE) {
        size_t sites = options.top ? options.top : sites_that_fit(arena, reports, options);
        add_overview(&page, reports, options, sites);
    } else if (options.by == BY_RANK) {
        add_ranks(&page, reports, top_or(options, SIZE_MAX));
    } else {
        VEC_EACH (report, reports->traces) {
            add_view(&page, report, options);
        }
    }
    return page;
}
