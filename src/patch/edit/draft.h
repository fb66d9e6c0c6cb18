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

/** Makes edits, which need not be sorted, if the statements they touch still parse. */
bool draft_edit(Draft *draft, ReceiptEntry *entry, const char *step, EditList edits, Error *error);

/** Runs a job and reports on each step, even after one has failed. True if none did. */
bool draft_run(Draft *draft, const Job *job, bool force, PatchResult *result);

/** As draft_run, but makes no edit. True if no step failed and none wanted an edit. */
bool draft_is_done(Draft *draft, const Job *job, PatchResult *result);

/** Whether the step can wrap a function. */
bool step_wraps(const Step *step);

/** Whether a function that the job wraps is wrapped by another version of the job's helper. */
bool draft_has_older_helper(Draft *draft, const Job *job);
