/*
 * Chooses the file for a job that names a function, as in `--set function=Engine.step`, but no
 * file. The package is searched, and the job is bound to the one file that defines it.
 */
#include "patch/run/named_function.h"

#include "fs/file.h"
#include "fs/path.h"
#include "patch/python/document.h"
#include "patch/python/function.h"
#include "patch/run/step_functions.h"
#include "patch/search/definitions.h"
#include "patch/search/inheritance.h"

/** The files that the package's recipe lists for the job, which need no search. */
static Strings listed_files(Arena *arena, const Recipe *recipe, const Job *job) {
    if (!recipe) {
        return (Strings){0};
    }
    Strings files = value_strings(arena, value_get(&recipe->root, "package"), "files");
    if (same(job->recipe->name, LIVE_RECIPE)) {
        Values alternatives = step_function_alternatives(recipe);
        VEC_EACH (alternative, alternatives) {
            VEC_PUSH(arena, files, value_text(alternative, "file"));
        }
    }
    return files;
}

/** Where each of the step's alternatives looks; none if one of them may apply anywhere. */
static Strings names_in_step(Arena *arena, const Step *step) {
    Strings names = {0};
    VEC_EACH (alternative, step->alternatives) {
        const char *name = alternative->within ? alternative->within
                                               : value_text(alternative->arguments, "function");
        if (!name) {
            return (Strings){0};
        }
        VEC_PUSH(arena, names, name);
    }
    return names;
}

/** Functions or classes, one of which a file must define for the job to succeed in it. */
static Strings names_in_job(Arena *arena, const Job *job) {
    Strings names = {0};
    const Param *function = params_find(job->params, str("function"));
    if (function && function->type == PARAM_NAME && function->text) {
        VEC_PUSH(arena, names, function->text);
    }
    VEC_EACH (step, job->steps) {
        if (!names.count && step->enabled && !step->optional) {
            names = names_in_step(arena, step);
        }
    }
    return names;
}

bool named_function_is_in_job(Arena *arena, const Job *job) {
    return names_in_job(arena, job).count > 0;
}

static bool looks_within(const Job *job) {
    VEC_EACH (step, job->steps) {
        VEC_EACH (alternative, step->alternatives) {
            if (alternative->within) {
                return true;
            }
        }
    }
    return false;
}

/** `function` must be the def's whole path, unless a step has `in`: then its end will do. */
static bool name_matches(const Job *job, const char *function, const char *path) {
    return same(path, function) || looks_within(job);
}

/** An unreadable file has no definitions. Placement or the search reports the error later. */
static bool has_function(Run *run, const char *file, const Job *job, const char *function) {
    PackageFile located;
    Str text;
    if (!run_locate_file(run, file, &located) || !path_is_file(located.source) ||
        !file_read(run->arena, located.source, LARGEST_SOURCE, &text, IGNORE_ERROR)) {
        return false;
    }
    AUTO_DOCUMENT *document = document_open(text, IGNORE_ERROR);
    if (!document) {
        return false;
    }
    VEC_EACH (id, document->outline.definitions) {
        bool counts = statement_get(document, *id)->kind == STATEMENT_DEF || looks_within(job);
        if (counts && definition_is(document, *id, function) &&
            name_matches(job, function, definition_path(document, *id))) {
            return true;
        }
    }
    return false;
}

static const char *describe_definition(Arena *arena, const Definition *definition) {
    return format(arena, "%s in %s:%zu", definition->name, definition->file, definition->line);
}

/** The list goes into notes, because an error's message has room for only a few. */
static bool fail_several(Run *run, const char *function, Definitions definitions) {
    VEC_EACH (definition, definitions) {
        VEC_PUSH(run->arena, run->notes, describe_definition(run->arena, definition));
    }
    return FAIL(&run->error, "choose one: give its --file, and use its whole name",
                "%s has %zu definitions that %s can mean, which the notes list",
                run->options.package, definitions.count, function);
}

static bool fail_undefined(Run *run, const char *function) {
    Definitions inherited;
    if (!inheritance_find(run->arena, &run->install, function, &inherited, &run->error)) {
        return false;
    }
    if (!inherited.count) {
        return FAIL(&run->error, "check the name; what another package defines is patched there",
                    "found no def %s in any file of %s", function, run->options.package);
    }
    if (inherited.count > 1) {
        return fail_several(run, function, inherited);
    }
    const Definition *owner = inherited.items;
    const char *help = format(run->arena,
                              "give --file %s --set function=%s, which is then patched for every "
                              "class that inherits it",
                              owner->file, owner->name);
    return FAIL(&run->error, help, "%s is only inherited: it is %s", function,
                describe_definition(run->arena, owner));
}

/** Searches the package for defs, and failing that for classes if the job can look in one. */
static bool search_package(Run *run, const Job *job, const char *name, Definitions *found) {
    bool ok = definitions_find(run->arena, &run->install, name, found, &run->error);
    if (ok && !found->count && looks_within(job)) {
        ok = definitions_find_classes(run->arena, &run->install, name, found, &run->error);
    }
    if (!ok) {
        error_prefix(&run->error, "while looking for %s: ", name);
    }
    return ok;
}

static bool choose_among(Run *run, Job *job, const char *function, Definitions found) {
    Definitions meant = {0};
    VEC_EACH (definition, found) {
        if (name_matches(job, function, definition->name)) {
            VEC_PUSH(run->arena, meant, *definition);
        }
    }
    if (meant.count) {
        found = meant; // Else the user has left out the class, and is shown the whole names.
    }
    // If all definitions are in one file, the operation chooses among them, as with --file.
    if (!same(found.items[0].file, VEC_LAST(found)->file)) {
        return fail_several(run, function, found);
    }
    job->file = found.items[0].file;
    return true;
}

static bool choose_file(Run *run, const Recipe *recipe, Job *job, Strings names) {
    Strings listed = listed_files(run->arena, recipe, job);
    VEC_EACH (name, names) {
        VEC_EACH (file, listed) {
            if (has_function(run, *file, job, *name)) {
                return true;
            }
        }
    }
    VEC_EACH (name, names) {
        Definitions found;
        if (!search_package(run, job, *name, &found)) {
            return false;
        }
        if (found.count) {
            return choose_among(run, job, *name, found);
        }
    }
    return fail_undefined(run, names.items[0]);
}

bool named_function_choose_files(Run *run, const Recipe *recipe) {
    VEC_EACH (job, run->plan) {
        Strings names = names_in_job(run->arena, job);
        if (!job->file && names.count && !choose_file(run, recipe, job, names)) {
            return false;
        }
    }
    return true;
}
