#include "python/import_time.h"

#include "python/words.h"

typedef struct {
    Names *names;
    Document *document;
    StatementId def;
    Map defined;               ///< The names of all defs and classes.
    VEC(StatementIds) by_name; ///< Their statements, by the number of the name.
    bool *reached;             ///< By statement.
    StatementIds pending;      ///< Reached defs and classes that are still to be read.
    const Node *use;
    Error *error;
} Search;

static void index_definitions(Search *search) {
    Document *document = search->document;
    for (StatementId id = 1; id < document->outline.statements.count; id++) {
        if (statement_is_definition(document, id)) {
            size_t number = map_add(&search->defined, definition_name(document, id));
            if (number == search->by_name.count) {
                VEC_PUSH(&document->arena, search->by_name, (StatementIds){0});
            }
            VEC_PUSH(&document->arena, search->by_name.items[number], id);
        }
    }
}

/** The defs and classes of this name. */
static StatementIds defined_as(const Search *search, Str name) {
    size_t number = map_find(&search->defined, name);
    return number < search->by_name.count ? search->by_name.items[number] : (StatementIds){0};
}

static void reach(Search *search, StatementId id) {
    if (!search->reached[id]) {
        search->reached[id] = true;
        VEC_PUSH(&search->document->arena, search->pending, id);
    }
}

/** Reaches what making an instance runs: the class's constructors, and those of its bases. */
static void construct(Search *search, StatementId class) {
    Document *document = search->document;
    for (StatementId member = class + 1; member < statement_get(document, class)->after;
         member = statement_get(document, member)->after) {
        if (statement_get(document, member)->kind == STATEMENT_DEF &&
            str_among(definition_name(document, member), "__new__ __init__ __post_init__")) {
            reach(search, member);
        }
    }
    Str bases = statement_code(document, class);
    for (str_cut(&bases, '('); bases.len;) {
        StatementIds named = defined_as(search, word_take(&bases));
        VEC_EACH (base, named) {
            if (statement_get(document, *base)->kind == STATEMENT_CLASS) {
                reach(search, *base);
            }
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

/** Whether the name holds something that none of this file's classes made, such as a dict. */
static bool is_foreign(const Search *search, const Binding *binding) {
    const Node *value = binding->kind == BINDING_ASSIGNMENT ? binding->value : NULL;
    return (value &&
            (node_is_literal(value) ? value->kind != NODE_NONE : value->kind == NODE_CALL) &&
            !words_mentioned(&search->defined,
                             str_slice(search->document->outline.code, node_span(value))));
}

static void follow_member(Search *search, StatementId id, const Node *node, Resolution object,
                          StatementIds named) {
    const Document *document = search->document;
    const Binding *only = object.bindings.count == 1 ? object.bindings.items[0] : NULL;
    bool direct = node->child->kind == NODE_IDENTIFIER;
    if (only && (only->kind == BINDING_IMPORT || (direct && is_foreign(search, only)))) {
        return;
    }
    VEC_EACH (member, named) {
        if (only && direct && only->kind == BINDING_DEFINITION &&
            statement_scope(document, *member) == only->statement) {
            meet(search, id, node, *member); // `Class.method`, and the class has its own.
            return;
        }
    }
    VEC_EACH (member, named) {
        if (statement_get(document, statement_scope(document, *member))->kind == STATEMENT_CLASS) {
            meet(search, id, node, *member);
        }
    }
}

/** Meets the definitions that a name or an attribute may stand for. */
static bool follow(Search *search, StatementId id, const Node *node) {
    Document *document = search->document;
    bool is_member = node->kind == NODE_ATTRIBUTE;
    Str name = node_text(document, is_member ? node_part(node, ROLE_ATTRIBUTE) : node);
    const Node *root = node_chain_root(node);
    StatementIds named = defined_as(search, name);
    Resolution resolution = {0};
    if (!named.count) {
        return true;
    }
    if (root && !is_bound_in_expression(document, root) &&
        !names_resolve(search->names, id, node_text(document, root), &resolution, search->error)) {
        return false;
    }
    if (is_member) {
        follow_member(search, id, node, resolution, named);
    } else if (resolution.is_global && statement_scope(document, search->def) == MODULE &&
               str_equal(name, definition_name(document, search->def))) {
        search->use = node; // The binding may be our own earlier wrapping, and not the def.
    } else {
        VEC_EACH (binding, resolution.bindings) {
            if ((*binding)->kind == BINDING_DEFINITION) {
                meet(search, id, node, (*binding)->statement);
            }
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
        if (statement_get(document, id)->kind == STATEMENT_CLASS) {
            construct(&search, id);
        } else {
            ok = read_statements(&search, id + 1, statement_get(document, id)->after, ours);
        }
    }
    *use = search.use;
    return ok;
}
