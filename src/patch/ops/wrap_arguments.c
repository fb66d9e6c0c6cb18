// The arguments of a helper's `wrap`: the recipe's `args`, and a lambda for each of `per-call`.
#include "patch/ops/wrapping.h"

#include "base/text.h"
#include "patch/python/family.h"
#include "patch/python/words.h"

#define CALL_NUMBER "_call"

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
        if (!family_never_sets(&wrapping->graph, class, str(field), &never, &run->detail)) {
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

bool wrapping_write_arguments(Wrapping *wrapping, Buffer *out) {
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
