// Another thread holds the interpreter's lock, for which the steps wait. Only a watch shows that.
#include "trace/analyse/findings.h"

static Finding word(const Search *search, const Total *holding) {
    Arena *arena = search->arena;
    const char *holder = search->account->lock_holder;
    int64_t line = search_line(search, holding);
    return (Finding){
        .claims[CAUSE_GIL] = holding->ns,
        .code = holding->code,
        .line = line,
        .summary = format(arena, "%s waits for the GIL, held by %s", search_subject(search),
                          line_in_words(arena, holding->code, line)),
        .evidence = holder ? format(arena, "The thread \"%s\" runs that.", holder)
                           : "Another thread runs that.",
        .advice = "Move it to a process of its own, or into code that releases the GIL.",
    };
}

void find_gil(Search *search) {
    VEC_EACH (total, search->totals) {
        if (total->cause == CAUSE_GIL &&
            total->ns >= search_running_ns(search) / 100 * GIL_PERCENT) {
            search_report(search, word(search, total));
        }
    }
}
