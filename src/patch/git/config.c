/*
 * Gathers git's configuration into one list: the system's file, the user's, the repository's, the
 * work tree's, and then the environment. An included file's entries stand where it is included.
 *
 * libgit2 parses each file and follows `include.path`. The rest is done here, because its releases
 * differ from git, and from each other, in which files, variables and conditions they know.
 * Includes end, since they nest no deeper than git allows.
 *
 *     [user] name = Home
 *     [includeIf "gitdir:~/work/"] path = work.conf      which has: [user] name = Work
 *
 * In ~/work/serve the list has both names, and the later one, Work, counts.
 */
#include "patch/git/config.h"

#include "fs/path.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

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

/**
 * Whether a condition such as `gitdir:~/work/` holds. `origin` is the file that has it, or NULL.
 * As in git, one of an unknown kind does not hold.
 */
static bool condition_holds(Arena *arena, const RepositoryFacts *facts, const char *condition,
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

enum { DEEPEST_INCLUDE = 10 };

#define FIX_CONFIG_HELP "mend git's configuration; `git config --list --show-origin` shows it"

typedef struct {
    Arena *arena;
    RepositoryFacts facts;
    Config *config;
    Error *error;
} Reader;

static bool read_file(Reader *reader, const char *path, unsigned depth);

static const ConfigEntry *find_last(const Config *config, const char *key) {
    for (size_t i = config->entries.count; i-- > 0;) {
        if (same(config->entries.items[i].key, key)) {
            return &config->entries.items[i];
        }
    }
    return NULL;
}

const char *config_text(const Config *config, const char *key) {
    const ConfigEntry *entry = find_last(config, key);
    return entry ? entry->value : NULL;
}

static bool parse_flag(const char *name, const char *text, bool *flag, Error *error) {
    int value = 1;
    if (text && git.config_parse_bool(&value, text) != 0) {
        return FAIL(error, FIX_CONFIG_HELP, "%s is '%s', which is neither true nor false", name,
                    text);
    }
    *flag = value;
    return true;
}

bool config_flag(const Config *config, const char *key, bool *flag, Error *error) {
    const ConfigEntry *entry = find_last(config, key);
    return !entry || parse_flag(key, entry->value, flag, error);
}

/** The middle of `section.SUBSECTION.name`, or NULL if the key has other ends. */
static const char *subsection(Arena *arena, const char *key, const char *start, const char *end) {
    Str rest = str(key);
    if (!str_take(&rest, start) || !str_ends(rest, end)) {
        return NULL;
    }
    rest.len -= strlen(end);
    return str_copy(arena, rest);
}

/** The file that an include names. `origin` is the including file, or NULL for a variable. */
static const char *included_path(Reader *reader, ConfigEntry entry, const char *origin) {
    const char *path = entry.value ? path_expand_home(reader->arena, entry.value) : "";
    if (path[0] == '/') {
        return path;
    }
    // %(prefix) is where git is installed, which only git knows.
    if (!path[0] || !origin || str_starts(str(path), "%(prefix)/")) {
        error_set(reader->error, USE_GIT, "cannot tell which file %s = '%s' names", entry.key,
                  path);
        return NULL;
    }
    return path_join(reader->arena, path_folder(reader->arena, origin), path);
}

static bool include(Reader *reader, ConfigEntry entry, const char *origin, unsigned depth) {
    const char *path = included_path(reader, entry, origin);
    return path && read_file(reader, path, depth + 1);
}

/** Adds the entry and, if it is an `includeIf` whose condition holds, the file that it names. */
static bool add_entry(Reader *reader, ConfigEntry entry, const char *origin, unsigned depth) {
    VEC_PUSH(reader->arena, reader->config->entries, entry);
    const char *condition = subsection(reader->arena, entry.key, "includeif.", ".path");
    if (condition && condition_holds(reader->arena, &reader->facts, condition, origin)) {
        return include(reader, entry, origin, depth);
    }
    return true;
}

static bool read_entries(Reader *reader, git_config_iterator *iterator, const char *path,
                         unsigned depth) {
    // libgit2 tells only how deep in includes an entry is. This is the file at each depth.
    const char *origins[DEEPEST_INCLUDE + 2] = {0};
    origins[depth] = path;
    git_config_entry *next = NULL;
    int code;
    while ((code = git.config_next(&next, iterator)) == 0) {
        unsigned level = depth + next->include_depth;
        if (level > DEEPEST_INCLUDE) {
            return FAIL_IN(reader->error, path, FIX_CONFIG_HELP, "includes nest more than %d deep",
                           DEEPEST_INCLUDE);
        }
        ConfigEntry entry = {
            .key = str_copy(reader->arena, str(next->name)),
            .value = next->value ? str_copy(reader->arena, str(next->value)) : NULL,
        };
        if (same(entry.key, "include.path")) {
            origins[level + 1] = included_path(reader, entry, origins[level]);
            if (!origins[level + 1]) {
                return false;
            }
        }
        if (!add_entry(reader, entry, origins[level], level)) {
            return false;
        }
    }
    return code == GIT_ITEROVER || git_succeeded(code, "read git's configuration", reader->error);
}

static bool read_file(Reader *reader, const char *path, unsigned depth) {
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0) {
        bool absent = errno == ENOENT || errno == ENOTDIR;
        return absent || FAIL_ERRNO(reader->error, "read git's configuration", path);
    }
    if (S_ISCHR(status.st_mode)) {
        return true; // /dev/null is the usual way to switch a file off.
    }
    if (!S_ISREG(status.st_mode)) {
        return FAIL_IN(reader->error, path, USE_GIT, "git's configuration is not a regular file");
    }
    if (depth > DEEPEST_INCLUDE) {
        return FAIL_IN(reader->error, path, FIX_CONFIG_HELP, "includes nest more than %d deep",
                       DEEPEST_INCLUDE);
    }
    const char *action = "read git's configuration";
    git_config *file = NULL;
    git_config_iterator *iterator = NULL;
    bool ok = git_succeeded(git.config_open_ondisk(&file, path), action, reader->error) &&
              git_succeeded(git.config_iterator_new(&iterator, file), action, reader->error) &&
              read_entries(reader, iterator, path, depth);
    git.config_iterator_free(iterator);
    git.config_free(file);
    return ok;
}

static bool read_system_file(Reader *reader) {
    const char *off = getenv("GIT_CONFIG_NOSYSTEM");
    const char *path = getenv("GIT_CONFIG_SYSTEM");
    bool skipped = false;
    if (off && !parse_flag("GIT_CONFIG_NOSYSTEM", off, &skipped, reader->error)) {
        return false;
    }
    return skipped || read_file(reader, path ? path : "/etc/gitconfig", 0);
}

static bool read_user_files(Reader *reader) {
    Arena *arena = reader->arena;
    const char *chosen = getenv("GIT_CONFIG_GLOBAL");
    if (chosen) {
        return read_file(reader, chosen, 0);
    }
    const char *home = getenv("HOME");
    const char *xdg = getenv("XDG_CONFIG_HOME");
    if (!xdg || !xdg[0]) {
        xdg = home ? path_join(arena, home, ".config") : NULL;
    }
    if (xdg && !read_file(reader, path_join(arena, xdg, "git/config"), 0)) {
        return false;
    }
    return !home || read_file(reader, path_join(arena, home, ".gitconfig"), 0);
}

static bool read_repository_files(Reader *reader) {
    Arena *arena = reader->arena;
    Config *config = reader->config;
    size_t first = config->entries.count;
    if (!read_file(reader, path_join(arena, reader->facts.common_folder, "config"), 0)) {
        return false;
    }
    // Only the repository's own file can switch an extension on.
    for (size_t i = first; i < config->entries.count; i++) {
        ConfigEntry entry = config->entries.items[i];
        if (same(entry.key, "extensions.worktreeconfig") &&
            !parse_flag(entry.key, entry.value, &config->per_worktree, reader->error)) {
            return false;
        }
    }
    return !config->per_worktree ||
           read_file(reader, path_join(arena, reader->facts.git_folder, "config.worktree"), 0);
}

/** Adds an entry from the environment, where keys are as the user typed them. */
static bool add_typed_entry(Reader *reader, Str typed, const char *value) {
    char *key = str_copy(reader->arena, typed);
    const char *first_dot = strchr(key, '.'), *last_dot = strrchr(key, '.');
    if (!first_dot) {
        return FAIL(reader->error, FIX_CONFIG_HELP,
                    "the key '%s' in the environment has no section", key);
    }
    for (char *letter = key; *letter; letter++) {
        if (letter < first_dot || letter > last_dot) {
            *letter = (char)tolower((unsigned char)*letter);
        }
    }
    ConfigEntry entry = {.key = key, .value = value};
    if (same(key, "include.path")) {
        return include(reader, entry, NULL, 0);
    }
    return add_entry(reader, entry, NULL, 0);
}

static bool read_numbered_variables(Reader *reader) {
    const char *text = getenv("GIT_CONFIG_COUNT");
    int64_t count = 0;
    if (text && text[0] && (!str_to_int(str(text), &count) || count < 0)) {
        return FAIL(reader->error, FIX_CONFIG_HELP, "GIT_CONFIG_COUNT is '%s', which is no count",
                    text);
    }
    for (long long i = 0; i < count; i++) {
        const char *key = getenv(format(reader->arena, "GIT_CONFIG_KEY_%lld", i));
        const char *value = getenv(format(reader->arena, "GIT_CONFIG_VALUE_%lld", i));
        if (!key || !value) {
            return FAIL(reader->error, FIX_CONFIG_HELP,
                        "GIT_CONFIG_KEY_%lld or GIT_CONFIG_VALUE_%lld is not set", i, i);
        }
        if (!add_typed_entry(reader, str(key), value)) {
            return false;
        }
    }
    return true;
}

/** Takes a word that is quoted as for a shell, such as `'it'\''s'`. NULL if none is there. */
static const char *take_quoted(Arena *arena, Str *rest) {
    Buffer word = {.arena = arena};
    while (str_take(rest, "'") && str_contains(*rest, "'")) {
        buffer_add(&word, str_cut(rest, '\''));
        if (str_take(rest, "\\'")) {
            buffer_add_char(&word, '\'');
        } else if (str_take(rest, "\\!")) {
            buffer_add_char(&word, '!');
        } else {
            return buffer_str(&word).data;
        }
    }
    return NULL;
}

/** Takes `'key'='value'`, `'key'=`, `'key=value'` or `'key'`. */
static bool take_option(Arena *arena, Str *rest, Str *key, const char **value) {
    const char *word = take_quoted(arena, rest);
    if (!word) {
        return false;
    }
    *key = str(word);
    *value = NULL;
    if (str_take(rest, "=")) {
        if (str_starts(*rest, "'")) {
            *value = take_quoted(arena, rest);
            return *value != NULL;
        }
    } else if (strchr(word, '=')) {
        key->len = strcspn(word, "=");
        *value = word + key->len + 1;
    }
    return true;
}

/** Reads what `git -c KEY=VALUE` hands on to the aliases and hooks that it starts. */
static bool read_command_line_options(Reader *reader) {
    const char *text = getenv("GIT_CONFIG_PARAMETERS");
    for (Str rest = str(text ? text : ""); rest.len; rest = str_trim(rest)) {
        Str key;
        const char *value;
        if (!take_option(reader->arena, &rest, &key, &value)) {
            return FAIL(reader->error, FIX_CONFIG_HELP,
                        "GIT_CONFIG_PARAMETERS is not in git's format");
        }
        if (!add_typed_entry(reader, key, value)) {
            return false;
        }
    }
    return true;
}

static bool read_all(Reader *reader) {
    *reader->config = (Config){0};
    return read_system_file(reader) && read_user_files(reader) && read_repository_files(reader) &&
           read_numbered_variables(reader) && read_command_line_options(reader);
}

bool config_read(Arena *arena, RepositoryFacts facts, Config *config, Error *error) {
    Reader reader = {.arena = arena, .facts = facts, .config = config, .error = error};
    // A `hasconfig:` condition asks about remotes that may be set later, so all is read twice.
    if (!read_all(&reader)) {
        return false;
    }
    VEC_EACH (entry, config->entries) {
        if (entry->value && subsection(arena, entry->key, "remote.", ".url")) {
            VEC_PUSH(arena, reader.facts.remote_urls, entry->value);
        }
    }
    return !reader.facts.remote_urls.count || read_all(&reader);
}

static void add_quoted(Buffer *text, const char *value) {
    buffer_add_char(text, '"');
    for (; *value; value++) {
        if (strchr("\"\\\n", *value)) {
            buffer_add_char(text, '\\');
        }
        buffer_add_char(text, *value == '\n' ? 'n' : *value);
    }
    buffer_add_char(text, '"');
}

Str config_core_section(Arena *arena, const Config *config) {
    Buffer text = {.arena = arena};
    buffer_add(&text, str("[core]\n"));
    VEC_EACH (entry, config->entries) {
        Str name = str(entry->key);
        if (!str_take(&name, "core.") || str_contains(name, ".")) {
            continue;
        }
        buffer_add(&text, name);
        if (entry->value) {
            buffer_add_char(&text, '=');
            add_quoted(&text, entry->value);
        }
        buffer_add_char(&text, '\n');
    }
    return buffer_str(&text);
}
