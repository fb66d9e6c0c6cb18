/** The processes that have a folder in the control folder, and whether they live. */
#pragma once

#include "base/map.h"
#include "base/str.h"
#include "capture/control.h"
#include "capture/options.h"

/** The longest that a process takes to see a change and to show it in its status. */
#define STATUS_DELAY_SECONDS 1.5

/** The only version of the helper that this program talks to. The helper's request.py has it too.
 */
enum { HELPER_VERSION = 3 };

/** In the order in which a process goes through them, which the progress line relies on. */
typedef enum {
    STATE_SILENT,  ///< There is no answer.
    STATE_TIMING,  ///< It times steps without the profiler.
    STATE_READY,   ///< It holds back its next call until the request gives it a start.
    STATE_WAITING, ///< It has its start, and no fitting step has come yet.
    STATE_PAUSED,  ///< It has written part of its trace, and waits for more steps.
    STATE_STARTING,
    STATE_RECORDING,
    STATE_WRITING,
    STATE_DONE,
    STATE_FAILED,
} AnswerState;

/** A process's answer to a request. Its texts are "" where the status has none. */
typedef struct {
    const char *id;
    AnswerState state;
    int64_t next;                  ///< The number of its next call, when it saw the request.
    int64_t first, last, recorded; ///< The steps in the trace, and their count.
    double pause;                  ///< Seconds for which stopping and exporting stalled the server.
    const char *file;
    bool raw;
    bool attached; ///< CUPTI stays attached to the process.
    Strings notes;
    const char *waits_for; ///< What keeps a recording from stopping, though it is due to.
    const char *cause, *message;
} Answer;

/** What a process says of itself in status.json. */
typedef struct {
    const char *host, *boot;
    const char *role; ///< `worker`, `scheduler` or `frontend`. It lasts beyond the next refresh.
    int64_t pid, rank, steps;
    int64_t world;  ///< The number of ranks, or NO_NUMBER.
    int64_t helper; ///< The version of its pasted code.
    Strings functions;
    bool idle;
    const char *problem; ///< Why it cannot read the request; else NULL.
    Answer answer;
} ProcessStatus;

/** How long a live process may take to write its trace, during which it can say nothing. */
enum { LONGEST_WRITING_SECONDS = 1800 };

/** The longest that a process takes to register again after its lock or folder is deleted. */
enum { REGISTERING_MS = 300 };

/** How it is known that a process is no longer there. */
typedef enum {
    GONE_DIED,         ///< Its lock is free.
    GONE_SILENT,       ///< Its lock tells nothing, and its status is old.
    GONE_UNREGISTERED, ///< Its folder is gone, or it has made another. It may well be running.
} GoneReason;

typedef struct {
    const char *folder; ///< `process-ID`
    const char *id;
    bool alive;
    GoneReason gone_reason; ///< If it is not alive.
    pid_t local_pid; ///< As this program sees it; 0 if it is on another machine, or out of sight.
    bool lacks_lock; ///< The file is gone, as after a cleaner of /tmp.
    bool has_status; ///< It has had a status that could be read; `status` is the latest such.
    const char *status_error; ///< Why the status cannot be read at present; else NULL.
    ProcessStatus status;     ///< Its texts last until the next refresh.
    Arena status_arena;
} Process;

/** Set `arena` and leave the rest zero. */
typedef struct {
    Arena *arena;
    VEC(Process *) all; ///< In the order found. One that has died stays.
    Map folders;        ///< Numbers them as `all` does.
} Processes;

/** Finds new processes, and reads each one's lock and status again. */
bool processes_refresh(Processes *processes, const ControlFolder *control, Error *error);

/** The first refresh. It gives a process that lacks its lock or status a moment to write them. */
bool processes_find(Processes *processes, const ControlFolder *control, Error *error);

/** Frees the statuses. */
void processes_free(Processes *processes);
#define AUTO_PROCESSES CLEANUP(processes_free) Processes

/** Whether the process is alive, and has a status. */
bool process_is_live(const Process *process);

/** A warning for each process that may be alive, but has never had a status that could be read. */
Strings processes_describe_unreadable(Arena *arena, const Processes *processes,
                                      const ControlFolder *control);

/** Fails unless the process has the helper of this version. */
bool process_check_version(const Process *process, Error *error);

/** Only a worker runs the model, and so only its rank is one of the job's. */
bool status_is_worker(const ProcessStatus *status);

/** Orders by role, with the workers first, and then by rank, host and pid. */
int status_compare(const ProcessStatus *a, const ProcessStatus *b);

/** Such as "rank 1 (pid 412 on node-3)", or "the scheduler (pid 398 on node-3)". */
const char *process_describe(Arena *arena, const Process *process);

/**
 * Opens `given`, else the folder in PATCH_EXECUTOR_CONTROL, else this user's default folder. If
 * root's own has no live process, root gets the default folder of the one user who has some.
 */
bool control_locate(Arena *arena, const char *given, ControlFolder *control, Error *error);
