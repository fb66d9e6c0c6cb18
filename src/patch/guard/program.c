/*
 * Finds the stores of each location, and which of them a read can see.
 *
 *   path = None               version 1 of the variable `path`
 *   print(path)               sees version 1: no other store can come between
 *   if on: path = env["out"]  version 2; `env["out"]` reads the field `out`
 *   save(path)                sees `any_version`, since either store may be the latest
 *
 * A field is known by its name alone, so `a.out`, `b["out"]` and `dict(out=1)` share a location,
 * and a read of a field always sees `any_version`.
 */
#include "patch/guard/program.h"

#include "patch/python/words.h"

#include <assert.h>

Program program_open(Names *names, Error *error) {
    Arena *arena = &names->document->arena;
    return (Program){
        .document = names->document,
        .arena = arena,
        .names = names,
        .graph = callgraph_open(names),
        .error = error,
        .stored = {.arena = arena},
        .referenced = {.arena = arena},
        .location_names = {.arena = arena},
        .location_keys = {.arena = arena},
    };
}

Error *program_error(Program *program) {
    static _Thread_local Error later_error;
    return program->failed ? &later_error : program->error;
}

const Facts *program_facts(Program *program, StatementId id) {
    static const Node EMPTY_TREE = {0};
    static const Facts NO_FACTS = {.root = &EMPTY_TREE};
    const Facts *facts = NULL;
    if (!program->failed) {
        facts = facts_of(program->document, id, program->error);
    }
    program->failed = !facts;
    return facts ? facts : &NO_FACTS;
}

NodeRefs program_references(Program *program, StatementId definition) {
    size_t number = map_add_copy(&program->referenced, KEY_OF(definition));
    if (number < program->references.count) {
        return program->references.items[number];
    }
    NodeRefs found = {0};
    Document *document = program->document;
    if (definition_is_special(document, definition)) {
        StatementId class = statement_scope(document, definition);
        program->failed |=
            !callgraph_references(&program->graph, class, &found, program_error(program));
    }
    program->failed |=
        !callgraph_references(&program->graph, definition, &found, program_error(program));
    assert(number == program->references.count);
    VEC_PUSH(program->arena, program->references, found);
    return found;
}

StatementId program_function(const Program *program, StatementId id) {
    return statement_enclosing(program->document, id, STATEMENT_DEF);
}

static bool decorator_is(Program *program, StatementId decorator, const char *names) {
    const Node *expression = program_facts(program, decorator)->root->child;
    return expression && str_among(node_last_name(program->document, expression), names);
}

bool program_is_decorated_with(Program *program, StatementId def, const char *names) {
    for (StatementId id = definition_first_decorator(program->document, def); id < def; id++) {
        if (decorator_is(program, id, names)) {
            return true;
        }
    }
    return false;
}

bool program_is_property(Program *program, StatementId def) {
    return program_is_decorated_with(program, def, "property cached_property");
}

bool program_is_plain_function(Program *program, StatementId def) {
    for (StatementId id = definition_first_decorator(program->document, def); id < def; id++) {
        if (!decorator_is(program, id, "staticmethod classmethod property cached_property")) {
            return false;
        }
    }
    return true;
}

bool node_is_self(const Document *document, const Node *node) {
    node = node_ungroup(node);
    return node->kind == NODE_IDENTIFIER && str_among(node_text(document, node), "self cls");
}

enum {
    INSERTS = METHOD_MUTATES | METHOD_INSERTS,
    APPENDS = INSERTS | METHOD_KEEPS_ARGUMENT | METHOD_ONLY_GROWS | METHOD_ADDS_ARGUMENT,
};

static const struct {
    const char *names;
    unsigned effects;
} CONTAINER_METHODS[] = {
    {"append add", APPENDS},
    {"appendleft", INSERTS | METHOD_KEEPS_ARGUMENT},
    {"insert", INSERTS | METHOD_KEEPS_ARGUMENT | METHOD_ONLY_GROWS},
    {"extend", INSERTS | METHOD_ONLY_GROWS},
    {"update", INSERTS},
    {"setdefault", INSERTS | METHOD_KEEPS_ARGUMENT | METHOD_RETURNS_ITEM},
    {"pop popleft popitem get_nowait", METHOD_MUTATES | METHOD_NEEDS_ITEM | METHOD_RETURNS_ITEM},
    {"remove", METHOD_MUTATES | METHOD_NEEDS_ITEM},
    {"clear discard sort reverse", METHOD_MUTATES | METHOD_NEVER_RAISES},
    {"set put", METHOD_MUTATES},
    {"index", METHOD_NEEDS_ITEM},
    {"get", METHOD_KEEPS_ARGUMENT | METHOD_RETURNS_ITEM},
    {"keys values items copy", METHOD_RETURNS_ITEMS},
};

bool method_has_effect(Str name, unsigned effects) {
    for (size_t i = 0; i < COUNT_OF(CONTAINER_METHODS); i++) {
        if (CONTAINER_METHODS[i].effects & effects && str_among(name, CONTAINER_METHODS[i].names)) {
            return true;
        }
    }
    return false;
}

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
        return field_name_read(document, subscript_index(node), &access->name) &&
               !subscript_index(node)->next;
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

bool call_makes_record(Program *program, NodeRef call) {
    Document *document = program->document;
    if (str_among(call_name(document, call.node), "dict SimpleNamespace Namespace")) {
        return true;
    }
    StatementIds targets = {0};
    program->failed |= !callgraph_targets(&program->graph, ref_at(call, call.node->child), &targets,
                                          program_error(program));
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
    store.kind = LOCATION_FIELD;
    store.binding = BINDING_ASSIGNMENT;
    add(collector, store);
}

static void add_binding(Collector *collector, const Binding *binding) {
    const Document *document = collector->program->document;
    Store store = {.kind = LOCATION_FIELD,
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
        store.kind = in_class ? LOCATION_FIELD : LOCATION_VARIABLE;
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
                               (NodeRef){.statement = collector->statement, .node = call}))) {
            add_field(collector, (Store){.name = node_text(document, argument->child),
                                         .target = argument,
                                         .owner = updates ? call_receiver(call) : call,
                                         .value = pair_value(argument),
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
    VEC_EACH (exit_node, facts->gives) {
        bool yields = (*exit_node)->kind == NODE_YIELD;
        add(collector, (Store){.kind = LOCATION_RESULT,
                               .target = *exit_node,
                               .value = (*exit_node)->child,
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
                                         .value = pair_value(node),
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

typedef struct {
    uint32_t kind, scope, name;
} LocationKey;

static Location *find(Program *program, LocationKind kind, StatementId scope, Str name) {
    size_t name_number = map_find(&program->location_names, name);
    if (name_number == NOT_FOUND) {
        return NULL;
    }
    LocationKey key = {.kind = kind, .scope = scope, .name = (uint32_t)name_number};
    size_t number = map_find(&program->location_keys, KEY_OF(key));
    return number < program->locations.count ? program->locations.items[number] : NULL;
}

static void attach_stores(Program *program, Location *location, StatementId id, bool parameters) {
    Stores stores = stores_in(program, id);
    VEC_EACH (store, stores) {
        bool matches = store->kind == location->kind && (location->kind == LOCATION_RESULT ||
                                                         str_equal(store->name, location->name));
        if (matches && !store->location && (store->binding == BINDING_PARAMETER) == parameters) {
            store->location = location;
            store->version = program->version_count++;
            VEC_PUSH(program->arena, location->stores, store);
        }
    }
}

static void attach_variable_stores(Program *program, Location *location) {
    Bindings own = {0}, inner = {0};
    program->failed |= !names_in_scope(program->names, location->scope, location->name, &own,
                                       program_error(program)) ||
                       !names_bound_from_inside(program->names, location->scope, location->name,
                                                &inner, program_error(program));
    VEC_EACH (binding, own) {
        attach_stores(program, location, binding->statement, binding->kind == BINDING_PARAMETER);
    }
    VEC_EACH (binding, inner) {
        attach_stores(program, location, binding->statement, false);
    }
    location->stored_from_inside = inner.count;
}

static void attach_result_stores(Program *program, Location *location) {
    static const char *const WORDS[] = {"return", "yield"};
    Span body = statement_extent(program->document, location->scope);
    for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
        StatementIds mentions = document_mentions(program->document, body, str(WORDS[i]));
        VEC_EACH (id, mentions) {
            if (program_function(program, *id) == location->scope) {
                attach_stores(program, location, *id, false);
            }
        }
    }
    location->holds_only_none = true;
    VEC_EACH (store, location->stores) {
        location->holds_only_none &= !(*store)->value && (*store)->target->kind == NODE_RETURN;
    }
}

static int compare_stores(const void *a, const void *b) {
    return COMPARE((*(Store *const *)a)->target->start, (*(Store *const *)b)->target->start);
}

static Location *intern_location(Program *program, LocationKind kind, StatementId scope, Str name) {
    Location *location = find(program, kind, scope, name);
    if (location) {
        return location;
    }
    location = NEW(program->arena, Location);
    *location = (Location){
        .kind = kind, .name = name, .scope = scope, .any_version = program->version_count++};
    LocationKey key = {
        .kind = kind, .scope = scope, .name = (uint32_t)map_add(&program->location_names, name)};
    map_add_copy(&program->location_keys, KEY_OF(key));
    VEC_PUSH(program->arena, program->locations, location);
    if (kind == LOCATION_VARIABLE) {
        attach_variable_stores(program, location);
    } else if (kind == LOCATION_RESULT) {
        attach_result_stores(program, location);
    } else {
        StatementIds mentions = location_mentions(program, location);
        VEC_EACH (id, mentions) {
            attach_stores(program, location, *id, false);
        }
    }
    VEC_SORT(location->stores, compare_stores);
    return location;
}

static Location *look_up(Program *program, LocationKind kind, StatementId id, Str name,
                         bool create) {
    if (!create && !map_has(&program->location_names, name)) {
        return NULL;
    }
    StatementId scope = MODULE;
    if (kind == LOCATION_VARIABLE) {
        program->failed |= !names_owner(program->names, id, name, &scope, program_error(program));
    }
    if (statement_get(program->document, scope)->kind == STATEMENT_CLASS) {
        kind = LOCATION_FIELD;
        scope = MODULE;
    }
    return create ? intern_location(program, kind, scope, name) : find(program, kind, scope, name);
}

static Location *location_at(Program *program, NodeRef ref, bool create) {
    const Document *document = program->document;
    FieldAccess access;
    if (field_access_read(document, ref.node, &access)) {
        return look_up(program, LOCATION_FIELD, ref.statement, access.name, create);
    }
    if (ref.node->kind != NODE_IDENTIFIER || is_bound_in_expression(document, ref.node)) {
        return NULL;
    }
    return look_up(program, LOCATION_VARIABLE, ref.statement, node_text(document, ref.node),
                   create);
}

Location *location_of(Program *program, NodeRef ref) {
    return location_at(program, ref, true);
}

Location *location_if_known(Program *program, NodeRef ref) {
    return location_at(program, ref, false);
}

Location *location_of_field(Program *program, Str name) {
    return intern_location(program, LOCATION_FIELD, MODULE, name);
}

Location *location_of_result(Program *program, StatementId def) {
    return intern_location(program, LOCATION_RESULT, def, definition_name(program->document, def));
}

Location *location_of_result_if_known(Program *program, StatementId def) {
    return find(program, LOCATION_RESULT, def, definition_name(program->document, def));
}

Location *location_of_store(Program *program, const Store *store) {
    if (store->location) {
        return store->location;
    }
    if (store->kind == LOCATION_RESULT) {
        StatementId def = program_function(program, store->statement);
        return def == MODULE ? NULL : location_of_result(program, def);
    }
    if (store->binding == BINDING_PARAMETER) {
        intern_location(program, LOCATION_VARIABLE, store->statement, store->name);
    } else {
        look_up(program, store->kind, store->statement, store->name, true);
    }
    return store->location;
}

StatementIds location_mentions(Program *program, Location *location) {
    assert(location->kind != LOCATION_RESULT);
    if (location->has_mentions) {
        return location->mentions;
    }
    Document *document = program->document;
    location->has_mentions = true;
    if (location->kind == LOCATION_VARIABLE) {
        location->mentions = document_mentions(
            document, statement_extent(document, location->scope), location->name);
    } else {
        location->mentions = document_mentions_or_quotes(document, location->name);
    }
    return location->mentions;
}

size_t location_stores_before(const Location *location, StatementId id) {
    return VEC_COUNT_LEADING(item, location->stores, (*item)->statement < id);
}

/** Whether every way to statement `id` passes the store. */
static bool always_precedes(const Document *document, const Store *store, StatementId id) {
    const Statement *statement = statement_get(document, store->statement);
    bool is_walrus = store->target->parent->kind == NODE_NAMED_EXPRESSION;
    if (is_walrus || store->binding == BINDING_NO_VALUE) {
        return false;
    }
    if (store->binding == BINDING_POSSIBLE) {
        return statement_encloses(document, store->statement, id);
    }
    return statement_encloses(document, statement->parent, id);
}

/** Whether `later` can run between `store` and statement `id`, by a loop around that statement. */
static bool can_intervene(const Document *document, const Store *store, const Store *later,
                          StatementId id) {
    if (later->statement == id && later->target->parent->kind == NODE_NAMED_EXPRESSION) {
        return true;
    }
    bool repeats_its_test = statement_get(document, id)->kind == STATEMENT_WHILE;
    for (StatementId loop = repeats_its_test ? id : statement_loop(document, id);
         loop > store->statement; loop = statement_loop(document, loop)) {
        if (statement_encloses(document, loop, later->statement)) {
            return true;
        }
    }
    return false;
}

VersionId location_version_at(const Program *program, const Location *location, StatementId id) {
    const Document *document = program->document;
    if (location->kind != LOCATION_VARIABLE || location->stored_from_inside ||
        statement_scope(document, id) != location->scope) {
        return location->any_version;
    }
    size_t before = location_stores_before(location, id);
    if (before == 0) {
        return location->any_version;
    }
    const Store *latest = location->stores.items[before - 1];
    bool is_alone = before == location->stores.count ||
                    !can_intervene(document, latest, location->stores.items[before], id);
    return is_alone && always_precedes(document, latest, id) ? latest->version
                                                             : location->any_version;
}

StatementIds store_readers(Program *program, const Store *store) {
    Location *location = store->location;
    assert(location);
    if (location->kind != LOCATION_VARIABLE) {
        return (StatementIds){0};
    }
    StatementIds mentions = location_mentions(program, location);
    size_t first = statement_ids_before(mentions, store->statement + 1), end = mentions.count;
    size_t next = location_stores_before(location, store->statement + 1);
    if (next < location->stores.count) {
        end = statement_ids_before(mentions, location->stores.items[next]->statement + 1);
    }
    return first < end ? (StatementIds){.items = mentions.items + first, .count = end - first}
                       : (StatementIds){0};
}

NodeRefs location_reads(Program *program, Location *location) {
    NodeRefs reads = {0};
    StatementIds mentions = location_mentions(program, location);
    VEC_EACH (id, mentions) {
        const Facts *facts = program_facts(program, *id);
        VEC_EACH (node, facts->reads) {
            NodeRef read = {.statement = *id, .node = *node};
            if (location_if_known(program, read) == location) {
                VEC_PUSH(program->arena, reads, read);
            }
        }
    }
    return reads;
}

bool location_holds_a_container(const Location *location) {
    VEC_EACH (store, location->stores) {
        NodeKind kind = (*store)->value ? (*store)->value->kind : NODE_OTHER;
        if (kind == NODE_LIST || kind == NODE_DICTIONARY || kind == NODE_SET) {
            return true;
        }
    }
    return false;
}

bool location_is_imported(const Location *location) {
    VEC_EACH (store, location->stores) {
        if ((*store)->binding != BINDING_IMPORT) {
            return false;
        }
    }
    return location->kind == LOCATION_VARIABLE;
}
