#include "patch/python/bindings.h"

#include "patch/python/expression.h"
#include "patch/python/words.h"

typedef struct {
    Document *document;
    StatementId statement;
    Bindings *bindings;
} Collector;

static void add(Collector *collector, Binding binding) {
    binding.statement = collector->statement;
    VEC_PUSH(&collector->document->arena, *collector->bindings, binding);
}

static bool is_starred(const Collector *collector, const Node *node) {
    return collector->document->text.data[node->start] == '*';
}

/** Whether each target has a value of its own, as in `a, b = one, two`. */
static bool pairs_up(const Collector *collector, const Node *targets, const Node *values) {
    if (!node_is_sequence(values) || values->kind == NODE_SET) {
        return false;
    }
    const Node *target = targets->child, *value = values->child;
    while (target && value && !is_starred(collector, target) && !is_starred(collector, value)) {
        target = target->next;
        value = value->next;
    }
    return !target && !value;
}

/** Adds a binding like `whole` for each part of its target, such as `a, (b.c, *d)`. */
static void add_targets(Collector *collector, Binding whole) {
    const Node *target = whole.target;
    if (target->kind == NODE_IDENTIFIER || target->kind == NODE_ATTRIBUTE ||
        target->kind == NODE_SUBSCRIPT) {
        add(collector, whole);
        return;
    }
    Binding part = whole;
    part.kind = whole.kind == BINDING_ASSIGNMENT ? BINDING_COMPOUND : whole.kind;
    const Node *paired = NULL;
    if (whole.value && target->kind != NODE_AS_TARGET) {
        // The grammar takes the brackets of `(a) = value` for a tuple's.
        bool unpacks = node_is_unpacking(target) && target->child && target->child->next &&
                       whole.transfer == TRANSFER_WHOLE;
        part.transfer = unpacks ? TRANSFER_ITEM : TRANSFER_DERIVED;
        if (unpacks && pairs_up(collector, target, whole.value)) {
            paired = whole.value->child;
        }
    }
    NODE_EACH_CHILD (child, target) {
        part.target = child;
        if (paired) {
            part.value = paired;
            part.transfer = TRANSFER_WHOLE;
            paired = paired->next;
        }
        add_targets(collector, part);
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
            add(collector, (Binding){.kind = BINDING_STAR_IMPORT, .target = item, .path = module});
        } else if (item != from) {
            const Node *alias = node_part(item, ROLE_ALIAS);
            // The first child is what gets imported; a plain `import a.b` binds only `a`.
            const char *path = module_path(document, item->child);
            if (module) {
                path = format(&document->arena, "%s.%s", module, path);
            }
            const Node *name = alias ? alias : item->child;
            add(collector, (Binding){.kind = BINDING_IMPORT, .target = name, .path = path});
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
    add(collector,
        (Binding){.kind = BINDING_DEFINITION, .target = node_part(definition, ROLE_NAME)});
    const Node *parameters = node_part(definition, ROLE_PARAMETERS);
    for (const Node *item = parameters ? parameters->child : NULL; item; item = item->next) {
        if (parameter_name(item)) {
            add(collector, (Binding){.kind = BINDING_PARAMETER, .target = parameter_name(item)});
        }
    }
}

static void add_assignment(Collector *collector, const Node *node) {
    Binding binding = {
        .kind = BINDING_ASSIGNMENT, .target = node->child, .value = node_part(node, ROLE_RIGHT)};
    // The grammar nests `a = b = value` to the right.
    while (binding.value && binding.value->kind == NODE_ASSIGNMENT) {
        binding.kind = BINDING_COMPOUND;
        binding.value = node_part(binding.value, ROLE_RIGHT);
    }
    if (!binding.value) {
        binding.kind = BINDING_NO_VALUE;
    } else if (node->kind == NODE_AUGMENTED_ASSIGNMENT) {
        binding.kind = BINDING_COMPOUND;
        binding.transfer = TRANSFER_UPDATE;
    } else if (node->parent->kind == NODE_ASSIGNMENT) {
        binding.kind = BINDING_COMPOUND;
    }
    add_targets(collector, binding);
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

static void add_from_node(Collector *collector, StatementKind statement, const Node *node) {
    bool in_with = statement == STATEMENT_WITH;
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
        if (!node_is_deferred(node)) {
            add_targets(collector, (Binding){.kind = BINDING_POSSIBLE,
                                             .target = node->child,
                                             .value = node->child->next,
                                             .transfer = node->kind == NODE_FOR ? TRANSFER_ITEM
                                                                                : TRANSFER_WHOLE});
        }
        break;
    case NODE_AS_TARGET:
        add_targets(collector,
                    (Binding){.kind = in_with ? BINDING_COMPOUND : BINDING_POSSIBLE,
                              .target = node,
                              .value = node->parent->child,
                              .transfer = in_with ? TRANSFER_ENTERED : TRANSFER_DERIVED});
        break;
    case NODE_DELETE:
        add_targets(collector, (Binding){.kind = BINDING_NO_VALUE, .target = node});
        break;
    case NODE_IDENTIFIER:
        if ((statement == STATEMENT_EXCEPT && node->role == ROLE_ALIAS) ||
            (statement == STATEMENT_CASE && is_capture(node))) {
            add(collector, (Binding){.kind = BINDING_POSSIBLE, .target = node});
        }
        break;
    default:
        break;
    }
}

bool bindings_of(Document *document, StatementId id, Bindings *bindings, Error *error) {
    const Node *root = document_parse(document, id, error);
    Collector collector = {.document = document, .statement = id, .bindings = bindings};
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
        if ((outer->kind == NODE_LAMBDA && lambda_binds(document, outer, variable)) ||
            (node_is_comprehension(outer) && comprehension_binds(document, outer, variable))) {
            return true;
        }
    }
    return false;
}
