/** Corrects the account by comparing steps with each other, and with those that were not recorded.
 */
#pragma once

#include "trace/analyse/account.h"

/** Moves time from the host's steady causes to stalls, first uses, missed graphs and the profiler.
 */
void account_compare_steps(Account *account);
