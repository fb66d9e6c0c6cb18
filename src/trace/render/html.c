// The report as one HTML file. web/report.js draws it, from the public JSON and the parsed stacks.
#include "base/builtin.h"
#include "trace/render/render.h"

#include <assert.h>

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
        json_str(json, "path", name->frame.path);
        json_str(json, "function", name->frame.function);
        json_int(json, "line", name->frame.line, true);
    } else if (name->kind == NAME_MODULE) {
        json_str(json, "class", name->frame.class);
        json_str(json, "instance", name->frame.instance);
    }
    json_end(json);
}

/** Stacks repeat their names many times over, so they hold places in one list of names. */
static void add_stacks(Json *json, Arena *arena, const Report *report) {
    Map places = {.arena = arena};
    VEC(const Name *) names = {0};
    json_array(json, "stacks");
    VEC_EACH (stack, report->stacks[OF_DEVICE]) {
        json_object(json, NULL);
        json_int(json, "ns", stack->ns, true);
        json_array(json, "levels");
        VEC_EACH (level, stack->levels) {
            if (stack->is_lent && level == stack->levels.items) {
                continue; // As a root of its own, the remark would part a graph from its step.
            }
            size_t place = map_add(&places, KEY_OF(*level));
            if (place == names.count) {
                VEC_PUSH(arena, names, *level);
            }
            json_int(json, NULL, (int64_t)place, true);
        }
        json_end(json);
        json_end(json);
    }
    json_end(json);
    json_array(json, "names");
    VEC_EACH (name, names) {
        add_name(json, *name);
    }
    json_end(json);
}

static Str page_data(Arena *arena, const Reports *reports, size_t top) {
    Json *json = json_open_report(arena);
    reports_json(json, reports);
    json_object(json, "page");
    json_int(json, "top", (int64_t)top, true);
    json_int(json, "first", first_to_show(reports) - reports->traces.items, true);
    json_string(json, "note", reports->note);
    json_array(json, "traces");
    VEC_EACH (report, reports->traces) {
        json_object(json, NULL);
        json_array(json, "notes");
        VEC_EACH (note, report->notes) {
            json_string(json, NULL, note->text);
        }
        json_end(json);
        add_stacks(json, arena, report);
        json_end(json);
    }
    return json_close(json);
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
    add_builtin(&out, "script", "libraries.js");
    add_builtin(&out, "script", "report.js");
    buffer_add(&out, str("</html>\n"));
    return buffer_str(&out);
}

Str reports_as_html(Arena *arena, const Reports *reports, size_t top) {
    AUTO_ARENA scratch = {0};
    return html_around(arena, page_data(&scratch, reports, top));
}
