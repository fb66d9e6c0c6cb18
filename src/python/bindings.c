#include "python/bindings.h"

#include "python/expression.h"
#include "python/words.h"

typedef struct {
    Document *document;
    StatementId statement;
    Bindings *bindings;
} Collector;

static void add(Collector *collector, BindingKind kind, const Node *target, const Node *value,
                const char *path) {
    VEC_PUSH(&collector->document->arena, *collector->bindings,
             (Binding){kind, collector->statement, target, value, path});
}

/** Adds the names and attributes in a target such as `a, (b.c, *d)`. */
static void add_targets(Collector *collector, BindingKind kind, const Node *target,
                        const Node *value) {
    if (target->kind == NODE_IDENTIFIER || target->kind == NODE_ATTRIBUTE) {
        add(collector, kind, target, value, NULL);
    } else if (target->kind != NODE_SUBSCRIPT) {
        NODE_EACH_CHILD (part, target) {
            add_targets(collector, kind == BINDING_ASSIGNMENT ? BINDING_COMPOUND : kind, part,
                        value);
        }
    }
}

/** The node's code without blanks. */
static const char *module_path(Document *document, const Node *node) {
    Buffer path = {.arena = &document->arena};
    for (size_t at = node->start; at < node->end; at++) {
        if (!strchr(" \t\f", document->outline.code.data[at])) {
            buffer_add_char(&path, document->text.data[at]);
        }
    }
    return buffer_str(&path).data;
}

static void add_imports(Collector *collector, const Node *statement) {
    Document *document = collector->document;
    const Node *from = node_part(statement, ROLE_MODULE_NAME);
    const char *module = from ? module_path(document, from) : NULL;
    NODE_EACH_CHILD (item, statement) {
        if (item->kind == NODE_WILDCARD_IMPORT) {
            add(collector, BINDING_STAR_IMPORT, item, NULL, module);
        } else if (item != from) {
            const Node *alias = node_part(item, ROLE_ALIAS);
            // Without an alias, `import a.b` binds `a`. Either way the first child is what is
            // meant.
            const char *path = module_path(document, item->child);
            add(collector, BINDING_IMPORT, alias ? alias : item->child, NULL,
                module ? format(&document->arena, "%s.%s", module, path) : path);
        }
    }
}

const Node *parameter_name(const Node *parameter) {
    while (parameter && parameter->kind != NODE_IDENTIFIER) {
        parameter = parameter->child;
    }
    return parameter;
}

static void add_definition(Collector *collector, const Node *definition) {
    add(collector, BINDING_DEFINITION, node_part(definition, ROLE_NAME), NULL, NULL);
    const Node *parameters = node_part(definition, ROLE_PARAMETERS);
    for (const Node *item = parameters ? parameters->child : NULL; item; item = item->next) {
        if (parameter_name(item)) {
            add(collector, BINDING_PARAMETER, parameter_name(item), NULL, NULL);
        }
    }
}

static void add_assignment(Collector *collector, const Node *node) {
    const Node *value = node_part(node, ROLE_RIGHT);
    bool chained =
        node->parent->kind == NODE_ASSIGNMENT || (value && value->kind == NODE_ASSIGNMENT);
    BindingKind kind = !value                                     ? BINDING_NO_VALUE
                       : chained || node->kind != NODE_ASSIGNMENT ? BINDING_COMPOUND
                                                                  : BINDING_ASSIGNMENT;
    add_targets(collector, kind, node->child, value);
}

/** Whether the node is a name that a `case` pattern captures. */
static bool is_capture(const Node *node) {
    const Node *parent = node->parent;
    if (parent->kind == NODE_DOTTED_NAME) {
        return !parent->child->next && parent->parent->kind != NODE_CLASS_PATTERN;
    }
    return parent->kind == NODE_SPLAT_PATTERN ||
           (parent->kind == NODE_AS_PATTERN && parent->child->kind == NODE_CASE_PATTERN);
}

static bool is_in_lambda(const Node *node) {
    while (node && node->kind != NODE_LAMBDA) {
        node = node->parent;
    }
    return node;
}

static void add_from_node(Collector *collector, StatementKind statement, const Node *node) {
    switch (node->kind) {
    case NODE_IMPORT:
    case NODE_IMPORT_FROM:
        add_imports(collector, node);
        break;
    case NODE_FUNCTION:
    case NODE_CLASS:
        add_definition(collector, node);
        break;
    case NODE_ASSIGNMENT:
    case NODE_AUGMENTED_ASSIGNMENT:
        add_assignment(collector, node);
        break;
    case NODE_FOR:
    case NODE_NAMED_EXPRESSION:
        if (!is_in_lambda(node)) {
            add_targets(collector, BINDING_POSSIBLE, node->child, node->child->next);
        }
        break;
    case NODE_AS_TARGET:
        add_targets(collector, statement == STATEMENT_WITH ? BINDING_COMPOUND : BINDING_POSSIBLE,
                    node, node->parent->child);
        break;
    case NODE_DELETE:
        add_targets(collector, BINDING_NO_VALUE, node, NULL);
        break;
    case NODE_IDENTIFIER:
        if ((statement == STATEMENT_EXCEPT && node->role == ROLE_ALIAS) ||
            (statement == STATEMENT_CASE && is_capture(node))) {
            add(collector, BINDING_POSSIBLE, node, NULL, NULL);
        }
        break;
    default:
        break;
    }
}

bool bindings_of(Document *document, StatementId id, Bindings *bindings, Error *error) {
    const Node *root = document_parse(document, id, error);
    Collector collector = {document, id, bindings};
    NODE_EACH_WITHIN (node, root) {
        add_from_node(&collector, statement_get(document, id)->kind, node);
    }
    return root;
}

static bool lambda_binds(const Document *document, const Node *lambda, const Node *variable) {
    const Node *parameters = node_part(lambda, ROLE_PARAMETERS);
    for (const Node *item = parameters ? parameters->child : NULL; item; item = item->next) {
        const Node *name = parameter_name(item);
        bool sees_it = name == variable || !node_contains(parameters, variable);
        if (name && sees_it &&
            str_equal(node_text(document, name), node_text(document, variable))) {
            return true;
        }
    }
    return false;
}

static bool comprehension_binds(const Document *document, const Node *comprehension,
                                const Node *variable) {
    const Node *first = comprehension->child->next;
    if (node_contains(node_part(first, ROLE_RIGHT), variable)) {
        return false; // The first iterable is evaluated outside.
    }
    for (const Node *clause = first; clause; clause = clause->next) {
        const Node *targets = clause->kind == NODE_FOR_IN ? clause->child : NULL;
        NODE_EACH_WITHIN (target, targets) {
            if (node_is_variable(target) &&
                str_equal(node_text(document, target), node_text(document, variable))) {
                return true;
            }
        }
    }
    return false;
}

bool is_bound_in_expression(const Document *document, const Node *variable) {
    for (const Node *outer = variable->parent; outer; outer = outer->parent) {
        if (outer->kind == NODE_LAMBDA
                ? lambda_binds(document, outer, variable)
                : node_is_comprehension(outer) && comprehension_binds(document, outer, variable)) {
            return true;
        }
    }
    return false;
}
