/** Which of a file's own classes the value of an expression may be an object of. */
#pragma once

#include "patch/python/callgraph.h"

/**
 * Finds the classes that are called on the way to the value at `spot`. What is made from an object,
 * such as `torch.compile(Model())` or `[Layer()]`, counts as that object.
 */
bool instances_find_classes(CallGraph *graph, Spot spot, StatementIds *classes, Error *error);
