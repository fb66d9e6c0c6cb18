#include "fs/path.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40 }; // as in Linux

/** Reads the password file itself, because getpwnam cannot be linked statically. */
static const char *home_of(Arena *arena, Str user) {
    const char *home = NULL;
    FILE *users = fopen("/etc/passwd", "re");
    for (const struct passwd *entry; users && !home && (entry = fgetpwent(users));) {
        if (user.len ? str_is(user, entry->pw_name) : entry->pw_uid == getuid()) {
            home = str_copy(arena, str(entry->pw_dir));
        }
    }
    if (users) {
        fclose(users);
    }
    return home;
}

const char *path_expand_home(Arena *arena, const char *path) {
    if (path[0] != '~') {
        return path;
    }
    Str user = {path + 1, strcspn(path + 1, "/")};
    const char *home = user.len ? NULL : getenv("HOME");
    home = home ? home : home_of(arena, user);
    return home ? format(arena, "%s%s", home, user.data + user.len) : path;
}

const char *path_join(Arena *arena, const char *folder, const char *name) {
    return format(arena, "%s%s%s", folder, str_ends(str(folder), "/") ? "" : "/", name);
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_folder(Arena *arena, const char *path) {
    size_t len = (size_t)(path_name(path) - path);
    return len == 0 ? "." : str_copy(arena, (Str){path, len > 1 ? len - 1 : len});
}

const char *path_below(const char *path, const char *folder) {
    Str rest = str(path);
    bool below = str_take(&rest, folder) && (str_ends(str(folder), "/") || str_take(&rest, "/"));
    return below ? rest.data : NULL;
}

bool path_is_descriptor(const char *path) {
    return fnmatch("/proc/*/fd/*", path, FNM_PATHNAME) == 0;
}

const char *path_resolve(Arena *arena, const char *root, const char *path, Error *error) {
    Buffer done = {.arena = arena};
    buffer_add(&done, str(root && !same(root, "/") ? root : ""));
    size_t floor = done.len;
    char scratch[PATH_MAX];
    if (!root && path[0] != '/') {
        if (!getcwd(scratch, sizeof scratch)) {
            error_from_errno(error, "find the working folder", path);
            return NULL;
        }
        buffer_add(&done, str(same(scratch, "/") ? "" : scratch));
    }
    int links = 0;
    for (Str rest = str(path); rest.len;) {
        Str part = str_cut(&rest, '/');
        size_t folder_len = done.len;
        if (str_is(part, "..")) {
            while (done.len > floor && done.data[--done.len] != '/') {
            }
        }
        if (!part.len || str_among(part, ". ..")) {
            continue;
        }
        buffer_format(&done, "/%.*s", STR_ARG(part));
        bool stays = !rest.len && path_is_descriptor(done.data);
        ssize_t len = stays ? -1 : readlink(done.data, scratch, sizeof scratch);
        if (len > 0 && ++links > MOST_LINKS) {
            errno = ELOOP;
            error_from_errno(error, "follow the links", path);
            return NULL;
        }
        if (len > 0) {
            done.len = scratch[0] == '/' ? floor : folder_len;
            rest = str(format(arena, "%.*s/%.*s", (int)len, scratch, STR_ARG(rest)));
        }
    }
    return done.len ? buffer_str(&done).data : "/";
}

bool path_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_is_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

Strings path_list(Arena *arena, const char *folder, const char *pattern) {
    Strings names = {0};
    DIR *listing = opendir(folder);
    if (!listing) {
        return names;
    }
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (fnmatch(pattern, entry->d_name, FNM_PERIOD) == 0) {
            VEC_PUSH(arena, names, str_copy(arena, str(entry->d_name)));
        }
    }
    closedir(listing);
    strings_sort(&names);
    return names;
}
