// Reading a Chrome trace, which must come out the same however it is cut into chunks.
#include "fuzz.h"
#include "trace/chrome.h"
#include "trace/model/kernel_name.h"

static bool summarize(Arena *arena, Str bytes, size_t chunk, ChromeSummary *summary) {
    char *copy = str_copy(arena, bytes);
    ChromeReader *reader = chrome_open(arena, summary);
    Error error;
    bool ok = true;
    for (size_t at = 0; ok && at < bytes.len; at += chunk) {
        ok =
            chrome_feed(reader, copy + at, bytes.len - at < chunk ? bytes.len - at : chunk, &error);
    }
    ok = ok && chrome_finish(reader, &error);
    chrome_close(reader);
    return ok;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_ARENA arena = {0};
    Str bytes = {(const char *)data, size};
    ChromeSummary whole, cut;
    bool ok = summarize(&arena, bytes, size, &whole);
    REQUIRE(ok == summarize(&arena, bytes, 3 + size % 29, &cut));
    REQUIRE(!ok || (whole.events == cut.events && whole.frames == cut.frames &&
                    whole.kernels == cut.kernels && whole.has_odd_bytes == cut.has_odd_bytes));
    REQUIRE(whole.frames <= whole.events && whole.kernels <= whole.events);
    REQUIRE(kernel_short_name(&arena, bytes, NULL).len <= size);
    return 0;
}
