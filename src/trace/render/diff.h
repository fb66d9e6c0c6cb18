/** What `trace diff` prints. */
#pragma once

#include "base/json_write.h"
#include "trace/analyse/diff.h"
#include "trace/render/page.h"

/** For each stage, its totals and the `top` largest changes. `by` is the title of their names. */
Page diff_page(Arena *arena, const TraceDiff *diff, const char *by, size_t top);

/** Adds the fields of a diff, with all its rows, to an open object. */
void diff_json(Json *json, const TraceDiff *diff);
