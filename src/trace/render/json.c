#include "trace/render/render.h"

static void add_number(Json *json, const char *key, int64_t number) {
    json_int(json, key, number, true);
}

static void add_name(Json *json, const char *key, const Name *name) {
    json_string(json, key, name ? name->full : NULL);
}

static void add_rows(Json *json, const Report *report, By by) {
    json_array(json, GROUPINGS[by].json_key);
    VEC_EACH (row, report->rows[by]) {
        json_object(json, NULL);
        add_name(json, "name", row->key.name);
        json_string(json, "short_name", row->key.name->brief);
        add_number(json, "count", row->count);
        add_number(json, "ns", row->ns);
        add_number(json, "lent_ns", row->lent_ns);
        if (grouping_has(by, ROW_CODE)) {
            add_name(json, "code", row->key.code);
            json_string(json, "short_code", row->key.code->brief);
            add_name(json, "module", row->key.module);
            add_name(json, "outer_module", row->key.outer_module);
        } else if (grouping_has(by, ROW_INSTANCES)) {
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
    for (By by = 0; by < BY_COUNT; by++) {
        if (GROUPINGS[by].json_key) {
            add_rows(json, report, by);
        }
    }
    add_steps(json, report);
    add_gaps(json, report);
    json_end(json);
}

void reports_json(Json *json, const Reports *reports) {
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
    json_end(json);
}
