/** A recipe's Python helper, carried into the patched file inside a function of its own. */
#pragma once

#include "patch/ops/op.h"
#include "patch/python/mentions.h"
#include "patch/python/names.h"

/** Checks that the source is a module that defines `wrap`, and can be moved into a function. */
bool helper_check(const char *source, Error *error);

/** Whether `name` is that of a helper of the run's recipe. */
bool helper_is_of(const OpRun *run, Str name);

/**
 * Returns the name under which the helper's `wrap` is known at statement `until`. Unless the file
 * has that helper by then, its definition is appended to `code`, with LF endings. NULL on failure.
 */
const char *helper_provide(OpRun *run, Names *names, const char *source, StatementId until,
                           Buffer *code);

/** Finds whether the helper that the file has under `name` is the one that we would paste now. */
bool helper_is_current(OpRun *run, Names *names, const char *source, Str name, bool *is_current);

/** Notes where to ask for a profiler's `keyword` if a helper of the file makes its own profiler. */
void helper_note_own_profilers(OpRun *run, const char *keyword);
