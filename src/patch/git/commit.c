// Makes the commit in an order in which a failure at any point, such as a full disk, leaves a sound
// repository: write the objects and read them back, write the index, move HEAD and read it back.
// Reading back is needed because libgit2 1.5 reports success for a commit that it could not write.
#include "patch/git/commit.h"

#include "fs/path.h"
#include "patch/git/checks.h"
#include "patch/git/identity.h"

#include <assert.h>
#include <strings.h>
#include <unistd.h>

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
