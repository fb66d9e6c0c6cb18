// wrap-function: `Class.method = helper(Class.method, ...)` runs once the module has defined it.
#include "patch/ops/helper.h"

#include "base/text.h"
#include "patch/ops/wrapping.h"
#include "patch/python/words.h"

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

/** Whether `test` is `__name__ == "__main__"` in some spelling, alone or in `and` and `or`. */
static bool tests_for_main(const Document *document, const Node *test) {
    test = node_ungroup(test);
    if (test->kind == NODE_BOOLEAN) {
        return tests_for_main(document, test->child) || tests_for_main(document, test->child->next);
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
} Earlier;

static bool find_earlier(Wrapping *wrapping, Earlier *earlier) {
    Document *document = wrapping->run->document;
    *earlier = (Earlier){0};
    for (StatementId id = 1; id < document->outline.statements.count;) {
        const Statement *statement = statement_get(document, id);
        Bindings bindings = {0};
        if (str_contains(statement_code(document, id), HELPER_PREFIX) &&
            !bindings_of(document, id, &bindings, &wrapping->run->detail)) {
            return false;
        }
        VEC_EACH (binding, bindings) {
            Str helper = function_wrapper(document, binding, HELPER_PREFIX);
            if (helper_is_of(wrapping->run, helper) &&
                same(node_dotted(document, binding->target), wrapping->function.reference)) {
                *earlier = (Earlier){.value = binding->value,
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

/** The lines of an earlier wrapping; false if other code shares them. */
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
static bool renew(Wrapping *wrapping, Earlier earlier, Str arguments) {
    OpRun *run = wrapping->run;
    Document *document = run->document;
    Span lines;
    if (!find_own_lines(document, earlier.statement, &lines)) {
        return REFUSE(run, earlier.value->start, "start from the unpatched file",
                      "it is wrapped by another version of the helper, amid other code");
    }
    Buffer code = {.arena = run->arena};
    if (!write_code(wrapping, earlier.statement, arguments, &code)) {
        return false;
    }
    edit_list_replace(run->arena, &run->edits, lines,
                      text_reflow(run->arena, buffer_str(&code), text_line_ending(document->text)));
    op_note(run,
            "%s now uses the current helper; the other version, %.*s, stays in the file, because "
            "no receipt shows that it is ours to remove",
            wrapping->name, STR_ARG(earlier.helper));
    op_site(run, STATUS_APPLIED, statement_get(document, wrapping->function.statement)->start,
            "wrapped %s with the current helper", wrapping->name);
    return true;
}

static bool judge_earlier(Wrapping *wrapping, Earlier earlier, Str arguments) {
    OpRun *run = wrapping->run;
    bool is_current;
    AUTO_EXPRESSION wanted = {0};
    if (!helper_is_current(run, &wrapping->names, helper_of(run->arguments)->text, earlier.helper,
                           &is_current) ||
        !expression_open(wrapped_value(wrapping, earlier.helper, arguments), &wanted,
                         &run->detail)) {
        return false;
    }
    run->has_older_helper = !is_current;
    Expression old = {.document = run->document, .node = earlier.value};
    if (is_current ? !expression_equal(old, wanted) : !has_all_arguments(wanted, old)) {
        return REFUSE(run, earlier.value->start, "start from the unpatched file",
                      "it is wrapped with other settings, and no receipt shows that those are ours "
                      "to replace");
    }
    if (!is_current) {
        return renew(wrapping, earlier, arguments);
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
    Earlier earlier;
    if (!find_place(wrapping, def) ||
        !function_describe(&wrapping->names, def, HELPER_PREFIX, &wrapping->function,
                           &run->detail) ||
        !wrapping_write_arguments(wrapping, &arguments) || !find_earlier(wrapping, &earlier)) {
        return false;
    }
    if (earlier.value) {
        return judge_earlier(wrapping, earlier, buffer_str(&arguments));
    }
    return wrapping_require_reach(wrapping) && insert(wrapping, buffer_str(&arguments));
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
