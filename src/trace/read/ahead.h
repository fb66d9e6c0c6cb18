/** Reads a source ahead on a thread of its own, so that inflating and scanning overlap. */
#pragma once

#include "trace/read/window.h"

/** A source with the bytes of `slow`, whose reads must not block; NULL if no thread can be had. */
Source *ahead_start(Source *slow);

/** Stops the thread, and frees what ahead_start returned. */
void ahead_stop(Source *source);
