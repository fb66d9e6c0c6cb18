// A release "has" an alternative if the alternative's file defines all of its functions. Version
// numbers are not consulted: forks and builds from source have numbers of their own, or none.
#include "run/step_function.h"

#include "fs/file.h"
#include "fs/path.h"
#include "python/function.h"
#include "run/installed.h"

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

bool step_function_is_named(const Run *run, const Request *request) {
    return user_sets(run, request, "function");
}

bool step_function_is_wanted(const Run *run, const Request *request) {
    return same(request->recipe->name, LIVE_RECIPE) && !step_function_is_named(run, request);
}

static bool defines(Document *document, const char *function) {
    StatementIds defs = function_find(document, function);
    VEC_EACH (def, defs) {
        if (same(definition_path(document, *def), function)) {
            return true;
        }
    }
    return false;
}

/** Sets `*found` to whether the package has `file`, and that defines all of the `functions`. */
static bool file_defines(Run *run, const char *file, Values functions, bool *found) {
    *found = false;
    PackageFile located;
    if (!installed_resolve(run, file, &located)) {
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
    VEC_EACH (function, functions) {
        if (!defines(document, function->key)) {
            return true;
        }
    }
    *found = true;
    return true;
}

/** Gives the request a value from the package's recipe, unless the user has set that key. */
static void supply(Run *run, Request *request, Setting setting) {
    if (setting.value && !user_sets(run, request, setting.key)) {
        VEC_PUSH(run->arena, request->settings, setting);
    }
}

bool step_function_supply_backend(Run *run, const Recipe *recipe, Request *request) {
    Values alternatives = step_function_alternatives(recipe);
    assert(alternatives.count);
    if (!installed_locate(run)) {
        return false;
    }
    const Value *chosen = alternatives.items;
    VEC_EACH (alternative, alternatives) {
        PackageFile located;
        if (installed_resolve(run, value_text(alternative, "file"), &located) &&
            path_is_file(located.source)) {
            chosen = alternative;
            break;
        }
    }
    supply(run, request, (Setting){.key = "backend", .value = value_text(chosen, "backend")});
    return true;
}

static void add_requests(Run *run, const Value *alternative, const char *file,
                         const Request *wanted, Requests *requests) {
    VEC_EACH (function, value_items(alternative, "functions")) {
        Request request = {.recipe = wanted->recipe, .file = file};
        VEC_EACH (setting, wanted->settings) {
            VEC_PUSH(run->arena, request.settings, *setting);
        }
        supply(run, &request, (Setting){.key = "function", .value = function->key});
        supply(run, &request, (Setting){.key = "stage", .value = function->text});
        supply(run, &request,
               (Setting){.key = "backend", .value = value_text(alternative, "backend")});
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
static const char *describe(Arena *arena, Values functions, const char *file) {
    Strings names = {0};
    VEC_EACH (function, functions) {
        VEC_PUSH(arena, names, function->key);
    }
    return format(arena, "%s in %s", strings_join(arena, names, " and "), file);
}

bool step_function_add_requests(Run *run, const Recipe *recipe, const Request *wanted,
                                Requests *requests) {
    Values alternatives = step_function_alternatives(recipe);
    assert(alternatives.count);
    if (!installed_locate(run)) {
        return false;
    }
    Strings tried = {0};
    VEC_EACH (alternative, alternatives) {
        Values functions = value_items(alternative, "functions");
        Strings files = files_to_search(run, alternative);
        VEC_EACH (file, files) {
            bool found;
            if (!file_defines(run, *file, functions, &found)) {
                return false;
            }
            if (found) {
                run->has_supplied_function = true;
                add_requests(run, alternative, *file, wanted, requests);
                return true;
            }
            VEC_PUSH(run->arena, tried, describe(run->arena, functions, *file));
        }
    }
    return FAIL(&run->error, STEP_FUNCTION_HELP,
                "this release of %s has no step function that is known; looked for %s",
                run->options.package, strings_join(run->arena, tried, ", then "));
}
