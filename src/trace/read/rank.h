/** What the path of a trace says about it. */
#pragma once

#include "trace/read/event.h"

/** The rank in a file's own name, or UNKNOWN. */
int64_t rank_in_name(const char *path);

/** The rank in a file's name, in torch_npu's file beside it, or in its folder; or UNKNOWN. */
int64_t rank_by_path(const char *path);
