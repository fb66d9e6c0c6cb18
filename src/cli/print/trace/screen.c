#include "cli/print/trace/screen.h"

#include "cli/print/trace/notes.h"

// These make about 30 lines.
enum {
    SITES_ALONE = 12,
    GAPS_ALONE = 3,
    RANKS_SHOWN = 8,
    SITES_AND_RANKS = 14,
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

static void add_overview(Page *page, const Reports *reports, ScreenOptions options) {
    size_t traces = reports->traces.count;
    size_t sites = SITES_ALONE;
    if (traces > 1) {
        add_rank_table(page, reports, RANKS_SHOWN);
        add_straggler_note(page, reports);
        sites = SITES_AND_RANKS - (traces < RANKS_SHOWN ? traces : RANKS_SHOWN);
    }
    const Report *report = first_to_show(reports);
    add_title(page, report);
    add_stage_table(page, report);
    add_cost_table(page, report, VIEW_SITE, top_or(options, sites));
    if (traces == 1) {
        add_gap_table(page, report, GAPS_ALONE);
    }
    add_notes(page, report, VIEW_SITE);
    if (options.with_warnings) {
        add_warnings(page, report);
    }
}

static void add_view(Page *page, const Report *report, ScreenOptions options) {
    add_title(page, report);
    if (options.view == VIEW_STEP) {
        add_step_table(page, report, top_or(options, SIZE_MAX));
    } else {
        add_cost_table(page, report, options.view, top_or(options, ROWS_OF_ONE_VIEW));
    }
    add_notes(page, report, options.view);
    if (options.with_warnings) {
        add_warnings(page, report);
    }
}

Page screen_make(Arena *arena, const Reports *reports, ScreenOptions options) {
    Page page = {.arena = arena};
    if (options.view == VIEW_SITE) {
        add_overview(&page, reports, options);
    } else if (options.view == VIEW_RANK) {
        add_rank_table(&page, reports, top_or(options, SIZE_MAX));
        add_straggler_note(&page, reports);
    } else {
        VEC_EACH (report, reports->traces) {
            add_view(&page, report, options);
        }
    }
    return page;
}
