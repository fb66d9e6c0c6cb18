#include "python/import_time.h"

#include "python/words.h"

typedef struct {
    Names *names;
    Document *document;
    StatementId def;
    Map defined;               ///< The names of all defs and classes.
    VEC(StatementIds) by_name; ///< Their statements, by the number of the name.
    bool *reached;             ///< By statement.
    StatementIds pending;      ///< Reached defs whose bodies are still to be read.
    const Node *use;
    Error *error;
} Search;

static void index_definitions(Search *search) {
    Document *document = search->document;
    for (StatementId id = 1; id < document->outline.statements.count; id++) {
        StatementKind kind = statement_get(document, id)->kind;
        if (kind == STATEMENT_DEF || kind == STATEMENT_CLASS) {
            size_t number = map_add(&search->defined, definition_name(document, id));
            if (number == search->by_name.count) {
                VEC_PUSH(&document->arena, search->by_name, (StatementIds){0});
            }
            VEC_PUSH(&document->arena, search->by_name.items[number], id);
        }
    }
}

static void reach(Search *search, StatementId id) {
    Document *document = search->document;
    if (search->reached[id]) {
        return;
    }
    search->reached[id] = true;
    if (statement_get(document, id)->kind == STATEMENT_DEF) {
        VEC_PUSH(&document->arena, search->pending, id);
        return;
    }
    for (StatementId member = id + 1; member < statement_get(document, id)->after;
         member = statement_get(document, member)->after) {
        if (statement_get(document, member)->kind == STATEMENT_DEF &&
            str_among(definition_name(document, member), "__new__ __init__ __post_init__")) {
            reach(search, member);
        }
    }
}

static bool is_run(const Search *search, StatementId id, const Node *node) {
    return node->role == ROLE_FUNCTION ||
           (statement_get(search->document, id)->kind == STATEMENT_DECORATOR &&
            !node->parent->parent);
}

static void meet(Search *search, StatementId id, const Node *node, StatementId definition) {
    if (definition == search->def) {
        search->use = node;
    } else if (is_run(search, id, node)) {
        reach(search, definition);
    }
}

/** Meets the definitions that a name or an attribute may stand for. */
static bool follow(Search *search, StatementId id, const Node *node) {
    Document *document = search->document;
    bool is_member = node->kind == NODE_ATTRIBUTE;
    const Node *name = is_member ? node_part(node, ROLE_ATTRIBUTE) : node;
    const Node *root = node_chain_root(node);
    size_t number = map_find(&search->defined, node_text(document, name));
    Resolution resolution = {0};
    if (number == NOT_FOUND || (root && !is_bound_in_expression(document, root) &&
                                !names_resolve(search->names, id, node_text(document, root),
                                               &resolution, search->error))) {
        return number == NOT_FOUND;
    }
    bool foreign = false;
    VEC_EACH (binding, resolution.bindings) {
        foreign |= (*binding)->kind == BINDING_IMPORT;
        // Inside a function, our own earlier wrapping hides the def from the resolution.
        bool is_wrapped =
            resolution.is_global && statement_scope(document, search->def) == MODULE &&
            str_equal(node_text(document, name), definition_name(document, search->def));
        if (!is_member && ((*binding)->kind == BINDING_DEFINITION || is_wrapped)) {
            meet(search, id, node, is_wrapped ? search->def : (*binding)->statement);
        }
    }
    VEC_EACH (member, search->by_name.items[number]) {
        if (is_member && !foreign &&
            statement_get(document, statement_scope(document, *member))->kind == STATEMENT_CLASS) {
            meet(search, id, node, *member);
        }
    }
    return true;
}

/** Reads an expression, but not the bodies of its lambdas, which run later. */
static bool read_node(Search *search, StatementId id, const Node *node) {
    bool is_target =
        node->parent && (node->parent->role == ROLE_PARAMETERS ||
                         (node->parent->kind == NODE_ASSIGNMENT && node->role == ROLE_LEFT));
    if ((node->kind == NODE_ATTRIBUTE || (node_is_variable(node) && !is_target)) &&
        !follow(search, id, node)) {
        return false;
    }
    NODE_EACH_CHILD (child, node) {
        if (!(node->kind == NODE_LAMBDA && child->role == ROLE_BODY) &&
            !read_node(search, id, child)) {
            return false;
        }
    }
    return true;
}

static bool read_statements(Search *search, StatementId from, StatementId to, const char *ours) {
    Document *document = search->document;
    for (StatementId id = from; id < to && !search->use;) {
        const Statement *statement = statement_get(document, id);
        Str code = statement_code(document, id);
        // A def's header mentions its own name; its defaults are what runs now.
        bool runs_nothing = statement->kind == STATEMENT_IMPORT ||
                            (statement->kind == STATEMENT_DEF && !str_contains(code, "="));
        if (!runs_nothing && words_mentioned(&search->defined, code) && !str_contains(code, ours)) {
            const Node *root = document_parse(document, id, search->error);
            if (!root || !read_node(search, id, root)) {
                return false;
            }
        }
        id = statement->kind == STATEMENT_DEF ? statement->after : id + 1;
    }
    return true;
}

bool import_time_use(Names *names, StatementId def, StatementId until, const char *ours,
                     const Node **use, Error *error) {
    Document *document = names->document;
    Search search = {names, document, def, {&document->arena}, .error = error};
    search.reached = NEW_ARRAY(&document->arena, bool, document->outline.statements.count);
    index_definitions(&search);
    bool ok = read_statements(&search, statement_get(document, def)->after, until, ours);
    while (ok && search.pending.count) {
        StatementId id = search.pending.items[--search.pending.count];
        ok = read_statements(&search, id + 1, statement_get(document, id)->after, ours);
    }
    *use = search.use;
    return ok;
}
