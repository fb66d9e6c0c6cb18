#include "trace/analyse/summary.h"

#include "base/json_scan.h"
#include "base/map.h"
#include "trace/read/read.h"

enum { TOP_FILES = 5, MOST_FILES = 20000, LONGEST_FILE_NAME = 512 };

typedef struct {
    TraceSummary *summary;
    int64_t first, last;
    Map file_numbers;
    VEC(SourceFile) files;
} Tally;

/** `a.py` of PyTorch's `a.py(12): f` or TensorPlay's `a.py:12 (f)`; empty for a built-in. */
static Str file_of(Str frame) {
    for (size_t at = 1; at + 1 < frame.len && at <= LONGEST_FILE_NAME; at++) {
        char mark = frame.data[at];
        if ((mark != '(' && mark != ':') || !json_is_digit(frame.data[at + 1])) {
            continue;
        }
        Str rest = str_from(frame, at + 1);
        int64_t line;
        str_take_number(&rest, &line);
        if (mark == '(' ? str_starts(rest, "): ") : !rest.len || rest.data[0] == ' ') {
            return (Str){frame.data, at};
        }
    }
    return (Str){frame.data, 0};
}

static void count_frame(Tally *tally, Str frame) {
    tally->summary->frames++;
    Str file = file_of(frame);
    if (!file.len) {
        return;
    }
    size_t number = map_find(&tally->file_numbers, file);
    if (number == NOT_FOUND && tally->files.count < MOST_FILES) {
        number = map_add_copy(&tally->file_numbers, file);
        VEC_PUSH(tally->file_numbers.arena, tally->files,
                 (SourceFile){.file = tally->file_numbers.keys.items[number].data});
    }
    if (number != NOT_FOUND) {
        tally->files.items[number].frames++;
    }
}

static void count_event(void *context, const Event *event) {
    Tally *tally = context;
    tally->summary->events++;
    tally->summary->kernels += event->kind == EVENT_KERNEL;
    if (event->call_site.len) {
        count_frame(tally, event->call_site);
    } else if (event->kind == EVENT_FRAME) {
        count_frame(tally, event->name);
    }
    int64_t duration = event->has_duration ? event->duration : 0;
    if (event->has_start && event->kind != EVENT_METADATA && duration >= 0) {
        int64_t end = event->start + duration;
        tally->first = event->start < tally->first ? event->start : tally->first;
        tally->last = end > tally->last ? end : tally->last;
    }
}

static int compare_files(const void *left, const void *right) {
    const SourceFile *a = left, *b = right;
    return a->frames != b->frames ? COMPARE(b->frames, a->frames) : strcmp(a->file, b->file);
}

bool summary_read(Arena *arena, const char *path, void (*progress)(size_t bytes),
                  TraceSummary *summary, Error *error) {
    AUTO_ARENA scratch = {0};
    *summary = (TraceSummary){0};
    Tally tally = {.summary = summary,
                   .first = INT64_MAX,
                   .last = INT64_MIN,
                   .file_numbers = {.arena = &scratch}};
    EventSink sink = {.take = count_event, .context = &tally, .progress = progress};
    bool is_whole = trace_read_chrome(arena, path, sink, &summary->facts, error);
    if (tally.last > tally.first &&
        __builtin_sub_overflow(tally.last, tally.first, &summary->span_ns)) {
        summary->span_ns = INT64_MAX;
    }
    VEC_SORT(tally.files, compare_files);
    for (size_t i = 0; i < tally.files.count && i < TOP_FILES; i++) {
        SourceFile source = tally.files.items[i];
        source.file = str_copy(arena, str(source.file));
        VEC_PUSH(arena, summary->top_files, source);
    }
    return is_whole;
}
