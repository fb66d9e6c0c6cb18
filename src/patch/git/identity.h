/** Who commits, and when, as git decides it. libgit2 before 1.9 reads none of the variables. */
#pragma once

#include "patch/git/config.h"

/** The signature for `role`, "author" or "committer". Free it with `git.signature_free`. */
bool identity_read(const Config *config, const char *role, git_signature **signature, Error *error);
