// Which files of a folder are traces.
#include "fs/path.h"
#include "fs/walk.h"
#include "trace/read/rank.h"
#include "trace/read/read.h"

#include <pthread.h>

typedef struct {
    pthread_mutex_t lock;
    Arena *arena;
    const char *folder;
    Strings paths;
    Error *error;
    bool failed;
} Listing;

bool trace_is_no_ranks(const char *path) {
    Str name = str(path_name(path));
    return str_contains(name, "async_llm") || str_starts(name, "merged-");
}

bool trace_is_passed_over(const char *path, const TraceFacts *facts) {
    // Profilers leave other files beside their traces, but one named like a trace must be one.
    return facts->is_other && rank_in_name(path) == UNKNOWN &&
           !str_contains(str(path_name(path)), "trace");
}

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
