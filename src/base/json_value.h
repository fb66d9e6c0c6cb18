/** Reading a small JSON document. */
#pragma once

#include "base/value.h"

/** The document as a tree, or NULL if it is not JSON. Numbers, true and false become their text. */
const Value *json_value_parse(Arena *arena, Str text);
