/** Which file of a package a `function` is in, when the user names no file. */
#pragma once

#include "run/run.h"

/**
 * Holds each job that has a `function` to the one file that defines it. A job stays as it is if a
 * file that the package's `recipe` lists for it has such a function. `recipe` may be NULL.
 */
bool named_function_choose_files(Run *run, const Recipe *recipe);
