/** Git's configuration, from the places that git reads and in its order. */
#pragma once

#include "patch/git/library.h"

/** What the condition of an `includeIf` can ask about; see git-config(1). */
typedef struct {
    const char *worktree;      ///< Resolved, as are the two folders.
    const char *git_folder;    ///< `.git`, or a linked work tree's own folder in it.
    const char *common_folder; ///< The `.git` that all work trees share.
    const char *branch;        ///< Without `refs/heads/`; NULL if HEAD is detached.
    Strings remote_urls;
} RepositoryFacts;

typedef struct {
    const char *key;   ///< In lower case, but for the subsection: `filter.LFS.clean`.
    const char *value; ///< NULL for a key that stands alone, which means true.
} ConfigEntry;

typedef struct {
    VEC(ConfigEntry) entries; ///< Of two with one key, the later counts.
    bool per_worktree;        ///< Whether the repository has `extensions.worktreeConfig`.
} Config;

/** Reads all that git would read in this repository. Fails on what git could not read either. */
bool config_read(Arena *arena, RepositoryFacts facts, Config *config, Error *error);

/** The value of `key`, which is spelt as in ConfigEntry. NULL if it has none. */
const char *config_text(const Config *config, const char *key);

/** Reads a key that is true or false. `*flag` stays as it is if the key is not set. */
bool config_flag(const Config *config, const char *key, bool *flag, Error *error);

/** The `core` section, as the text of a configuration file. */
Str config_core_section(Arena *arena, const Config *config);
