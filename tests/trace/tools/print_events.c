// print-events CHUNK: reads a Chrome trace from standard input, at most CHUNK bytes at a time, and
// prints a JSON array for each event, and then a JSON string for each warning or error.
#include "base/json_write.h"
#include "chunks.h"
#include "fs/file.h"
#include "trace/read/chrome.h"

#include <stdio.h>

static void add_time(Buffer *out, bool is_known, int64_t time) {
    if (is_known) {
        buffer_format(out, "%lld,", (long long)time);
    } else {
        buffer_add(out, str("null,"));
    }
}

static void add_event(void *out, const ChromeItem *item) {
    static const char *const KINDS[] = {
        [EVENT_OTHER] = "other",       [EVENT_KERNEL] = "kernel",     [EVENT_MEMCPY] = "memcpy",
        [EVENT_MEMSET] = "memset",     [EVENT_RUNTIME_CALL] = "call", [EVENT_FRAME] = "frame",
        [EVENT_OPERATOR] = "operator", [EVENT_RANGE] = "range",       [EVENT_FLOW_START] = "start",
        [EVENT_FLOW_END] = "end",      [EVENT_METADATA] = "metadata",
    };
    const Event *event = &item->event;
    if (item->kind != ITEM_EVENT) {
        return;
    }
    buffer_format(out, "[\"%s\",", KINDS[event->kind]);
    json_add_quoted(out, event->name);
    buffer_add_char(out, ',');
    add_time(out, event->has_start, event->start);
    add_time(out, event->has_duration, event->duration);
    buffer_format(out, "%lld,%lld,%lld,", (long long)event->process, (long long)event->thread,
                  (long long)event->correlation);
    json_add_quoted(out, event->kernel);
    buffer_add(out, str("]\n"));
}

int main(int count, char **arguments) {
    AUTO_ARENA arena = {0};
    int64_t largest;
    Str text;
    Error error;
    if (count != 2 || !str_to_int(str(arguments[1]), &largest) || largest < 1 ||
        !file_read(&arena, "-", 64 << 20, &text, &error)) {
        return 2;
    }
    Chunks chunks = chunks_of(text, (size_t)largest);
    Buffer out = {.arena = &arena};
    TraceFacts facts;
    ItemSink sink = {.take = add_event, .context = &out};
    if (chrome_read(&arena, &chunks.source, "-", sink, &facts, &error) != CHROME_WHOLE) {
        VEC_PUSH(&arena, facts.warnings, (const char *)error.message);
    }
    VEC_EACH (warning, facts.warnings) {
        json_add_quoted(&out, str(*warning));
        buffer_add_char(&out, '\n');
    }
    return fputs(buffer_str(&out).data, stdout) < 0;
}
