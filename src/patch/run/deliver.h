/** What happens to verified results: they are checked against the disk, or written. */
#pragma once

#include "patch/run/run.h"

/** Notes each source that would change, and each override that is absent or stale. */
Outcome deliver_check(Run *run);

/** Writes the results, and commits them if the options ask. */
bool deliver_write(Run *run);
