/** Who commits, and when, as git decides it. libgit2 before 1.9 reads none of the variables. */
#pragma once

#include "git/library.h"

/** The signature for `role`, "author" or "committer". Free it with `git.signature_free`. */
bool identity_read(const git_config *config, const char *role, git_signature **signature,
                   Error *error);

/** The value of `key` from GIT_CONFIG_COUNT or a snapshot of the configuration, or NULL. */
const char *config_text(const git_config *config, const char *key);

/** The same for a key that is true or false. */
bool config_flag(const git_config *config, const char *key, bool fallback);
