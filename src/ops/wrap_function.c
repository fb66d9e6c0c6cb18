// wrap-function: `Class.method = helper(Class.method, ...)` runs once the module has defined it.
#include "ops/helper.h"

#include "base/text.h"
#include "python/function.h"
#include "python/import_time.h"
#include "python/words.h"

#define CALL_NUMBER "_call"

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

typedef struct {
    OpRun *run;
    Names names;
    const char *name;
    Function function;
    StatementId until; ///< The wrapping goes before this statement, which may be past the last.
} Wrapping;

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

/** Whether the expression names no more than the module has, and the names in `given`. */
static bool check_names(Wrapping *wrapping, const char *text, Strings given) {
    Error *error = &wrapping->run->detail;
    // Only a lambda's body is read later, when the module has run to its end.
    StatementId place = given.count ? (StatementId)wrapping->run->document->outline.statements.count
                                    : wrapping->until;
    AUTO_EXPRESSION expression = {0};
    return expression_open(text, &expression, error) &&
           names_require_defined(&wrapping->names, place, expression, given, error);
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

static const char *wrapped_value(const Wrapping *wrapping, Str helper, Str arguments) {
    static const char *const FORMS[] = {
        [FUNCTION_PLAIN] = "%.*s(%.*s)",
        [FUNCTION_STATIC] = "staticmethod(%.*s(%.*s))",
        [FUNCTION_CLASS] = "classmethod(%.*s(%.*s))",
    };
    return format(wrapping->run->arena, FORMS[wrapping->function.kind], STR_ARG(helper),
                  STR_ARG(arguments));
}

/** A statement by which this recipe wraps the function already. */
typedef struct {
    const Node *value; ///< NULL if there is none.
    Str helper;
} Earlier;

static bool find_earlier(Wrapping *wrapping, Earlier *earlier) {
    Document *document = wrapping->run->document;
    *earlier = (Earlier){0};
    for (StatementId id = 1; id < document->outline.statements.count;
         id = statement_get(document, id)->after) {
        if (!str_contains(statement_code(document, id), HELPER_PREFIX)) {
            continue;
        }
        Bindings bindings = {0};
        if (!bindings_of(document, id, &bindings, &wrapping->run->detail)) {
            return false;
        }
        VEC_EACH (binding, bindings) {
            Str helper = function_wrapper(document, binding, HELPER_PREFIX);
            if (helper_is_of(wrapping->run, helper) &&
                same(node_dotted(document, binding->target), wrapping->function.reference)) {
                *earlier = (Earlier){.value = binding->value, .helper = helper};
                return true;
            }
        }
    }
    return true;
}

static bool judge_earlier(Wrapping *wrapping, const Node *value, Str helper, Str arguments) {
    OpRun *run = wrapping->run;
    AUTO_EXPRESSION wanted = {0};
    if (!expression_open(wrapped_value(wrapping, helper, arguments), &wanted, &run->detail)) {
        return false;
    }
    if (!expression_equal((Expression){.document = run->document, .node = value}, wanted)) {
        return REFUSE(run, value->start, "start from the unpatched file",
                      "it is wrapped with other settings, and no receipt shows that those are ours "
                      "to replace");
    }
    op_site(run, STATUS_ALREADY, statement_get(run->document, wrapping->function.statement)->start,
            "%s is wrapped", wrapping->name);
    return true;
}

static bool insert(Wrapping *wrapping, Str arguments) {
    OpRun *run = wrapping->run;
    Document *document = run->document;
    const Node *use = NULL;
    if (!import_time_use(&wrapping->names, wrapping->function.statement, wrapping->until,
                         HELPER_PREFIX, &use, &run->detail)) {
        return false;
    }
    if (use) {
        return REFUSE(run, use->start, "choose a function that it calls",
                      "code that runs at import uses it here, and would keep the unwrapped one");
    }
    bool at_end = wrapping->until == document->outline.statements.count;
    size_t offset = document->text.len;
    Buffer code = {.arena = run->arena};
    if (!at_end) {
        offset = line_start(document->text, statement_get(document, wrapping->until)->start);
    } else if (text_ends_open(document->text)) {
        buffer_add_char(&code, '\n');
    }
    const char *helper = helper_provide(run, &wrapping->names, helper_of(run->arguments)->text,
                                        wrapping->until, &code);
    if (!helper) {
        return false;
    }
    buffer_format(&code, "%s = %s\n", wrapping->function.reference,
                  wrapped_value(wrapping, str(helper), arguments));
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
        !write_arguments(wrapping, &arguments) || !find_earlier(wrapping, &earlier)) {
        return false;
    }
    if (earlier.value) {
        return judge_earlier(wrapping, earlier.value, earlier.helper, buffer_str(&arguments));
    }
    return insert(wrapping, buffer_str(&arguments));
}

static bool wrap(OpRun *run, StatementId def) {
    Wrapping wrapping = {.run = run,
                         .names = names_open(run->document, (Strings){0}),
                         .name = definition_path(run->document, def)};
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
