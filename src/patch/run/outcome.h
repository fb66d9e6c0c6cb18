/** How a piece of work ended, where true and false would not say enough. */
#pragma once

typedef enum {
    OUTCOME_DONE,
    OUTCOME_FAILED,
    OUTCOME_BAD_OPTIONS, ///< What was asked for is wrong, whatever the files hold.
    OUTCOME_WORK_TO_DO,  ///< A check found that a run would change something.
} Outcome;
