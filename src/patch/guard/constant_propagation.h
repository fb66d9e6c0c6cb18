/** The analysis that fills in an OffRun. */
#pragma once

#include "patch/guard/abstract_value.h"

/** Works out the off run from a finished influence analysis. */
OffRun off_run_find(const Influence *influence);
