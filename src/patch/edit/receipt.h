/** The comment lines that end a patched file, from which its original can be rebuilt. */
#pragma once

#include "patch/python/document.h"
#include "patch/recipe/plan.h"

typedef struct {
    char hex[65];
} Sha256;

/** SHA-256, as `sha256sum` prints it. */
Sha256 sha256_of(Str bytes);

enum { MOST_RECEIPT_STEPS = 512 };

/** What one job did to the file. */
typedef struct {
    const char *recipe;
    bool builtin; ///< The recipe is no file, so any later run can load it.
    bool forced;
    Settings settings;
    VEC(EditList) step_edits; ///< One for each step, made on the result of the one before.
    Strings step_ids;         ///< One for each step.
    Strings lines;            ///< The steps and edits as the receipt shows them.
} ReceiptEntry;

typedef VEC(ReceiptEntry) ReceiptEntries;

typedef enum {
    RECEIPT_NONE,
    RECEIPT_VALID,
    RECEIPT_STALE, ///< The file or the receipt was edited since.
    RECEIPT_NEWER, ///< In a format that this release does not know.
} ReceiptState;

typedef struct {
    ReceiptState state;
    size_t offset; ///< Where it starts, unless there is none.
    /** Without a valid receipt these are both the whole file, and there are no entries. */
    Str body, original;
    ReceiptEntries entries;
    ReceiptEntries listed; ///< Those that could be read, even if the receipt is stale.
    Sha256 undone_hash;    ///< Of what undoing the edits gave; empty if they could not be undone.
} Receipt;

/** The offset of the document's receipt, or NOT_FOUND. */
size_t receipt_find(const Document *document);

/**
 * Whether `text` has a receipt, valid or not; quick where it has none. A text that cannot be read
 * as Python counts as having one if a line starts like one.
 */
bool receipt_is_in(Str text);

/** Reads the receipt, and checks it by undoing its edits. */
Receipt receipt_read(Arena *arena, const Document *document);

/** Starts the entry of a job. */
ReceiptEntry receipt_entry_start(Arena *arena, const Job *job, bool forced);

/** Whether the entry is by the job's recipe, with the same values for its `identity`. */
bool receipt_entry_has_identity(const ReceiptEntry *entry, const Job *job);

/** Whether the entry has the job's values for all parameters. */
bool receipt_entry_has_settings(const ReceiptEntry *entry, const Job *job);

/** Whether `entries` holds a copy of `entry`. */
bool receipt_entries_contain(ReceiptEntries entries, const ReceiptEntry *entry);

/** Records sorted edits, whose texts must live in `arena`, that gave `after`; and their inverse. */
void receipt_entry_add_step(Arena *arena, ReceiptEntry *entry, const char *id, EditList edits,
                            EditList inverse, Str after);

/** The text to append to `body`, which the entries make from `original`. */
Str receipt_write(Arena *arena, ReceiptEntries entries, Str original, Str body);
