// A report or a diff as one HTML file. The scripts in web/ draw it from the public JSON, and from
// what this adds under `page`: each stage's report, the parsed frames, the stacks and the lanes.
#include "base/builtin.h"
#include "base/dict.h"
#include "trace/analyse/units.h"
#include "trace/render/render.h"
#include "trace/render/sentences.h"

#include <assert.h>

// The policy keeps the page off the network, whatever a trace's names hold.
static const char HEAD[] =
    "<!DOCTYPE html>\n"
    "<html lang=\"en\">\n"
    "<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n";

static const char *const SCRIPTS[] = {"libraries.js", "widgets.js",  "stacks.js",
                                      "flame.js",     "timeline.js", "tables.js",
                                      "report.js",    "diff.js",     "main.js"};

/** A stack's innermost level. Level 0 is the empty stack. */
typedef struct {
    size_t outer, name;
} StackLevel;

/** Stacks repeat their names and their outer levels many times over, so each is written once. */
typedef struct {
    Arena *arena;
    Json *json;
    DICT(const Name *) names;
    DICT(StackLevel) levels; ///< From level 1.
    DICT(size_t) numbers;    ///< Of the levels, by the address of a FoldedLevel.
} Writer;

static size_t name_number(Writer *writer, const Name *name) {
    return DICT_INDEX(writer->names, KEY_OF(name), name);
}

static size_t level_number(Writer *writer, const FoldedLevel *folded) {
    if (!folded) {
        return 0;
    }
    size_t index = DICT_INDEX(writer->numbers, KEY_OF(folded), 0);
    if (!writer->numbers.items[index]) {
        StackLevel level = {.outer = level_number(writer, folded->outer)};
        level.name = name_number(writer, folded->name);
        writer->numbers.items[index] = DICT_INDEX(writer->levels, KEY_OF(level), level) + 1;
    }
    return writer->numbers.items[index];
}

static void add_pair(Json *json, int64_t first, int64_t second) {
    json_array(json, NULL);
    json_int(json, NULL, first, true);
    json_int(json, NULL, second, true);
    json_end(json);
}

static void add_name(Json *json, const Name *name) {
    static const char *const KINDS[] = {[NAME_FRAME] = "frame",
                                        [NAME_MODULE] = "module",
                                        [NAME_KERNEL] = "kernel",
                                        [NAME_OTHER] = "other"};
    json_object(json, NULL);
    json_string(json, "name", name->full);
    json_string(json, "short_name", name->brief);
    json_string(json, "kind", KINDS[name->kind]);
    json_bool(json, "is_library", name->is_library);
    if (name->frame.path.len) {
        json_str(json, "file", frame_path_end(&name->frame, 1));
        json_str(json, "function", name->frame.function);
        json_int(json, "line", name->frame.line, true);
    } else if (name->frame.class.len) {
        json_str(json, "class", name->frame.class);
        json_str(json, "instance", name->frame.instance);
    }
    json_end(json);
}

/** Each is its innermost level and its time. */
static void add_stacks(Writer *writer, const char *key, FoldedStacks stacks) {
    json_array(writer->json, key);
    VEC_EACH (stack, stacks) {
        add_pair(writer->json, (int64_t)level_number(writer, stack->innermost), stack->ns);
    }
    json_end(writer->json);
}

/** Each bar is its start, its length, its name and its kind. */
static void add_lane(Writer *writer, const char *key, Bars lane) {
    Json *json = writer->json;
    json_array(json, key);
    VEC_EACH (bar, lane) {
        json_array(json, NULL);
        json_int(json, NULL, bar->start_ns, true);
        json_int(json, NULL, bar->ns, true);
        json_int(json, NULL, (int64_t)name_number(writer, bar->name), true);
        json_string(json, NULL, bar->kind);
        json_end(json);
    }
    json_end(json);
}

/** The words that go with each of the report's findings, or with their lack. */
static void add_finding_texts(Writer *writer, const Report *report) {
    Arena *arena = writer->arena;
    Json *json = writer->json;
    bool has_none = report->verdict.steps && !report->findings.count;
    json_string(json, "no_finding", has_none ? no_finding_in_words(report) : NULL);
    json_array(json, "findings");
    VEC_EACH (finding, report->findings) {
        const Verdict *verdict =
            finding->stage < STAGE_COUNT ? &report->verdicts[finding->stage] : &report->verdict;
        json_object(json, NULL);
        json_string(json, "share",
                    report->is_watch
                        ? format(arena, "%.0f%%", finding->share * 100)
                        : whole_percent(arena, finding->ns, verdict_mean_step_ns(verdict)));
        json_string(json, "details", finding_details(arena, finding));
        json_end(json);
    }
    json_end(json);
}

/** Adds what the page shows of one report beyond its public JSON, to an open object. */
static void add_view(Writer *writer, const Report *report, bool with_lanes) {
    Json *json = writer->json;
    const Verdict *verdict = &report->verdict;
    json_string(json, "stage", stage_name(verdict->stage));
    json_string(json, "verdict",
                verdict->steps ? verdict_in_words(writer->arena, report, verdict)
                               : totals_in_words(writer->arena, report));
    add_finding_texts(writer, report);
    json_array(json, "rates");
    VEC_EACH (row, report->rows[BY_CALL]) {
        json_string(json, NULL, rate_text(writer->arena, row->cost, row->ns));
    }
    json_end(json);
    json_object(json, "stacks");
    add_stacks(writer, "device", report->stacks[OF_DEVICE]);
    add_stacks(writer, "host", report->stacks[OF_HOST]);
    add_stacks(writer, "idle", report->stacks[OF_IDLE]);
    add_stacks(writer, "waits", report->stacks[OF_WAITS]);
    json_end(json);
    add_lane(writer, "host_lane", with_lanes ? report->host_lane : (Bars){0});
    add_lane(writer, "device_lane", with_lanes ? report->device_lane : (Bars){0});
}

static void add_stage(Writer *writer, Report report, bool is_main) {
    // It can be most of the file, and the report on the whole trace has it already.
    if (is_main) {
        report.rows[BY_SEQUENCE] = (Rows){0};
    }
    json_object(writer->json, NULL);
    json_object(writer->json, "report");
    report_json(writer->json, &report);
    json_end(writer->json);
    add_view(writer, &report, true);
    json_end(writer->json);
}

static void add_trace(Json *json, const Report *report) {
    AUTO_ARENA scratch = {0};
    Writer writer = {&scratch, json, .names.keys.arena = &scratch, .levels.keys.arena = &scratch,
                     .numbers.keys.arena = &scratch};
    json_object(json, NULL);
    json_string(json, "title", report_title(&scratch, report));
    json_array(json, "stages");
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        if (report->of_stage[stage] && report_has_stage(report, stage)) {
            add_stage(&writer, *report->of_stage[stage], stage == report->verdict.stage);
        }
    }
    json_end(json);
    json_object(json, "whole");
    add_view(&writer, report, report->stage != ALL_STAGES);
    json_end(json);
    json_array(json, "levels");
    VEC_EACH (level, writer.levels) {
        add_pair(json, (int64_t)level->outer, (int64_t)level->name);
    }
    json_end(json);
    json_array(json, "names");
    VEC_EACH (name, writer.names) {
        add_name(json, *name);
    }
    json_end(json);
    json_end(json);
}

static Str page_data(Arena *arena, const Reports *reports, size_t top) {
    Json *json = json_open_report(arena);
    reports_json(json, reports);
    json_object(json, "page");
    json_int(json, "top", (int64_t)top, true);
    // A page has only the findings of the process that it shows.
    const Report *first = reports->is_watch && reports->findings.count
                              ? reports->findings.items[0].report
                              : first_to_show(reports);
    json_int(json, "first", first - reports->traces.items, true);
    json_string(json, "note", reports->note);
    json_array(json, "traces");
    VEC_EACH (report, reports->traces) {
        add_trace(json, report);
    }
    return json_close(json);
}

static void add_builtin(Buffer *out, const char *tag, const char *name) {
    const BuiltinFile *file = builtin_file(name);
    assert(file);
    buffer_format(out, "<%s>\n%.*s</%s>\n", tag, STR_ARG(file->content), tag);
}

Str html_around(Arena *arena, Str data) {
    Buffer out = {.arena = arena};
    buffer_add(&out, str(HEAD));
    add_builtin(&out, "style", "report.css");
    buffer_add(&out, str("<body>\n<script type=\"application/json\">"));
    // Without a `<`, nothing can end the element or open a comment. It occurs only in strings.
    while (data.len) {
        buffer_add(&out, str_cut(&data, '<'));
        buffer_add(&out, str(data.len ? "\\u003c" : "</script>\n"));
    }
    for (size_t i = 0; i < COUNT_OF(SCRIPTS); i++) {
        add_builtin(&out, "script", SCRIPTS[i]);
    }
    buffer_add(&out, str("</html>\n"));
    return buffer_str(&out);
}

Str reports_as_html(Arena *arena, const Reports *reports, size_t top) {
    AUTO_ARENA scratch = {0};
    return html_around(arena, page_data(&scratch, reports, top));
}
