/** The comparison of a job's ranks, from which the kinds in findings/ that need several are made.
 */
#pragma once

#include "trace/analyse/reports.h"

#define NO_RANK NOT_FOUND

/** One step of the job. Ranks are numbered as in Comparison.ranks. */
typedef struct {
    const RankStep **of_rank;
    size_t late;   ///< The rank that the others wait for most, or NO_RANK.
    bool is_taken; ///< A finding has the waits in it.
} JobStep;

typedef VEC(JobStep *) JobSteps;

/** A rank that is late in step after step. The times are those on which the steps agree. */
typedef struct {
    size_t rank, peer; ///< `peer` waits longest for it.
    JobSteps steps;    ///< All that are compared: those of one stage, or of all.
    int64_t ns;
    int64_t work_ns;  ///< How much longer its device or its operators work than the peer's.
    const Name *code; ///< The function that holds it up most beyond the peer, or NULL.
    int64_t code_ns;
    int64_t collective_ns, peers_collective_ns; ///< In the median step.
} Lateness;

typedef struct {
    Arena *arena, *scratch; ///< The reports', and one that is freed after the comparison.
    Reports *reports;
    VEC(Report *) ranks;
    JobSteps steps; ///< Those that all the ranks have.
    VEC(Lateness) latenesses;
    FindingKind kind;
    int64_t noted_ns; ///< The waits of the finding that Reports.note is about.
} Comparison;

#define KIND(name, text)
#define RANKS_KIND(name, text) void find_##name(Comparison *comparison);
#include "trace/analyse/findings/kinds.def"
#undef RANKS_KIND
#undef KIND

/** Sets each step's `late`, and `latenesses`. */
void lateness_find(Comparison *comparison);

/** How much longer `rank` spends in a step's collectives than `late` does. */
int64_t lateness_wait_ns(const JobStep *step, size_t rank, size_t late);

/** The longest of those waits. */
int64_t lateness_longest_wait_ns(const Comparison *comparison, const JobStep *step, size_t late);

/** "It waits least in collectives, ...", as a sentence. */
const char *lateness_in_words(const Comparison *comparison, const Lateness *lateness);

/** Whether the ranks' labels show that their batches differ in stage or size. */
bool batches_differ(const RankStep *a, const RankStep *b);

/**
 * Adds the finding to each rank, for each stage, and sets its claims there. Those are the waits in
 * `steps` for `late`, or with NO_RANK for each step's own late rank.
 */
void comparison_report(Comparison *comparison, JobSteps steps, size_t late, Finding finding);

/** One kernel's rows on two ranks. */
typedef struct {
    const Row *late, *peer; ///< `peer` is NULL if it does not run that kernel.
} KernelPair;

typedef VEC(KernelPair) KernelPairs;

/** For each of the late rank's kernels, apart from collectives. */
KernelPairs lateness_kernels(const Comparison *comparison, const Lateness *lateness);
