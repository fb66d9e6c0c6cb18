/** The steps that one target goes through, and questions about it. Errors go to the run. */
#pragma once

#include "patch/run/run.h"

/** Sets where the target's result goes: `path`, which may be "-". */
bool target_set_output(Run *run, Target *target, const char *path);

/** Reads the target's source. */
bool target_read(Run *run, Target *target);

/** Patches or reverts the target, in memory. A failure is in its result. */
void target_transform(const Run *run, Target *target, Plan plan);

/** Whether the output is standard output, which the run leaves to its caller. */
bool target_is_printed(const Target *target);

/** Whether the output is a stream or a file other than the source. */
bool target_has_override(const Target *target);

/** Whether this run changed the output. */
bool target_was_written(const Target *target);
