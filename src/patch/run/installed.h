/** The installed package that a run is about. Errors go to the run. */
#pragma once

#include "patch/run/run.h"

/** Finds the package and fills in the run's `install`, unless that has been done. */
bool installed_locate(Run *run);

/** Locates `file`, a path from the package's folder that need not exist. */
bool installed_resolve(Run *run, const char *file, PackageFile *found);
