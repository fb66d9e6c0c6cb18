#include "patch/guard/taint.h"

#include "patch/python/words.h"

#include <assert.h>
#include <strings.h>

/** The marks of something worked out from a value with these. */
static Marks derived(Marks marks) {
    return marks & MARKS_OF_CHANGE ? MARK_VALUE | MARK_FOLLOWED : 0;
}

/** The marks of something taken out of a value with these. */
static Marks taken_out(Marks marks) {
    return derived(marks) | (marks & MARK_FOLLOWED);
}

/** Whether the expression can only be True or False, by its form. */
static bool expression_is_bool(const Document *document, const Node *node) {
    node = node_ungroup(node);
    switch (node->kind) {
    case NODE_TRUE:
    case NODE_FALSE:
    case NODE_NOT:
    case NODE_COMPARISON:
        return true;
    case NODE_CALL:
        return str_is(node_text(document, node->child), "bool");
    case NODE_BOOLEAN:
        // The true value of `a and b` is always that of `b`.
        return expression_is_bool(document, node->child->next) &&
               (node_is_and(document, node) || expression_is_bool(document, node->child));
    default:
        return false;
    }
}

bool seed_is_bool(const Document *document, const Node *seed) {
    const Node *outer = seed;
    while (outer->parent->kind == NODE_PARENTHESIZED) {
        outer = outer->parent;
    }
    return outer->parent->kind != NODE_ASSIGNMENT || expression_is_bool(document, seed);
}

static Marks marks_of_place(const Influence *influence, Spot spot) {
    const Place *place = place_if_open(influence->program, spot);
    if (!influence_follows(influence, place)) {
        return 0;
    }
    CellId cell = place_cell_at(influence->program, place, spot.statement);
    Marks marks = influence_marks(influence, cell) & MARKS_OF_VALUES;
    // The object can be changed in place whichever store put it there.
    Marks of_place = influence_marks(influence, place->cell);
    if (of_place & MARK_SWAYED_MUTATION) {
        marks |= MARK_CONTENTS;
    }
    return marks | (of_place & MARK_FIELDS) | MARK_FOLLOWED;
}

static Marks marks_of_results(const Influence *influence, Callees callees) {
    Marks marks = 0;
    VEC_EACH (definition, callees.definitions) {
        const Place *result = place_of_result_if_open(influence->program, *definition);
        marks |= result ? influence_marks(influence, result->cell) & MARKS_OF_VALUES : 0;
    }
    return marks;
}

/** A property gives its result; a function that is handed on counts as what it will give. */
static Marks marks_of_reference(const Influence *influence, Spot spot) {
    Str name = node_last_name(influence->program->document, spot.node);
    if (!map_has(&influence->program->place_names, name) ||
        reference_invocation(influence->program, spot)) {
        return 0;
    }
    Callees callees = callees_of(influence->program, spot);
    Marks marks = marks_of_results(influence, callees);
    bool is_called_elsewhere =
        marks && callees.definitions.count == 1 &&
        reference_is_copied(influence->program, spot, callees.definitions.items[0]);
    return is_called_elsewhere ? 0 : marks;
}

/** Whether the expression can only be a dict that the file writes out. */
static bool is_own_dict(Program *program, Spot spot) {
    const Place *place = place_open(program, spot);
    if (!place || place->stores.count != 1) {
        return false;
    }
    const Store *store = place->stores.items[0];
    return store->value && store->value->kind == NODE_DICTIONARY &&
           store->transfer == TRANSFER_WHOLE;
}

static Marks marks_of_field(const Influence *influence, Spot spot, FieldAccess access) {
    Marks owner = marks_of(influence, spot_at(spot, access.owner));
    Marks of_field = marks_of_place(influence, spot);
    if (of_field && !(owner & MARKS_OF_CHANGE) &&
        is_own_dict(influence->program, spot_at(spot, access.owner))) {
        // A store in this dict would have marked it, so it was in another.
        of_field &= MARK_FOLLOWED;
    }
    Marks marks = of_field | derived(owner & ~MARK_FIELDS);
    return access.fallback ? marks | marks_of(influence, spot_at(spot, access.fallback)) : marks;
}

static Marks marks_of_children(const Influence *influence, Spot spot) {
    Marks marks = 0;
    NODE_EACH_CHILD (child, spot.node) {
        if (child->role != ROLE_NAME && child->kind != NODE_TYPE) {
            marks |= marks_of(influence, spot_at(spot, child));
        }
    }
    return marks;
}

static Marks marks_of_arguments(const Influence *influence, Spot call) {
    return marks_of(influence, spot_at(call, node_part(call.node, ROLE_ARGUMENTS)));
}

/** The marks of a container or a record, from those of its parts. */
static Marks marks_of_holder(const Influence *influence, Spot parts) {
    Marks marks = 0;
    NODE_EACH_CHILD (part, parts.node) {
        Str name;
        bool is_field = part->kind == NODE_KEYWORD_ARGUMENT ||
                        (part->kind == NODE_PAIR &&
                         field_name_read(influence->program->document, part->child, &name));
        Marks inner = marks_of(influence, spot_at(parts, part));
        if (inner & MARKS_OF_CHANGE) {
            marks |= is_field ? MARK_FIELDS : MARK_CONTENTS;
        }
        marks |= inner & MARK_FOLLOWED;
    }
    return marks;
}

static Marks marks_of_call(const Influence *influence, Spot call) {
    Program *program = influence->program;
    Spot callee = call_callee(program, call);
    Callees callees = callees_of(program, callee);
    Marks marks = marks_of_results(influence, callees);
    if (influence_is_watched(influence, call.node)) {
        marks |= MARK_FOLLOWED;
    }
    if (call_makes_record(program, call)) {
        return marks |
               marks_of_holder(influence, spot_at(call, node_part(call.node, ROLE_ARGUMENTS)));
    }
    const Node *receiver = node_receiver(callee.node);
    marks |= derived(receiver ? marks_of_place(influence, callee) : marks_of(influence, callee));
    Marks of_receiver = receiver ? marks_of(influence, spot_at(call, receiver)) : 0;
    if (callees.is_certain) {
        return marks | derived(of_receiver & MARK_VALUE);
    }
    return marks | taken_out(of_receiver | marks_of_arguments(influence, call));
}

/** The marks of `a or b`, `a and b` or `a if test else b`. */
static Marks marks_of_choice(const Influence *influence, Spot choice) {
    const Node *node = choice.node;
    Marks marks = 0;
    NODE_EACH_CHILD (child, node) {
        Marks inner = marks_of(influence, spot_at(choice, child));
        // The left of an `and` is the result only when it is false, which the guard keeps.
        bool only_decides =
            node->kind == NODE_CONDITIONAL
                ? child == node->child->next
                : child == node->child && node_is_and(influence->program->document, node);
        marks |= (only_decides ? inner & ~MARK_SEED : inner) | derived(inner);
    }
    return marks;
}

Marks marks_of(const Influence *influence, Spot spot) {
    const Document *document = influence->program->document;
    const Node *node = spot.node;
    FieldAccess access;
    if (influence_is_seed(influence, node)) {
        return MARK_VALUE | MARK_FOLLOWED | (seed_is_bool(document, node) ? 0 : MARK_SEED);
    }
    if (field_access_read(document, node, &access)) {
        Marks marks = marks_of_field(influence, spot, access);
        return node->kind == NODE_ATTRIBUTE ? marks | marks_of_reference(influence, spot) : marks;
    }
    if (node_is_sequence(node) || node->kind == NODE_DICTIONARY) {
        return marks_of_holder(influence, spot);
    }
    switch (node->kind) {
    case NODE_IDENTIFIER:
        return marks_of_place(influence, spot) | marks_of_reference(influence, spot);
    case NODE_CALL:
        return marks_of_call(influence, spot);
    case NODE_PARENTHESIZED:
    case NODE_NAMED_EXPRESSION:
    case NODE_AWAIT:
    case NODE_KEYWORD_ARGUMENT:
    case NODE_ARGUMENT_LIST:
        return marks_of_children(influence, spot);
    case NODE_BOOLEAN:
    case NODE_CONDITIONAL:
        return marks_of_choice(influence, spot);
    case NODE_NOT:
    case NODE_COMPARISON:
    case NODE_STRING:
        return derived(marks_of_children(influence, spot));
    default:
        return taken_out(marks_of_children(influence, spot));
    }
}

/** Whether `outer` evaluates its child `inner` only if something that may differ says so. */
static bool decides_by_a_mark(const Influence *influence, Spot outer, const Node *inner) {
    const Node *node = outer.node;
    const Node *test = NULL;
    if (node->kind == NODE_BOOLEAN || node->kind == NODE_ASSERT) {
        test = node->child;
    } else if (node->kind == NODE_CONDITIONAL) {
        test = node->child->next;
    } else if (node_is_comprehension(node)) {
        // Each clause decides on those after it, and all of them on the first child.
        for (const Node *clause = node->child->next; clause && clause != inner;
             clause = clause->next) {
            if (marks_of(influence, spot_at(outer, clause)) & MARKS_OF_CHANGE) {
                return true;
            }
        }
    }
    return test && test != inner && marks_of(influence, spot_at(outer, test)) & MARKS_OF_CHANGE;
}

Sway sway_of(const Influence *influence, Spot spot) {
    Sway sway = influence->standings[spot.statement].sway;
    for (const Node *node = spot.node; node->parent && !(sway & SWAY_BY_TEST);
         node = node->parent) {
        if (decides_by_a_mark(influence, spot_at(spot, node->parent), node)) {
            sway |= SWAY_BY_TEST;
        }
    }
    return sway;
}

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
