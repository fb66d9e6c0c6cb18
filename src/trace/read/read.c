#include "trace/read/read.h"

#include "fs/path.h"
#include "fs/walk.h"
#include "trace/read/audit.h"
#include "trace/read/chrome.h"
#include "trace/read/nsight.h"

#include <ctype.h>
#include <pthread.h>

/** The number after the first `word` that starts a word of `name`, as in `rank-3` or `rank_3`. */
static int64_t number_after(Str name, const char *word) {
    for (size_t at = 0; (at = str_find(name, at, str(word))) != NOT_FOUND; at++) {
        Str rest = str_from(name, at + strlen(word));
        if (!str_take(&rest, "-")) {
            str_take(&rest, "_");
        }
        int64_t number;
        if ((at == 0 || !isalpha((uint8_t)name.data[at - 1])) && str_take_number(&rest, &number)) {
            return number;
        }
    }
    return UNKNOWN;
}

/** The rank in a file's own name, or UNKNOWN. */
static int64_t rank_in_name(const char *path) {
    Str name = str(path_name(path));
    int64_t rank = number_after(name, "rank");
    return rank == UNKNOWN ? number_after(name, "TP-") : rank; // The second is SGLang's.
}

/** torch_npu writes `ASCEND_PROFILER_OUTPUT/trace_view.json` and `profiler_info_N.json`. */
static int64_t rank_of_torch_npu(Arena *arena, const char *path) {
    const char *above = path_join(arena, path_folder(arena, path), "..");
    Strings names = path_list(arena, above, "profiler_info_*.json");
    return names.count == 1 ? number_after(str(path_name(names.items[0])), "info") : UNKNOWN;
}

/** The rank in a file's name, in torch_npu's file beside it, or in its folder; or UNKNOWN. */
static int64_t rank_by_path(const char *path) {
    AUTO_ARENA arena = {0};
    int64_t rank = rank_in_name(path);
    if (rank == UNKNOWN && same(path_name(path), "trace_view.json")) {
        rank = rank_of_torch_npu(&arena, path);
    }
    // A folder such as `run_on_rank0` may hold any rank's trace, but `rank_0` is that rank's own.
    const char *folder = path_name(path_folder(&arena, path));
    if (rank == UNKNOWN && str_starts(str(folder), "rank")) {
        rank = number_after(str(folder), "rank");
    }
    return rank;
}

bool trace_is_no_ranks(const char *path) {
    Str name = str(path_name(path));
    if (str_contains(name, "async_llm") || str_starts(name, "merged-")) {
        return true;
    }
    // Our own names have a time that ends in Z, and then the rank or the role.
    str_cut(&name, 'Z');
    str_take(&name, "-watch");
    return str_starts(name, "-scheduler-") || str_starts(name, "-frontend-");
}

bool trace_is_passed_over(const char *path, const TraceFacts *facts) {
    // Profilers leave other files beside their traces, but one named like a trace must be one.
    return facts->is_execution_trace || (facts->is_other && rank_in_name(path) == UNKNOWN &&
                                         !str_contains(str(path_name(path)), "trace"));
}

typedef struct {
    pthread_mutex_t lock;
    Arena *arena;
    const char *folder;
    Strings paths;
    Error *error;
    bool failed;
} Listing;

static bool may_be_trace(const char *name) {
    Str text = str(name);
    return name[0] != '.' &&
           (str_ends(text, ".json") || str_ends(text, ".gz") || str_ends(text, ".sqlite"));
}

static void add_path(void *context, const char *path) {
    Listing *listing = context;
    if (str_contains(str(path + strlen(listing->folder)), UNFINISHED_EXPORT)) {
        return;
    }
    pthread_mutex_lock(&listing->lock);
    VEC_PUSH(listing->arena, listing->paths, str_copy(listing->arena, str(path)));
    pthread_mutex_unlock(&listing->lock);
}

static void keep_error(void *context, const Error *error) {
    Listing *listing = context;
    pthread_mutex_lock(&listing->lock);
    *listing->error = *error;
    listing->failed = true;
    pthread_mutex_unlock(&listing->lock);
}

bool trace_list(Arena *arena, const char *path, Strings *paths, Error *error) {
    if (!path_is_folder(path)) {
        VEC_PUSH(arena, *paths, path);
        return true;
    }
    Listing listing = {
        .lock = PTHREAD_MUTEX_INITIALIZER, .arena = arena, .folder = path, .error = error};
    walk((Strings){.items = &path, .count = 1},
         &(Visitor){
             .wants = may_be_trace, .visit = add_path, .warn = keep_error, .context = &listing});
    strings_sort(&listing.paths);
    VEC_EACH (file, listing.paths) {
        VEC_PUSH(arena, *paths, *file);
    }
    return !listing.failed;
}

static void pass_event(void *context, const ChromeItem *item) {
    const EventSink *sink = context;
    if (item->kind == ITEM_EVENT) {
        sink->take(sink->context, &item->event);
    } else if (item->is_annotation && sink->annotations) {
        buffer_add(sink->annotations, str(item->follows_comma && item->depth > 1 ? "," : ""));
        buffer_add(sink->annotations, item->text);
    }
}

static void complete_rank(const char *path, TraceFacts *facts) {
    if (trace_is_no_ranks(path)) {
        facts->rank = UNKNOWN;
    } else if (facts->rank == UNKNOWN) {
        facts->rank = rank_by_path(path);
    }
}

typedef bool Reader(Arena *arena, const char *path, EventSink sink, TraceFacts *facts,
                    Error *error);

static bool read_chrome_file(Arena *arena, const char *path, EventSink sink, TraceFacts *facts,
                             Error *error) {
    AUTO_INPUT *input = input_open(path, error);
    ItemSink items = {.take = pass_event, .context = &sink, .progress = sink.progress};
    return input &&
           chrome_read(arena, input_source(input), path, items, facts, error) == CHROME_WHOLE;
}

static bool read_audited(Reader *reader, Arena *arena, const char *path, EventSink sink,
                         TraceFacts *facts, Error *error) {
    *facts = (TraceFacts){.rank = UNKNOWN, .world_size = UNKNOWN};
    CLEANUP(audit_close) Audit audit = {.sink = sink};
    bool is_whole = reader(arena, path, audit_open(&audit), facts, error);
    if (is_whole) {
        audit_conclude(&audit, arena, facts);
    }
    complete_rank(path, facts);
    return is_whole;
}

bool trace_read_chrome(Arena *arena, const char *path, EventSink sink, TraceFacts *facts,
                       Error *error) {
    return read_audited(read_chrome_file, arena, path, sink, facts, error);
}

bool trace_read(Arena *arena, const char *path, EventSink sink, TraceFacts *facts, Error *error) {
    bool is_nsight = !same(path, "-") && nsight_is_meant(path);
    return read_audited(is_nsight ? nsight_read : read_chrome_file, arena, path, sink, facts,
                        error);
}
