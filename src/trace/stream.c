// zlib's gzread is of no use here: it ignores what follows the gzip data, and that is just what two
// writers on one path leave.
#include "trace/stream.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

enum { CHUNK_SIZE = 128 * 1024, GZIP_ONLY = 16 };

/** Fills the chunk, unless the file ends first. Negative on failure. */
static ssize_t read_chunk(int fd, char *chunk) {
    ssize_t len = 0;
    while (len < CHUNK_SIZE) {
        ssize_t got = read(fd, chunk + len, (size_t)(CHUNK_SIZE - len));
        if (got > 0) {
            len += got;
        } else if (got == 0) {
            break;
        } else if (errno != EINTR) {
            return -1;
        }
    }
    return len;
}

/** Inflates all of the inflater's input. STREAM_WHOLE if that ends a gzip member. */
static StreamEnd inflate_chunk(z_stream *inflater, StreamTaker *take, void *context) {
    char plain[CHUNK_SIZE];
    int code;
    do {
        inflater->next_out = (Bytef *)plain;
        inflater->avail_out = sizeof plain;
        code = inflate(inflater, Z_NO_FLUSH);
        if (!take(context, plain, sizeof plain - inflater->avail_out)) {
            return STREAM_STOPPED;
        }
        if (code == Z_STREAM_END) {
            inflateReset(inflater); // Another member may follow.
        } else if (code != Z_OK && code != Z_BUF_ERROR) {
            return STREAM_DAMAGED;
        }
    } while (inflater->avail_in || (inflater->avail_out == 0 && code != Z_STREAM_END));
    return code == Z_STREAM_END ? STREAM_WHOLE : STREAM_CUT_SHORT;
}

static void inflater_end(z_stream *inflater) {
    inflateEnd(inflater);
}

StreamEnd stream_read(int fd, StreamTaker *take, void *context) {
    CLEANUP(inflater_end) z_stream inflater = {0};
    allocated(inflateInit2(&inflater, MAX_WBITS + GZIP_ONLY) == Z_OK ? &inflater : NULL);
    char chunk[CHUNK_SIZE];
    ssize_t len = read_chunk(fd, chunk);
    bool compressed = len > 0 && str_starts((Str){chunk, (size_t)len}, "\x1f\x8b");
    StreamEnd end = STREAM_WHOLE;
    for (; len > 0; len = read_chunk(fd, chunk)) {
        inflater.next_in = (Bytef *)chunk;
        inflater.avail_in = (uInt)len;
        end = compressed                          ? inflate_chunk(&inflater, take, context)
              : take(context, chunk, (size_t)len) ? STREAM_WHOLE
                                                  : STREAM_STOPPED;
        if (end == STREAM_STOPPED || end == STREAM_DAMAGED) {
            return end;
        }
    }
    return len < 0 ? STREAM_UNREADABLE : end;
}
