/** Text for people. Whatever came from a file is printed with its control characters escaped. */
#pragma once

#include "base/json_write.h"
#include "cli/options.h"

/** Reads --color and --quiet. */
void terminal_configure(const Invocation *invocation);

/** Makes a write to a closed pipe fail and not kill, so that work in hand is finished or undone. */
void terminal_defer_sigpipe(void);

/** Whether the reader of standard output has left before all was written, as `head` does. */
bool terminal_reader_has_left(void);

/** The columns of the terminal that the file descriptor leads to, or of $COLUMNS; else 0. */
size_t terminal_width(int fd);

/** Prints a line on standard output. */
PRINTF(1) void print_line(const char *pattern, ...);

/** Prints a line on standard error, unless --quiet was given. */
PRINTF(1) void print_remark(const char *pattern, ...);

/** Prints an error with its place, the line at fault and the way out. */
void print_error(const Error *error);

/** Prints an error that does not end the run. */
void print_warning(const Error *error);

/** Prints bytes on standard output as they are. */
void print_bytes(Str bytes);

/** Ends a report with `error`, unless that is NULL, and prints it on standard output. */
void json_print_report(Json *json, const Error *error);

/** Prints a unified diff on standard output. */
void print_diff(Str diff);

/** Shows how far the work is, a few times a second, if standard error is a terminal. */
PRINTF(1) void progress_show(const char *pattern, ...);

/** Wipes the progress line. */
void progress_end(void);
