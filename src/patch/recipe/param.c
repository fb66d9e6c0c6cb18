#include "patch/recipe/param.h"

#include "base/builtin.h"
#include "base/ranks.h"
#include "patch/python/expression.h"
#include "patch/python/words.h"
#include "patch/recipe/label.h"
#include "patch/recipe/results.h"

#include <assert.h>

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
    return allowed.count ? results_check(text, allowed, error) : expression_check(text, error);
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
