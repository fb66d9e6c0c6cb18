// Loads a recipe in stages: its YAML, its keys, the files that it carries, its parameters, the
// recipes that it uses, and its steps. Those recipes are loaded by recursion, which ends because
// one that is already being loaded is rejected as a cycle, and because their number is limited.
#include "patch/recipe/recipe.h"

#include "base/builtin.h"
#include "base/map.h"
#include "base/text.h"
#include "fs/file.h"
#include "fs/path.h"
#include "patch/python/expression.h"
#include "patch/python/words.h"
#include "patch/recipe/shape.h"
#include "patch/recipe/steps.h"
#include "patch/recipe/yaml_tree.h"

enum { MOST_LOADED = 256, MOST_PARAMS = 256 };

typedef struct {
    Arena *arena;
    Strings chain; ///< The recipes being loaded, outermost first.
    size_t loaded;
    Error *error;
} Loader;

static const Recipe *load(Loader *loader, const char *reference);

bool recipe_is_file(const char *reference) {
    return strpbrk(reference, "/.") || (!builtin_recipe(reference) && path_is_file(reference));
}

/** The offset of a line and a column as YAML counts them: from 1, in characters, after any BOM. */
static size_t offset_of(Str source, size_t line, size_t column) {
    size_t at = str_starts(source, UTF8_BOM) ? strlen(UTF8_BOM) : 0;
    for (size_t passed = 1; passed < line && at < source.len; passed++) {
        at = line_next(source, at);
    }
    for (size_t end = line_end(source, at); column > 1 && at < end; column--) {
        at += utf8_decode(str_from(source, at), &(uint32_t){0});
    }
    return at;
}

bool recipe_blame(const Recipe *recipe, Error *error) {
    if (error->file[0]) {
        return false;
    }
    if (error->line && !error->excerpt[0] && utf8_valid(recipe->source)) {
        error_locate(error, recipe->source, offset_of(recipe->source, error->line, error->column));
    }
    error_in_file(error, recipe->origin);
    return false;
}

static const char *beside(Arena *arena, const Recipe *recipe, const char *name) {
    bool relative = name[0] != '/' && strchr(recipe->origin, '/');
    return relative ? path_join(arena, path_folder(arena, recipe->origin), name) : name;
}

/** Makes an error about a whole other file one about the line that names that file. */
static bool blame_reference(const Value *reference, Error *error) {
    if (!error->line) {
        if (error->file[0]) {
            error_prefix(error, "%s: ", reference->text);
        }
        error->file[0] = '\0';
        error_at_value(error, reference);
    }
    return false;
}

static bool read_carried_file(Loader *loader, const Recipe *recipe, Value *value) {
    const BuiltinFile *builtin = recipe->builtin ? builtin_file(value->text) : NULL;
    Str content = builtin ? builtin->content : str("");
    const char *path = beside(loader->arena, recipe, value->text);
    if (!builtin && !path_is_file(path)) {
        const char *help = "its path counts from the recipe's folder";
        if (builtin_file(value->text)) {
            help = format(loader->arena, "for the built-in one: patch-executor show %s > %s",
                          value->text, path);
        }
        return FAIL_VALUE(loader->error, value, help, "there is no file %s", path);
    }
    if (!builtin && !file_read(loader->arena, path, LARGEST_RECIPE, &content, loader->error)) {
        return blame_reference(value, loader->error);
    }
    if (strlen(content.data) != content.len) {
        return FAIL_VALUE(loader->error, value, "save it as UTF-8", "%s has NUL bytes", path);
    }
    value->text = content.data;
    return true;
}

/** Replaces the name in each FIELD_FILE below `value` by that file's content. */
static bool read_carried_files(Loader *loader, const Recipe *recipe, Value *value,
                               const Field *fields) {
    VEC_EACH (item, value->items) {
        const Field *field = value->kind == VALUE_MAP ? field_find(fields, item->key) : NULL;
        if (field && field->type == FIELD_FILE && !read_carried_file(loader, recipe, item)) {
            return false;
        }
        bool nested = !field || (field->type == FIELD_MAP && !(field->flags & FIELD_TABLE));
        if (nested && !read_carried_files(loader, recipe, item, field ? field->fields : fields)) {
            return false;
        }
    }
    return true;
}

static bool check_name(const Value *name, Error *error) {
    if (!is_plain_name(name->text)) {
        return FAIL_VALUE(error, name, "use letters, digits, - and _", "'%s' cannot be the %s",
                          name->text, name->key);
    }
    return true;
}

static bool require_param(Arena *arena, Params params, const Value *at, const char *name,
                          Error *error) {
    if (params_find(params, str(name))) {
        return true;
    }
    params_fail_unknown(arena, params, str(name), error);
    error_at_value(error, at);
    return false;
}

static bool read_params(Loader *loader, Recipe *recipe) {
    VEC_EACH (definition, value_items(&recipe->root, "params")) {
        Param param;
        if (recipe->params.count == MOST_PARAMS) {
            return FAIL_VALUE(loader->error, definition, "split the recipe",
                              "more than %d parameters", MOST_PARAMS);
        }
        if (!param_define(loader->arena, definition, &param, loader->error)) {
            return false;
        }
        VEC_PUSH(loader->arena, recipe->params, param);
    }
    VEC_EACH (name, value_items(&recipe->root, "identity")) {
        if (!require_param(loader->arena, recipe->params, name, name->text, loader->error)) {
            return false;
        }
    }
    return true;
}

static bool read_uses(Loader *loader, Recipe *recipe) {
    Arena *arena = loader->arena;
    VEC_EACH (use, value_items(&recipe->root, "use")) {
        const Value *reference = value_get(use, "recipe");
        const char *name = reference->text;
        const Recipe *used = load(loader, strpbrk(name, "/.") ? beside(arena, recipe, name) : name);
        if (!used) {
            return blame_reference(reference, loader->error);
        }
        VEC_EACH (setting, value_items(use, "set")) {
            if (!require_param(arena, used->params, setting, setting->key, loader->error) ||
                !template_fill_text(arena, setting, FIELD_TEXT, recipe->params, &(const char *){0},
                                    loader->error)) {
                return false;
            }
        }
        VEC_PUSH(arena, recipe->used, used);
    }
    return true;
}

bool recipe_is_only_for_live(const Recipe *recipe) {
    const Value *root = &recipe->root;
    return value_items(value_get(root, "package"), "live").count &&
           !value_items(root, "steps").count && !recipe->used.count &&
           !value_get(root, "needs-no-patch");
}

static bool check_role(const Value *item, Error *error) {
    const Value *role = value_get(item, "role");
    if (!role || same(role->text, WORKER_ROLE)) {
        return true;
    }
    if (!str_among(str(role->text), "scheduler frontend")) {
        return FAIL_VALUE(error, role, "write worker, scheduler or frontend", "'%s' is not a role",
                          role->text);
    }
    return !value_get(item, "called-by") ||
           FAIL_VALUE(error, role, "take one of them out", "called-by is only for the role worker");
}

static bool check_step_function(const Recipe *recipe, const Value *function, Error *error) {
    if (!is_dotted_name(str(function->key))) {
        return FAIL_VALUE(error, function, "write a name such as Engine.step",
                          "'%s' is not a Python name", function->key);
    }
    VEC_EACH (expression, function->items) {
        // The built-in recipes' expressions are checked by the tests instead.
        if (!recipe->builtin && !expression_check(expression->text, error)) {
            error_at_value(error, expression);
            return false;
        }
    }
    return true;
}

/** Checks the roles, names and expressions under `live`, which no step would show up. */
static bool check_live(const Recipe *recipe, Error *error) {
    VEC_EACH (item, value_items(value_get(&recipe->root, "package"), "live")) {
        if (!check_role(item, error)) {
            return false;
        }
        VEC_EACH (function, value_items(item, "functions")) {
            if (!check_step_function(recipe, function, error)) {
                return false;
            }
        }
    }
    return true;
}

static bool check_steps(Loader *loader, const Recipe *recipe) {
    Map ids = {.arena = loader->arena};
    VEC_EACH (step, value_items(&recipe->root, "steps")) {
        const Value *id = value_get(step, "id");
        size_t known = ids.keys.count;
        if (!check_name(id, loader->error)) {
            return false;
        }
        if (map_add(&ids, str(id->text)) < known) {
            return FAIL_VALUE(loader->error, id, "rename one", "two steps have the id %s",
                              id->text);
        }
    }
    bool has_work = ids.keys.count || recipe->used.count;
    bool needs_no_patch = value_get(&recipe->root, "needs-no-patch") != NULL;
    if (has_work == needs_no_patch && !recipe_is_only_for_live(recipe)) {
        return FAIL_VALUE(loader->error, &recipe->root, "see `patch-executor show with-stack`",
                          "a recipe needs either steps or use, or else needs-no-patch");
    }
    if (recipe->builtin) {
        return true; // Their tests check them, which spares every run the time.
    }
    Params examples = {0};
    VEC_EACH (param, recipe->params) {
        VEC_PUSH(loader->arena, examples, *param);
        param_set_example(loader->arena, VEC_LAST(examples));
    }
    return steps_build(loader->arena, value_items(&recipe->root, "steps"), recipe->step_fields,
                       examples, &(Steps){0}, loader->error);
}

static bool check_format(const Value *root, Error *error) {
    if (root->kind != VALUE_MAP) {
        return FAIL_VALUE(error, root, "see `patch-executor show with-stack` for an example",
                          "a recipe must be a YAML mapping");
    }
    // Before the keys are checked: a later format may have others.
    const Value *version = value_get(root, "format");
    if (!version || !version->text) {
        return true; // shape_check reports that.
    }
    int64_t number;
    if (!str_to_int(str(version->text), &number) || number != RECIPE_FORMAT) {
        return FAIL_VALUE(error, version, "write `format: 1`, or upgrade patch-executor",
                          "this release cannot read recipe format %s", version->text);
    }
    return true;
}

static const Recipe *parse(Loader *loader, Recipe *recipe) {
    Arena *arena = loader->arena;
    const Field *fields = shape_of_recipe(arena);
    recipe->step_fields = field_find(fields, "steps")->fields;
    Value tree;
    bool ok = yaml_read(arena, recipe->source, &tree, loader->error) &&
              check_format(&tree, loader->error) &&
              shape_check(arena, &tree, fields, &recipe->root, loader->error) &&
              check_name(value_get(&recipe->root, "name"), loader->error) &&
              read_carried_files(loader, recipe, &recipe->root, fields) &&
              read_params(loader, recipe) && read_uses(loader, recipe) &&
              check_live(recipe, loader->error) && check_steps(loader, recipe);
    if (!ok) {
        recipe_blame(recipe, loader->error);
        return NULL;
    }
    recipe->name = value_text(&recipe->root, "name");
    return recipe;
}

static bool read_source(Loader *loader, const char *reference, Recipe *recipe) {
    if (recipe_is_file(reference)) {
        recipe->origin = reference;
        // A recipe may name any path, and reading a FIFO or a terminal would wait for ever.
        if (loader->chain.count && !path_is_file(reference)) {
            return FAIL(loader->error, "its path counts from the recipe's folder",
                        "there is no file %s", reference);
        }
        return file_read(loader->arena, reference, LARGEST_RECIPE, &recipe->source, loader->error);
    }
    const BuiltinFile *file = builtin_recipe(reference);
    if (!file) {
        error_set(loader->error, "", "there is no built-in recipe '%s'", reference);
        error_suggest(loader->error, reference, builtin_recipe_names(loader->arena));
        return false;
    }
    *recipe = (Recipe){.origin = file->name, .source = file->content, .builtin = true};
    return true;
}

static const Recipe *load(Loader *loader, const char *reference) {
    Arena *arena = loader->arena;
    Recipe *recipe = NEW(arena, Recipe);
    if (!read_source(loader, reference, recipe)) {
        return NULL;
    }
    const char *full_name =
        recipe->builtin ? reference : path_resolve(arena, NULL, reference, loader->error);
    if (!full_name) {
        return NULL;
    }
    if (strings_contain(loader->chain, str(full_name))) {
        error_set(loader->error, "take one `use` out", "a cycle: %s ends up using itself",
                  reference);
        return NULL;
    }
    if (++loader->loaded > MOST_LOADED) {
        error_set(loader->error, "use fewer", "more than %d recipes are used", MOST_LOADED);
        return NULL;
    }
    VEC_PUSH(arena, loader->chain, full_name);
    const Recipe *loaded = parse(loader, recipe);
    loader->chain.count--;
    return loaded;
}

const Recipe *recipe_load(Arena *arena, const char *reference, Error *error) {
    return load(&(Loader){.arena = arena, .error = error}, reference);
}

const Recipe *recipe_parse(Arena *arena, const char *origin, Str source, Error *error) {
    Recipe *recipe = NEW(arena, Recipe);
    *recipe = (Recipe){.origin = origin, .source = source};
    Loader loader = {.arena = arena, .error = error};
    VEC_PUSH(arena, loader.chain, origin);
    return parse(&loader, recipe);
}

bool recipe_require_steps(const Recipe *recipe, Error *error) {
    const char *instead = value_text(&recipe->root, "needs-no-patch");
    if (instead) {
        return FAIL(error, instead, "%s needs no patch", recipe->name);
    }
    if (recipe_is_only_for_live(recipe)) {
        return FAIL(error, "use it with --package and --patch live",
                    "%s only names step functions, and has no edits of its own", recipe->name);
    }
    VEC_EACH (used, recipe->used) {
        if (!recipe_require_steps(*used, error)) {
            return false;
        }
    }
    return true;
}

static bool has_step_function(const Value *package, Strings functions) {
    VEC_EACH (item, value_items(package, "live")) {
        VEC_EACH (function, value_items(item, "functions")) {
            if (strings_contain(functions, str(function->key))) {
                return true;
            }
        }
    }
    return false;
}

const char *recipe_serving_advice(Arena *arena, Strings functions) {
    Strings names = builtin_recipe_names(arena);
    VEC_EACH (name, names) {
        const Recipe *recipe = recipe_load(arena, *name, IGNORE_ERROR);
        const Value *package = recipe ? value_get(&recipe->root, "package") : NULL;
        if (has_step_function(package, functions)) {
            return value_text(package, "serve");
        }
    }
    return NULL;
}
