/** What `capture` asks of the servers, in request.json. */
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
    VEC(Start) starts;
    bool finish;
} Request;

/** A request with a new id. */
Request request_new(const CaptureOptions *options);

/** Whether --ranks and --pid choose this process. */
bool options_choose(const CaptureOptions *options, const ProcessStatus *status);

/** Puts the request in place, with the next beat. */
bool request_publish(Request *request, const ControlFolder *control, Error *error);

/** Deletes the request. Should that fail, it lapses by itself, as its beat stands still. */
void request_withdraw(const ControlFolder *control);

typedef enum {
    PRESENCE_ALL,
    PRESENCE_UNKNOWN,      ///< No process has made a call, and the first may tell the ranks.
    PRESENCE_MAYBE_ABSENT, ///< Some have made none, or have not said so yet.
    PRESENCE_ABSENT,
} Presence;

/** The ranks of `wanted` that are not `present`, which is normalized. */
Ranks ranks_without(Arena *arena, Ranks wanted, Ranks present);

/** Unless all are there, the error says who is absent and who is there. */
Presence check_presence(const Processes *processes, const ControlFolder *control,
                        const CaptureOptions *options, Error *error);
