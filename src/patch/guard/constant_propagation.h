/** The fixed-point iteration that fills in an AbstractState. */
#pragma once

#include "patch/guard/abstract_value.h"

/** Works out what the other ranks can run, from a finished taint analysis. */
AbstractState constants_propagate(const TaintAnalysis *analysis);
