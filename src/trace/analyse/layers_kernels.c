#include "trace/analyse/layers_kernels.h"

#define KERNEL_TABLE "CUPTI_ACTIVITY_KIND_KERNEL"
#define LAUNCH_TABLE "CUPTI_ACTIVITY_KIND_RUNTIME"

/** The tables of GPU work. Those without names of their own get the id minus their index. */
static const struct {
    const char *table, *name;
} SOURCES[] = {
    {KERNEL_TABLE, NULL},
    {"CUPTI_ACTIVITY_KIND_MEMCPY", "Memcpy"},
    {"CUPTI_ACTIVITY_KIND_MEMSET", "Memset"},
};

typedef struct {
    int64_t correlation, start;
    size_t iteration;
} Launch;

typedef struct {
    Arena *arena, *scratch;
    const Marks *marks;
    VEC(Launch) launches; ///< By correlation id.
    Kernels *iterations;
} Reader;

bool kernels_require_tables(const Export *export, Error *error) {
    const char *absent = !export_has(export, KERNEL_TABLE)   ? KERNEL_TABLE
                         : !export_has(export, LAUNCH_TABLE) ? LAUNCH_TABLE
                                                             : NULL;
    Strings tables = {0};
    VEC_EACH (table, export->tables) {
        if (!str_starts(str(*table), "ENUM_")) {
            VEC_PUSH(export->arena, tables, *table);
        }
    }
    return !absent || FAIL_IN(error, export->path,
                              "capture with `nsys profile -t cuda,nvtx --cuda-graph-trace=node`",
                              "there is no kernel table (%s); its tables are: %s", absent,
                              tables.count ? strings_join(export->arena, tables, ", ") : "none");
}

static void add_launch(void *context, sqlite3_stmt *row) {
    Reader *reader = context;
    int64_t start = sqlite3_column_int64(row, 0);
    size_t iteration = ranges_find(reader->marks->iterations, start, sqlite3_column_int64(row, 1));
    if (iteration != NOT_FOUND) {
        VEC_PUSH(reader->scratch, reader->launches,
                 (Launch){sqlite3_column_int64(row, 2), start, iteration});
    }
}

static int compare_launches(const void *left, const void *right) {
    const Launch *a = left, *b = right;
    return a->correlation != b->correlation ? COMPARE(a->correlation, b->correlation)
                                            : COMPARE(a->start, b->start);
}

static void add_kernel(void *context, sqlite3_stmt *row) {
    Reader *reader = context;
    int64_t correlation = sqlite3_column_int64(row, 0);
    // The first with that id: a runtime call and the driver call inside it share one.
    size_t low = 0, high = reader->launches.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (reader->launches.items[middle].correlation < correlation) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (low < reader->launches.count && reader->launches.items[low].correlation == correlation) {
        const Launch *launch = &reader->launches.items[low];
        VEC_PUSH(reader->arena, reader->iterations[launch->iteration],
                 (Kernel){launch->start, sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2),
                          sqlite3_column_int64(row, 3), sqlite3_column_int64(row, 4)});
    }
}

static int compare_kernels(const void *left, const void *right) {
    const Kernel *a = left, *b = right;
    return a->launch != b->launch           ? COMPARE(a->launch, b->launch)
           : a->graph_node != b->graph_node ? COMPARE(a->graph_node, b->graph_node)
                                            : COMPARE(a->start, b->start);
}

// The join is made here because an export has no index on correlation ids.
static bool join(const Export *export, Reader *reader, Error *error) {
    long long process = reader->marks->process;
    const char *sql = format(reader->scratch,
                             "SELECT start, end, correlationId FROM " LAUNCH_TABLE
                             " WHERE globalTid >> 24 << 24 = %lld AND correlationId IS NOT NULL",
                             process);
    bool ok = export_query(export, sql, add_launch, reader, error);
    VEC_SORT(reader->launches, compare_launches);
    for (size_t i = 0; ok && i < COUNT_OF(SOURCES); i++) {
        const char *table = SOURCES[i].table;
        sql = format(reader->scratch,
                     "SELECT correlationId, %s, start, end, %s FROM %s "
                     "WHERE globalPid = %lld AND correlationId IS NOT NULL",
                     export_column(export, table, "graphNodeId"),
                     i ? format(reader->scratch, "-%zu", i) : "demangledName", table, process);
        ok = !export_has(export, table) || export_query(export, sql, add_kernel, reader, error);
    }
    for (size_t i = 0; i < reader->marks->iterations.count; i++) {
        VEC_SORT(reader->iterations[i], compare_kernels);
    }
    return ok;
}

typedef struct {
    const Export *export;
    Map *names;
    Map ids;             ///< Name ids, as their bytes.
    VEC(size_t) numbers; ///< For each of those, its number in `names`.
} Namer;

static void take_name(void *context, sqlite3_stmt *row) {
    Namer *namer = context;
    *VEC_LAST(namer->numbers) = map_add_copy(namer->names, row_text(row, 0));
}

static bool number_of(Namer *namer, const int64_t *id, size_t *number, Error *error) {
    Arena *arena = namer->ids.arena;
    size_t index = map_add(&namer->ids, (Str){(const char *)id, sizeof *id});
    if (index == namer->numbers.count) {
        bool ours = *id < 0 && *id > -(int64_t)COUNT_OF(SOURCES);
        VEC_PUSH(arena, namer->numbers,
                 ours ? map_add(namer->names, str(SOURCES[-*id].name)) : NOT_FOUND);
        const char *sql =
            format(arena, "SELECT value FROM StringIds WHERE id = %lld", (long long)*id);
        if (!ours && !export_query(namer->export, sql, take_name, namer, error)) {
            return false;
        }
    }
    *number = namer->numbers.items[index];
    return *number != NOT_FOUND ||
           FAIL_IN(error, namer->export->path, "export the report again",
                   "the database is damaged: a kernel's name is not in StringIds");
}

static bool require_same(Namer *namer, const Marks *marks, const Launches *launches,
                         size_t iteration, Error *error) {
    Kernels first = launches->iterations[0], other = launches->iterations[iteration];
    size_t at = 0, number = 0;
    for (; at < first.count && at < other.count; at++) {
        number = launches->names.items[at];
        if (other.items[at].name != first.items[at].name &&
            !number_of(namer, &other.items[at].name, &number, error)) {
            return false;
        }
        if (number != launches->names.items[at]) {
            break;
        }
    }
    const Str *names = namer->names->keys.items;
    return (at == first.count && at == other.count) ||
           FAIL_IN(error, namer->export->path,
                   "raise --warmup-times, or choose iterations that do the same work",
                   "the kernels differ between iterations %lld (%zu kernels) and %lld (%zu): "
                   "number %zu is %.200s in one and %.200s in the other",
                   (long long)marks->iterations.items[0].number, first.count,
                   (long long)marks->iterations.items[iteration].number, other.count, at + 1,
                   at < first.count ? names[launches->names.items[at]].data : "absent",
                   at < other.count ? (at < first.count ? names[number].data : "present")
                                    : "absent");
}

bool kernels_read(Arena *arena, const Export *export, const Marks *marks, Map *names,
                  Launches *launches, Error *error) {
    AUTO_ARENA scratch = {0};
    *launches = (Launches){NEW_ARRAY(arena, Kernels, marks->iterations.count)};
    Reader reader = {arena, &scratch, marks, .iterations = launches->iterations};
    if (!join(export, &reader, error)) {
        return false;
    }
    Namer namer = {export, names, {&scratch}};
    VEC_EACH (kernel, launches->iterations[0]) {
        size_t number;
        if (!number_of(&namer, &kernel->name, &number, error)) {
            return false;
        }
        VEC_PUSH(names->arena, launches->names, (uint32_t)number);
    }
    for (size_t i = 1; i < marks->iterations.count; i++) {
        if (!require_same(&namer, marks, launches, i, error)) {
            return false;
        }
    }
    return launches->names.count ||
           FAIL_IN(error, export->path, "under CUDA graphs, capture with --cuda-graph-trace=node",
                   "no kernel was launched in iterations %s",
                   ranges_list(&scratch, marks->iterations));
}
