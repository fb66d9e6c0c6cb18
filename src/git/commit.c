#include "git/commit.h"

#include "fs/path.h"
#include "git/identity.h"
#include "git/repository.h"

#include <unistd.h>

struct Commit {
    Repository repository;
    git_signature *author, *committer;
    Strings names; ///< The files, from the top of the work tree.
};

static bool prepare(Commit *commit, CommitFiles files, Error *error) {
    Repository *repository = &commit->repository;
    bool ok = repository_open(repository, files.items[0].path, error) &&
              repository_check(repository, error) &&
              identity_read(repository->config, "author", &commit->author, error) &&
              identity_read(repository->config, "committer", &commit->committer, error);
    VEC_EACH (file, files) {
        const char *name = ok ? path_below(file->path, repository->worktree) : NULL;
        ok = ok && repository_check_file(repository, file, name, error);
        VEC_PUSH(repository->arena, commit->names, name);
    }
    return ok;
}

Commit *commit_prepare(Arena *arena, CommitFiles files, Error *error) {
    if (!git_library_open(error)) {
        return NULL;
    }
    Commit *commit = NEW(arena, Commit);
    commit->repository.arena = arena;
    if (!prepare(commit, files, error)) {
        commit_close(&commit);
    }
    return commit;
}

/** Stages the files, and builds the tree from HEAD's: the index's holds what else is staged. */
static int build_tree(Commit *commit, git_oid *id) {
    Repository *repository = &commit->repository;
    git_tree_update *updates = NEW_ARRAY(repository->arena, git_tree_update, commit->names.count);
    int code = git.index_read(repository->index, false);
    for (size_t i = 0; code == 0 && i < commit->names.count; i++) {
        const char *name = commit->names.items[i];
        if ((code = git.index_add_bypath(repository->index, name)) == 0) {
            const git_index_entry *entry = git.index_get_bypath(repository->index, name, 0);
            updates[i] = (git_tree_update){GIT_TREE_UPDATE_UPSERT, entry->id, entry->mode, name};
        }
    }
    code = code ? code : git.index_write(repository->index);
    return code ? code
                : git.tree_create_updated(id, repository->handle, repository->tree,
                                          commit->names.count, updates);
}

bool commit_make(Commit *commit, const char *message, const char **id, Error *error) {
    Repository *repository = &commit->repository;
    git_oid tree_id, commit_id;
    *id = NULL;
    if (!git_succeeded(build_tree(commit, &tree_id), "stage the files", error)) {
        return false;
    }
    if (repository->tree && git.oid_equal(&tree_id, git.tree_id(repository->tree))) {
        return true;
    }
    git_tree *tree = NULL;
    const char *text = format(repository->arena, "%.*s\n", STR_ARG(str_trim(str(message))));
    int code = git.tree_lookup(&tree, repository->handle, &tree_id);
    // This fails if HEAD has moved since it was read. The parents' type differs between releases.
    code = code ? code
                : git.commit_create(&commit_id, repository->handle, "HEAD", commit->author,
                                    commit->committer, NULL, text, tree, repository->head ? 1 : 0,
                                    (void *)&repository->head);
    git.tree_free(tree);
    if (code == 0) {
        *id = str_copy(repository->arena, str(git.oid_tostr_s(&commit_id)));
    }
    return git_succeeded(code, "commit", error);
}

Strings commit_hooks(const Commit *commit) {
    static const char *const HOOKS[] = {"pre-commit", "prepare-commit-msg", "commit-msg",
                                        "post-commit"};
    const Repository *repository = &commit->repository;
    Arena *arena = repository->arena;
    const char *folder = config_text(repository->config, "core.hooksPath");
    folder = folder ? path_expand_home(arena, folder)
                    : path_join(arena, git.repository_commondir(repository->handle), "hooks");
    folder = folder[0] == '/' ? folder : path_join(arena, repository->worktree, folder);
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
