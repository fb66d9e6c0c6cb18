/*
 * Applying a plan:
 *
 *   1. Cut off the receipt, if it is valid. Its entries say which edits are ours.
 *   2. If the plan wraps functions, bring the helpers that earlier runs pasted up to date.
 *   3. Run each job. One that has an entry from an earlier run replaces that entry's edits.
 *   4. Verify: run all jobs once more, which must find nothing to do. That catches steps that undo
 *      each other, and makes applying twice the same as applying once.
 *   5. Append the receipt for all entries, old and new.
 */
#include "patch/edit/patch.h"

#include "base/text.h"
#include "patch/edit/draft.h"

static Document *open_source(Str source, Error *error) {
    Str content = source;
    str_take(&content, UTF8_BOM);
    if (!str_trim(content).len) {
        error_set(error, "check the step that made this file", "the file is empty");
        return NULL;
    }
    return document_open(source, error);
}

static bool require_known_format(const Receipt *receipt, Str source, Error *error) {
    return receipt->state != RECEIPT_NEWER ||
           FAIL_AT(error, source, receipt->offset, "upgrade patch-executor",
                   "this receipt is in a format that this release does not know");
}

static const ReceiptEntry *find_earlier_entry(const Draft *draft, const Job *job) {
    VEC_EACH (entry, draft->entries) {
        if (receipt_entry_has_identity(entry, job)) {
            return entry;
        }
    }
    return NULL;
}

static bool run_job(Draft *draft, Str original, Plan plan, const Job *job, bool force,
                    PatchResult *result) {
    const ReceiptEntry *earlier = find_earlier_entry(draft, job);
    if (!earlier) {
        return draft_run(draft, job, force, result);
    }
    size_t steps_before = result->steps.count;
    size_t notes_before = result->notes.count;
    if (receipt_entry_has_settings(earlier, job) && draft_is_done(draft, job, result)) {
        return true;
    }
    // Drop the reports of that dry run: the job is reported as it runs in the rebuilt draft.
    result->steps.count = steps_before;
    result->notes.count = notes_before;
    AUTO_DRAFT fresh = {0};
    if (!draft_rebuild(draft, original, plan, job, force, &fresh, result)) {
        return false;
    }
    if (str_equal(fresh.document->text, draft->document->text)) {
        // Other parameters gave the same code, or a later entry overrode it: the code decides.
        result->steps.count = steps_before;
        return draft_run(draft, job, force, result);
    }
    VEC_PUSH(draft->arena, result->notes,
             format(draft->arena, "this replaces the earlier edits of %s", job->recipe->name));
    Draft old = *draft;
    *draft = fresh;
    fresh = old; // To be closed on return.
    // A later entry may have overridden it, and what is asked for now wins. The job has been
    // reported already, and should it fail here, verification will say so.
    draft_run(draft, job, force, &(PatchResult){0});
    return true;
}

/** Checks that a second run would change nothing. */
static bool verify(Draft *draft, Plan plan, Error *error) {
    PatchResult again = {0};
    VEC_EACH (job, plan) {
        draft_is_done(draft, job, &again);
    }
    VEC_EACH (step, again.steps) {
        if (step->status != STATUS_ALREADY && step->status != STATUS_SKIPPED) {
            *error = step->detail;
            error_prefix(error,
                         "%s: a second run would not leave step %s alone (%s): ", step->recipe,
                         step->id, status_name(step->status));
            error_help(error,
                       "look for steps that undo each other, or one that cannot tell when it "
                       "is done");
            return false;
        }
    }
    return true;
}

static bool plan_wraps(Plan plan) {
    VEC_EACH (job, plan) {
        VEC_EACH (step, job->steps) {
            if (step_wraps(step)) {
                return true;
            }
        }
    }
    return false;
}

static bool upgrade_helpers(Draft *draft, Str original, Plan plan, ReceiptEntries outdated,
                            PatchResult *result) {
    AUTO_DRAFT fresh = {0};
    if (!draft_upgrade_helpers(draft, original, plan, outdated, &fresh, &result->error)) {
        return false;
    }
    VEC_EACH (entry, outdated) {
        const char *note =
            format(draft->arena, "this replaces the older helper of %s", entry->recipe);
        if (!strings_contain(result->notes, str(note))) {
            VEC_PUSH(draft->arena, result->notes, note);
        }
    }
    Draft old = *draft;
    *draft = fresh;
    fresh = old; // To be closed on return.
    return true;
}

/** A helper upgraded before its job ran looks `already` done, but must be reported as applied.
 */
static void report_upgrade(const Job *job, ReceiptEntries upgraded, StepReport *report) {
    bool was_upgraded = false;
    VEC_EACH (entry, upgraded) {
        was_upgraded |= receipt_entry_has_identity(entry, job);
    }
    VEC_EACH (step, job->steps) {
        if (was_upgraded && same(step->id, report->id) && step_wraps(step) &&
            report->status == STATUS_ALREADY) {
            report->status = STATUS_APPLIED;
            error_prefix(&report->detail, "replaced the older helper: ");
        }
    }
}

static bool run_plan(Draft *draft, Str original, Plan plan, bool force, PatchResult *result) {
    ReceiptEntries outdated = {0};
    if (plan_wraps(plan)) {
        outdated = draft_find_outdated(draft, plan);
    }
    if (outdated.count && !upgrade_helpers(draft, original, plan, outdated, result)) {
        return false;
    }
    bool ok = true;
    for (size_t i = 0; i < plan.count; i++) {
        size_t reported = result->steps.count;
        // Go on after a failure, so that the report has every step.
        if (!run_job(draft, original, plan, &plan.items[i], force, result)) {
            ok = false;
        }
        for (; reported < result->steps.count; reported++) {
            result->steps.items[reported].job = i;
            report_upgrade(&plan.items[i], outdated, &result->steps.items[reported]);
        }
    }
    const StepReport *failed = patch_result_failed_step(result);
    if (failed) {
        result->error = failed->detail;
        error_prefix(&result->error, "%s: ", failed->recipe);
        return false;
    }
    return ok;
}

static bool take_result(const Draft *draft, Str original, bool no_receipt, PatchResult *result) {
    Str body = draft->document->text;
    Str receipt = str("");
    if (draft->entries.count && !no_receipt) {
        receipt = receipt_write(draft->arena, draft->entries, original, body);
    }
    size_t steps = 0;
    VEC_EACH (entry, draft->entries) {
        steps += entry->step_edits.count;
    }
    // Either would make a file that we could not read again.
    if (body.len + receipt.len > LARGEST_SOURCE || (receipt.len && steps > MOST_RECEIPT_STEPS)) {
        return FAIL(&result->error, "make fewer edits, or use --no-receipt on the original file",
                    "the result would have more than %d MiB, or its receipt more than %d steps",
                    LARGEST_SOURCE >> 20, MOST_RECEIPT_STEPS);
    }
    result->text = document_release_text(draft->document, draft->arena, receipt);
    result->body = (Str){result->text.data, body.len};
    return true;
}

static bool cut_receipt(Draft *draft, const Receipt *receipt, Error *error) {
    EditList cut = {0};
    edit_list_replace(draft->arena, &cut, (Span){receipt->body.len, draft->document->text.len},
                      str(""));
    return document_edit(draft->document, cut, error);
}

bool patch_apply(Arena *arena, Str source, Plan plan, PatchOptions options, PatchResult *result) {
    *result = (PatchResult){.text = source, .body = source};
    Error *error = &result->error;
    AUTO_DRAFT draft = {
        .arena = arena, .document = open_source(source, error), .unprotected = options.unprotected};
    if (!draft.document) {
        return false;
    }
    if (options.strict && !document_parse_span(draft.document, (Span){0, source.len}, error)) {
        return false;
    }
    Receipt receipt = receipt_read(arena, draft.document);
    if (receipt.state == RECEIPT_VALID) {
        draft.entries = receipt.entries;
        if (!cut_receipt(&draft, &receipt, error)) {
            return false;
        }
    }
    if (!require_known_format(&receipt, source, error) ||
        !run_plan(&draft, receipt.original, plan, options.force, result)) {
        return false;
    }
    result->changed = !str_equal(draft.document->text, receipt.body);
    if (receipt.state == RECEIPT_STALE) {
        VEC_PUSH(arena, result->notes,
                 "the file was edited after its receipt was written, so the edits that it lists "
                 "can no longer be reverted or replaced");
    }
    if (!result->changed) {
        return true;
    }
    if (options.no_receipt && receipt.state == RECEIPT_VALID && draft.entries.count) {
        return FAIL_AT(
            error, source, receipt.offset,
            "leave --no-receipt out, or revert the file and apply all its recipes with "
            "--no-receipt",
            "--no-receipt would drop this receipt, which is the way back to the original");
    }
    if (!verify(&draft, plan, error)) {
        return false;
    }
    return take_result(&draft, receipt.original, options.no_receipt, result);
}

bool patch_revert(Arena *arena, Str source, PatchResult *result) {
    *result = (PatchResult){.text = source};
    AUTO_DOCUMENT *document = open_source(source, &result->error);
    if (!document) {
        return false;
    }
    Receipt receipt = receipt_read(arena, document);
    if (receipt.state == RECEIPT_STALE) {
        return FAIL_AT(
            &result->error, source, receipt.offset,
            "undo the later edit (a change of line endings counts), or reinstall the package",
            "the file was edited after this receipt was written");
    }
    if (receipt.state == RECEIPT_NONE) {
        VEC_PUSH(arena, result->notes, "the file has no receipt, so there is nothing to revert");
    }
    VEC_EACH (entry, receipt.entries) {
        VEC_EACH (id, entry->step_ids) {
            StepReport step = {
                .recipe = entry->recipe,
                .id = *id,
                .status = STATUS_APPLIED,
                .detail.message = "reverted",
            };
            VEC_PUSH(arena, result->steps, step);
        }
    }
    result->text = receipt.original;
    result->changed = receipt.state == RECEIPT_VALID;
    return require_known_format(&receipt, source, &result->error);
}
