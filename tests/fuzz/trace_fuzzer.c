// Reading, repairing and reporting on a Chrome trace.
#include "../trace/tools/chunks.h"
#include "base/value.h"
#include "fs/file.h"
#include "fuzz.h"
#include "trace/analyse/repair.h"
#include "trace/analyse/report.h"
#include "trace/model/kernel_name.h"
#include "trace/model/load.h"
#include "trace/render/render.h"

#include <sys/mman.h>

typedef struct {
    bool ok;
    Repair repair;
    Buffer text;
    Error error;
} Repaired;

static void add_bytes(void *buffer, Str bytes) {
    buffer_add(buffer, bytes);
}

static Repaired repair_in_chunks(Arena *arena, Str bytes, size_t largest) {
    Repaired done = {.text = {.arena = arena}};
    Chunks chunks = chunks_of(bytes, largest);
    RepairOutput output = {.write = add_bytes, .context = &done.text};
    done.ok = repair_trace(arena, &chunks.source, "t.json", output, &done.repair, &done.error);
    return done;
}

/** A repair does not depend on the chunks, and gives valid JSON that needs no second one. */
static void require_sound_repair(Arena *arena, Str bytes) {
    Repaired whole = repair_in_chunks(arena, bytes, 1 << 20);
    Repaired cut = repair_in_chunks(arena, bytes, 1 + bytes.len % 29);
    REQUIRE(whole.ok == cut.ok);
    if (!whole.ok) {
        REQUIRE(whole.error.help[0] && same(whole.error.message, cut.error.message));
        return;
    }
    Str text = buffer_str(&whole.text);
    REQUIRE(str_equal(text, buffer_str(&cut.text)));
    REQUIRE(same(strings_join(arena, whole.repair.warnings, "\n"),
                 strings_join(arena, cut.repair.warnings, "\n")));
    REQUIRE(json_value_parse(arena, text));
    Repaired again = repair_in_chunks(arena, text, 1 << 20);
    REQUIRE(again.ok && !again.repair.is_partial && again.repair.events == whole.repair.events);
    REQUIRE(str_equal(text, buffer_str(&again.text)));
}

static int64_t sum_of(Rows rows) {
    int64_t sum = 0;
    VEC_EACH (row, rows) {
        sum += row->ns;
    }
    return sum;
}

/** As two ranks, so that they are compared too. */
static void require_drawable(Arena *arena, Report report) {
    Reports reports = {0};
    for (report.rank = 0; report.rank < 2; report.rank++) {
        VEC_PUSH(arena, reports.traces, report);
    }
    ranks_compare(arena, &reports);
    top_findings_choose(arena, &reports);
    REQUIRE(reports.straggler == NOT_FOUND);
    for (By by = 0; by < BY_COUNT; by++) {
        Page page = screen_make(arena, &reports, (ScreenOptions){.by = by});
        REQUIRE(page_as_text(&page).len);
    }
    Json *json = json_open_report(arena);
    reports_json(json, &reports);
    REQUIRE(json_value_parse(arena, json_close(json)));
}

static void require_sound_report(Arena *arena, Str bytes) {
    AUTO_FD fd = memfd_create("trace", 0);
    REQUIRE(fd >= 0 && fd_write_all(fd, bytes));
    CLEANUP(trace_free) Trace trace;
    Error error;
    TraceSource source = {.path = format(arena, "/proc/self/fd/%d", fd), .pid = UNKNOWN};
    if (!trace_load(&trace, source, NULL, &error)) {
        return;
    }
    Report report =
        report_make(arena, &trace, (ReportOptions){.stage = ALL_STAGES, .with_stacks = true});
    for (By by = 0; by < BY_COUNT; by++) {
        bool is_of_device = GROUPINGS[by].key_of && GROUPINGS[by].samples == OF_DEVICE;
        REQUIRE(!is_of_device || sum_of(report.rows[by]) == report.device_ns);
        VEC_EACH (row, report.rows[by]) {
            REQUIRE(row->ns >= 0 && row->count >= 0);
        }
    }
    REQUIRE(sum_of(report.rows[BY_IDLE]) == report.idle_ns);
    REQUIRE(report.exposed_ns >= 0 && report.exposed_ns <= report.collective_ns);
    VEC_EACH (finding, report.findings) {
        REQUIRE(finding->ns > 0 &&
                (finding == report.findings.items || finding->ns <= finding[-1].ns));
    }
    require_drawable(arena, report);
    int64_t folded = 0;
    VEC_EACH (stack, report.stacks[OF_DEVICE]) {
        folded += stack->ns;
    }
    REQUIRE(folded == report.device_ns && report.busy_ns <= report.device_ns);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_ARENA arena = {0};
    Str bytes = {(const char *)data, size};
    require_sound_repair(&arena, bytes);
    require_sound_report(&arena, bytes);
    REQUIRE(kernel_short_name(&arena, bytes, NULL).len <= size);
    return 0;
}
