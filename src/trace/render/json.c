#include "base/json_write.h"
#include "trace/render/formats.h"
#include "trace/render/tables.h"

static void add_number(Json *json, const char *key, int64_t number) {
    json_int(json, key, number, true);
}

static void add_rows(Json *json, const char *key, const Report *report, View view) {
    Rows rows = view_rows(report, view);
    json_array(json, key);
    VEC_EACH (row, rows) {
        json_object(json, NULL);
        json_string(json, "name", row->name);
        json_string(json, "short_name", row->short_name);
        add_number(json, "count", row->count);
        add_number(json, "ns", row->ns);
        add_number(json, "lent_ns", row->lent_ns);
        if (view == VIEW_SITE) {
            json_string(json, "code", row->code);
            json_string(json, "short_code", row->short_code);
            json_string(json, "module", row->module);
            json_string(json, "outer_module", row->outer_module);
        } else if (view == VIEW_LAYER) {
            add_number(json, "inclusive_ns", row->inclusive_ns);
            add_number(json, "instances", row->instances);
            add_number(json, "least_ns", row->least_ns);
            add_number(json, "median_ns", row->median_ns);
            add_number(json, "most_ns", row->most_ns);
            json_string(json, "costliest", row->costliest);
        }
        json_end(json);
    }
    json_end(json);
}

static void add_stages(Json *json, const Report *report) {
    json_array(json, "stages");
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        const StageRow *row = &report->stages[stage];
        if (row->steps) {
            json_object(json, NULL);
            json_string(json, "stage", stage_name(stage));
            add_number(json, "steps", row->steps);
            add_number(json, "wall_ns", row->wall_ns);
            add_number(json, "device_ns", row->device_ns);
            add_number(json, "busy_ns", row->busy_ns);
            add_number(json, "idle_ns", row->idle_ns);
            json_end(json);
        }
    }
    json_end(json);
}

static void add_steps(Json *json, const Report *report) {
    json_array(json, "steps");
    VEC_EACH (step, report->steps) {
        json_object(json, NULL);
        json_string(json, "label", step->label);
        json_string(json, "stage", stage_name(step->stage));
        add_number(json, "start_ns", step->start_ns);
        add_number(json, "wall_ns", step->wall_ns);
        add_number(json, "device_ns", step->device_ns);
        add_number(json, "busy_ns", step->busy_ns);
        json_end(json);
    }
    json_end(json);
}

static void add_gaps(Json *json, const Report *report) {
    json_array(json, "gaps");
    VEC_EACH (gap, report->gaps) {
        json_object(json, NULL);
        add_number(json, "ns", gap->ns);
        json_string(json, "before", gap->before);
        json_string(json, "doing", gap->doing);
        json_end(json);
    }
    json_end(json);
}

static void add_trace(Json *json, const Report *report) {
    json_object(json, NULL);
    json_string(json, "path", report->path);
    json_int(json, "rank", report->rank, report->rank != UNKNOWN);
    json_strings(json, "warnings", report->warnings);
    json_bool(json, "has_device", report->has_device);
    json_bool(json, "has_frames", report->has_frames);
    add_number(json, "devices", report->devices);
    add_number(json, "device_ns", report->device_ns);
    add_number(json, "busy_ns", report->busy_ns);
    add_number(json, "idle_ns", report->idle_ns);
    add_number(json, "graph_ns", report->graph_ns);
    add_number(json, "lent_ns", report->lent_ns);
    add_number(json, "unattributed_ns", report->unattributed_ns);
    add_number(json, "collective_ns", report->collective_ns);
    add_stages(json, report);
    add_rows(json, "sites", report, VIEW_SITE);
    add_rows(json, "kernels", report, VIEW_KERNEL);
    add_rows(json, "frames", report, VIEW_FRAME);
    add_rows(json, "ops", report, VIEW_OP);
    add_rows(json, "layers", report, VIEW_LAYER);
    add_steps(json, report);
    add_gaps(json, report);
    json_end(json);
}

Str reports_as_json(Arena *arena, const Reports *reports) {
    Json *json = json_open_report(arena);
    if (reports->straggler == NOT_FOUND) {
        json_string(json, "straggler", NULL);
    } else {
        const Report *straggler = &reports->traces.items[reports->straggler];
        json_object(json, "straggler");
        json_string(json, "path", straggler->path);
        json_int(json, "rank", straggler->rank, straggler->rank != UNKNOWN);
        json_end(json);
    }
    json_array(json, "traces");
    VEC_EACH (report, reports->traces) {
        add_trace(json, report);
    }
    return json_close(json);
}
