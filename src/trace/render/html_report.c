// The data of a report's page. A view is one stage of one trace, or the whole trace. It has that
// report's public JSON, and beside it the sentences, the stacks and the timelines.
#include "trace/render/html.h"
#include "trace/render/sentences.h"

static void add_number(Html *html, const char *key, int64_t number) {
    json_int(html->json, key, number, number != UNKNOWN);
}

static void add_timeline_index(Html *html, const char *key, const Report *report, uint32_t step) {
    size_t index = timelines_find(report->timelines, step);
    json_int(html->json, key, (int64_t)index, index != NOT_FOUND);
}

static void add_intervals(Html *html, const char *key, Intervals intervals) {
    json_array(html->json, key);
    VEC_EACH (interval, intervals) {
        json_array(html->json, NULL);
        add_number(html, NULL, greater(0, interval->start));
        add_number(html, NULL, length_of(*interval));
        json_end(html->json);
    }
    json_end(html->json);
}

/** Each bar is its start, its length, its name, its kind and its stack. */
static void add_lane(Html *html, const char *key, Bars lane) {
    json_array(html->json, key);
    VEC_EACH (bar, lane) {
        json_array(html->json, NULL);
        add_number(html, NULL, bar->start_ns);
        add_number(html, NULL, bar->ns);
        html_add_name(html, NULL, bar->name);
        json_string(html->json, NULL, bar->kind);
        html_add_stack(html, NULL, bar->stack);
        json_end(html->json);
    }
    json_end(html->json);
}

static void add_timelines(Html *html, const Report *report) {
    json_array(html->json, "timelines");
    VEC_EACH (timeline, report->timelines) {
        json_object(html->json, NULL);
        json_string(html->json, "caption", timeline_in_words(html->arena, report, timeline));
        add_number(html, "ns", length_of(timeline->account.time));
        add_lane(html, "host", timeline->host);
        add_lane(html, "device", timeline->device);
        add_intervals(html, "collections", timeline->collections);
        json_end(html->json);
    }
    json_end(html->json);
}

/** An hour's watch has many steps, so each is only an array. report.js names its items. */
static void add_steps(Html *html, const Report *report) {
    json_array(html->json, "steps");
    VEC_EACH (step, report->steps) {
        json_array(html->json, NULL);
        json_string(html->json, NULL, step->label);
        json_string(html->json, NULL, stage_name(step->stage));
        const int64_t numbers[] = {step->start_ns, step->wall_ns,     step->idle_ns,
                                   step->stall_ns, step->device_ns,   step->busy_ns,
                                   step->requests, step->batch.tokens};
        for (size_t i = 0; i < COUNT_OF(numbers); i++) {
            add_number(html, NULL, numbers[i]);
        }
        add_timeline_index(html, NULL, report, step->index);
        json_end(html->json);
    }
    json_end(html->json);
}

static const char *share_in_words(Arena *arena, const Report *report, const Finding *finding) {
    if (report->is_watch) {
        return "of the time";
    }
    bool has_stage = finding->stage < STAGE_COUNT;
    const Verdict *verdict = has_stage ? &report->verdicts[finding->stage] : &report->verdict;
    const char *share = whole_percent(arena, finding->ns, verdict_mean_step_ns(verdict));
    bool needs_stage = has_stage && report->stage == ALL_STAGES && finding->stage != STAGE_UNKNOWN;
    return needs_stage ? format(arena, "%s of %s", share, stage_name(finding->stage)) : share;
}

/** `report` has it, and is a view of `trace`. `origin` opens its summary. */
static void add_finding(Html *html, const Reports *reports, const Report *trace,
                        const Report *report, const Finding *finding, const char *origin) {
    Json *json = html->json;
    // One that compares ranks is in nearly every step of the late rank, where the page finds its
    // code.
    if (finding->kind == FINDING_straggler && reports->straggler != NOT_FOUND) {
        trace = &reports->traces.items[reports->straggler];
    }
    const Report *of_stage = report_of_stage(trace, finding->stage);
    Occurrence typical = {.step = (of_stage ? of_stage : trace)->typical_step};
    const Occurrence *occurrence = finding->occurrence ? finding->occurrence : &typical;
    json_object(json, NULL);
    add_number(html, "trace", trace - reports->traces.items);
    json_string(json, "kind", finding_kind_name(finding->kind));
    json_string(json, "amount",
                report->is_watch ? format(html->arena, "%.0f%%", finding->share * 100)
                                 : time_text(html->arena, finding->ns));
    json_string(json, "share", share_in_words(html->arena, report, finding));
    json_string(json, "summary", format(html->arena, "%s%s", origin, finding->summary));
    json_string(json, "details", finding_details(html->arena, finding));
    json_string(json, "code", finding->code ? finding->code->full : NULL);
    json_string(json, "place",
                finding->code ? line_in_words(html->arena, finding->code, finding->line) : NULL);
    html_add_stack(html, "stack", occurrence->stack);
    add_timeline_index(html, "timeline", trace, occurrence->step);
    json_array(json, "work_starts");
    VEC_EACH (start, occurrence->work_starts) {
        add_number(html, NULL, *start);
    }
    json_end(json);
    json_end(json);
}

/** The screen's findings, which are of all traces and stages. */
static void add_top_findings(Html *html, const Reports *reports, const Report *shown) {
    bool has_none = shown->verdict.steps && !reports->findings.count;
    json_string(html->json, "no_finding", has_none ? no_finding_in_words(shown) : NULL);
    json_array(html->json, "findings");
    VEC_EACH (top, reports->findings) {
        const Report *of_stage = report_of_stage(top->report, top->finding->stage);
        add_finding(html, reports, top->report, of_stage ? of_stage : top->report, top->finding,
                    reports->is_watch ? "" : origin_in_words(html->arena, top, shown));
    }
    json_end(html->json);
}

static void add_own_findings(Html *html, const Reports *reports, const Report *trace,
                             const Report *view) {
    bool has_none = view->verdict.steps && !view->findings.count;
    json_string(html->json, "no_finding", has_none ? no_finding_in_words(view) : NULL);
    json_array(html->json, "findings");
    VEC_EACH (finding, view->findings) {
        add_finding(html, reports, trace, view, finding, "");
    }
    json_end(html->json);
}

/** These go with the rows of the public JSON, one for one. */
static void add_row_details(Html *html, const Report *report) {
    json_array(html->json, "rates");
    VEC_EACH (row, report->rows[BY_CALL]) {
        json_string(html->json, NULL, rate_text(html->arena, row->cost, row->ns));
    }
    json_end(html->json);
    json_object(html->json, "row_stacks");
    for (By by = 0; by < BY_COUNT; by++) {
        if (GROUPINGS[by].json_key) {
            json_array(html->json, GROUPINGS[by].json_key);
            VEC_EACH (row, report->rows[by]) {
                html_add_row_stacks(html, NULL, row);
            }
            json_end(html->json);
        }
    }
    json_end(html->json);
}

/**
 * The report is a copy, which loses what the page has elsewhere, or does not show. A trace opens on
 * its main view.
 */
static void add_view(Html *html, const char *key, const Reports *reports, const Report *trace,
                     Report report, bool is_main) {
    Arena *arena = html->arena;
    Json *json = html->json;
    const Verdict *verdict = &report.verdict;
    json_object(json, key);
    json_string(json, "stage", stage_name(verdict->stage));
    json_string(json, "verdict",
                verdict->steps ? verdict_in_words(arena, &report, verdict)
                               : totals_in_words(arena, &report));
    json_string(json, "floor", floor_in_words(arena, &report, verdict));
    if (is_main && trace == first_to_show(reports)) {
        add_top_findings(html, reports, trace);
    } else {
        add_own_findings(html, reports, trace, &report);
    }
    add_timeline_index(html, "timeline", &report, report.typical_step);
    report.steps.count = report.rows[BY_SITE].count = 0;
    // The sequence can be most of the file, and the whole trace has that of its main stage.
    report.rows[BY_SEQUENCE].count *= is_main || report.stage != ALL_STAGES;
    json_object(json, "report");
    report_json(json, &report);
    json_end(json);
    add_row_details(html, &report);
    json_object(json, "stacks");
    html_add_stacks(html, "device", report.stacks[OF_DEVICE]);
    html_add_stacks(html, "host", report.stacks[OF_HOST]);
    json_end(json);
    json_end(json);
}

static void add_trace(Html *html, const Reports *reports, const Report *report, int64_t run_start) {
    Json *json = html->json;
    json_object(json, NULL);
    json_string(json, "title", report_title(html->arena, report));
    json_array(json, "stages");
    bool has_main_stage = false;
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        if (report->of_stage[stage] && report_has_stage(report, stage)) {
            bool is_main = stage == report->verdict.stage;
            add_view(html, NULL, reports, report, *report->of_stage[stage], is_main);
            has_main_stage |= is_main;
        }
    }
    json_end(json);
    add_view(html, "whole", reports, report, *report, !has_main_stage);
    add_steps(html, report);
    add_timelines(html, report);
    if (report->is_watch) {
        json_object(json, "run");
        add_number(html, "start_ns",
                   (int64_t)((uint64_t)report->watched_from - (uint64_t)run_start));
        add_number(html, "ns", report->watched_ns);
        add_number(html, "first_step_ns", greater(0, report->first_step_ns));
        add_intervals(html, "collections", report->collections);
        json_end(json);
    }
    json_end(json);
}

/** A watch has one list of findings for all its processes, as on the screen. */
static void add_watch(Html *html, const Reports *reports, const Report *shown) {
    Json *json = html->json;
    json_object(json, "watch");
    json_string(json, "headline", watch_in_words(html->arena, reports, shown));
    add_top_findings(html, reports, shown);
    json_end(json);
}

Str reports_as_html(Arena *arena, const Reports *reports, size_t top) {
    AUTO_ARENA scratch = {0};
    Html html = html_open(&scratch);
    const Report *shown = first_to_show(reports);
    add_number(&html, "top", (int64_t)top);
    add_number(&html, "first", shown - reports->traces.items);
    json_bool(html.json, "has_straggler", reports->straggler != NOT_FOUND);
    json_string(html.json, "note", reports->note);
    json_string(html.json, "ranks_key", ranks_in_words(&scratch, shown));
    if (reports->is_watch) {
        add_watch(&html, reports, shown);
    }
    int64_t run_start = INT64_MAX;
    VEC_EACH (report, reports->traces) {
        run_start = lesser(run_start, report->watched_from);
    }
    json_array(html.json, "traces");
    VEC_EACH (report, reports->traces) {
        add_trace(&html, reports, report, run_start);
    }
    json_end(html.json);
    Page plain = screen_make(&scratch, reports, (ScreenOptions){BY_SITE, .with_warnings = true});
    return html_close(arena, &html, &plain);
}
