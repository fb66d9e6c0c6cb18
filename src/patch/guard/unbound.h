/** Whether a place still has a value when it is read, now that some of its stores may not run. */
#pragma once

#include "patch/guard/off_run.h"

/** Whether the live read of a followed place may find nothing there in the off run. */
bool read_may_be_unbound(OffRun *run, Spot read, const Place *place);
