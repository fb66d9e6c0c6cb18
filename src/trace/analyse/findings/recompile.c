// The server compiles again after its first step.
#include "trace/analyse/findings.h"

static Finding word(const Search *search, const Total *compiling) {
    Arena *arena = search->arena;
    int64_t each_ns = compiling->ns / greater(1, compiling->count);
    return (Finding){
        .claims[CAUSE_COMPILING] = compiling->ns,
        .count = compiling->count,
        .code = compiling->code,
        .figures = {{"each_ns", each_ns}},
        .summary =
            format(arena, "Steps stop to compile, in %s", code_in_words(arena, compiling->code)),
        .evidence = format(arena, "It takes %s in %s.", time_text(arena, each_ns),
                           search_steps_in_words(search, compiling->count)),
        .advice = "See which size or constant is new each time. Make it an ordinary argument, or "
                  "warm the server up with it.",
    };
}

void find_recompile(Search *search) {
    VEC_EACH (total, search->totals) {
        if (total->cause == CAUSE_COMPILING && search->trace->steps.count &&
            search_is_share(search, total->ns, LEAST_FINDING_PERCENT)) {
            search_report(search, word(search, total));
        }
    }
}
