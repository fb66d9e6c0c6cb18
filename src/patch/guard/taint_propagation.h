/** The fixed-point iteration that fills in a TaintAnalysis. */
#pragma once

#include "patch/guard/taint.h"

/** Stops at the fixed point, at the first collective that is affected, or if the program fails. */
void taint_propagate(TaintAnalysis *analysis);

/**
 * Afterwards: if a dependent `raise` gets out of the file, its callers may go on to any function of
 * it on some ranks only. This then notes the file's first collective.
 */
void taint_propagate_outside(TaintAnalysis *analysis);
