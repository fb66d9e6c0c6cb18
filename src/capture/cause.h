/** Why a member gave no trace, from what its status shows. */
#pragma once

#include "capture/member.h"

/** Whether the member can give no trace any more. If so, the error says why. */
bool cause_of_loss(const Member *member, const Wish *wish, Error *error);

/** Says why a pending member has not begun to record within `seconds`. */
void cause_of_delay(Members members, const Member *member, const Wish *wish, double seconds,
                    Error *error);
