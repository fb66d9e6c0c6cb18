/** What the harnesses that patch share. */
#pragma once

#include "fuzz.h"
#include "patch/edit/patch.h"

/** The plan of one recipe. `settings` is `KEY=VALUE`s with spaces between. */
static inline Plan plan_of_recipe(Arena *arena, const Recipe *recipe, const char *settings) {
    Error error;
    Request request = {.recipe = recipe};
    for (Str rest = str(settings); rest.len;) {
        Str value = str_cut(&rest, ' ');
        Str key = str_cut(&value, '=');
        VEC_PUSH(arena, request.settings, (Setting){str_copy(arena, key), str_copy(arena, value)});
    }
    Plan plan = {0};
    REQUIRE(request.recipe &&
            plan_build(arena, (Requests){&request, 1}, (Settings){0}, &plan, &error));
    return plan;
}

/** The plan of a built-in recipe. */
static inline Plan plan_of(Arena *arena, const char *name, const char *settings) {
    return plan_of_recipe(arena, recipe_load(arena, name, IGNORE_ERROR), settings);
}

/** The plan of a recipe with one step, whose operation is given as YAML. */
static inline Plan plan_of_step(Arena *arena, const char *operation) {
    Str source = str(format(arena, "{format: 1, name: one, steps: [{id: a, %s}]}", operation));
    return plan_of_recipe(arena, recipe_parse(arena, "one.yaml", source, IGNORE_ERROR), "");
}

/** Patches `source`. A success must be final, and must revert to what the source reverts to. */
static inline void require_sound_patch(Arena *arena, Str source, Plan plan, PatchOptions options) {
    PatchResult first, second, reverted, original;
    if (!patch_apply(arena, source, plan, options, &first)) {
        REQUIRE(first.error.message[0] && first.error.help[0]);
        return;
    }
    if (first.changed) {
        REQUIRE(patch_apply(arena, first.text, plan, options, &second) && !second.changed);
        REQUIRE(patch_revert(arena, first.text, &reverted));
        REQUIRE(str_equal(reverted.text,
                          patch_revert(arena, source, &original) ? original.text : source));
    }
}
