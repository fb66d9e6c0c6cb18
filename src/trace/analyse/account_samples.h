/** Makes the account of a watch, whose stacks are samples. */
#pragma once

#include "trace/analyse/account.h"

/** Fills in an account whose steps are still zero. */
void account_add_samples(Account *account);
