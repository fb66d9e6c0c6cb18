/** What happens to verified results: they are checked against the disk, or written. */
#pragma once

#include "cli/run.h"

/** Sets where a target's result goes: `path`, which may be "-". */
bool deliver_set_output(Run *run, Target *target, const char *path);

/** Does what --dry-run, --check and the destination ask. */
Exit deliver(Run *run);
