/** Finding the file of a package that defines the function which a job names. */
#pragma once

#include "patch/run/run.h"

/** Whether the job names a function or a class, by which its file can be found. */
bool named_function_is_in_job(Arena *arena, const Job *job);

/**
 * Binds each such job to the one file that defines it. A job stays as it is if a file that the
 * package's `recipe` lists for it has such a definition. `recipe` may be NULL.
 */
bool named_function_choose_files(Run *run, const Recipe *recipe);
