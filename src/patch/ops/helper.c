// A helper is pasted as the body of a function that returns its `wrap`, so that none of its names
// enter the module. The function's name is the first of STEM, STEM_v2, STEM_v3... that is free or
// holds this very text already; a file has only so many names, so there is one.
//
// A second function of the same name holds vetting.py. It takes the first as a default argument,
// and gives its `wrap` in a form that never raises.
#include "patch/ops/helper.h"

#include "base/text.h"
#include "patch/python/words.h"

#include <assert.h>

#define ENTRY "wrap"

static Document *open_helper(const char *source, Error *error) {
    Str text = str(source);
    str_take(&text, UTF8_BOM);
    return document_open(text, error);
}

static bool works_only_in_module(const Document *helper, StatementId id) {
    Str code = statement_code(helper, id);
    if (statement_get(helper, id)->kind == STATEMENT_IMPORT) {
        return str_ends(code, "*") || word_find(code, 0, str("__future__")) != NOT_FOUND;
    }
    return str_is(word_leading(code), "global");
}

static bool check_statements(Document *helper, Error *error) {
    bool has_entry = false;
    for (StatementId id = 1; id < helper->outline.statements.count; id++) {
        if (works_only_in_module(helper, id)) {
            return FAIL_AT(error, helper->text, statement_get(helper, id)->start,
                           "keep state in an object, and import names one by one",
                           "`global`, `import *` and `__future__` do not work in a helper");
        }
        has_entry |= statement_get(helper, id)->kind == STATEMENT_DEF &&
                     same(definition_path(helper, id), ENTRY);
    }
    if (!document_parse_span(helper, (Span){0, helper->text.len}, error)) {
        return false;
    }
    return has_entry || FAIL(error, "add `def " ENTRY "(function, name, is_async, ...)`",
                             "it defines no function " ENTRY);
}

bool helper_check(const char *source, Error *error) {
    AUTO_DOCUMENT *helper = open_helper(source, error);
    if (helper && check_statements(helper, error)) {
        return true;
    }
    if (error->line) {
        error_prefix(error, "in the helper, line %zu: ", error->line);
    } else {
        error_prefix(error, "in the helper: ");
    }
    return false;
}

static const char *stem_of(const OpRun *run) {
    char *stem = format(run->arena, HELPER_PREFIX "%s", run->recipe);
    for (char *dash; (dash = strchr(stem, '-'));) {
        *dash = '_';
    }
    return stem;
}

bool helper_is_of(const OpRun *run, Str name) {
    if (!str_take(&name, stem_of(run))) {
        return false;
    }
    int64_t version;
    return !name.len || (str_take(&name, "_v") && str_to_int(name, &version));
}

/** The built-ins that the helper uses and the module has given another meaning, such as `open`. */
static bool find_shadowed(OpRun *run, Names *names, const Document *helper, Strings *shadowed) {
    for (Str rest = str(PYTHON_BUILTINS); rest.len;) {
        Str name = str_cut(&rest, ' ');
        Bindings bindings = {0};
        if (word_find(helper->outline.code, 0, name) == NOT_FOUND) {
            continue;
        }
        if (!names_in_scope(names, MODULE, name, &bindings, &run->detail)) {
            return false;
        }
        if (bindings.count || names->star_imports.count) {
            VEC_PUSH(run->arena, *shadowed, str_copy(run->arena, name));
        }
    }
    return true;
}

/** Whether `offset` is inside a string, where indenting a line would change its text. */
static bool is_in_string(Document *helper, size_t offset) {
    StatementId id = statement_at(helper, offset);
    if (id == MODULE || offset >= statement_get(helper, id)->end) {
        return false;
    }
    const Node *root = document_parse(helper, id, IGNORE_ERROR);
    assert(root); // helper_check has parsed every statement, and vetting.py is our own.
    NODE_EACH_WITHIN (node, root) {
        if (node->kind == NODE_STRING && node->start < offset && offset < node->end) {
            return true;
        }
    }
    return false;
}

static const char *indented_body(Arena *arena, Document *helper, Strings shadowed) {
    Buffer body = {.arena = arena};
    if (shadowed.count) {
        buffer_format(&body, "    from builtins import %s\n", strings_join(arena, shadowed, ", "));
    }
    for (size_t at = 0; at < helper->text.len; at = line_next(helper->text, at)) {
        Str line = str_slice(helper->text, (Span){at, line_end(helper->text, at)});
        buffer_format(&body, "%s%.*s\n", line.len && !is_in_string(helper, at) ? "    " : "",
                      STR_ARG(line));
    }
    return buffer_str(&body).data;
}

/** The source as the body of a function in the run's module. NULL on failure. */
static const char *body_for(OpRun *run, Names *names, const char *source) {
    AUTO_DOCUMENT *helper = open_helper(source, &run->detail);
    Strings shadowed = {0};
    if (!helper || !find_shadowed(run, names, helper, &shadowed)) {
        return NULL;
    }
    return indented_body(run->arena, helper, shadowed);
}

/** The bodies of the two functions. */
typedef struct {
    const char *helper, *vetting;
} Bodies;

static bool write_bodies(OpRun *run, Names *names, const char *source, Bodies *bodies) {
    *bodies = (Bodies){.helper = body_for(run, names, source)};
    if (!bodies->helper || !run->vetting) {
        return bodies->helper;
    }
    bodies->vetting = body_for(run, names, run->vetting);
    return bodies->vetting;
}

static Str block_of(const OpRun *run, Bodies bodies, const char *name) {
    Buffer block = {.arena = run->arena};
    buffer_format(&block, "def %s():\n%s\n    return " ENTRY "\n\n\n", name, bodies.helper);
    if (bodies.vetting) {
        buffer_format(&block, "def %s(load=%s):\n%s\n    return vet(load)\n\n\n", name, name,
                      bodies.vetting);
    }
    buffer_format(&block, "%s = %s()\n", name, name);
    return buffer_str(&block);
}

static size_t find_block(const OpRun *run, Str block) {
    Str text = run->document->text;
    return str_find(text, 0, text_reflow(run->arena, block, text_line_ending(text)));
}

bool helper_is_current(OpRun *run, Names *names, const char *source, Str name, bool *is_current) {
    Bodies bodies;
    if (!write_bodies(run, names, source, &bodies)) {
        return false;
    }
    *is_current = find_block(run, block_of(run, bodies, str_copy(run->arena, name))) != NOT_FOUND;
    return true;
}

const char *helper_provide(OpRun *run, Names *names, const char *source, StatementId until,
                           Buffer *code) {
    Document *document = run->document;
    Bodies bodies;
    if (!write_bodies(run, names, source, &bodies)) {
        return NULL;
    }
    const char *stem = stem_of(run);
    // Another release's helper, or another step's, may have the name.
    for (int version = 1;; version++) {
        const char *name = version == 1 ? stem : format(run->arena, "%s_v%d", stem, version);
        Str block = block_of(run, bodies, name);
        if (word_find(document->outline.code, 0, str(name)) == NOT_FOUND) {
            buffer_format(code, "\n\n%s", block.data);
            return name;
        }
        size_t at = find_block(run, block);
        if (at != NOT_FOUND && statement_at(document, at) < until) {
            return name;
        }
    }
}

static bool has_helper(Document *document, const char *name) {
    return document_mentions(document, (Span){0, document->text.len}, str(name)).count;
}

void helper_note_own_profilers(OpRun *run, const char *keyword) {
    if (!str_among(str(keyword), "record_shapes profile_memory")) {
        return;
    }
    if (has_helper(run->document, HELPER_PREFIX "window")) {
        op_note(run, "this does not reach the profiler of the window in this file: apply window "
                     "again, adding --set record_shapes=true --set profile_memory=true");
    }
    if (has_helper(run->document, HELPER_PREFIX "live")) {
        op_note(run, "this does not reach the profiler of the live recipe in this file: use "
                     "`patch-executor capture --shapes --memory`");
    }
}
