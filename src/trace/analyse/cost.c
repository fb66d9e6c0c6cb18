#include "trace/analyse/cost.h"

#include "trace/model/kernel_name.h"

const char *category_name(Category category) {
    static const char *const NAMES[] = {"gemm",        "attention", "moe",  "communication", "norm",
                                        "elementwise", "sampling",  "copy", "other"};
    return NAMES[category];
}

Category categorize(Categorizer *categorizer, NameId kernel, StackId stack) {
    (void)stack;
    return kernel_is_collective(trace_name(categorizer->trace, kernel)) ? CATEGORY_COMMUNICATION
                                                                        : CATEGORY_OTHER;
}

Cost operator_cost(const Trace *trace, const Operator *op) {
    (void)trace;
    (void)op;
    return (Cost){UNKNOWN, UNKNOWN};
}
