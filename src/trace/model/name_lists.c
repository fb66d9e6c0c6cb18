#include "trace/model/name_lists.h"

#include "base/builtin.h"

#include <assert.h>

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
    Str rest = builtin_file("trace-names.txt")->content, line;
    do {
        assert(rest.len);
        line = str_cut(&rest, '\n');
    } while (!(str_take(&line, "[") && str_take(&line, list) && str_is(line, "]")));
    while (rest.len && !str_starts(rest, "[")) {
        line = str_cut(&rest, '\n');
        if (!str_starts(line, "#") && name_matches(name, line)) {
            return true;
        }
    }
    return false;
}
