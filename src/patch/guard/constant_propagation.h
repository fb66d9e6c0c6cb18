/** The analysis that fills in an AbstractState. */
#pragma once

#include "patch/guard/abstract_value.h"

/** Works out the off run from a finished taint analysis. */
AbstractState constants_propagate(const TaintAnalysis *analysis);
