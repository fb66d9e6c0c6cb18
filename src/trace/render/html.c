#include "trace/render/html.h"

#include "base/builtin.h"

#include <assert.h>

// The policy keeps the page off the network, whatever a trace's names hold.
static const char HEAD[] =
    "<!DOCTYPE html>\n"
    "<html lang=\"en\">\n"
    "<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<title>patch-executor</title>\n";

static const char *const SCRIPTS[] = {"libraries.js", "widgets.js",  "table.js", "stacks.js",
                                      "flame.js",     "timeline.js", "run.js",   "findings.js",
                                      "tables.js",    "report.js",   "diff.js",  "main.js"};

Html html_open(Arena *scratch) {
    return (Html){scratch, json_open_report(scratch), .names.keys.arena = scratch,
                  .levels.keys.arena = scratch, .numbers.keys.arena = scratch};
}

static size_t name_number(Html *html, const Name *name) {
    return DICT_INDEX(html->names, KEY_OF(name), name);
}

static size_t level_number(Html *html, const FoldedLevel *folded) {
    if (!folded) {
        return 0;
    }
    size_t index = DICT_INDEX(html->numbers, KEY_OF(folded), 0);
    if (!html->numbers.items[index]) {
        StackLevel level = {.outer = level_number(html, folded->outer)};
        level.name = name_number(html, folded->name);
        html->numbers.items[index] = DICT_INDEX(html->levels, KEY_OF(level), level) + 1;
    }
    return html->numbers.items[index];
}

static void describe_name(Json *json, const Name *name) {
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

void html_add_name(Html *html, const char *key, const Name *name) {
    json_int(html->json, key, name ? (int64_t)name_number(html, name) : 0, name);
}

void html_add_stack(Html *html, const char *key, const FoldedLevel *stack) {
    json_int(html->json, key, (int64_t)level_number(html, stack), true);
}

void html_add_stacks(Html *html, const char *key, FoldedStacks stacks) {
    json_array(html->json, key);
    VEC_EACH (stack, stacks) {
        json_array(html->json, NULL);
        html_add_stack(html, NULL, stack->innermost);
        json_int(html->json, NULL, stack->ns, true);
        json_end(html->json);
    }
    json_end(html->json);
}

void html_add_row_stacks(Html *html, const char *key, const Row *row) {
    json_array(html->json, key);
    json_int(html->json, NULL, row ? row->stack_count : 0, true);
    json_int(html->json, NULL, !row ? 0 : row->instances ? row->inclusive_ns : row->ns, true);
    html_add_stacks(html, NULL, row ? row->stacks : (FoldedStacks){0});
    json_end(html->json);
}

static Str close_data(Html *html) {
    Json *json = html->json;
    json_array(json, "levels");
    VEC_EACH (level, html->levels) {
        json_array(json, NULL);
        json_int(json, NULL, (int64_t)level->outer, true);
        json_int(json, NULL, (int64_t)level->name, true);
        json_end(json);
    }
    json_end(json);
    json_array(json, "names");
    VEC_EACH (name, html->names) {
        describe_name(json, *name);
    }
    return json_close(json);
}

static void add_builtin(Buffer *out, const char *tag, const char *name) {
    const BuiltinFile *file = builtin_file(name);
    assert(file);
    buffer_format(out, "<%s>\n%.*s</%s>\n", tag, STR_ARG(file->content), tag);
}

static void add_as_text(Buffer *out, Str text) {
    for (const char *byte = text.data; byte < text.data + text.len; byte++) {
        buffer_add(out, *byte == '<' ? str("&lt;") : *byte == '&' ? str("&amp;") : (Str){byte, 1});
    }
}

Str html_close(Arena *arena, Html *html, const Page *plain) {
    Buffer out = {.arena = arena};
    buffer_add(&out, str(HEAD));
    add_builtin(&out, "style", "report.css");
    // The scripts remove this. A mail program may drop them, and still not show a <noscript>.
    buffer_add(&out,
               str("<body>\n<main id=\"plain\">\n<p class=\"warning\">With scripts on, this page "
                   "also has stacks, graphs and more tables.</p>\n<pre>"));
    add_as_text(&out, page_as_text(plain));
    buffer_add(&out, str("</pre>\n</main>\n<script type=\"application/json\">"));
    // Without a `<`, nothing can end the element or open a comment. It occurs only in strings.
    for (Str data = close_data(html); data.len;) {
        buffer_add(&out, str_cut(&data, '<'));
        buffer_add(&out, str(data.len ? "\\u003c" : "</script>\n"));
    }
    for (size_t i = 0; i < COUNT_OF(SCRIPTS); i++) {
        add_builtin(&out, "script", SCRIPTS[i]);
    }
    buffer_add(&out, str("</html>\n"));
    return buffer_str(&out);
}
