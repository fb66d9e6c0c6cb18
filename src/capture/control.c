#include "capture/control.h"

#include "fs/file.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_NAME "capture.lock"
#define OTHER_FOLDER "give the server and capture another folder in PATCH_EXECUTOR_CONTROL"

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

static bool check_safe(const char *path, const struct stat *info, Error *error) {
    if (info->st_mode & S_IWOTH) {
        return FAIL_IN(error, path, "run chmod o-w on it, or " OTHER_FOLDER,
                       "everyone can write to the control folder");
    }
    uid_t user = geteuid();
    if (user != 0 && info->st_uid != user && info->st_uid != 0) {
        return FAIL_IN(error, path, "run capture as that user or as root, or " OTHER_FOLDER,
                       "the control folder belongs to another user (uid %u)", info->st_uid);
    }
    return true;
}

bool control_open(const char *path, LinkRule rule, ControlFolder *control, Error *error) {
    *control = (ControlFolder){.path = path, .fd = -1};
    // O_PATH needs no permission, so that a stranger's folder is refused for what it is.
    AUTO_FD found = open(path, O_PATH | O_CLOEXEC | (rule == LINK_REFUSED ? O_NOFOLLOW : 0));
    if (found < 0 && errno == ENOENT) {
        return true;
    }
    struct stat info;
    if (found < 0 || fstat(found, &info) != 0) {
        return FAIL_ERRNO(error, "open the control folder", path);
    }
    if (!S_ISDIR(info.st_mode)) {
        return FAIL_IN(error, path, "remove it, or " OTHER_FOLDER, "the control folder is %s",
                       S_ISLNK(info.st_mode) ? "a symbolic link" : "not a folder");
    }
    if (!check_safe(path, &info, error)) {
        return false;
    }
    control->fd = entry_open_folder(found, ".");
    control->owner = info.st_uid;
    control->group = info.st_gid;
    return control->fd >= 0 || FAIL_ERRNO(error, "open the control folder", path);
}

void control_close(ControlFolder *control) {
    fd_close(&control->fd);
    control->fd = -1;
}

int control_create(const ControlFolder *control, const char *name, mode_t mode) {
    int fd = openat(control->fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0) {
        return -1;
    }
    // Some shared file systems refuse both calls. A server that then cannot read says so itself.
    (void)!fchmod(fd, mode);
    if (geteuid() == 0) {
        (void)!fchown(fd, control->owner, control->group);
    }
    return fd;
}

bool control_lock(const ControlFolder *control, int *lock, Error *error) {
    *lock = control_create(control, LOCK_NAME, 0660);
    if (*lock < 0 && errno == EEXIST) {
        *lock = entry_open_file(control->fd, LOCK_NAME, O_RDWR);
    }
    if (*lock < 0) {
        error_from_errno(error, "open " LOCK_NAME, control->path);
        error_help(error, "capture must be able to write this folder, and that plain file in it");
        return false;
    }
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(*lock, F_SETLK, &whole) == 0) {
        return true;
    }
    if (errno == EAGAIN || errno == EACCES) {
        return FAIL_IN(error, control->path, "wait for it to end, or end it with Ctrl-C",
                       "another capture or watch is running");
    }
    return FAIL_ERRNO(error, "lock " LOCK_NAME, control->path);
}
