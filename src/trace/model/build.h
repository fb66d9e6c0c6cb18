/** Makes the model of a trace from its events. */
#pragma once

#include "trace/model/trace.h"

/** Reads a file into `trace`, which must be freed even if this fails. `progress` may be NULL. */
bool trace_load(Trace *trace, const char *path, void (*progress)(size_t bytes), Error *error);

/** The same, but a trace without device work keeps its launches, and its operators are no work. */
bool trace_load_launches(Trace *trace, const char *path, void (*progress)(size_t bytes),
                         Error *error);
