// zlib's gzread is of no use here: it ignores what follows the gzip data, and that is just what two
// writers on one path leave.
#include "trace/read/input.h"

#include "base/parallel.h"
#include "trace/read/ahead.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define GZIP_MAGIC "\x1f\x8b"

enum { CHUNK_SIZE = 64 << 10, GZIP_ONLY = 16 };

struct Input {
    Source source; ///< First, so that a pointer to it is a pointer to the whole.
    Source *ahead; ///< If not NULL, it reads `source` on another thread.
    int fd;
    bool is_in_member; ///< A gzip file is one or more members, each with its own checksum.
    z_stream inflater;
    Str unread; ///< A part of `chunk`.
    char chunk[CHUNK_SIZE];
};

/** Returns 0 at the end of the file, and on failure. */
static size_t read_file(Input *input, char *bytes, size_t room) {
    ssize_t got;
    do {
        got = read(input->fd, bytes, room);
    } while (got < 0 && errno == EINTR);
    if (got < 0) {
        input->source.end = SOURCE_UNREADABLE;
        input->source.error_number = errno;
        return 0;
    }
    return (size_t)got;
}

/** Reads until at least `least` bytes are unread. False if the file ends first. */
static bool have_unread(Input *input, size_t least) {
    while (input->unread.len < least) {
        size_t kept = input->unread.len;
        memmove(input->chunk, input->unread.data, kept);
        size_t got = read_file(input, input->chunk + kept, CHUNK_SIZE - kept);
        input->unread = (Str){input->chunk, kept + got};
        if (!got) {
            return false;
        }
    }
    return true;
}

static bool is_at_gzip(Input *input) {
    return have_unread(input, strlen(GZIP_MAGIC)) && str_starts(input->unread, GZIP_MAGIC);
}

static size_t read_plain(Source *source, char *bytes, size_t room) {
    Input *input = (Input *)source;
    if (!input->unread.len) {
        return read_file(input, bytes, room);
    }
    size_t len = input->unread.len < room ? input->unread.len : room;
    memcpy(bytes, input->unread.data, len);
    input->unread = str_from(input->unread, len);
    return len;
}

/** Inflates some of what is unread, and returns how many bytes that gave. */
static size_t inflate_some(Input *input, char *bytes, size_t room) {
    z_stream *inflater = &input->inflater;
    inflater->next_in = (Bytef *)input->unread.data;
    inflater->avail_in = (uInt)input->unread.len;
    inflater->next_out = (Bytef *)bytes;
    inflater->avail_out = (uInt)room;
    int code = inflate(inflater, Z_NO_FLUSH);
    input->unread = (Str){(const char *)inflater->next_in, inflater->avail_in};
    if (code == Z_STREAM_END) {
        input->is_in_member = false;
    } else if (code != Z_OK && code != Z_BUF_ERROR) {
        input->source.end = SOURCE_DAMAGED;
    }
    return room - inflater->avail_out;
}

static size_t read_gzip(Source *source, char *bytes, size_t room) {
    Input *input = (Input *)source;
    size_t len = 0;
    while (!len && source->end == SOURCE_WHOLE) {
        if (!input->is_in_member) {
            if (!is_at_gzip(input)) {
                source->end = input->unread.len ? SOURCE_OVERLONG : source->end;
                break;
            }
            inflateReset(&input->inflater);
            input->is_in_member = true;
        }
        // Even without more input, the inflater may still hold output.
        bool has_more = have_unread(input, 1);
        len = inflate_some(input, bytes, room);
        if (!len && !has_more && input->is_in_member && source->end == SOURCE_WHOLE) {
            source->end = SOURCE_CUT_SHORT;
        }
    }
    return len;
}

/** Only a regular file is sure never to block a thread, and a small one is not worth starting it.
 */
static bool is_worth_a_thread(int fd) {
    struct stat file;
    return fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_size > CHUNK_SIZE &&
           core_count() > 1;
}

Input *input_open(const char *path, Error *error) {
    int fd = same(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        error_from_errno(error, "read the file", path);
        return NULL;
    }
    Input *input = allocated(calloc(1, sizeof *input));
    input->fd = fd;
    input->unread.data = input->chunk;
    input->source.read = read_plain;
    if (is_at_gzip(input)) {
        input->source.read = read_gzip;
        allocated(inflateInit2(&input->inflater, MAX_WBITS + GZIP_ONLY) == Z_OK ? input : NULL);
        input->ahead = is_worth_a_thread(fd) ? ahead_start(&input->source) : NULL;
    }
    return input;
}

Source *input_source(Input *input) {
    return input->ahead ? input->ahead : &input->source;
}

void input_close(Input **input) {
    if (!*input) {
        return;
    }
    if ((*input)->ahead) {
        ahead_stop((*input)->ahead);
    }
    inflateEnd(&(*input)->inflater);
    close((*input)->fd);
    free(*input);
}
