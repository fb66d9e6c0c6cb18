#include "patch/guard/harmless.h"

#include "base/builtin.h"

#include <assert.h>

HarmlessCalls harmless_calls_read(Arena *arena, Strings profilers) {
    const BuiltinFile *file = builtin_file("harmless-calls.txt");
    assert(file);
    HarmlessCalls list = {0};
    for (Str rest = file->content; rest.len;) {
        Str line = str_cut(&rest, '\n');
        if (str_starts(line, "#")) {
            continue;
        }
        size_t first = list.imports.count;
        for (Str word; (word = str_cut(&line, ' ')).len && !str_is(word, "calls");) {
            if (str_take(&word, "*")) {
                VEC_PUSH(arena, list.endings, word);
            } else {
                VEC_PUSH(arena, list.imports, (HarmlessCall){.pattern = word});
            }
        }
        for (size_t i = first; i < list.imports.count; i++) {
            list.imports.items[i].callbacks = line;
        }
    }
    VEC_EACH (profiler, profilers) {
        VEC_PUSH(arena, list.imports,
                 (HarmlessCall){.pattern = str(format(arena, "%s.*", *profiler))});
    }
    return list;
}

static bool covers(Str pattern, Str name) {
    if (!str_ends(pattern, ".*")) {
        return str_equal(pattern, name);
    }
    pattern.len -= strlen(".*");
    return name.len >= pattern.len && memcmp(name.data, pattern.data, pattern.len) == 0 &&
           (name.len == pattern.len || strchr(".([", name.data[pattern.len]));
}

const HarmlessCall *harmless_by_import(HarmlessCalls list, Str name) {
    VEC_EACH (entry, list.imports) {
        if (entry->pattern.data[0] == name.data[0] && covers(entry->pattern, name)) {
            return entry;
        }
    }
    return NULL;
}

bool harmless_by_ending(HarmlessCalls list, Str name) {
    VEC_EACH (ending, list.endings) {
        if (name.len >= ending->len && name.data[name.len - ending->len] == ending->data[0] &&
            str_equal(str_from(name, name.len - ending->len), *ending)) {
            return true;
        }
    }
    return false;
}
