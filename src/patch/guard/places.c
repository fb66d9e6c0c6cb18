#include "patch/guard/places.h"

#include <assert.h>

typedef struct {
    uint32_t kind, scope, name;
} PlaceKey;

static Place *find(Program *program, PlaceKind kind, StatementId scope, Str name) {
    size_t name_number = map_find(&program->place_names, name);
    if (name_number == NOT_FOUND) {
        return NULL;
    }
    PlaceKey key = {.kind = kind, .scope = scope, .name = (uint32_t)name_number};
    size_t number = map_find(&program->place_keys, KEY_OF(key));
    return number < program->places.count ? program->places.items[number] : NULL;
}

static void adopt_stores(Program *program, Place *place, StatementId id, bool parameters) {
    Stores stores = stores_in(program, id);
    VEC_EACH (store, stores) {
        bool matches = store->kind == place->kind &&
                       (place->kind == PLACE_RESULT || str_equal(store->name, place->name));
        if (matches && !store->place && (store->binding == BINDING_PARAMETER) == parameters) {
            store->place = place;
            store->cell = program->cell_count++;
            VEC_PUSH(program->arena, place->stores, store);
        }
    }
}

static void adopt_variable_stores(Program *program, Place *place) {
    Bindings own = {0}, inner = {0};
    program->failed |=
        !names_in_scope(program->names, place->scope, place->name, &own, program_error(program)) ||
        !names_bound_from_inside(program->names, place->scope, place->name, &inner,
                                 program_error(program));
    VEC_EACH (binding, own) {
        adopt_stores(program, place, binding->statement, binding->kind == BINDING_PARAMETER);
    }
    VEC_EACH (binding, inner) {
        adopt_stores(program, place, binding->statement, false);
    }
    place->stored_from_inside = inner.count;
}

static void adopt_result_stores(Program *program, Place *place) {
    static const char *const WORDS[] = {"return", "yield"};
    Span body = statement_extent(program->document, place->scope);
    for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
        StatementIds mentions = document_mentions(program->document, body, str(WORDS[i]));
        VEC_EACH (id, mentions) {
            if (program_function(program, *id) == place->scope) {
                adopt_stores(program, place, *id, false);
            }
        }
    }
    place->holds_only_none = true;
    VEC_EACH (store, place->stores) {
        place->holds_only_none &= !(*store)->value && (*store)->target->kind == NODE_RETURN;
    }
}

static int compare_stores(const void *a, const void *b) {
    return COMPARE((*(Store *const *)a)->target->start, (*(Store *const *)b)->target->start);
}

static Place *open_place(Program *program, PlaceKind kind, StatementId scope, Str name) {
    Place *place = find(program, kind, scope, name);
    if (place) {
        return place;
    }
    place = NEW(program->arena, Place);
    *place = (Place){.kind = kind, .name = name, .scope = scope, .cell = program->cell_count++};
    PlaceKey key = {
        .kind = kind, .scope = scope, .name = (uint32_t)map_add(&program->place_names, name)};
    map_add_copy(&program->place_keys, KEY_OF(key));
    VEC_PUSH(program->arena, program->places, place);
    if (kind == PLACE_VARIABLE) {
        adopt_variable_stores(program, place);
    } else if (kind == PLACE_RESULT) {
        adopt_result_stores(program, place);
    } else {
        StatementIds mentions = place_mentions(program, place);
        VEC_EACH (id, mentions) {
            adopt_stores(program, place, *id, false);
        }
    }
    VEC_SORT(place->stores, compare_stores);
    return place;
}

static Place *look_up(Program *program, PlaceKind kind, StatementId id, Str name, bool open) {
    if (!open && !map_has(&program->place_names, name)) {
        return NULL;
    }
    StatementId scope = MODULE;
    if (kind == PLACE_VARIABLE) {
        program->failed |= !names_owner(program->names, id, name, &scope, program_error(program));
    }
    if (statement_get(program->document, scope)->kind == STATEMENT_CLASS) {
        kind = PLACE_FIELD;
        scope = MODULE;
    }
    return open ? open_place(program, kind, scope, name) : find(program, kind, scope, name);
}

static Place *place_at(Program *program, Spot spot, bool open) {
    const Document *document = program->document;
    FieldAccess access;
    if (field_access_read(document, spot.node, &access)) {
        return look_up(program, PLACE_FIELD, spot.statement, access.name, open);
    }
    if (spot.node->kind != NODE_IDENTIFIER || is_bound_in_expression(document, spot.node)) {
        return NULL;
    }
    return look_up(program, PLACE_VARIABLE, spot.statement, node_text(document, spot.node), open);
}

Place *place_open(Program *program, Spot spot) {
    return place_at(program, spot, true);
}

Place *place_if_open(Program *program, Spot spot) {
    return place_at(program, spot, false);
}

Place *place_of_result(Program *program, StatementId def) {
    return open_place(program, PLACE_RESULT, def, definition_name(program->document, def));
}

Place *place_of_result_if_open(Program *program, StatementId def) {
    return find(program, PLACE_RESULT, def, definition_name(program->document, def));
}

Place *place_of_store(Program *program, const Store *store) {
    if (store->place) {
        return store->place;
    }
    if (store->kind == PLACE_RESULT) {
        StatementId def = program_function(program, store->statement);
        return def == MODULE ? NULL : place_of_result(program, def);
    }
    if (store->binding == BINDING_PARAMETER) {
        open_place(program, PLACE_VARIABLE, store->statement, store->name);
    } else {
        look_up(program, store->kind, store->statement, store->name, true);
    }
    return store->place;
}

StatementIds place_mentions(Program *program, Place *place) {
    assert(place->kind != PLACE_RESULT);
    if (place->has_mentions) {
        return place->mentions;
    }
    Document *document = program->document;
    place->has_mentions = true;
    if (place->kind == PLACE_VARIABLE) {
        place->mentions =
            document_mentions(document, statement_extent(document, place->scope), place->name);
    } else {
        place->mentions = document_mentions_or_quotes(document, place->name);
    }
    return place->mentions;
}

size_t place_stores_before(const Place *place, StatementId id) {
    return VEC_COUNT_LEADING(item, place->stores, (*item)->statement < id);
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

CellId place_cell_at(const Program *program, const Place *place, StatementId id) {
    const Document *document = program->document;
    if (place->kind != PLACE_VARIABLE || place->stored_from_inside ||
        statement_scope(document, id) != place->scope) {
        return place->cell;
    }
    size_t before = place_stores_before(place, id);
    if (before == 0) {
        return place->cell;
    }
    const Store *latest = place->stores.items[before - 1];
    bool is_alone = before == place->stores.count ||
                    !can_intervene(document, latest, place->stores.items[before], id);
    return is_alone && always_precedes(document, latest, id) ? latest->cell : place->cell;
}

StatementIds store_readers(Program *program, const Store *store) {
    Place *place = store->place;
    assert(place);
    if (place->kind != PLACE_VARIABLE) {
        return (StatementIds){0};
    }
    StatementIds mentions = place_mentions(program, place);
    size_t first = statement_ids_before(mentions, store->statement + 1), end = mentions.count;
    size_t next = place_stores_before(place, store->statement + 1);
    if (next < place->stores.count) {
        end = statement_ids_before(mentions, place->stores.items[next]->statement + 1);
    }
    return first < end ? (StatementIds){.items = mentions.items + first, .count = end - first}
                       : (StatementIds){0};
}

Spots place_reads(Program *program, Place *place) {
    Spots reads = {0};
    StatementIds mentions = place_mentions(program, place);
    VEC_EACH (id, mentions) {
        const Facts *facts = program_facts(program, *id);
        VEC_EACH (node, facts->reads) {
            Spot read = {.statement = *id, .node = *node};
            if (place_if_open(program, read) == place) {
                VEC_PUSH(program->arena, reads, read);
            }
        }
    }
    return reads;
}

bool place_holds_a_container(const Place *place) {
    VEC_EACH (store, place->stores) {
        NodeKind kind = (*store)->value ? (*store)->value->kind : NODE_OTHER;
        if (kind == NODE_LIST || kind == NODE_DICTIONARY || kind == NODE_SET) {
            return true;
        }
    }
    return false;
}

bool place_is_imported(const Place *place) {
    VEC_EACH (store, place->stores) {
        if ((*store)->binding != BINDING_IMPORT) {
            return false;
        }
    }
    return place->kind == PLACE_VARIABLE;
}
