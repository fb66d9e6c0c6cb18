/*
 * Makes a recipe's steps ready to run, by filling `${parameter}` into their fields so that no value
 * can break out of its place. With the `expr` parameter `on` set to `a or b`:
 *
 *     ready and ${on}     gives  ready and (a or b)
 *     log("${on}")        is an error, since it is inside a string
 *
 * A text is filled in one pass: find the placeholders, check that those in Python code stand where
 * a value can, put each value in, and check the result against the field's type. What has been put
 * in is never searched again, so a value that itself has `${` stays as it is.
 */
#include "patch/recipe/steps.h"

#include "base/ranks.h"
#include "patch/python/expression.h"
#include "patch/python/words.h"

#include <assert.h>

enum { LARGEST_FILLED = 1 << 20 };

typedef struct {
    Span span;
    const Param *param; ///< NULL for `$${`, which stands for `${`.
} Placeholder;

typedef VEC(Placeholder) Placeholders;

static bool find_placeholders(Arena *arena, Str text, Params params, Placeholders *found,
                              Error *error) {
    for (size_t at = 0; (at = str_find(text, at, str("${"))) != NOT_FOUND; at += 2) {
        if (at > 0 && text.data[at - 1] == '$') {
            VEC_PUSH(arena, *found, (Placeholder){.span = {at - 1, at}});
            continue;
        }
        Str name = {text.data + at + 2, strspn(text.data + at + 2, PLAIN_NAME_BYTES)};
        if (name.data[name.len] != '}') {
            return FAIL(error, "write ${name}, or $${ for the characters themselves",
                        "this ${ is not closed");
        }
        const Param *param = params_resolve(arena, params, name);
        if (!param) {
            return params_fail_unknown(arena, params, name, error);
        }
        VEC_PUSH(arena, *found,
                 (Placeholder){.span = {at, at + name.len + strlen("${}")}, .param = param});
    }
    return true;
}

/** Inside a string or a comment, or after a prefix such as `f`, a value's quotes mean otherwise. */
static bool check_python_places(Arena *arena, Str text, Placeholders placeholders, Error *error) {
    // Make each placeholder a name of underscores, and see whether the lexer leaves it one.
    char *probe = str_copy(arena, text);
    VEC_EACH (placeholder, placeholders) {
        Span span = placeholder->span;
        memset(probe + span.start, '_', span.end - span.start + (placeholder->param ? 0 : 1));
    }
    Str masked;
    if (!outline_fragment(arena, str(probe), &masked, error)) {
        return false;
    }
    VEC_EACH (placeholder, placeholders) {
        const Param *param = placeholder->param;
        const char *code = masked.data;
        Span span = placeholder->span;
        if (!param || param->type == PARAM_NAME || param->type == PARAM_INT) {
            continue;
        }
        if (code[span.start] != '_' || word_leading(str(code + span.start - 1)).len ||
            word_leading(str(code + span.end)).len) {
            return FAIL(error, "let it stand alone; a string parameter brings its own quotes",
                        "${%s} is inside a string, a comment or a name", param->name);
        }
    }
    return true;
}

static bool check_filled(Arena *arena, FieldType type, const char *text, Error *error) {
    switch (type) {
    case FIELD_BOOL:
        if (!parse_bool(text, &(bool){0})) {
            return FAIL(error, "write true or false", "'%s' is not a bool", text);
        }
        return true;
    case FIELD_NAME:
        if (!is_dotted_name(str(text))) {
            return FAIL(error, "write a name such as Engine.step", "'%s' is not a Python name",
                        text);
        }
        return true;
    case FIELD_RANKS:
        return ranks_parse(arena, text, &(Ranks){0}, error);
    case FIELD_EXPR:
        return expression_check(text, error);
    default:
        return true;
    }
}

static bool add_value(Buffer *out, FieldType type, const Param *param, Str after, Error *error) {
    if (type == FIELD_QUERY && param->type != PARAM_NAME && param->type != PARAM_INT) {
        return FAIL(error, "make it a name or an int", "${%s} cannot stand in a query",
                    param->name);
    }
    if (type == FIELD_EXPR || type == FIELD_CODE) {
        const char *python = param->python ? param->python : "None";
        bool bracket = param->type != PARAM_NAME &&
                       expression_needs_brackets(str(python), buffer_str(out), after);
        buffer_format(out, bracket ? "(%s)" : "%s", python);
    } else {
        buffer_add(out, str(param->text ? param->text : ""));
    }
    return true;
}

static bool fill(Arena *arena, Str text, FieldType type, Params params, const char **filled,
                 Error *error) {
    bool python = type == FIELD_EXPR || type == FIELD_CODE;
    Placeholders placeholders = {0};
    if (!find_placeholders(arena, text, params, &placeholders, error)) {
        return false;
    }
    if (python && placeholders.count && !check_python_places(arena, text, placeholders, error)) {
        return false;
    }
    Buffer out = {.arena = arena};
    size_t copied = 0;
    VEC_EACH (placeholder, placeholders) {
        buffer_add(&out, str_slice(text, (Span){copied, placeholder->span.start}));
        copied = placeholder->span.end;
        if (placeholder->param &&
            !add_value(&out, type, placeholder->param, str_from(text, copied), error)) {
            return false;
        }
        if (out.len > LARGEST_FILLED) {
            return FAIL(error, "use shorter values", "the text grows past 1 MiB");
        }
    }
    buffer_add(&out, str_from(text, copied));
    *filled = buffer_str(&out).data;
    return true;
}

bool template_fill_text(Arena *arena, const Value *value, FieldType type, Params params,
                        const char **text, Error *error) {
    *text = value->text;
    if (!field_takes_params(type)) {
        return true;
    }
    assert(*text); // shape_check has rejected a null.
    *text = type == FIELD_TEXT ? *text : str_copy(arena, str_trim(str(*text)));
    bool filled = !strchr(*text, '$') || fill(arena, str(*text), type, params, text, error);
    if (!filled || !check_filled(arena, type, *text, error)) {
        error_at_value(error, value);
        return false;
    }
    return true;
}

/** The parameter, if the value is `${parameter}` and no more. */
static const Param *sole_param(Arena *arena, const Value *value, const Field *field,
                               Params params) {
    if (!value->text || !field_takes_params(field->type)) {
        return NULL;
    }
    Str name = str(value->text);
    if (!str_take(&name, "${") || !str_ends(name, "}")) {
        return NULL;
    }
    name.len--;
    return params_resolve(arena, params, name);
}

static bool template_fill(Arena *arena, const Value *map, const Field *fields, Params params,
                          Value *copy, Error *error);

/** Appends the filled-in `item` to `parent`: not at all, once, or once for each of its names. */
static bool fill_item(Arena *arena, const Value *item, const Field *field, Params params,
                      Value *parent, Error *error) {
    const Param *param = sole_param(arena, item, field, params);
    Value copy = *item;
    if (param && !param->text) {
        if (field->flags & FIELD_REQUIRED) {
            return FAIL_VALUE(error, item, "give it with --set", "%s needs a value for ${%s}",
                              field->key, param->name);
        }
        return true;
    }
    if (param && param->type == PARAM_NAMES && field->type == FIELD_NAME &&
        parent->kind == VALUE_LIST) {
        for (Str rest = str(param->text); rest.len;) {
            copy.text = str_copy(arena, str_cut(&rest, ','));
            VEC_PUSH(arena, parent->items, copy);
        }
        return true;
    }
    if (field->type == FIELD_MAP) {
        if (!template_fill(arena, item, field->fields, params, &copy, error)) {
            return false;
        }
    } else if (!template_fill_text(arena, item, field->type, params, &copy.text, error)) {
        return false;
    }
    VEC_PUSH(arena, parent->items, copy);
    return true;
}

static Value emptied(const Value *value) {
    return (Value){
        .kind = value->kind, .key = value->key, .line = value->line, .column = value->column};
}

/** Fills in a copy of a checked mapping, leaving out entries that are just an unset parameter. */
static bool template_fill(Arena *arena, const Value *map, const Field *fields, Params params,
                          Value *copy, Error *error) {
    *copy = emptied(map);
    VEC_EACH (entry, map->items) {
        const Field *field = field_find(fields, entry->key);
        assert(field); // shape_check has rejected unknown keys.
        if (!(field->flags & (FIELD_LIST | FIELD_TABLE))) {
            if (!fill_item(arena, entry, field, params, copy, error)) {
                return false;
            }
            continue;
        }
        Value group = emptied(entry);
        VEC_EACH (item, entry->items) {
            if (!fill_item(arena, item, field, params, &group, error)) {
                return false;
            }
        }
        VEC_PUSH(arena, copy->items, group);
    }
    return true;
}

/** Adds the one operation in `holder`, which is a step or an item of its `first-of`. */
static bool add_alternative(Arena *arena, const Value *holder, const char *within, Step *step,
                            Error *error) {
    Strings names = {0};
    size_t found = 0;
    Alternative alternative = {.within = value_text(holder, "in")};
    for (const Operation *const *operation = OPERATIONS; *operation; operation++) {
        const Value *arguments = value_get(holder, (*operation)->name);
        VEC_PUSH(arena, names, (*operation)->name);
        if (arguments) {
            alternative.operation = *operation;
            alternative.arguments = arguments;
            found++;
        }
    }
    if (found != 1 || value_get(holder, "first-of")) {
        const char *help =
            format(arena, "give first-of or one of %s", strings_join(arena, names, ", "));
        return FAIL_VALUE(error, holder, help, "step %s needs exactly one operation", step->id);
    }
    if (!alternative.within) {
        alternative.within = within;
    }
    VEC_PUSH(arena, step->alternatives, alternative);
    return !alternative.operation->check ||
           alternative.operation->check(alternative.arguments, error);
}

static bool has_operation(const Value *holder) {
    for (const Operation *const *operation = OPERATIONS; *operation; operation++) {
        if (value_get(holder, (*operation)->name)) {
            return true;
        }
    }
    return false;
}

static bool build_step(Arena *arena, const Value *source, Step *step, Error *error) {
    *step = (Step){
        .id = value_text(source, "id"),
        .optional = value_is_true(source, "optional"),
        .enabled = !value_get(source, "when") || value_is_true(source, "when"),
        .hints = value_items(source, "if-missing"),
    };
    Values choices = value_items(source, "first-of");
    if (!choices.count || has_operation(source)) {
        return add_alternative(arena, source, NULL, step, error);
    }
    VEC_EACH (choice, choices) {
        if (!add_alternative(arena, choice, value_text(source, "in"), step, error)) {
            return false;
        }
    }
    return true;
}

bool steps_build(Arena *arena, Values sources, const Field *fields, Params params, Steps *steps,
                 Error *error) {
    VEC_EACH (source, sources) {
        Value filled;
        Step step;
        if (!template_fill(arena, source, fields, params, &filled, error) ||
            !build_step(arena, &filled, &step, error)) {
            return false;
        }
        VEC_PUSH(arena, *steps, step);
    }
    return true;
}
