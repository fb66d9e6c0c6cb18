#include "trace/read/chrome_event.h"

#include "trace/read/decimal.h"

enum { MICROSECONDS_TO_NANOSECONDS = 3 };

/** An event's members may come in any order, so its kind is settled after the last. */
typedef struct {
    Scanner *scanner;
    Arena *scratch;
    Event *event;
    Str process, phase, category, task_type, flow_id;
} Draft;

/** A process or a thread: its number, or a hash (FNV-1a) of its name. */
static int64_t identity_of(Str text) {
    int64_t number;
    if (decimal_read(text, 0, &number)) {
        return number;
    }
    uint64_t hash = 0xCBF29CE484222325U;
    for (size_t at = 0; at < text.len; at++) {
        hash = (hash ^ (uint8_t)text.data[at]) * 0x100000001B3U;
    }
    return (int64_t)(hash >> 1);
}

static int64_t correlation_of(Str text) {
    int64_t number;
    return decimal_read(text, 0, &number) && number >= 0 ? number : UNKNOWN;
}

static void take_argument(Draft *draft, Str key, Token value) {
    if (str_is(key, "correlation")) {
        draft->event->correlation = correlation_of(value.text);
    } else if (str_is(key, "Input Dims")) {
        draft->event->input_dims = value.text;
    } else if (str_is(key, "Input type")) {
        draft->event->input_types = value.text;
    } else if (str_is(key, "Input Strides")) {
        draft->event->input_strides = value.text;
    } else if (str_is(key, "Concrete Inputs")) {
        draft->event->input_values = value.text;
    } else if (str_is(key, "grid")) {
        draft->event->grid = value.text;
    } else if (str_is(key, "graph node id")) {
        decimal_read(value.text, 0, &draft->event->graph_node);
    } else if (!value.is_string) {
        return;
    } else if (str_is(key, "Collective name")) {
        draft->event->collective = token_text(draft->scratch, value);
    } else if (str_is(key, "kernel")) {
        draft->event->kernel = token_text(draft->scratch, value);
    } else if (str_is(key, "Call site")) {
        draft->event->call_site = token_text(draft->scratch, value);
    } else if (str_is(key, "Task Type")) {
        draft->task_type = token_text(draft->scratch, value);
    }
}

static const char *scan_arguments(Draft *draft, const char *at) {
    Scanner *scanner = draft->scanner;
    at = scan_open(scanner, at);
    while (at && *at != '}') {
        Token key, value;
        at = scan_key(scanner, at, &key);
        at = at ? scan_value(scanner, at, &value) : NULL;
        if (at) {
            take_argument(draft, token_text(draft->scratch, key), value);
            at = scan_next(scanner, at, '}');
        }
    }
    return scan_close(scanner, at);
}

/** Numbers are read from strings too, which is how torch_npu writes its times. */
static void take_member(Draft *draft, Str key, Token value) {
    Event *event = draft->event;
    Str text = token_text(draft->scratch, value);
    if (str_is(key, "ph")) {
        draft->phase = text;
    } else if (str_is(key, "cat")) {
        draft->category = text;
    } else if (str_is(key, "name")) {
        event->name = value.is_string ? text : str("");
    } else if (str_is(key, "pid")) {
        draft->process = text;
        event->process = identity_of(text);
    } else if (str_is(key, "tid")) {
        event->thread = identity_of(text);
    } else if (str_is(key, "ts")) {
        event->has_start = decimal_read(text, MICROSECONDS_TO_NANOSECONDS, &event->start);
    } else if (str_is(key, "dur")) {
        event->has_duration = decimal_read(text, MICROSECONDS_TO_NANOSECONDS, &event->duration);
    } else if (str_is(key, "id")) {
        draft->flow_id = text;
    }
}

static const char *scan_members(Draft *draft, const char *at) {
    Scanner *scanner = draft->scanner;
    at = scan_open(scanner, at);
    while (at && *at != '}') {
        Token key, value;
        at = scan_key(scanner, at, &key);
        if (!at) {
            break;
        }
        Str name = token_text(draft->scratch, key);
        if (*at == '{' && str_is(name, "args")) {
            at = scan_arguments(draft, at);
        } else if ((at = scan_value(scanner, at, &value))) {
            take_member(draft, name, value);
        }
        at = at ? scan_next(scanner, at, '}') : NULL;
    }
    return scan_close(scanner, at);
}

#define TEXT(literal)                                                                              \
    { literal, sizeof(literal) - 1 }

// The commonest come first. Those with a capital are from before PyTorch 1.13.
static const struct {
    Str category;
    EventKind kind;
} CATEGORIES[] = {
    {TEXT("python_function"), EVENT_FRAME},
    {TEXT("cpu_op"), EVENT_OPERATOR},
    {TEXT("cuda_runtime"), EVENT_RUNTIME_CALL},
    {TEXT("kernel"), EVENT_KERNEL},
    {TEXT("cuda_driver"), EVENT_RUNTIME_CALL},
    {TEXT("user_annotation"), EVENT_RANGE},
    {TEXT("gpu_memcpy"), EVENT_MEMCPY},
    {TEXT("gpu_memset"), EVENT_MEMSET},
    {TEXT("overhead"), EVENT_OVERHEAD},
    {TEXT("xpu_runtime"), EVENT_RUNTIME_CALL},
    {TEXT("mtia_runtime"), EVENT_RUNTIME_CALL},
    {TEXT("privateuse1_runtime"), EVENT_RUNTIME_CALL},
    {TEXT("privateuse1_driver"), EVENT_RUNTIME_CALL},
    {TEXT("Operator"), EVENT_OPERATOR},
    {TEXT("Runtime"), EVENT_RUNTIME_CALL},
    {TEXT("Kernel"), EVENT_KERNEL},
    {TEXT("Memcpy"), EVENT_MEMCPY},
    {TEXT("Memset"), EVENT_MEMSET},
};

static EventKind kind_of_category(Str category) {
    for (size_t i = 0; i < COUNT_OF(CATEGORIES); i++) {
        if (str_equal(category, CATEGORIES[i].category)) {
            return CATEGORIES[i].kind;
        }
    }
    return EVENT_OTHER;
}

/** torch_npu's tasks have no category. Those that only order other tasks are no work. */
static EventKind kind_of_task(Str type) {
    static const char *const ORDERING[] = {
        "Notify", "NOTIFY_", "Write Value", "WRITE_VALUE", "EVENT_", "PLACE_HOLDER", "PROFILING_",
    };
    for (size_t i = 0; i < COUNT_OF(ORDERING); i++) {
        if (str_starts(type, ORDERING[i])) {
            return EVENT_OTHER;
        }
    }
    return str_contains(type, "DMA") || str_starts(type, "MEMCPY") ? EVENT_MEMCPY : EVENT_KERNEL;
}

/** MTIA has one category for all that its device does. Events only order the work. */
static EventKind kind_of_mtia_work(Str name) {
    if (str_starts(name, "event_")) {
        return EVENT_OTHER;
    }
    return str_starts(name, "dma_") ? EVENT_MEMCPY : EVENT_KERNEL;
}

static EventKind kind_of(const Draft *draft) {
    if (str_is(draft->phase, "M")) {
        return EVENT_METADATA;
    }
    if (str_is(draft->phase, "s") || str_is(draft->phase, "f")) {
        if (!str_is(draft->category, "async_npu")) {
            return EVENT_OTHER;
        }
        return str_is(draft->phase, "s") ? EVENT_FLOW_START : EVENT_FLOW_END;
    }
    EventKind kind = kind_of_category(draft->category);
    if (kind == EVENT_OTHER && draft->task_type.len) {
        return kind_of_task(draft->task_type);
    }
    if (kind == EVENT_OTHER && str_is(draft->category, "mtia_ccp_events")) {
        return kind_of_mtia_work(draft->event->name);
    }
    // torch_npu and older PyTorch file this range among the operators.
    if (kind == EVENT_OPERATOR && str_starts(draft->event->name, "ProfilerStep#")) {
        return EVENT_RANGE;
    }
    return kind;
}

/** In SGLang's merged trace, the pids of a rank and of its device start alike: `[TP01] 501`. */
static int64_t correlation_in_rank(int64_t correlation, Str process) {
    size_t end = str_starts(process, "[") ? str_find(process, 0, str("]")) : NOT_FOUND;
    if (correlation == UNKNOWN || end == NOT_FOUND) {
        return correlation;
    }
    int64_t rank = identity_of((Str){process.data, end + 1}) & INT32_MAX;
    return correlation ^ rank << CORRELATION_BITS;
}

const char *chrome_event_scan(Scanner *scanner, const char *at, Arena *scratch, Event *event,
                              bool *has_phase) {
    Str none = str("");
    *event = (Event){.name = none, .correlation = UNKNOWN, .kernel = none, .call_site = none};
    Draft draft = {
        .scanner = scanner, .scratch = scratch, .event = event, .process = none, .flow_id = none};
    at = *at == '{' ? scan_members(&draft, at) : scan_value(scanner, at, &(Token){0});
    event->kind = kind_of(&draft);
    if (event->kind == EVENT_FLOW_START || event->kind == EVENT_FLOW_END) {
        event->correlation = correlation_of(draft.flow_id);
    }
    event->correlation = correlation_in_rank(event->correlation, draft.process);
    *has_phase = draft.phase.len > 0;
    return at;
}
