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
 *
 * Those are the worker's. An item with another `role` is no alternative: each of its functions is
 * wrapped as well, if the release has it. A user who sets `role` gets that role's functions alone.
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

/** The value that the user gave `key` for this request, or NULL. The last of several counts. */
static const char *user_setting(const Run *run, const Request *request, const char *key) {
    const char *value = NULL;
    const Settings lists[] = {run->options.shared_settings, request->settings};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        VEC_EACH (setting, lists[i]) {
            if (same(setting->key, key)) {
                value = setting->value;
            }
        }
    }
    return value;
}

bool step_function_is_wanted(const Run *run, const Request *request) {
    return same(request->recipe->name, LIVE_RECIPE) && !user_setting(run, request, "function");
}

/** How well a file matches some step functions. Code compares these: they go from worst to best. */
typedef enum { FIT_NONE, FIT_BY_NAME, FIT_WITH_EXPRESSIONS } Fit;

/** Some functions of an item under `live`, and the file that matches them best. */
typedef struct {
    const Value *item;
    Values functions;
    const char *file;
    Fit fit;
} Match;

/** Whether the expression uses no name that the def and its module lack. */
static bool expression_fits(Document *document, StatementId def, const char *text) {
    const Node *header = document_parse(document, def, IGNORE_ERROR);
    AUTO_EXPRESSION expression = {0};
    if (!header || !expression_open(text, &expression, IGNORE_ERROR)) {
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

static Fit function_fit(Document *document, const Value *function, const char *key) {
    const char *expression = value_text(function, key);
    StatementIds defs = function_find(document, function->key);
    VEC_EACH (def, defs) {
        if (same(definition_path(document, *def), function->key)) {
            bool fits = !expression || expression_fits(document, *def, expression);
            return fits ? FIT_WITH_EXPRESSIONS : FIT_BY_NAME;
        }
    }
    return FIT_NONE;
}

/** Sets `*fit` to that of the worst of the `functions`, by their expressions under `key`. */
static bool file_fit(Run *run, const char *file, Values functions, const char *key, Fit *fit) {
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
    *fit = FIT_WITH_EXPRESSIONS;
    VEC_EACH (function, functions) {
        Fit own = function_fit(document, function, key);
        *fit = own < *fit ? own : *fit;
    }
    return true;
}

/** Gives the request a value from the package's recipe, unless the user has set that key. */
static void set_default(Run *run, Request *request, Setting setting) {
    if (setting.value && !user_setting(run, request, setting.key)) {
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

static bool is_for_workers(const Value *item) {
    const char *role = value_text(item, "role");
    return !role || same(role, WORKER_ROLE);
}

static bool is_alternative(const Value *item) {
    return is_for_workers(item) && !value_get(item, "called-by");
}

/** A list of just this function. */
static Values only(Arena *arena, const Value *function) {
    Values functions = {0};
    VEC_PUSH(arena, functions, *function);
    return functions;
}

/** These expressions are optional, so one that does not fit the release is left out. */
static const struct {
    const char *key, *loss;
} OPTIONAL_EXPRESSIONS[] = {
    {"batch", "no sizes"}, {"model", "no floor"}, {"cache", "a floor without the cache"}};

static bool supply_optional_expressions(Run *run, const Value *function, Request *request) {
    for (size_t i = 0; i < COUNT_OF(OPTIONAL_EXPRESSIONS); i++) {
        const char *key = OPTIONAL_EXPRESSIONS[i].key, *expression = value_text(function, key);
        if (!expression || user_setting(run, request, key)) {
            continue;
        }
        Fit fit;
        if (!file_fit(run, request->file, only(run->arena, function), key, &fit)) {
            return false;
        }
        if (fit == FIT_WITH_EXPRESSIONS) {
            set_default(run, request, (Setting){.key = key, .value = expression});
        } else {
            VEC_PUSH(run->arena, run->notes,
                     format(run->arena,
                            "%s lacks a name that its known %s expression uses, so its steps will "
                            "have %s",
                            function->key, key, OPTIONAL_EXPRESSIONS[i].loss));
        }
    }
    return true;
}

/** Unsets what the user meant for the workers, in a request for a function of another role. */
static void drop_worker_settings(Run *run, Request *request) {
    static const char *const KEYS[] = {"stage", "batch", "model", "cache", "graphs"};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        VEC_PUSH(run->arena, request->settings, (Setting){.key = KEYS[i]});
    }
}

static bool add_requests(Run *run, Match match, const Request *wanted, Requests *requests) {
    VEC_EACH (function, match.functions) {
        Request request = {.recipe = wanted->recipe, .file = match.file};
        VEC_EACH (setting, wanted->settings) {
            VEC_PUSH(run->arena, request.settings, *setting);
        }
        if (!is_for_workers(match.item) && !user_setting(run, wanted, "role")) {
            drop_worker_settings(run, &request);
        }
        const Setting defaults[] = {
            {.key = "function", .value = function->key},
            {.key = "stage", .value = value_text(function, "stage")},
            {.key = "backend", .value = value_text(match.item, "backend")},
            {.key = "role", .value = value_text(match.item, "role")},
        };
        for (size_t i = 0; i < COUNT_OF(defaults); i++) {
            set_default(run, &request, defaults[i]);
        }
        if (!supply_optional_expressions(run, function, &request)) {
            return false;
        }
        VEC_PUSH(run->arena, *requests, request);
    }
    return true;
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

/** Makes these `functions` of `item` the `best` if some file matches them better than that. */
static bool try_functions(Run *run, const Value *item, Values functions, Match *best) {
    Strings files = files_to_search(run, item);
    VEC_EACH (file, files) {
        Fit fit = FIT_NONE;
        if (best->fit < FIT_WITH_EXPRESSIONS && !file_fit(run, *file, functions, "stage", &fit)) {
            return false;
        }
        if (fit > best->fit) {
            *best = (Match){.item = item, .functions = functions, .file = *file, .fit = fit};
        }
    }
    return true;
}

/** Adds an item that has `called-by`, if the release has both it and that caller. */
static bool add_if_called(Run *run, const Value *item, const Request *wanted, Requests *requests) {
    Match match = {0};
    Definitions callers = {0};
    if (!try_functions(run, item, value_items(item, "functions"), &match)) {
        return false;
    }
    const char *caller = value_text(item, "called-by");
    if (match.fit && !definitions_find(run->arena, &run->install, caller, &callers, &run->error)) {
        return false;
    }
    return !callers.count || add_requests(run, match, wanted, requests);
}

static bool fail_unknown_release(Run *run, Values items) {
    Strings tried = {0};
    VEC_EACH (item, items) {
        Strings files = is_alternative(item) ? files_to_search(run, item) : (Strings){0};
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

static bool add_worker_functions(Run *run, Values items, const Request *wanted,
                                 Requests *requests) {
    // A match by name alone will do, since the user can set a stage that fits.
    Match best = {0};
    VEC_EACH (item, items) {
        if (is_alternative(item) &&
            !try_functions(run, item, value_items(item, "functions"), &best)) {
            return false;
        }
    }
    if (!best.fit) {
        return fail_unknown_release(run, items);
    }
    if (!add_requests(run, best, wanted, requests)) {
        return false;
    }
    VEC_EACH (item, items) {
        if (value_get(item, "called-by") && !add_if_called(run, item, wanted, requests)) {
            return false;
        }
    }
    return true;
}

/** Adds each function of an item of another role that the release has, and notes the rest. */
static bool add_role_functions(Run *run, const Value *item, const Request *wanted,
                               Requests *requests) {
    VEC_EACH (function, value_items(item, "functions")) {
        Match match = {0};
        if (!try_functions(run, item, only(run->arena, function), &match) ||
            !add_requests(run, match, wanted, requests)) {
            return false;
        }
        if (!match.fit) {
            const char *files = strings_join(run->arena, files_to_search(run, item), " or ");
            VEC_PUSH(run->arena, run->notes,
                     format(run->arena, "found no %s in %s, so this %s function is skipped",
                            function->key, files, value_text(item, "role")));
        }
    }
    return true;
}

bool step_function_add_requests(Run *run, const Recipe *recipe, const Request *wanted,
                                Requests *requests) {
    Values items = step_function_alternatives(recipe);
    assert(items.count);
    const char *role = user_setting(run, wanted, "role");
    bool wants_workers = !role || same(role, WORKER_ROLE);
    size_t count_before = requests->count;
    if (!run_find_package(run) ||
        (wants_workers && !add_worker_functions(run, items, wanted, requests))) {
        return false;
    }
    VEC_EACH (item, items) {
        bool is_wanted = !is_for_workers(item) && (!role || same(role, value_text(item, "role")));
        if (is_wanted && !add_role_functions(run, item, wanted, requests)) {
            return false;
        }
    }
    if (requests->count == count_before) {
        return FAIL(&run->error,
                    "the roles are worker, scheduler and frontend; to give one to a function of "
                    "your choice, add --set function=Class.method",
                    "this release of %s has no known function with the role '%s'",
                    run->options.package, role);
    }
    run->has_supplied_function = true;
    return true;
}
