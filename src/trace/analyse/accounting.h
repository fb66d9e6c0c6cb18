/** Makes the account of a trace. */
#pragma once

#include "trace/analyse/account.h"

/** All that it needs is in the profile's arena. */
Account account_make(const Profile *profile);
