/** What nvidia-smi says of a server's GPUs during a watch. The server itself never asks. */
#pragma once

#include "capture/member.h"
#include "capture/nvidia_smi.h"

/** The sums of one GPU's readings. */
typedef struct {
    const char *uuid, *name;
    int64_t index, max_mhz, megabytes_used; ///< The latest, or NO_NUMBER.
    int64_t readings;                       ///< How many readings gave its utilisation.
    int64_t busy_percent;
    int64_t throttled_readings, throttled_mhz; ///< Summed while it was busy and throttled.
    uint64_t reasons;                          ///< NVML's bits, from the same readings.
    bool tells_throttling;
} Gpu;

/** A process that has a context on a GPU. */
typedef struct {
    int64_t pid;
    const char *uuid;
} GpuUser;

/** The queries, in the order in which they are tried. */
typedef enum { QUERY_USERS, QUERY_GPUS, QUERY_GPUS_OF_OLD_DRIVER, QUERY_NOTHING } GpuQuery;

/** Set `arena` and leave the rest zero. */
typedef struct {
    Arena *arena;
    const char *why_unknown; ///< For the user, if a server on CUDA gets no facts; else NULL.

    // Only for gpus.c.
    SmiRun run;
    GpuQuery query;
    double next_run_at;
    VEC(GpuUser) users;
    VEC(Gpu) all;
} Gpus;

/**
 * Starts a query or takes its answer, and never waits. When there is news, it sets `devices` to
 * the JSON for the request, or to NULL if nothing is known of these members' GPUs.
 */
void gpus_update(Gpus *gpus, Members members, const char **devices);

/** Ends any query that is running. */
void gpus_stop(Gpus *gpus);
