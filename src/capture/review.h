/** What shows only in a capture as a whole, and not in any one of its traces. */
#pragma once

#include "capture/capture.h"

/** Notes on replicas, on ranks that recorded at different times, and on harm to the servers. */
void review_add_notes(const Recording *recording, Capture *capture);

/**
 * For `--ranks all`: fails if a rank of the world had no live process. Where the world's size is
 * unknown, a gap in the ranks is only a note.
 */
bool review_has_all_ranks(const Recording *recording, Capture *capture, Error *error);
