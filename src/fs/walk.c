/*
 * The threads share one stack of entries. Each takes an entry and, without the lock, visits it or
 * lists it; a folder's entries then go on the stack. Only listing adds work, so the walk is over
 * when the stack is empty and no thread is listing. Until then an idle thread waits for a listing
 * to end.
 */
#include "fs/walk.h"

#include "base/parallel.h"
#include "fs/path.h"

#include <assert.h>
#include <dirent.h>
#include <pthread.h>
#include <unistd.h>

typedef struct {
    const char *path;
    bool is_folder;
} Entry;

typedef VEC(Entry) Entries;

typedef struct {
    const Visitor *visitor;
    pthread_mutex_t lock; ///< For all below.
    pthread_cond_t changed;
    Arena *arena;
    Entries waiting;
    size_t listing; ///< Threads that may still add entries.
} Walk;

/** Opening a FIFO would wait for ever. A dangling link is for the visitor to report. */
static bool may_be_opened(const char *path, int type) {
    return type == DT_REG || path_is_file(path) || access(path, F_OK) != 0;
}

static Entries list_folder(Arena *arena, const Visitor *visitor, const char *folder) {
    Entries entries = {0};
    DIR *listing = opendir(folder);
    if (!listing) {
        Error error;
        error_from_errno(&error, "read the folder", folder);
        visitor->warn(visitor->context, &error);
        return entries;
    }
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (same(name, ".") || same(name, "..")) {
            continue;
        }
        int type = path_entry_type(listing, entry);
        bool is_folder = type == DT_DIR;
        bool is_reported_link = type == DT_LNK && visitor->visit_link;
        if (!is_folder && !is_reported_link && !visitor->wants(name)) {
            continue;
        }
        const char *path =
            same(folder, ".") ? str_copy(arena, str(name)) : path_join(arena, folder, name);
        if (is_reported_link) {
            visitor->visit_link(visitor->context, path);
        } else if (is_folder || may_be_opened(path, type)) {
            VEC_PUSH(arena, entries, (Entry){.path = path, .is_folder = is_folder});
        }
    }
    closedir(listing);
    return entries;
}

static void work(void *shared, size_t worker) {
    (void)worker;
    Walk *walk = shared;
    AUTO_ARENA arena = {0};
    pthread_mutex_lock(&walk->lock);
    while (walk->waiting.count || walk->listing) {
        if (!walk->waiting.count) {
            pthread_cond_wait(&walk->changed, &walk->lock);
            continue;
        }
        Entry entry = walk->waiting.items[--walk->waiting.count];
        if (entry.is_folder) {
            walk->listing++;
        }
        pthread_mutex_unlock(&walk->lock);
        Entries found = {0};
        if (entry.is_folder) {
            found = list_folder(&arena, walk->visitor, entry.path);
        } else {
            walk->visitor->visit(walk->visitor->context, entry.path);
        }
        pthread_mutex_lock(&walk->lock);
        VEC_EACH (inner, found) {
            VEC_PUSH(walk->arena, walk->waiting, *inner);
        }
        if (entry.is_folder) {
            assert(walk->listing > 0);
            walk->listing--;
            pthread_cond_broadcast(&walk->changed);
        }
    }
    arena_adopt(walk->arena, &arena); // Other threads may still be using its paths.
    pthread_mutex_unlock(&walk->lock);
}

void walk(Strings paths, const Visitor *visitor) {
    AUTO_ARENA arena = {0};
    Walk shared = {
        .visitor = visitor,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .arena = &arena,
    };
    VEC_EACH (path, paths) {
        VEC_PUSH(&arena, shared.waiting,
                 (Entry){.path = *path, .is_folder = path_is_folder(*path)});
    }
    parallel_each(core_count(), work, &shared);
}
