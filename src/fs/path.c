#include "fs/path.h"

#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40 }; // as in Linux

/**
 * The home of `user`, or ours if that is empty; NULL if unknown. Reads the password file itself,
 * because getpwnam cannot be linked statically.
 */
static const char *home_of(Arena *arena, Str user) {
    FILE *users = fopen("/etc/passwd", "re");
    if (!users) {
        return NULL;
    }
    const char *home = NULL;
    for (const struct passwd *entry; !home && (entry = fgetpwent(users));) {
        bool matches = user.len ? str_is(user, entry->pw_name) : entry->pw_uid == getuid();
        if (matches) {
            home = str_copy(arena, str(entry->pw_dir));
        }
    }
    fclose(users);
    return home;
}

const char *path_expand_home(Arena *arena, const char *path) {
    if (path[0] != '~') {
        return path;
    }
    Str user = {path + 1, strcspn(path + 1, "/")};
    const char *home = user.len ? NULL : getenv("HOME");
    if (!home) {
        home = home_of(arena, user);
    }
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
    if (len == 0) {
        return ".";
    }
    if (len == 1) {
        return "/";
    }
    return str_copy(arena, (Str){path, len - strlen("/")});
}

const char *path_below(const char *path, const char *folder) {
    Str rest = str(path);
    if (!str_take(&rest, folder)) {
        return NULL;
    }
    if (!str_ends(str(folder), "/") && !str_take(&rest, "/")) {
        return NULL;
    }
    return rest.data;
}

bool path_is_descriptor(const char *path) {
    return fnmatch("/proc/*/fd/*", path, FNM_PATHNAME) == 0;
}

/** Drops the last part of `path`, with its slash, but none of its first `floor` bytes. */
static void drop_last_part(Buffer *path, size_t floor) {
    while (path->len > floor) {
        path->len--;
        if (path->data[path->len] == '/') {
            return;
        }
    }
}

/*
 * realpath knows no other root, and needs the file to exist. So this does as the kernel does: it
 * moves one part at a time from `rest` to `done`, and where that makes `done` a link, takes the
 * part back and puts the link's text before `rest`. `done` thus never holds a link, which makes it
 * right to treat `..` as text. It ends because only MOST_LINKS links can lengthen `rest`.
 */
const char *path_resolve(Arena *arena, const char *root, const char *path, Error *error) {
    assert(!root || root[0] == '/');
    Buffer done = {.arena = arena}; // Without a last slash, so `/` is empty.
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
        if (!part.len || str_is(part, ".")) {
            continue;
        }
        if (str_is(part, "..")) {
            drop_last_part(&done, floor);
            continue;
        }
        size_t folder_len = done.len;
        buffer_format(&done, "/%.*s", STR_ARG(part));
        if (!rest.len && path_is_descriptor(done.data)) {
            break; // Its link may name no file, as `pipe:[7]`.
        }
        ssize_t link_len = readlink(done.data, scratch, sizeof scratch);
        if (link_len <= 0) {
            continue;
        }
        if (++links > MOST_LINKS) {
            errno = ELOOP;
            error_from_errno(error, "follow the links", path);
            return NULL;
        }
        done.len = scratch[0] == '/' ? floor : folder_len;
        rest = str(format(arena, "%.*s/%.*s", (int)link_len, scratch, STR_ARG(rest)));
    }
    return done.len ? buffer_str(&done).data : "/";
}

bool path_is_python(const char *path) {
    return str_ends(str(path), ".py");
}

bool path_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool path_is_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool path_is_link(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
}

int path_entry_type(DIR *folder, const struct dirent *entry) {
    struct stat status;
    if (entry->d_type == DT_UNKNOWN &&
        fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        return IFTODT(status.st_mode);
    }
    return entry->d_type;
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
