/** Telling a packed wheel or image from the files that it holds. */
#pragma once

#include "base/error.h"

/** Fails if `path` is an archive or an image's layers, saying which, and how to unpack it. */
bool archive_refuse(Arena *arena, const char *path, Error *error);
