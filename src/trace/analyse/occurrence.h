/** Where a finding can be seen: in which step, and with which stack. Only the page shows that. */
#pragma once

#include "trace/analyse/account.h"
#include "trace/analyse/groupings.h"

typedef struct {
    uint32_t step;            ///< The typical one, unless little of the finding is in that.
    const FoldedLevel *stack; ///< Or NULL.
    Numbers work_starts;      ///< When each of its kernels starts, from the start of that step.
} Occurrence;

/** What a fix would take off one device event. */
typedef struct {
    const DeviceEvent *event;
    int64_t ns;
} Saving;

/** An event is in it at most once. */
typedef VEC(Saving) Savings;

/** Of a finding about the device's work. */
const Occurrence *occurrence_of_work(const Account *account, Namer *namer, Stage stage,
                                     Savings savings);

/** Of a finding that has time of this cause: that of `code`, or with NULL that of any function. */
const Occurrence *occurrence_of_cause(const Account *account, Namer *namer, Stage stage,
                                      Cause cause, const Name *code);
