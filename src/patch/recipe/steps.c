#include "patch/recipe/steps.h"

#include "patch/recipe/template.h"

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
