/**
 * The account of a trace's time. Every nanosecond of every step has exactly one cause: the device's
 * work, or a reason why it had none. Findings are sums of it, so no time can hide or count twice.
 * Without a device, it is the account of the thread that runs the steps, and operators are the
 * work.
 */
#pragma once

#include "trace/analyse/profile.h"

typedef enum {
    CAUSE_WORK,          ///< A kernel or a copy runs.
    CAUSE_COMMUNICATION, ///< Only a collective runs.
    CAUSE_QUEUED,        ///< The next kernel is launched, and has not started.
    CAUSE_LAUNCHING,     ///< The host launches kernels more slowly than they run.
    CAUSE_HOST_WORK,     ///< The host does something else.
    CAUSE_SYNC,          ///< A wait that the step does not need has emptied the device's queue.
    CAUSE_GRAPH_MISS,    ///< The host launches one by one what other steps replay as a graph.
    CAUSE_STALL,         ///< The host takes far longer than in like steps.
    CAUSE_GC,            ///< Python collects garbage.
    CAUSE_GIL,           ///< Another thread holds the interpreter's lock.
    CAUSE_CPU_STARVED,   ///< The host's thread is ready to run, and has no core.
    CAUSE_COMPILING,
    CAUSE_OTHER_PROCESS, ///< The host waits for another process of the server.
    CAUSE_REQUESTS,      ///< The host waits for requests.
    // An unrecorded server that has warmed up has none of the rest.
    CAUSE_FIRST_USE, ///< What happens once, such as loading a kernel.
    CAUSE_PROFILER,
    CAUSE_MISSING, ///< The trace lacks what the device did.
    CAUSE_COUNT,
} Cause;

/** Such as "host_work". */
const char *cause_name(Cause cause);

/** Whether the host's code, running as it does in every step, keeps the device waiting. */
static inline bool cause_is_steady_host(Cause cause) {
    return cause == CAUSE_LAUNCHING || cause == CAUSE_HOST_WORK || cause == CAUSE_SYNC;
}

/**
 * The time in one step that has one cause on the host, and one function behind it. In a watch, what
 * is shared out over many steps is charged to one of them, and `detail` is the function's line.
 */
typedef struct {
    uint32_t step;
    Cause cause;
    StackId code;  ///< A stack that ends in the function; NO_STACK if the trace does not say.
    NameId detail; ///< The operator or runtime call that it is mostly in; else NO_NAME.
    int64_t ns;
    int64_t between_ns; ///< The part that lies between two steps' device work.
    int64_t own_ns;     ///< The function's time on the host, which the device may partly hide.
    int64_t calls;      ///< Those that the profiler recorded in that time.
    int64_t waits;      ///< For CAUSE_SYNC.
    int64_t ended_at;   ///< When the longest wait for it ended.
} Charge;

typedef VEC(Charge) Charges;

typedef struct {
    /**
     * From when the host has started the step and the device has finished the one before, until
     * the same holds of the next. So a host that runs ahead does not shift time between steps.
     */
    Interval time;
    int64_t ns[CAUSE_COUNT]; ///< They add up to the length of `time`.
    int64_t idle_ns;         ///< In a watch: the part of CAUSE_REQUESTS that its own samples show.
    bool replays_graph;
} StepAccount;

typedef struct {
    Arena *arena;
    const Profile *profile;
    StepAccount *steps; ///< Numbered as Profile.steps.
    Charges charges;    ///< All the time of the host's causes, apart from the profiler's.
    int64_t *work_ns;   ///< By device event: its part of CAUSE_WORK or CAUSE_COMMUNICATION.
    int64_t unrecorded_ns[STAGE_COUNT];       ///< As in Trace, but 0 where that cannot be true.
    TimedSteps unrecorded_steps[STAGE_COUNT]; ///< As in Trace.
    // Only in a watch:
    int64_t sampled_ns;      ///< The time of the samples that its shares rest on.
    const char *lock_holder; ///< The name of the thread behind CAUSE_GIL; or NULL.
} Account;

static inline int64_t length_of(Interval time) {
    return time.end - time.start;
}

/** Adds a name's time to a vote, which a name that has most of the time wins with some lead. */
static inline void vote_by_time(NameId *winner, int64_t *lead_ns, NameId name, int64_t ns) {
    *lead_ns += name == *winner ? ns : -ns;
    if (*lead_ns < 0) {
        *winner = name;
        *lead_ns = -*lead_ns;
    }
}

/** The counted step of the stage that is nearest to the median length, or NO_STEP. */
uint32_t account_typical_step(const Account *account, Stage stage);
