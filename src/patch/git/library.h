/**
 * libgit2, loaded when it is first needed. Linking it would more than double the time of every
 * run, for the libraries it pulls in. Call `git_index_write` as `git.index_write`.
 */
#pragma once

#include "base/error.h"

#include <git2.h>
#include <git2/sys/repository.h>
#if LIBGIT2_VER_MINOR >= 8
#include <git2/sys/errors.h>
#endif

/** The way out of most failures. */
#define USE_GIT "leave --commit out, and commit with git"

// clang-format off
#define GIT_FUNCTIONS(X) \
    X(attr_get) X(attr_value) X(blob_filter) X(blob_free) X(blob_lookup) X(buf_dispose) \
    X(commit_create) X(commit_free) X(commit_lookup) X(commit_tree) X(config_free) \
    X(config_iterator_free) X(config_iterator_new) X(config_next) X(config_open_ondisk) \
    X(config_parse_bool) X(error_clear) X(error_last) X(ignore_path_is_ignored) X(index_add) \
    X(index_add_bypath) X(index_free) X(index_get_bypath) X(index_has_conflicts) X(index_open) \
    X(index_read) X(index_set_caps) X(index_write) X(libgit2_init) X(libgit2_opts) \
    X(libgit2_shutdown) X(oid_equal) X(oid_tostr_s) X(reference_free) X(reference_lookup) \
    X(reference_name_to_id) X(reference_symbolic_target) X(repository_commondir) \
    X(repository_free) X(repository_hashfile) X(repository_open_ext) X(repository_path) \
    X(repository_set_config) X(repository_set_index) X(repository_state) X(repository_workdir) \
    X(signature_free) X(signature_new) X(tree_create_updated) X(tree_entry_bypath) \
    X(tree_entry_filemode) X(tree_entry_free) X(tree_entry_id) X(tree_free) X(tree_id) \
    X(tree_lookup)
// clang-format on

#define AS_POINTER(name) __typeof__(git_##name) *(name);
extern struct GitLibrary { GIT_FUNCTIONS(AS_POINTER) } git;

/** Loads and initialises the library. Undo it with `git.libgit2_shutdown`. */
bool git_library_open(Error *error);

/** True if `code` is no error. Otherwise the error reads "cannot ACTION: libgit2's reason". */
bool git_succeeded(int code, const char *action, Error *error);
