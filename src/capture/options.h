/** What the caller of a capture or watch chooses: who records, what, and how the user hears of it.
 */
#pragma once

#include "base/ranks.h"
#include "base/str.h"

/** Stands for a number that is not given, in the options or in a process's status. */
enum { NO_NUMBER = -1 };

enum { DEFAULT_STEPS = 5 };

typedef struct {
    void (*show_progress)(const char *line);
    void (*print_notice)(const char *line); ///< A line that stays, also where there is no terminal.
    /** How often the user has asked to stop. Once ends the recording; twice abandons all work. */
    int (*interruptions)(void);
    /** How to start the framework so that it calls one of these step functions; or NULL. */
    const char *(*serving_advice)(Arena *arena, Strings functions);
} CaptureCallbacks;

typedef struct {
    // Sent to the servers:
    bool watch; ///< Sample every process for `seconds`, and start no profiler.
    Ranks ranks;
    int64_t pid; ///< NO_NUMBER for any.
    int64_t steps;
    double seconds;
    int64_t megabytes;
    const char *stage; ///< NULL for any.
    bool stacks, shapes, memory, detach, lines;
    // For this side alone:
    bool is_rank_default; ///< The user gave no --ranks.
    double timeout;       ///< Seconds to wait for the first step, and for a stop that is due.
    const char *output;
    CaptureCallbacks callbacks;
} CaptureOptions;
