#include "patch/diff.h"

#include "base/lcs.h"
#include "base/map.h"

enum { CONTEXT = 3 };

/** Lines that were removed, and the lines that stand in their place. */
typedef struct {
    Span before, after;
} Change;

static Sequence split(Map *numbers, Str text, Lines *lines) {
    Sequence sequence = {0};
    while (text.len) {
        const char *start = text.data;
        str_cut(&text, '\n');
        Str line = {start, (size_t)(text.data - start)};
        VEC_PUSH(numbers->arena, *lines, line);
        VEC_PUSH(numbers->arena, sequence, (uint32_t)map_add(numbers, line));
    }
    return sequence;
}

LineMatch diff_match(Arena *arena, Str before, Str after) {
    Map numbers = {.arena = arena};
    LineMatch match = {0};
    Sequence old = split(&numbers, before, &match.before);
    match.partners = lcs_align(arena, old, split(&numbers, after, &match.after));
    return match;
}

static void add_header(Buffer *diff, const char *marker, const char *path) {
    bool plain = true;
    for (const char *at = path; *at; at++) {
        plain = plain && (uint8_t)*at >= ' ' && *at != '"' && *at != '\\';
    }
    buffer_format(diff, "%.4s%s%s", marker, plain ? "" : "\"", marker + 4);
    for (const char *at = path; *at; at++) {
        bool escape = (uint8_t)*at < ' ' || *at == '"' || *at == '\\';
        buffer_format(diff, escape ? "\\%03o" : "%c", (uint8_t)*at);
    }
    // Without the tab, patch would end the name at a space.
    buffer_format(diff, "%s\n", !plain ? "\"" : strchr(path, ' ') ? "\t" : "");
}

static void add_lines(Buffer *diff, char marker, Lines lines, Span span) {
    for (size_t i = span.start; i < span.end; i++) {
        buffer_add_char(diff, marker);
        buffer_add(diff, lines.items[i]);
        if (!str_ends(lines.items[i], "\n")) {
            buffer_add(diff, str("\n\\ No newline at end of file\n"));
        }
    }
}

static void add_hunk(Buffer *diff, const LineMatch *match, const Change *first,
                     const Change *last) {
    size_t lead = first->before.start < CONTEXT ? first->before.start : CONTEXT;
    size_t tail = match->before.count - last->before.end;
    tail = tail < CONTEXT ? tail : CONTEXT;
    Span before = {first->before.start - lead, last->before.end + tail};
    Span after = {first->after.start - lead, last->after.end + tail};
    buffer_format(diff, "@@ -%zu,%zu +%zu,%zu @@\n", before.start + (before.end > before.start),
                  before.end - before.start, after.start + (after.end > after.start),
                  after.end - after.start);
    for (const Change *change = first; change <= last; change++) {
        add_lines(diff, ' ', match->before, (Span){before.start, change->before.start});
        add_lines(diff, '-', match->before, change->before);
        add_lines(diff, '+', match->after, change->after);
        before.start = change->before.end;
    }
    add_lines(diff, ' ', match->before, before);
}

Str diff_unified(Arena *arena, const char *path, Str before, Str after) {
    AUTO_ARENA scratch = {0};
    LineMatch match = diff_match(&scratch, before, after);
    VEC(Change) changes = {0};
    for (size_t i = 0, old = 0, new = 0; i <= match.before.count; i++) {
        size_t partner = i < match.before.count ? match.partners[i] : match.after.count;
        if (partner != NOT_FOUND) {
            if (old < i || new < partner) {
                VEC_PUSH(&scratch, changes, (Change){{old, i}, {new, partner}});
            }
            old = i + 1;
            new = partner + 1;
        }
    }
    Buffer diff = {.arena = arena};
    if (changes.count) {
        add_header(&diff, "--- a/", path);
        add_header(&diff, "+++ b/", path);
    }
    const Change *first = changes.items;
    VEC_EACH (change, changes) {
        if (change == VEC_LAST(changes) ||
            change[1].before.start - change->before.end > 2 * CONTEXT) {
            add_hunk(&diff, &match, first, change);
            first = change + 1;
        }
    }
    return buffer_str(&diff);
}
