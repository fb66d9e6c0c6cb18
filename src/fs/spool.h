/** Writes a file that is too large for memory, so that it appears whole or not at all. */
#pragma once

#include "fs/file.h"

typedef struct {
    const char *path;
    const char *temporary; ///< NULL for a stream, which is written as it comes.
    struct gzFile_s *file;
    int fd;
    int error_number; ///< Of the first write that failed; else 0.
} Spool;

/**
 * Starts a file, which is gzip if its name ends in `.gz`; "-" is standard output. A new file does
 * not grant the permissions in `denied`.
 */
bool spool_open(Arena *arena, const char *path, mode_t denied, Spool *spool, Error *error);

/** A failure is kept for spool_finish. */
void spool_write(Spool *spool, Str bytes);

/** Puts the file in place. After this or spool_abandon, the spool is closed. */
bool spool_finish(Spool *spool, Error *error);

/** Leaves what was at the path as it was. */
void spool_abandon(Spool *spool);
