// wrap-function: a recipe's helper wraps a function, once the module has defined it. With `args` of
// `{limit: 3}` and `per-call` of `{size: len(batch)}`, `def step(self, batch)` of class E gets
//
//     E.step = _patch_executor_mine(E.step, "E.step", False, limit=3,
//                                   size=lambda _call, self, batch: len(batch))
//
// on one line, at the end of the file or above its `if __name__ == "__main__":`. The step is
// refused where the file shows that the calls would not go through the wrapper.
#include "base/text.h"
#include "patch/ops/helper.h"
#include "patch/ops/op.h"
#include "patch/python/callgraph.h"
#include "patch/python/function.h"
#include "patch/python/import_time.h"
#include "patch/python/words.h"

#define CALL_NUMBER "_call"

enum { MOST_NAMED = 4 }; // How many overrides a message lists.

static const Field VARIANT_FIELDS[] = {
    {.key = "if", .type = FIELD_BOOL, .help = "Whether to use it; an unset parameter is false."},
    {.key = "helper-file",
     .type = FIELD_FILE,
     .flags = FIELD_REQUIRED,
     .help = "A file beside the recipe."},
    {0},
};

static const Field FIELDS[] = {
    {.key = "function",
     .type = FIELD_NAME,
     .flags = FIELD_REQUIRED,
     .help = "The function, or Class.method."},
    {.key = "helper",
     .type = FIELD_PLAIN,
     .help = "Python that defines wrap(function, name, is_async, ...)."},
    {.key = "helper-file",
     .type = FIELD_FILE,
     .help = "In place of helper: a file beside the recipe."},
    {.key = "variants",
     .type = FIELD_MAP,
     .flags = FIELD_LIST,
     .help = "Other helpers. The first whose `if` is true takes the helper's place.",
     .fields = VARIANT_FIELDS},
    {.key = "args",
     .type = FIELD_EXPR,
     .flags = FIELD_TABLE,
     .help = "Keyword arguments for wrap."},
    {.key = "per-call",
     .type = FIELD_EXPR,
     .flags = FIELD_TABLE,
     .help =
         "More of them, each passed as a function of _call and the wrapped function's parameters."},
    {0},
};

static const Value *helper_of(const Value *arguments) {
    VEC_EACH (variant, value_items(arguments, "variants")) {
        if (value_is_true(variant, "if")) {
            return value_get(variant, "helper-file");
        }
    }
    const Value *file = value_get(arguments, "helper-file");
    return file ? file : value_get(arguments, "helper");
}

static bool check_keywords(Values keywords, const Value *others, Error *error) {
    VEC_EACH (keyword, keywords) {
        if (!is_identifier(str(keyword->key)) || value_get(others, keyword->key)) {
            return FAIL_VALUE(error, keyword, "give each argument a Python name of its own",
                              "'%s' cannot name this argument", keyword->key);
        }
    }
    return true;
}

static bool check(const Value *arguments, Error *error) {
    if (!op_require_one_of(arguments, "helper", "helper-file", error)) {
        return false;
    }
    if (!helper_check(helper_of(arguments)->text, error)) {
        error_at_value(error, helper_of(arguments));
        return false;
    }
    return check_keywords(value_items(arguments, "args"), NULL, error) &&
           check_keywords(value_items(arguments, "per-call"), value_get(arguments, "args"), error);
}

/** The wrapping of one function. */
typedef struct {
    OpRun *run;
    Names names;
    CallGraph graph;
    const char *name;
    Function function;
    StatementId until; ///< The wrapping goes before this statement, which may be past the last.
    bool arguments_can_raise;
} Wrapping;

/** Notes each `self.x` that the class does not set. `given` is _call, then the parameters. */
static bool note_unset_fields(Wrapping *wrapping, Expression expression, Strings given) {
    OpRun *run = wrapping->run;
    StatementId class = statement_scope(run->document, wrapping->function.statement);
    if (class == MODULE || wrapping->function.kind == FUNCTION_STATIC || given.count < 2) {
        return true;
    }
    const char *self = given.items[1];
    NODE_EACH_WITHIN (node, expression.node) {
        // What is called may be one of the many methods of a PyTorch module.
        if (node->kind != NODE_ATTRIBUTE || node->role == ROLE_FUNCTION ||
            !str_is(node_text(expression.document, node->child), self)) {
            continue;
        }
        // The document's searches keep the word, and so outlive the expression.
        const char *field = str_copy(run->arena, node_last_name(expression.document, node));
        bool never;
        if (!class_never_sets(&wrapping->graph, class, str(field), &never, &run->detail)) {
            return false;
        }
        if (never) {
            op_note(run,
                    "nothing in this file gives %s the attribute %s, so %s.%s will fail unless "
                    "other code sets it",
                    definition_path(run->document, class), field, self, field);
        }
    }
    return true;
}

/** Whether the expression names no more than the module has, and the names in `given`. */
static bool check_names(Wrapping *wrapping, const char *text, Strings given) {
    Error *error = &wrapping->run->detail;
    // Only a lambda's body is read later, when the module has run to its end.
    StatementId place = given.count ? (StatementId)wrapping->run->document->outline.statements.count
                                    : wrapping->until;
    AUTO_EXPRESSION expression = {0};
    if (!expression_open(text, &expression, error) ||
        !names_require_defined(&wrapping->names, place, expression, given, error)) {
        return false;
    }
    if (given.count) {
        return note_unset_fields(wrapping, expression, given);
    }
    wrapping->arguments_can_raise |= !node_is_literal(expression.node);
    return true;
}

/** A default for the lambda's copy of a parameter. It is evaluated anew, so it must be harmless. */
static bool default_for(Wrapping *wrapping, const Node *parameter, Str code, const char **text) {
    Document *document = wrapping->run->document;
    const Node *value = node_part(parameter, ROLE_VALUE);
    Str name = node_text(document, parameter_name(parameter)), source = node_text(document, value);
    *text = "None";
    if (word_find(code, 0, name) == NOT_FOUND) {
        return true;
    }
    *text = str_copy(wrapping->run->arena, source);
    const Node *root = node_chain_root(value);
    Resolution resolution = {0};
    if (root && !names_resolve(&wrapping->names, wrapping->function.statement,
                               node_text(document, root), &resolution, &wrapping->run->detail)) {
        return false;
    }
    wrapping->arguments_can_raise |= !node_is_literal(value);
    bool is_harmless = resolution.is_global || node_is_literal(value);
    bool is_one_line = line_end(source, 0) == source.len;
    return (is_harmless && is_one_line) ||
           REFUSE(wrapping->run, value->start, "leave that parameter out of the expression",
                  "the default of %.*s is neither a literal nor a global name", STR_ARG(name));
}

/** The lambda stands outside the class, where private attributes have their longer names. */
static void add_mangled(Wrapping *wrapping, const Document *body, Buffer *out) {
    size_t copied = 0;
    for (Str rest = body->outline.code, word; (word = word_take(&rest)).len;) {
        Span span = {(size_t)(word.data - body->outline.code.data), body->text.len - rest.len};
        if (code_byte_before(body->outline.code, span.start) == '.') {
            buffer_add(out, str_slice(body->text, (Span){copied, span.start}));
            buffer_add(out, str(function_mangle(wrapping->run->document,
                                                wrapping->function.statement, word)));
            copied = span.end;
        }
    }
    buffer_add(out, str_from(body->text, copied));
}

static bool add_lambda(Wrapping *wrapping, const char *body, Buffer *out) {
    OpRun *run = wrapping->run;
    const Node *def = document_parse(run->document, wrapping->function.statement, &run->detail);
    if (!def) {
        return false;
    }
    AUTO_DOCUMENT *parsed = document_open(str(body), &run->detail);
    if (!parsed) {
        return false;
    }
    Strings given = {0};
    VEC_PUSH(run->arena, given, CALL_NUMBER);
    buffer_add(out, str("lambda " CALL_NUMBER));
    NODE_EACH_CHILD (parameter, node_part(def, ROLE_PARAMETERS)) {
        const Node *name = parameter_name(parameter);
        Span bare = {parameter->start, name ? name->end : parameter->end};
        const char *fallback = NULL;
        if (name && str_is(node_text(run->document, name), CALL_NUMBER)) {
            return REFUSE(run, name->start, "leave the expression out",
                          "it has a parameter " CALL_NUMBER " of its own");
        }
        if (name && node_part(parameter, ROLE_VALUE) &&
            !default_for(wrapping, parameter, parsed->outline.code, &fallback)) {
            return false;
        }
        buffer_format(out, ", %.*s%s%s", STR_ARG(str_slice(run->document->text, bare)),
                      fallback ? "=" : "", fallback ? fallback : "");
        if (name) {
            VEC_PUSH(run->arena, given, str_copy(run->arena, node_text(run->document, name)));
        }
    }
    buffer_add(out, str(": "));
    add_mangled(wrapping, parsed, out);
    return check_names(wrapping, body, given);
}

/** Writes what goes between the brackets of the helper's call. */
static bool write_arguments(Wrapping *wrapping, Buffer *out) {
    const Function *function = &wrapping->function;
    buffer_format(out, "%s%s, %s, %s", function->reference,
                  function->kind == FUNCTION_CLASS ? ".__func__" : "",
                  python_string(out->arena, str(wrapping->name)),
                  function->is_async ? "True" : "False");
    VEC_EACH (argument, value_items(wrapping->run->arguments, "args")) {
        buffer_format(out, ", %s=%s", argument->key, argument->text);
        if (!check_names(wrapping, argument->text, (Strings){0})) {
            return false;
        }
    }
    VEC_EACH (argument, value_items(wrapping->run->arguments, "per-call")) {
        buffer_format(out, ", %s=", argument->key);
        if (!add_lambda(wrapping, argument->text, out)) {
            return false;
        }
    }
    return true;
}

static bool require_no_use_at_import(Wrapping *wrapping) {
    OpRun *run = wrapping->run;
    ImportTimeUse use;
    if (!import_time_use(wrapping->graph, wrapping->function.statement, wrapping->until, &use,
                         &run->detail)) {
        return false;
    }
    const char *help = "move the code that leads here under `if __name__ == \"__main__\":`";
    if (use.node && use.starter) {
        return REFUSE(run, use.node->start, help,
                      "`%s` on line %zu runs at import, and what it starts may get here before the "
                      "wrapper is in place",
                      node_summary(run->document, use.starter),
                      text_line_of(run->document->text, use.starter->start));
    }
    if (use.node && use.node->role == ROLE_FUNCTION) {
        return REFUSE(run, use.node->start, help,
                      "code that runs at import calls it here, before the wrapper is in place");
    }
    return !use.node ||
           REFUSE(run, use.node->start, "choose a function that it calls",
                  "code that runs at import uses it here, and would keep the unwrapped one");
}

static const char *list_of(OpRun *run, StatementIds defs) {
    Strings paths = {0};
    for (size_t i = 0; i < defs.count && i < MOST_NAMED; i++) {
        VEC_PUSH(run->arena, paths, definition_path(run->document, defs.items[i]));
    }
    if (defs.count > MOST_NAMED) {
        VEC_PUSH(run->arena, paths, format(run->arena, "and %zu more", defs.count - MOST_NAMED));
    }
    return strings_join(run->arena, paths, ", ");
}

static bool judge_overrides(Wrapping *wrapping) {
    OpRun *run = wrapping->run;
    StatementId def = wrapping->function.statement;
    bool has_main_guard = wrapping->until < run->document->outline.statements.count;
    Overrides found;
    if (!class_find_overrides(&wrapping->graph, def, has_main_guard, &found, &run->detail)) {
        return false;
    }
    if (!found.defs.count) {
        if (found.only_raises) {
            op_note(run, "%s only raises NotImplementedError; a subclass's method is not wrapped",
                    wrapping->name);
        }
        return true;
    }
    const char *overrides = list_of(run, found.defs);
    const char *help = format(run->arena, "choose an override: %s", overrides);
    size_t start = statement_get(run->document, def)->start;
    if (found.only_raises) {
        return REFUSE(run, start, help, "it only raises NotImplementedError, and is overridden");
    }
    if (found.is_never_instantiated && !found.is_inherited) {
        return REFUSE(
            run, start, help,
            "this program makes only subclasses in which it is overridden and not called");
    }
    op_note(run, "%s is overridden by %s, whose calls do not go through the wrapper",
            wrapping->name, overrides);
    return true;
}

/** Refuses if the file shows that a wrapper would never run, and notes the calls it would miss. */
static bool require_reachable(Wrapping *wrapping) {
    bool is_method = statement_scope(wrapping->run->document, wrapping->function.statement);
    return require_no_use_at_import(wrapping) && (!is_method || judge_overrides(wrapping));
}

/** Whether `test` is `__name__ == "__main__"` in some spelling, alone or in `and` and `or`. */
static bool tests_for_main(const Document *document, const Node *test) {
    test = node_ungroup(test);
    if (test->kind == NODE_BOOLEAN) {
        return tests_for_main(document, node_part(test, ROLE_LEFT)) ||
               tests_for_main(document, node_part(test, ROLE_RIGHT));
    }
    if (test->kind != NODE_COMPARISON ||
        !str_among(node_operator_after(document, test->child), "== in")) {
        return false;
    }
    bool has_name = false, has_main = false;
    NODE_EACH_WITHIN (node, test) {
        Str value;
        has_name |= node_is_variable(node) && str_is(node_text(document, node), "__name__");
        has_main |= node_string_value(document, node, &value) && str_is(value, "__main__");
    }
    return has_name && has_main;
}

/** The wrapping goes before the first main guard after the def, or else at the end. */
static bool find_place(Wrapping *wrapping, StatementId def) {
    Document *document = wrapping->run->document;
    StatementId id = 1;
    for (; id < document->outline.statements.count; id = statement_get(document, id)->after) {
        if (id < def || statement_get(document, id)->kind != STATEMENT_IF ||
            !str_contains(statement_code(document, id), "__name__")) {
            continue;
        }
        const Node *header = document_parse(document, id, &wrapping->run->detail);
        if (!header) {
            return false;
        }
        if (tests_for_main(document, node_part(header, ROLE_CONDITION))) {
            break;
        }
    }
    wrapping->until = id;
    return true;
}

static const char *wrapped_value(const Wrapping *wrapping, Str helper, Str arguments) {
    static const char *const FORMS[] = {
        [FUNCTION_PLAIN] = "%.*s(%.*s)",
        [FUNCTION_STATIC] = "staticmethod(%.*s(%.*s))",
        [FUNCTION_CLASS] = "classmethod(%.*s(%.*s))",
    };
    return format(wrapping->run->arena, FORMS[wrapping->function.kind], STR_ARG(helper),
                  STR_ARG(arguments));
}

/** Whether a decorator, a base or a metaclass has a say in how the function is read and set. */
static bool is_managed(const Document *document, StatementId def) {
    for (StatementId id = def; id != MODULE; id = statement_scope(document, id)) {
        bool has_bases = id != def && str_contains(statement_code(document, id), "(");
        if (has_bases || definition_first_decorator(document, id) != id) {
            return true;
        }
    }
    return false;
}

/** Writes the statement that wraps. If it could raise, it goes under a `try`. */
static void add_statement(const Wrapping *wrapping, const char *helper, Str arguments,
                          Buffer *code) {
    static const char *const KINDS[] = {
        [FUNCTION_PLAIN] = "",
        [FUNCTION_STATIC] = ", staticmethod",
        [FUNCTION_CLASS] = ", classmethod",
    };
    const OpRun *run = wrapping->run;
    const Function *function = &wrapping->function;
    const char *value = wrapped_value(wrapping, str(helper), arguments);
    Str attribute = dotted_last(str(function->reference));
    size_t owner_len = strlen(function->reference) - attribute.len; // With its dot.
    // The helper itself deals with whatever a function's decorators have made.
    bool needs_check = owner_len && is_managed(run->document, function->statement);
    if (!run->vetting || (!needs_check && !wrapping->arguments_can_raise)) {
        buffer_format(code, "%s = %s\n", function->reference, value);
        return;
    }
    buffer_add(code, str("try:\n"));
    if (needs_check) {
        buffer_format(code, "    %s.require_method(%.*s, \"%.*s\"%s)\n", helper, (int)owner_len - 1,
                      function->reference, STR_ARG(attribute), KINDS[function->kind]);
    }
    buffer_format(code, "    %s = %s\nexcept Exception:\n    %s.report_failure(%s)\n",
                  function->reference, value, helper,
                  python_string(run->arena, str(wrapping->name)));
}

/** The helper, unless the file has it before statement `before`, and the statement that wraps. */
static bool write_code(Wrapping *wrapping, StatementId before, Str arguments, Buffer *code) {
    OpRun *run = wrapping->run;
    const char *helper =
        helper_provide(run, &wrapping->names, helper_of(run->arguments)->text, before, code);
    if (!helper) {
        return false;
    }
    add_statement(wrapping, helper, arguments, code);
    return true;
}

/** A statement by which this recipe wraps the function already. */
typedef struct {
    const Node *value; ///< NULL if there is none.
    Str helper;
    StatementId statement; ///< It, or the `try` around it.
} Existing;

static bool find_existing(Wrapping *wrapping, Existing *existing) {
    Document *document = wrapping->run->document;
    *existing = (Existing){0};
    for (StatementId id = 1; id < document->outline.statements.count;) {
        const Statement *statement = statement_get(document, id);
        Bindings bindings = {0};
        if (str_contains(statement_code(document, id), HELPER_PREFIX) &&
            !bindings_of(document, id, &bindings, &wrapping->run->detail)) {
            return false;
        }
        VEC_EACH (binding, bindings) {
            Str helper = function_wrapper(document, binding);
            if (helper_is_of(wrapping->run, helper) &&
                same(node_dotted(document, binding->target), wrapping->function.reference)) {
                *existing = (Existing){.value = binding->value,
                                       .helper = helper,
                                       .statement = statement->parent ? statement->parent : id};
                return true;
            }
        }
        bool is_top_try = statement->kind == STATEMENT_TRY && statement->parent == MODULE;
        id = is_top_try ? id + 1 : statement->after;
    }
    return true;
}

/** The arguments of the helper's call in a wrapping's value. */
static const Node *helper_arguments(const Document *document, const Node *value) {
    const Node *call = node_ungroup(value);
    if (!str_starts(call_name(document, call), HELPER_PREFIX)) {
        call = node_ungroup(node_part(call, ROLE_ARGUMENTS)->child);
    }
    return node_part(call, ROLE_ARGUMENTS);
}

/** Whether `wanted` passes all that `old` does. A newer helper may take more. */
static bool has_all_arguments(Expression wanted, Expression old) {
    NODE_EACH_CHILD (argument, helper_arguments(old.document, old.node)) {
        bool found = false;
        NODE_EACH_CHILD (candidate, helper_arguments(wanted.document, wanted.node)) {
            found |= expression_equal((Expression){.document = old.document, .node = argument},
                                      (Expression){.document = wanted.document, .node = candidate});
        }
        if (!found) {
            return false;
        }
    }
    return true;
}

/** The lines of an existing wrapping; false if other code shares them. */
static bool find_own_lines(const Document *document, StatementId first, Span *lines) {
    StatementId after = statement_after_clauses(document, first);
    for (StatementId id = first; id < after; id++) {
        StatementKind kind = statement_get(document, id)->kind;
        if (kind != STATEMENT_TRY && kind != STATEMENT_EXCEPT &&
            !str_contains(statement_code(document, id), HELPER_PREFIX)) {
            return false;
        }
    }
    *lines = (Span){statement_get(document, first)->start,
                    line_next(document->text, statement_get(document, after - 1)->end)};
    return line_start(document->text, lines->start) == lines->start &&
           statement_at(document, lines->end - 1) < after;
}

/**
 * Points a wrapping at today's helper. The old one stays, since without a receipt it may be the
 * user's own work. With a receipt this edit is never made: the file is built anew from its
 * original.
 */
static bool renew(Wrapping *wrapping, Existing existing, Str arguments) {
    OpRun *run = wrapping->run;
    Document *document = run->document;
    Span lines;
    if (!find_own_lines(document, existing.statement, &lines)) {
        return REFUSE(run, existing.value->start, "start from the unpatched file",
                      "it is wrapped by another version of the helper, amid other code");
    }
    Buffer code = {.arena = run->arena};
    if (!write_code(wrapping, existing.statement, arguments, &code)) {
        return false;
    }
    edit_list_replace(run->arena, &run->edits, lines,
                      text_reflow(run->arena, buffer_str(&code), text_line_ending(document->text)));
    op_note(run,
            "%s now uses the current helper; the other version, %.*s, stays in the file, because "
            "no receipt shows that it is ours to remove",
            wrapping->name, STR_ARG(existing.helper));
    op_site(run, STATUS_APPLIED, statement_get(document, wrapping->function.statement)->start,
            "wrapped %s with the current helper", wrapping->name);
    return true;
}

static bool judge_existing(Wrapping *wrapping, Existing existing, Str arguments) {
    OpRun *run = wrapping->run;
    bool is_current;
    AUTO_EXPRESSION wanted = {0};
    if (!helper_is_current(run, &wrapping->names, helper_of(run->arguments)->text, existing.helper,
                           &is_current) ||
        !expression_open(wrapped_value(wrapping, existing.helper, arguments), &wanted,
                         &run->detail)) {
        return false;
    }
    run->has_older_helper = !is_current;
    Expression old = {.document = run->document, .node = existing.value};
    if (is_current ? !expression_equal(old, wanted) : !has_all_arguments(wanted, old)) {
        return REFUSE(run, existing.value->start, "start from the unpatched file",
                      "it is wrapped with other settings, and no receipt shows that those are ours "
                      "to replace");
    }
    if (!is_current) {
        return renew(wrapping, existing, arguments);
    }
    op_site(run, STATUS_ALREADY, statement_get(run->document, wrapping->function.statement)->start,
            "%s is wrapped", wrapping->name);
    return true;
}

static bool insert(Wrapping *wrapping, Str arguments) {
    OpRun *run = wrapping->run;
    Document *document = run->document;
    bool at_end = wrapping->until == document->outline.statements.count;
    size_t offset = document->text.len;
    Buffer code = {.arena = run->arena};
    if (!at_end) {
        offset = line_start(document->text, statement_get(document, wrapping->until)->start);
    } else if (text_ends_open(document->text)) {
        buffer_add_char(&code, '\n');
    }
    if (!write_code(wrapping, wrapping->until, arguments, &code)) {
        return false;
    }
    op_insert(run, offset,
              text_reflow(run->arena, buffer_str(&code), text_line_ending(document->text)).data);
    if (!at_end) {
        op_note(run, "the lines from `if __name__ == \"__main__\"` on have moved down");
    }
    op_site(run, STATUS_APPLIED, statement_get(document, wrapping->function.statement)->start,
            "wrapped %s", wrapping->name);
    return true;
}

static bool try_wrapping(Wrapping *wrapping, StatementId def) {
    OpRun *run = wrapping->run;
    Buffer arguments = {.arena = run->arena};
    Existing existing;
    if (!find_place(wrapping, def) ||
        !function_describe(&wrapping->names, def, &wrapping->function, &run->detail) ||
        !write_arguments(wrapping, &arguments) || !find_existing(wrapping, &existing)) {
        return false;
    }
    if (existing.value) {
        return judge_existing(wrapping, existing, buffer_str(&arguments));
    }
    return require_reachable(wrapping) && insert(wrapping, buffer_str(&arguments));
}

static bool wrap(OpRun *run, StatementId def) {
    Wrapping wrapping = {.run = run,
                         .names = names_open(run->document, (Strings){0}),
                         .name = definition_path(run->document, def)};
    wrapping.graph = callgraph_open(&wrapping.names);
    if (try_wrapping(&wrapping, def)) {
        return true;
    }
    error_prefix(&run->detail, "cannot wrap %s: ", wrapping.name);
    return op_refuse_at(run, statement_get(run->document, def)->start);
}

static const char *nearest_def(OpRun *run, const char *name) {
    Document *document = run->document;
    Strings paths = {0};
    for (StatementId id = 1; id < document->outline.statements.count; id++) {
        if (statement_get(document, id)->kind == STATEMENT_DEF) {
            VEC_PUSH(run->arena, paths, definition_path(document, id));
        }
    }
    return strings_nearest(paths, name);
}

/** `near` is a def whose path only ends with the name; else MODULE. */
static bool report_missing(OpRun *run, const char *name, StatementId near) {
    error_set(&run->detail, "name a function of this file, or Class.method", "found no def of %s",
              name);
    const char *nearest;
    if (near) {
        nearest = definition_path(run->document, near);
    } else {
        nearest = nearest_def(run, name);
    }
    if (nearest) {
        error_help(&run->detail, "did you mean %s?", nearest);
    }
    return true;
}

static bool wrap_function(OpRun *run) {
    const char *name = value_text(run->arguments, "function");
    StatementId near = MODULE;
    StatementIds defs = function_find(run->document, name);
    VEC_EACH (def, defs) {
        if (statement_is_in(run->document, *def, run->within)) {
            if (run->within || same(definition_path(run->document, *def), name)) {
                return wrap(run, *def);
            }
            if (!near) {
                near = *def;
            }
        }
    }
    if (near && statement_outer_function(run->document, near)) {
        return wrap(run, near); // Which refuses, and says that the function is nested.
    }
    return report_missing(run, name, near);
}

const Operation WRAP_FUNCTION = {
    .name = "wrap-function",
    .help = "A function or method is wrapped by a Python helper.",
    .fields = FIELDS,
    .check = check,
    .run = wrap_function,
};
