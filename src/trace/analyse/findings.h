/** What to fix: a verdict on each stage, and a few findings, each with a bound on what it saves. */
#pragma once

#include "trace/analyse/groupings.h"

typedef enum {
    FINDING_STRAGGLER, ///< Of two that save the same, the earlier here comes first.
    FINDING_HOST_WORK,
    FINDING_SYNC,
    FINDING_LAUNCH_BOUND,
    FINDING_SLOW_LAYER,
    FINDING_SLOW_KERNEL,
    FINDING_SMALL_KERNELS,
    FINDING_COMMUNICATION,
} FindingKind;

typedef struct {
    FindingKind kind;
    Stage stage;
    int64_t ns;           ///< The most that fixing it can save in a step.
    const Name *code;     ///< Where to open; NULL if the trace does not say.
    const char *summary;  ///< One line, without a full stop.
    const char *evidence; ///< Sentences.
} Finding;

/** How the evidence ends if the profiler may have made the finding larger than it is. */
#define MAY_SAVE_LESS "Recording slows such code, often several times, so it may save far less."

/** The largest first. */
typedef VEC(Finding) Findings;

typedef enum { BOUND_UNKNOWN, BOUND_BY_DEVICE, BOUND_BY_HOST, BOUND_BY_COMMUNICATION } Bound;

/**
 * The median step of a stage. Each figure is a median of its own, so they need not add up. Where
 * the step's length without the profiler is known, idle and exposed times are cut to fit in that.
 */
typedef struct {
    Stage stage;
    int64_t steps; ///< Those that set the figures. With none, the rest is zero.
    int64_t wall_ns, busy_ns, exposed_ns, small_ns, unseen_ns, launches, lost_launches;
    int64_t idle_ns[OWNER_COUNT];
    int64_t all_computing_ns; ///< Their busy time together, without exposed collectives.
    int64_t unrecorded_ns;    ///< Its length without the profiler, or 0.
    int64_t requests;         ///< Or UNKNOWN.
    Bound bound;
} Verdict;

/** "host-work", and so on. */
const char *finding_kind_name(FindingKind kind);

/** "device", "host" or "communication"; NULL if it is unknown. */
const char *bound_name(Bound bound);

Verdict verdict_make(const Profile *profile, Stage stage);

/** The length against which shares of a step are given: without the profiler if that is known, and
 * without waits for missing work. */
int64_t verdict_step_ns(const Verdict *verdict);

/** What the unrecorded step has beside computing; INT64_MAX if its length is unknown. */
int64_t verdict_spare_ns(const Verdict *verdict);

/** The part of the step in which the trace shows what the device did, without the profiler's. */
int64_t verdict_seen_ns(const Verdict *verdict);

/** Adds the findings of one stage, and sorts them all. */
void findings_add(Findings *findings, const Profile *profile, Namer *namer, const Verdict *verdict);

void findings_sort(Findings *findings);

/** ` (dir/file.py:12)`; empty if `code` is NULL or has no file. */
const char *at_place(Arena *arena, const Name *code);

/** `f (dir/file.py:12)`, for a sentence. */
const char *code_in_words(Arena *arena, const Name *code);

// These serve findings_add.

typedef struct {
    Arena *arena, *scratch; ///< The report's, and one that is freed after this stage.
    const Profile *profile;
    const Trace *trace;
    Namer *namer;
    const Verdict *verdict;
    Findings *findings;
    int64_t least_ns;   ///< A smaller saving is no finding.
    int64_t claimed_ns; ///< Of the device's idle time, by host work and waits.

} Search;

/** The median of a stage's counted steps. Step N has its figure at `first` + N * `stride` bytes. */
int64_t median_over_steps(const Profile *profile, Stage stage, const int64_t *first, size_t stride);

/** The most that the device may wait for some code, if the trace shows it idle for `idle_ns`. */
int64_t most_idle(const Verdict *verdict, int64_t idle_ns);

/** Keeps the finding if it saves enough. */
void search_report(Search *search, Finding finding);

void search_host(Search *search);
void search_device(Search *search);
