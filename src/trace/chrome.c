#include "trace/chrome.h"

#include "base/map.h"
#include "base/text.h"
#include "trace/scrub.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <yajl/yajl_parse.h>

// These bound the memory, whatever the trace holds.
enum { LONGEST_TOKEN = 4 << 20, LONGEST_NAME = 512, MOST_FILES = 20000 };

typedef enum {
    KEY_OTHER,
    KEY_EVENTS,
    KEY_DISTRIBUTED,
    KEY_RANK,
    KEY_WORLD_SIZE,
    KEY_PHASE,
    KEY_CATEGORY,
    KEY_NAME,
    KEY_TIME,
    KEY_DURATION,
    KEY_ARGS,
    KEY_CALL_SITE,
    KEY_TASK_TYPE,
} Key;

typedef struct {
    char phase;
    bool is_frame, is_kernel, has_call_site, has_time;
    double time, duration;
    size_t name_len;
} Event;

struct ChromeReader {
    ChromeSummary *summary;
    yajl_handle parser;
    Scrubber scrubber;
    size_t offset, since_token;
    int depth;
    int events_depth; ///< The depth inside the array of events; 0 when outside it.
    Key key;          ///< The one that the next value belongs to.
    Key outer_key;    ///< The latest of the outermost object.
    Key event_key;    ///< The latest of the current event.
    bool is_trace;    ///< It starts like one, whatever comes after.
    bool saw_events, closed;
    Event event;
    char name[LONGEST_NAME];
    double first, last;
    Map files;
    Error *error;
    bool failed; ///< A callback has set the error.
};

static bool fail_not_a_trace(ChromeReader *reader, Error *error) {
    reader->summary->is_other = true;
    return FAIL(error, "give a file that export_chrome_trace wrote; for Nsight use `trace layers`",
                "this is not a Chrome trace");
}

bool chrome_fail_cut_short(Error *error) {
    return FAIL(error,
                "let the process finish its export before it is stopped, and check for a full disk",
                "the trace is cut short");
}

bool chrome_fail_damaged(size_t offset, Error *error) {
    return FAIL(
        error, "let one rank write it (rank-guard), or give each its own file (window)",
        "the trace is damaged near byte %zu, as when it is written by several ranks at once",
        offset);
}

/** `a.py` of PyTorch's `a.py(12): f` or TensorPlay's `a.py:12 (f)`; empty for a built-in. */
static Str file_of(Str frame) {
    for (size_t at = 1; at + 1 < frame.len; at++) {
        if ((frame.data[at] == '(' || frame.data[at] == ':') &&
            isdigit((uint8_t)frame.data[at + 1])) {
            Str rest = str_from(frame, at + 1);
            str_take_number(&rest, &(int64_t){0});
            if (frame.data[at] == '(' ? str_starts(rest, "): ")
                                      : !rest.len || rest.data[0] == ' ') {
                return (Str){frame.data, at};
            }
        }
    }
    return (Str){frame.data, 0};
}

static void count_frame(ChromeReader *reader) {
    ChromeSummary *summary = reader->summary;
    Str file = file_of((Str){reader->name, reader->event.name_len});
    summary->frames++;
    size_t number = file.len ? map_find(&reader->files, file) : NOT_FOUND;
    if (number == NOT_FOUND && file.len && summary->files.count < MOST_FILES) {
        number = map_add_copy(&reader->files, file);
        VEC_PUSH(reader->files.arena, summary->files,
                 (SourceFile){reader->files.keys.items[number].data});
    }
    if (number != NOT_FOUND) {
        summary->files.items[number].frames++;
    }
}

static void finish_event(ChromeReader *reader) {
    const Event *event = &reader->event;
    reader->is_trace |= event->phase || event->is_frame || event->is_kernel;
    reader->summary->kernels += event->is_kernel;
    if (event->is_frame || event->has_call_site) {
        count_frame(reader);
    }
    double end = event->time + event->duration;
    if (event->has_time && event->phase != 'M' && isfinite(end)) {
        reader->first = event->time < reader->first ? event->time : reader->first;
        reader->last = end > reader->last ? end : reader->last;
    }
}

/** Notes the start of any value, and returns the key that it belongs to. */
static Key start_value(ChromeReader *reader) {
    Key key = reader->key;
    reader->key = KEY_OTHER;
    reader->since_token = 0;
    reader->summary->events += reader->events_depth && reader->depth == reader->events_depth;
    return key;
}

static int descend(ChromeReader *reader) {
    if (++reader->depth <= DEEPEST_JSON) {
        return true;
    }
    reader->failed = true;
    return FAIL(reader->error, "check that this is a profiler's trace",
                "the JSON is nested more than %d deep", DEEPEST_JSON);
}

static int on_object(void *context) {
    ChromeReader *reader = context;
    start_value(reader);
    if (reader->depth == reader->events_depth) {
        reader->event = (Event){0};
    }
    return descend(reader);
}

static int on_array(void *context) {
    ChromeReader *reader = context;
    if (start_value(reader) == KEY_EVENTS || reader->depth == 0) {
        if (reader->saw_events) {
            reader->failed = true;
            return chrome_fail_damaged(reader->offset, reader->error);
        }
        reader->saw_events = true;
        reader->is_trace |= reader->depth > 0;
        reader->events_depth = reader->depth + 1;
    }
    return descend(reader);
}

static int on_object_end(void *context) {
    ChromeReader *reader = context;
    if (--reader->depth == reader->events_depth && reader->depth) {
        finish_event(reader);
    }
    reader->closed = reader->depth == 0;
    return true;
}

static int on_array_end(void *context) {
    ChromeReader *reader = context;
    reader->events_depth = reader->depth == reader->events_depth ? 0 : reader->events_depth;
    reader->closed = --reader->depth == 0;
    return true;
}

static Key event_key(Str key) {
    return str_is(key, "ph")     ? KEY_PHASE
           : str_is(key, "ts")   ? KEY_TIME
           : str_is(key, "cat")  ? KEY_CATEGORY
           : str_is(key, "dur")  ? KEY_DURATION
           : str_is(key, "name") ? KEY_NAME
           : str_is(key, "args") ? KEY_ARGS
                                 : KEY_OTHER;
}

static int on_key(void *context, const unsigned char *bytes, size_t len) {
    ChromeReader *reader = context;
    Str key = {(const char *)bytes, len};
    int in_event = reader->events_depth ? reader->depth - reader->events_depth : 0;
    if (in_event == 1) {
        reader->key = reader->event_key = event_key(key);
    } else if (in_event == 2 && reader->event_key == KEY_ARGS) {
        reader->key = str_is(key, "Call site")   ? KEY_CALL_SITE
                      : str_is(key, "Task Type") ? KEY_TASK_TYPE
                                                 : KEY_OTHER;
    } else if (reader->depth == 1) {
        reader->key = reader->outer_key = str_is(key, "traceEvents")       ? KEY_EVENTS
                                          : str_is(key, "distributedInfo") ? KEY_DISTRIBUTED
                                                                           : KEY_OTHER;
        // Kineto's first keys, by which a trace is known even if it ends before its events.
        reader->is_trace |= str_is(key, "deviceProperties");
    } else if (reader->depth == 2 && reader->outer_key == KEY_DISTRIBUTED) {
        reader->key = str_is(key, "rank")         ? KEY_RANK
                      : str_is(key, "world_size") ? KEY_WORLD_SIZE
                                                  : KEY_OTHER;
    }
    return true;
}

/** Plain decimals, which nearly all times are, are several times faster this way than by strtod. */
static double to_double(Str text) {
    Str rest = text;
    int64_t whole = 0;
    if (str_take_number(&rest, &whole)) {
        double value = (double)whole, unit = 1;
        for (bool point = str_take(&rest, "."); point && rest.len && isdigit((uint8_t)rest.data[0]);
             rest = str_from(rest, 1)) {
            value += (rest.data[0] - '0') * (unit *= 0.1);
        }
        if (!rest.len) {
            return value;
        }
    }
    char copy[64] = {0};
    memcpy(copy, text.data, text.len < sizeof copy ? text.len : sizeof copy - 1);
    return strtod(copy, NULL);
}

/** Numbers come here as their text: torch_npu writes its times as strings. */
static int on_text(void *context, const char *bytes, size_t len) {
    ChromeReader *reader = context;
    Event *event = &reader->event;
    Str text = {bytes, len};
    int64_t number;
    Key key = start_value(reader);
    switch (key) {
    case KEY_PHASE:
        event->phase = len ? bytes[0] : '\0';
        break;
    case KEY_CATEGORY:
        event->is_frame = str_is(text, "python_function");
        event->is_kernel |= str_is(text, "kernel") || str_is(text, "Kernel");
        break;
    case KEY_TASK_TYPE: // torch_npu's kernels have no category.
        event->is_kernel |=
            str_starts(text, "AI_") || str_starts(text, "MIX_") || str_starts(text, "KERNEL_");
        break;
    case KEY_NAME:
    case KEY_CALL_SITE: // With stacks on, TensorPlay gives each operation its Python frame here.
        if (len && !event->has_call_site) {
            event->name_len = len < LONGEST_NAME ? len : LONGEST_NAME;
            event->has_call_site = key == KEY_CALL_SITE;
            memcpy(reader->name, bytes, event->name_len);
        }
        break;
    case KEY_TIME:
        event->time = to_double(text);
        event->has_time = true;
        break;
    case KEY_DURATION:
        event->duration = to_double(text);
        break;
    case KEY_RANK:
    case KEY_WORLD_SIZE:
        if (str_to_int(text, &number) && number >= 0) {
            *(key == KEY_RANK ? &reader->summary->rank : &reader->summary->world_size) = number;
        }
        break;
    default:
        break;
    }
    return true;
}

static int on_string(void *context, const unsigned char *bytes, size_t len) {
    ChromeReader *reader = context;
    Str text = {(const char *)bytes, len};
    reader->summary->has_odd_bytes |= reader->scrubber.saw_high_bytes && !utf8_valid(text);
    return on_text(context, text.data, len);
}

static int on_null(void *context) {
    start_value(context);
    return true;
}

static int on_boolean(void *context, int value) {
    (void)value;
    return on_null(context);
}

ChromeReader *chrome_open(Arena *arena, ChromeSummary *summary) {
    static const yajl_callbacks CALLBACKS = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_text,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_object_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_array_end,
    };
    *summary = (ChromeSummary){.rank = UNKNOWN, .world_size = UNKNOWN};
    ChromeReader *reader = NEW(arena, ChromeReader);
    *reader = (ChromeReader){summary, allocated(yajl_alloc(&CALLBACKS, NULL, reader)),
                             .first = INFINITY, .last = -INFINITY, .files = {arena}};
    yajl_config(reader->parser, yajl_dont_validate_strings, 1);
    return reader;
}

bool chrome_feed(ChromeReader *reader, char *bytes, size_t len, Error *error) {
    if (len == 0) {
        return true;
    }
    if (reader->offset == 0 && str_starts((Str){bytes, len}, UTF8_BOM)) {
        memset(bytes, ' ', strlen(UTF8_BOM));
    }
    reader->error = error;
    scrub(&reader->scrubber, bytes, len);
    if (yajl_parse(reader->parser, (const unsigned char *)bytes, len) != yajl_status_ok) {
        Str hole = {(char[SHORTEST_HOLE]){0}, SHORTEST_HOLE};
        bool starts_in_hole = reader->offset == 0 && str_find((Str){bytes, len}, 0, hole) == 0;
        size_t offset = reader->offset + yajl_get_bytes_consumed(reader->parser);
        return !reader->failed &&
               (reader->is_trace || starts_in_hole ? chrome_fail_damaged(offset, error)
                                                   : fail_not_a_trace(reader, error));
    }
    reader->offset += len;
    reader->since_token += len;
    return reader->since_token <= LONGEST_TOKEN ||
           FAIL(error, "check that this is a profiler's trace",
                "one value is longer than %d MiB, near byte %zu", LONGEST_TOKEN >> 20,
                reader->offset);
}

bool chrome_finish(ChromeReader *reader, Error *error) {
    if (!reader->closed && (reader->is_trace || reader->depth || reader->offset == 0)) {
        return chrome_fail_cut_short(error);
    }
    if (reader->is_trace &&
        (reader->scrubber.in_string || yajl_complete_parse(reader->parser) != yajl_status_ok)) {
        return chrome_fail_damaged(reader->offset, error);
    }
    return (reader->is_trace && reader->saw_events) || fail_not_a_trace(reader, error);
}

static int compare_files(const void *left, const void *right) {
    const SourceFile *a = left, *b = right;
    return a->frames != b->frames ? COMPARE(b->frames, a->frames) : strcmp(a->file, b->file);
}

void chrome_close(ChromeReader *reader) {
    ChromeSummary *summary = reader->summary;
    double span = reader->last - reader->first;
    summary->span_us = isfinite(span) && span > 0 ? span : 0;
    summary->has_odd_bytes |= reader->scrubber.replaced > 0;
    VEC_SORT(summary->files, compare_files);
    yajl_free(reader->parser);
}
