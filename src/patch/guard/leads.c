#include "patch/guard/leads.h"

#include "patch/guard/spread.h"

/** Returns whether `what`, a node or a place, is new to this kind of lead. */
static bool is_first_time(Influence *influence, const void *what, Lead lead) {
    uintptr_t key[] = {(uintptr_t)what, lead.kind, lead.spared != MODULE};
    size_t known = influence->followed_leads.keys.count;
    return map_add_copy(&influence->followed_leads, KEY_OF(key)) == known;
}

void lead_add(Influence *influence, Lead lead) {
    if (is_first_time(influence, lead.spot.node, lead)) {
        VEC_PUSH(influence->program->arena, influence->leads, lead);
    }
}

static void add_at(Influence *influence, Lead lead, const Node *node, LeadKind kind) {
    lead.spot.node = node;
    lead.kind = kind;
    lead_add(influence, lead);
}

static bool may_be_called(LeadKind kind) {
    return kind == LEAD_CALLED || kind == LEAD_CALLED_WITH_CHANGE || kind == LEAD_PASSED;
}

/** The kind of lead on a container, given the kind on one of its items. */
static LeadKind kind_for_container(LeadKind kind) {
    return may_be_called(kind) || kind == LEAD_FILLED ? kind : LEAD_ITEM_MUTATED;
}

static void mark_place(Influence *influence, Place *place, LeadKind kind) {
    if (kind == LEAD_FIELD_SET) {
        spread_to_place(influence, place, MARK_FIELDS);
    } else if (kind == LEAD_FILLED) {
        spread_to_place(influence, place, MARK_FOLLOWED);
    } else if (!may_be_called(kind) || (kind == LEAD_PASSED && place_holds_a_container(place))) {
        spread_to_place(influence, place, MARK_CONTENTS | MARK_SWAYED_MUTATION);
    }
}

static void follow_place(Influence *influence, Lead lead, Place *place) {
    if (!place || place_is_imported(place) || !is_first_time(influence, place, lead)) {
        return;
    }
    bool is_spared = lead.spared != MODULE && place->scope == lead.spared;
    if (!is_spared) {
        mark_place(influence, place, lead.kind);
    }
    const Origins *origins = origins_of(influence->program, place);
    VEC_EACH (origin, origins->list) {
        Lead next = {.spot = origin->spot, .kind = lead.kind};
        if (program_function(influence->program, origin->spot.statement) == lead.spared) {
            next.spared = lead.spared;
        }
        if (origin->kind == ORIGIN_ITEM_OF) {
            next.kind = kind_for_container(lead.kind);
        }
        bool is_inside = origin->kind == ORIGIN_INSERTED || origin->kind == ORIGIN_GIVEN;
        if (!is_inside || may_be_called(lead.kind) || lead.kind == LEAD_ITEM_MUTATED) {
            lead_add(influence, next);
        }
    }
}

static void reach_definitions(Influence *influence, Lead lead, Callees callees) {
    VEC_EACH (definition, callees.definitions) {
        bool with_change = lead.kind == LEAD_CALLED_WITH_CHANGE;
        if (program_is_property(influence->program, *definition)) {
            // It ran when it was read. The lead is on what it gave.
            follow_place(influence, lead, place_of_result(influence->program, *definition));
        } else if (may_be_called(lead.kind)) {
            spread_to_definition(influence, *definition,
                                 with_change ? REACHED_WITH_CHANGED_ARGUMENTS : REACHED_INDIRECTLY);
        }
    }
}

/** Follows a variable or a field. */
static void follow_reference(Influence *influence, Lead lead) {
    Program *program = influence->program;
    const Node *node = lead.spot.node;
    Callees callees = callees_of(program, lead.spot);
    if (may_be_called(lead.kind)) {
        spread_to_collective(influence, lead.spot);
    }
    reach_definitions(influence, lead, callees);
    if (callees.is_certain || node_is_self(program->document, node)) {
        return;
    }
    FieldAccess access;
    bool is_field = field_access_read(program->document, node, &access);
    if (!is_field ||
        maker_of(program, spot_at(lead.spot, access.owner)).kind != MAKER_OTHER_MODULE) {
        follow_place(influence, lead, place_open(program, lead.spot));
    }
    if (node->kind != NODE_ATTRIBUTE || !may_be_called(lead.kind)) {
        return;
    }
    // The object behind a method may hold callbacks, as a thread or an ExitStack does.
    if (lead.kind != LEAD_PASSED) {
        add_at(influence, lead, access.owner, lead.kind);
    }
    bool changes_its_object = str_among(access.name, "append extend insert add update pop remove "
                                                     "discard clear set put setdefault");
    if (changes_its_object && !reference_call(node)) {
        add_at(influence, lead, access.owner, LEAD_MUTATED);
    }
}

/** Follows the result of a call. */
static void follow_call(Influence *influence, Lead lead) {
    Program *program = influence->program;
    const Node *call = lead.spot.node;
    Callees callees = {0};
    if (!call_defers(program, lead.spot)) {
        callees = callees_of(program, call_callee(program, lead.spot));
    }
    VEC_EACH (definition, callees.definitions) {
        if (statement_get(program->document, *definition)->kind == STATEMENT_DEF) {
            follow_place(influence, lead, place_of_result(program, *definition));
        } else if (may_be_called(lead.kind)) {
            spread_to_definition(influence, *definition, REACHED_BY_NAME);
        }
    }
    if (callees.is_certain && !call_makes_record(program, lead.spot)) {
        return;
    }
    Str name = call_name(program->document, call);
    bool may_hold_arguments =
        may_be_called(lead.kind) &&
        (lead.kind != LEAD_PASSED || str_among(name, "partial partialmethod"));
    bool may_give_arguments = str_among(name, "iter next enumerate zip reversed sorted list tuple");
    if (may_hold_arguments || may_give_arguments) {
        add_at(influence, lead, node_part(call, ROLE_ARGUMENTS), lead.kind);
    }
    if (call_receiver(call) && str_among(name, "get pop setdefault values items")) {
        add_at(influence, lead, call_receiver(call), kind_for_container(lead.kind));
    }
}

/** A lambda's body runs as swayed code when the lambda is called. */
static void follow_lambda(Influence *influence, Lead lead) {
    const Facts *facts = program_facts(influence->program, lead.spot.statement);
    VEC_EACH (call, facts->calls) {
        if (node_contains(lead.spot.node, *call)) {
            add_at(influence, lead, (*call)->child, LEAD_CALLED_WITH_CHANGE);
            add_at(influence, lead, node_part(*call, ROLE_ARGUMENTS), LEAD_PASSED);
        }
    }
    VEC_EACH (mutation, facts->mutates) {
        if (node_contains(lead.spot.node, mutation->by)) {
            add_at(influence, lead, mutation->object, LEAD_MUTATED);
        }
    }
    Stores stores = stores_in(influence->program, lead.spot.statement);
    VEC_EACH (store, stores) {
        if (node_contains(lead.spot.node, store->target)) {
            spread_to_store(influence, store, 0, !store->is_initial);
        }
    }
}

static void follow_children(Influence *influence, Lead lead, LeadKind kind) {
    const Node *node = lead.spot.node;
    NODE_EACH_CHILD (child, node) {
        bool is_test = node->kind == NODE_CONDITIONAL && child == node->child->next;
        if (!is_test && child->role != ROLE_NAME && child->role != ROLE_ALIAS) {
            add_at(influence, lead, child, kind);
        }
    }
}

/** A variable of a comprehension holds the items of what its clauses go through. */
static void follow_loop_variable(Influence *influence, Lead lead) {
    for (const Node *outer = lead.spot.node->parent; outer; outer = outer->parent) {
        for (const Node *clause = node_is_comprehension(outer) ? outer->child : NULL; clause;
             clause = clause->next) {
            if (clause->kind == NODE_FOR_IN) {
                add_at(influence, lead, node_part(clause, ROLE_RIGHT),
                       kind_for_container(lead.kind));
            }
        }
    }
}

static bool leads_to_its_parts(const Node *node, LeadKind kind) {
    switch (node->kind) {
    case NODE_PARENTHESIZED:
    case NODE_CONDITIONAL:
    case NODE_BOOLEAN:
    case NODE_NAMED_EXPRESSION:
    case NODE_AWAIT:
    case NODE_AS_PATTERN:
        return true; // Its value is one of theirs.
    case NODE_STRING:
    case NODE_COMPARISON:
    case NODE_NOT:
        return false; // These give a new value that holds nothing.
    default:
        return may_be_called(kind) || kind == LEAD_ITEM_MUTATED; // A new object may hold them.
    }
}

void lead_follow(Influence *influence, Lead lead) {
    const Document *document = influence->program->document;
    const Node *node = lead.spot.node;
    FieldAccess access;
    if (node->kind == NODE_IDENTIFIER && is_bound_in_expression(document, node)) {
        follow_loop_variable(influence, lead);
    } else if (node->kind == NODE_IDENTIFIER || field_access_read(document, node, &access)) {
        follow_reference(influence, lead);
    } else if (node->kind == NODE_CALL) {
        follow_call(influence, lead);
    } else if (node->kind == NODE_LAMBDA && may_be_called(lead.kind)) {
        follow_lambda(influence, lead);
    } else if (node->kind == NODE_SUBSCRIPT) {
        add_at(influence, lead, node->child, kind_for_container(lead.kind));
    } else if (leads_to_its_parts(node, lead.kind)) {
        follow_children(influence, lead, lead.kind);
    }
}
