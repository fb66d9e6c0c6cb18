// ensure-keyword: calls of the named functions pass `name=value`. For `with_stack=True`:
//
//     profile(x)                     profile(x, with_stack=True)
//     profile(with_stack=False)      profile(with_stack=True)
//     profile(**options)             profile(**{**options, "with_stack": True})
#include "patch/ops/helper.h"
#include "patch/ops/site.h"

#include "base/text.h"
#include "patch/python/arguments.h"
#include "patch/python/calls.h"
#include "patch/python/names.h"
#include "patch/python/words.h"

static const Field FIELDS[] = {
    {.key = "call",
     .type = FIELD_NAME,
     .flags = FIELD_REQUIRED | FIELD_LIST,
     .help = "The functions whose calls get the keyword."},
    {.key = "name", .type = FIELD_NAME, .flags = FIELD_REQUIRED, .help = "The keyword."},
    {.key = "value", .type = FIELD_EXPR, .flags = FIELD_REQUIRED, .help = "Its value."},
    {.key = "position",
     .type = FIELD_TEXT,
     .help = "Where it can be passed without its name, counted from 1, or keyword-only."},
    {.key = "notes",
     .type = FIELD_TEXT,
     .flags = FIELD_TABLE,
     .help = "For a function, a note to show when a call of it changes."},
    {0},
};

enum { POSITION_UNKNOWN = 0, KEYWORD_ONLY = -1 };

typedef struct {
    OpRun *run;
    Names names;
    const char *name;
    const char *value;
    Expression wanted;
    int64_t position;
    const Node *replaced; ///< The latest value that was replaced, with any calls inside it.
} Keyword;

static bool read_position(const Value *arguments, int64_t *position) {
    const char *text = value_text(arguments, "position");
    *position = text ? KEYWORD_ONLY : POSITION_UNKNOWN;
    return !text || same(text, "keyword-only") ||
           (str_to_int(str(text), position) && *position >= 1);
}

static bool check(const Value *arguments, Error *error) {
    const Value *name = value_get(arguments, "name");
    if (!is_identifier(str(name->text))) {
        return FAIL_VALUE(error, name, "use one name, without dots", "'%s' is not a keyword's name",
                          name->text);
    }
    int64_t position;
    return read_position(arguments, &position) ||
           FAIL_VALUE(error, value_get(arguments, "position"),
                      "write a number from 1, or keyword-only", "'%s' is not a position",
                      value_text(arguments, "position"));
}

/** The line breaks and comments in `node`, to follow its replacement so that no line moves. */
static const char *layout_within(OpRun *run, const Node *node) {
    Str text = run->document->text;
    Buffer layout = {.arena = run->arena};
    const Node *string = node;
    for (size_t at = node->start; at < node->end;) {
        while (string && (string->kind != NODE_STRING || string->end <= at)) {
            string = node_next_within(string, node);
        }
        size_t end = at + 1;
        if (text.data[at] == '#' && !(string && string->start <= at)) {
            end = line_end(text, at);
            buffer_format(&layout, "  %.*s", STR_ARG(str_slice(text, (Span){at, end})));
        } else if (is_line_break(text.data[at])) {
            end = line_next(text, at);
            while (end < node->end && strchr(" \t", text.data[end])) {
                end++;
            }
            buffer_add(&layout, str_slice(text, (Span){at, end}));
        }
        at = end;
    }
    return buffer_str(&layout).data;
}

static bool replace_value(Keyword *keyword, const Call *call, const Node *value) {
    OpRun *run = keyword->run;
    const char *old = node_summary(run->document, value);
    if (!node_is_literal(value) && !run->force) {
        return REFUSE(run, value->start,
                      "use the code's own switch, or replace the expression with --force",
                      "%s is decided at run time, by `%s`", keyword->name, old);
    }
    const char *text = format(run->arena, "%s%s", keyword->value, layout_within(run, value));
    edit_list_replace(run->arena, &run->edits, node_span(value), str(text));
    keyword->replaced = value;
    op_site(run, STATUS_APPLIED, value->start, "set %s=%s in %s; it was %s", keyword->name,
            keyword->value, call->callee, old);
    return true;
}

/** Adds `item` at the end of a bracketed list, before any trailing comma or comment. */
static size_t append_item(OpRun *run, const Node *list, const char *item) {
    const Node *last = node_last_child(list);
    size_t offset = last ? last->end : list->start + 1;
    op_insert(run, offset, format(run->arena, "%s%s", last ? ", " : "", item));
    return offset;
}

// A second keyword would raise if the mapping has it too, so the value goes into the mapping.
static size_t add_to_mapping(Keyword *keyword, const Node *mapping) {
    OpRun *run = keyword->run;
    const char *entry = format(run->arena, "\"%s\": %s", keyword->name, keyword->value);
    if (node_ungroup(mapping)->kind == NODE_DICTIONARY) {
        return append_item(run, node_ungroup(mapping), entry);
    }
    bool bracket = node_precedence(run->document, mapping) < BINDS_AS_OPERAND;
    op_insert(run, mapping->start, bracket ? "{**(" : "{**");
    op_insert(run, mapping->end, format(run->arena, "%s, %s}", bracket ? ")" : "", entry));
    return mapping->start;
}

static size_t add_to_arguments(Keyword *keyword, const Node *arguments) {
    OpRun *run = keyword->run;
    const char *argument = format(run->arena, "%s=%s", keyword->name, keyword->value);
    if (arguments->kind != NODE_GENERATOR) {
        return append_item(run, arguments, argument);
    }
    op_insert(run, arguments->start + 1, "(");
    op_insert(run, arguments->end - 1, format(run->arena, "), %s", argument));
    return arguments->end - 1;
}

static bool add_value(Keyword *keyword, const Call *call, CallArguments passed) {
    OpRun *run = keyword->run;
    const Node *arguments = node_part(call->node, ROLE_ARGUMENTS);
    if (keyword->position > 0 &&
        (passed.unpacks || (int64_t)passed.positionals >= keyword->position)) {
        return REFUSE(run, call->node->start, "pass that argument by name in the source",
                      "this call %s %s by position", passed.unpacks ? "may pass" : "passes",
                      keyword->name);
    }
    if (passed.may_unpack_keyword && passed.mappings > 1) {
        return REFUSE(run, call->node->start, "merge them in the source: **{**a, **b}",
                      "any of several ** in this call may pass %s", keyword->name);
    }
    if (keyword->position == POSITION_UNKNOWN && (passed.unpacks || passed.positionals)) {
        op_note(run,
                "a call of %s has positional arguments; if %s can be one of them, give its "
                "`position` to have that checked",
                call->callee, keyword->name);
    }
    size_t offset;
    if (passed.may_unpack_keyword) {
        offset = add_to_mapping(keyword, passed.mapping);
    } else {
        offset = add_to_arguments(keyword, arguments);
    }
    op_site(run, STATUS_APPLIED, offset, "added %s=%s to %s", keyword->name, keyword->value,
            call->callee);
    return true;
}

/** Before Python 3.12 a field of an f-string cannot hold quotes; `{x=}` prints its own source. */
static bool fits_in_f_string(const Keyword *keyword, const Node *call, CallArguments passed) {
    const Document *document = keyword->run->document;
    bool quoted = strpbrk(keyword->value, "'\"\\#") || (!passed.value && passed.may_unpack_keyword);
    for (const Node *node = call; node->parent; node = node->parent) {
        bool is_field =
            node->parent->kind == NODE_INTERPOLATION || node->parent->kind == NODE_FORMAT_FIELD;
        if (is_field && (quoted || code_byte_after(document->outline.code, node->end) == '=')) {
            return false;
        }
    }
    return true;
}

static bool ensure_in_call(Keyword *keyword, const Call *call) {
    OpRun *run = keyword->run;
    Document *document = run->document;
    CallArguments passed = arguments_read(document, call->node, keyword->name);
    Expression actual = {.document = document, .node = passed.value};
    if (passed.value && expression_equal(actual, keyword->wanted)) {
        op_site(run, STATUS_ALREADY, passed.value->start, "%s has %s=%s", call->callee,
                keyword->name, keyword->value);
        return true;
    }
    if (!site_require_sure_call(run, call)) {
        return false;
    }
    if (!fits_in_f_string(keyword, call->node, passed)) {
        return REFUSE(run, call->node->start, "move the call out of the f-string",
                      "this call cannot be edited safely inside an f-string");
    }
    if (!names_require_defined(&keyword->names, call->statement, keyword->wanted, (Strings){0},
                               &run->detail)) {
        return op_refuse_at(run, call->node->start);
    }
    const char *note = value_text(value_get(run->arguments, "notes"), call->callee);
    if (note) {
        op_note(run, "%s", note);
    }
    if (passed.value) {
        return replace_value(keyword, call, passed.value);
    }
    return add_value(keyword, call, passed);
}

static bool ensure_keyword(OpRun *run) {
    Strings callees = value_strings(run->arena, run->arguments, "call");
    Keyword keyword = {.run = run,
                       .names = names_open(run->document, callees),
                       .name = value_text(run->arguments, "name"),
                       .value = value_text(run->arguments, "value")};
    AUTO_EXPRESSION wanted = {0};
    Calls found;
    if (!expression_open(keyword.value, &wanted, &run->detail) ||
        !calls_find(run->document, callees, run->within, &found, &run->detail)) {
        return false;
    }
    keyword.wanted = wanted;
    read_position(run->arguments, &keyword.position); // `check` has accepted it.
    sites_note_escapes(run, &found);
    helper_note_own_profilers(run, keyword.name);
    VEC_EACH (call, found.calls) {
        if (!node_contains(keyword.replaced, call->node) && !ensure_in_call(&keyword, call)) {
            return false;
        }
    }
    return found.calls.count ||
           MISSING(run, "check that this is the right file", "found no call of %s",
                   strings_join(run->arena, callees, " or "));
}

const Operation ENSURE_KEYWORD = {
    .name = "ensure-keyword",
    .help = "Calls of the named functions pass a keyword.",
    .fields = FIELDS,
    .check = check,
    .run = ensure_keyword,
};
