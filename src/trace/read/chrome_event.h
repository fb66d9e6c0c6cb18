/** One event of a Chrome trace, as PyTorch, torch_npu and TensorPlay write it. */
#pragma once

#include "base/json_scan.h"
#include "trace/read/event.h"

/**
 * Scans an item of the array of events, as scan_value does. Texts with escapes go to `scratch`.
 * `has_phase` tells a true event from any other value.
 */
const char *chrome_event_scan(Scanner *scanner, const char *at, Arena *scratch, Event *event,
                              bool *has_phase);
