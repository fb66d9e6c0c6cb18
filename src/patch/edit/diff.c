/*
 * Each distinct line gets a number, and a longest common subsequence of the two files' numbers
 * pairs the lines that stay. Whatever lies between two pairs is a change. Changes whose lines of
 * context would touch or overlap share a hunk.
 */
#include "patch/edit/diff.h"

#include "base/lcs.h"
#include "base/map.h"
#include "patch/edit/fold.h"

#include <assert.h>

enum { CONTEXT = 3 };

/** Indexes of lines; `end` is not included. */
typedef struct {
    size_t start, end;
} LineRange;

/** Lines that were removed, and the lines that stand in their place. */
typedef struct {
    LineRange before, after;
} Change;

typedef VEC(Change) Changes;

typedef struct {
    FoldedText before, after;
} Sides;

/** Appends the lines of `text` to `lines`, and returns their numbers. */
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

static bool needs_escape(char byte) {
    return (uint8_t)byte < ' ' || byte == '"' || byte == '\\';
}

/** Adds a line such as `--- a/path`, with the path quoted as git does. */
static void add_header(Buffer *diff, const char *marker, const char *prefix, const char *path) {
    const char *at = path;
    while (*at && !needs_escape(*at)) {
        at++;
    }
    if (!*at) {
        // Without the tab, patch would end the name at a space.
        buffer_format(diff, "%s %s%s%s\n", marker, prefix, path, strchr(path, ' ') ? "\t" : "");
        return;
    }
    buffer_format(diff, "%s \"%s", marker, prefix);
    for (at = path; *at; at++) {
        if (needs_escape(*at)) {
            buffer_format(diff, "\\%03o", (uint8_t)*at);
        } else {
            buffer_add_char(diff, *at);
        }
    }
    buffer_add(diff, str("\"\n"));
}

static void add_lines(Buffer *diff, char marker, Lines lines, LineRange range) {
    assert(range.start <= range.end && range.end <= lines.count);
    for (size_t i = range.start; i < range.end; i++) {
        buffer_add_char(diff, marker);
        buffer_add(diff, lines.items[i]);
        if (!str_ends(lines.items[i], "\n")) {
            buffer_add(diff, str("\n\\ No newline at end of file\n"));
        }
    }
}

/** Lines count from 1, and an empty range is named by the line before it. */
static void add_range(Buffer *diff, const char *marker, const FoldedText *side, LineRange range) {
    size_t start = fold_whole_line(side, range.start), end = fold_whole_line(side, range.end);
    buffer_format(diff, "%s%zu,%zu", marker, end > start ? start + 1 : start, end - start);
}

static size_t at_most_context(size_t lines) {
    return lines < CONTEXT ? lines : CONTEXT;
}

static void add_hunk(Buffer *diff, const Sides *sides, const LineMatch *match, const Change *first,
                     const Change *last) {
    size_t lead = at_most_context(first->before.start);
    size_t tail = at_most_context(match->before.count - last->before.end);
    LineRange before = {.start = first->before.start - lead, .end = last->before.end + tail};
    LineRange after = {.start = first->after.start - lead, .end = last->after.end + tail};
    add_range(diff, "@@ -", &sides->before, before);
    add_range(diff, " +", &sides->after, after);
    buffer_add(diff, str(" @@\n"));
    for (const Change *change = first; change <= last; change++) {
        LineRange unchanged = {.start = before.start, .end = change->before.start};
        add_lines(diff, ' ', match->before, unchanged);
        add_lines(diff, '-', match->before, change->before);
        add_lines(diff, '+', match->after, change->after);
        before.start = change->before.end;
    }
    add_lines(diff, ' ', match->before, before);
}

static Changes find_changes(Arena *arena, const LineMatch *match) {
    Changes changes = {0};
    Change open = {0}; // It starts after the latest pair.
    for (size_t line = 0; line <= match->before.count; line++) {
        // The ends of the two files count as one more pair.
        size_t partner = line < match->before.count ? match->partners[line] : match->after.count;
        if (partner == NOT_FOUND) {
            continue;
        }
        open.before.end = line;
        open.after.end = partner;
        if (open.before.start < line || open.after.start < partner) {
            VEC_PUSH(arena, changes, open);
        }
        open.before.start = line + 1;
        open.after.start = partner + 1;
    }
    return changes;
}

static Str diff_sides(Arena *arena, const char *path, Sides sides) {
    AUTO_ARENA scratch = {0};
    LineMatch match = diff_match(&scratch, sides.before.text, sides.after.text);
    Changes changes = find_changes(&scratch, &match);
    Buffer diff = {.arena = arena};
    if (changes.count) {
        add_header(&diff, "---", "a/", path);
        add_header(&diff, "+++", "b/", path);
    }
    const Change *first = changes.items;
    VEC_EACH (change, changes) {
        const Change *next = change + 1;
        if (change == VEC_LAST(changes) || next->before.start - change->before.end > 2 * CONTEXT) {
            add_hunk(&diff, &sides, &match, first, change);
            first = next;
        }
    }
    return buffer_str(&diff);
}

Str diff_unified(Arena *arena, const char *path, Str before, Str after) {
    return diff_sides(arena, path, (Sides){.before.text = before, .after.text = after});
}

Str diff_folded(Arena *arena, const char *path, Str before, Str after) {
    Sides sides = {.before = fold_helpers(arena, before), .after = fold_helpers(arena, after)};
    return diff_sides(arena, path, sides);
}
