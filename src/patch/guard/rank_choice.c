#include "patch/guard/rank_choice.h"

#include "patch/python/words.h"

#include <assert.h>

/** How many callers up a site is followed, to see whether a constructor leads to it. */
enum { MOST_CALLERS = 3 };

static bool statement_uses(Program *program, StatementId id, const char *dotted) {
    Str code = statement_code(program->document, id);
    for (Str rest = str(dotted); rest.len;) {
        if (word_find(code, 0, str_cut(&rest, '.')) == NOT_FOUND) {
            return false;
        }
    }
    NODE_EACH_WITHIN (node, program_facts(program, id)->root) {
        bool is_chain = node->kind == NODE_ATTRIBUTE || node_is_variable(node);
        const char *found = is_chain ? node_dotted(program->document, node) : NULL;
        if (found && same(found, dotted)) {
            return true;
        }
    }
    return false;
}

/** Whether the code in `region` reads or sets the chain `dotted`. */
static bool region_uses(RankChoice *choice, StatementId region, const char *dotted) {
    Program *program = choice->program;
    choice->asked.arena = program->arena;
    size_t number = map_add(&choice->asked, str(format(program->arena, "%u %s", region, dotted)));
    if (number == choice->answers.count) {
        StatementIds mentions =
            document_mentions(program->document, statement_extent(program->document, region),
                              dotted_last(str(dotted)));
        bool uses = false;
        for (size_t i = 0; i < mentions.count && !uses; i++) {
            uses = statement_uses(program, mentions.items[i], dotted);
        }
        VEC_PUSH(program->arena, choice->answers, uses);
    }
    assert(number < choice->answers.count);
    return choice->answers.items[number];
}

static bool candidate_is_used(RankChoice *choice, const Site *site, const Value *candidate) {
    const Document *document = choice->program->document;
    StatementId class = statement_enclosing(document, site->statement, STATEMENT_CLASS);
    const char *name = value_text(candidate, "name"), *holder = value_text(candidate, "or-uses");
    const char *owner = value_text(candidate, "or-class");
    if (owner && definition_is(document, class, owner)) {
        return true;
    }
    // The function is the smaller search, and mostly enough.
    StatementId regions[] = {site->function,
                             class && class < site->function ? class : site->function};
    for (size_t i = 0; i < COUNT_OF(regions); i++) {
        if (region_uses(choice, regions[i], name) ||
            (holder && region_uses(choice, regions[i], holder))) {
            return true;
        }
    }
    return false;
}

/** The first statement of `def` that binds `dotted` or a part that leads to it; else MODULE. */
static StatementId first_binding(Program *program, StatementId def, const char *dotted) {
    Document *document = program->document;
    Str rest = str(dotted);
    str_cut(&rest, '.');
    StatementIds mentions =
        document_mentions(document, statement_extent(document, def), dotted_first(rest));
    VEC_EACH (id, mentions) {
        const Facts *facts = program_facts(program, *id);
        VEC_EACH (binding, facts->binds) {
            const char *target = binding->target->kind == NODE_ATTRIBUTE
                                     ? node_dotted(document, binding->target)
                                     : NULL;
            if (target && binding->value && dotted_starts(str(dotted), str(target))) {
                return *id;
            }
        }
    }
    return MODULE;
}

/** Whether a constructor gets to statement `id`, maybe through calls, before it sets `dotted`. */
static bool is_set_too_late(Program *program, StatementId id, const char *dotted,
                            int callers_left) {
    StatementId def = program_function(program, id);
    if (def == MODULE) {
        return false;
    }
    if (definition_is_constructor(program->document, def)) {
        return first_binding(program, def, dotted) >= id;
    }
    Spots references = callers_left ? program_references(program, def) : (Spots){0};
    VEC_EACH (reference, references) {
        if (reference_call(reference->node) &&
            is_set_too_late(program, reference->statement, dotted, callers_left - 1)) {
            return true;
        }
    }
    return false;
}

/** Whether the site's own function is the only one to set `dotted`, and does so after the site. */
static bool is_set_only_later(Program *program, const Site *site, const char *dotted) {
    Document *document = program->document;
    StatementId later = first_binding(program, site->function, dotted);
    if (later < site->statement) {
        return false;
    }
    StatementId class = statement_enclosing(document, site->statement, STATEMENT_CLASS);
    StatementIds constructors = class ? callee_functions(program, class) : (StatementIds){0};
    VEC_EACH (constructor, constructors) {
        if (*constructor != site->function && first_binding(program, *constructor, dotted)) {
            return false;
        }
    }
    return true;
}

bool rank_choose(RankChoice *choice, const Site *site, const char **rank) {
    OpRun *run = choice->run;
    Program *program = choice->program;
    const RankSpec *spec = choice->spec;
    size_t offset = statement_get(run->document, site->statement)->start;
    if (spec->given.node) {
        bool bracket = node_precedence(spec->given.document, spec->given.node) < BINDS_AS_OPERAND;
        *rank =
            format(run->arena, bracket ? "(%s)" : "%s", value_text(spec->settings, "expression"));
        if (!names_require_defined(program->names, site->statement, spec->given, (Strings){0},
                                   &run->detail)) {
            return op_refuse_at(run, offset);
        }
        return true;
    }
    Strings tried = {0};
    VEC_EACH (candidate, spec->candidates) {
        *rank = value_text(candidate, "name");
        Resolution root;
        if (!names_resolve(program->names, site->statement, dotted_first(str(*rank)), &root,
                           &run->detail)) {
            return false;
        }
        bool has_value = root.bindings.count && candidate_is_used(choice, site, candidate) &&
                         !is_set_only_later(program, site, *rank) &&
                         !is_set_too_late(program, site->statement, *rank, MOST_CALLERS);
        if (has_value || program->failed) {
            return !program->failed;
        }
        VEC_PUSH(run->arena, tried, *rank);
    }
    const char *advice = value_text(spec->settings, "if-no-rank");
    const char *help = format(run->arena, "tried %s; %s", strings_join(run->arena, tried, ", "),
                              advice ? advice : "give the rank's expression");
    return REFUSE(run, offset, help, "no rank is in scope in %s",
                  definition_path(run->document, statement_scope(run->document, site->statement)));
}
