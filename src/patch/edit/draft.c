/*
 * An operation only proposes edits. They are made here, a step at a time, and the statements that
 * they touch are parsed again; if one is not valid, the step is undone. So a draft holds valid code
 * between steps, and its receipt entries always say how that came from the original.
 */
#include "patch/edit/draft.h"

#include "base/builtin.h"
#include "base/text.h"
#include "patch/python/mentions.h"

void draft_close(Draft *draft) {
    document_close(&draft->document);
}

/** The spans of `undo` are where the new texts are, once the edits are made. */
static bool edit_and_parse(Document *document, EditList edits, EditList undo, Error *error) {
    if (!document_edit(document, edits, error)) {
        return false;
    }
    VEC_EACH (edit, undo) {
        if (!document_parse_span(document, edit->span, error)) {
            return false;
        }
    }
    return true;
}

bool draft_edit(Draft *draft, ReceiptEntry *entry, const char *step, EditList edits, Error *error) {
    Document *document = draft->document;
    const Edit *overlap = edit_list_sort(&edits);
    if (overlap) {
        return FAIL_AT(error, document->text, overlap->span.start, "make the step match less",
                       "two of the step's edits overlap here");
    }
    AUTO_ARENA scratch = {0};
    EditList undo = edit_list_invert(&scratch, edits, document->text);
    edit_list_copy_texts(&scratch, undo);
    if (!edit_and_parse(document, edits, undo, error)) {
        error_prefix(error, "the result would not be valid: ");
        error_help(error, "check the recipe and its parameters; the line is shown as it would be");
        // This gives back a text that the document has held before, so it cannot fail.
        document_edit(document, undo, IGNORE_ERROR);
        return false;
    }
    receipt_entry_add_step(draft->arena, entry, step, edits, undo, document->text);
    return true;
}

static bool value_is_ascii(const Value *value) {
    VEC_EACH (item, value->items) {
        if (!value_is_ascii(item)) {
            return false;
        }
    }
    return !value->text || text_is_ascii(str(value->text));
}

/** A recipe's text is UTF-8, and would mean something else in a file that is not. */
static bool check_encoding(OpRun *run) {
    if (run->document->outline.encoding == ENCODING_UTF8 || value_is_ascii(run->arguments)) {
        return true;
    }
    VEC_EACH (edit, run->edits) {
        if (!text_is_ascii(edit->text)) {
            return REFUSE(run, edit->span.start, "use escapes such as \\u00e9",
                          "the new code is not ASCII, and this file is not UTF-8");
        }
    }
    return true;
}

/** Ends a step none of whose alternatives found a place, with the first hint that fits. */
static void explain_missing(const Step *step, OpRun *run, Strings causes) {
    Document *document = run->document;
    error_set(&run->detail, run->detail.help, "%s", strings_join(run->arena, causes, "; "));
    VEC_EACH (hint, step->hints) {
        const char *word = value_text(hint, "mentions");
        if (!word || document_mentions(document, (Span){0, document->text.len}, str(word)).count) {
            error_help(&run->detail, "%s", value_text(hint, "help"));
            break;
        }
    }
    run->status = step->optional ? STATUS_SKIPPED : STATUS_MISSING;
}

/** Runs the first alternative that finds a place. */
static void propose(Draft *draft, const Job *job, const Step *step, bool force, OpRun *run) {
    *run = (OpRun){.document = draft->document, .arena = draft->arena, .status = STATUS_SKIPPED};
    if (!step->enabled) {
        error_set(&run->detail, "", "turned off by a parameter");
        return;
    }
    Strings causes = {0};
    VEC_EACH (alternative, step->alternatives) {
        const char *within = alternative->within;
        *run = (OpRun){
            .document = draft->document,
            .arena = draft->arena,
            .arguments = alternative->arguments,
            .within = within,
            .recipe = job->recipe->name,
            .force = force,
            .vetting = draft->unprotected ? NULL : builtin_file("vetting.py")->content.data,
        };
        if (!alternative->operation->run(run) || !check_encoding(run)) {
            run->status = STATUS_REFUSED;
        }
        if (run->status != STATUS_MISSING) {
            return;
        }
        VEC_PUSH(draft->arena, causes,
                 format(draft->arena, "%s%s%s", run->detail.message, within ? " in " : "",
                        within ? within : ""));
    }
    explain_missing(step, run, causes);
}

static void report_step(const Job *job, const Step *step, const OpRun *run, PatchResult *result) {
    StepReport reported = {
        .recipe = job->recipe->name,
        .id = step->id,
        .status = run->status,
        .detail = run->detail,
    };
    if (run->sites > 1 && run->status != STATUS_REFUSED) {
        error_prefix(&reported.detail, "%zu places; the first: ", run->sites);
    }
    VEC_PUSH(run->arena, result->steps, reported);
    VEC_EACH (note, run->notes) {
        if (run->status != STATUS_REFUSED && !strings_contain(result->notes, str(*note))) {
            VEC_PUSH(run->arena, result->notes, *note);
        }
    }
}

bool draft_run(Draft *draft, const Job *job, bool force, PatchResult *result) {
    ReceiptEntry entry = receipt_entry_start(draft->arena, job, force);
    bool ok = true;
    VEC_EACH (step, job->steps) {
        OpRun run;
        propose(draft, job, step, force, &run);
        if (run.status == STATUS_APPLIED &&
            !draft_edit(draft, &entry, step->id, run.edits, &run.detail)) {
            run.status = STATUS_REFUSED;
        }
        report_step(job, step, &run, result);
        if (status_fails(run.status)) {
            ok = false;
        }
    }
    if (entry.step_edits.count) {
        VEC_PUSH(draft->arena, draft->entries, entry);
    }
    return ok;
}

bool draft_is_done(Draft *draft, const Job *job, PatchResult *result) {
    bool done = true;
    VEC_EACH (step, job->steps) {
        OpRun run;
        propose(draft, job, step, false, &run);
        report_step(job, step, &run, result);
        if (run.status != STATUS_ALREADY && run.status != STATUS_SKIPPED) {
            done = false;
        }
    }
    return done;
}

bool step_wraps(const Step *step) {
    VEC_EACH (alternative, step->alternatives) {
        if (step->enabled && alternative->operation == &WRAP_FUNCTION) {
            return true;
        }
    }
    return false;
}

bool draft_has_older_helper(Draft *draft, const Job *job) {
    VEC_EACH (step, job->steps) {
        OpRun run = {0};
        if (step_wraps(step)) {
            propose(draft, job, step, false, &run);
        }
        if (run.has_older_helper) {
            return true;
        }
    }
    return false;
}
