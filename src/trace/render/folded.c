#include "base/text.h"
#include "trace/render/render.h"

/** The format has no escapes of its own, so a semicolon is written as control characters are. */
static void add_level(Buffer *out, const char *name) {
    AUTO_ARENA scratch = {0};
    for (const char *byte = text_printable(&scratch, str(name), ""); *byte; byte++) {
        if (*byte == ';') {
            buffer_add(out, str("\\x3b"));
        } else {
            buffer_add_char(out, *byte);
        }
    }
}

static void add_levels(Buffer *out, const FoldedLevel *level) {
    if (level->outer) {
        add_levels(out, level->outer);
        buffer_add_char(out, ';');
    }
    add_level(out, level->name->kind == NAME_KERNEL ? level->name->brief : level->name->full);
}

Str reports_as_folded(Arena *arena, const Reports *reports, By by) {
    Buffer out = {.arena = arena};
    VEC_EACH (report, reports->traces) {
        const char *title = report_title(arena, report);
        VEC_EACH (stack, report->stacks[GROUPINGS[by].samples]) {
            if (reports->traces.count > 1) {
                add_level(&out, title);
                buffer_add_char(&out, ';');
            }
            buffer_add(&out, str(stack->is_lent ? "(lent);" : ""));
            add_levels(&out, stack->innermost);
            buffer_format(&out, " %lld\n", (long long)stack->ns);
        }
    }
    return buffer_str(&out);
}
