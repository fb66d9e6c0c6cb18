/** Time, for deadlines and polling. */
#pragma once

#include <time.h>

/** Seconds on a clock that never jumps. */
static inline double clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/** Sleeps for less than a second. A signal ends it early. */
static inline void clock_sleep_ms(long milliseconds) {
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}
