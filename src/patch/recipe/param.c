/*
 * Checks a parameter's value against its type, and gives it two spellings: a normal one for
 * receipts, and a Python expression for the patched code.
 *
 *     type     given          text           python
 *     bool     yes            true           True
 *     ranks    2,0,1          0-2            (0, 1, 2)
 *     label    step {n:03}    step {n:03}    "step {:03}".format(n)
 *
 * Two types need real work, and come first: labels, and expressions whose results are restricted.
 */
#include "patch/recipe/param.h"

#include "base/builtin.h"
#include "base/ranks.h"
#include "patch/python/expression.h"
#include "patch/python/lexer.h"
#include "patch/python/words.h"

#include <assert.h>

// Turns a label into a pattern for str.format and the expressions that go into it. The label is
// read once from left to right, by the rules of an f-string: `{EXPRESSION=!r:SPEC}`, where all
// after the expression is optional. A spec may have fields of its own, but only one level deep.

#define BRACE_HELP "write {expression} for a field, and {{ or }} for a brace"

/** The length of the expression that starts `field`: up to its `}`, `!r` or `:spec`. */
static size_t expression_length(Str field) {
    int depth = 0;
    char quote = '\0';
    for (size_t at = 0; at < field.len; at++) {
        char byte = field.data[at];
        if (quote) {
            if (byte == '\\') {
                at++;
            } else if (byte == quote) {
                quote = '\0';
            }
        } else if (byte == '"' || byte == '\'') {
            quote = byte;
        } else if (depth == 0 && strchr("}:!", byte) && !str_starts(str_from(field, at), "!=")) {
            return at;
        } else {
            depth += bracket_step(byte);
        }
    }
    return field.len;
}

/** Moves the `x=` of `{x=}` into the pattern as text. */
static bool take_equals(Str source, Str *code, Buffer *pattern) {
    if (!str_ends(*code, "=")) {
        return false;
    }
    code->len--;
    for (size_t i = 0; i < source.len; i++) {
        buffer_add_char(pattern, source.data[i]);
        if (source.data[i] == '{' || source.data[i] == '}') {
            buffer_add_char(pattern, source.data[i]);
        }
    }
    return true;
}

/** Takes `!r`, `!s` or `!a`, and returns it; "" if none is there. */
static const char *take_conversion(Str *rest) {
    static const char *const CONVERSIONS[] = {"!r", "!s", "!a"};
    for (size_t i = 0; i < COUNT_OF(CONVERSIONS); i++) {
        if (str_take(rest, CONVERSIONS[i])) {
            return CONVERSIONS[i];
        }
    }
    return "";
}

/** Takes a field, from after its `{`. As in Python, only an outer one may have fields in it. */
static bool take_field(Str *rest, bool outer, Buffer *pattern, Strings *fields, Error *error) {
    Str source = {.data = rest->data, .len = expression_length(*rest)};
    Str code = str_trim(source);
    *rest = str_from(*rest, source.len);
    bool shows_source = take_equals(source, &code, pattern);
    VEC_PUSH(pattern->arena, *fields, str_copy(pattern->arena, str_trim(code)));
    if (!expression_check(*VEC_LAST(*fields), error)) {
        return false;
    }
    const char *conversion = take_conversion(rest);
    bool has_spec = str_take(rest, ":");
    if (shows_source && !conversion[0] && !has_spec) {
        conversion = "!r"; // As Python does for {x=}.
    }
    buffer_format(pattern, "{%s%s", conversion, has_spec ? ":" : "");
    while (has_spec && rest->len && rest->data[0] != '}' && (outer || rest->data[0] != '{')) {
        if (!str_take(rest, "{")) {
            buffer_add_char(pattern, rest->data[0]);
            *rest = str_from(*rest, 1);
        } else if (!take_field(rest, false, pattern, fields, error)) {
            return false;
        }
    }
    buffer_add_char(pattern, '}');
    if (!str_take(rest, "}")) {
        return FAIL(error, BRACE_HELP, "the field {%.*s is not closed, or has a bad format",
                    STR_ARG(source));
    }
    return true;
}

/**
 * Writes the label as `"text {}".format(field)`. Unlike an f-string, that takes any quotes in its
 * fields on any version of Python.
 */
static bool label_to_python(Arena *arena, Str label, const char **python, Error *error) {
    Buffer pattern = {.arena = arena};
    Buffer plain = {.arena = arena}; // The text itself, which serves if it has no fields.
    Strings fields = {0};
    while (label.len) {
        char byte = label.data[0];
        if (str_take(&label, "{{") || str_take(&label, "}}")) {
            buffer_format(&pattern, "%c%c", byte, byte);
        } else if (byte == '}') {
            return FAIL(error, BRACE_HELP, "a single '}'");
        } else if (!str_take(&label, "{")) {
            buffer_add_char(&pattern, byte);
            label = str_from(label, 1);
        } else if (!take_field(&label, true, &pattern, &fields, error)) {
            return false;
        }
        buffer_add_char(&plain, byte);
    }
    if (fields.count) {
        *python = format(arena, "%s.format(%s)", python_string(arena, buffer_str(&pattern)),
                         strings_join(arena, fields, ", "));
    } else {
        *python = python_string(arena, buffer_str(&plain));
    }
    return true;
}

// An `expr` parameter with `gives: [prefill, decode]` may give only those strings or None. So
// `"prefill" if new else "decod"` is rejected, and `self.stage`, unknown until it runs, passes.

typedef struct {
    Document *document;
    Strings allowed;
} Check;

static const Node *find_disallowed(const Check *check, const Node *node);

/** Looks at what can be taken from a dictionary, list or tuple that is written out. */
static const Node *find_disallowed_item(const Check *check, const Node *table) {
    table = node_ungroup(table);
    if (table->kind != NODE_DICTIONARY && table->kind != NODE_LIST && table->kind != NODE_TUPLE) {
        return NULL;
    }
    NODE_EACH_CHILD (item, table) {
        const Node *value = item->kind == NODE_PAIR ? item->child->next : item;
        const Node *wrong = find_disallowed(check, value);
        if (wrong) {
            return wrong;
        }
    }
    return NULL;
}

/** Looks at `{...}.get(key, default)`. */
static const Node *find_disallowed_in_get(const Check *check, const Node *call) {
    const Node *callee = node_part(call, ROLE_FUNCTION);
    if (callee->kind != NODE_ATTRIBUTE || node_ungroup(callee->child)->kind != NODE_DICTIONARY ||
        !str_is(node_last_name(check->document, callee), "get")) {
        return NULL;
    }
    const Node *key = node_part(call, ROLE_ARGUMENTS)->child;
    const Node *fallback = key ? key->next : NULL;
    const Node *wrong = find_disallowed_item(check, callee->child);
    return wrong || !fallback ? wrong : find_disallowed(check, fallback);
}

/** Looks at `a` and `b` in `a if test else b`, `a or b` and `a and b`. */
static const Node *find_disallowed_branch(const Check *check, const Node *node) {
    const Node *first = node->child, *second = first->next;
    const Node *last = node->kind == NODE_CONDITIONAL ? second->next : second;
    // The left of `and` is its value only if it is false, which an `or` usually replaces.
    bool is_and = node->kind == NODE_BOOLEAN && node_is_and(check->document, node);
    const Node *wrong = is_and ? NULL : find_disallowed(check, first);
    return wrong ? wrong : find_disallowed(check, last);
}

/** A part of `node` that can be its value and is not allowed; NULL if there is none. */
static const Node *find_disallowed(const Check *check, const Node *node) {
    node = node_ungroup(node);
    Str value;
    switch (node->kind) {
    case NODE_CONDITIONAL:
    case NODE_BOOLEAN:
        return find_disallowed_branch(check, node);
    case NODE_SUBSCRIPT:
        return find_disallowed_item(check, node->child);
    case NODE_CALL:
        return find_disallowed_in_get(check, node);
    case NODE_STRING:
        if (!node_string_value(check->document, node, &value)) {
            return NULL;
        }
        return strings_contain(check->allowed, value) ? NULL : node;
    case NODE_NONE:
    case NODE_CONCATENATED_STRING:
        return NULL;
    case NODE_COMPARISON:
    case NODE_NOT:
    case NODE_LAMBDA:
        return node;
    default:
        return node_is_literal(node) ? node : NULL;
    }
}

/**
 * Fails if the text of the expression shows that it can give something other than None or one of
 * the `allowed` strings. What is known only at run time passes.
 */
static bool check_gives(const char *text, Strings allowed, Error *error) {
    AUTO_EXPRESSION expression = {0};
    if (!expression_open(text, &expression, error)) {
        return false;
    }
    Check check = {.document = expression.document, .allowed = allowed};
    const Node *wrong = find_disallowed(&check, expression.node);
    if (!wrong) {
        return true;
    }
    error_set(error, "", "it can give %s, which is not allowed",
              node_summary(check.document, wrong));
    error_help(error, "make it give \"%s\" or None",
               strings_join(&check.document->arena, allowed, "\", \""));
    return false;
}

static const char *const TYPE_NAMES[] = {
    [PARAM_INT] = "int",     [PARAM_BOOL] = "bool",   [PARAM_RANKS] = "ranks",
    [PARAM_NAME] = "name",   [PARAM_NAMES] = "names", [PARAM_STRING] = "string",
    [PARAM_LABEL] = "label", [PARAM_EXPR] = "expr",
};

bool is_plain_name(const char *name) {
    return name[0] && strspn(name, PLAIN_NAME_BYTES) == strlen(name);
}

static bool set_int(Arena *arena, Param *param, const char *text, Error *error) {
    const char *least = value_text(param->definition, "min");
    int64_t number, minimum;
    if (!str_to_int(str_trim(str(text)), &number)) {
        return FAIL(error, "write a whole number", "'%s' is not an int", text);
    }
    if (least && str_to_int(str(least), &minimum) && number < minimum) {
        return FAIL(error, "use a larger number", "%s is less than %s", text, least);
    }
    param->text = param->python = format(arena, "%lld", (long long)number);
    return true;
}

static bool set_names(Arena *arena, Param *param, const char *text, Error *error) {
    Strings names = {0};
    Str rest = str(text);
    do {
        Str name = str_trim(str_cut(&rest, param->type == PARAM_NAMES ? ',' : '\0'));
        if (!is_dotted_name(name)) {
            return FAIL(error, "write a name such as Engine.step", "'%.*s' is not a Python name",
                        STR_ARG(name));
        }
        VEC_PUSH(arena, names, str_copy(arena, name));
    } while (rest.len);
    param->text = param->python = strings_join(arena, names, ",");
    if (param->type == PARAM_NAMES) {
        param->python = format(arena, "[%s]", strings_join(arena, names, ", "));
    }
    return true;
}

static bool set_expr(Arena *arena, Param *param, const char *text, Error *error) {
    Strings allowed = value_strings(arena, param->definition, "gives");
    param->text = param->python = str_copy(arena, str_trim(str(text)));
    return allowed.count ? check_gives(text, allowed, error) : expression_check(text, error);
}

static bool set_typed(Arena *arena, Param *param, const char *text, Error *error) {
    bool truth;
    Ranks ranks;
    param->text = text;
    switch (param->type) {
    case PARAM_INT:
        return set_int(arena, param, text, error);
    case PARAM_BOOL:
        if (!parse_bool(text, &truth)) {
            return FAIL(error, "write true or false", "'%s' is not a bool", text);
        }
        param->text = truth ? "true" : "false";
        param->python = truth ? "True" : "False";
        return true;
    case PARAM_RANKS:
        if (!ranks_parse(arena, text, &ranks, error)) {
            return false;
        }
        param->text = ranks_format(arena, ranks);
        param->python = ranks_to_python(arena, ranks);
        return true;
    case PARAM_NAME:
    case PARAM_NAMES:
        return set_names(arena, param, text, error);
    case PARAM_STRING:
        param->python = python_string(arena, str(text));
        return true;
    case PARAM_LABEL:
        return label_to_python(arena, str(text), &param->python, error);
    default:
        return set_expr(arena, param, text, error);
    }
}

bool param_set(Arena *arena, Param *param, const char *text, Error *error) {
    Strings choices = value_strings(arena, param->definition, "choices");
    if (set_typed(arena, param, text, error)) {
        if (!choices.count || strings_contain(choices, str(param->text))) {
            return true;
        }
        error_set(error, "", "'%s' is not one of its choices", text);
        error_suggest(error, text, choices);
    }
    error_prefix(error, "parameter %s: ", param->name);
    return false;
}

/** The parameter that every recipe has without declaring it, and that no user can set. */
static const Param *predefined_profilers(Arena *arena) {
    Param *param = NEW(arena, Param);
    *param = (Param){.name = "profilers", .type = PARAM_NAMES};
    // The list is compiled in, so it cannot be wrong in a build that passes its tests.
    set_names(arena, param, strings_join(arena, builtin_profilers(arena), ","), IGNORE_ERROR);
    assert(param->text);
    return param;
}

static bool read_type(Arena *arena, Param *param, Error *error) {
    const Value *type = value_get(param->definition, "type");
    Strings known = {0};
    for (size_t i = 0; i < COUNT_OF(TYPE_NAMES); i++) {
        if (same(type->text, TYPE_NAMES[i])) {
            param->type = (ParamType)i;
            return true;
        }
        VEC_PUSH(arena, known, TYPE_NAMES[i]);
    }
    error_set(error, "", "unknown type '%s'", type->text);
    error_at_value(error, type);
    error_suggest(error, type->text, known);
    return false;
}

static bool read_default(Arena *arena, Param *param, const Value *fallback, Error *error) {
    Strings parts = value_strings(arena, param->definition, "default");
    if (parts.count == 1 && !parts.items[0]) {
        return true; // `default: null` leaves it unset.
    }
    bool takes_list = param->type == PARAM_NAMES || param->type == PARAM_RANKS;
    bool has_null = false;
    VEC_EACH (part, parts) {
        if (!*part) {
            has_null = true;
        }
    }
    if (has_null || (parts.count != 1 && !takes_list)) {
        return FAIL_VALUE(error, fallback, "if this is Python, put it in quotes",
                          "the default of %s must be one value", param->name);
    }
    VEC_EACH (part, parts) {
        if (param->type == PARAM_NAMES && same(*part, "${profilers}")) {
            *part = predefined_profilers(arena)->text;
        }
    }
    if (!param_set(arena, param, strings_join(arena, parts, ","), error)) {
        error_at_value(error, fallback);
        return false;
    }
    return true;
}

bool param_define(Arena *arena, const Value *definition, Param *param, Error *error) {
    const Value *fallback = value_get(definition, "default");
    const Value *least = value_get(definition, "min");
    *param = (Param){.name = definition->key, .definition = definition, .required = !fallback};
    if (!is_plain_name(param->name)) {
        return FAIL_VALUE(error, definition, "use letters, digits, - and _",
                          "'%s' cannot name a parameter", param->name);
    }
    if (!read_type(arena, param, error)) {
        return false;
    }
    if (least && (param->type != PARAM_INT || !str_to_int(str(least->text), &(int64_t){0}))) {
        return FAIL_VALUE(error, least, "take it out", "min must be a whole number, on an int");
    }
    const Value *gives = value_get(definition, "gives");
    if (gives && param->type != PARAM_EXPR) {
        return FAIL_VALUE(error, gives, "use choices", "gives is only for an expr");
    }
    return !fallback || read_default(arena, param, fallback, error);
}

static const char *example_for(Arena *arena, const Param *param) {
    Strings choices = value_strings(arena, param->definition, "choices");
    if (choices.count) {
        return choices.items[0];
    }
    const char *least = value_text(param->definition, "min");
    if (least) {
        return least;
    }
    return param->type == PARAM_NAME || param->type == PARAM_NAMES ? "x" : "1";
}

void param_set_example(Arena *arena, Param *param) {
    if (!param->text) {
        // Only a choice that is not of the type can fail. No edit is made with an example, and a
        // user who picks that choice gets the error from param_set.
        set_typed(arena, param, example_for(arena, param), IGNORE_ERROR);
    }
}

Param *params_find(Params params, Str name) {
    VEC_EACH (param, params) {
        if (str_is(name, param->name)) {
            return param;
        }
    }
    return NULL;
}

const Param *params_resolve(Arena *arena, Params params, Str name) {
    const Param *declared = params_find(params, name);
    if (!declared && str_is(name, "profilers")) {
        return predefined_profilers(arena);
    }
    return declared;
}

bool params_fail_unknown(Arena *arena, Params params, Str name, Error *error) {
    Strings known = {0};
    params_list_names(arena, params, &known);
    error_set(error, "declare it under params", "unknown parameter '%.*s'", STR_ARG(name));
    error_suggest(error, str_copy(arena, name), known);
    return false;
}

void params_list_names(Arena *arena, Params params, Strings *names) {
    VEC_EACH (param, params) {
        if (!strings_contain(*names, str(param->name))) {
            VEC_PUSH(arena, *names, param->name);
        }
    }
}
