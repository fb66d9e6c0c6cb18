/*
 * Commits in two halves. commit_prepare checks all that could stop the commit, before any file is
 * written: the repository's state, and that each file has no uncommitted edits but ours.
 *
 * commit_make then works in an order in which a failure at any point, such as a full disk, leaves a
 * sound repository: write the objects and read them back, write the index, move HEAD and read it
 * back. Reading back is needed because libgit2 1.5 reports success for a commit that it could not
 * write.
 */
#include "patch/git/commit.h"

#include "fs/file.h"
#include "fs/path.h"
#include "patch/git/identity.h"
#include "patch/git/repository.h"

#include <assert.h>
#include <strings.h>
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

/** Fails if git would not commit now, or would do something that libgit2 leaves out. */
static bool repository_check(const Repository *repository, Error *error) {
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

/** Fails unless the file, `name` in the work tree, can be committed with nothing else in it. */
static bool repository_check_file(const Repository *repository, const CommitFile *file,
                                  const char *name, Error *error) {
    bool ok = check_place(repository, file->path, name, error) &&
              check_filters(repository, name, error) &&
              check_against_head(repository, file, name, error);
    if (!ok) {
        error_in_file(error, file->path);
    }
    return ok;
}

struct Commit {
    Repository repository;
    git_signature *author, *committer;
    Strings names; ///< The files, from the top of the work tree.
};

static bool prepare(Arena *arena, Commit *commit, CommitFiles files, Error *error) {
    Repository *repository = &commit->repository;
    if (!repository_open(arena, files.items[0].path, repository, error) ||
        !repository_check(repository, error) ||
        !identity_read(&repository->config, "author", &commit->author, error) ||
        !identity_read(&repository->config, "committer", &commit->committer, error)) {
        return false;
    }
    VEC_EACH (file, files) {
        const char *name = path_below(file->path, repository->worktree);
        if (!repository_check_file(repository, file, name, error)) {
            return false;
        }
        VEC_PUSH(arena, commit->names, name);
    }
    return true;
}

Commit *commit_prepare(Arena *arena, CommitFiles files, Error *error) {
    assert(files.count > 0);
    if (!git_library_open(error)) {
        return NULL;
    }
    Commit *commit = NEW(arena, Commit);
    if (!prepare(arena, commit, files, error)) {
        commit_close(&commit);
    }
    return commit;
}

/** Stores the file and enters it in the index in memory, with the marks that the user gave it. */
static int stage(git_index *index, const char *name, git_tree_update *update) {
    const git_index_entry *old = git.index_get_bypath(index, name, 0);
    uint16_t assume_unchanged = old ? old->flags & GIT_INDEX_ENTRY_VALID : 0;
    uint16_t skip_worktree = old ? old->flags_extended & GIT_INDEX_ENTRY_SKIP_WORKTREE : 0;
    int code = git.index_add_bypath(index, name);
    if (code < 0) {
        return code;
    }
    const git_index_entry *added = git.index_get_bypath(index, name, 0);
    assert(added);
    git_index_entry entry = *added;
    entry.path = name;
    entry.flags |= assume_unchanged;
    entry.flags_extended |= skip_worktree;
    *update = (git_tree_update){
        .action = GIT_TREE_UPDATE_UPSERT,
        .id = entry.id,
        .filemode = entry.mode,
        .path = name,
    };
    return git.index_add(index, &entry);
}

/** Stages the files, and builds the tree from HEAD's: the index's holds what else is staged. */
static bool build_tree(Commit *commit, git_tree **tree, Error *error) {
    Repository *repository = &commit->repository;
    size_t count = commit->names.count;
    git_tree_update *updates = NEW_ARRAY(repository->arena, git_tree_update, count);
    int code = 0;
    for (size_t i = 0; code == 0 && i < count; i++) {
        code = stage(repository->index, commit->names.items[i], &updates[i]);
    }
    git_oid id;
    if (code == 0) {
        code = git.tree_create_updated(&id, repository->handle, repository->tree, count, updates);
    }
    if (code == 0) {
        code = git.tree_lookup(tree, repository->handle, &id);
    }
    return git_succeeded(code, "store the files", error);
}

/** Reads each file, and so each tree above it, from the store. libgit2 checks their hashes. */
static bool read_files_back(const Commit *commit, const git_tree *tree, Error *error) {
    int code = 0;
    for (size_t i = 0; code == 0 && i < commit->names.count; i++) {
        git_tree_entry *entry = NULL;
        git_blob *blob = NULL;
        code = git.tree_entry_bypath(&entry, tree, commit->names.items[i]);
        if (code == 0) {
            code = git.blob_lookup(&blob, commit->repository.handle, git.tree_entry_id(entry));
        }
        git.blob_free(blob);
        git.tree_entry_free(entry);
    }
    return git_succeeded(code, "read the stored files back", error);
}

static bool write_index(const Repository *repository, Error *error) {
    return git_succeeded(git.index_write(repository->index), "write the index", error) &&
           git_succeeded(git.index_read(repository->index, true), "read the index back", error) &&
           index_lock_publish(&repository->lock, error);
}

/** The encoding that git would name in the commit; NULL for UTF-8. */
static const char *message_encoding(const Config *config) {
    const char *name = config_text(config, "i18n.commitencoding");
    if (name && (strcasecmp(name, "utf-8") == 0 || strcasecmp(name, "utf8") == 0)) {
        return NULL;
    }
    return name;
}

/** Whether the commit can be read from the store and, given a `ref`, is what that points at. */
static bool commit_is_there(const Repository *repository, const git_oid *id, const char *ref) {
    git_commit *stored = NULL;
    if (git.commit_lookup(&stored, repository->handle, id) != 0) {
        return false;
    }
    git.commit_free(stored);
    if (!ref) {
        return true;
    }
    git_oid target;
    return git.reference_name_to_id(&target, repository->handle, ref) == 0 &&
           git.oid_equal(&target, id);
}

/** Stores the commit, unless it is there. Given a `ref`, moves that to it from the old HEAD. */
static bool store_commit(Commit *commit, const git_tree *tree, const char *message, const char *ref,
                         git_oid *id, Error *error) {
    Repository *repository = &commit->repository;
    git.error_clear();
    // This fails if HEAD has moved since it was read. The parents' type differs between releases.
    int code = git.commit_create(id, repository->handle, ref, commit->author, commit->committer,
                                 message_encoding(&repository->config), message, tree,
                                 repository->head ? 1 : 0, (void *)&repository->head);
    // A failure that libgit2 hides still leaves its reason, until the next call replaces that.
    Error failure;
    git_succeeded(GIT_ERROR, "commit", &failure);
    if (code < 0 || !commit_is_there(repository, id, ref)) {
        *error = failure;
        return false;
    }
    return true;
}

static bool commit_tree(Commit *commit, const git_tree *tree, const char *message, const char **id,
                        Error *error) {
    Repository *repository = &commit->repository;
    if (repository->tree && git.oid_equal(git.tree_id(tree), git.tree_id(repository->tree))) {
        return write_index(repository, error);
    }
    git_oid commit_id = {0};
    if (!read_files_back(commit, tree, error) ||
        !store_commit(commit, tree, message, NULL, &commit_id, error) ||
        !write_index(repository, error) ||
        !store_commit(commit, tree, message, "HEAD", &commit_id, error)) {
        return false;
    }
    *id = str_copy(repository->arena, str(git.oid_tostr_s(&commit_id)));
    return true;
}

bool commit_make(Commit *commit, const char *message, const char **id, Error *error) {
    const char *text = format(commit->repository.arena, "%.*s\n", STR_ARG(str_trim(str(message))));
    git_tree *tree = NULL;
    *id = NULL;
    bool ok = build_tree(commit, &tree, error) && commit_tree(commit, tree, text, id, error);
    git.tree_free(tree);
    return ok;
}

static const char *hooks_folder(const Repository *repository) {
    Arena *arena = repository->arena;
    const char *chosen = config_text(&repository->config, "core.hookspath");
    if (!chosen) {
        return path_join(arena, git.repository_commondir(repository->handle), "hooks");
    }
    chosen = path_expand_home(arena, chosen);
    return chosen[0] == '/' ? chosen : path_join(arena, repository->worktree, chosen);
}

Strings commit_hooks(const Commit *commit) {
    static const char *const HOOKS[] = {"pre-commit", "prepare-commit-msg", "commit-msg",
                                        "post-commit"};
    const Repository *repository = &commit->repository;
    Arena *arena = repository->arena;
    const char *folder = hooks_folder(repository);
    Strings found = {0};
    for (size_t i = 0; i < COUNT_OF(HOOKS); i++) {
        if (access(path_join(arena, folder, HOOKS[i]), X_OK) == 0) {
            VEC_PUSH(arena, found, HOOKS[i]);
        }
    }
    return found;
}

void commit_close(Commit **commit) {
    if (*commit) {
        git.signature_free((*commit)->author);
        git.signature_free((*commit)->committer);
        repository_close(&(*commit)->repository);
        git.libgit2_shutdown();
        *commit = NULL;
    }
}
