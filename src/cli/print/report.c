#include "cli/print/report.h"

#include "base/sha256.h"
#include "cli/print/json.h"
#include "cli/print/terminal.h"
#include "fs/path.h"
#include "patch/diff.h"

static Str diff_of(Arena *arena, const Target *target) {
    const char *here = path_resolve(arena, NULL, ".", IGNORE_ERROR);
    const char *relative = here ? path_below(target->source, here) : NULL;
    const char *name = same(target->source, "-") ? "stdin" : path_name(target->source);
    return diff_unified(arena, relative ? relative : name, target->text, target->result.text);
}

static void summarize_step(Arena *arena, const Target *target, const StepReport *step) {
    const char *line = step->detail.line ? format(arena, ":%zu", step->detail.line) : "";
    bool named = !same(step->id, step->recipe), failed = status_fails(step->status);
    print_remark("%s%s: %s%s%s: %s%s%s", target->name, line, step->recipe, named ? "/" : "",
                 named ? step->id : "", status_name(step->status), failed ? "" : ": ",
                 failed ? "" : step->detail.message);
}

static void print_notes(Strings notes) {
    VEC_EACH (note, notes) {
        print_remark("note: %s", *note);
    }
}

static void print_errors(const Run *run) {
    bool printed = false, written = false;
    VEC_EACH (target, run->targets) {
        VEC_EACH (step, target->result.steps) {
            if (status_fails(step->status)) {
                Error error = step->detail;
                error_prefix(&error, "%s: ", step->recipe);
                error_in_file(&error, target->name);
                print_error(&error);
                printed = true;
            }
        }
        written |= target_was_written(target);
    }
    if (!printed) {
        print_error(&run->error);
    }
    if (run->targets.count && !written) {
        print_remark("nothing was written");
    }
}

static void add_step(Json *json, const StepReport *step) {
    json_object(json, NULL);
    json_string(json, "recipe", step->recipe);
    json_string(json, "id", step->id);
    json_string(json, "status", status_name(step->status));
    json_int(json, "line", (int64_t)step->detail.line, step->detail.line);
    json_string(json, "message", step->detail.message);
    if (status_fails(step->status)) {
        json_string(json, "help", step->detail.help);
    }
    json_end(json);
}

static void add_hash(Json *json, const char *key, Str bytes, bool known) {
    Sha256 hash = known ? sha256_of(bytes) : (Sha256){0};
    json_string(json, key, known ? hash.hex : NULL);
}

static void add_target(Json *json, const Run *run, const Target *target) {
    json_object(json, NULL);
    json_string(json, "source", target->source);
    json_string(json, "output", target->output);
    add_hash(json, "source_sha256", target->text, target->text.data);
    add_hash(json, "output_sha256", target->result.text, target->patched);
    json_bool(json, "written", target_was_written(target));
    json_array(json, "steps");
    VEC_EACH (step, target->result.steps) {
        add_step(json, step);
    }
    json_end(json);
    json_strings(json, "notes", target->result.notes);
    if (option_value(run->invocation, "dry-run")) {
        json_str(json, "diff", target->patched ? diff_of(run->arena, target) : str(""));
    }
    json_end(json);
}

static void print_json(const Run *run, bool failed) {
    Json *json = json_open_report(run->arena);
    bool changed = false;
    VEC_EACH (target, run->targets) {
        changed |= target->result.changed && (!failed || target_was_written(target));
    }
    json_bool(json, "changed", changed);
    json_array(json, "files");
    VEC_EACH (target, run->targets) {
        add_target(json, run, target);
    }
    json_end(json);
    if (option_value(run->invocation, "package")) {
        json_object(json, "package");
        json_string(json, "name", option_value(run->invocation, "package"));
        json_string(json, "version", run->version);
        json_string(json, "capture", run->capture);
        json_end(json);
    }
    json_string(json, "commit", run->commit);
    json_strings(json, "notes", run->notes);
    json_print_report(json, failed ? &run->error : NULL);
}

static void print_target(const Run *run, const Target *target) {
    if (option_value(run->invocation, "dry-run")) {
        print_diff(diff_of(run->arena, target));
    } else if (option_is(run->invocation, "format", "mounts")) {
        print_bytes(str(format(run->arena, "%s:%s:ro\n", target->output, target->installed)));
    } else if (!option_value(run->invocation, "check")) {
        print_bytes(same(target->output, "-") ? target->result.text
                                              : str(format(run->arena, "%s\n", target->output)));
    }
}

void report_print(const Run *run, Exit exit) {
    bool failed = exit == EXIT_FAILED || exit == EXIT_USAGE;
    const char *package = option_value(run->invocation, "package");
    if (package && (run->version || run->targets.count)) {
        print_remark("%s %s", package, run->version ? run->version : "(version unknown)");
    }
    VEC_EACH (target, run->targets) {
        VEC_EACH (step, target->result.steps) {
            summarize_step(run->arena, target, step);
        }
        print_notes(target->result.notes);
    }
    print_notes(run->notes);
    if (failed) {
        print_errors(run);
    } else if (run->capture) {
        print_remark("to capture: %s", run->capture);
    }
    if (option_is(run->invocation, "format", "json")) {
        print_json(run, failed);
    } else if (!failed) {
        VEC_EACH (target, run->targets) {
            print_target(run, target);
        }
    }
}
