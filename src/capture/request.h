/** What `capture` asks of the servers, in request.json, and whether those it asks are there. */
#pragma once

#include "capture/control.h"
#include "capture/process.h"

/** The call from which a process may record. */
typedef struct {
    const char *process_id;
    int64_t call;
} Start;

typedef struct {
    const CaptureOptions *options;
    char id[17];
    int64_t heartbeat;
    double timing; ///< Seconds for which to time steps, if longer than a process would by itself.
    VEC(Start) starts;
    bool finish;
    const char
        *devices; ///< JSON on the GPUs, which the servers copy into a watch's traces; or NULL.
} Request;

/** A request with a new id. */
Request request_new(const CaptureOptions *options);

/** Whether --ranks and --pid choose this process. Without --pid, a capture takes only workers. */
bool options_choose(const CaptureOptions *options, const ProcessStatus *status);

/** Puts the request in place, with the next heartbeat. */
bool request_publish(Request *request, const ControlFolder *control, Error *error);

/** Deletes the request. Should that fail, it lapses by itself, as its heartbeat stops. */
void request_withdraw(const ControlFolder *control);

/** Whether each chosen rank has a live process. One may learn its rank only at its first call. */
typedef enum {
    PRESENCE_ALL,
    PRESENCE_UNKNOWN,      ///< Not so far, but no process has made a call.
    PRESENCE_MAYBE_ABSENT, ///< Not so far, but some processes have reported no call.
    PRESENCE_ABSENT,
} Presence;

/** The ranks of `wanted` that are not `present`, which is normalized. */
Ranks ranks_without(Arena *arena, Ranks wanted, Ranks present);

/** Unless all are there, the error says who is absent and who is there. */
Presence check_presence(const Processes *processes, const ControlFolder *control,
                        const CaptureOptions *options, Error *error);
