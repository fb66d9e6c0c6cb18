#include "fs/bytecode.h"

#include "fs/file.h"
#include "fs/path.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/** PEP 552: the flags that follow the four bytes of the magic number. */
enum { FLAGS_OFFSET = 4, FLAG_HASH_BASED = 1, FLAG_CHECK_SOURCE = 2 };

/** Whether Python would load this bytecode without looking at its source. */
static bool is_unchecked(const char *path) {
    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    uint8_t header[8];
    if (fd < 0 || read(fd, header, sizeof header) != sizeof header) {
        return false;
    }
    uint8_t flags = header[FLAGS_OFFSET];
    return (flags & FLAG_HASH_BASED) && !(flags & FLAG_CHECK_SOURCE);
}

bool bytecode_remove(const char *root, const char *source, bool only_unchecked, Error *error) {
    AUTO_ARENA arena = {0};
    Str name = str(path_name(source));
    if (!str_ends(name, ".py")) {
        return true;
    }
    name.len -= strlen("py"); // The dot stays, so that a.py does not claim ab.cpython-312.pyc.
    const char *stem = str_copy(&arena, name);
    const char *cache = path_join(&arena, path_folder(&arena, source), "__pycache__");
    const char *inner = root ? path_below(cache, root) : NULL;
    if (inner) {
        cache = path_resolve(&arena, root, inner, error);
        if (!cache) {
            return false;
        }
    }
    Strings cached = path_list(&arena, cache, "*.*.pyc");
    VEC_EACH (entry, cached) {
        if (!str_starts(str(*entry), stem)) {
            continue;
        }
        const char *path = path_join(&arena, cache, *entry);
        bool unchecked = is_unchecked(path);
        if (only_unchecked && !unchecked) {
            continue;
        }
        bool is_gone = unlink(path) == 0 || errno == ENOENT;
        if (!is_gone && unchecked) {
            return FAIL_ERRNO(error, "remove this bytecode, which would hide the edit", path);
        }
    }
    return true;
}
