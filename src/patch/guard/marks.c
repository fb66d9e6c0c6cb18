#include "patch/guard/marks.h"

/** The marks of something worked out from a value with these. */
static Marks derived(Marks marks) {
    return marks & MARKS_OF_CHANGE ? MARK_VALUE | MARK_FOLLOWED : 0;
}

/** The marks of something taken out of a value with these. */
static Marks taken_out(Marks marks) {
    return derived(marks) | (marks & MARK_FOLLOWED);
}

bool expression_is_bool(const Document *document, const Node *node) {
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
