/** The first screen of a watch. */
#pragma once

#include "trace/analyse/reports.h"
#include "trace/render/page.h"

/** Adds the processes, the workers' steps, the `top` findings, and what to run next. */
void add_watch_overview(Page *page, const Reports *reports, const Report *shown, size_t top);
