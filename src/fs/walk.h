/** Visiting the files of trees, on all cores. */
#pragma once

#include "base/error.h"

/** The functions are called from several threads at once. */
typedef struct {
    bool (*wants)(const char *name); ///< Asked of each file inside a folder.
    void (*visit)(void *context, const char *path);
    /** If not NULL, gets every link inside a folder, which is then neither followed nor visited. */
    void (*visit_link)(void *context, const char *path);
    void (*warn)(void *context, const Error *error);
    void *context;
} Visitor;

/**
 * Visits each of `paths` that is a file, and the files below the others. Links to folders inside
 * them are not followed, so there are no loops.
 */
void walk(Strings paths, const Visitor *visitor);
