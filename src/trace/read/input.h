/** The content of a file that may be gzip, which its first bytes tell. */
#pragma once

#include "base/error.h"
#include "trace/read/window.h"

typedef struct Input Input;

/** Opens a file, or standard input for "-". NULL on failure. */
Input *input_open(const char *path, Error *error);

Source *input_source(Input *input);

/** Does nothing if the input is NULL. */
void input_close(Input **input);
#define AUTO_INPUT CLEANUP(input_close) Input
