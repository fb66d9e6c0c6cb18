/** Reading whole files, and the small steps that writing is made of. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/** Closes a descriptor unless it is negative, and keeps `errno`. */
void fd_close(int *fd);
#define AUTO_FD CLEANUP(fd_close) int

/** Takes a `flock`. False, with EWOULDBLOCK, if another process holds it for `timeout_ms`. */
bool fd_lock(int fd, int operation, int timeout_ms);

/** Reads to the end, with a NUL after it. False, with EFBIG, past `limit` bytes. */
bool fd_read_all(Arena *arena, int fd, size_t limit, Str *content);

/** Writes all of `content`. On failure `errno` is set. */
bool fd_write_all(int fd, Str content);

/** Reads a file, or standard input for "-", of at most `limit` bytes, a multiple of 1 MiB. */
bool file_read(Arena *arena, const char *path, size_t limit, Str *content, Error *error);

/** Whether `path` is a regular file with exactly this content. */
bool file_holds(const char *path, Str content);

/**
 * The permissions that any of `inputs` denies to its group or to others. As with cp, a new file
 * that is made from them must not grant these. "-" is standard input; a pipe denies nothing.
 */
mode_t file_denied_modes(const char *const *inputs, size_t count);
