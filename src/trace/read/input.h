/** The content of a file that may be gzip, which its first bytes tell. */
#pragma once

#include "trace/read/window.h"

/** Starts to read `fd`, which stays the caller's to close. Finish with input_close. */
Source *input_open(int fd);

void input_close(Source **source);
#define AUTO_INPUT CLEANUP(input_close) Source
