#include "trace/analyse/cost.h"
#include "trace/model/kernel_name.h"
#include "trace/model/name_lists.h"

#include <ctype.h>

const char *category_name(Category category) {
    static const char *const NAMES[] = {"gemm",        "attention", "moe",  "communication", "norm",
                                        "elementwise", "sampling",  "copy", "other"};
    return NAMES[category];
}

/** A list in patches/trace-names.txt, and what it says of a name. */
typedef struct NameCategory {
    const char *list;
    Category category;
    bool is_general;      ///< Such work serves many ends, so the stack decides if it can.
    bool fits_namespaces; ///< It also holds for every kernel in a namespace that it fits.
} NameCategory;

/** The first that fits holds: `moe_gemm` is no plain product, and `gemm_silu` not elementwise. */
static const NameCategory LISTS[] = {
    {"category communication", CATEGORY_COMMUNICATION, false},
    {"category attention", CATEGORY_ATTENTION, .fits_namespaces = true},
    {"category norm", CATEGORY_NORM, false},
    {"category moe", CATEGORY_MOE, .fits_namespaces = true},
    {"category gemm", CATEGORY_GEMM, false},
    {"category sampling", CATEGORY_SAMPLING, .fits_namespaces = true},
    {"general sampling", CATEGORY_SAMPLING, true},
    {"general norm", CATEGORY_NORM, true},
    {"category copy", CATEGORY_COPY, false},
    {"general elementwise", CATEGORY_ELEMENTWISE, true},
    {"category elementwise", CATEGORY_ELEMENTWISE, false},
};

static const NameCategory COLLECTIVE = {.category = CATEGORY_COMMUNICATION},
                          NORM = {.category = CATEGORY_NORM},
                          ELEMENTWISE = {.category = CATEGORY_ELEMENTWISE},
                          UNLISTED = {.category = CATEGORY_OTHER, .is_general = true};

/** In lower case, and without the namespace and the `_` of an operator such as `aten::add_`. */
static Str plain_name(Arena *arena, Str name) {
    size_t colons = str_find(name, 0, str("::"));
    if (colons != NOT_FOUND) {
        name = str_from(name, colons + strlen("::"));
        name.len -= str_ends(name, "_");
    }
    char *lower = str_copy(arena, name);
    for (size_t at = 0; at < name.len; at++) {
        lower[at] = (char)tolower((uint8_t)lower[at]);
    }
    return (Str){lower, name.len};
}

static const NameCategory *look_up(Arena *arena, Str name) {
    if (kernel_is_collective(name)) {
        return &COLLECTIVE;
    }
    Str class = frame_parse(name).class;
    Str work = plain_name(arena, class.len ? class : kernel_work(name));
    if (class.len && name_is_in(work, "container modules")) {
        return &UNLISTED;
    }
    if (name_is_in(work, "fused kernels")) {
        return name_is_in(work, "category norm") ? &NORM : &ELEMENTWISE;
    }
    for (size_t i = 0; i < COUNT_OF(LISTS); i++) {
        if (name_is_in(work, LISTS[i].list) ||
            (LISTS[i].fits_namespaces && kernel_namespace_is_in(name, LISTS[i].list))) {
            return &LISTS[i];
        }
    }
    return name_is_in(name, "elementwise wrappers") ? &ELEMENTWISE : &UNLISTED;
}

static const NameCategory *category_of_name(Categorizer *categorizer, NameId name) {
    while (categorizer->by_name.count <= name) {
        VEC_PUSH(categorizer->arena, categorizer->by_name, NULL);
    }
    const NameCategory **known = &categorizer->by_name.items[name];
    if (!*known) {
        *known = look_up(categorizer->arena, trace_name(categorizer->trace, name));
    }
    return *known;
}

/** The innermost operator or module. A level's index is greater than those of all around it. */
static StackId operator_or_module(const Trace *trace, StackId stack) {
    const Innermost *innermost = trace_innermost(trace, stack);
    return innermost->op > innermost->module ? innermost->op : innermost->module;
}

Category categorize(Categorizer *categorizer, NameId kernel, StackId stack) {
    const Trace *trace = categorizer->trace;
    const NameCategory *best = category_of_name(categorizer, kernel);
    while (best->is_general && (stack = operator_or_module(trace, stack)) != NO_STACK) {
        const Level *level = &trace->levels.items[stack];
        const NameCategory *outer = category_of_name(categorizer, level->name);
        if (best == &UNLISTED || !outer->is_general) {
            best = outer;
        }
        stack = level->outer;
    }
    return best->category;
}
