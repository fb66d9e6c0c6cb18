#include "trace/read/read.h"

#include "trace/read/chrome.h"
#include "trace/read/input.h"
#include "trace/read/nsight.h"
#include "trace/read/rank.h"

static void pass_event(void *context, const Piece *piece) {
    const EventSink *sink = context;
    if (piece->kind == PIECE_EVENT) {
        sink->take(sink->context, &piece->event);
    }
}

static void complete_rank(const char *path, TraceFacts *facts) {
    if (trace_is_no_ranks(path)) {
        facts->rank = UNKNOWN;
    } else if (facts->rank == UNKNOWN) {
        facts->rank = rank_by_path(path);
    }
}

bool trace_read_chrome(Arena *arena, const char *path, EventSink sink, TraceFacts *facts,
                       Error *error) {
    *facts = (TraceFacts){.rank = UNKNOWN, .world_size = UNKNOWN};
    bool is_whole = false;
    AUTO_INPUT *input = input_open(path, error);
    if (input) {
        PieceSink pieces = {.take = pass_event, .context = &sink, .progress = sink.progress};
        is_whole =
            chrome_read(arena, input_source(input), path, pieces, facts, error) == CHROME_WHOLE;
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
