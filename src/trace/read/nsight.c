/**
 * Each kind of event has a table. All are queried into the same columns, so one function makes
 * events of the rows. Which tables and columns exist depends on the release and the capture.
 */
#include "trace/read/nsight.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ID_BITS = 24, ID_MASK = (1 << ID_BITS) - 1, CORRELATION_BITS = 32 };

/** The columns of every query. */
enum { START, END, OWNER, CORRELATION, NAME_ID, TEXT, DEVICE, STREAM, GRAPH_NODE };

typedef struct {
    const char *table;
    NsightPart part;
    EventKind kind;
    const char *name_id;   ///< The column that holds the name's id in `StringIds`,
    const char *name;      ///< or else the name of all its rows.
    const char *condition; ///< Which rows are events; NULL for all.
    bool is_whole_graph;
} Source;

static const Source SOURCES[] = {
    {
        .table = "NVTX_EVENTS",
        .part = NSIGHT_RANGES,
        .kind = EVENT_RANGE,
        .name_id = "textId",
        // 59 is NvtxPushPopRange. Other ranges need not nest, or end on their own thread.
        .condition = "end IS NOT NULL AND eventType = 59",
    },
    {.table = NSIGHT_CALLS_TABLE,
     .part = NSIGHT_CALLS,
     .kind = EVENT_RUNTIME_CALL,
     .name_id = "nameId"},
    {.table = NSIGHT_KERNELS_TABLE,
     .part = NSIGHT_WORK,
     .kind = EVENT_KERNEL,
     .name_id = "demangledName"},
    {.table = "CUPTI_ACTIVITY_KIND_MEMCPY",
     .part = NSIGHT_WORK,
     .kind = EVENT_MEMCPY,
     .name = "Memcpy"},
    {.table = "CUPTI_ACTIVITY_KIND_MEMSET",
     .part = NSIGHT_WORK,
     .kind = EVENT_MEMSET,
     .name = "Memset"},
    {
        .table = NSIGHT_GRAPHS_TABLE,
        .part = NSIGHT_WORK,
        .kind = EVENT_KERNEL,
        .name = "CUDA graph (recorded as a whole)",
        .is_whole_graph = true,
    },
};

/** By CUPTI's `copyKind`, in Kineto's words. */
static const char *const COPY_NAMES[] = {
    "Memcpy",      "Memcpy HtoD", "Memcpy DtoH", "Memcpy HtoA", "Memcpy AtoH", "Memcpy AtoA",
    "Memcpy AtoD", "Memcpy DtoA", "Memcpy DtoD", "Memcpy HtoH", "Memcpy PtoP",
};

/** One table being read. */
typedef struct {
    NsightReader *reader;
    const Source *source;
    NsightTake *take;
    void *context;
} Scan;

static size_t number_of(Map *map, int64_t key) {
    return map_add_copy(map, KEY_OF(key));
}

static bool take_string(void *context, sqlite3_stmt *row, Error *error) {
    (void)error;
    NsightReader *reader = context;
    *VEC_LAST(reader->strings) = str(str_copy(&reader->scratch, nsight_row_text(row, 0)));
    return true;
}

/** Few of an export's strings are names of events, so each is fetched when it is first needed. */
static bool look_up(NsightReader *reader, int64_t id, Str *text, Error *error) {
    size_t index = number_of(&reader->string_ids, id);
    if (index == reader->strings.count) {
        VEC_PUSH(&reader->scratch, reader->strings, (Str){0});
        const char *sql =
            format(&reader->scratch, "SELECT value FROM StringIds WHERE id = %lld", (long long)id);
        if (!nsight_export_query(&reader->export, sql, take_string, reader, error)) {
            return false;
        }
    }
    *text = reader->strings.items[index];
    return true;
}

static bool read_name(const Scan *scan, sqlite3_stmt *row, Str *name, Error *error) {
    const Source *source = scan->source;
    int64_t id = sqlite3_column_int64(row, NAME_ID);
    if (source->name) {
        bool has_direction = id > 0 && id < (int64_t)COUNT_OF(COPY_NAMES);
        *name = str(has_direction ? COPY_NAMES[id] : source->name);
        return true;
    }
    if (source->part == NSIGHT_RANGES && sqlite3_column_type(row, TEXT) != SQLITE_NULL) {
        *name = nsight_row_text(row, TEXT);
        return true;
    }
    if (!look_up(scan->reader, id, name, error)) {
        return false;
    }
    if (!name->data && source->kind == EVENT_KERNEL) {
        return FAIL_IN(error, scan->reader->export.path, "export the report again",
                       "the database is damaged: a kernel's name is not in StringIds");
    }
    *name = name->data ? *name : str("");
    return true;
}

/** Cuts `name` where `mark` first stands in it; false if it does not. */
static bool cut_at(Str *name, const char *mark) {
    size_t at = str_find(*name, 0, str(mark));
    name->len = at == NOT_FOUND ? name->len : at;
    return at != NOT_FOUND;
}

/** Drops what Kineto would not have in the name, so that equal things have equal names. */
static void drop_suffix(Event *event) {
    if (event->kind == EVENT_RUNTIME_CALL) {
        cut_at(&event->name, "_v"); // `cudaLaunchKernel_v7000`
    } else if (event->kind == EVENT_RANGE) {
        // PyTorch's emit_nvtx writes `aten::mm, seq = 4, op_id = 17, sizes = [[2, 3], [3, 4]]`.
        bool has_id = cut_at(&event->name, ", op_id = ");
        bool has_sequence = cut_at(&event->name, ", seq = ");
        if ((has_id || has_sequence) && str_contains(event->name, "::")) {
            event->kind = EVENT_OPERATOR;
        }
    }
}

static bool take_row(void *context, sqlite3_stmt *row, Error *error) {
    const Scan *scan = context;
    NsightReader *reader = scan->reader;
    // A `globalTid` is a host, a pid and a tid; a `globalPid` is the same with no tid.
    int64_t owner = sqlite3_column_int64(row, OWNER);
    bool is_work = scan->source->part == NSIGHT_WORK;
    Event event = {
        .kind = scan->source->kind,
        .has_start = true,
        .start = sqlite3_column_int64(row, START),
        .process = is_work ? sqlite3_column_int64(row, DEVICE) : owner >> ID_BITS & ID_MASK,
        .thread = is_work ? sqlite3_column_int64(row, STREAM) : owner & ID_MASK,
        .correlation = UNKNOWN,
    };
    int64_t end = sqlite3_column_int64(row, END);
    if (end < event.start) {
        reader->negative_durations++;
    } else if (__builtin_sub_overflow(end, event.start, &event.duration)) {
        return FAIL_IN(error, reader->export.path, "export the report again",
                       "the database is damaged: an event lasts for centuries");
    } else {
        event.has_duration = true;
    }
    if (sqlite3_column_type(row, CORRELATION) != SQLITE_NULL) {
        // Each process counts its own correlation ids.
        int64_t process = (int64_t)number_of(&reader->processes, owner >> ID_BITS);
        event.correlation =
            process << CORRELATION_BITS | (uint32_t)sqlite3_column_int64(row, CORRELATION);
    }
    if (!read_name(scan, row, &event.name, error)) {
        return false;
    }
    drop_suffix(&event);
    reader->whole_graphs += scan->source->is_whole_graph;
    scan->take(scan->context, &(NsightEvent){
                                  .event = event,
                                  .graph_node = is_work ? sqlite3_column_int64(row, GRAPH_NODE) : 0,
                                  .is_whole_graph = scan->source->is_whole_graph,
                              });
    return true;
}

static const char *query_of(NsightReader *reader, const Source *source) {
    const char *columns[] = {
        [START] = "start",
        [END] = "end",
        [OWNER] = source->part == NSIGHT_WORK ? "globalPid" : "globalTid",
        [CORRELATION] = "correlationId",
        [NAME_ID] = source->name_id ? source->name_id : "copyKind",
        [TEXT] = "text",
        [DEVICE] = "deviceId",
        [STREAM] = "streamId",
        [GRAPH_NODE] = "graphNodeId",
    };
    Buffer sql = {.arena = &reader->scratch};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        bool is_read = i == START || i == END || // Without these, the query is to fail.
                       nsight_export_has_column(&reader->export, source->table, columns[i]);
        buffer_format(&sql, "%s %s", i ? "," : "SELECT", is_read ? columns[i] : "NULL");
    }
    buffer_format(&sql, " FROM %s WHERE %s", source->table,
                  source->condition ? source->condition : "1");
    return buffer_str(&sql).data;
}

bool nsight_read_part(NsightReader *reader, NsightPart part, NsightTake *take, void *context,
                      Error *error) {
    for (size_t i = 0; i < COUNT_OF(SOURCES); i++) {
        const Source *source = &SOURCES[i];
        if (source->part != part || !nsight_export_has(&reader->export, source->table)) {
            continue;
        }
        Scan scan = {.reader = reader, .source = source, .take = take, .context = context};
        if (!nsight_export_query(&reader->export, query_of(reader, source), take_row, &scan,
                                 error)) {
            return false;
        }
    }
    return true;
}

bool nsight_open(Arena *arena, const char *path, NsightReader *reader, Error *error) {
    *reader = (NsightReader){
        .string_ids = {.arena = &reader->scratch},
        .processes = {.arena = &reader->scratch},
    };
    return nsight_export_open(arena, path, &reader->export, error);
}

void nsight_close(NsightReader *reader) {
    nsight_export_close(&reader->export);
    arena_free(&reader->scratch);
}

const char *nsight_duration_warning(const NsightReader *reader) {
    size_t count = reader->negative_durations;
    if (count == 0) {
        return NULL;
    }
    return format(reader->export.arena, "%zu %s a negative duration, and %s left out of the sums",
                  count, count == 1 ? "event has" : "events have", count == 1 ? "is" : "are");
}

bool nsight_is_meant(const char *path) {
    static const char MAGIC[] = "SQLite format 3";
    if (str_ends(str(path), NSIGHT_REPORT_ENDING) || str_ends(str(path), ".sqlite")) {
        return true;
    }
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        return false; // What is read from a pipe cannot be read again.
    }
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    char start[sizeof MAGIC];
    ssize_t size = read(file, start, sizeof start);
    close(file);
    return size == (ssize_t)sizeof start && memcmp(start, MAGIC, sizeof start) == 0;
}

static void pass_on(void *context, const NsightEvent *event) {
    const EventSink *sink = context;
    sink->take(sink->context, &event->event);
}

bool nsight_read(Arena *arena, const char *path, EventSink sink, TraceFacts *facts, Error *error) {
    CLEANUP(nsight_close) NsightReader reader = {0};
    if (!nsight_open(arena, path, &reader, error)) {
        return false;
    }
    if (!nsight_export_has(&reader.export, "StringIds")) {
        facts->is_other = true;
        return FAIL_IN(error, reader.export.path, "make one with `nsys export --type sqlite`",
                       "this database is not an Nsight Systems export: it has no table StringIds");
    }
    for (NsightPart part = NSIGHT_RANGES; part <= NSIGHT_WORK; part++) {
        if (!nsight_read_part(&reader, part, pass_on, &sink, error)) {
            return false;
        }
    }
    if (reader.negative_durations) {
        VEC_PUSH(arena, facts->warnings, nsight_duration_warning(&reader));
    }
    if (reader.whole_graphs) {
        VEC_PUSH(arena, facts->warnings,
                 format(arena,
                        "%zu of its graph replays were each recorded as a whole; to see their "
                        "kernels, " NSIGHT_GRAPH_ADVICE,
                        reader.whole_graphs));
    }
    return true;
}
