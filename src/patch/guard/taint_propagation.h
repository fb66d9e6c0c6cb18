/** The fixed-point iteration that fills in a TaintAnalysis. */
#pragma once

#include "patch/guard/taint.h"

/** Stops at the fixed point, at the first collective that is affected, or if the program fails. */
void taint_propagate(TaintAnalysis *analysis);
