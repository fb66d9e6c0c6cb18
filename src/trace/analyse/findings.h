/** What to fix. Each finding is a part of the account that no other finding has. */
#pragma once

#include "trace/analyse/occurrence.h"
#include "trace/analyse/units.h"
#include "trace/analyse/verdict.h"

typedef enum {
#define KIND(name, text) FINDING_##name,
#define RANKS_KIND KIND
#include "trace/analyse/findings/kinds.def"
#undef RANKS_KIND
#undef KIND
    FINDING_KIND_COUNT
} FindingKind;

/** A number behind a finding. A key that ends in `_ns` is a time. */
typedef struct {
    const char *key;
    int64_t value;
} Figure;

enum { MOST_FIGURES = 6 };

typedef struct {
    FindingKind kind;
    Stage stage;
    int64_t claims[CAUSE_COUNT]; ///< Its part of the account, in all the stage's steps together.
    int64_t ns;                  ///< Their sum, as a mean for a step: the most that a fix saves.
    int64_t count;               ///< In how many steps it happened.
    const Name *code;            ///< Where to open; NULL if the trace does not say.
    int64_t line; ///< In a watch: the line of `code` that has the most samples; else 0.
    double share; ///< In a watch: of the time, from 0 to 1.
    Figure figures[MOST_FIGURES]; ///< Up to the first without a key.
    bool may_save_less;           ///< Recording may have made it far larger than it is.
    const char *summary;          ///< One line, without a full stop.
    const char *evidence;         ///< Sentences on what the trace shows.
    const char *advice;           ///< Sentences on what usually helps.
    const Occurrence *occurrence; ///< NULL without stacks, and for a finding that compares ranks.
} Finding;

/** The largest first, and symptoms last. */
typedef VEC(Finding) Findings;

/** "host-work", and so on. */
const char *finding_kind_name(FindingKind kind);

/** Adds the findings of one stage, and sorts them all. */
void findings_add(Findings *findings, const Account *account, Namer *namer, const Verdict *verdict);

void findings_sort(Findings *findings);

/** Whether it is of a watch and names nothing to fix. Such a one often follows from another. */
bool finding_is_symptom(const Finding *finding);

/** The sum of its claims. */
int64_t finding_claimed_ns(const Finding *finding);

/** "worker", "scheduler" or "front end". */
const char *role_in_words(ProcessRole role);

/** ` (dir/file.py:12)`; empty if `code` is NULL or has no file. */
const char *at_place(Arena *arena, const Name *code);

/** `f (dir/file.py:12)`, for a sentence. `code` may be NULL. */
const char *code_in_words(Arena *arena, const Name *code);

/** The same, at this line in place of the `def`, unless it is 0. */
const char *line_in_words(Arena *arena, const Name *code, int64_t line);

// The rest is for the kinds in findings/.

/** The charges of one cause and one function, over the stage's steps. */
typedef struct {
    Cause cause;
    const Name *code; ///< NULL if the trace does not say.
    NameId detail;    ///< As in most of its charges.
    int64_t ns, between_ns, own_ns, calls, waits;
    int64_t count; ///< The steps in which it costs at least half of its mean.
    StackId stack; ///< One of those that end in the code.
} Total;

typedef struct {
    Arena *arena, *scratch; ///< The report's, and one that is freed after this stage.
    const Account *account;
    const Profile *profile;
    const Trace *trace;
    Namer *namer;
    const Verdict *verdict;
    FindingKind kind;
    VEC(Total) totals; ///< The largest first. A kind that claims some of one lessens its `ns`.
    int64_t unclaimed[CAUSE_COUNT];
    int64_t *work_ns; ///< By device event: the unclaimed part of Account.work_ns.
    Findings *findings;
} Search;

#define KIND(name, text) void find_##name(Search *search);
#define RANKS_KIND(name, text)
#include "trace/analyse/findings/kinds.def"
#undef RANKS_KIND
#undef KIND

/** In a watch, a slow device shows in its clock, with no other rank to compare it to. */
void find_throttled_device(Search *search);

/** Whether the step with this index is one of those that are searched. It may be NO_STEP. */
bool search_has_step(const Search *search, uint32_t step);

/** Whether a time in all the steps together is at least this share of theirs. */
bool search_is_share(const Search *search, int64_t ns, int percent);

/** The time of which the findings are shares. That of a front end includes its idle time. */
int64_t search_whole_ns(const Search *search);

/** That time without the waits for a core, which must not hide the faults that add to them. */
int64_t search_running_ns(const Search *search);

/** In a watch: whether enough samples show that a time is at least this share. */
bool search_is_sampled_share(const Search *search, int64_t ns, int percent);

/** In a watch: the line that has the most of a total's time; 0 if none is known. */
int64_t search_line(const Search *search, const Total *total);

/** Such as "The scheduler", "Rank 1" or "The host", to start a sentence. */
const char *search_subject(const Search *search);

/** Whether such a time on the host is large enough to be a finding, and comes back. */
bool search_is_host_cost(const Search *search, const Total *total);

/** Whether recording may be much of a total's time, with no true step time to correct that. */
bool search_is_inflated(const Search *search, const Total *total);

/** A time in all the steps together, in words for one step. */
const char *search_step_time(const Search *search, int64_t ns);

/** Such as "3 of 40 steps", or "each step". */
const char *search_steps_in_words(const Search *search, int64_t count);

/** Adds a finding with its `claims`, cut to what is unclaimed. A `count` of 0 is every step. */
void search_report(Search *search, Finding finding);
