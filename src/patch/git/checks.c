#include "patch/git/checks.h"

#include "fs/file.h"
#include "fs/path.h"

#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_COMPARED = 64 << 20 };

/** The file that a commit rewrites to move HEAD. */
static const char *head_file(const Repository *repository) {
    if (repository->branch_ref) {
        return path_join(repository->arena, git.repository_commondir(repository->handle),
                         repository->branch_ref);
    }
    return path_join(repository->arena, git.repository_path(repository->handle), "HEAD");
}

bool repository_check(const Repository *repository, Error *error) {
    int state = git.repository_state(repository->handle);
    if ((state != GIT_REPOSITORY_STATE_NONE && state != GIT_REPOSITORY_STATE_BISECT) ||
        git.index_has_conflicts(repository->index)) {
        return FAIL_IN(error, repository->worktree, "finish it or abort it first",
                       "a merge, a rebase or the like is under way");
    }
    bool signs = false;
    if (!config_flag(&repository->config, "commit.gpgsign", &signs, error)) {
        return false;
    }
    if (signs) {
        return FAIL_IN(error, repository->worktree, USE_GIT,
                       "commit.gpgsign is set, and we cannot sign");
    }
    const char *head_lock = format(repository->arena, "%s.lock", head_file(repository));
    return access(head_lock, F_OK) != 0 || fail_locked(head_lock, error);
}

/** Reads the file's attribute; `*value` is NULL unless it has a text. */
static bool read_attribute(const Repository *repository, const char *name, const char *key,
                           const char **value, Error *error) {
    int code = git.attr_get(value, repository->handle, 0, name, key);
    if (code < 0 || git.attr_value(*value) != GIT_ATTR_VALUE_STRING) {
        *value = NULL;
    }
    return git_succeeded(code, "read the file's attributes", error);
}

static bool filter_has_program(const Repository *repository, const char *filter) {
    Arena *arena = repository->arena;
    return config_text(&repository->config, format(arena, "filter.%s.clean", filter)) ||
           config_text(&repository->config, format(arena, "filter.%s.process", filter));
}

static bool check_filters(const Repository *repository, const char *name, Error *error) {
    const char *filter, *encoding;
    if (!read_attribute(repository, name, "filter", &filter, error) ||
        !read_attribute(repository, name, "working-tree-encoding", &encoding, error)) {
        return false;
    }
    if (filter && filter_has_program(repository, filter)) {
        return FAIL(error, USE_GIT, "git would run the filter %s on this file, and we cannot",
                    filter);
    }
    if (encoding) {
        return FAIL(error, USE_GIT, "git would convert this file's encoding, and we cannot");
    }
    return true;
}

static bool read_committed(const Repository *repository, const git_oid *id, const char *name,
                           Str *content, Error *error) {
    git_blob *blob = NULL;
    git_buf filtered = {0};
    git_blob_filter_options options = GIT_BLOB_FILTER_OPTIONS_INIT;
    int code = git.blob_lookup(&blob, repository->handle, id);
    if (code == 0) {
        code = git.blob_filter(&filtered, blob, name, &options);
    }
    *content =
        (Str){str_copy(repository->arena, (Str){filtered.ptr, filtered.size}), filtered.size};
    git.buf_dispose(&filtered);
    git.blob_free(blob);
    return git_succeeded(code, "read the committed file", error);
}

/** Fails if the index or the file has edits of someone else's. `committed` is NULL if untracked. */
static bool check_edits(const Repository *repository, const CommitFile *file, const char *name,
                        const git_oid *committed, Error *error) {
    const char *help = "commit or stash them first";
    const git_index_entry *staged = git.index_get_bypath(repository->index, name, 0);
    bool exists = path_is_file(file->path);
    git_oid present = {0};
    if (exists && !git_succeeded(git.repository_hashfile(&present, repository->handle, file->path,
                                                         GIT_OBJECT_BLOB, name),
                                 "read the file", error)) {
        return false;
    }
    bool intended = staged && (staged->flags_extended & GIT_INDEX_ENTRY_INTENT_TO_ADD);
    if (staged && !intended && !git.oid_equal(&staged->id, &present) &&
        !(committed && git.oid_equal(&staged->id, committed))) {
        return FAIL(error, help, "the file has staged, uncommitted edits that would be lost");
    }
    if (!exists || (committed && git.oid_equal(&present, committed))) {
        return true;
    }
    Str old, now;
    if (committed && !read_committed(repository, committed, name, &old, error)) {
        return false;
    }
    if (!file_read(repository->arena, file->path, LARGEST_COMPARED, &now, error)) {
        return false;
    }
    if (!file->is_ours(file->context, committed ? &old : NULL, now)) {
        return FAIL(error, help, "the file has uncommitted edits that are not ours");
    }
    return true;
}

static bool check_place(const Repository *repository, const char *path, const char *name,
                        Error *error) {
    const char *worktree = repository_find_worktree(repository->arena, path);
    if (!name || !worktree || !same(worktree, repository->worktree) ||
        str_starts(str(name), ".git/")) {
        return FAIL(error, USE_GIT, "this is not in the work tree %s", repository->worktree);
    }
    if (access(path, F_OK) == 0 && !path_is_file(path)) {
        return FAIL(error, "write to a regular file", "only a regular file can be committed");
    }
    if (git.index_get_bypath(repository->index, name, 0)) {
        return true; // The ignore rules do not reach a tracked file.
    }
    int ignored = 0;
    int code = git.ignore_path_is_ignored(&ignored, repository->handle, name);
    if (ignored) {
        return FAIL(error, "write elsewhere, or change the ignore rules",
                    "this path is ignored by git");
    }
    return git_succeeded(code, "read the ignore rules", error);
}

static bool check_mode(const Repository *repository, const char *path,
                       const git_tree_entry *committed, Error *error) {
    bool modes_count = true;
    if (!config_flag(&repository->config, "core.filemode", &modes_count, error)) {
        return false;
    }
    struct stat status;
    if (!modes_count || stat(path, &status) != 0) {
        return true;
    }
    bool is_executable = status.st_mode & S_IXUSR;
    bool was_executable = git.tree_entry_filemode(committed) == GIT_FILEMODE_BLOB_EXECUTABLE;
    if (is_executable != was_executable) {
        return FAIL(error, "commit or undo it first",
                    "the file has an uncommitted change of mode that is not ours");
    }
    return true;
}

static bool check_against_head(const Repository *repository, const CommitFile *file,
                               const char *name, Error *error) {
    git_tree_entry *entry = NULL;
    int code = GIT_ENOTFOUND;
    if (repository->tree) {
        code = git.tree_entry_bypath(&entry, repository->tree, name);
    }
    if (code == GIT_ENOTFOUND) {
        return check_edits(repository, file, name, NULL, error);
    }
    bool ok = git_succeeded(code, "read HEAD's tree", error) &&
              check_mode(repository, file->path, entry, error) &&
              check_edits(repository, file, name, git.tree_entry_id(entry), error);
    git.tree_entry_free(entry);
    return ok;
}

bool repository_check_file(const Repository *repository, const CommitFile *file, const char *name,
                           Error *error) {
    bool ok = check_place(repository, file->path, name, error) &&
              check_filters(repository, name, error) &&
              check_against_head(repository, file, name, error);
    if (!ok) {
        error_in_file(error, file->path);
    }
    return ok;
}
