#include "python/calls.h"

#include "python/names.h"
#include "python/words.h"

typedef struct {
    Document *document;
    Strings callees;
    Names names;
    Map firsts; ///< Names that a call's dotted chain can start with.
    Map lasts;  ///< And end with.
} Finder;

bool calls_may_occur(Str text, Strings callees) {
    VEC_EACH (callee, callees) {
        bool spelled = true;
        // From the end: the last parts are the rarest.
        for (Str rest = str(*callee); spelled && rest.len;) {
            Str part = dotted_last(rest);
            spelled = word_find(text, 0, part) != NOT_FOUND;
            rest.len -= part.len + (part.len < rest.len);
        }
        if (spelled) {
            return true;
        }
    }
    return false;
}

static void add_alias(Finder *finder, const Binding *import) {
    Str path = str(import->path);
    VEC_EACH (callee, finder->callees) {
        Str whole = str(*callee);
        if (!dotted_starts(whole, path)) {
            continue;
        }
        if (import->kind == BINDING_IMPORT) {
            Str alias = node_text(finder->document, import->target);
            map_add(&finder->firsts, alias);
            map_add(&finder->lasts, whole.len == path.len ? alias : dotted_last(whole));
        } else if (whole.len > path.len) {
            map_add(&finder->firsts, dotted_first(str_from(whole, path.len + 1)));
        }
    }
}

static bool collect_aliases(Finder *finder, Error *error) {
    Document *document = finder->document;
    Map modules = {.arena = &document->arena};
    VEC_EACH (callee, finder->callees) {
        map_add(&modules, dotted_first(str(*callee)));
        map_add(&finder->firsts, dotted_first(str(*callee)));
        map_add(&finder->lasts, dotted_last(str(*callee)));
    }
    Bindings imports = {0};
    for (StatementId id = 1; id < document->outline.statements.count; id++) {
        if (statement_get(document, id)->kind == STATEMENT_IMPORT &&
            words_mentioned(&modules, statement_code(document, id)) &&
            !bindings_of(document, id, &imports, error)) {
            return false;
        }
    }
    VEC_EACH (import, imports) {
        add_alias(finder, import);
    }
    return true;
}

static const char *callee_named(const Finder *finder, const char *path, const char *attributes) {
    VEC_EACH (callee, finder->callees) {
        Str rest = str(*callee);
        if (str_take(&rest, path) && str_is(rest, attributes)) {
            return *callee;
        }
    }
    return NULL;
}

static bool is_none_value(const Node *value) {
    while (value && value->kind == NODE_ASSIGNMENT) {
        value = node_part(value, ROLE_RIGHT);
    }
    return value && value->kind == NODE_NONE;
}

/** Fills in the callee and the rival of `call`, if the chain `function` names one. */
static bool identify(Finder *finder, const Node *function, Call *call, Error *error) {
    Document *document = finder->document;
    const Node *root = node_chain_root(function);
    Str first = root ? node_text(document, root) : str("");
    if (!root || !map_has(&finder->firsts, first) || is_bound_in_expression(document, root)) {
        return true;
    }
    const char *dotted = node_dotted(document, function);
    if (!map_has(&finder->lasts, dotted_last(str(dotted)))) {
        return true;
    }
    Resolution resolution;
    if (!names_resolve(&finder->names, call->statement, first, &resolution, error)) {
        return false;
    }
    bool plain = dotted[first.len] == '\0';
    if (str_among(first, "self cls") ||
        (resolution.is_global && (plain || !resolution.bindings.count))) {
        call->callee = callee_named(finder, dotted, "");
    }
    if (call->callee) {
        return true;
    }
    VEC_EACH (reaching, resolution.bindings) {
        const Binding *binding = *reaching;
        const char *callee =
            binding->path ? callee_named(finder, binding->path, dotted + first.len) : NULL;
        // `except ImportError: profile = None` leaves nothing else to call.
        bool is_none = is_none_value(binding->value);
        if (callee) {
            call->callee = callee;
        } else if (!is_none) {
            call->rival = binding->target;
        }
    }
    return true;
}

/** Whether the value of the node is kept for later: `f = node`, `partial(node)`, `f(k=node)`. */
static bool is_handed_on(const Node *node) {
    NodeKind holder = node->parent ? node->parent->kind : NODE_OTHER;
    return (node->kind == NODE_ATTRIBUTE || node->kind == NODE_IDENTIFIER) &&
           ((holder == NODE_ASSIGNMENT && node->role == ROLE_RIGHT) ||
            (holder == NODE_KEYWORD_ARGUMENT && node->role == ROLE_VALUE) ||
            holder == NODE_CONDITIONAL || holder == NODE_ARGUMENT_LIST);
}

static bool search_statement(Finder *finder, StatementId id, Calls *found, Error *error) {
    Arena *arena = &finder->document->arena;
    const Node *root = document_parse(finder->document, id, error);
    NODE_EACH_WITHIN (node, root) {
        Call call = {.statement = id, .node = node};
        bool is_call = node->kind == NODE_CALL;
        if ((is_call || is_handed_on(node)) &&
            !identify(finder, is_call ? node->child : node, &call, error)) {
            return false;
        }
        if (call.callee && is_call) {
            VEC_PUSH(arena, found->calls, call);
        } else if (call.callee) {
            VEC_PUSH(arena, found->uses, call);
        }
    }
    return root;
}

static int compare_ids(const void *a, const void *b) {
    return COMPARE(*(const StatementId *)a, *(const StatementId *)b);
}

bool calls_find(Document *document, Strings callees, const char *within, Calls *found,
                Error *error) {
    Arena *arena = &document->arena;
    Finder finder = {document, callees, names_open(document, callees), {arena}, {arena}};
    *found = (Calls){0};
    if (!calls_may_occur(document->outline.code, callees)) {
        return true;
    }
    if (!collect_aliases(&finder, error)) {
        return false;
    }
    StatementIds candidates = {0};
    VEC_EACH (last, finder.lasts.keys) {
        StatementIds mentions = document_mentions(document, (Span){0, document->text.len}, *last);
        VEC_EACH (id, mentions) {
            VEC_PUSH(arena, candidates, *id);
        }
    }
    VEC_SORT_UNIQUE(candidates, compare_ids);
    VEC_EACH (id, candidates) {
        if (statement_get(document, *id)->kind != STATEMENT_IMPORT &&
            words_mentioned(&finder.firsts, statement_code(document, *id)) &&
            statement_is_in(document, *id, within) &&
            !search_statement(&finder, *id, found, error)) {
            return false;
        }
    }
    return true;
}
