/** How ranks that step together come to record the same steps, with no collective. */
#pragma once

#include "capture/member.h"

/**
 * Once every needed member is ready, adds their starts to the request. One that is ready later
 * gets its start at once. Returns whether the request changed.
 */
bool agreement_give_starts(Arena *arena, Members members, Request *request);

/** Adds a note for each member that recorded other steps than another rank of its group. */
void agreement_note_differences(Arena *arena, Members members, Strings *notes);
