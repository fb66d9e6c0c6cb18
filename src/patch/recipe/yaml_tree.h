/** Reads YAML into a Value tree, within limits. */
#pragma once

#include "base/value.h"

/** Reads one document. Aliases share their anchor's items. */
bool yaml_read(Arena *arena, Str text, Value *root, Error *error);
