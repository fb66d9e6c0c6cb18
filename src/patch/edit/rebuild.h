/** Replacing the edits of an earlier run of a recipe, while keeping those of all others. */
#pragma once

#include "patch/edit/draft.h"

/** Whether the entry is by the job's recipe, with the same values for its `identity`. */
bool receipt_entry_has_identity(const ReceiptEntry *entry, const Job *job);

/** Whether the entry has the job's values for all parameters. */
bool receipt_entry_has_settings(const ReceiptEntry *entry, const Job *job);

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
bool draft_renew(const Draft *old, Str original, Plan plan, ReceiptEntries outdated, Draft *fresh,
                 Error *error);
