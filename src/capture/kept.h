/**
 * Results that have been taken out of their process's folder. As `kept-NAME` in the control folder
 * they outlast the process, the request and `capture` itself, until they are collected.
 */
#pragma once

#include "capture/process.h"

#define KEPT_PREFIX "kept-"

typedef struct {
    const char *stem;   ///< Tells the time, host, pid and rank.
    const char *suffix; ///< Follows the stem.
    const char *name;   ///< In the control folder.
    bool raw;           ///< A folder of the backend's own data, and no trace.
} Kept;

/** Takes the result of a process whose answer is `done`. */
bool kept_take(Arena *arena, const Control *control, const Process *process, Kept *kept,
               Error *error);

/**
 * Tidies up after earlier captures: keeps the results that they left, then removes the folders of
 * dead processes. Adds a note for each result that still waits. The caller holds the lock.
 */
void kept_tidy(Arena *arena, const Control *control, const Processes *processes, Strings *notes);
