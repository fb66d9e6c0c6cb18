// Whether the calls that the user has in mind would go through a wrapper at all.
#include "patch/ops/wrapping.h"

#include "base/text.h"
#include "patch/python/family.h"
#include "patch/python/import_time.h"

enum { MOST_NAMED = 4 };

static bool require_no_use_at_import(Wrapping *wrapping) {
    OpRun *run = wrapping->run;
    ImportTimeUse use;
    if (!import_time_use(wrapping->graph, wrapping->function.statement, wrapping->until,
                         HELPER_PREFIX, &use, &run->detail)) {
        return false;
    }
    const char *help = "move the code that leads here under `if __name__ == \"__main__\":`";
    if (use.node && use.starter) {
        return REFUSE(run, use.node->start, help,
                      "`%s` on line %zu runs at import, and what it starts may get here before the "
                      "wrapper is in place",
                      node_summary(run->document, use.starter),
                      text_line_of(run->document->text, use.starter->start));
    }
    if (use.node && use.node->role == ROLE_FUNCTION) {
        return REFUSE(run, use.node->start, help,
                      "code that runs at import calls it here, before the wrapper is in place");
    }
    return !use.node ||
           REFUSE(run, use.node->start, "choose a function that it calls",
                  "code that runs at import uses it here, and would keep the unwrapped one");
}

static const char *list_of(OpRun *run, StatementIds defs) {
    Strings paths = {0};
    for (size_t i = 0; i < defs.count && i < MOST_NAMED; i++) {
        VEC_PUSH(run->arena, paths, definition_path(run->document, defs.items[i]));
    }
    if (defs.count > MOST_NAMED) {
        VEC_PUSH(run->arena, paths, format(run->arena, "and %zu more", defs.count - MOST_NAMED));
    }
    return strings_join(run->arena, paths, ", ");
}

static bool judge_overrides(Wrapping *wrapping) {
    OpRun *run = wrapping->run;
    StatementId def = wrapping->function.statement;
    bool has_main_guard = wrapping->until < run->document->outline.statements.count;
    Overriding found;
    if (!family_find_overrides(&wrapping->graph, def, has_main_guard, &found, &run->detail)) {
        return false;
    }
    if (!found.overrides.count) {
        if (found.only_raises) {
            op_note(run, "%s only raises NotImplementedError; a subclass's method is not wrapped",
                    wrapping->name);
        }
        return true;
    }
    const char *overrides = list_of(run, found.overrides);
    const char *help = format(run->arena, "choose an override: %s", overrides);
    size_t start = statement_get(run->document, def)->start;
    if (found.only_raises) {
        return REFUSE(run, start, help, "it only raises NotImplementedError, and is overridden");
    }
    if (found.only_overriders_are_made && !found.is_inherited) {
        return REFUSE(
            run, start, help,
            "this program makes only subclasses in which it is overridden and not called");
    }
    op_note(run, "%s is overridden by %s, whose calls do not go through the wrapper",
            wrapping->name, overrides);
    return true;
}

bool wrapping_require_reach(Wrapping *wrapping) {
    bool is_method = statement_scope(wrapping->run->document, wrapping->function.statement);
    return require_no_use_at_import(wrapping) && (!is_method || judge_overrides(wrapping));
}
