#include "patch/git/repository.h"

#include "fs/file.h"
#include "fs/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOCK_TIMEOUT_MS = 2000, RETRY_MS = 5, LARGEST_INDEX = 1 << 30 };

bool fail_locked(const char *path, Error *error) {
    return FAIL_IN(error, path, "wait for the other git command; if none runs, remove this file",
                   "the repository is locked");
}

static int create_new(const char *path) {
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static bool try_lock(IndexLock *lock, const char *path) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &lock->signals);
    AUTO_FD fd = create_new(path);
    if (fd < 0) {
        sigprocmask(SIG_SETMASK, &lock->signals, NULL);
        return false;
    }
    lock->held = path;
    return true;
}

static bool copy_index(Arena *arena, const IndexLock *lock, Error *error) {
    // A run that was killed may have left these.
    unlink(lock->copy);
    unlink(format(arena, "%s.lock", lock->copy));

    AUTO_FD from = open(lock->index, O_RDONLY | O_CLOEXEC);
    if (from < 0 && errno == ENOENT) {
        return true; // Nothing was ever staged.
    }
    struct stat status;
    Str content;
    if (from < 0 || fstat(from, &status) != 0 ||
        !fd_read_all(arena, from, LARGEST_INDEX, &content)) {
        return FAIL_ERRNO(error, "read the repository's index", lock->index);
    }
    // The index's own time tells which of its entries are too recent to be trusted.
    const struct timespec times[] = {status.st_atim, status.st_mtim};
    AUTO_FD to = create_new(lock->copy);
    return (to >= 0 && fd_write_all(to, content) && futimens(to, times) == 0) ||
           FAIL_ERRNO(error, "write to the repository", lock->copy);
}

/** Takes the lock, after a short wait if need be, and makes the copy. Release it in any case. */
static bool index_lock_take(Arena *arena, const char *git_folder, IndexLock *lock, Error *error) {
    *lock = (IndexLock){.index = path_join(arena, git_folder, "index"),
                        .copy = path_join(arena, git_folder, "index.patch-executor")};
    const char *path = path_join(arena, git_folder, "index.lock");
    for (int waited_ms = 0; !try_lock(lock, path); waited_ms += RETRY_MS) {
        if (errno != EEXIST) {
            return FAIL_ERRNO(error, "write to the repository", git_folder);
        }
        if (waited_ms >= LOCK_TIMEOUT_MS) {
            return fail_locked(path, error);
        }
        usleep(RETRY_MS * 1000);
    }
    return copy_index(arena, lock, error);
}

bool index_lock_publish(const IndexLock *lock, Error *error) {
    return rename(lock->copy, lock->index) == 0 ||
           FAIL_ERRNO(error, "write the index", lock->index);
}

/** Removes the copy and the lock, if it is held. */
static void index_lock_release(IndexLock *lock) {
    if (lock->held) {
        unlink(lock->copy);
        unlink(lock->held);
        lock->held = NULL;
        sigprocmask(SIG_SETMASK, &lock->signals, NULL);
    }
}

const char *repository_find_worktree(Arena *arena, const char *path) {
    while (!same(path, "/")) {
        path = path_folder(arena, path);
        if (access(path_join(arena, path, ".git"), F_OK) == 0) {
            return path;
        }
    }
    return NULL;
}

static bool owned_by_another_user(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid != geteuid();
}

static bool open_handle(Repository *repository, Error *error) {
    const char *worktree = repository->worktree;
    // libgit2 before 1.8 would reject this extension, for a file that config.c reads in its stead.
    const char *extensions[] = {"worktreeconfig"};
    int code = git.libgit2_opts(GIT_OPT_SET_EXTENSIONS, extensions, COUNT_OF(extensions));
    if (code == 0) {
        code = git.repository_open_ext(&repository->handle, worktree, GIT_REPOSITORY_OPEN_NO_SEARCH,
                                       NULL);
    }
    if (git_succeeded(code, "open the repository", error)) {
        return true;
    }
    // libgit2 1.5 calls another user's repository "not found".
    bool foreign = owned_by_another_user(worktree) ||
                   owned_by_another_user(path_join(repository->arena, worktree, ".git"));
    if (code == GIT_EOWNER || (code == GIT_ENOTFOUND && foreign)) {
        error_set(error, "add it to safe.directory in ~/.gitconfig, or " USE_GIT,
                  "cannot open the repository: another user owns it");
    }
    error_in_file(error, worktree);
    return false;
}

static bool open_head(Repository *repository, Error *error) {
    git_reference *head = NULL;
    if (!git_succeeded(git.reference_lookup(&head, repository->handle, "HEAD"), "read HEAD",
                       error)) {
        return false;
    }
    const char *branch_ref = git.reference_symbolic_target(head);
    if (branch_ref) {
        repository->branch_ref = str_copy(repository->arena, str(branch_ref));
    }
    git.reference_free(head);
    git_oid id;
    int code = git.reference_name_to_id(&id, repository->handle, "HEAD");
    if (code == GIT_ENOTFOUND) {
        return true; // An unborn branch.
    }
    if (code == 0) {
        code = git.commit_lookup(&repository->head, repository->handle, &id);
    }
    if (code == 0) {
        code = git.commit_tree(&repository->tree, repository->head);
    }
    return git_succeeded(code, "read HEAD", error);
}

static bool read_config(Repository *repository, Error *error) {
    Arena *arena = repository->arena;
    git_repository *handle = repository->handle;
    RepositoryFacts facts = {
        .worktree = repository->worktree,
        .git_folder = path_resolve(arena, NULL, git.repository_path(handle), error),
        .common_folder = path_resolve(arena, NULL, git.repository_commondir(handle), error),
    };
    Str branch = str(repository->branch_ref ? repository->branch_ref : "");
    if (str_take(&branch, "refs/heads/")) {
        facts.branch = branch.data;
    }
    return facts.git_folder && facts.common_folder &&
           config_read(arena, facts, &repository->config, error);
}

/** Fails unless the work tree is the folder that holds `.git`. */
static bool check_worktree(const Repository *repository, Error *error) {
    Arena *arena = repository->arena;
    const char *actual = git.repository_workdir(repository->handle);
    bool bare = !actual;
    if (repository->config.per_worktree) {
        // These two may be in config.worktree, where libgit2 has not looked.
        const char *moved = config_text(&repository->config, "core.worktree");
        if (moved) {
            const char *folder = git.repository_path(repository->handle);
            actual = moved[0] == '/' ? moved : path_join(arena, folder, moved);
        }
        if (!config_flag(&repository->config, "core.bare", &bare, error)) {
            return false;
        }
    }
    if (actual && !bare) {
        actual = path_resolve(arena, NULL, actual, error);
        if (!actual) {
            return false;
        }
        if (same(actual, repository->worktree)) {
            return true;
        }
    }
    return FAIL_IN(error, repository->worktree, USE_GIT,
                   "this repository is bare, or has its work tree elsewhere");
}

/**
 * Makes libgit2 go by the configuration that git would, for line endings, modes and ignore rules.
 * It takes one only from a file, and a file in memory works on a full disk too.
 */
static bool share_config(Repository *repository, Error *error) {
    const char *action = "hand git's configuration to libgit2";
    int fd = memfd_create("git-config", MFD_CLOEXEC);
    repository->shared_config = fd;
    const char *path = format(repository->arena, "/proc/self/fd/%d", fd);
    if (fd < 0 || !fd_write_all(fd, config_core_section(repository->arena, &repository->config)) ||
        access(path, R_OK) != 0) {
        return FAIL_ERRNO(error, action, path);
    }
    git_config *config = NULL;
    int code = git.config_open_ondisk(&config, path);
    if (code == 0) {
        code = git.repository_set_config(repository->handle, config);
    }
    git.config_free(config);
    return git_succeeded(code, action, error);
}

static bool open_index(Repository *repository, Error *error) {
    int code = git.index_open(&repository->index, repository->lock.copy);
    if (code == 0) {
        code = git.repository_set_index(repository->handle, repository->index);
    }
    if (code == 0) {
        code = git.index_set_caps(repository->index, GIT_INDEX_CAPABILITY_FROM_OWNER);
    }
    if (git_succeeded(code, "read the repository's index", error)) {
        return true;
    }
    // libgit2 1.5 does not say which extension of the index it met, but the configuration does.
    bool sparse = false;
    if (config_flag(&repository->config, "index.sparse", &sparse, error) && sparse) {
        error_prefix(error, "index.sparse is set, and libgit2 cannot read a sparse index; ");
        error_help(error, "run `git sparse-checkout reapply --no-sparse-index`, or " USE_GIT);
    }
    return false;
}

bool repository_open(Arena *arena, const char *path, Repository *repository, Error *error) {
    *repository = (Repository){
        .arena = arena,
        .worktree = repository_find_worktree(arena, path),
        .shared_config = -1,
    };
    if (!repository->worktree) {
        return FAIL_IN(error, path, "run `git init` there, or leave --commit out",
                       "this is not in a git repository");
    }
    return open_handle(repository, error) &&
           index_lock_take(arena, git.repository_path(repository->handle), &repository->lock,
                           error) &&
           open_head(repository, error) && read_config(repository, error) &&
           check_worktree(repository, error) && share_config(repository, error) &&
           open_index(repository, error);
}

void repository_close(Repository *repository) {
    git.tree_free(repository->tree);
    git.commit_free(repository->head);
    git.index_free(repository->index);
    git.repository_free(repository->handle);
    fd_close(&repository->shared_config);
    index_lock_release(&repository->lock);
}
