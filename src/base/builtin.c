#include "base/builtin.h"

#include <assert.h>

static const BuiltinFile *find(const char *stem, const char *extension) {
    for (const BuiltinFile *file = BUILTIN_FILES; file->name; file++) {
        Str rest = str(file->name);
        if (str_take(&rest, stem) && str_is(rest, extension)) {
            return file;
        }
    }
    return NULL;
}

const BuiltinFile *builtin_file(const char *name) {
    return find(name, "");
}

const BuiltinFile *builtin_recipe(const char *name) {
    return find(name, ".yaml");
}

Strings builtin_profilers(Arena *arena) {
    const BuiltinFile *file = builtin_file("profilers.txt");
    assert(file);
    Strings names = {0};
    for (Str rest = file->content; rest.len;) {
        Str line = str_trim(str_cut(&rest, '\n'));
        if (line.len && !str_starts(line, "#")) {
            VEC_PUSH(arena, names, str_copy(arena, line));
        }
    }
    return names;
}

Strings builtin_recipe_names(Arena *arena) {
    Strings names = {0};
    for (const BuiltinFile *file = BUILTIN_FILES; file->name; file++) {
        Str name = str(file->name);
        if (str_ends(name, ".yaml")) {
            VEC_PUSH(arena, names, str_copy(arena, str_cut(&name, '.')));
        }
    }
    return names;
}
