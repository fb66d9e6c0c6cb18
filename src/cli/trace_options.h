/** The options that `trace report` and `trace diff` share. */
#pragma once

#include "cli/options.h"
#include "trace/model/trace.h"

/** The stage that --stage names; ALL_STAGES if it was not given. */
Stage option_stage(const Invocation *invocation);

/** Reads --top, and leaves `top` as it is if that was not given. */
bool option_top(const Invocation *invocation, size_t *top, Error *error);
