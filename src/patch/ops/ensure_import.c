// ensure-import: a name of the module stands for a module, or for something in one. For `time`:
//
//     import os                 import os; import time
//     def step(): ...           def step(): ...             no line moves
//
// Every binding of the name must be an import of that same thing. One of them must be at the top
// level, outside any `if` or `try`, and ahead of all that may use the name while the module loads.
#include "base/text.h"
#include "patch/ops/op.h"
#include "patch/python/callgraph.h"
#include "patch/python/document.h"
#include "patch/python/words.h"

static const Field FIELDS[] = {
    {.key = "module", .type = FIELD_NAME, .flags = FIELD_REQUIRED, .help = "The module."},
    {.key = "name", .type = FIELD_NAME, .help = "What to import from it, in place of itself."},
    {.key = "as", .type = FIELD_NAME, .help = "The name to bind it to."},
    {0},
};

typedef struct {
    OpRun *run;
    Names names;
    const char *statement;
    Str name;              ///< What the statement binds.
    Str path;              ///< What that name then stands for.
    const char *submodule; ///< For `import a.b`, which binds `a` but must load `a.b`; else NULL.
} Import;

static bool check(const Value *arguments, Error *error) {
    VEC_EACH (entry, arguments->items) {
        bool is_module = same(entry->key, "module");
        if (is_module && same(entry->text, "__future__")) {
            return FAIL_VALUE(error, entry, "edit the file by hand",
                              "an import from __future__ would change what the other code means");
        }
        if (!is_module && !is_identifier(str(entry->text))) {
            return FAIL_VALUE(error, entry, "put the dotted part under module",
                              "%s must be one name, without dots", entry->key);
        }
    }
    return true;
}

static Import import_read(OpRun *run) {
    const char *module = value_text(run->arguments, "module");
    const char *member = value_text(run->arguments, "name");
    const char *alias = value_text(run->arguments, "as");
    Import import = {.run = run, .names = names_open(run->document, (Strings){0})};
    if (member) {
        import.statement = format(run->arena, "from %s import %s", module, member);
        import.name = str(member);
        import.path = str(format(run->arena, "%s.%s", module, member));
    } else {
        import.statement = format(run->arena, "import %s", module);
        import.name = dotted_first(str(module));
        import.path = alias ? str(module) : import.name;
        import.submodule = str_is(import.path, module) ? NULL : module;
    }
    if (alias) {
        import.statement = format(run->arena, "%s as %s", import.statement, alias);
        import.name = str(alias);
    }
    return import;
}

static bool require_same_thing(const Import *import, const Binding *binding, const char *help) {
    return (binding->kind == BINDING_IMPORT && str_is(import->path, binding->path)) ||
           REFUSE(import->run, binding->target->start, help,
                  "'%.*s' is bound here to something other than %.*s", STR_ARG(import->name),
                  STR_ARG(import->path));
}

/** Refuses if the module, or a function that the step is about, has another use for the name. */
static bool require_no_other_meaning(Import *import) {
    OpRun *run = import->run;
    Document *document = run->document;
    StatementIds mentions =
        document_mentions(document, statement_extent(document, MODULE), import->name);
    VEC_EACH (id, mentions) {
        Bindings bindings = {0};
        StatementId owner;
        if (!bindings_of(document, *id, &bindings, &run->detail) ||
            !names_owner(&import->names, *id, import->name, &owner, &run->detail)) {
            return false;
        }
        VEC_EACH (binding, bindings) {
            StatementId scope = binding->kind == BINDING_PARAMETER ? *id : owner;
            bool shadows = statement_get(document, scope)->kind == STATEMENT_DEF &&
                           (statement_is_in(document, *id, run->within) ||
                            definition_is(document, scope, run->within));
            const char *help = shadows ? "choose another name with `as`, or say with `in` which "
                                         "function needs the import"
                                       : "choose another name with `as`";
            if ((scope == MODULE || shadows) &&
                str_equal(node_text(document, binding->target), import->name) &&
                !require_same_thing(import, binding, help)) {
                return false;
            }
        }
    }
    return true;
}

/** Whether the statement is the module's docstring. */
static bool is_docstring(Document *document, StatementId id) {
    if (id != 1 || statement_get(document, id)->kind != STATEMENT_SIMPLE) {
        return false;
    }
    // A statement that is not valid is no docstring.
    const Node *root = document_parse(document, id, IGNORE_ERROR);
    if (!root || root->kind != NODE_EXPRESSION_STATEMENT) {
        return false;
    }
    NodeKind kind = node_ungroup(root->child)->kind;
    return kind == NODE_STRING || kind == NODE_CONCATENATED_STRING;
}

/** The first statement that may call one of the file's functions while the module loads. */
static StatementId first_own_call(Import *import) {
    Document *document = import->run->document;
    CallGraph graph = callgraph_open(&import->names);
    StatementId id = 1;
    while (id < document->outline.statements.count) {
        const Statement *statement = statement_get(document, id);
        Str code = statement_code(document, id);
        if (statement_is_definition(document, id)) {
            str_cut(&code, '('); // The name that it defines is no use of that name.
        }
        if (statement->kind != STATEMENT_IMPORT && words_mentioned(&graph.defined, code) &&
            !is_docstring(document, id)) {
            break;
        }
        id = statement->kind == STATEMENT_DEF ? statement->after : id + 1;
    }
    return id;
}

/** Whether the binding is sure to run, and to load all that the wanted import would. */
static bool is_enough(const Import *import, const Binding *binding) {
    const Document *document = import->run->document;
    const Node *written = binding->target->parent;
    return statement_get(document, binding->statement)->parent == MODULE &&
           (!import->submodule ||
            dotted_starts(node_text(document, written), str(import->submodule)));
}

/** Refuses if the file's uses of the name may mean a built-in, or what a `*` import gives. */
static bool require_nothing_hidden(Import *import, StatementIds uses, bool is_bound) {
    OpRun *run = import->run;
    bool is_builtin = is_builtin_name(import->name);
    if (!uses.count || !(is_builtin || (import->names.star_imports.count && !is_bound))) {
        return true;
    }
    return REFUSE(run, statement_get(run->document, uses.items[0])->start,
                  "choose another name with `as`", "the import would hide %s '%.*s', used here",
                  is_builtin ? "the built-in" : "what a * import may give as",
                  STR_ARG(import->name));
}

// The places, from best to worst: the end of the last import above the first definition, since the
// code before that import may prepare for it; the line of another simple statement; a blank line;
// a new line. None is ahead of a docstring, a `__future__` import, a shebang or a coding line.

/** The last top-level import before `limit` and before any definition; else MODULE. */
static StatementId last_leading_import(const Document *document, StatementId limit) {
    StatementId last = MODULE;
    for (StatementId id = 1; id < limit && !statement_is_definition(document, id);
         id = statement_get(document, id)->after) {
        if (statement_get(document, id)->kind == STATEMENT_IMPORT) {
            last = id;
        }
    }
    return last;
}

/** The first simple top-level statement up to `limit`; else MODULE. */
static StatementId first_simple(const Document *document, StatementId limit) {
    for (StatementId id = 1; id <= limit && id < document->outline.statements.count;
         id = statement_get(document, id)->after) {
        if (statement_is_simple(document, id)) {
            return id;
        }
    }
    return MODULE;
}

/** Finds a blank line above a top-level statement, where another statement could stand. */
static bool find_blank_above(const Document *document, StatementId id, Span *blank) {
    if (statement_previous_clause(document, id) ||
        statement_get(document, id - 1)->kind == STATEMENT_DECORATOR) {
        return false;
    }
    Str text = document->text, code = document->outline.code;
    size_t top = str_starts(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0;
    size_t at =
        id == 1 ? top : line_next(text, line_end(code, statement_get(document, id - 1)->end));
    for (; at < statement_get(document, id)->start; at = line_next(text, at)) {
        *blank = (Span){at, line_end(text, at)};
        // A coding comment on the second line counts only if the first has no code.
        bool ends_coding = at == top && str_starts(str_trim(str_from(text, top)), "#");
        if (!str_trim(str_slice(text, *blank)).len && !ends_coding) {
            return true;
        }
    }
    return false;
}

static size_t add_on_own_line(OpRun *run, const char *import, StatementId limit) {
    Document *document = run->document;
    size_t count = document->outline.statements.count;
    for (StatementId id = 1; id <= limit && id < count; id = statement_get(document, id)->after) {
        Span blank;
        if (find_blank_above(document, id, &blank)) {
            edit_list_replace(run->arena, &run->edits, blank, str(import));
            return blank.start;
        }
    }
    const char *ending = text_line_ending(document->text);
    size_t offset = count > 1 ? statement_get(document, 1)->start : document->text.len;
    if (count > 1) {
        op_note(run, "no line could take the import, so the lines after it have moved");
    } else if (text_ends_open(document->text)) {
        op_insert(run, offset, ending);
    }
    op_insert(run, offset, format(run->arena, "%s%s", import, ending));
    return offset;
}

/**
 * Proposes to add `import` at the top level, where it runs before statement `limit`, which may be
 * past the last. Returns the offset. It notes when no line could take it.
 */
static size_t place_import(OpRun *run, const char *import, StatementId limit) {
    Document *document = run->document;
    StatementId above = last_leading_import(document, limit);
    StatementId host = above ? above : first_simple(document, limit);
    if (!host) {
        return add_on_own_line(run, import, limit);
    }
    const Statement *statement = statement_get(document, host);
    if (above || is_docstring(document, host)) {
        op_insert(run, statement->end, format(run->arena, "; %s", import));
        return statement->end;
    }
    op_insert(run, statement->start, format(run->arena, "%s; ", import));
    return statement->start;
}

static bool add_import(Import *import, StatementId limit) {
    OpRun *run = import->run;
    size_t offset = place_import(run, import->statement, limit);
    VEC_EACH (star, import->names.star_imports) {
        if (star->target->start > offset) {
            return REFUSE(run, star->target->start, "import it by hand, below this line",
                          "this * import runs later, and may bind '%.*s' to something else",
                          STR_ARG(import->name));
        }
    }
    op_site(run, STATUS_APPLIED, offset, "added `%s`", import->statement);
    return true;
}

static bool has_definition(const Document *document, const char *name) {
    VEC_EACH (id, document->outline.definitions) {
        if (definition_is(document, *id, name)) {
            return true;
        }
    }
    return false;
}

static bool ensure_import(OpRun *run) {
    Document *document = run->document;
    if (run->within && !has_definition(document, run->within)) {
        return MISSING(run, "check that this is the right file", "found no code");
    }
    Import import = import_read(run);
    Bindings bindings;
    StatementIds uses = {0};
    if (!require_no_other_meaning(&import) ||
        !names_in_scope(&import.names, MODULE, import.name, &bindings, &run->detail) ||
        !names_find_uses(&import.names, MODULE, import.name, &uses, &run->detail)) {
        return false;
    }
    StatementId own_call = first_own_call(&import);
    StatementId needed_by = (StatementId)document->outline.statements.count;
    VEC_EACH (id, uses) {
        StatementId runs_at = statement_outer_function(document, *id) ? own_call : *id;
        needed_by = runs_at < needed_by ? runs_at : needed_by;
    }
    bool is_bound = false;
    VEC_EACH (binding, bindings) {
        is_bound |= statement_get(document, binding->statement)->parent == MODULE;
        if (binding->statement < needed_by && is_enough(&import, binding)) {
            op_site(run, STATUS_ALREADY, binding->target->start, "%.*s is imported",
                    STR_ARG(import.name));
            return true;
        }
    }
    // A later step may use the name in any function, so the import precedes all calls of those.
    return require_nothing_hidden(&import, uses, is_bound) &&
           add_import(&import, own_call < needed_by ? own_call : needed_by);
}

const Operation ENSURE_IMPORT = {
    .name = "ensure-import",
    .help = "The module imports a module, or a name from one.",
    .fields = FIELDS,
    .check = check,
    .run = ensure_import,
};
