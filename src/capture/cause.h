/** Why a member gave no trace, from what its status shows. */
#pragma once

#include "capture/member.h"

/** Whether the member can give no trace any more. If so, the error says why. */
bool cause_of_loss(const Member *member, const Wish *wish, double timeout, Error *error);

/** Whether a member has held its calls for as long as it may. If so, the error says for whom. */
bool cause_of_long_hold(Members members, Error *error);

/** Says why a pending member has not begun to record within `seconds`. */
void cause_of_delay(Members members, const Member *member, const Wish *wish, double seconds,
                    Error *error);
