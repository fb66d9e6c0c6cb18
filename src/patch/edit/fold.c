// A fold hides code from review, so it names a built-in helper only if it hides just that file's
// lines. Anything else under a helper's name, such as another release's, is said to be unknown.
#include "patch/edit/fold.h"

#include "base/builtin.h"
#include "base/sha256.h"
#include "base/text.h"
#include "patch/python/mentions.h"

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

static const char *measure(Arena *arena, Str text) {
    Sha256 hash = sha256_of(text);
    return format(arena, "%zu lines, %zu bytes, sha256 %.*s", count_lines(text), text.len,
                  HASH_DIGITS, hash.hex);
}

static void add_summary(Buffer *out, Str name, Str def) {
    for (const BuiltinFile *file = BUILTIN_FILES; file->name; file++) {
        if (str_ends(str(file->name), ".py") && is_paste_of(out->arena, name, def, file->content)) {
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

FoldedText fold_helpers(Arena *arena, Str text) {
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

size_t fold_whole_line(const FoldedText *folded, size_t line) {
    size_t whole = line;
    VEC_EACH (fold, folded->folds) {
        whole += fold->line < line ? fold->hidden : 0;
    }
    return whole;
}
