#include "trace/read/nsight.h"

#include "fs/file.h"
#include "fs/path.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define REPORT_ENDING ".nsys-rep"
#define EXPORT_AGAIN "export it again: nsys export --type sqlite REPORT" REPORT_ENDING

static bool is_no_older(const char *path, const struct stat *report) {
    struct stat status;
    if (stat(path, &status) != 0) {
        return false;
    }
    if (status.st_mtim.tv_sec != report->st_mtim.tv_sec) {
        return status.st_mtim.tv_sec > report->st_mtim.tv_sec;
    }
    return status.st_mtim.tv_nsec >= report->st_mtim.tv_nsec;
}

/** Starts a program whose new files grant nothing in `denied`. Returns 0 or an error number. */
static int spawn(const char **words, mode_t denied, pid_t *child) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // All threads share the umask.
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pthread_mutex_lock(&lock);
    mode_t mask = umask(denied);
    umask(mask | denied);
    int code = posix_spawnp(child, words[0], &actions, NULL, (char **)words, environ);
    umask(mask);
    pthread_mutex_unlock(&lock);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

static bool run_nsys(const char *report, const char *database, Error *error) {
    const char *words[] = {"nsys",     "export", "--type", "sqlite", "--force-overwrite=true",
                           "--output", database, report,   NULL};
    pid_t child;
    int code = spawn(words, file_denied_modes(&report, 1), &child);
    if (code != 0) {
        return FAIL_IN(error, report,
                       "put nsys on PATH, or export elsewhere and give the .sqlite file",
                       "cannot run nsys to export this report: %s", strerror(code));
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    if (status != 0 || !path_is_file(database)) {
        return FAIL_IN(error, report,
                       "see its messages above; delete any .sqlite file that it left",
                       "nsys could not export this report");
    }
    return true;
}

/** Turns the path of a report into that of an export that is up to date. */
static bool locate(NsightExport *export, Error *error) {
    Str path = str(export->path);
    struct stat status;
    if (stat(path.data, &status) != 0) {
        return FAIL_ERRNO(error, "open the file", path.data);
    }
    if (!S_ISREG(status.st_mode)) {
        return FAIL_IN(error, path.data, "give an .sqlite or " REPORT_ENDING " file",
                       "this is not a file");
    }
    if (!str_ends(path, REPORT_ENDING)) {
        return true;
    }
    const char *lead = path.data[0] == '-' ? "./" : ""; // Or nsys would take it for an option.
    export->path = format(export->arena, "%s%.*s.sqlite", lead,
                          (int)(path.len - strlen(REPORT_ENDING)), path.data);
    return is_no_older(export->path, &status) ||
           run_nsys(format(export->arena, "%s%s", lead, path.data), export->path, error);
}

/** As immutable, SQLite makes no file beside it; but it would then miss a write-ahead log. */
static const char *uri_of(const NsightExport *export) {
    Buffer uri = {.arena = export->arena};
    buffer_add(&uri, str(export->path[0] == '/' ? "file://" : "file:./"));
    for (const char *at = export->path; *at; at++) {
        buffer_format(&uri, strchr("%?#", *at) ? "%%%02x" : "%c", *at);
    }
    bool logged = path_is_file(format(export->arena, "%s-wal", export->path));
    buffer_add(&uri, str(logged ? "" : "?immutable=1"));
    return buffer_str(&uri).data;
}

static bool fail_database(const NsightExport *export, Error *error) {
    int code = sqlite3_errcode(export->database);
    const char *cause = sqlite3_errmsg(export->database);
    if (code == SQLITE_NOTADB) {
        return FAIL_IN(error, export->path,
                       "give an .sqlite or " REPORT_ENDING
                       " file; `trace check` reads Chrome traces",
                       "this is not an Nsight Systems export: %s", cause);
    }
    return FAIL_IN(error, export->path, EXPORT_AGAIN, "%s: %s",
                   code == SQLITE_CORRUPT ? "the database is damaged" : "cannot read the export",
                   cause);
}

/** A column of a row as text; empty for NULL. */
static Str row_text(sqlite3_stmt *row, int column) {
    const char *text = (const char *)sqlite3_column_text(row, column);
    return str(text ? text : "");
}

typedef bool RowVisitor(void *context, sqlite3_stmt *row, Error *error);

/** Calls `visit` for each row of a query, until it fails. */
static bool for_each_row(const NsightExport *export, const char *sql, RowVisitor *visit,
                         void *context, Error *error) {
    sqlite3_stmt *query = NULL;
    if (sqlite3_prepare_v2(export->database, sql, -1, &query, NULL) != SQLITE_OK) {
        return fail_database(export, error);
    }
    int code = sqlite3_step(query);
    while (code == SQLITE_ROW && visit(context, query, error)) {
        code = sqlite3_step(query);
    }
    if (code != SQLITE_ROW && code != SQLITE_DONE) {
        fail_database(export, error);
    }
    sqlite3_finalize(query);
    return code == SQLITE_DONE;
}

static bool add_table(void *context, sqlite3_stmt *row, Error *error) {
    (void)error;
    NsightExport *export = context;
    VEC_PUSH(export->arena, export->tables, str_copy(export->arena, row_text(row, 0)));
    return true;
}

/** For an `.nsys-rep`, this opens the `.sqlite` beside it, which `nsys` makes if need be. */
static bool open_export(Arena *arena, const char *path, NsightExport *export, Error *error) {
    *export = (NsightExport){.arena = arena, .path = path};
    if (!locate(export, error)) {
        return false;
    }
    int flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(uri_of(export), &export->database, flags, NULL) != SQLITE_OK) {
        return fail_database(export, error);
    }
    // The file is anyone's, and a view could run for ever.
    sqlite3_db_config(export->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(export->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    return for_each_row(export, "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name",
                        add_table, export, error);
}

bool nsight_export_has(const NsightExport *export, const char *table) {
    return strings_contain(export->tables, str(table));
}

/** Older releases lack some columns. */
static bool has_column(const NsightExport *export, const char *table, const char *column) {
    int code = sqlite3_table_column_metadata(export->database, NULL, table, column, NULL, NULL,
                                             NULL, NULL, NULL);
    return code == SQLITE_OK;
}

// Each kind of event has a table. All are queried into the same columns, so one function makes
// events of the rows. Which tables and columns exist depends on the release and the capture.

enum { ID_BITS = 24, ID_MASK = (1 << ID_BITS) - 1 };

/** The columns of every query. */
enum {
    START,
    END,
    OWNER,
    CORRELATION,
    NAME_ID,
    TEXT,
    DEVICE,
    STREAM,
    GRAPH_NODE,
    END_OWNER,
    GRID_X,
    GRID_Y,
    GRID_Z
};

typedef struct {
    const char *name;
    NsightPart part;
    EventKind kind;
    const char *name_column; ///< The column that holds the name's id in `StringIds`,
    const char *event_name;  ///< or else the name of all its rows.
    const char *condition;   ///< Which rows are events; NULL for all.
    bool is_whole_graph;
    bool may_not_nest;
} Table;

static const Table TABLES[] = {
    {
        .name = "NVTX_EVENTS",
        .part = NSIGHT_RANGES,
        .kind = EVENT_RANGE,
        .name_column = "textId",
        .condition = "end IS NOT NULL AND eventType = 59", // NvtxPushPopRange
    },
    {
        .name = "NVTX_EVENTS",
        .part = NSIGHT_RANGES,
        .kind = EVENT_RANGE,
        .name_column = "textId",
        .condition = "end IS NOT NULL AND eventType = 60", // NvtxStartEndRange
        .may_not_nest = true,
    },
    {.name = NSIGHT_CALLS_TABLE,
     .part = NSIGHT_CALLS,
     .kind = EVENT_RUNTIME_CALL,
     .name_column = "nameId"},
    {.name = NSIGHT_KERNELS_TABLE,
     .part = NSIGHT_WORK,
     .kind = EVENT_KERNEL,
     .name_column = "demangledName"},
    {.name = "CUPTI_ACTIVITY_KIND_MEMCPY",
     .part = NSIGHT_WORK,
     .kind = EVENT_MEMCPY,
     .event_name = "Memcpy"},
    {.name = "CUPTI_ACTIVITY_KIND_MEMSET",
     .part = NSIGHT_WORK,
     .kind = EVENT_MEMSET,
     .event_name = "Memset"},
    {
        .name = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE",
        .part = NSIGHT_WORK,
        .kind = EVENT_KERNEL,
        .event_name = "CUDA graph (recorded as a whole)",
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
    const Table *table;
    NsightTake *take;
    void *context;
    int64_t thread;         ///< Of the last range that may not nest,
    VEC(int64_t) open_ends; ///< and the ends of those around it, the outermost first.
} Scan;

static size_t number_of(Map *map, int64_t key) {
    return map_add_copy(map, KEY_OF(key));
}

static bool take_string(void *context, sqlite3_stmt *row, Error *error) {
    (void)error;
    NsightReader *reader = context;
    *VEC_LAST(reader->strings) = str(str_copy(&reader->scratch, row_text(row, 0)));
    return true;
}

/** Few of an export's strings are names of events, so each is fetched when it is first needed. */
static bool look_up(NsightReader *reader, int64_t id, Str *text, Error *error) {
    size_t index = number_of(&reader->string_ids, id);
    if (index == reader->strings.count) {
        VEC_PUSH(&reader->scratch, reader->strings, (Str){0});
        const char *sql =
            format(&reader->scratch, "SELECT value FROM StringIds WHERE id = %lld", (long long)id);
        if (!for_each_row(&reader->export, sql, take_string, reader, error)) {
            return false;
        }
    }
    *text = reader->strings.items[index];
    return true;
}

static bool read_name(const Scan *scan, sqlite3_stmt *row, Str *name, Error *error) {
    const Table *table = scan->table;
    int64_t id = sqlite3_column_int64(row, NAME_ID);
    if (table->event_name) {
        bool has_direction = id > 0 && id < (int64_t)COUNT_OF(COPY_NAMES);
        *name = str(has_direction ? COPY_NAMES[id] : table->event_name);
        return true;
    }
    if (table->part == NSIGHT_RANGES && sqlite3_column_type(row, TEXT) != SQLITE_NULL) {
        *name = row_text(row, TEXT);
        return true;
    }
    if (!look_up(scan->reader, id, name, error)) {
        return false;
    }
    if (!name->data && table->kind == EVENT_KERNEL) {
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

/** Whether a start/end range ends on its own thread, and inside those in which it starts. */
static bool nests(Scan *scan, sqlite3_stmt *row) {
    int64_t thread = sqlite3_column_int64(row, OWNER);
    int64_t end_thread = sqlite3_column_int64(row, END_OWNER);
    int64_t start = sqlite3_column_int64(row, START), end = sqlite3_column_int64(row, END);
    while (scan->open_ends.count &&
           (thread != scan->thread || *VEC_LAST(scan->open_ends) <= start)) {
        scan->open_ends.count--;
    }
    scan->thread = thread;
    if ((end_thread && end_thread != thread) ||
        (scan->open_ends.count && *VEC_LAST(scan->open_ends) < end)) {
        return false;
    }
    VEC_PUSH(&scan->reader->scratch, scan->open_ends, end);
    return true;
}

enum { GRID_SIZE = sizeof "[-2147483648, -2147483648, -2147483648]" };

/** As Kineto spells it; empty if the row has none. */
static Str read_grid(sqlite3_stmt *row, char text[static GRID_SIZE]) {
    if (sqlite3_column_type(row, GRID_X) == SQLITE_NULL) {
        return str("");
    }
    return str(sqlite3_snprintf(GRID_SIZE, text, "[%d, %d, %d]", sqlite3_column_int(row, GRID_X),
                                sqlite3_column_int(row, GRID_Y), sqlite3_column_int(row, GRID_Z)));
}

static bool take_row(void *context, sqlite3_stmt *row, Error *error) {
    Scan *scan = context;
    NsightReader *reader = scan->reader;
    if (scan->table->may_not_nest && !nests(scan, row)) {
        reader->unnested_ranges++;
        return true;
    }
    // A `globalTid` is a host, a pid and a tid; a `globalPid` is the same with no tid.
    int64_t owner = sqlite3_column_int64(row, OWNER);
    bool is_work = scan->table->part == NSIGHT_WORK;
    Event event = {
        .kind = scan->table->kind,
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
        int64_t process = (int64_t)number_of(&reader->processes, owner >> ID_BITS);
        event.correlation =
            process << CORRELATION_BITS | (uint32_t)sqlite3_column_int64(row, CORRELATION);
    }
    if (!read_name(scan, row, &event.name, error)) {
        return false;
    }
    drop_suffix(&event);
    reader->whole_graphs += scan->table->is_whole_graph;
    event.graph_node = is_work ? sqlite3_column_int64(row, GRAPH_NODE) : 0;
    event.is_whole_graph = scan->table->is_whole_graph;
    char grid[GRID_SIZE];
    event.grid = read_grid(row, grid);
    reader->device = is_work ? event.process : reader->device;
    scan->take(scan->context, &event);
    return true;
}

static const char *query_of(NsightReader *reader, const Table *table) {
    const char *columns[] = {
        [START] = "start",
        [END] = "end",
        [OWNER] = table->part == NSIGHT_WORK ? "globalPid" : "globalTid",
        [CORRELATION] = "correlationId",
        [NAME_ID] = table->name_column ? table->name_column : "copyKind",
        [TEXT] = "text",
        [DEVICE] = "deviceId",
        [STREAM] = "streamId",
        [GRAPH_NODE] = "graphNodeId",
        [END_OWNER] = "endGlobalTid",
        [GRID_X] = "gridX",
        [GRID_Y] = "gridY",
        [GRID_Z] = "gridZ",
    };
    Buffer sql = {.arena = &reader->scratch};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        bool is_read = i == START || i == END || // Without these, the query is to fail.
                       has_column(&reader->export, table->name, columns[i]);
        buffer_format(&sql, "%s %s", i ? "," : "SELECT", is_read ? columns[i] : "NULL");
    }
    buffer_format(&sql, " FROM %s WHERE (%s)", table->name,
                  table->condition ? table->condition : "1");
    if (reader->only_pid) {
        buffer_format(&sql, " AND %s >> %d & %d = %lld", columns[OWNER], ID_BITS, ID_MASK,
                      (long long)reader->only_pid);
    }
    if (table->may_not_nest) {
        buffer_format(&sql, " ORDER BY %d, start, end DESC", OWNER + 1);
    }
    return buffer_str(&sql).data;
}

bool nsight_read_part(NsightReader *reader, NsightPart part, NsightTake *take, void *context,
                      Error *error) {
    for (size_t i = 0; i < COUNT_OF(TABLES); i++) {
        const Table *table = &TABLES[i];
        if (table->part != part || !nsight_export_has(&reader->export, table->name)) {
            continue;
        }
        Scan scan = {.reader = reader, .table = table, .take = take, .context = context};
        if (!for_each_row(&reader->export, query_of(reader, table), take_row, &scan, error)) {
            return false;
        }
    }
    return true;
}

static bool add_pid(void *context, sqlite3_stmt *row, Error *error) {
    (void)error;
    const Scan *scan = context;
    Pids *pids = scan->context;
    VEC_PUSH(scan->reader->export.arena, *pids, sqlite3_column_int64(row, 0));
    return true;
}

bool nsight_list_pids(NsightReader *reader, Pids *pids, Error *error) {
    const char *sql =
        format(&reader->scratch,
               "SELECT DISTINCT globalPid >> %d & %d FROM " NSIGHT_KERNELS_TABLE " ORDER BY 1",
               ID_BITS, ID_MASK);
    return !has_column(&reader->export, NSIGHT_KERNELS_TABLE, "globalPid") ||
           for_each_row(&reader->export, sql, add_pid, &(Scan){.reader = reader, .context = pids},
                        error);
}

bool nsight_open(Arena *arena, const char *path, NsightReader *reader, Error *error) {
    *reader = (NsightReader){
        .string_ids = {.arena = &reader->scratch},
        .processes = {.arena = &reader->scratch},
        .device = UNKNOWN,
    };
    return open_export(arena, path, &reader->export, error);
}

void nsight_close(NsightReader *reader) {
    sqlite3_close(reader->export.database);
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

const char *nsight_range_warning(const NsightReader *reader) {
    if (!reader->unnested_ranges) {
        return NULL;
    }
    return format(
        reader->export.arena,
        "start/end ranges that cross another or end on another thread are passed over: %zu",
        reader->unnested_ranges);
}

static bool take_property(void *context, sqlite3_stmt *row, Error *error) {
    (void)error;
    buffer_add(context, row_text(row, 0));
    return true;
}

/** Or NULL. CUDA_VISIBLE_DEVICES makes the ids of a process's devices differ from the machine's. */
static const char *device_property(NsightReader *reader, const char *column) {
    const char *id = format(&reader->scratch, "%lld", (long long)reader->device);
    if (nsight_export_has(&reader->export, "TARGET_INFO_CUDA_DEVICE")) {
        id = format(&reader->scratch,
                    "(SELECT gpuId FROM TARGET_INFO_CUDA_DEVICE WHERE cudaId = %s)", id);
    }
    Buffer text = {.arena = reader->export.arena};
    const char *sql = format(&reader->scratch,
                             "SELECT %s FROM TARGET_INFO_GPU WHERE id = %s LIMIT 1", column, id);
    for_each_row(&reader->export, sql, take_property, &text, IGNORE_ERROR);
    return text.len ? buffer_str(&text).data : NULL;
}

static bool is_from_rocprof(const NsightExport *export) {
    VEC_EACH (table, export->tables) {
        if (str_starts(str(*table), "rocpd_")) {
            return true;
        }
    }
    return false;
}

bool nsight_is_meant(const char *path) {
    static const char MAGIC[] = "SQLite format 3";
    if (str_ends(str(path), REPORT_ENDING) || str_ends(str(path), ".sqlite")) {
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

bool nsight_read(Arena *arena, const char *path, EventSink sink, TraceFacts *facts, Error *error) {
    CLEANUP(nsight_close) NsightReader reader = {0};
    if (!nsight_open(arena, path, &reader, error)) {
        return false;
    }
    if (!nsight_export_has(&reader.export, "StringIds")) {
        facts->is_other = true;
        if (is_from_rocprof(&reader.export)) {
            return FAIL_IN(
                error, reader.export.path, ROCPROF_ADVICE,
                "this is a rocpd database, as rocprofv3 writes, not an Nsight Systems export");
        }
        return FAIL_IN(error, reader.export.path, "make one with `nsys export --type sqlite`",
                       "this database is not an Nsight Systems export: it has no table StringIds");
    }
    reader.only_pid = sink.only_pid;
    for (NsightPart part = NSIGHT_RANGES; part <= NSIGHT_WORK; part++) {
        if (!nsight_read_part(&reader, part, sink.take, sink.context, error)) {
            return false;
        }
    }
    facts->device_name = device_property(&reader, "name");
    const char *sm_count = device_property(&reader, "smCount");
    str_to_int(str(sm_count ? sm_count : "0"), &facts->sm_count);
    if (reader.unnested_ranges) {
        VEC_PUSH(arena, facts->warnings, nsight_range_warning(&reader));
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
