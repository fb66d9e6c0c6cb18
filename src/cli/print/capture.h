/** What `capture` and `capture --list` print. `error` is NULL after a success. */
#pragma once

#include "capture/capture.h"
#include "cli/options.h"

/** Prints the paths or the report on standard output, and all else on standard error. */
void capture_print(const Invocation *invocation, const Control *control, const Capture *capture,
                   const Error *error);

/** Prints the live processes. */
void capture_print_list(const Invocation *invocation, const Control *control,
                        const Processes *processes, const Error *error);
