#include "trace/read/read.h"

#include "fs/file.h"
#include "trace/read/chrome.h"
#include "trace/read/input.h"
#include "trace/read/nsight.h"
#include "trace/read/rank.h"

#include <fcntl.h>
#include <unistd.h>

int trace_open_file(const char *path, Error *error) {
    int fd = same(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        error_from_errno(error, "read the file", path);
    }
    return fd;
}

static void pass_event(void *context, const Piece *piece) {
    const EventSink *sink = context;
    if (piece->kind == PIECE_EVENT) {
        sink->take(sink->context, &piece->event);
    }
}

static void complete_rank(const char *path, TraceFacts *facts) {
    if (facts->rank == UNKNOWN && !trace_is_no_ranks(path)) {
        facts->rank = rank_by_path(path);
    }
}

bool trace_read_chrome(Arena *arena, const char *path, EventSink sink, TraceFacts *facts,
                       Error *error) {
    *facts = (TraceFacts){.rank = UNKNOWN, .world_size = UNKNOWN};
    bool is_whole = false;
    AUTO_FD fd = trace_open_file(path, error);
    if (fd >= 0) {
        AUTO_INPUT *source = input_open(fd);
        PieceSink pieces = {.take = pass_event, .context = &sink, .progress = sink.progress};
        is_whole = chrome_read(arena, source, path, pieces, facts, error) == CHROME_WHOLE;
    }
    complete_rank(path, facts);
    return is_whole;
}

bool trace_read(Arena *arena, const char *path, EventSink sink, TraceFacts *facts, Error *error) {
    if (same(path, "-") || !nsight_is_meant(path)) {
        return trace_read_chrome(arena, path, sink, facts, error);
    }
    *facts = (TraceFacts){.rank = UNKNOWN, .world_size = UNKNOWN};
    bool ok = nsight_read(arena, path, sink, facts, error);
    complete_rank(path, facts);
    return ok;
}
