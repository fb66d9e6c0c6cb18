#include "trace/render/screen.h"

#include "fs/path.h"
#include "trace/analyse/units.h"
#include "trace/render/notes.h"

const char *report_title(Arena *arena, const Report *report) {
    return report->rank == UNKNOWN ? path_name(report->path)
                                   : format(arena, "rank %lld", (long long)report->rank);
}

void add_title(Page *page, const Report *report) {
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

void add_straggler_note(Page *page, const Reports *reports) {
    if (reports->traces.count < 2) {
        return;
    }
    int64_t most_ns = 0;
    VEC_EACH (report, reports->traces) {
        most_ns = report->collective_ns > most_ns ? report->collective_ns : most_ns;
    }
    if (reports->straggler == NOT_FOUND) {
        page_paragraph(page, "No straggler can be named%s.",
                       most_ns ? "" : ", since the traces have no collectives on a device");
        return;
    }
    const Report *straggler = &reports->traces.items[reports->straggler];
    page_paragraph(page, "The straggler is %s: it waits least in collectives, %s against up to %s.",
                   report_title(page->arena, straggler),
                   time_text(page->arena, straggler->collective_ns),
                   time_text(page->arena, most_ns));
}

static void add_graph_note(Page *page, const Report *report) {
    Arena *arena = page->arena;
    const char *share = share_text(arena, report->graph_ns, report->device_ns);
    if (!report->has_reference) {
        page_paragraph(page,
                       "%s of the work is in CUDA graphs, whose kernels lead only to the replay. "
                       "For their code, add --stacks-from with a trace of an eager run, or of the "
                       "graphs' capture.",
                       share);
        return;
    }
    if (!report->lent_ns) {
        page_paragraph(page,
                       "%s of the work is in CUDA graphs. All of that is unmatched: --stacks-from "
                       "lent no stack.",
                       share);
        return;
    }
    int64_t unmatched_ns = report->graph_ns - report->lent_ns;
    page_paragraph(page,
                   "%s of the work is in CUDA graphs. Of that, %s has a lent stack (" LENT_MARK
                   "); %s is unmatched.",
                   share, share_text(arena, report->lent_ns, report->graph_ns),
                   unmatched_ns ? time_text(arena, unmatched_ns) : "none");
}

/** Whether a reader would wonder why busy and idle do not add up to some stage's step. */
static bool has_unexplained_step_time(const Report *report) {
    for (Stage stage = 0; report->has_device && stage < STAGE_COUNT; stage++) {
        const StageRow *row = &report->stages[stage];
        if (row->busy_ns + row->idle_ns < row->wall_ns / 3 * 2) {
            return true;
        }
    }
    return false;
}

void add_notes(Page *page, const Report *report, View view) {
    if (view == VIEW_SITE && has_unexplained_step_time(report)) {
        page_paragraph(
            page,
            "A step is timed on the host, but idle time only between the device's recorded work.");
    }
    if (report->graph_ns) {
        add_graph_note(page, report);
    }
    if (report->unattributed_ns) {
        page_paragraph(page, "%s of the work is unattributed: the trace does not have its launch.",
                       share_text(page->arena, report->unattributed_ns, report->device_ns));
    }
    if (view != VIEW_SITE && view != VIEW_FRAME) {
        return;
    }
    if (report->has_frames || report->lent_ns) {
        page_paragraph(page, "A frame's number is the line of its def, not of the call.");
    } else {
        page_paragraph(page, "The trace has no Python frames.");
    }
}

void add_warnings(Page *page, const Report *report) {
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
        add_rank_table(page, reports, RANKS_SHOWN);
        add_straggler_note(page, reports);
    }
    const Report *report = first_to_show(reports);
    add_title(page, report);
    add_stage_table(page, report);
    add_cost_table(page, report, VIEW_SITE, sites);
    if (traces == 1) {
        add_gap_table(page, report, GAPS_SHOWN);
    }
    add_notes(page, report, VIEW_SITE);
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
        size_t sites = options.top ? options.top : sites_that_fit(arena, reports, options);
        add_overview(&page, reports, options, sites);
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
