// insert: statements stand before or after the statement that has a call or an assignment.
//
//     out = forward(x)          start(); out = forward(x); stop()
//
// Simple statements join an existing line with `;`, so that tracebacks and traces keep their line
// numbers. Only a block, or code before a header that no simple statement precedes, gets new lines.
#include "patch/ops/site.h"

#include "base/text.h"
#include "patch/python/control_flow.h"
#include "patch/python/document.h"
#include "patch/python/facts.h"
#include "patch/python/snippet.h"

#include <assert.h>

static const Field FIELDS[] = {
    {.key = "call",
     .type = FIELD_NAME,
     .flags = FIELD_LIST,
     .help = "The place: each statement that calls one of these."},
    {.key = "assignment", .type = FIELD_NAME, .help = "Or the assignment to this name."},
    {.key = "before", .type = FIELD_CODE, .help = "Statements to run just before it."},
    {.key = "after", .type = FIELD_CODE, .help = "Statements to run just after it."},
    {.key = "overwrites",
     .type = FIELD_NAME,
     .flags = FIELD_LIST,
     .help = "The variables of the patched code that the statements are meant to assign to."},
    {0},
};

static const char *const SIDE_KEYS[] = {[SIDE_BEFORE] = "before", [SIDE_AFTER] = "after"};

typedef struct {
    OpRun *run;
    Names names;
    Document *snippets[COUNT_OF(SIDE_KEYS)]; ///< By side; NULL where there is nothing to insert.
    StatementIds places;                     ///< Ascending.
} Insertion;

/** Fails if the snippet assigns to `target`: a second run would insert beside that too. */
static bool require_no_assignment(Document *snippet, const char *target, Error *error) {
    Bindings bindings = {0};
    for (StatementId id = 1; target && id <= snippet_length(snippet); id++) {
        if (!bindings_of(snippet, id, &bindings, error)) {
            return false;
        }
    }
    VEC_EACH (binding, bindings) {
        if (str_is(node_text(snippet, binding->target), target)) {
            return FAIL(error, "change the value with ensure-condition or replace",
                        "the inserted code cannot itself assign to %s", target);
        }
    }
    return true;
}

static bool check(const Value *arguments, Error *error) {
    if (!value_get(arguments, "before") && !value_get(arguments, "after")) {
        return FAIL_VALUE(error, arguments, "give the statements under one of them, or both",
                          "insert needs before or after");
    }
    for (size_t side = 0; side < COUNT_OF(SIDE_KEYS); side++) {
        const Value *code = value_get(arguments, SIDE_KEYS[side]);
        AUTO_DOCUMENT *snippet = code ? snippet_open(str(code->text), error) : NULL;
        if (code && !(snippet &&
                      require_no_assignment(snippet, value_text(arguments, "assignment"), error))) {
            error_at_value(error, code);
            return false;
        }
    }
    return op_require_one_of(arguments, "call", "assignment", error);
}

static bool add_call(Insertion *insertion, const Call *call) {
    OpRun *run = insertion->run;
    const char *help = "give the call a statement of its own, or leave it out with `in`";
    if (!site_require_sure_call(run, call)) {
        return false;
    }
    for (Side side = SIDE_BEFORE; side <= SIDE_AFTER; side++) {
        const char *obstacle = timing_obstacle(run->document, call, side);
        if (insertion->snippets[side] && obstacle) {
            return REFUSE(run, call->node->start, help, "cannot insert %s this call: it %s",
                          SIDE_KEYS[side], obstacle);
        }
    }
    if (insertion->places.count && *VEC_LAST(insertion->places) == call->statement) {
        return REFUSE(run, call->node->start, help, "this statement has several such calls");
    }
    VEC_PUSH(run->arena, insertion->places, call->statement);
    return true;
}

static bool find_calls(Insertion *insertion, Strings callees) {
    OpRun *run = insertion->run;
    Calls found;
    if (!calls_find(run->document, callees, run->within, &found, &run->detail)) {
        return false;
    }
    sites_note_escapes(run, &found);
    VEC_EACH (call, found.calls) {
        if (!add_call(insertion, call)) {
            return false;
        }
    }
    return found.calls.count ||
           MISSING(run, "check that this is the right file", "found no call of %s",
                   strings_join(run->arena, callees, " or "));
}

static bool find_assignments(Insertion *insertion, const char *target) {
    OpRun *run = insertion->run;
    Sites sites = {0};
    if (!sites_of_assignment(run, target, &sites)) {
        return false;
    }
    VEC_EACH (site, sites) {
        VEC_PUSH(run->arena, insertion->places, site->statement);
    }
    return sites.count ||
           MISSING(run, "check that this is the right file", "found no assignment to %s", target);
}

static bool is_place(const Insertion *insertion, StatementId id) {
    size_t index = statement_ids_before(insertion->places, id);
    return index < insertion->places.count && insertion->places.items[index] == id;
}

/** Whether statement `other` is a simple one in the same block as `id`. */
static bool is_simple_sibling(const Document *document, StatementId id, StatementId other) {
    return statement_is_simple(document, other) &&
           statement_get(document, other)->parent == statement_get(document, id)->parent;
}

// A later step may have put its own statements in between, so these two look along the line, as
// far as the next place.

static bool is_there_before(const Insertion *insertion, StatementId id) {
    Document *document = insertion->run->document, *snippet = insertion->snippets[SIDE_BEFORE];
    StatementId parent = statement_get(document, id)->parent, length = snippet_length(snippet);
    bool is_block = !snippet_is_simple(snippet);
    for (StatementId end = id; end > length; end--) {
        bool on_line = statement_shares_line(document, end);
        if ((end == id || on_line || is_block) &&
            snippet_is_at(snippet, document, parent, end - length)) {
            return true;
        }
        bool is_header = !statement_is_simple(document, end);
        if (!(on_line || is_header) || !is_simple_sibling(document, id, end - 1) ||
            is_place(insertion, end - 1)) {
            break;
        }
    }
    return false;
}

static bool is_there_after(const Insertion *insertion, StatementId id) {
    Document *document = insertion->run->document, *snippet = insertion->snippets[SIDE_AFTER];
    StatementId parent = statement_get(document, id)->parent;
    bool is_block = !snippet_is_simple(snippet);
    for (StatementId first = id + 1;; first++) {
        bool on_line = statement_shares_line(document, first);
        if ((first == id + 1 || on_line || is_block) &&
            snippet_is_at(snippet, document, parent, first)) {
            return true;
        }
        if (!on_line || is_place(insertion, first)) {
            return false;
        }
    }
}

static void add_text(OpRun *run, size_t offset, const char *text) {
    if (strpbrk(text, "\r\n")) {
        op_note(run, "the inserted code needs lines of its own, so the lines after it have moved");
    }
    op_insert(run, offset, text);
}

/** Adds `code` on new lines. The statement must be at that end of its line. */
static bool add_lines(OpRun *run, StatementId id, Side side, Str code) {
    Document *document = run->document;
    const Statement *statement = statement_get(document, id);
    const Statement *first = statement_get(document, statement_first_on_line(document, id));
    if (first->parent != statement->parent ||
        statement_shares_line(document, side == SIDE_BEFORE ? id : id + 1)) {
        return REFUSE(run, statement->start, "give this statement a line of its own in the source",
                      "a block cannot be inserted into the middle of a line");
    }
    Str masked;
    if (!layout_fit(document, first->start, &code, &masked, &run->detail)) {
        return false;
    }
    const char *new_line = format(run->arena, "%s%.*s", text_line_ending(document->text),
                                  STR_ARG(line_indent(document->text, first->start)));
    if (side == SIDE_BEFORE) {
        add_text(run, statement->start, format(run->arena, "%.*s%s", STR_ARG(code), new_line));
    } else {
        add_text(run, line_end(document->outline.code, statement->end),
                 format(run->arena, "%s%.*s", new_line, STR_ARG(code)));
    }
    return true;
}

static bool add_snippet(const Insertion *insertion, StatementId id, Side side) {
    OpRun *run = insertion->run;
    Document *document = run->document, *snippet = insertion->snippets[side];
    if (!snippet_is_simple(snippet)) {
        return add_lines(run, id, side, snippet->text);
    }
    const char *joined = snippet_join(run->arena, snippet);
    if (side == SIDE_AFTER) {
        add_text(run, statement_get(document, id)->end, format(run->arena, "; %s", joined));
    } else if (statement_is_simple(document, id)) {
        add_text(run, statement_get(document, id)->start, format(run->arena, "%s; ", joined));
    } else if (is_simple_sibling(document, id, id - 1)) {
        // Nothing can precede a header on its line, but the end of the line above is as good.
        add_text(run, statement_get(document, id - 1)->end, format(run->arena, "; %s", joined));
    } else {
        return add_lines(run, id, side, str(joined));
    }
    return true;
}

static bool ensure_side(Insertion *insertion, StatementId id, Side side, BoundNames *given) {
    OpRun *run = insertion->run;
    Document *snippet = insertion->snippets[side];
    size_t start = statement_get(run->document, id)->start;
    if (!snippet) {
        return true;
    }
    if (side == SIDE_BEFORE ? is_there_before(insertion, id) : is_there_after(insertion, id)) {
        op_site(run, STATUS_ALREADY, start, "the code stands %s it", SIDE_KEYS[side]);
        return true;
    }
    Strings overwrites = value_strings(run->arena, run->arguments, "overwrites");
    if (!snippet_require_names(snippet, &insertion->names, id, overwrites, given, &run->detail) ||
        !add_snippet(insertion, id, side)) {
        return op_refuse_at(run, start);
    }
    op_site(run, STATUS_APPLIED, start, "inserted the code %s it", SIDE_KEYS[side]);
    return true;
}

static bool ensure_place(Insertion *insertion, StatementId id) {
    OpRun *run = insertion->run;
    BoundNames given = {0};
    const Facts *facts = facts_of(run->document, id, &run->detail);
    if (!facts || !ensure_side(insertion, id, SIDE_BEFORE, &given)) {
        return false;
    }
    VEC_EACH (binding, facts->binds) {
        Arena *arena = &run->document->arena;
        const char *name = str_copy(arena, node_text(run->document, binding->target));
        VEC_PUSH(arena, given.possibly, name);
        if (binding_gives_value(binding)) {
            VEC_PUSH(arena, given.definitely, name);
        }
    }
    return ensure_side(insertion, id, SIDE_AFTER, &given);
}

/** Opens the code for one side, with the file's line endings; NULL if the step has none. */
static Document *open_side(OpRun *run, Side side) {
    const char *code = value_text(run->arguments, SIDE_KEYS[side]);
    if (!code) {
        return NULL;
    }
    Str text = text_reflow(run->arena, str(code), text_line_ending(run->document->text));
    Document *snippet = snippet_open(text, IGNORE_ERROR);
    assert(snippet); // `check` has accepted it.
    return snippet;
}

static bool insert(OpRun *run) {
    AUTO_DOCUMENT *before = open_side(run, SIDE_BEFORE);
    AUTO_DOCUMENT *after = open_side(run, SIDE_AFTER);
    Insertion insertion = {.run = run,
                           .names = names_open(run->document, (Strings){0}),
                           .snippets = {[SIDE_BEFORE] = before, [SIDE_AFTER] = after}};
    const char *target = value_text(run->arguments, "assignment");
    bool found = target ? find_assignments(&insertion, target)
                        : find_calls(&insertion, value_strings(run->arena, run->arguments, "call"));
    if (!found) {
        return false;
    }
    VEC_EACH (id, insertion.places) {
        if (!ensure_place(&insertion, *id)) {
            return false;
        }
    }
    return true;
}

const Operation INSERT = {
    .name = "insert",
    .help = "Statements stand before or after a call or an assignment.",
    .fields = FIELDS,
    .check = check,
    .run = insert,
};
