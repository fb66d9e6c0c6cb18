/** Where a new import goes, so that it runs early enough and moves no line. */
#pragma once

#include "patch/ops/op.h"

/** Whether the statement is the module's docstring. */
bool import_place_is_docstring(Document *document, StatementId id);

/**
 * Proposes to add `import` at the top level, where it runs before statement `limit`, which may be
 * past the last. Returns the offset. It notes when no line could take it.
 */
size_t import_place_add(OpRun *run, const char *import, StatementId limit);
