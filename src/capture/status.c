#include "capture/status.h"

#include "base/json_value.h"

#include <math.h>
#include <stdlib.h>

static const char *text_or(const Value *map, const char *key, const char *otherwise) {
    const char *text = value_text(map, key);
    return text ? text : otherwise;
}

static int64_t count_of(const Value *map, const char *key) {
    int64_t number;
    return str_to_int(str(text_or(map, key, "")), &number) && number >= 0 ? number : NO_NUMBER;
}

static Strings texts_of(Arena *arena, const Value *map, const char *key) {
    Strings texts = {0};
    Values items = value_items(map, key);
    VEC_EACH (item, items) {
        if (item->text) {
            VEC_PUSH(arena, texts, item->text);
        }
    }
    return texts;
}

static State state_named(const char *name) {
    static const char *const NAMES[] = {
        [STATE_SILENT] = "",         [STATE_READY] = "ready",
        [STATE_WAITING] = "waiting", [STATE_RECORDING] = "recording",
        [STATE_WRITING] = "writing", [STATE_DONE] = "done",
        [STATE_FAILED] = "failed",
    };
    for (size_t state = 0; state < COUNT_OF(NAMES); state++) {
        if (same(name, NAMES[state])) {
            return (State)state;
        }
    }
    return STATE_WAITING; // A state of a later format: the process has answered, and is not done.
}

static Answer read_answer(Arena *arena, const Value *map) {
    double pause = strtod(text_or(map, "pause", "0"), NULL);
    return (Answer){
        .id = text_or(map, "id", ""),
        .state = state_named(text_or(map, "state", "")),
        .next = count_of(map, "next"),
        .first = count_of(map, "first"),
        .last = count_of(map, "last"),
        .recorded = count_of(map, "recorded"),
        .pause = isfinite(pause) ? pause : 0,
        .file = text_or(map, "file", ""),
        .raw = value_is_true(map, "raw"),
        .attached = value_is_true(map, "attached"),
        .waits_for = text_or(map, "waits_for", ""),
        .notes = texts_of(arena, map, "notes"),
        .cause = text_or(map, "cause", ""),
        .message = text_or(map, "message", ""),
    };
}

bool status_parse(Arena *arena, Str text, Status *status) {
    const Value *map = json_value_parse(arena, text);
    *status = (Status){
        .host = text_or(map, "host", ""),
        .boot = text_or(map, "boot", ""),
        .pid = count_of(map, "pid"),
        .rank = count_of(map, "rank"),
        .steps = count_of(map, "steps"),
        .world = count_of(map, "world"),
        .has_old_helper = count_of(map, "helper") < 2,
        .functions = texts_of(arena, map, "functions"),
        .idle = value_is_true(map, "idle"),
        .problem = text_or(map, "problem", NULL),
        .answer = read_answer(arena, value_get(map, "capture")),
    };
    if (status->rank == NO_NUMBER) {
        status->rank = 0; // A process that no launcher gave a rank is on its own.
    }
    bool lacks_next = status->answer.state == STATE_READY && status->answer.next == NO_NUMBER;
    return count_of(map, "format") >= 1 && status->pid != NO_NUMBER && status->steps != NO_NUMBER &&
           !lacks_next;
}
