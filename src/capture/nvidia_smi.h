/** Runs nvidia-smi in the background, since it can take seconds, or hang with its driver. */
#pragma once

#include "base/str.h"

#include <sys/types.h>

/** One run. All zero when there is none. */
typedef struct {
    pid_t child;
    int output;
    double began_at;
} SmiRun;

typedef enum { SMI_RUNNING, SMI_DONE, SMI_FAILED, SMI_HUNG } SmiOutcome;

/** Starts a query, such as `--query-gpu=index,name`. False if the program cannot be started. */
bool smi_start(SmiRun *run, const char *query);

/** Never waits. With SMI_DONE, `rows` has a line for each row, with commas between its values. */
SmiOutcome smi_poll(Arena *arena, SmiRun *run, Str *rows);

/** Ends the run, if there is one. */
void smi_stop(SmiRun *run);
