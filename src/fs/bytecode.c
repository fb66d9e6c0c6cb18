#include "fs/bytecode.h"

#include "fs/file.h"
#include "fs/path.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/** PEP 552: after the magic number, bit 0 means "hash-based" and bit 1 "check the source". */
static bool is_unchecked(const char *path) {
    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    uint8_t header[8];
    return fd >= 0 && read(fd, header, sizeof header) == sizeof header && (header[4] & 3) == 1;
}

bool bytecode_remove(const char *root, const char *source, bool only_unchecked, Error *error) {
    AUTO_ARENA arena = {0};
    Str name = str(path_name(source));
    if (!str_ends(name, ".py")) {
        return true;
    }
    name.len -= strlen("py");
    const char *stem = str_copy(&arena, name);
    const char *cache = path_join(&arena, path_folder(&arena, source), "__pycache__");
    const char *inner = root ? path_below(cache, root) : NULL;
    cache = inner ? path_resolve(&arena, root, inner, error) : cache;
    if (!cache) {
        return false;
    }
    Strings cached = path_list(&arena, cache, "*.*.pyc");
    VEC_EACH (entry, cached) {
        if (!str_starts(str(*entry), stem)) {
            continue;
        }
        const char *path = path_join(&arena, cache, *entry);
        bool unchecked = is_unchecked(path);
        if ((unchecked || !only_unchecked) && unlink(path) != 0 && errno != ENOENT && unchecked) {
            return FAIL_ERRNO(error, "remove this bytecode, which would hide the edit", path);
        }
    }
    return true;
}
