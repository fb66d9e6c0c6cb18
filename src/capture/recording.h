/** Getting the servers to record: waiting until they are there, and then asking them. */
#pragma once

#include "capture/attempt.h"

/** Even after a failure, some members may be done, and have a result that is kept. */
bool recording_run(Recording *recording, Error *error);
