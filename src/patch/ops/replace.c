// replace: what a query captures as @target becomes a template. If @target is the call, and @x its
// argument, the template `@{x} * 2` makes
//
//     y = double(a + b).real      into      y = ((a + b) * 2).real
//
// The template and each capture get brackets where the code around them would otherwise change
// their meaning. The matches of `query` and of `done` are sorted by offset and walked side by side,
// so that a match inside finished code is left alone.
#include "patch/ops/op.h"

#include "base/text.h"
#include "patch/python/document.h"
#include "patch/python/expression.h"
#include "patch/python/mentions.h"
#include "patch/python/query.h"
#include "patch/python/words.h"

#define TARGET "target"

static const Field FIELDS[] = {
    {.key = "query",
     .type = FIELD_QUERY,
     .flags = FIELD_REQUIRED,
     .help = "A tree-sitter query; what it captures as @target goes."},
    {.key = "with",
     .type = FIELD_CODE,
     .flags = FIELD_REQUIRED,
     .help = "The new code, in which @{name} stands for a capture."},
    {.key = "done",
     .type = FIELD_QUERY,
     .flags = FIELD_REQUIRED,
     .help = "A query whose @target is the code once it is replaced."},
    {0},
};

/** The next `@{name}` of the template's code at or after `from`; its start is NOT_FOUND if none. */
static Span next_reference(Str code, size_t from) {
    size_t start = str_find(code, from, str("@{"));
    if (start != NOT_FOUND) {
        size_t end = str_find(code, start, str("}"));
        if (end != NOT_FOUND) {
            return (Span){start, end + 1};
        }
    }
    return (Span){NOT_FOUND, NOT_FOUND};
}

static Str referenced_name(Str template, Span reference) {
    return str_slice(template, (Span){reference.start + 2, reference.end - 1});
}

static bool check_query(const Value *query, Strings captures, Error *error) {
    if (!query_check(query->text, captures, error)) {
        error_at_value(error, query);
        return false;
    }
    return true;
}

static bool check(const Value *arguments, Error *error) {
    AUTO_ARENA arena = {0};
    const Value *template = value_get(arguments, "with");
    Strings target = {0}, used = {0};
    VEC_PUSH(&arena, target, TARGET);
    VEC_PUSH(&arena, used, TARGET);
    Str text = str(template->text), code;
    if (!outline_fragment(&arena, text, &code, error)) {
        error_at_value(error, template);
        return false;
    }
    for (Span at = {0}; (at = next_reference(code, at.end)).start != NOT_FOUND;) {
        VEC_PUSH(&arena, used, str_copy(&arena, referenced_name(text, at)));
    }
    return check_query(value_get(arguments, "query"), used, error) &&
           check_query(value_get(arguments, "done"), target, error);
}

static void add_in_place(Buffer *out, Str code, Str before, Str after) {
    bool bracket = expression_needs_brackets(code, before, after);
    buffer_format(out, bracket ? "(%.*s)" : "%.*s", STR_ARG(code));
}

/** In `if a: old()` or `old(); b()`, several lines or a block would change what runs when. */
static bool fits_its_line(const Document *document, Span target, Str code) {
    bool is_block = line_end(code, 0) < code.len ||
                    str_among(word_leading(code), "if for while with try def class async");
    Str whole = document->outline.code;
    Str before = str_slice(whole, (Span){line_start(whole, target.start), target.start});
    Str after = str_slice(whole, (Span){target.end, line_end(whole, target.end)});
    return !is_block || (!str_trim(before).len && !str_trim(after).len);
}

static bool fill_captures(OpRun *run, const Match *match, Str template, Str code, Buffer *filled) {
    size_t copied = 0;
    for (Span at; (at = next_reference(code, copied)).start != NOT_FOUND; copied = at.end) {
        const Capture *capture = match_capture(match, referenced_name(template, at));
        bool is_list_item = strchr("(,", code_byte_before(code, at.start)) &&
                            strchr("),", code_byte_after(code, at.end));
        if (capture && capture->is_argument && !is_list_item) {
            return REFUSE(run, capture->span.start, "make the query capture only expressions",
                          "@%.*s is an argument, and cannot stand where the template has it",
                          STR_ARG(capture->name));
        }
        buffer_add(filled, str_slice(template, (Span){copied, at.start}));
        add_in_place(filled, capture ? str_slice(run->document->text, capture->span) : str(""),
                     buffer_str(filled), str_from(template, at.end));
    }
    buffer_add(filled, str_from(template, copied));
    return true;
}

static bool expand(OpRun *run, const Match *match, Span target, Str *expanded) {
    Document *document = run->document;
    Buffer filled = {.arena = run->arena}, placed = {.arena = run->arena};
    Str template = str(value_text(run->arguments, "with")), code;
    if (!layout_fit(document, target.start, &template, &code, &run->detail) ||
        !fill_captures(run, match, template, code, &filled)) {
        return false;
    }
    if (!fits_its_line(document, target, code)) {
        return REFUSE(run, target.start, "give the match a line of its own in the source",
                      "several statements cannot replace a part of a line");
    }
    Span statement = statement_span(document, statement_at(document, target.start));
    statement.end = target.end > statement.end ? target.end : statement.end;
    add_in_place(&placed, buffer_str(&filled),
                 str_slice(document->outline.code, (Span){statement.start, target.start}),
                 str_slice(document->outline.code, (Span){target.end, statement.end}));
    *expanded = buffer_str(&placed);
    return true;
}

static Span target_of(const Match *match) {
    const Capture *target = match_capture(match, str(TARGET));
    return target ? target->span : (Span){NOT_FOUND, NOT_FOUND};
}

/** By start, and the outer first; those without a target last. */
static int compare_targets(const void *left, const void *right) {
    Span a = target_of(left), b = target_of(right);
    return a.start != b.start ? COMPARE(a.start, b.start) : COMPARE(b.end, a.end);
}

static bool replace_one(OpRun *run, const Match *match) {
    Document *document = run->document;
    Span target = target_of(match);
    Str text, old = str_slice(document->text, target);
    if (match->has_error) {
        return REFUSE(run, target.start, "mend the statement", "invalid syntax in the match");
    }
    if (!expand(run, match, target, &text)) {
        return false;
    }
    const Edit *last = run->edits.count ? VEC_LAST(run->edits) : NULL;
    if (last && last->span.start == target.start && last->span.end == target.end) {
        return str_equal(last->text, text) ||
               REFUSE(run, target.start, "pin the captures down with anchors (.)",
                      "the query matches here in several ways, with different results");
    }
    if (text_line_of(text, text.len) != text_line_of(old, old.len)) {
        op_note(run, "a replacement has another number of lines, so the lines after it have moved");
    }
    edit_list_replace(run->arena, &run->edits, target, text);
    op_site(run, STATUS_APPLIED, target.start, "replaced the match");
    return true;
}

static bool replace(OpRun *run) {
    const char *sources[] = {value_text(run->arguments, "query"),
                             value_text(run->arguments, "done")};
    Matches found[2] = {0};
    if (!query_run(run->document, run->within, sources, found, COUNT_OF(found), &run->detail)) {
        return false;
    }
    Matches wanted = found[0], done = found[1];
    VEC_SORT(wanted, compare_targets);
    VEC_SORT(done, compare_targets);
    if (done.count && target_of(done.items).start != NOT_FOUND) {
        op_site(run, STATUS_ALREADY, target_of(done.items).start, "the code is as it should be");
    }
    size_t next_done = 0, done_until = 0;
    VEC_EACH (match, wanted) {
        Span target = target_of(match);
        for (; next_done < done.count && target_of(&done.items[next_done]).start <= target.start;
             next_done++) {
            size_t end = target_of(&done.items[next_done]).end;
            done_until = end > done_until ? end : done_until;
        }
        if (target.start != NOT_FOUND && target.end > done_until &&
            !statement_is_in_helper(run->document, statement_at(run->document, target.start)) &&
            !replace_one(run, match)) {
            return false;
        }
    }
    return run->sites ||
           MISSING(run, "check the query against the file", "the query matches nothing");
}

const Operation REPLACE = {
    .name = "replace",
    .help = "What a tree-sitter query captures becomes a template.",
    .fields = FIELDS,
    .check = check,
    .run = replace,
};
