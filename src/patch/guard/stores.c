#include "patch/guard/stores.h"

#include "patch/python/words.h"

#include <assert.h>

bool field_name_read(const Document *document, const Node *node, Str *name) {
    return node && node_string_value(document, node, name) && name->len &&
           word_leading(*name).len == name->len;
}

static bool read_access_by_call(const Document *document, const Node *call, FieldAccess *access) {
    Str function = call_name(document, call);
    const Node *receiver = call_receiver(call);
    if (receiver && str_is(function, "get")) {
        *access = (FieldAccess){
            .owner = receiver, .fallback = call_argument(call, 1), .is_optional = true};
        return field_name_read(document, call_argument(call, 0), &access->name);
    }
    if (!receiver && str_is(function, "getattr")) {
        const Node *fallback = call_argument(call, 2);
        *access = (FieldAccess){
            .owner = call_argument(call, 0), .fallback = fallback, .is_optional = fallback};
        return field_name_read(document, call_argument(call, 1), &access->name);
    }
    return false;
}

bool field_access_read(const Document *document, const Node *node, FieldAccess *access) {
    *access = (FieldAccess){.owner = node->child};
    switch (node->kind) {
    case NODE_ATTRIBUTE:
        access->name = node_last_name(document, node);
        return true;
    case NODE_SUBSCRIPT:
        return field_name_read(document, node->child->next, &access->name) &&
               !node->child->next->next;
    case NODE_CALL:
        return read_access_by_call(document, node, access);
    default:
        return false;
    }
}

bool call_sets_fields(const Document *document, const Node *call) {
    if (call->kind != NODE_CALL || !call_receiver(call) ||
        !str_is(call_name(document, call), "update")) {
        return false;
    }
    const Node *argument = call_argument(call, 0);
    while (argument && argument->kind == NODE_KEYWORD_ARGUMENT) {
        argument = argument->next;
    }
    return !argument && call_argument(call, 0);
}

bool call_makes_record(Program *program, Spot call) {
    Document *document = program->document;
    if (str_among(call_name(document, call.node), "dict SimpleNamespace Namespace")) {
        return true;
    }
    StatementIds targets = {0};
    program->failed |= !callgraph_targets(&program->graph, spot_at(call, call.node->child),
                                          &targets, program_error(program));
    if (targets.count != 1 || statement_get(document, targets.items[0])->kind != STATEMENT_CLASS) {
        return false;
    }
    StatementIds methods = callgraph_special_methods(&program->graph, targets.items[0]);
    VEC_EACH (method, methods) {
        if (str_is(definition_name(document, *method), "__init__")) {
            return false;
        }
    }
    return true;
}

typedef struct {
    Program *program;
    StatementId statement;
    Stores *stores;
} Collector;

static void add(Collector *collector, Store store) {
    store.statement = collector->statement;
    VEC_PUSH(collector->program->arena, *collector->stores, store);
}

static void add_field(Collector *collector, Store store) {
    store.kind = PLACE_FIELD;
    store.binding = BINDING_ASSIGNMENT;
    add(collector, store);
}

static void add_binding(Collector *collector, const Binding *binding) {
    const Document *document = collector->program->document;
    Store store = {.kind = PLACE_FIELD,
                   .target = binding->target,
                   .value = binding->value,
                   .transfer = binding->transfer,
                   .binding = binding->kind};
    FieldAccess access;
    if (binding->target->kind == NODE_IDENTIFIER) {
        // What the body of a class binds is read as an attribute.
        StatementId scope = statement_scope(document, collector->statement);
        bool in_class = statement_get(document, scope)->kind == STATEMENT_CLASS &&
                        binding->kind != BINDING_PARAMETER;
        store.kind = in_class ? PLACE_FIELD : PLACE_VARIABLE;
        store.name = node_text(document, binding->target);
        add(collector, store);
    } else if (field_access_read(document, binding->target, &access)) {
        store.name = access.name;
        store.owner = access.owner;
        add(collector, store);
    }
}

static void add_from_call(Collector *collector, const Node *call) {
    const Document *document = collector->program->document;
    const Node *first = call_argument(call, 0);
    Str name;
    if (str_is(call_name(document, call), "setattr") && call_argument(call, 2) &&
        field_name_read(document, first->next, &name)) {
        add_field(
            collector,
            (Store){.name = name, .target = call, .owner = first, .value = call_argument(call, 2)});
    }
    bool updates = call_sets_fields(document, call);
    for (const Node *argument = first; argument; argument = argument->next) {
        if (argument->kind == NODE_KEYWORD_ARGUMENT &&
            (updates ||
             call_makes_record(collector->program,
                               (Spot){.statement = collector->statement, .node = call}))) {
            add_field(collector, (Store){.name = node_text(document, argument->child),
                                         .target = argument,
                                         .owner = updates ? call_receiver(call) : call,
                                         .value = argument->child->next,
                                         .is_initial = !updates});
        }
    }
}

static void collect(Collector *collector) {
    const Facts *facts = program_facts(collector->program, collector->statement);
    VEC_EACH (binding, facts->binds) {
        add_binding(collector, binding);
    }
    VEC_EACH (call, facts->calls) {
        add_from_call(collector, *call);
    }
    VEC_EACH (giver, facts->gives) {
        bool yields = (*giver)->kind == NODE_YIELD;
        add(collector, (Store){.kind = PLACE_RESULT,
                               .target = *giver,
                               .value = (*giver)->child,
                               .transfer = yields ? TRANSFER_DERIVED : TRANSFER_WHOLE,
                               .binding = BINDING_ASSIGNMENT});
    }
    NODE_EACH_WITHIN (node, facts->root) {
        Str name;
        if (node->kind == NODE_PAIR &&
            field_name_read(collector->program->document, node->child, &name)) {
            add_field(collector, (Store){.name = name,
                                         .target = node,
                                         .owner = node->parent,
                                         .value = node->child->next,
                                         .is_initial = true});
        }
    }
}

Stores stores_in(Program *program, StatementId id) {
    size_t number = map_add_copy(&program->stored, KEY_OF(id));
    if (number == program->stores.count) {
        Collector collector = {
            .program = program, .statement = id, .stores = NEW(program->arena, Stores)};
        VEC_PUSH(program->arena, program->stores, collector.stores);
        collect(&collector);
    }
    assert(number < program->stores.count);
    return *program->stores.items[number];
}
