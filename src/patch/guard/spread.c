#include "patch/guard/spread.h"

#include "patch/python/words.h"

#include <assert.h>
#include <strings.h>

void spread_queue(Influence *influence, StatementId id) {
    assert(id != MODULE);
    if (!influence->standings[id].is_queued) {
        influence->standings[id].is_queued = true;
        VEC_PUSH(influence->program->arena, influence->queue, id);
    }
}

static void queue_all(Influence *influence, StatementIds ids) {
    VEC_EACH (id, ids) {
        spread_queue(influence, *id);
    }
}

/** Returns whether any of the marks is new to the cell. */
static bool add_marks(Influence *influence, CellId cell, Marks marks) {
    if (!(marks & ~influence_marks(influence, cell))) {
        return false;
    }
    while (influence->marks.count <= cell) {
        VEC_PUSH(influence->program->arena, influence->marks, 0);
    }
    influence->marks.items[cell] |= marks;
    return true;
}

void spread_to_place(Influence *influence, Place *place, Marks marks) {
    if (add_marks(influence, place->cell, marks | MARK_FOLLOWED)) {
        queue_all(influence, place_readers(influence->program, place));
    }
}

void spread_to_store(Influence *influence, const Store *store, Marks marks, bool is_swayed) {
    Place *place = store && (marks || is_swayed) ? place_of_store(influence->program, store) : NULL;
    if (!place) {
        return;
    }
    if (store->place && add_marks(influence, store->cell, marks)) {
        queue_all(influence, store_readers(influence->program, store));
    }
    // A read that only this store can reach runs just when the store did, so it sees no change.
    spread_to_place(influence, place, is_swayed ? marks | MARK_VALUE | MARK_SWAYED_STORE : marks);
}

/** Sways the statements from `from` up to `to`, but not the bodies of the defs among them. */
static void sway_range(Influence *influence, StatementId from, StatementId to, Sway sway) {
    for (StatementId id = from; id < to;) {
        const Statement *statement = statement_get(influence->program->document, id);
        // A statement is always swayed together with its body.
        bool is_new = sway & ~influence->standings[id].sway;
        if (is_new) {
            influence->standings[id].sway |= sway;
            spread_queue(influence, id);
        }
        id = is_new && statement->kind != STATEMENT_DEF ? id + 1 : statement->after;
    }
}

static void sway_body(Influence *influence, StatementId header, Sway sway) {
    sway_range(influence, header + 1, statement_get(influence->program->document, header)->after,
               sway);
}

/** Sways the `elif`, `else` and `except` clauses after a clause. A `finally` always runs. */
static void sway_later_clauses(Influence *influence, StatementId clause) {
    const Document *document = influence->program->document;
    while ((clause = statement_continuation(document, clause)) != MODULE &&
           statement_get(document, clause)->kind != STATEMENT_FINALLY &&
           !(influence->standings[clause].sway & SWAY_BY_TEST)) {
        sway_range(influence, clause, statement_get(document, clause)->after, SWAY_BY_TEST);
    }
}

void spread_to_branches(Influence *influence, StatementId header) {
    const Document *document = influence->program->document;
    const Statement *statement = statement_get(document, header);
    if (statement->kind == STATEMENT_CASE) {
        sway_body(influence, statement->parent, SWAY_BY_TEST);
    } else if (statement->kind == STATEMENT_WHILE) {
        sway_range(influence, header, statement->after, SWAY_BY_TEST); // Its test is repeated.
    } else if (statement->kind != STATEMENT_TRY) {
        sway_body(influence, header, SWAY_BY_TEST);
    }
    sway_later_clauses(influence, header);
}

/** Sways what comes after statement `id` in its block. Each statement is passed only once. */
static void sway_rest_of_block(Influence *influence, StatementId id) {
    const Document *document = influence->program->document;
    StatementId end = statement_get(document, statement_get(document, id)->parent)->after;
    for (id = statement_after_clauses(document, id);
         id < end && !influence->standings[id].rest_is_swayed;
         id = statement_get(document, id)->after) {
        influence->standings[id].rest_is_swayed = true;
        sway_range(influence, id, statement_get(document, id)->after, SWAY_BY_TEST);
    }
}

static void note_raise(Influence *influence, StatementId def, Sway sway) {
    if (def == MODULE || !(sway & ~influence->standings[def].raises)) {
        return;
    }
    influence->standings[def].raises |= sway;
    Spots references = definition_references(influence->program, def);
    influence->raises_to_outside |= !references.count && sway & SWAY_BY_TEST;
    VEC_EACH (reference, references) {
        spread_queue(influence, reference->statement);
    }
}

void spread_past_exit(Influence *influence, StatementId id, Exit exit, Sway sway) {
    const Document *document = influence->program->document;
    StatementId def = program_function(influence->program, id);
    if (exit == EXIT_RAISE) {
        note_raise(influence, def, sway);
    }
    if (!(sway & SWAY_BY_TEST)) {
        return; // Within one call of its function, it is taken just as it was.
    }
    if (exit == EXIT_RAISE && statement_get(document, id)->kind > STATEMENT_CLASS) {
        spread_to_branches(influence, id); // A call in a header raised before the body.
    }
    StatementId left =
        exit == EXIT_BREAK || exit == EXIT_CONTINUE ? statement_loop(document, id) : def;
    for (; id != left; id = statement_get(document, id)->parent) {
        sway_rest_of_block(influence, id);
        StatementId block = statement_get(document, id)->parent;
        StatementKind kind = statement_get(document, block)->kind;
        bool ends_a_loop =
            (kind == STATEMENT_FOR || kind == STATEMENT_WHILE) && exit != EXIT_CONTINUE;
        if (ends_a_loop || kind == STATEMENT_TRY) {
            spread_to_branches(influence, block);
        }
    }
}

static void sway_function(Influence *influence, StatementId def, Reached reached) {
    Standing *standing = &influence->standings[def];
    standing->is_called_indirectly |= reached != REACHED_BY_NAME;
    if (!standing->is_called_under_sway) {
        standing->is_called_under_sway = true;
        sway_body(influence, def, SWAY_BY_CALL);
        // A decorator of this file may have wrapped it in anything.
        sway_range(influence, definition_first_decorator(influence->program->document, def), def,
                   SWAY_BY_CALL);
    }
    if (reached == REACHED_WITH_CHANGED_ARGUMENTS && !standing->gets_changed_arguments) {
        standing->gets_changed_arguments = true;
        Stores stores = stores_in(influence->program, def);
        VEC_EACH (store, stores) {
            if (store->binding == BINDING_PARAMETER && !str_among(store->name, "self cls")) {
                spread_to_store(influence, store, MARK_VALUE, false);
            }
        }
    }
}

void spread_to_definition(Influence *influence, StatementId definition, Reached reached) {
    if (statement_get(influence->program->document, definition)->kind == STATEMENT_DEF) {
        sway_function(influence, definition, reached);
        return;
    }
    StatementIds methods = callgraph_special_methods(&influence->program->graph, definition);
    VEC_EACH (method, methods) {
        sway_function(influence, *method, reached);
    }
}

/** The entry of `functions` that the dotted `name` ends with; else NULL. */
static const char *find_ending(Strings functions, Str name) {
    VEC_EACH (function, functions) {
        if (dotted_ends(name, str(*function))) {
            return *function;
        }
    }
    return NULL;
}

/** The same, for a chain whose first name was imported as something else. */
static const char *find_imported(Influence *influence, Spot spot, const char *dotted) {
    Program *program = influence->program;
    const Place *root = place_open(program, spot_at(spot, node_chain_root(spot.node)));
    if (!root) {
        return NULL;
    }
    VEC_EACH (store, root->stores) {
        const Facts *facts = program_facts(program, (*store)->statement);
        VEC_EACH (binding, facts->binds) {
            if (binding->target == (*store)->target && binding->path) {
                const char *path =
                    format(program->arena, "%s%s", binding->path, dotted + root->name.len);
                const char *found = find_ending(influence->collectives, str(path));
                if (found) {
                    return found;
                }
            }
        }
    }
    return NULL;
}

/** Whether some collective's last name is `name`. */
static bool ends_a_collective(const Influence *influence, Str name) {
    VEC_EACH (function, influence->collectives) {
        if (str_equal(dotted_last(str(*function)), name)) {
            return true;
        }
    }
    return false;
}

/** The entry `owner.method` whose owner ends `name`, as `comm` ends `mpi_comm`; else NULL. */
static const char *find_by_owner(Strings functions, Str name, Str method) {
    VEC_EACH (function, functions) {
        Str last = str(*function), owner = str_cut(&last, '.');
        if (str_equal(last, method) && name.len >= owner.len &&
            strncasecmp(name.data + name.len - owner.len, owner.data, owner.len) == 0) {
            return *function;
        }
    }
    return NULL;
}

/** The same for each name that an object is got through: in `a.b().c`, and in their origins. */
static const char *find_method(Influence *influence, Spot object, Str method) {
    Program *program = influence->program;
    Map seen = {.arena = program->arena};
    Spots pending = {0};
    VEC_PUSH(program->arena, pending, object);
    while (pending.count) {
        Spot spot = pending.items[--pending.count];
        const Node *node = spot.node = node_ungroup(spot.node);
        size_t known = seen.keys.count;
        if (map_add_copy(&seen, KEY_OF(node)) != known || node_is_self(program->document, node)) {
            continue;
        }
        const char *found =
            find_by_owner(influence->collectives, node_last_name(program->document, node), method);
        if (found) {
            return found;
        }
        if (node->kind == NODE_CALL || node->kind == NODE_ATTRIBUTE ||
            node->kind == NODE_SUBSCRIPT) {
            VEC_PUSH(program->arena, pending, spot_at(spot, node->child));
        }
        Place *place = node->role == ROLE_FUNCTION ? NULL : place_open(program, spot);
        if (place) {
            VEC_EACH (origin, origins_of(program, place)->list) {
                VEC_PUSH(program->arena, pending, origin->spot);
            }
        }
    }
    return NULL;
}

static const char *find_collective(Influence *influence, Spot spot) {
    Program *program = influence->program;
    const char *dotted = node_dotted(program->document, spot.node);
    FieldAccess access;
    if (field_access_read(program->document, spot.node, &access)) {
        if (!ends_a_collective(influence, access.name)) {
            return NULL;
        }
        const char *found = find_ending(influence->collectives, dotted ? str(dotted) : access.name);
        if (!found && dotted) {
            found = find_imported(influence, spot, dotted);
        }
        return found ? found : find_method(influence, spot_at(spot, access.owner), access.name);
    }
    if (spot.node->kind != NODE_IDENTIFIER) {
        return NULL;
    }
    const char *found = find_ending(influence->collectives, str(dotted));
    if (found && !reference_call(spot.node)) {
        // A variable of the file's own that is merely called `broadcast` is followed by its value.
        const Place *place = place_open(program, spot);
        return place && place_is_imported(place) ? found : NULL;
    }
    return found ? found : find_imported(influence, spot, dotted);
}

void spread_to_collective(Influence *influence, Spot spot) {
    if (!influence->collective.node) {
        spot.node = node_ungroup(spot.node);
        influence->collective_name = find_collective(influence, spot);
        influence->collective = influence->collective_name ? spot : (Spot){0};
    }
}
