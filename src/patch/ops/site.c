#include "patch/ops/site.h"

#include "base/text.h"
#include "patch/python/expression.h"
#include "patch/python/facts.h"
#include "patch/python/words.h"

#include <assert.h>

static const Node *inside_bool(const Document *document, const Node *node) {
    for (;;) {
        node = node_ungroup(node);
        if (node->kind != NODE_CALL || !str_is(node_text(document, node->child), "bool")) {
            return node;
        }
        const Node *arguments = node_part(node, ROLE_ARGUMENTS), *only = arguments->child;
        if (arguments->kind != NODE_ARGUMENT_LIST || !only || only->next ||
            only->kind == NODE_KEYWORD_ARGUMENT || node_is_starred(document, only)) {
            return node;
        }
        node = only;
    }
}

void collect_operands(Document *document, const Node *node, Nodes *operands) {
    node = inside_bool(document, node);
    if (node_is_and(document, node)) {
        collect_operands(document, node_part(node, ROLE_LEFT), operands);
        collect_operands(document, node_part(node, ROLE_RIGHT), operands);
    } else {
        VEC_PUSH(&document->arena, *operands, node);
    }
}

void site_add_condition(OpRun *run, const Site *site, const char *condition) {
    bool bracket = node_precedence(run->document, site->value) < BINDS_AS_AND;
    if (bracket) {
        op_insert(run, site->value->start, "(");
    }
    op_insert(run, site->value->end,
              format(run->arena, "%s and %s", bracket ? ")" : "", condition));
    Str place = site->is_if ? str("the if") : site->flag;
    op_site(run, STATUS_APPLIED, site->value->end, "added `and %s` to %.*s", condition,
            STR_ARG(place));
}

/** All that gives `target` a value, in source order. */
static bool find_bindings(OpRun *run, const char *target, Bindings *found) {
    Document *document = run->document;
    StatementIds mentions =
        document_mentions(document, (Span){0, document->text.len}, dotted_last(str(target)));
    VEC_EACH (id, mentions) {
        const Facts *facts = facts_of(document, *id, &run->detail);
        if (!facts) {
            return false;
        }
        VEC_EACH (binding, facts->binds) {
            const char *name = node_dotted(document, binding->target);
            if (name && same(name, target) && binding->value) {
                VEC_PUSH(run->arena, *found, *binding);
            }
        }
    }
    return true;
}

bool sites_of_assignment(OpRun *run, const char *target, Sites *sites) {
    Document *document = run->document;
    Bindings bindings = {0};
    if (!find_bindings(run, target, &bindings)) {
        return false;
    }
    const Binding *in_module = NULL;
    VEC_EACH (binding, bindings) {
        StatementId id = binding->statement, function = statement_outer_function(document, id);
        const Binding *other = function == MODULE ? in_module : NULL;
        if (function && binding > bindings.items &&
            statement_encloses(document, function, binding[-1].statement)) {
            other = binding - 1;
        }
        if (function == MODULE) {
            in_module = binding;
        }
        bool wanted = statement_is_in(document, id, run->within);
        if (other && (wanted || statement_is_in(document, other->statement, run->within))) {
            return REFUSE(run, binding->target->start, "assign it once, or edit it by hand",
                          "%s is assigned more than once in %s: here and on line %zu", target,
                          definition_path(document, function),
                          text_line_of(document->text, other->target->start));
        }
        if (wanted &&
            (binding->kind != BINDING_ASSIGNMENT || binding->value->kind == NODE_EXPRESSION_LIST)) {
            return REFUSE(run, binding->target->start, "give it a plain assignment of its own",
                          "%s is set by a chained, tuple or other compound assignment", target);
        }
        if (wanted) {
            VEC_PUSH(run->arena, *sites,
                     (Site){.statement = id,
                            .function = function,
                            .value = inside_bool(document, binding->value),
                            .flag = dotted_last(str(target))});
        }
    }
    return true;
}

/** The `if` or `elif` around statement `id` in its own scope; MODULE if there is none. */
static StatementId enclosing_if(const Document *document, StatementId id, Str flag) {
    StatementId scope = statement_scope(document, id);
    while ((id = statement_get(document, id)->parent) != scope) {
        StatementKind kind = statement_get(document, id)->kind;
        if ((kind == STATEMENT_IF || kind == STATEMENT_ELIF) &&
            (!flag.len || word_find(statement_code(document, id), 0, flag) != NOT_FOUND)) {
            return id;
        }
    }
    return MODULE;
}

static int compare_sites(const void *a, const void *b) {
    return COMPARE(((const Site *)a)->statement, ((const Site *)b)->statement);
}

bool sites_of_if(OpRun *run, Strings callees, const char *tested, Sites *sites) {
    Document *document = run->document;
    Str flag = dotted_last(str(tested ? tested : ""));
    Calls found;
    if (!calls_find(document, callees, run->within, &found, &run->detail)) {
        return false;
    }
    VEC_EACH (call, found.calls) {
        StatementId id = enclosing_if(document, call->statement, flag);
        if (id == MODULE) {
            continue;
        }
        const Node *header = document_parse(document, id, &run->detail);
        if (!header) {
            return false;
        }
        if (statement_continuation(document, id)) {
            return REFUSE(run, header->start, "edit it by hand",
                          "this if has an else, which a new condition would make run more often");
        }
        VEC_PUSH(run->arena, *sites,
                 (Site){.statement = id,
                        .function = statement_outer_function(document, id),
                        .value = inside_bool(document, node_part(header, ROLE_CONDITION)),
                        .flag = flag,
                        .is_if = true});
    }
    VEC_SORT_UNIQUE(*sites, compare_sites); // Several calls can share an `if`.
    return true;
}

bool site_require_sure_call(OpRun *run, const Call *call) {
    Document *document = run->document;
    if (call->other_binding) {
        return REFUSE(run, call->node->start, "give the two different names in the source",
                      "this may call %s, or what line %zu binds to `%s`", call->callee,
                      text_line_of(document->text, call->other_binding->start),
                      node_summary(document, call->other_binding));
    }
    return true;
}

void sites_note_escapes(OpRun *run, const Calls *found) {
    enum { MOST_LINES = 10 };
    if (!found->escapes.count) {
        return;
    }
    Strings lines = {0};
    Cursor cursor = {0};
    size_t previous = 0;
    VEC_EACH (escape, found->escapes) {
        size_t line = cursor_advance(&cursor, run->document->text, escape->node->start);
        if (line == previous) {
            continue;
        }
        if (lines.count == MOST_LINES) {
            VEC_PUSH(run->arena, lines, "and more");
            break;
        }
        VEC_PUSH(run->arena, lines, format(run->arena, "%zu", line));
        previous = line;
    }
    assert(lines.count > 0); // Lines count from 1, so the first escape was listed.
    const char *first = lines.items[0], *others = "";
    if (lines.count > 1) {
        Strings rest = {.items = lines.items + 1, .count = lines.count - 1};
        others = format(run->arena, " (see also line %s)", strings_join(run->arena, rest, ", "));
    }
    op_note(
        run,
        "line %s uses %s in a way that cannot be followed%s; calls made that way are not edited",
        first, found->escapes.items[0].path, others);
}
