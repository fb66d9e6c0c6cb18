/*
 * Chooses the functions for `--package NAME --patch live`. The package's recipe lists alternatives,
 * since releases rename their step function:
 *
 *     - {file: worker.py, functions: {Worker.execute: ...}}
 *     - {file: engine.py, functions: {Engine.step: ...}}
 *
 * The first that the installed release has is taken: its file must define all of its functions,
 * with the parameters that their stages use. Version numbers are not consulted, since forks and
 * builds from source have numbers of their own, or none.
 */
#include "patch/run/step_functions.h"

#include "fs/file.h"
#include "fs/path.h"
#include "patch/python/document.h"
#include "patch/python/function.h"
#include "patch/search/definitions.h"

#include <assert.h>

Values step_function_alternatives(const Recipe *recipe) {
    if (!recipe) {
        return (Values){0};
    }
    return value_items(value_get(&recipe->root, "package"), "live");
}

static bool settings_have(Settings settings, const char *key) {
    VEC_EACH (setting, settings) {
        if (same(setting->key, key)) {
            return true;
        }
    }
    return false;
}

static bool user_sets(const Run *run, const Request *request, const char *key) {
    return settings_have(request->settings, key) ||
           settings_have(run->options.shared_settings, key);
}

bool step_function_is_wanted(const Run *run, const Request *request) {
    return same(request->recipe->name, LIVE_RECIPE) && !user_sets(run, request, "function");
}

/** How well a file matches some step functions. Code compares these: they go from worst to best. */
typedef enum { FIT_NONE, FIT_BY_NAME, FIT_WITH_STAGES } Fit;

/** An item under `live`, and the file that matches it best. */
typedef struct {
    const Value *item;
    const char *file;
    Fit fit;
} Match;

/** Whether the stage uses no name that the def and its module lack. */
static bool stage_fits(Document *document, StatementId def, const char *stage) {
    const Node *header = document_parse(document, def, IGNORE_ERROR);
    AUTO_EXPRESSION expression = {0};
    if (!header || !expression_open(stage, &expression, IGNORE_ERROR)) {
        return false;
    }
    Arena *arena = &document->arena;
    Strings given = {0};
    VEC_PUSH(arena, given, "_call");
    NODE_EACH_CHILD (parameter, node_part(header, ROLE_PARAMETERS)) {
        const Node *name = parameter_name(parameter);
        if (name) {
            VEC_PUSH(arena, given, str_copy(arena, node_text(document, name)));
        }
    }
    Names names = names_open(document, (Strings){0});
    StatementId end = (StatementId)document->outline.statements.count;
    return names_require_defined(&names, end, expression, given, IGNORE_ERROR);
}

static Fit function_fit(Document *document, const Value *function) {
    StatementIds defs = function_find(document, function->key);
    VEC_EACH (def, defs) {
        if (same(definition_path(document, *def), function->key)) {
            bool fits = !function->text || stage_fits(document, *def, function->text);
            return fits ? FIT_WITH_STAGES : FIT_BY_NAME;
        }
    }
    return FIT_NONE;
}

/** Sets `*fit` to that of the worst of the `functions` in the package's `file`. */
static bool file_fit(Run *run, const char *file, Values functions, Fit *fit) {
    *fit = FIT_NONE;
    PackageFile located;
    if (!run_locate_file(run, file, &located)) {
        return false;
    }
    const char *path = located.source;
    if (!path_is_file(path)) {
        return true;
    }
    Str text;
    if (!file_read(run->arena, path, LARGEST_SOURCE, &text, &run->error)) {
        return false;
    }
    AUTO_DOCUMENT *document = document_open(text, &run->error);
    if (!document) {
        error_in_file(&run->error, path);
        return false;
    }
    *fit = FIT_WITH_STAGES;
    VEC_EACH (function, functions) {
        Fit own = function_fit(document, function);
        *fit = own < *fit ? own : *fit;
    }
    return true;
}

/** Gives the request a value from the package's recipe, unless the user has set that key. */
static void set_default(Run *run, Request *request, Setting setting) {
    if (setting.value && !user_sets(run, request, setting.key)) {
        VEC_PUSH(run->arena, request->settings, setting);
    }
}

bool step_function_supply_backend(Run *run, const Recipe *recipe, Request *request) {
    Values alternatives = step_function_alternatives(recipe);
    assert(alternatives.count);
    if (!run_find_package(run)) {
        return false;
    }
    const Value *chosen = alternatives.items;
    VEC_EACH (alternative, alternatives) {
        PackageFile located;
        if (run_locate_file(run, value_text(alternative, "file"), &located) &&
            path_is_file(located.source)) {
            chosen = alternative;
            break;
        }
    }
    set_default(run, request, (Setting){.key = "backend", .value = value_text(chosen, "backend")});
    return true;
}

static void add_requests(Run *run, Match match, const Request *wanted, Requests *requests) {
    VEC_EACH (function, value_items(match.item, "functions")) {
        Request request = {.recipe = wanted->recipe, .file = match.file};
        VEC_EACH (setting, wanted->settings) {
            VEC_PUSH(run->arena, request.settings, *setting);
        }
        set_default(run, &request, (Setting){.key = "function", .value = function->key});
        set_default(run, &request, (Setting){.key = "stage", .value = function->text});
        set_default(run, &request,
                    (Setting){.key = "backend", .value = value_text(match.item, "backend")});
        VEC_PUSH(run->arena, *requests, request);
    }
}

/** Where to look for an alternative's functions: the files that the user named, or else its own. */
static Strings files_to_search(const Run *run, const Value *alternative) {
    if (run->options.files.count) {
        return run->options.files;
    }
    Strings own = {0};
    VEC_PUSH(run->arena, own, value_text(alternative, "file"));
    return own;
}

/** "A.f and A.g in a.py", for a message. */
static const char *describe_functions(Arena *arena, Values functions, const char *file) {
    Strings names = {0};
    VEC_EACH (function, functions) {
        VEC_PUSH(arena, names, function->key);
    }
    return format(arena, "%s in %s", strings_join(arena, names, " and "), file);
}

/** Makes `item` the `best` if some file matches it better than the best so far. */
static bool try_item(Run *run, const Value *item, Match *best) {
    Strings files = files_to_search(run, item);
    VEC_EACH (file, files) {
        Fit fit = FIT_NONE;
        if (best->fit < FIT_WITH_STAGES &&
            !file_fit(run, *file, value_items(item, "functions"), &fit)) {
            return false;
        }
        if (fit > best->fit) {
            *best = (Match){.item = item, .file = *file, .fit = fit};
        }
    }
    return true;
}

/** Adds an item that has `called-by`, if the release has both it and that caller. */
static bool add_if_called(Run *run, const Value *item, const Request *wanted, Requests *requests) {
    Match match = {0};
    Definitions callers = {0};
    if (!try_item(run, item, &match)) {
        return false;
    }
    const char *caller = value_text(item, "called-by");
    if (match.fit && !definitions_find(run->arena, &run->install, caller, &callers, &run->error)) {
        return false;
    }
    if (callers.count) {
        add_requests(run, match, wanted, requests);
    }
    return true;
}

static bool fail_unknown_release(Run *run, Values items) {
    Strings tried = {0};
    VEC_EACH (item, items) {
        Strings files = value_get(item, "called-by") ? (Strings){0} : files_to_search(run, item);
        VEC_EACH (file, files) {
            const char *place =
                describe_functions(run->arena, value_items(item, "functions"), *file);
            if (!strings_contain(tried, str(place))) {
                VEC_PUSH(run->arena, tried, place);
            }
        }
    }
    return FAIL(&run->error, STEP_FUNCTION_HELP,
                "this release of %s has no step function that is known; looked for %s",
                run->options.package, strings_join(run->arena, tried, ", then "));
}

bool step_function_add_requests(Run *run, const Recipe *recipe, const Request *wanted,
                                Requests *requests) {
    Values items = step_function_alternatives(recipe);
    assert(items.count);
    if (!run_find_package(run)) {
        return false;
    }
    // One that fits only by name will do: the user may have set the stage, or is told to.
    Match best = {0};
    VEC_EACH (item, items) {
        if (!value_get(item, "called-by") && !try_item(run, item, &best)) {
            return false;
        }
    }
    if (!best.fit) {
        return fail_unknown_release(run, items);
    }
    run->has_supplied_function = true;
    add_requests(run, best, wanted, requests);
    VEC_EACH (item, items) {
        if (value_get(item, "called-by") && !add_if_called(run, item, wanted, requests)) {
            return false;
        }
    }
    return true;
}
