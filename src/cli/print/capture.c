#include "cli/print/capture.h"

#include "base/json_write.h"
#include "cli/print/terminal.h"

typedef VEC(const Status *) Statuses;

static void print_notes(Strings notes) {
    VEC_EACH (note, notes) {
        print_remark("note: %s", *note);
    }
}

static Json *open_report(Arena *arena, const Control *control, Strings notes, const Error *error) {
    Json *json = json_open_report(arena);
    json_bool(json, "ok", !error);
    json_string(json, "control", control->path);
    json_strings(json, "notes", notes);
    return json;
}

static void add_identity(Json *json, const Status *status) {
    json_string(json, "host", status->host);
    json_int(json, "pid", status->pid, true);
    json_int(json, "rank", status->rank, true);
}

static void add_trace(Json *json, const Trace *trace) {
    const Answer *answer = &trace->status.answer;
    json_object(json, NULL);
    json_string(json, "path", trace->path);
    json_bool(json, "raw", trace->raw);
    add_identity(json, &trace->status);
    json_int(json, "first_step", answer->first, answer->first != NO_NUMBER);
    json_int(json, "last_step", answer->last, answer->last != NO_NUMBER);
    json_int(json, "steps", answer->recorded, answer->recorded != NO_NUMBER);
    json_double(json, "pause_seconds", answer->pause);
    json_strings(json, "notes", answer->notes);
    if (trace->error) {
        json_error(json, "error", trace->error);
    }
    json_end(json);
}

static void print_summary(const Trace *trace) {
    const Answer *answer = &trace->status.answer;
    print_remark("%s: recorded %lld step%s, %lld to %lld; paused for %.2f s", trace->who,
                 (long long)answer->recorded, answer->recorded == 1 ? "" : "s",
                 (long long)answer->first, (long long)answer->last, answer->pause);
    VEC_EACH (note, answer->notes) {
        print_remark("note: %s: %s", trace->who, *note);
    }
}

void capture_print(const Invocation *invocation, const Control *control, const Capture *capture,
                   const Error *error) {
    bool as_json = option_format(invocation) == FORMAT_JSON;
    VEC_EACH (trace, capture->traces) {
        print_summary(trace);
        if (trace->error && trace->error != error) {
            print_error(trace->error);
        }
        if (trace->path && !as_json) {
            print_line("%s", trace->path);
        }
    }
    print_notes(capture->notes);
    if (error) {
        print_error(error);
    }
    if (as_json) {
        Json *json = open_report(invocation->arena, control, capture->notes, error);
        json_array(json, "traces");
        VEC_EACH (trace, capture->traces) {
            add_trace(json, trace);
        }
        json_print_report(json, error);
    }
}

static int compare_statuses(const void *a, const void *b) {
    return status_compare(*(const Status *const *)a, *(const Status *const *)b);
}

static void print_table(Arena *arena, Statuses statuses) {
    int width = (int)strlen("HOST");
    VEC_EACH (status, statuses) {
        int len = (int)strnlen((*status)->host, HOST_NAME_MAX);
        width = len > width ? len : width;
    }
    print_line("%-*s  %7s  %4s  %9s  %-5s  %s", width, "HOST", "PID", "RANK", "STEPS", "STATE",
               "FUNCTION");
    VEC_EACH (item, statuses) {
        const Status *status = *item;
        print_line("%-*.*s  %7lld  %4lld  %9lld  %-5s  %s", width, width, status->host,
                   (long long)status->pid, (long long)status->rank, (long long)status->steps,
                   status->idle ? "idle" : "busy", strings_join(arena, status->functions, ", "));
    }
}

static void add_process(Json *json, const Status *status) {
    json_object(json, NULL);
    add_identity(json, status);
    json_strings(json, "functions", status->functions);
    json_int(json, "steps", status->steps, true);
    json_bool(json, "idle", status->idle);
    json_string(json, "problem", status->problem);
    json_end(json);
}

void capture_print_list(const Invocation *invocation, const Control *control,
                        const Processes *processes, const Error *error) {
    Arena *arena = invocation->arena;
    Strings notes = processes_describe_damage(arena, processes, control);
    Statuses statuses = {0};
    VEC_EACH (process, processes->all) {
        if (!process_is_live(*process)) {
            continue;
        }
        const Status *status = &(*process)->status;
        VEC_PUSH(arena, statuses, status);
        if (status->problem) {
            VEC_PUSH(arena, notes,
                     format(arena, "%s cannot read the request: %s",
                            process_describe(arena, *process), status->problem));
        }
    }
    VEC_SORT(statuses, compare_statuses);
    if (!statuses.count && !error) {
        VEC_PUSH(arena, notes, format(arena, "no live process in %s", control->path));
    }
    if (option_format(invocation) == FORMAT_JSON) {
        Json *json = open_report(arena, control, notes, error);
        json_array(json, "processes");
        VEC_EACH (status, statuses) {
            add_process(json, *status);
        }
        json_print_report(json, error);
    } else if (statuses.count) {
        print_table(arena, statuses);
    }
    print_notes(notes);
    if (error) {
        print_error(error);
    }
}
