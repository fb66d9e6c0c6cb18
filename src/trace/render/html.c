// The report as one HTML file. The tables are drawn here; web/report.js draws the rest from data.
#include "base/builtin.h"
#include "base/json_write.h"
#include "base/map.h"
#include "base/text.h"
#include "fs/path.h"
#include "trace/render/formats.h"
#include "trace/render/notes.h"
#include "trace/render/screen.h"

#include <assert.h>

enum { SITES_IN_SIGHT = 15, GAPS_SHOWN = 10 };

// The policy keeps the page off the network, whatever a trace's names hold.
static const char HEAD[] =
    "<!DOCTYPE html>\n"
    "<html lang=\"en\">\n"
    "<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n";

static void add_builtin(Buffer *out, const char *tag, const char *name) {
    const BuiltinFile *file = builtin_file(name);
    assert(file);
    buffer_format(out, "<%s>\n%.*s</%s>\n", tag, STR_ARG(file->content), tag);
}

static void add_printable(Json *json, Arena *arena, const char *key, const char *text) {
    json_string(json, key, text_printable(arena, str(text), ""));
}

static void add_steps(Json *json, Arena *arena, const Report *report) {
    json_array(json, "steps");
    VEC_EACH (step, report->steps) {
        json_object(json, NULL);
        add_printable(json, arena, "label", step->label);
        json_string(json, "stage", stage_name(step->stage));
        json_int(json, "start", step->start_ns, true);
        json_int(json, "wall", step->wall_ns, true);
        json_int(json, "busy", step->busy_ns, true);
        json_end(json);
    }
    json_end(json);
}

/** Stacks repeat their names many times over, so they hold places in one list of names. */
static void add_stacks(Json *json, Arena *arena, const Report *report) {
    Map names = {.arena = arena};
    json_array(json, "stacks");
    VEC_EACH (stack, report->stacks) {
        json_object(json, NULL);
        json_int(json, "ns", stack->ns, true);
        json_array(json, "levels");
        VEC_EACH (level, stack->levels) {
            json_int(json, NULL, (int64_t)map_add(&names, str(*level)), true);
        }
        json_end(json);
        json_end(json);
    }
    json_end(json);
    json_array(json, "names");
    VEC_EACH (name, names.keys) {
        json_string(json, NULL, text_printable(arena, *name, ""));
    }
    json_end(json);
}

static void add_chart_data(Buffer *out, const Report *report) {
    AUTO_ARENA scratch = {0};
    Json *json = json_open(&scratch);
    json_object(json, NULL);
    json_bool(json, "hasDevice", report->has_device);
    add_steps(json, &scratch, report);
    add_stacks(json, &scratch, report);
    Str data = json_close(json);
    buffer_add(out, str("<script type=\"application/json\">"));
    // Without a `<`, nothing can end the element or open a comment. It occurs only in strings.
    for (size_t at = 0; at < data.len; at++) {
        if (data.data[at] == '<') {
            buffer_add(out, str("\\u003c"));
        } else {
            buffer_add_char(out, data.data[at]);
        }
    }
    buffer_add(out, str("</script>\n"));
}

static void add_folded_away(Buffer *out, const char *summary, const Page *page) {
    if (page->blocks.count) {
        Str html = page_as_html(page);
        buffer_format(out, "<details><summary>%s</summary>\n%.*s</details>\n", summary,
                      STR_ARG(html));
    }
}

static void add_other_views(Buffer *out, const Report *report, size_t top) {
    static const char *const SUMMARIES[] = {
        [VIEW_SITE] = "By kernel, module and code",
        [VIEW_KERNEL] = "By kernel",
        [VIEW_FRAME] = "By code",
        [VIEW_OP] = "By operator",
        [VIEW_LAYER] = "By layer",
    };
    for (size_t view = 0; view < COUNT_OF(SUMMARIES); view++) {
        Page page = {.arena = out->arena};
        add_cost_table(&page, report, (View)view, top);
        add_folded_away(out, SUMMARIES[view], &page);
    }
    Page steps = {.arena = out->arena};
    add_step_table(&steps, report, top);
    add_folded_away(out, "By step", &steps);
    Page gaps = {.arena = out->arena};
    add_gap_table(&gaps, report, GAPS_SHOWN);
    add_folded_away(out, "Longest idle times", &gaps);
}

static void add_trace(Buffer *out, const Report *report, bool is_open, size_t top) {
    Page page = {.arena = out->arena};
    add_title(&page, report);
    add_warnings(&page, report);
    add_stage_table(&page, report);
    add_cost_table(&page, report, VIEW_SITE, top < SITES_IN_SIGHT ? top : SITES_IN_SIGHT);
    add_notes(&page, report, VIEW_SITE);
    buffer_format(out, "<details class=\"trace\"%s><summary>%s</summary>\n", is_open ? " open" : "",
                  html_escaped(out->arena, report_title(out->arena, report)));
    buffer_add(out, page_as_html(&page));
    add_other_views(out, report, top);
    add_chart_data(out, report);
    buffer_add(out, str("</details>\n"));
}

Str reports_as_html(Arena *arena, const Reports *reports, size_t top) {
    const Report *first = first_to_show(reports);
    Buffer out = {.arena = arena};
    buffer_format(&out, "%s<title>%s</title>\n", HEAD, html_escaped(arena, path_name(first->path)));
    add_builtin(&out, "style", "report.css");
    if (reports->traces.count > 1) {
        Page ranks = screen_make(arena, reports, (ScreenOptions){.view = VIEW_RANK});
        buffer_add(&out, str("<h2>Ranks</h2>\n"));
        buffer_add(&out, page_as_html(&ranks));
    }
    VEC_EACH (report, reports->traces) {
        add_trace(&out, report, report == first, top);
    }
    add_builtin(&out, "script", "libraries.js");
    add_builtin(&out, "script", "report.js");
    buffer_add(&out, str("</html>\n"));
    return buffer_str(&out);
}
