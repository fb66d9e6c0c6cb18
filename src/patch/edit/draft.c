/*
 * An operation only proposes edits. They are made here, a step at a time, and the statements that
 * they touch are parsed again; if one is not valid, the step is undone. So a draft holds valid code
 * between steps, and its receipt entries always say how that came from the original.
 *
 * The second half of the file rebuilds a draft, to replace the edits of an earlier run.
 */
#include "patch/edit/draft.h"

#include "base/builtin.h"
#include "base/text.h"
#include "patch/edit/diff.h"
#include "patch/python/mentions.h"

#include <assert.h>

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

/** Makes edits, which need not be sorted, if the statements they touch still parse. */
static bool draft_edit(Draft *draft, ReceiptEntry *entry, const char *step, EditList edits,
                       Error *error) {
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
            .is_builtin = job->recipe->builtin,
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

/** Whether a function that the job wraps is wrapped by another version of the job's helper. */
static bool draft_has_older_helper(Draft *draft, const Job *job) {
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

/*
 * Rebuilding. An earlier run's edits cannot simply be cut out, since later ones may depend on them:
 *
 *     original             f()
 *     entry 1, a=1         f(a=1)
 *     entry 2, b=2         f(a=1, b=2)     inserted `, b=2`, which is wrong without `a=1`
 *
 * So to change entry 1, the file is built again from its original, an entry at a time. `base` is
 * the text on which the old entry was made. An entry that is kept is:
 *
 *   - replayed as recorded, while the draft still equals `base`, unless its helper is outdated;
 *   - else run again by its recipe, if that is built in or in the plan;
 *   - else replayed on the same lines as before, which fails if one of them has changed.
 */

/** Moves edits of `from` to the same lines of `to`. False if one of those lines has changed. */
static bool move_edits(Arena *arena, EditList edits, Str from, Str to, EditList *moved) {
    AUTO_ARENA scratch = {0};
    LineMatch match = diff_match(&scratch, from, to);
    size_t line = 0; // Of `from`, on which the edit starts. It only grows, as the edits are sorted.
    VEC_EACH (edit, edits) {
        while (line + 1 < match.before.count &&
               match.before.items[line + 1].data <= from.data + edit->span.start) {
            line++;
        }
        // What was added after the last line is on no line, and goes to the end again.
        bool is_appended =
            edit->span.start >= from.len && str_ends(from, "\n") && str_ends(to, "\n");
        size_t start = to.len;
        if (!is_appended) {
            if (!match.before.count || match.partners[line] == NOT_FOUND) {
                return false;
            }
            size_t column = (size_t)(from.data + edit->span.start - match.before.items[line].data);
            start = (size_t)(match.after.items[match.partners[line]].data - to.data) + column;
        }
        Span span = {start, start + edit->span.end - edit->span.start};
        if (span.end > to.len || !str_equal(str_slice(to, span), str_slice(from, edit->span))) {
            return false;
        }
        edit_list_replace(arena, moved, span, edit->text);
    }
    return true;
}

/** Makes the entry's recorded edits, which were made on `base`, on the draft. */
static bool replay(Draft *draft, const ReceiptEntry *entry, Str base, Error *error) {
    AUTO_ARENA scratch = {0};
    ReceiptEntry copy = {
        .recipe = entry->recipe,
        .builtin = entry->builtin,
        .forced = entry->forced,
        .settings = entry->settings,
    };
    assert(entry->step_ids.count == entry->step_edits.count);
    for (size_t i = 0; i < entry->step_edits.count; i++) {
        EditList moved = {0};
        if (!move_edits(draft->arena, entry->step_edits.items[i], base, draft->document->text,
                        &moved)) {
            return FAIL(error, "", "its edits are on lines that change");
        }
        if (!draft_edit(draft, &copy, entry->step_ids.items[i], moved, error)) {
            return false;
        }
        base = edit_list_apply(&scratch, entry->step_edits.items[i], base);
    }
    VEC_PUSH(draft->arena, draft->entries, copy);
    return true;
}

/** The recipe that made the entry, or NULL if it is not at hand. */
static const Recipe *recipe_of(Arena *arena, const ReceiptEntry *entry, Plan plan) {
    VEC_EACH (job, plan) {
        if (same(job->recipe->name, entry->recipe) && job->recipe->builtin == entry->builtin) {
            return job->recipe;
        }
    }
    // A receipt must not make us read a file, whatever it calls built in.
    if (!entry->builtin || recipe_is_file(entry->recipe)) {
        return NULL;
    }
    // Another release may have had recipes that this one lacks.
    return recipe_load(arena, entry->recipe, IGNORE_ERROR);
}

static bool run_again(Draft *draft, const ReceiptEntry *entry, const Recipe *recipe, Error *error) {
    Job job;
    PatchResult result = {0};
    if (!job_build(draft->arena, recipe, entry->settings, &job, error)) {
        return false;
    }
    draft_run(draft, &job, entry->forced, &result);
    const StepReport *failed = patch_result_failed_step(&result);
    if (failed) {
        *error = failed->detail;
        return false;
    }
    return true;
}

static bool keep_entry(Draft *draft, const ReceiptEntry *entry, Str base, Plan plan,
                       bool is_outdated, Error *error) {
    bool as_recorded = !is_outdated && str_equal(base, draft->document->text);
    const Recipe *recipe = as_recorded ? NULL : recipe_of(draft->arena, entry, plan);
    bool kept;
    if (recipe) {
        kept = run_again(draft, entry, recipe, error);
    } else {
        kept = replay(draft, entry, base, error);
    }
    if (kept) {
        return true;
    }
    error_prefix(error, "cannot keep what the recipe %s did: ", entry->recipe);
    error_help(error, "%srevert the file and apply all recipes again",
               recipe ? "" : "give that recipe with --patch too, or ");
    return false;
}

static bool start_afresh(const Draft *old, Str original, Draft *fresh, Error *error) {
    *fresh = (Draft){.arena = old->arena,
                     .document = document_open(original, error),
                     .unprotected = old->unprotected};
    return fresh->document;
}

/** Makes the entry's recorded edits on `base`, of which `latest` holds one version at a time. */
static Str advance_base(Arena *latest, const ReceiptEntry *entry, Str base) {
    VEC_EACH (edits, entry->step_edits) {
        Arena next = {0};
        base = edit_list_apply(&next, *edits, base);
        arena_free(latest);
        *latest = next;
    }
    return base;
}

bool draft_rebuild(const Draft *old, Str original, Plan plan, const Job *job, bool force,
                   Draft *fresh, PatchResult *result) {
    AUTO_ARENA latest = {0};
    Str base = original;
    bool ok = start_afresh(old, original, fresh, &result->error);
    bool replaced = false;
    for (size_t i = 0; ok && i < old->entries.count; i++) {
        const ReceiptEntry *entry = &old->entries.items[i];
        if (!receipt_entry_has_identity(entry, job)) {
            ok = keep_entry(fresh, entry, base, plan, false, &result->error);
        } else if (!replaced) {
            ok = draft_run(fresh, job, force || entry->forced, result);
            replaced = true;
        }
        base = advance_base(&latest, entry, base);
    }
    return ok;
}

static bool added_wrapping(const ReceiptEntry *entry) {
    VEC_EACH (edits, entry->step_edits) {
        VEC_EACH (edit, *edits) {
            if (str_contains(edit->text, HELPER_PREFIX)) {
                return true;
            }
        }
    }
    return false;
}

ReceiptEntries draft_find_outdated(Draft *draft, Plan plan) {
    ReceiptEntries outdated = {0};
    VEC_EACH (entry, draft->entries) {
        const Recipe *recipe = added_wrapping(entry) ? recipe_of(draft->arena, entry, plan) : NULL;
        Job job;
        // An entry whose settings its recipe no longer takes stays as it is.
        if (recipe && job_build(draft->arena, recipe, entry->settings, &job, IGNORE_ERROR) &&
            draft_has_older_helper(draft, &job)) {
            VEC_PUSH(draft->arena, outdated, *entry);
        }
    }
    return outdated;
}

bool draft_upgrade_helpers(const Draft *old, Str original, Plan plan, ReceiptEntries outdated,
                           Draft *fresh, Error *error) {
    AUTO_ARENA latest = {0};
    Str base = original;
    bool ok = start_afresh(old, original, fresh, error);
    for (size_t i = 0; ok && i < old->entries.count; i++) {
        const ReceiptEntry *entry = &old->entries.items[i];
        ok = keep_entry(fresh, entry, base, plan, receipt_entries_contain(outdated, entry), error);
        base = advance_base(&latest, entry, base);
    }
    return ok;
}
