/** The interface of an operation: it reads a document and proposes edits, and does nothing else. */
#pragma once

#include "base/value.h"
#include "patch/python/document.h"

/** Where a step has several sites, it ends with the highest of their statuses. */
typedef enum {
    STATUS_MISSING,
    STATUS_SKIPPED,
    STATUS_ALREADY,
    STATUS_APPLIED,
    STATUS_REFUSED,
} Status;

/** One run of an operation. The caller fills in the first group, and zeroes the rest. */
typedef struct {
    Document *document;
    Arena *arena;           ///< For the edits and the notes.
    const Value *arguments; ///< Checked against `fields`, with parameters filled in.
    const char *within;     ///< The def or class to stay in; NULL for the whole file.
    const char *recipe;
    bool is_builtin; ///< Whether that recipe is built in.
    bool force;
    /** The text of vetting.py, which shields a module from its wrappers; NULL to go without. */
    const char *vetting;

    Status status;
    Error detail; ///< On the first site with that status. An error only if the step failed.
    size_t sites; ///< How many have it.
    EditList edits;
    Strings notes;
    bool has_older_helper; ///< The function is wrapped, by another version of the step's helper.
} OpRun;

typedef struct {
    const char *name;
    const char *help;
    const Field *fields;
    /** Checks what `fields` cannot express, before any file is read. May be NULL. */
    bool (*check)(const Value *arguments, Error *error);
    /** Reports each site. Returns false, with `detail` set, to refuse. */
    bool (*run)(OpRun *run);
} Operation;

extern const Operation ENSURE_KEYWORD, ENSURE_CONDITION, ENSURE_IMPORT, INSERT, WRAP_FUNCTION,
    REPLACE;

/** All operations, then NULL. */
extern const Operation *const OPERATIONS[];

/** The word for a status in reports. */
const char *status_name(Status status);

/** Whether a step with this status fails the run. */
bool status_fails(Status status);

/** For `check`: fails unless exactly one of two keys is there. */
bool op_require_one_of(const Value *arguments, const char *a, const char *b, Error *error);

/** Reports one site that is not refused. */
PRINTF(4) void op_site(OpRun *run, Status status, size_t offset, const char *pattern, ...);

/** Adds a note, unless it is there already or there are many. */
PRINTF(2) void op_note(OpRun *run, const char *pattern, ...);

/** Proposes to insert `text`, which must outlive the run. */
void op_insert(OpRun *run, size_t offset, const char *text);

/** For `return REFUSE(...)`. */
#define REFUSE(run, offset, help, ...)                                                             \
    FAIL_AT(&(run)->detail, (run)->document->text, offset, help, __VA_ARGS__)

/** For `return MISSING(...)`, when there is no site. */
#define MISSING(run, help, ...) (error_set(&(run)->detail, help, __VA_ARGS__), true)

/** Refuses at `offset` with the error that is in `detail`, unless that has a place already. */
bool op_refuse_at(OpRun *run, size_t offset);
