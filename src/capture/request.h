/** What `capture` asks of the servers, in request.json. */
#pragma once

#include "base/ranks.h"
#include "capture/control.h"
#include "capture/process.h"

/** Who is to record, and what. */
typedef struct {
    Ranks ranks;
    int64_t pid; ///< NO_NUMBER for any.
    int64_t steps;
    double seconds;
    int64_t megabytes;
    const char *stage; ///< NULL for any.
    bool stacks, shapes, memory, detach;
    /** How to start the framework so that it calls one of these step functions; or NULL. */
    const char *(*serving_advice)(Arena *arena, Strings functions);
} Wish;

/** The call from which a process may record. */
typedef struct {
    const char *process_id;
    int64_t call;
} Start;

typedef struct {
    const Wish *wish;
    char id[17];
    int64_t heartbeat;
    VEC(Start) starts;
    bool finish;
} Request;

/** A request with a new id. */
Request request_new(const Wish *wish);

/** Whether the wish is for this process. */
bool options_choose(const Wish *wish, const ProcessStatus *status);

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
Presence check_presence(const Processes *processes, const ControlFolder *control, const Wish *wish,
                        Error *error);
