#include "trace/render/render.h"
#include "trace/render/sentences.h"

static void add_number(Json *json, const char *key, int64_t number) {
    json_int(json, key, number, true);
}

static void add_if_known(Json *json, const char *key, int64_t number) {
    json_int(json, key, number, number != UNKNOWN);
}

static void add_name(Json *json, const char *key, const Name *name) {
    json_string(json, key, name ? name->full : NULL);
}

static void add_call_fields(Json *json, const Row *row) {
    add_name(json, "call_site", row->key.call_site);
    json_int(json, "line", row->key.line, row->key.line != 0);
    add_name(json, "source", row->key.source);
    add_name(json, "operator", row->key.op);
    json_bool(json, "is_compiled", row->key.is_compiled);
    json_bool(json, "is_fused", row->key.line_kind == LINE_FUSED);
    json_string(json, "category", category_name(row->category));
    json_raw(json, "shapes", row->key.shapes ? row->key.shapes->full : NULL);
    json_raw(json, "grid", row->key.grid ? row->key.grid->full : NULL);
    json_int(json, "flops", row->cost.flops, row->cost.flops != UNKNOWN);
    json_int(json, "bytes", row->cost.bytes, row->cost.bytes != UNKNOWN);
}

static void add_row(Json *json, const Row *row, By by) {
    json_object(json, NULL);
    add_name(json, "name", row->key.name);
    json_string(json, "short_name", row->key.name->brief);
    add_number(json, "count", row->count);
    add_number(json, "ns", row->ns);
    add_number(json, "lent_ns", row->lent_ns);
    if (grouping_has(by, ROW_MODULE)) {
        add_name(json, "code", row->key.code);
        json_string(json, "short_code", row->key.code->brief);
        add_name(json, "module", row->key.module);
        add_name(json, "outer_module", row->key.outer_module);
    }
    if (grouping_has(by, ROW_CALL_SITE)) {
        add_call_fields(json, row);
    }
    if (grouping_has(by, ROW_RUNTIME_CALL)) {
        add_name(json, "call", row->key.op);
    }
    if (grouping_has(by, ROW_INSTANCES)) {
        add_number(json, "inclusive_ns", row->inclusive_ns);
        add_number(json, "instances", row->instances);
        add_number(json, "least_ns", row->least_ns);
        add_number(json, "median_ns", row->median_ns);
        add_number(json, "most_ns", row->most_ns);
        json_string(json, "costliest", row->costliest);
    }
    json_end(json);
}

static void add_rows(Json *json, const Report *report, By by) {
    json_array(json, GROUPINGS[by].json_key);
    VEC_EACH (row, report->rows[by]) {
        add_row(json, row, by);
    }
    json_end(json);
}

static void add_account(Json *json, const int64_t *ns, bool with_zeros) {
    json_object(json, "account");
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
        if (ns[cause] || with_zeros) {
            add_number(json, cause_name(cause), ns[cause]);
        }
    }
    json_end(json);
}

static void add_finding_fields(Json *json, const Finding *finding) {
    AUTO_ARENA scratch = {0};
    json_string(json, "kind", finding_kind_name(finding->kind));
    json_string(json, "stage", stage_name(finding->stage));
    add_number(json, "ns", finding->ns);
    add_name(json, "code", finding->code);
    json_int(json, "line", finding->line, finding->line != 0);
    if (finding->share > 0) {
        json_double(json, "percent", finding->share * 100);
    }
    json_string(json, "summary", finding->summary);
    json_string(json, "message",
                format(&scratch, "%s. %s", finding->summary, finding_details(&scratch, finding)));
    json_string(json, "evidence", finding->evidence);
    json_string(json, "advice", finding->advice);
    add_number(json, "count", finding->count);
    json_bool(json, "may_save_less", finding->may_save_less);
    add_account(json, finding->claims, false);
    json_object(json, "figures");
    for (size_t i = 0; i < MOST_FIGURES && finding->figures[i].key; i++) {
        add_number(json, finding->figures[i].key, finding->figures[i].value);
    }
    json_end(json);
}

static void add_findings(Json *json, const Report *report) {
    json_array(json, "findings");
    VEC_EACH (finding, report->findings) {
        json_object(json, NULL);
        add_finding_fields(json, finding);
        json_end(json);
    }
    json_end(json);
    json_array(json, "notes");
    VEC_EACH (note, report->notes) {
        json_string(json, NULL, note->text);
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
            const Verdict *verdict = &report->verdicts[stage];
            json_int(json, "median_wall_ns", verdict->wall_ns, verdict->steps);
            json_int(json, "p99_wall_ns", verdict->p99_wall_ns, verdict->steps);
            json_int(json, "max_wall_ns", verdict->max_wall_ns, verdict->steps);
            add_account(json, row->ns, true);
            json_int(json, "unrecorded_wall_ns", verdict->unrecorded_ns, verdict->unrecorded_ns);
            json_string(json, "bound", bound_name(verdict->bound));
            json_int(json, "read_bytes", verdict->read_bytes, verdict->read_bytes);
            json_int(json, "floor_ns", verdict->floor_ns, verdict->floor_ns);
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
        add_number(json, "stall_ns", step->stall_ns);
        add_if_known(json, "requests", step->requests);
        add_if_known(json, "tokens", step->batch.tokens);
        add_if_known(json, "context_tokens", step->batch.context_tokens);
        add_if_known(json, "preempted", step->batch.preempted);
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

void report_json(Json *json, const Report *report) {
    json_string(json, "path", report->path);
    json_int(json, "rank", report->rank, report->rank != UNKNOWN);
    json_int(json, "pid", report->pid, report->pid != UNKNOWN);
    json_string(json, "role", report->is_watch ? process_role_name(report->role) : NULL);
    add_if_known(json, "gpu_busy_percent", report->is_watch ? report->gpu_busy_percent : UNKNOWN);
    json_string(json, "device_name", report->device_name);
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
    add_number(json, "exposed_collective_ns", report->exposed_ns);
    int64_t account[CAUSE_COUNT] = {0};
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
        account[cause] = report->verdict.stage == WHOLE_TRACE ? report->verdict.ns[cause] : 0;
        for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
            account[cause] += report->stages[stage].ns[cause];
        }
    }
    add_account(json, account, true);
    add_stages(json, report);
    add_findings(json, report);
    for (By by = 0; by < BY_COUNT; by++) {
        if (GROUPINGS[by].json_key) {
            add_rows(json, report, by);
        }
    }
    add_steps(json, report);
    add_gaps(json, report);
}

void reports_json(Json *json, const Reports *reports) {
    if (reports->straggler == NOT_FOUND) {
        json_string(json, "straggler", NULL);
    } else {
        const Report *straggler = &reports->traces.items[reports->straggler];
        json_object(json, "straggler");
        json_string(json, "path", straggler->path);
        json_int(json, "rank", straggler->rank, straggler->rank != UNKNOWN);
        if (straggler->pid != UNKNOWN) {
            add_number(json, "pid", straggler->pid);
        }
        json_end(json);
    }
    json_array(json, "findings");
    VEC_EACH (top, reports->findings) {
        json_object(json, NULL);
        json_string(json, "path", top->report->path);
        add_finding_fields(json, top->finding);
        json_end(json);
    }
    json_end(json);
    json_array(json, "traces");
    VEC_EACH (report, reports->traces) {
        json_object(json, NULL);
        report_json(json, report);
        json_end(json);
    }
    json_end(json);
}
