/*
 * Each distinct line gets a number, and a longest common subsequence of the two files' numbers
 * pairs the lines that stay. Whatever lies between two pairs is a change. Changes whose lines of
 * context would touch or overlap share a hunk.
 *
 *     before   a b c d       pairs     a-a  c-c  d-d
 *     after    a X c d Y     changes   b -> X, and nothing -> Y; both in one hunk
 *
 * For review, each pasted helper can first be folded into one line that names it.
 */
#include "patch/edit/diff.h"

#include "base/builtin.h"
#include "base/lcs.h"
#include "base/map.h"
#include "base/text.h"
#include "patch/edit/receipt.h"
#include "patch/python/mentions.h"

#include <assert.h>

typedef struct {
    size_t line;   ///< The index of the line that stands for the helper.
    size_t hidden; ///< How many lines shorter that makes the text.
} Fold;

typedef struct {
    Str text;
    VEC(Fold) folds;
} FoldedText;

enum { HASH_DIGITS = 16 };

static size_t count_lines(Str text) {
    size_t count = 0;
    for (; text.len; count++) {
        str_cut(&text, '\n');
    }
    return count;
}

/** Takes the next line, without the CR that pasting may have added. */
static Str take_line(Str *text) {
    Str line = str_cut(text, '\n');
    line.len -= str_ends(line, "\r");
    return line;
}

/** Whether the def is `source` in the frame that ops/helper.c puts around it. */
static bool is_paste_of(Arena *arena, Str name, Str def, Str source) {
    Str header = take_line(&def);
    if (!str_is(header, format(arena, "def %.*s():", STR_ARG(name))) &&
        !str_is(header, format(arena, "def %.*s(load=%.*s):", STR_ARG(name), STR_ARG(name)))) {
        return false;
    }
    if (str_starts(def, "    from builtins import ") && str_contains(take_line(&def), ";")) {
        return false;
    }
    while (source.len) {
        Str pasted = take_line(&def), line = take_line(&source);
        // Blank lines, and those inside a string, are not indented.
        if (!str_equal(pasted, line) && !(str_take(&pasted, "    ") && str_equal(pasted, line))) {
            return false;
        }
    }
    Str rest = str_trim(def);
    return str_is(rest, "return wrap") || str_is(rest, "return vet(load)");
}

/** Whether the def is `source`, a function that is pasted as it is, but perhaps for its name. */
static bool is_copy_of(Str name, Str def, Str source) {
    if (!str_take(&source, "def " HELPER_PREFIX) || !str_take(&def, "def ")) {
        return false;
    }
    str_cut(&source, '(');
    bool is_same = str_equal(str_cut(&def, '('), name);
    while (is_same && source.len && def.len) {
        is_same = str_equal(take_line(&def), take_line(&source));
    }
    return is_same && !source.len && !def.len;
}

static const char *measure(Arena *arena, Str text) {
    Sha256 hash = sha256_of(text);
    return format(arena, "%zu lines, %zu bytes, sha256 %.*s", count_lines(text), text.len,
                  HASH_DIGITS, hash.hex);
}

// A fold hides code from review, so it names a built-in helper only if it hides just that file's
// lines. Anything else under a helper's name, such as another release's, is said to be unknown.
static void add_summary(Buffer *out, Str name, Str def) {
    for (const BuiltinFile *file = BUILTIN_FILES; file->name; file++) {
        if (str_ends(str(file->name), ".py") &&
            (is_copy_of(name, def, file->content) ||
             is_paste_of(out->arena, name, def, file->content))) {
            buffer_format(out, "[def %.*s: %s %s, %s; `patch-executor show %s` prints it]\n",
                          STR_ARG(name), file->name, VERSION, measure(out->arena, file->content),
                          file->name);
            return;
        }
    }
    buffer_format(out,
                  "[def %.*s: unknown version, %s; this command prints it with --fold=never]\n",
                  STR_ARG(name), measure(out->arena, def));
}

/** Folds the helpers of a Python file. Lines end with LF, as in a diff. */
static FoldedText fold_helpers(Arena *arena, Str text) {
    FoldedText folded = {.text = text};
    AUTO_DOCUMENT *document = document_open(text, IGNORE_ERROR);
    if (!document) {
        return folded;
    }
    Buffer out = {.arena = arena};
    size_t copied = 0;
    VEC_EACH (id, document->outline.definitions) {
        if (statement_get(document, *id)->parent != MODULE ||
            !statement_is_in_helper(document, *id)) {
            continue;
        }
        Span span = statement_extent(document, *id);
        span.end = line_next(text, span.end);
        Str def = str_slice(text, span);
        if (!str_ends(def, "\n")) {
            continue; // To a diff, lines that end with a lone CR are all one.
        }
        buffer_add(&out, str_slice(text, (Span){copied, span.start}));
        Fold fold = {.line = count_lines(buffer_str(&out)), .hidden = count_lines(def) - 1};
        VEC_PUSH(arena, folded.folds, fold);
        add_summary(&out, definition_name(document, *id), def);
        copied = span.end;
    }
    buffer_add(&out, str_from(text, copied));
    folded.text = buffer_str(&out);
    return folded;
}

/** The index that a line of the folded text has in the whole one. */
static size_t fold_whole_line(const FoldedText *folded, size_t line) {
    size_t whole = line;
    VEC_EACH (fold, folded->folds) {
        whole += fold->line < line ? fold->hidden : 0;
    }
    return whole;
}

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
