// Finds the def that a class inherits, across the files of a package. With
//
//     # engine.py                   # base/core.py
//     from .base import Core        class Core:
//     class Engine(Core): ...           def step(self): ...
//
// `Engine.step` leads to `Core.step` in base/core.py: the first class in the method resolution
// order that defines it. An import names a module, which may only re-export the class, as `.base`
// does here. So a base is the class of that name in the module, or else the only one below it, or
// else the only one in the package.
#include "patch/search/inheritance.h"

#include "fs/file.h"
#include "fs/path.h"
#include "patch/python/callgraph.h"
#include "patch/python/words.h"

typedef struct {
    Arena *arena;
    const Install *install;
    Definitions classes; ///< Those met so far. class_linearize knows each by its index.
    Error *error;
} Ancestry;

/** A base as its subclass's file names it. */
typedef struct {
    const char *name;
    const char *module; ///< Where it is taken from, as a path without `.py`; "." for the package.
} Base;

typedef VEC(Base) Bases;

/** Reads an import such as `p.a.B` or `..a.B`, made in `file`. False if it is of another package.
 */
static bool read_import(const Ancestry *ancestry, const char *file, Str path, Base *base) {
    Arena *arena = ancestry->arena;
    const char *module = ".";
    if (str_starts(path, ".")) {
        for (module = file; str_take(&path, ".");) {
            module = path_folder(arena, module);
        }
    } else if (!str_is(str_cut(&path, '.'), path_name(ancestry->install->folder))) {
        return false;
    }
    Str name = str_cut(&path, '.');
    for (; path.len; name = str_cut(&path, '.')) {
        const char *part = str_copy(arena, name);
        module = same(module, ".") ? part : path_join(arena, module, part);
    }
    *base = (Base){.name = str_copy(arena, name), .module = module};
    return name.len > 0;
}

/** Appends what `dotted`, in the header of the class `id`, stands for, if it may be the package's.
 */
static bool add_base(Ancestry *ancestry, const char *file, Names *names, StatementId id, Str dotted,
                     Bases *bases) {
    Arena *arena = ancestry->arena;
    Str first = dotted_first(dotted);
    Resolution resolution;
    if (!names_resolve(names, id, first, &resolution, ancestry->error)) {
        return false;
    }
    Base base = {
        .name = str_copy(arena, dotted_last(dotted)),
        .module = str_copy(arena, (Str){file, strlen(file) - strlen(".py")}),
    };
    const Binding *binding = resolution.bindings.count ? resolution.bindings.items[0] : NULL;
    if (binding && binding->kind == BINDING_IMPORT) {
        Str imported = str(binding->path);
        // The path of `from . import a` is `..a`, in which the last dot only joins the two.
        if (imported.data[0] == '.' && !strchr(imported.data + strspn(imported.data, "."), '.')) {
            imported = str_from(imported, 1);
        }
        const char *path =
            format(arena, "%s%.*s", imported.data, STR_ARG(str_from(dotted, first.len)));
        if (!read_import(ancestry, file, str(path), &base)) {
            return true;
        }
    }
    VEC_PUSH(arena, *bases, base);
    return true;
}

static bool read_bases(Ancestry *ancestry, Definition class, Bases *bases) {
    Error *error = ancestry->error;
    PackageFile located;
    Str text;
    if (!install_locate(ancestry->arena, ancestry->install, class.file, &located, error) ||
        !file_read(ancestry->arena, located.source, LARGEST_SOURCE, &text, error)) {
        return false;
    }
    AUTO_DOCUMENT *document = document_open(text, error);
    if (!document) {
        return false;
    }
    Names names = names_open(document, (Strings){0});
    VEC_EACH (id, document->outline.definitions) {
        if (!same(definition_path(document, *id), class.name)) {
            continue;
        }
        ClassHeader header;
        if (!class_read_header(document, *id, &header, error)) {
            return false;
        }
        VEC_EACH (node, header.bases) {
            const char *dotted = node_dotted(document, *node);
            if (dotted && !add_base(ancestry, class.file, &names, *id, str(dotted), bases)) {
                return false;
            }
        }
    }
    return true;
}

static bool same_definition(Definition a, Definition b) {
    return same(a.file, b.file) && same(a.name, b.name);
}

/** The one of `classes`, which have the base's name, that it means; NULL if that is not clear. */
static const Definition *choose_class(Arena *arena, Definitions classes, Base base,
                                      Definition subclass) {
    const Definition *in_folder = NULL, *anywhere = NULL;
    size_t count_in_folder = 0, count = 0;
    VEC_EACH (class, classes) {
        if (same_definition(*class, subclass)) {
            continue;
        }
        if (same(class->file, format(arena, "%s.py", base.module))) {
            return class;
        }
        anywhere = class;
        count++;
        if (path_below(class->file, base.module)) {
            in_folder = class;
            count_in_folder++;
        }
    }
    if (count_in_folder == 1) {
        return in_folder;
    }
    return count == 1 ? anywhere : NULL;
}

static uint32_t number_of(Ancestry *ancestry, Definition class) {
    size_t number = 0;
    while (number < ancestry->classes.count &&
           !same_definition(ancestry->classes.items[number], class)) {
        number++;
    }
    if (number == ancestry->classes.count) {
        VEC_PUSH(ancestry->arena, ancestry->classes, class);
    }
    return (uint32_t)number;
}

static bool bases_in_package(void *context, uint32_t number, StatementIds *numbers) {
    Ancestry *ancestry = context;
    Definition class = ancestry->classes.items[number];
    Bases bases = {0};
    if (!read_bases(ancestry, class, &bases)) {
        error_in_file(ancestry->error, class.file);
        return false;
    }
    VEC_EACH (base, bases) {
        Definitions classes;
        if (!definitions_find_classes(ancestry->arena, ancestry->install, base->name, &classes,
                                      ancestry->error)) {
            return false;
        }
        const Definition *chosen = choose_class(ancestry->arena, classes, *base, class);
        if (chosen) {
            VEC_PUSH(ancestry->arena, *numbers, number_of(ancestry, *chosen));
        }
    }
    return true;
}

/** The one of `defs` that is in the earliest class of `order`; or NULL. */
static const Definition *nearest(const Ancestry *ancestry, StatementIds order, Definitions defs,
                                 const char *method) {
    VEC_EACH (number, order) {
        const Definition *class = &ancestry->classes.items[*number];
        Definition wanted = {.file = class->file,
                             .name = format(ancestry->arena, "%s.%s", class->name, method)};
        VEC_EACH (def, defs) {
            if (same_definition(*def, wanted)) {
                return def;
            }
        }
    }
    return NULL;
}

bool inheritance_find(Arena *arena, const Install *install, const char *name, Definitions *found,
                      Error *error) {
    *found = (Definitions){0};
    const char *dot = strrchr(name, '.');
    if (!dot) {
        return true;
    }
    const char *owner = str_copy(arena, (Str){name, (size_t)(dot - name)}), *method = dot + 1;
    Definitions classes, defs;
    if (!definitions_find_classes(arena, install, owner, &classes, error)) {
        return false;
    }
    if (!classes.count) {
        return true;
    }
    if (!definitions_find(arena, install, method, &defs, error)) {
        return false;
    }
    VEC_EACH (class, classes) {
        Ancestry ancestry = {.arena = arena, .install = install, .error = error};
        StatementIds order;
        if (!class_linearize(arena, number_of(&ancestry, *class), bases_in_package, &ancestry,
                             &order)) {
            return false;
        }
        const Definition *def = nearest(&ancestry, order, defs, method);
        if (def) {
            VEC_PUSH(arena, *found, *def);
        }
    }
    return true;
}
