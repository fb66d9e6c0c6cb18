#include "patch/git/condition.h"

#include "fs/path.h"

#include <fnmatch.h>
#include <stdlib.h>

/**
 * Matches one part between slashes at a time. A part `**` stands for any number of parts. Each
 * call goes on with a shorter pattern, so it ends.
 */
static bool glob_matches(Arena *arena, const char *pattern, const char *text, int flags) {
    const char *pattern_slash = strchr(pattern, '/'), *text_slash = strchr(text, '/');
    const char *part = str_copy(arena, (Str){pattern, strcspn(pattern, "/")});
    if (same(part, "**")) {
        while (pattern_slash && !glob_matches(arena, pattern_slash + 1, text, flags)) {
            text = strchr(text, '/');
            if (!text) {
                return false;
            }
            text++;
        }
        return true;
    }
    if (fnmatch(part, str_copy(arena, (Str){text, strcspn(text, "/")}), flags) != 0) {
        return false;
    }
    if (!pattern_slash || !text_slash) {
        return !pattern_slash && !text_slash;
    }
    return glob_matches(arena, pattern_slash + 1, text_slash + 1, flags);
}

/** A pattern that ends in a slash matches all below it. */
static const char *with_all_below(Arena *arena, const char *pattern) {
    return str_ends(str(pattern), "/") ? format(arena, "%s**", pattern) : pattern;
}

static const char *resolved(Arena *arena, const char *path) {
    char real[PATH_MAX];
    return realpath(path, real) ? str_copy(arena, str(real)) : path;
}

/** A pattern that matches just this text. */
static const char *escaped(Arena *arena, const char *text) {
    Buffer pattern = {.arena = arena};
    for (; *text; text++) {
        buffer_format(&pattern, "%s%c", strchr("*?[\\", *text) ? "\\" : "", *text);
    }
    return buffer_str(&pattern).data;
}

static bool git_folder_matches(Arena *arena, const RepositoryFacts *facts, const char *pattern,
                               const char *origin, int flags) {
    if (str_starts(str(pattern), "~/")) {
        pattern = path_join(arena, resolved(arena, path_expand_home(arena, "~")), pattern + 2);
    } else if (pattern[0] == '~') {
        pattern = path_expand_home(arena, pattern);
    } else if (str_starts(str(pattern), "./")) {
        if (!origin) {
            return false;
        }
        const char *folder = path_folder(arena, resolved(arena, origin));
        pattern = path_join(arena, escaped(arena, folder), pattern + 2);
    } else if (pattern[0] != '/') {
        pattern = format(arena, "**/%s", pattern);
    }
    pattern = with_all_below(arena, pattern);
    if (glob_matches(arena, pattern, facts->git_folder, flags)) {
        return true;
    }
    // At the top of the work tree, git also tries the name by which the shell came there.
    const char *shell_folder = getenv("PWD");
    if (!shell_folder || !same(resolved(arena, "."), facts->worktree)) {
        return false;
    }
    const char *alias = path_join(arena, shell_folder, ".git");
    return same(resolved(arena, alias), facts->git_folder) &&
           glob_matches(arena, pattern, alias, flags);
}

bool condition_holds(Arena *arena, const RepositoryFacts *facts, const char *condition,
                     const char *origin) {
    Str pattern = str(condition);
    if (str_take(&pattern, "gitdir:")) {
        return git_folder_matches(arena, facts, pattern.data, origin, 0);
    }
    if (str_take(&pattern, "gitdir/i:")) {
        return git_folder_matches(arena, facts, pattern.data, origin, FNM_CASEFOLD);
    }
    if (str_take(&pattern, "onbranch:")) {
        return facts->branch &&
               glob_matches(arena, with_all_below(arena, pattern.data), facts->branch, 0);
    }
    if (str_take(&pattern, "hasconfig:remote.*.url:")) {
        VEC_EACH (url, facts->remote_urls) {
            if (glob_matches(arena, pattern.data, *url, 0)) {
                return true;
            }
        }
    }
    return false;
}
