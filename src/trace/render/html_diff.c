// The data of a diff's page: for each stage, its totals and several tables of changes.
#include "trace/render/html.h"

enum { ROWS_WITHOUT_SCRIPTS = 20 };

static void add_change(Html *html, const Change *change) {
    json_int(html->json, "before_ns", amount_step_ns(change->before), true);
    json_int(html->json, "after_ns", amount_step_ns(change->after), true);
    json_double(html->json, "percent", change_percent(change));
    json_string(html->json, "growth", growth_text(html->arena, change));
}

static void add_table(Html *html, By by, Changes changes) {
    Json *json = html->json;
    json_object(json, NULL);
    json_string(json, "by", by == BY_CODE_IN_LAYER ? "code-in-layer" : GROUPINGS[by].word);
    json_array(json, "rows");
    VEC_EACH (change, changes) {
        const Row *row = change_row(change);
        json_object(json, NULL);
        html_add_name(html, "name", change->name);
        html_add_name(html, "module", row->key.module);
        html_add_name(html, "outer_module", row->key.outer_module);
        json_string(json, "category", by == BY_KERNEL ? category_name(row->category) : NULL);
        add_change(html, change);
        json_double(json, "before_count", amount_step_count(change->before));
        json_double(json, "after_count", amount_step_count(change->after));
        html_add_row_stacks(html, "before", change->before_row);
        html_add_row_stacks(html, "after", change->after_row);
        json_end(json);
    }
    json_end(json);
    json_end(json);
}

static void add_stage(Html *html, const TraceDiff *diff, const StageDiff *stage) {
    Json *json = html->json;
    json_object(json, NULL);
    json_string(json, "title", stage_name(stage->stage));
    json_string(json, "heading", diff_stage_in_words(html->arena, stage));
    json_array(json, "totals");
    DiffTotals totals = diff_totals(html->arena, diff, stage);
    VEC_EACH (total, totals) {
        json_object(json, NULL);
        json_string(json, "title", total->title);
        json_string(json, "remark", total->remark);
        add_change(html, total->change);
        json_end(json);
    }
    json_end(json);
    json_array(json, "tables");
    bool is_asked_for = !diff->summary;
    if (is_asked_for) {
        add_table(html, diff->by, stage->rows);
    }
    for (size_t i = 0; i < COUNT_OF(PAGE_GROUPINGS); i++) {
        if (!is_asked_for || PAGE_GROUPINGS[i] != diff->by) {
            add_table(html, PAGE_GROUPINGS[i], stage->tables[PAGE_GROUPINGS[i]]);
        }
    }
    json_end(json);
    json_end(json);
}

Str diff_as_html(Arena *arena, const TraceDiff *diff, size_t top, Strings excesses) {
    AUTO_ARENA scratch = {0};
    Html html = html_open(&scratch);
    json_string(html.json, "before", diff->before);
    json_string(html.json, "after", diff->after);
    json_string(html.json, "summary", diff->summary);
    json_int(html.json, "first", (int64_t)diff->main_stage, true);
    json_bool(html.json, "has_device", diff->has_device);
    json_bool(html.json, "has_several_traces", diff->has_several_traces);
    json_int(html.json, "top", (int64_t)top, true);
    json_strings(html.json, "warnings", diff->warnings);
    json_strings(html.json, "excesses", excesses);
    json_array(html.json, "stages");
    VEC_EACH (stage, diff->stages) {
        add_stage(&html, diff, stage);
    }
    json_end(html.json);
    Page plain = {.arena = &scratch};
    page_heading(&plain, "Before: %s. After: %s.", diff->before, diff->after);
    VEC_EACH (warning, diff->warnings) {
        page_paragraph(&plain, "Warning: %s.", *warning);
    }
    VEC_EACH (excess, excesses) {
        page_paragraph(&plain, "%s.", *excess);
    }
    add_diff(&plain, diff, top < ROWS_WITHOUT_SCRIPTS ? top : ROWS_WITHOUT_SCRIPTS);
    return html_close(arena, &html, &plain);
}
