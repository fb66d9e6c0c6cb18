#include "capture/entry.h"

#include "fs/file.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_NAME = 100, MOST_ENTRIES = 100000, DEEPEST_FOLDER = 32 };

bool entry_name_is_plain(const char *name) {
    for (const char *at = name; *at; at++) {
        if (!isalnum((unsigned char)*at) && !strchr("._-", *at)) {
            return false;
        }
    }
    return name[0] && name[0] != '.' && strlen(name) <= LONGEST_NAME;
}

int entry_open_file(int folder, const char *name, int access) {
    int fd = openat(folder, name, access | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat info;
    if (fd >= 0 && (fstat(fd, &info) != 0 || !S_ISREG(info.st_mode))) {
        close(fd);
        errno = EINVAL;
        return -1;
    }
    return fd;
}

int entry_open_folder(int folder, const char *name) {
    return openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool entry_list(Arena *arena, int folder, Strings *names) {
    *names = (Strings){0};
    int fd = entry_open_folder(folder, ".");
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        fd_close(&fd);
        return false;
    }
    int failure = 0;
    while (!failure) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry) {
            failure = errno;
            break;
        }
        if (names->count == MOST_ENTRIES) {
            failure = EMLINK;
        } else if (!same(entry->d_name, ".") && !same(entry->d_name, "..")) {
            VEC_PUSH(arena, *names, str_copy(arena, str(entry->d_name)));
        }
    }
    closedir(listing);
    strings_sort(names);
    errno = failure;
    return !failure;
}

static bool list_below(Arena *arena, int folder, int depth, Strings *names) {
    if (depth == DEEPEST_FOLDER) {
        errno = ELOOP;
        return false;
    }
    return entry_list(arena, folder, names);
}

static bool remove_at_depth(int folder, const char *name, int depth) {
    AUTO_FD inner = entry_open_folder(folder, name);
    if (inner < 0) {
        return unlinkat(folder, name, 0) == 0 || errno == ENOENT;
    }
    AUTO_ARENA arena = {0};
    Strings names;
    if (!list_below(&arena, inner, depth, &names)) {
        return false;
    }
    VEC_EACH (child, names) {
        if (!remove_at_depth(inner, *child, depth + 1)) {
            return false;
        }
    }
    return unlinkat(folder, name, AT_REMOVEDIR) == 0;
}

bool entry_remove(int folder, const char *name) {
    return remove_at_depth(folder, name, 0);
}

static bool copy_file(int folder, const char *name, int new_folder, const char *new_name) {
    AUTO_FD source = entry_open_file(folder, name, O_RDONLY);
    struct stat info;
    if (source < 0 || fstat(source, &info) != 0) {
        return false;
    }
    AUTO_FD copy = openat(new_folder, new_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (copy < 0) {
        return false;
    }
    for (off_t done = 0; done < info.st_size;) {
        ssize_t sent = sendfile(copy, source, &done, (size_t)(info.st_size - done));
        if (sent < 0) {
            return false;
        }
        if (sent == 0) {
            break;
        }
    }
    return fsync(copy) == 0;
}

static bool copy_at_depth(int folder, const char *name, int new_folder, const char *new_name,
                          int depth) {
    AUTO_FD source = entry_open_folder(folder, name);
    if (source < 0) {
        return copy_file(folder, name, new_folder, new_name);
    }
    AUTO_ARENA arena = {0};
    Strings names;
    if (!list_below(&arena, source, depth, &names) || mkdirat(new_folder, new_name, 0777) != 0) {
        return false;
    }
    AUTO_FD copy = entry_open_folder(new_folder, new_name);
    if (copy < 0) {
        return false;
    }
    VEC_EACH (child, names) {
        if (!copy_at_depth(source, *child, copy, *child, depth + 1)) {
            return false;
        }
    }
    return true;
}

bool entry_copy(int folder, const char *name, int new_folder, const char *new_name) {
    return copy_at_depth(folder, name, new_folder, new_name, 0);
}

bool entry_rename(int folder, const char *name, int new_folder, const char *new_name) {
    if (renameat2(folder, name, new_folder, new_name, RENAME_NOREPLACE) == 0) {
        return true;
    }
    if (errno != EINVAL && errno != ENOSYS) {
        return false;
    }
    // NFS, among others, lacks that flag. Looking first is the best that is left.
    struct stat info;
    if (fstatat(new_folder, new_name, &info, AT_SYMLINK_NOFOLLOW) == 0) {
        errno = EEXIST;
        return false;
    }
    return renameat(folder, name, new_folder, new_name) == 0;
}
