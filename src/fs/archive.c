#include "fs/archive.h"

#include "fs/file.h"
#include "fs/path.h"

#include <fcntl.h>
#include <unistd.h>

#define UNPACK_IMAGE                                                                               \
    "load it into a container engine, then unpack a container of it: `docker export $(docker "     \
    "create IMAGE) | tar -x -C DIR`"
#define UNPACK_TAR                                                                                 \
    "unpack it with `tar -xf FILE -C DIR`, and give that folder. If it is a saved "                \
    "image, " UNPACK_IMAGE

/** Each kind is known by the bytes that its files have at some offset. */
static const struct {
    size_t offset;
    const char *magic, *name, *help;
} KINDS[] = {
    {.magic = "PK\x03\x04",
     .name = "a zip archive, such as a wheel",
     .help = "unpack it with `python3 -m zipfile -e FILE DIR`, and give that folder"},
    // The version that follows "ustar" is of no use: GNU's and POSIX's differ.
    {.offset = 257, .magic = "ustar", .name = "a tar archive", .help = UNPACK_TAR},
    {.magic = "\x1f\x8b", .name = "compressed with gzip", .help = UNPACK_TAR},
    {.magic = "\x28\xb5\x2f\xfd", .name = "compressed with zstd", .help = UNPACK_TAR},
    {.magic = "\xfd\x37zXZ", .name = "compressed with xz", .help = UNPACK_TAR},
    {.magic = "BZh91AY&SY", .name = "compressed with bzip2", .help = UNPACK_TAR},
    {.magic = "hsqs",
     .name = "a SquashFS image",
     .help = "unpack it with `unsquashfs -d DIR FILE`, and give that folder"},
    {.offset = 32,
     .magic = "SIF_MAGIC",
     .name = "an Apptainer image",
     .help = "unpack it with `apptainer build --sandbox DIR FILE`, and give that folder"},
};

static bool refuse_layers(Arena *arena, const char *folder, Error *error) {
    if (path_is_file(path_join(arena, folder, "oci-layout"))) {
        return FAIL_IN(error, folder,
                       "unpack it with `umoci unpack --image FOLDER:TAG DIR`, and give DIR/rootfs",
                       "this is an OCI image layout, whose files are packed in layers");
    }
    if (path_is_file(path_join(arena, folder, "manifest.json")) &&
        path_is_file(path_join(arena, folder, "repositories"))) {
        return FAIL_IN(error, folder, UNPACK_IMAGE,
                       "this is an image from `docker save`, whose files are packed in layers");
    }
    return true;
}

bool archive_refuse(Arena *arena, const char *path, Error *error) {
    if (!path_is_file(path)) {
        return refuse_layers(arena, path, error);
    }
    char bytes[512];
    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t len = fd >= 0 ? pread(fd, bytes, sizeof bytes, 0) : 0;
    // Whoever reads the file next says why it cannot be read. Text has no NUL, whatever it spells.
    if (len <= 0 || !memchr(bytes, '\0', (size_t)len)) {
        return true;
    }
    Str start = {bytes, (size_t)len};
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        if (KINDS[i].offset < start.len &&
            str_starts(str_from(start, KINDS[i].offset), KINDS[i].magic)) {
            return FAIL_IN(error, path, KINDS[i].help, "this file is %s", KINDS[i].name);
        }
    }
    return true;
}
