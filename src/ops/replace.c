// replace: what a query captures as @target becomes a template.
#include "ops/op.h"

#include "base/text.h"
#include "python/expression.h"
#include "python/query.h"

#define TARGET "target"

static const Field FIELDS[] = {
    {"query", FIELD_QUERY, FIELD_REQUIRED,
     "A tree-sitter query; what it captures as @target goes."},
    {"with", FIELD_CODE, FIELD_REQUIRED, "The new code, in which @{name} stands for a capture."},
    {"done", FIELD_QUERY, FIELD_REQUIRED, "A query whose @target is the code once it is replaced."},
    {0},
};

/** The next `@{name}` of the template's code at or after `from`; its start is NOT_FOUND if none. */
static Span next_reference(Str code, size_t from) {
    size_t start = str_find(code, from, str("@{"));
    size_t end = start == NOT_FOUND ? NOT_FOUND : str_find(code, start, str("}"));
    return end == NOT_FOUND ? (Span){NOT_FOUND, NOT_FOUND} : (Span){start, end + 1};
}

static Str referenced_name(Str template, Span reference) {
    return str_slice(template, (Span){reference.start + 2, reference.end - 1});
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
    const Value *query = value_get(arguments, "query"), *done = value_get(arguments, "done");
    const Value *faulty = !query_check(query->text, used, error)    ? query
                          : !query_check(done->text, target, error) ? done
                                                                    : NULL;
    if (faulty) {
        error_at_value(error, faulty);
    }
    return !faulty;
}

static void add_in_place(Buffer *out, Str code, Str before, Str after) {
    bool bracket = expression_needs_brackets(code, before, after);
    buffer_format(out, bracket ? "(%.*s)" : "%.*s", STR_ARG(code));
}

static bool expand(OpRun *run, const Match *match, Span target, Str *expanded) {
    Document *document = run->document;
    const char *ending = text_line_ending(document->text);
    Str template = text_reflow(run->arena, str(value_text(run->arguments, "with")), ending,
                               line_indent(document->text, target.start));
    Str code;
    if (!outline_fragment(&document->arena, template, &code, &run->detail)) {
        return false;
    }
    Buffer filled = {.arena = run->arena}, placed = {.arena = run->arena};
    size_t copied = 0;
    for (Span at; (at = next_reference(code, copied)).start != NOT_FOUND; copied = at.end) {
        const Capture *capture = match_capture(match, referenced_name(template, at));
        buffer_add(&filled, str_slice(template, (Span){copied, at.start}));
        add_in_place(&filled, capture ? str_slice(document->text, capture->span) : str(""),
                     buffer_str(&filled), str_from(template, at.end));
    }
    buffer_add(&filled, str_from(template, copied));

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
    Span previous = {NOT_FOUND, NOT_FOUND};
    VEC_EACH (match, wanted) {
        Span target = target_of(match);
        for (; next_done < done.count && target_of(&done.items[next_done]).start <= target.start;
             next_done++) {
            size_t end = target_of(&done.items[next_done]).end;
            done_until = end > done_until ? end : done_until;
        }
        bool repeated = target.start == previous.start && target.end == previous.end;
        if (target.start != NOT_FOUND && !repeated && target.end > done_until &&
            !replace_one(run, match)) {
            return false;
        }
        previous = target;
    }
    return run->sites ||
           MISSING(run, "check the query against the file", "the query matches nothing");
}

const Operation REPLACE = {
    "replace", "What a tree-sitter query captures becomes a template.", FIELDS, check, replace,
};
