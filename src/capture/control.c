#include "capture/control.h"

#include "capture/entry.h"
#include "fs/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_NAME "capture.lock"
#define OTHER_FOLDER "give the server and capture another folder in PATCH_EXECUTOR_CONTROL"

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

bool control_open(const char *path, LinkRule rule, Control *control, Error *error) {
    *control = (Control){.path = path, .fd = -1};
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

void control_close(Control *control) {
    fd_close(&control->fd);
    control->fd = -1;
}

int control_create(const Control *control, const char *name, mode_t mode) {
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

bool control_lock(const Control *control, int *lock, Error *error) {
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
                       "another capture is running");
    }
    return FAIL_ERRNO(error, "lock " LOCK_NAME, control->path);
}
