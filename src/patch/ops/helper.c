// A helper is pasted as the body of a function that returns its `wrap`, so that none of its names
// enter the module. The function's name is the first of STEM, STEM_v2, STEM_v3... that is free or
// holds this very text already; a file has only so many names, so there is one.
//
// A second function of the same name holds vetting.py. It takes the first as a default argument,
// and gives its `wrap` in a form that never raises.
//
// The built-in recipes share one function, which runtime/join.py makes. It holds all their modules
// and vetting.py, so each recipe adds only a line:
//
//     def _patch_executor_runtime(module): ...
//     _patch_executor_live = _patch_executor_runtime("live")
//     _patch_executor_nvtx = _patch_executor_runtime("nvtx")
#include "patch/ops/helper.h"

#include "base/builtin.h"
#include "base/text.h"
#include "patch/python/words.h"

#include <assert.h>

#define ENTRY "wrap"
#define RUNTIME HELPER_PREFIX "runtime"

/** If the source is a built-in helper such as live.py, the module that has its `wrap`. */
static Str builtin_module(const char *source) {
    Str text = str(source);
    for (const BuiltinFile *file = BUILTIN_FILES; file->name; file++) {
        Str name = str(file->name);
        if (str_ends(name, ".py") && str_equal(file->content, text)) {
            return str_cut(&name, '.');
        }
    }
    return str("");
}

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

/** The code that binds a name to a helper, or to the runtime that the built-in helpers share. */
typedef struct {
    enum { BLOCK_RUNTIME, BLOCK_BUILTIN, BLOCK_OWN } kind;
    const char *runtime;          ///< For a built-in helper, the runtime's name in the file,
    Str module;                   ///< and the module to take from it.
    const char *helper, *vetting; ///< For a recipe's own helper, the bodies of the two functions.
} Block;

static bool describe_helper(OpRun *run, Names *names, const char *source, Block *block) {
    // A user's copy of a built-in helper stands alone. When the file is built anew without their
    // recipe at hand, their edits are replayed, and so must not depend on those of another recipe.
    Str module = run->is_builtin ? builtin_module(source) : str("");
    if (module.len) {
        *block = (Block){.kind = BLOCK_BUILTIN, .module = module};
        return true;
    }
    *block = (Block){.kind = BLOCK_OWN, .helper = body_for(run, names, source)};
    if (!block->helper || !run->vetting) {
        return block->helper;
    }
    block->vetting = body_for(run, names, run->vetting);
    return block->vetting;
}

static Str text_of(const OpRun *run, Block block, const char *name) {
    Buffer text = {.arena = run->arena};
    if (block.kind == BLOCK_RUNTIME) {
        buffer_format(&text, "def %s", name);
        buffer_add(&text, str_from(builtin_file("runtime.py")->content, strlen("def " RUNTIME)));
    } else if (block.kind == BLOCK_BUILTIN) {
        buffer_format(&text, "%s = %s(\"%.*s\")\n", name, block.runtime, STR_ARG(block.module));
    } else {
        buffer_format(&text, "def %s():\n%s\n    return " ENTRY "\n\n\n", name, block.helper);
        if (block.vetting) {
            buffer_format(&text, "def %s(load=%s):\n%s\n    return vet(load)\n\n\n", name, name,
                          block.vetting);
        }
        buffer_format(&text, "%s = %s()\n", name, name);
    }
    return buffer_str(&text);
}

/** Whether the file has the block under that name, as code of its top level before `until`. */
static bool has_block(const OpRun *run, Block block, const char *name, StatementId until) {
    const Document *document = run->document;
    Str text = text_reflow(run->arena, text_of(run, block, name), text_line_ending(document->text));
    for (StatementId id = 1; id < until; id = statement_get(document, id)->after) {
        Str rest = str_from(document->text, statement_get(document, id)->start);
        if (rest.len >= text.len && str_equal((Str){rest.data, text.len}, text)) {
            return true;
        }
    }
    return false;
}

/** Another release's helper, or another step's, may have the stem as its name. */
static const char *versioned(const OpRun *run, const char *stem, int version) {
    return version == 1 ? stem : format(run->arena, "%s_v%d", stem, version);
}

static bool is_free(const OpRun *run, const char *name) {
    return word_find(run->document->outline.code, 0, str(name)) == NOT_FOUND;
}

bool helper_is_current(OpRun *run, Names *names, const char *source, Str name, bool *is_current) {
    StatementId end = (StatementId)run->document->outline.statements.count;
    const char *helper = str_copy(run->arena, name);
    Block block;
    if (!describe_helper(run, names, source, &block)) {
        return false;
    }
    if (block.kind == BLOCK_OWN) {
        *is_current = has_block(run, block, helper, end);
        return true;
    }
    *is_current = false;
    for (int version = 1; !*is_current; version++) {
        block.runtime = versioned(run, RUNTIME, version);
        if (is_free(run, block.runtime)) {
            break;
        }
        *is_current = has_block(run, block, helper, end) &&
                      has_block(run, (Block){.kind = BLOCK_RUNTIME}, block.runtime, end);
    }
    return true;
}

/** Gives the block's name, and adds the block to `code` unless the file has it by `until`. */
static const char *provide(OpRun *run, Block block, const char *stem, StatementId until,
                           Buffer *code) {
    for (int version = 1;; version++) {
        const char *name = versioned(run, stem, version);
        if (is_free(run, name)) {
            buffer_format(code, "\n\n%s", text_of(run, block, name).data);
            return name;
        }
        if (has_block(run, block, name, until)) {
            return name;
        }
    }
}

const char *helper_provide(OpRun *run, Names *names, const char *source, StatementId until,
                           Buffer *code) {
    Block block;
    if (!describe_helper(run, names, source, &block)) {
        return NULL;
    }
    if (block.kind == BLOCK_BUILTIN) {
        block.runtime = provide(run, (Block){.kind = BLOCK_RUNTIME}, RUNTIME, until, code);
    }
    return provide(run, block, stem_of(run), until, code);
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
