// Edits cannot simply be cut out: a later one may lean on them, as `, b=2` does on `a=1` in
// `f(a=1, b=2)`. So the later layers are made again, by their recipes where those are at hand.
#include "patch/redo.h"

#include "patch/diff.h"

static bool has_value(const Layer *layer, const Param *param) {
    VEC_EACH (setting, layer->settings) {
        if (same(setting->key, param->name)) {
            return param->text && same(setting->value, param->text);
        }
    }
    return !param->text;
}

bool layer_has_identity(const Layer *layer, const Job *job) {
    bool matches = same(layer->recipe, job->recipe->name);
    VEC_EACH (name, value_items(&job->recipe->root, "identity")) {
        matches = matches && has_value(layer, params_find(job->params, str(name->text)));
    }
    return matches;
}

bool layer_has_settings(const Layer *layer, const Job *job) {
    bool matches = true;
    VEC_EACH (param, job->params) {
        matches = matches && has_value(layer, param);
    }
    return matches;
}

/** Moves edits of `from` to the same lines of `to`. False if one of those lines has changed. */
static bool move_edits(Arena *arena, EditList edits, Str from, Str to, EditList *moved) {
    AUTO_ARENA scratch = {0};
    LineMatch match = diff_match(&scratch, from, to);
    size_t line = 0;
    VEC_EACH (edit, edits) {
        while (line + 1 < match.before.count &&
               match.before.items[line + 1].data <= from.data + edit->span.start) {
            line++;
        }
        size_t start = to.len;
        if (edit->span.start < from.len || !str_ends(from, "\n") || !str_ends(to, "\n")) {
            if (!match.before.count || match.partners[line] == NOT_FOUND) {
                return false;
            }
            start = (size_t)(match.after.items[match.partners[line]].data - to.data) +
                    (size_t)(from.data + edit->span.start - match.before.items[line].data);
        }
        Span span = {start, start + edit->span.end - edit->span.start};
        if (span.end > to.len || !str_equal(str_slice(to, span), str_slice(from, edit->span))) {
            return false;
        }
        edit_list_replace(arena, moved, span, edit->text);
    }
    return true;
}

/** Makes the layer's recorded edits, which were made on `base`, on the draft. */
static bool replay(Draft *draft, const Layer *layer, Str base, Error *error) {
    AUTO_ARENA scratch = {0};
    Layer copy = {layer->recipe, layer->builtin, layer->forced, layer->settings};
    for (size_t i = 0; i < layer->batches.count; i++) {
        EditList moved = {0};
        if (!move_edits(draft->arena, layer->batches.items[i], base, draft->document->text,
                        &moved)) {
            return FAIL(error, "", "its edits are on lines that change");
        }
        if (!draft_edit(draft, &copy, layer->steps.items[i], moved, error)) {
            return false;
        }
        base = edit_list_apply(&scratch, layer->batches.items[i], base);
    }
    VEC_PUSH(draft->arena, draft->layers, copy);
    return true;
}

static const Recipe *recipe_of(Arena *arena, const Layer *layer, Plan plan) {
    VEC_EACH (job, plan) {
        if (same(job->recipe->name, layer->recipe) && job->recipe->builtin == layer->builtin) {
            return job->recipe;
        }
    }
    return layer->builtin && !recipe_is_file(layer->recipe)
               ? recipe_load(arena, layer->recipe, IGNORE_ERROR)
               : NULL;
}

static bool run_again(Draft *draft, const Layer *layer, const Recipe *recipe, Error *error) {
    Job job;
    PatchResult result = {0};
    if (!job_build(draft->arena, recipe, layer->settings, &job, error)) {
        return false;
    }
    draft_run(draft, &job, layer->forced, &result);
    VEC_EACH (step, result.steps) {
        if (status_fails(step->status)) {
            *error = step->detail;
            return false;
        }
    }
    return true;
}

static bool keep_layer(Draft *draft, const Layer *layer, Str base, Plan plan, Error *error) {
    bool same_base = str_equal(base, draft->document->text);
    const Recipe *recipe = same_base ? NULL : recipe_of(draft->arena, layer, plan);
    if (recipe ? run_again(draft, layer, recipe, error) : replay(draft, layer, base, error)) {
        return true;
    }
    error_prefix(error, "cannot keep what the recipe %s did: ", layer->recipe);
    error_help(error, "%srevert the file and apply all recipes again",
               recipe ? "" : "give that recipe with --patch too, or ");
    return false;
}

bool redo_layers(const Draft *old, Str original, Plan plan, const Job *job, bool force,
                 Draft *fresh, PatchResult *result) {
    *fresh = (Draft){old->arena, document_open(original, &result->error)};
    AUTO_ARENA latest = {0};
    Str base = original;
    bool ok = fresh->document, replaced = false;
    for (size_t i = 0; ok && i < old->layers.count; i++) {
        const Layer *layer = &old->layers.items[i];
        if (!layer_has_identity(layer, job)) {
            ok = keep_layer(fresh, layer, base, plan, &result->error);
        } else if (!replaced) {
            ok = draft_run(fresh, job, force || layer->forced, result);
            replaced = true;
        }
        VEC_EACH (batch, layer->batches) {
            Arena next = {0};
            base = edit_list_apply(&next, *batch, base);
            arena_free(&latest);
            latest = next;
        }
    }
    return ok;
}
