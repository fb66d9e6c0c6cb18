#include "patch/python/facts.h"

#include "patch/python/expression.h"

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
