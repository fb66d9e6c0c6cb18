// Reads from the tree of one statement what it binds, reads, mutates and calls:
//
//     a, b[i] = x, queue.pop()      binds    `a` to `x`, and `b[i]` to `queue.pop()`
//                                   reads    `b`, `i`, `x`, `queue.pop` and `queue`
//                                   mutates  `queue` and `b`
//                                   calls    `queue.pop()`
//
// Name resolution needs only the bindings, so bindings_of is there by itself.
#include "patch/python/facts.h"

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

/** Whether each target has a value of its own, as in `a, b = one, two`. */
static bool pairs_up(const Collector *collector, const Node *targets, const Node *values) {
    if (!node_is_sequence(values) || values->kind == NODE_SET) {
        return false;
    }
    const Node *target = targets->child, *value = values->child;
    while (target && value && !node_is_starred(collector->document, target) &&
           !node_is_starred(collector->document, value)) {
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
        bool has_dots = parent->child->next;
        return !has_dots && parent->parent->kind != NODE_CLASS_PATTERN;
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
            const Node *target = node->child, *value = target->next;
            add_targets(collector, (Binding){.kind = BINDING_POSSIBLE,
                                             .target = target,
                                             .value = value,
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
    const Node *element = comprehension->child, *first_clause = element->next;
    if (node_contains(node_part(first_clause, ROLE_RIGHT), variable)) {
        return false; // The first iterable is evaluated outside.
    }
    for (const Node *clause = first_clause; clause; clause = clause->next) {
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

const Node *node_receiver(const Node *callee) {
    callee = node_ungroup(callee);
    return callee->kind == NODE_ATTRIBUTE ? callee->child : NULL;
}

const Node *call_receiver(const Node *call) {
    return node_receiver(call->child);
}

Str call_name(const Document *document, const Node *call) {
    return node_last_name(document, call->child);
}

const Node *call_argument(const Node *call, size_t index) {
    const Node *arguments = node_part(call, ROLE_ARGUMENTS);
    // In `f(x for x in y)` the generator stands in the place of the list.
    const Node *argument = arguments->kind == NODE_GENERATOR ? arguments : arguments->child;
    for (; argument && index > 0; index--) {
        argument = argument->next;
    }
    return argument;
}

bool call_only_logs(const Document *document, const Node *call) {
    Str name = call_name(document, call);
    if (!call_receiver(call)) {
        return str_is(name, "print");
    }
    return str_among(name, "debug info warning warn error exception critical log");
}

bool method_only_reads(Str name) {
    return str_among(name, "get items keys values copy count format join split rsplit strip lstrip "
                           "rstrip lower upper replace startswith endswith encode removeprefix "
                           "removesuffix");
}

/** Whether the node is a target that gets a value without its old one being read. */
static bool is_only_bound(const Facts *facts, size_t *next_binding, const Node *node) {
    // Both the walk and the targets go through the statement from left to right.
    for (size_t i = *next_binding; i < facts->binds.count; i++) {
        const Binding *binding = &facts->binds.items[i];
        if (binding->target == node) {
            *next_binding += i == *next_binding;
            bool deletes = facts->root->kind == NODE_DELETE;
            return binding->transfer != TRANSFER_UPDATE && !deletes;
        }
    }
    return false;
}

static bool is_read(const Node *node) {
    if (node->kind == NODE_ATTRIBUTE || node->kind == NODE_SUBSCRIPT) {
        return true;
    }
    if (!node_is_variable(node)) {
        return false;
    }
    NodeKind holder = node->parent->kind;
    bool declares = holder == NODE_GLOBAL || holder == NODE_NONLOCAL;
    bool is_lambda_parameter = node->parent->role == ROLE_PARAMETERS;
    return !declares && !is_lambda_parameter;
}

static bool ends_the_process(Document *document, const Node *call) {
    const char *callee = node_dotted(document, call->child);
    return callee && str_among(str(callee), "exit quit sys.exit os._exit os.abort");
}

static void add_call(Document *document, Facts *facts, const Node *call) {
    VEC_PUSH(&document->arena, facts->calls, call);
    const Node *receiver = call_receiver(call);
    if (receiver && !method_only_reads(call_name(document, call)) &&
        !call_only_logs(document, call)) {
        VEC_PUSH(
            &document->arena, facts->mutates,
            (Mutation){.object = receiver, .by = call, .value = node_part(call, ROLE_ARGUMENTS)});
    }
    if (call->parent == facts->root && facts->root->kind == NODE_EXPRESSION_STATEMENT &&
        ends_the_process(document, call)) {
        facts->exit = EXIT_RAISE;
    }
}

static void add_mutated_targets(Document *document, Facts *facts) {
    VEC_EACH (binding, facts->binds) {
        Mutation mutation = {.by = binding->target, .value = binding->value};
        if (binding->target->kind == NODE_SUBSCRIPT) {
            mutation.object = binding->target->child;
        } else if (binding->transfer == TRANSFER_UPDATE && node_is_sequence(binding->value)) {
            mutation.object = binding->target; // `a += [b]` changes the list that others may hold.
        }
        if (mutation.object) {
            VEC_PUSH(&document->arena, facts->mutates, mutation);
        }
    }
}

static Exit exit_of(const Node *root) {
    switch (root->kind) {
    case NODE_RETURN:
        return EXIT_RETURN;
    case NODE_RAISE:
    case NODE_ASSERT:
        return EXIT_RAISE;
    case NODE_BREAK:
        return EXIT_BREAK;
    case NODE_CONTINUE:
        return EXIT_CONTINUE;
    default:
        return EXIT_NONE;
    }
}

static const Node *test_of(StatementKind kind, const Node *root) {
    switch (kind) {
    case STATEMENT_IF:
    case STATEMENT_ELIF:
    case STATEMENT_WHILE:
        return node_part(root, ROLE_CONDITION);
    case STATEMENT_FOR:
        return node_part(root, ROLE_RIGHT);
    case STATEMENT_MATCH:
    case STATEMENT_CASE:
    case STATEMENT_EXCEPT:
        return root; // Subjects, patterns and guards all take part.
    default:
        return root->kind == NODE_ASSERT ? root->child : NULL;
    }
}

static void read_tree(Document *document, Facts *facts) {
    size_t next_binding = 0;
    NODE_EACH_WITHIN (node, facts->root) {
        if (is_read(node) && !is_only_bound(facts, &next_binding, node)) {
            VEC_PUSH(&document->arena, facts->reads, node);
        } else if (node->kind == NODE_CALL) {
            add_call(document, facts, node);
        } else if (node->kind == NODE_RETURN || node->kind == NODE_YIELD) {
            VEC_PUSH(&document->arena, facts->gives, node);
        }
    }
}

const Facts *facts_of(Document *document, StatementId id, Error *error) {
    const Facts **known = &document_parsed(document, id)->facts;
    if (*known) {
        return *known;
    }
    Facts *facts = NEW(&document->arena, Facts);
    if (!bindings_of(document, id, &facts->binds, error)) {
        return NULL;
    }
    StatementKind kind = statement_get(document, id)->kind;
    facts->root = document_parse(document, id, error);
    facts->exit = exit_of(facts->root);
    facts->test = test_of(kind, facts->root);
    if (kind != STATEMENT_IMPORT) {
        read_tree(document, facts);
    }
    add_mutated_targets(document, facts);
    *known = facts;
    return facts;
}
