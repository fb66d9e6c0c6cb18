/** A file on its way to being patched: its latest version, and the entries that led there. */
#pragma once

#include "patch/edit/receipt.h"
#include "patch/edit/result.h"

typedef struct {
    Arena *arena;
    Document *document;
    ReceiptEntries entries;
    bool unprotected; ///< See PatchOptions.
} Draft;

/** Frees the draft's document. */
void draft_close(Draft *draft);
#define AUTO_DRAFT CLEANUP(draft_close) Draft

/** Runs a job and reports on each step, even after one has failed. True if none did. */
bool draft_run(Draft *draft, const Job *job, bool force, PatchResult *result);

/** As draft_run, but makes no edit. True if no step failed and none wanted an edit. */
bool draft_is_done(Draft *draft, const Job *job, PatchResult *result);

/** Whether the step can wrap a function. */
bool step_wraps(const Step *step);

/**
 * Builds `fresh` from `original` with the entries of `old` in their order, but with `job` in the
 * place of the entry that has its identity. Recipe files in `plan` can be run again if need be.
 */
bool draft_rebuild(const Draft *old, Str original, Plan plan, const Job *job, bool force,
                   Draft *fresh, PatchResult *result);

/** The entries that pasted a helper which their recipe, built in or in `plan`, has changed since.
 */
ReceiptEntries draft_find_outdated(Draft *draft, Plan plan);

/** Builds `fresh` from `original` with the entries of `old`, running the `outdated` ones again. */
bool draft_upgrade_helpers(const Draft *old, Str original, Plan plan, ReceiptEntries outdated,
                           Draft *fresh, Error *error);
