/** What can go wrong once a condition holds on some ranks and not on others. */
#pragma once

#include "base/map.h"
#include "ops/site.h"

/** Refuses if the site decides whether one of `collectives` is called, which would hang the job. */
bool hazard_check_collectives(OpRun *run, const Site *site, Strings collectives);

/** Refuses if what a guarded `if` builds is used elsewhere without a test that it exists. */
bool hazard_check_unbuilt(OpRun *run, const Site *site);

typedef enum { PATHS_UNREAD, PATHS_NONE, PATHS_SHARED, PATHS_SEPARATE } Paths;

/** Whether the paths given to `writers` in `region` are built from one of `rank_names`, which
 * grows. */
Paths hazard_read_paths(Document *document, StatementId region, Strings writers, Map *rank_names);
