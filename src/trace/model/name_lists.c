#include "trace/model/name_lists.h"

#include "base/builtin.h"

#include <assert.h>
#include <stdio.h>

static bool matches_one(Str name, Str pattern) {
    bool any_start = str_take(&pattern, "*"), any_end = str_ends(pattern, "*");
    pattern.len -= any_end;
    if (pattern.len > name.len) {
        return false;
    }
    if (any_start && any_end) {
        return str_find(name, 0, pattern) != NOT_FOUND;
    }
    if (any_start) {
        return str_equal(str_from(name, name.len - pattern.len), pattern);
    }
    return str_equal(any_end ? str_slice(name, (Span){0, pattern.len}) : name, pattern);
}

bool name_matches(Str name, Str patterns) {
    while (patterns.len) {
        if (matches_one(name, str_cut(&patterns, ' '))) {
            return true;
        }
    }
    return false;
}

bool name_is_in(Str name, const char *list) {
    char heading[64];
    int length = snprintf(heading, sizeof heading, "[%s]\n", list);
    Str rest = builtin_file("trace-names.txt")->content;
    size_t start = str_find(rest, 0, str(heading));
    assert(start != NOT_FOUND);
    rest = str_from(rest, start + (size_t)length);
    while (rest.len && !str_starts(rest, "[")) {
        Str line = str_cut(&rest, '\n');
        if (!str_starts(line, "#") && name_matches(name, line)) {
            return true;
        }
    }
    return false;
}
