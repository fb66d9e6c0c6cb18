#include "git/repository.h"

#include "fs/file.h"
#include "fs/path.h"
#include "git/identity.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_COMPARED = 64 << 20 };

/** The nearest folder above `path` with a `.git`. libgit2 1.5 calls another user's "not found". */
static const char *find_worktree(Arena *arena, const char *path) {
    while (!same(path, "/")) {
        path = path_folder(arena, path);
        if (access(path_join(arena, path, ".git"), F_OK) == 0) {
            return path;
        }
    }
    return NULL;
}

static bool open_config(Repository *repository, Error *error) {
    git_config *live = NULL;
    const char *global = getenv("GIT_CONFIG_GLOBAL");
    int code = git.repository_config(&live, repository->handle);
    if (code == 0 && global) {
        code = git.config_add_file_ondisk(live, global, GIT_CONFIG_LEVEL_GLOBAL, repository->handle,
                                          1);
    }
    code = code ? code : git.config_snapshot(&repository->config, live);
    git.config_free(live);
    return git_succeeded(code, "read git's configuration", error);
}

static bool open_head(Repository *repository, Error *error) {
    git_oid id;
    int code = git.reference_name_to_id(&id, repository->handle, "HEAD");
    if (code == GIT_ENOTFOUND) {
        return true;
    }
    code = code ? code : git.commit_lookup(&repository->head, repository->handle, &id);
    code = code ? code : git.commit_tree(&repository->tree, repository->head);
    return git_succeeded(code, "read HEAD", error);
}

bool repository_open(Repository *repository, const char *path, Error *error) {
    repository->worktree = find_worktree(repository->arena, path);
    if (!repository->worktree) {
        return FAIL_IN(error, path, "run `git init` there, or leave --commit out",
                       "this is not in a git repository");
    }
    int code = git.repository_open_ext(&repository->handle, repository->worktree,
                                       GIT_REPOSITORY_OPEN_NO_SEARCH, NULL);
    if (!git_succeeded(code, "open the repository", error)) {
        error_help(error, "if another user owns it, add it to git's safe.directory; else " USE_GIT);
        error_in_file(error, repository->worktree);
        return false;
    }
    const char *actual = git.repository_workdir(repository->handle);
    actual = actual ? path_resolve(repository->arena, NULL, actual, error) : NULL;
    if (!actual || !same(actual, repository->worktree)) {
        return FAIL_IN(error, repository->worktree, USE_GIT,
                       "this repository is bare, or has its work tree elsewhere");
    }
    return open_config(repository, error) && open_head(repository, error) &&
           git_succeeded(git.repository_index(&repository->index, repository->handle),
                         "read the repository's index", error);
}

void repository_close(Repository *repository) {
    git.tree_free(repository->tree);
    git.commit_free(repository->head);
    git.index_free(repository->index);
    git.config_free(repository->config);
    git.repository_free(repository->handle);
    *repository = (Repository){repository->arena};
}

static bool check_unlocked(const Repository *repository, const char *path, Error *error) {
    const char *lock = format(repository->arena, "%s.lock", path);
    return access(lock, F_OK) != 0 ||
           FAIL_IN(error, lock, "wait for the other git command; if none runs, remove this file",
                   "the repository is locked");
}

static const char *head_file(const Repository *repository) {
    git_reference *head = NULL;
    const char *branch = git.reference_lookup(&head, repository->handle, "HEAD") == 0
                             ? git.reference_symbolic_target(head)
                             : NULL;
    const char *path =
        branch ? path_join(repository->arena, git.repository_commondir(repository->handle), branch)
               : path_join(repository->arena, git.repository_path(repository->handle), "HEAD");
    git.reference_free(head);
    return path;
}

bool repository_check(const Repository *repository, Error *error) {
    int state = git.repository_state(repository->handle);
    if ((state != GIT_REPOSITORY_STATE_NONE && state != GIT_REPOSITORY_STATE_BISECT) ||
        git.index_has_conflicts(repository->index)) {
        return FAIL_IN(error, repository->worktree, "finish it or abort it first",
                       "a merge, a rebase or the like is under way");
    }
    if (config_flag(repository->config, "commit.gpgsign", false)) {
        return FAIL_IN(error, repository->worktree, USE_GIT,
                       "commit.gpgsign is set, and we cannot sign");
    }
    const char *folder = git.repository_path(repository->handle);
    return check_unlocked(repository, git.index_path(repository->index), error) &&
           check_unlocked(repository, head_file(repository), error) &&
           (access(folder, W_OK) == 0 || FAIL_ERRNO(error, "write to the repository", folder));
}

/** The file's attribute if it has a value, else NULL. */
static const char *attribute(const Repository *repository, const char *name, const char *key) {
    const char *value = NULL;
    git.attr_get(&value, repository->handle, 0, name, key);
    return git.attr_value(value) == GIT_ATTR_VALUE_STRING ? value : NULL;
}

static bool check_filters(const Repository *repository, const char *name, Error *error) {
    const char *filter = attribute(repository, name, "filter");
    if (filter &&
        (config_text(repository->config, format(repository->arena, "filter.%s.clean", filter)) ||
         config_text(repository->config, format(repository->arena, "filter.%s.process", filter)))) {
        return FAIL(error, USE_GIT, "git would run the filter %s on this file, and we cannot",
                    filter);
    }
    return !attribute(repository, name, "working-tree-encoding") ||
           FAIL(error, USE_GIT, "git would convert this file's encoding, and we cannot");
}

static bool read_committed(const Repository *repository, const git_oid *id, const char *name,
                           Str *content, Error *error) {
    git_blob *blob = NULL;
    git_buf filtered = {0};
    git_blob_filter_options options = GIT_BLOB_FILTER_OPTIONS_INIT;
    int code = git.blob_lookup(&blob, repository->handle, id);
    code = code ? code : git.blob_filter(&filtered, blob, name, &options);
    *content =
        (Str){str_copy(repository->arena, (Str){filtered.ptr, filtered.size}), filtered.size};
    git.buf_dispose(&filtered);
    git.blob_free(blob);
    return git_succeeded(code, "read the committed file", error);
}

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
    return (!committed || read_committed(repository, committed, name, &old, error)) &&
           file_read(repository->arena, file->path, LARGEST_COMPARED, &now, error) &&
           (file->is_ours(file->context, committed ? &old : NULL, now) ||
            FAIL(error, help, "the file has uncommitted edits that are not ours"));
}

static bool check_place(const Repository *repository, const char *path, const char *name,
                        Error *error) {
    const char *worktree = find_worktree(repository->arena, path);
    if (!name || !worktree || !same(worktree, repository->worktree) ||
        str_starts(str(name), ".git/")) {
        return FAIL(error, USE_GIT, "this is not in the work tree %s", repository->worktree);
    }
    if (access(path, F_OK) == 0 && !path_is_file(path)) {
        return FAIL(error, "write to a regular file", "only a regular file can be committed");
    }
    int ignored = 0;
    return git.index_get_bypath(repository->index, name, 0) ||
           (git_succeeded(git.ignore_path_is_ignored(&ignored, repository->handle, name),
                          "read the ignore rules", error) &&
            (!ignored || FAIL(error, "write elsewhere, or change the ignore rules",
                              "this path is ignored by git")));
}

bool repository_check_file(const Repository *repository, const CommitFile *file, const char *name,
                           Error *error) {
    git_tree_entry *entry = NULL;
    bool ok =
        check_place(repository, file->path, name, error) && check_filters(repository, name, error);
    if (ok && repository->tree) {
        int code = git.tree_entry_bypath(&entry, repository->tree, name);
        ok = code == GIT_ENOTFOUND || git_succeeded(code, "read HEAD's tree", error);
    }
    struct stat status;
    if (ok && entry && stat(file->path, &status) == 0 &&
        config_flag(repository->config, "core.filemode", true) &&
        !(status.st_mode & S_IXUSR) ==
            (git.tree_entry_filemode(entry) == GIT_FILEMODE_BLOB_EXECUTABLE)) {
        ok = FAIL(error, "commit or undo it first",
                  "the file has an uncommitted change of mode that is not ours");
    }
    ok = ok && check_edits(repository, file, name, entry ? git.tree_entry_id(entry) : NULL, error);
    git.tree_entry_free(entry);
    if (!ok) {
        error_in_file(error, file->path);
    }
    return ok;
}
