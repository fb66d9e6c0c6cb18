// Checks that a recipe's statements mean, in the patched function, what they seem to mean:
//
//     def step(self):
//         if self.ready: n = 1
//         run(limit)            before this, `print(n)` is refused: `n` may be unbound
//                               so is `limit = 0`: it would hide the global that `run` gets
#include "patch/python/snippet.h"

#include "patch/python/control_flow.h"
#include "patch/python/document.h"
#include "patch/python/facts.h"
#include "patch/python/words.h"

StatementId snippet_length(const Document *snippet) {
    return (StatementId)snippet->outline.statements.count - 1;
}

/** What the statement has that would be invalid in some places, or change the code around it. */
static const char *forbidden_part(const Document *snippet, StatementId id, const Facts *facts) {
    Str keyword = statement_keyword(snippet, id);
    bool jumps = facts->exit == EXIT_BREAK || facts->exit == EXIT_CONTINUE;
    if (statement_is_definition(snippet, id)) {
        return "a def or a class";
    }
    if (facts->gives.count || (jumps && !statement_loop(snippet, id))) {
        return "return, yield, or a break or continue without its loop";
    }
    if (str_among(keyword, "global nonlocal del")) {
        return "global, nonlocal or del";
    }
    Str code = statement_code(snippet, id);
    if (word_find(code, 0, str("await")) != NOT_FOUND ||
        word_find(code, 0, str("async")) != NOT_FOUND) {
        return "await or async";
    }
    if (str_is(keyword, "from") && (str_ends(code, "*") || str_contains(code, "__future__"))) {
        return "an import of * or from __future__";
    }
    return NULL;
}

static bool check_statements(Document *snippet, Error *error) {
    if (!snippet_length(snippet)) {
        return FAIL(error, "write at least one statement", "there is no code to insert");
    }
    for (StatementId id = 1; id <= snippet_length(snippet); id++) {
        const Facts *facts = facts_of(snippet, id, error);
        if (!facts) {
            return false;
        }
        const char *part = forbidden_part(snippet, id, facts);
        if (part) {
            return FAIL(error, "leave it out, or use the operation replace",
                        "inserted code cannot have %s", part);
        }
    }
    return true;
}

Document *snippet_open(Str text, Error *error) {
    Document *snippet = document_open(text, error);
    if (snippet && check_statements(snippet, error)) {
        return snippet;
    }
    if (error->line) {
        error_set(error, "write whole Python statements", "%s", error->message);
    }
    document_close(&snippet);
    return NULL;
}

bool snippet_is_simple(const Document *snippet) {
    for (StatementId id = 1; id <= snippet_length(snippet); id++) {
        if (!statement_is_simple(snippet, id)) {
            return false;
        }
    }
    return true;
}

const char *snippet_join(Arena *arena, const Document *snippet) {
    Strings statements = {0};
    for (StatementId id = 1; id <= snippet_length(snippet); id++) {
        Str text = str_slice(snippet->text, statement_span(snippet, id));
        VEC_PUSH(arena, statements, str_copy(arena, text));
    }
    return strings_join(arena, statements, "; ");
}

static bool statements_equal(Document *snippet, StatementId ours, Document *document,
                             StatementId theirs) {
    if (!statement_is_simple(snippet, ours) || !statement_is_simple(document, theirs)) {
        return str_equal(str_slice(snippet->text, statement_span(snippet, ours)),
                         str_slice(document->text, statement_span(document, theirs)));
    }
    // The snippet's have all been parsed, and a statement that is not valid is none of them.
    Error *unwanted = IGNORE_ERROR;
    Expression a = {.document = snippet, .node = document_parse(snippet, ours, unwanted)};
    Expression b = {.document = document, .node = document_parse(document, theirs, unwanted)};
    return b.node && expression_equal(a, b);
}

bool snippet_is_at(Document *snippet, Document *document, StatementId parent, StatementId first) {
    StatementId shift = first - 1;
    if (first + snippet_length(snippet) > document->outline.statements.count) {
        return false;
    }
    for (StatementId id = 1; id <= snippet_length(snippet); id++) {
        const Statement *ours = statement_get(snippet, id);
        const Statement *theirs = statement_get(document, id + shift);
        if (theirs->parent != (ours->parent == MODULE ? parent : ours->parent + shift) ||
            theirs->after != ours->after + shift ||
            !statements_equal(snippet, id, document, id + shift)) {
            return false;
        }
    }
    return true;
}

/** The `global` or `nonlocal` statement for `name` in `scope`; MODULE if there is none. */
static StatementId find_declaration(Document *document, StatementId scope, Str name) {
    StatementIds mentions = document_mentions(document, statement_extent(document, scope), name);
    VEC_EACH (id, mentions) {
        if (statement_scope(document, *id) == scope &&
            str_among(statement_keyword(document, *id), "global nonlocal")) {
            return *id;
        }
    }
    return MODULE;
}

static bool require_not_declared_later(Document *document, StatementId id, Str name, Error *error) {
    return find_declaration(document, statement_scope(document, id), name) <= id ||
           FAIL(error, "move that declaration up, or use another name",
                "'%.*s' is declared global or nonlocal further down", STR_ARG(name));
}

/**
 * Fails if `name` is a variable of the function, and some way to statement `id` leaves it unset.
 * `is_new` says that the new code makes it such a variable, if it was none.
 */
static bool require_definitely_assigned(Names *names, StatementId id, Str name, bool is_new,
                                        Error *error) {
    Document *document = names->document;
    StatementId scope = statement_scope(document, id);
    Bindings own;
    if (!names_in_scope(names, scope, name, &own, error)) {
        return false;
    }
    bool in_function = statement_get(document, scope)->kind == STATEMENT_DEF;
    bool is_local =
        (is_new || (in_function && own.count)) && !find_declaration(document, scope, name);
    return !is_local || is_definitely_assigned(document, own, id) ||
           FAIL(error, "give it a value at the top of the function, or insert at another place",
                "the name '%.*s' may have no value here: only some ways to this line set it",
                STR_ARG(name));
}

/** Fails if binding `name` beside statement `id` makes a new variable that hides one in use. */
static bool require_free_to_bind(Names *names, StatementId id, Str name, bool is_read_first,
                                 Error *error) {
    Document *document = names->document;
    StatementId scope = statement_scope(document, id);
    Bindings own;
    StatementIds uses = {0};
    if (!require_not_declared_later(document, id, name, error) ||
        !names_in_scope(names, scope, name, &own, error) ||
        !names_find_uses(names, scope, name, &uses, error)) {
        return false;
    }
    if (own.count || find_declaration(document, scope, name) || (!uses.count && !is_read_first)) {
        return true;
    }
    return FAIL(error, "use another name, or change the object without assigning to its name",
                "binding '%.*s' here would hide the outer one, which %s reads", STR_ARG(name),
                uses.count ? definition_path(document, scope) : "the new code");
}

/** Whether the statement takes the value of a variable of this name. */
static bool reads_variable(const Document *document, const Facts *facts, Str name) {
    bool found = false;
    VEC_EACH (read, facts->reads) {
        found |= str_equal(node_text(document, *read), name);
    }
    return found;
}

/** Fails if `ours`, beside statement `id`, would change a variable that is in use there. */
static bool require_no_overwrite(Names *names, StatementId id, Str name, const Binding *ours,
                                 Error *error) {
    Document *document = names->document;
    StatementId scope = statement_scope(document, id);
    Bindings own;
    StatementIds uses = {0};
    if (!names_in_scope(names, scope, name, &own, error) ||
        !names_find_uses(names, scope, name, &uses, error)) {
        return false;
    }
    bool is_declared = find_declaration(document, scope, name);
    bool changes = is_declared;
    VEC_EACH (theirs, own) {
        changes |= !(ours->path && theirs->path && same(ours->path, theirs->path));
    }
    // Only a function's own variables are out of reach of other files.
    bool is_used = is_declared ||
                   (statement_get(document, scope)->kind != STATEMENT_DEF && !str_is(name, "_"));
    VEC_EACH (use, uses) {
        const Facts *facts = facts_of(document, *use, error);
        if (!facts) {
            return false;
        }
        is_used |= reads_variable(document, facts, name);
    }
    return !changes || !is_used ||
           FAIL(error, "use another name; or, if that is meant, list it under `overwrites`",
                "the new code would overwrite '%.*s', a variable of %s", STR_ARG(name),
                definition_path(document, scope));
}

static Bindings bindings_named(Document *snippet, Bindings all, Str name) {
    Bindings named = {0};
    VEC_EACH (binding, all) {
        if (str_equal(node_text(snippet, binding->target), name)) {
            VEC_PUSH(&snippet->arena, named, *binding);
        }
    }
    return named;
}

bool snippet_require_names(Document *snippet, Names *names, StatementId id, Strings overwrites,
                           BoundNames *given, Error *error) {
    Arena *arena = &names->document->arena;
    Strings outer = {0}; // The names that the snippet has taken from the document so far.
    Bindings bound = {0};
    for (StatementId ours = 1; ours <= snippet_length(snippet); ours++) {
        const Facts *facts = facts_of(snippet, ours, error);
        if (!facts) {
            return false;
        }
        VEC_EACH (read, facts->reads) {
            if ((*read)->kind != NODE_IDENTIFIER || is_bound_in_expression(snippet, *read)) {
                continue;
            }
            Expression variable = {.document = snippet, .node = *read};
            Str name = node_text(snippet, *read);
            if (!names_require_defined(names, id, variable, given->possibly, error) ||
                !require_not_declared_later(names->document, id, name, error)) {
                return false;
            }
            if (strings_contain(given->definitely, name) ||
                is_definitely_assigned(snippet, bindings_named(snippet, bound, name), ours)) {
                continue;
            }
            if (!require_definitely_assigned(names, id, name,
                                             strings_contain(given->possibly, name), error)) {
                return false;
            }
            VEC_PUSH(arena, outer, str_copy(arena, name));
        }
        VEC_EACH (binding, facts->binds) {
            Str name = node_text(snippet, binding->target);
            if (binding->target->kind != NODE_IDENTIFIER) {
                continue;
            }
            if (!require_free_to_bind(names, id, name, strings_contain(outer, name), error)) {
                return false;
            }
            if (binding->kind == BINDING_NO_VALUE) {
                continue;
            }
            if (!strings_contain(overwrites, name) &&
                !require_no_overwrite(names, id, name, binding, error)) {
                return false;
            }
            VEC_PUSH(arena, given->possibly, str_copy(arena, name));
            VEC_PUSH(arena, bound, *binding);
        }
    }
    VEC_EACH (binding, bound) {
        Str name = node_text(snippet, binding->target);
        if (is_definitely_assigned_at_end(snippet, bindings_named(snippet, bound, name))) {
            VEC_PUSH(arena, given->definitely, str_copy(arena, name));
        }
    }
    return true;
}
