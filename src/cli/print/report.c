#include "cli/print/report.h"

#include "base/json_write.h"
#include "cli/print/terminal.h"
#include "fs/path.h"
#include "patch/edit/diff.h"
#include "patch/edit/receipt.h"
#include "patch/run/run.h"

/** A lone source has its path from the working folder if it is below that; else its last part. */
static const char *name_in_diff(Arena *arena, const Target *target) {
    if (target->diff_name) {
        return target->diff_name;
    }
    if (same(target->source, "-")) {
        return "stdin";
    }
    const char *here = path_resolve(arena, NULL, ".", IGNORE_ERROR);
    const char *relative = here ? path_below(target->source, here) : NULL;
    return relative ? relative : path_name(target->source);
}

static Str diff_of(Arena *arena, const Target *target, ReportOptions options) {
    const char *name = name_in_diff(arena, target);
    if (options.folds_helpers) {
        return diff_folded(arena, name, target->text, target->result.text);
    }
    return diff_unified(arena, name, target->text, target->result.text);
}

/** Where the paths in a package's diffs start; NULL if there are none. */
static const char *diff_folder(const Run *run) {
    if (!run->options.package || !run->targets.count) {
        return NULL;
    }
    return path_folder(run->arena, install_real_folder(run->arena, &run->install));
}

static void print_diff_folder(const Run *run, ReportOptions options) {
    bool has_link = false;
    VEC_EACH (target, run->targets) {
        has_link |= path_is_link(target->name);
    }
    print_remark("the %sdiff applies in %s, with `patch -p1%s`",
                 options.folds_helpers ? "unfolded " : "", diff_folder(run),
                 has_link ? " --follow-symlinks" : "");
}

static void print_notes(Strings notes) {
    VEC_EACH (note, notes) {
        print_remark("note: %s", *note);
    }
}

/** Whether the target's result has reached its destination, or will when the report is printed. */
static bool is_delivered(const Run *run, const Target *target, bool failed) {
    if (target_is_printed(target)) {
        return !failed && run->options.delivery == DELIVERY_WRITE;
    }
    return target->write_outcome != WRITE_NOT_DONE;
}

/** What became of the step. An edit that was only made in memory must not be called applied. */
static const char *describe_step(const Run *run, const StepReport *step, bool delivered) {
    if (status_fails(step->status)) {
        return status_name(step->status); // Its error is printed in full further down.
    }
    if (step->status != STATUS_APPLIED || delivered) {
        return format(run->arena, "%s: %s", status_name(step->status), step->detail.message);
    }
    if (run->options.reverting) {
        return "would revert";
    }
    return format(run->arena, "would apply: %s", step->detail.message);
}

static void summarize_target(const Run *run, const Target *target, bool failed) {
    bool delivered = is_delivered(run, target, failed);
    VEC_EACH (step, target->result.steps) {
        const char *line = step->detail.line ? format(run->arena, ":%zu", step->detail.line) : "";
        const char *name = step->recipe;
        if (!same(step->id, step->recipe)) {
            name = format(run->arena, "%s/%s", step->recipe, step->id);
        }
        print_remark("%s%s: %s: %s", target->name, line, name, describe_step(run, step, delivered));
    }
    print_notes(target->result.notes);
    if (target->write_outcome == WRITE_UP_TO_DATE && target_has_override(target)) {
        print_remark("%s is up to date, so it was not written", target->output);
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
        if (target_was_written(target)) {
            written = true;
        }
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

static void add_target(Json *json, const Run *run, const Target *target, ReportOptions options) {
    json_object(json, NULL);
    json_string(json, "source", target->source);
    json_string(json, "output", target->output);
    add_hash(json, "source_sha256", target->text, target->text.data);
    add_hash(json, "output_sha256", target->result.text, target->has_result);
    json_bool(json, "written", target_was_written(target));
    json_array(json, "steps");
    VEC_EACH (step, target->result.steps) {
        add_step(json, step);
    }
    json_end(json);
    json_strings(json, "notes", target->result.notes);
    if (options.with_diffs) {
        json_str(json, "diff", target->has_result ? diff_of(run->arena, target, options) : str(""));
    }
    json_end(json);
}

static void print_json(const Run *run, bool failed, ReportOptions options) {
    Json *json = json_open_report(run->arena);
    bool changed = false;
    VEC_EACH (target, run->targets) {
        if (target->result.changed && (!failed || target_was_written(target))) {
            changed = true;
        }
    }
    json_bool(json, "changed", changed);
    json_array(json, "files");
    VEC_EACH (target, run->targets) {
        add_target(json, run, target, options);
    }
    json_end(json);
    if (run->options.package) {
        json_object(json, "package");
        json_string(json, "name", run->options.package);
        json_string(json, "version", run->install.version);
        json_string(json, "capture", run->capture_advice);
        if (options.with_diffs) {
            json_string(json, "diff_folder", diff_folder(run));
        }
        json_end(json);
    }
    json_string(json, "commit", run->commit_id);
    json_strings(json, "notes", run->notes);
    json_print_report(json, failed ? &run->error : NULL);
}

static void print_target(const Run *run, const Target *target, ReportOptions options) {
    if (options.with_diffs) {
        print_diff(diff_of(run->arena, target, options));
    } else if (options.format == FORMAT_MOUNTS) {
        print_bytes(str(format(run->arena, "%s:%s:ro\n", target->output, target->installed)));
    } else if (target_is_printed(target)) {
        print_bytes(target->result.text);
    } else if (run->options.delivery == DELIVERY_WRITE) {
        print_bytes(str(format(run->arena, "%s\n", target->output)));
    }
}

void report_print(const Run *run, Outcome outcome, ReportOptions options) {
    bool failed = outcome == OUTCOME_FAILED || outcome == OUTCOME_BAD_OPTIONS;
    const char *package = run->options.package;
    if (package && (run->install.version || run->targets.count)) {
        print_remark("%s %s", package,
                     run->install.version ? run->install.version : "(version unknown)");
    }
    VEC_EACH (target, run->targets) {
        summarize_target(run, target, failed);
    }
    print_notes(run->notes);
    if (options.with_diffs && !failed && diff_folder(run)) {
        print_diff_folder(run, options);
    }
    if (failed) {
        print_errors(run);
    } else if (run->capture_advice) {
        print_remark("to capture: %s", run->capture_advice);
    }
    if (options.format == FORMAT_JSON) {
        print_json(run, failed, options);
    } else if (!failed) {
        VEC_EACH (target, run->targets) {
            print_target(run, target, options);
        }
    }
}
