/** Errors are values: a function that fails fills in its caller's Error and returns false. */
#pragma once

#include "base/str.h"

#include <limits.h>

typedef struct {
    char message[1024];  ///< The cause.
    char help[1024];     ///< The way out.
    char file[PATH_MAX]; ///< Empty if no one file is at fault.
    size_t line, column; ///< From 1; 0 if unknown.
    char excerpt[200];   ///< The line at fault, or the part of it around the column.
    size_t caret;        ///< The offset of the column in `excerpt`.
} Error;

/**
 * Pass this where no error is wanted. That is safe only if the caller acts on the failure itself,
 * or if the call cannot fail; never to carry on as if it had worked.
 */
#define IGNORE_ERROR (&(Error){0})

/** Starts a new error. The arguments may point into the old one. */
PRINTF(3) void error_set(Error *error, const char *help, const char *pattern, ...);

/** Puts formatted text before the message. */
PRINTF(2) void error_prefix(Error *error, const char *pattern, ...);

/** Replaces the way out. */
PRINTF(2) void error_help(Error *error, const char *pattern, ...);

/** Points the error at `offset` in `text`. */
void error_locate(Error *error, Str text, size_t offset);

/** Names the file at fault, unless one is named already. */
void error_in_file(Error *error, const char *path);

/** Starts an error for a system call on `path` that left `errno`; `action` reads "cannot ...". */
void error_from_errno(Error *error, const char *action, const char *path);

/** Makes the way out a likely spelling of `word` if there is one, else lists the `known`. */
void error_suggest(Error *error, const char *word, Strings known);

// These are false, for `return FAIL(...)`.
#define FAIL(error, help, ...) (error_set(error, help, __VA_ARGS__), false)
#define FAIL_AT(error, text, offset, help, ...)                                                    \
    (error_set(error, help, __VA_ARGS__), error_locate(error, text, offset), false)
#define FAIL_IN(error, path, help, ...)                                                            \
    (error_set(error, help, __VA_ARGS__), error_in_file(error, path), false)
#define FAIL_ERRNO(error, action, path) (error_from_errno(error, action, path), false)
