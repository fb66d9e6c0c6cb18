/** Gives a cause to the time in which the device waits for the host. */
#pragma once

#include "trace/analyse/account.h"

/** A time within one step for which a thread is to answer. */
typedef struct {
    Interval time;
    uint32_t step;
} Delay;

typedef VEC(Delay) Delays;

/** `by_thread` has each thread's delays, in order. Adds all of them to the steps and the charges.
 */
void account_add_delays(Account *account, const Delays *by_thread);
