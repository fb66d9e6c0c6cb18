/*
 * A process numbers its runtime calls in the order in which it makes them, so the ids alone show
 * which launches lost their kernels, in whatever order the events come:
 *
 *   id       1       2             3       4           5       6
 *   call     launch  BeginCapture  launch  EndCapture  launch  replay
 *   events   1                     0                   0       40        only 5 is lost
 */
#include "trace/read/audit.h"

enum {
    IDS_IN_PAGE = 1024,
    MOST_PAGES = 1 << 15, ///< Ids on further pages are not audited.
    MOST_STREAMS = 1 << 12,
    EDGE_LAUNCHES = 64, ///< So many may be under way when the profiler starts or stops.
    OVERRUN_NS = 20000,
};

typedef enum {
    ID_LAUNCH = 1 << 0,
    ID_REPLAY = 1 << 1,
    ID_BEGINS_CAPTURE = 1 << 2,
    ID_ENDS_CAPTURE = 1 << 3,
    ID_OF_OWNER = 1 << 4,
    ID_OF_OTHER_PROCESS = 1 << 5,
} IdFlag;

typedef struct {
    uint8_t flags;
    uint8_t events; ///< On the device; it stops at UINT8_MAX.
} IdUse;

typedef struct IdPage {
    int64_t first_id;
    int64_t owner; ///< The process of the first call that was seen, if `has_owner`.
    bool has_owner;
    IdUse ids[IDS_IN_PAGE];
} IdPage;

typedef struct Stream {
    KernelRun last_to_end;
    char name[96]; ///< Of that kernel, or its start.
} Stream;

// From Hopper on, a kernel may start long before the one ahead of it ends, but then waits for it.
// The branches of one graph run side by side, and may be filed under one stream.
bool kernel_overruns(KernelRun kernel, KernelRun later) {
    return kernel.correlation != later.correlation && kernel.start < later.start &&
           (__int128)kernel.end - later.end > OVERRUN_NS;
}

void warn_of_overrun(Arena *arena, Str kernel, TraceFacts *facts) {
    enum { LONGEST_NAME = 80 };
    if (facts->has_overrun) {
        return;
    }
    facts->has_overrun = true;
    size_t length = kernel.len < LONGEST_NAME ? kernel.len : LONGEST_NAME;
    VEC_PUSH(arena, facts->warnings,
             format(arena,
                    "'%.*s' overruns later kernels of its stream, so its end is wrong: such a "
                    "kernel counts only until the next one starts",
                    (int)length, kernel.data));
}

/** NULL if the id is not audited. */
static IdPage *page_of(Audit *audit, int64_t id) {
    if (id == UNKNOWN) {
        return NULL;
    }
    int64_t first_id = id - id % IDS_IN_PAGE;
    size_t number = map_find(&audit->page_numbers, KEY_OF(first_id));
    if (number == NOT_FOUND && audit->pages.count < MOST_PAGES) {
        number = map_add_copy(&audit->page_numbers, KEY_OF(first_id));
        IdPage *page = NEW(&audit->arena, IdPage);
        page->first_id = first_id;
        VEC_PUSH(&audit->arena, audit->pages, page);
    }
    return number == NOT_FOUND ? NULL : audit->pages.items[number];
}

static uint8_t flags_of_call(Str name) {
    if (str_contains(name, "Launch")) {
        return str_contains(name, "Graph") ? ID_REPLAY
                                           : (str_contains(name, "Kernel") ? ID_LAUNCH : 0);
    }
    if (str_contains(name, "BeginCapture")) {
        return ID_BEGINS_CAPTURE;
    }
    return str_contains(name, "EndCapture") ? ID_ENDS_CAPTURE : 0;
}

static void note_call(Audit *audit, const Event *call) {
    uint8_t flags = flags_of_call(call->name);
    audit->has_launches |= (flags & (ID_LAUNCH | ID_REPLAY)) != 0;
    IdPage *page = page_of(audit, call->correlation);
    if (!page) {
        return;
    }
    if (!page->has_owner) {
        page->has_owner = true;
        page->owner = call->process;
    }
    flags |= page->owner == call->process ? ID_OF_OWNER : ID_OF_OTHER_PROCESS;
    page->ids[call->correlation % IDS_IN_PAGE].flags |= flags;
}

/** This finds an overrun if a stream's kernels come in their order, as profilers write them. */
static void watch_stream(Audit *audit, const Event *kernel) {
    KernelRun run = {.start = kernel->start, .correlation = kernel->correlation};
    if (!kernel->has_start || !kernel->has_duration || kernel->duration < 0 ||
        __builtin_add_overflow(kernel->start, kernel->duration, &run.end) ||
        audit->streams.count == MOST_STREAMS) {
        return;
    }
    int64_t key[] = {kernel->process, kernel->thread, kernel->correlation >> CORRELATION_BITS};
    Stream *stream = DICT_AT(audit->streams, KEY_OF(key), (Stream){.last_to_end = run});
    if (kernel_overruns(stream->last_to_end, run)) {
        audit->overrunning_kernel = str_copy(&audit->arena, str(stream->name));
    } else if (kernel_overruns(run, stream->last_to_end)) {
        audit->overrunning_kernel = str_copy(&audit->arena, kernel->name);
    } else if (run.end >= stream->last_to_end.end) {
        size_t length =
            kernel->name.len < sizeof stream->name ? kernel->name.len : sizeof stream->name - 1;
        stream->last_to_end = run;
        memcpy(stream->name, kernel->name.data, length);
        stream->name[length] = '\0';
    }
}

static void note_work(Audit *audit, const Event *work) {
    audit->has_device_work = true;
    IdPage *page = page_of(audit, work->correlation);
    if (!page) {
        return;
    }
    IdUse *use = &page->ids[work->correlation % IDS_IN_PAGE];
    use->events += use->events < UINT8_MAX;
    if (work->kind == EVENT_KERNEL && !audit->overrunning_kernel) {
        watch_stream(audit, work);
    }
}

static void take(void *context, const Event *event) {
    Audit *audit = context;
    if (event->kind == EVENT_RUNTIME_CALL) {
        note_call(audit, event);
    } else if (event_is_device_work(event)) {
        note_work(audit, event);
    }
    audit->sink.take(audit->sink.context, event);
}

EventSink audit_open(Audit *audit) {
    audit->page_numbers.arena = audit->streams.keys.arena = &audit->arena;
    EventSink audited = audit->sink;
    audited.take = take;
    audited.context = audit;
    return audited;
}

void audit_close(Audit *audit) {
    arena_free(&audit->arena);
}

/** The launches, or the replays, that should have events: all but those captured into a graph. */
typedef struct {
    size_t calls, lost;
    size_t surplus; ///< Events past the first of each call.
    bool is_alarming;
    IdRanges lost_ids;
} Losses;

/** Of one process, by id. */
typedef struct {
    IdPage **items;
    size_t count;
} Pages;

/** A few launches at either end of a recording have kernels that ran outside it. */
static bool are_few_and_at_edges(size_t calls, size_t lost, size_t lost_in_middle) {
    return !lost_in_middle && lost * 2 <= calls && (lost <= 4 || lost * 50 <= calls);
}

static size_t count_calls(Pages pages, IdFlag kind) {
    size_t calls = 0;
    VEC_EACH (page, pages) {
        for (int i = 0; i < IDS_IN_PAGE; i++) {
            calls += ((*page)->ids[i].flags & kind) != 0;
        }
    }
    return calls;
}

/** Takes the launches that were captured out of the count, since they start nothing. */
static void forget_captured(Pages pages) {
    size_t open_captures = 0;
    VEC_EACH (page, pages) {
        for (IdUse *use = (*page)->ids; use < (*page)->ids + IDS_IN_PAGE; use++) {
            open_captures += (use->flags & ID_BEGINS_CAPTURE) != 0;
            open_captures -= open_captures && (use->flags & ID_ENDS_CAPTURE);
            if (open_captures && !use->events) {
                use->flags &= (uint8_t) ~(ID_LAUNCH | ID_REPLAY);
            }
        }
    }
}

static void add_losses(Arena *arena, Pages pages, IdFlag kind, Losses *losses) {
    size_t calls = count_calls(pages, kind), place = 0, lost = 0, lost_in_middle = 0;
    size_t edge = calls / 4 < EDGE_LAUNCHES ? (calls + 3) / 4 : EDGE_LAUNCHES;
    bool follows_loss = false;
    VEC_EACH (page, pages) {
        for (int i = 0; i < IDS_IN_PAGE; i++) {
            IdUse use = (*page)->ids[i];
            int64_t id = (*page)->first_id + i;
            if (!(use.flags & kind)) {
                continue;
            }
            if (use.events) {
                losses->surplus += use.events - 1U;
            } else if (follows_loss) {
                VEC_LAST(losses->lost_ids)->last = id;
            } else {
                VEC_PUSH(arena, losses->lost_ids, (IdRange){.first = id, .last = id});
            }
            follows_loss = !use.events;
            lost += !use.events;
            lost_in_middle += !use.events && place >= edge && place < calls - edge;
            place++;
        }
    }
    losses->calls += calls;
    losses->lost += lost;
    losses->is_alarming |= !are_few_and_at_edges(calls, lost, lost_in_middle);
}

static void warn_of_losses(Arena *arena, const Losses *losses, const char *calls,
                           TraceFacts *facts) {
    VEC_PUSH(arena, facts->warnings,
             format(arena, "%zu of %zu %s %s no kernel: the profiler lost device work",
                    losses->lost, losses->calls, calls, losses->lost == 1 ? "has" : "have"));
}

static int compare_pages(const void *left, const void *right) {
    return COMPARE((*(IdPage *const *)left)->first_id, (*(IdPage *const *)right)->first_id);
}

static void find_losses(Audit *audit, Arena *arena, TraceFacts *facts) {
    Losses launches = {0}, replays = {0};
    VEC_SORT(audit->pages, compare_pages);
    for (size_t first = 0, end = 0; first < audit->pages.count; first = end) {
        int64_t process = audit->pages.items[first]->first_id >> CORRELATION_BITS;
        end =
            VEC_COUNT_LEADING(page, audit->pages, (*page)->first_id >> CORRELATION_BITS <= process);
        Pages pages = {audit->pages.items + first, end - first};
        forget_captured(pages);
        add_losses(arena, pages, ID_LAUNCH, &launches);
        add_losses(arena, pages, ID_REPLAY, &replays);
    }
    // ROCm may file a kernel under another launch's id, which then has one too many.
    if (launches.is_alarming && launches.lost > launches.surplus) {
        warn_of_losses(arena, &launches, "launches", facts);
        facts->lost_launches = launches.lost_ids;
    }
    if (replays.lost) { // Even one, since it may be a whole step's work.
        warn_of_losses(arena, &replays, "graph replays", facts);
        facts->lost_replays = replays.lost_ids;
    }
}

static bool has_shared_ids(const Audit *audit) {
    VEC_EACH (page, audit->pages) {
        for (int i = 0; i < IDS_IN_PAGE; i++) {
            IdUse use = (*page)->ids[i];
            if (use.events && (use.flags & ID_OF_OWNER) && (use.flags & ID_OF_OTHER_PROCESS)) {
                return true;
            }
        }
    }
    return false;
}

void audit_conclude(Audit *audit, Arena *arena, TraceFacts *facts) {
    facts->has_shared_ids = has_shared_ids(audit);
    if (facts->has_shared_ids) {
        VEC_PUSH(arena, facts->warnings,
                 "several processes use the same correlation ids, so their device work is "
                 "unattributed: give the per-rank files from which this one was merged");
    } else if (audit->has_device_work) {
        find_losses(audit, arena, facts);
        if (audit->overrunning_kernel) {
            warn_of_overrun(arena, str(audit->overrunning_kernel), facts);
        }
    } else if (audit->has_launches) {
        VEC_PUSH(arena, facts->warnings,
                 "the trace has launches but no kernels: the device was not recorded");
    } else if (facts->lists_devices) {
        VEC_PUSH(arena, facts->warnings,
                 "the trace lists a device but has no events of it: it was idle, or not recorded");
    }
}
