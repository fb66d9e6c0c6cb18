/** What the commands that report on traces print while they work, and where the result goes. */
#pragma once

#include "cli/options.h"
#include "trace/analyse/reports.h"

/** Shows how much has been read, on a terminal. Several threads may call it at once. */
void show_reading_progress(size_t more_bytes);

/** Prints the warnings about one file on standard error. */
void print_file_warnings(const char *path, Strings warnings);

/** Prints each trace's warnings on standard error. */
void print_trace_warnings(const Reports *reports);

/** Prints `result`, or writes it to the file of --output, which must be none of `inputs`. */
bool deliver_result(const Invocation *invocation, Str result, Strings inputs, Error *error);
