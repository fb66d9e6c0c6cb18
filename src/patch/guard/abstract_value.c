#include "patch/guard/abstract_value.h"

#include "patch/guard/taint.h"

enum {
    FALSE_SORTS = MAY_BE_NONE | MAY_BE_FALSE | MAY_BE_ZERO | MAY_BE_EMPTY,
    TRUE_SORTS = MAY_BE_TRUE | MAY_BE_FULL | MAY_BE_TEXT | MAY_BE_LAMBDA | MAY_BE_NULL_CONTEXT,
    EITHER_BOOL = MAY_BE_FALSE | MAY_BE_TRUE,
};

static Outlook either(Outlook a, Outlook b) {
    return (Outlook){.value = a.value | b.value, .items = a.items | b.items};
}

/** A value of these sorts, whose items, if it has any, are unknown. */
static Outlook plain(unsigned sorts) {
    return (Outlook){.value = (uint32_t)sorts,
                     .items = sorts & (MAY_BE_FULL | MAY_BE_TEXT | MAY_BE_OPAQUE) ? ANY_VALUE : 0};
}

/** IS_CHANGED, if what is worked out from this outlook may differ from before. */
static unsigned change_in(Outlook outlook) {
    return (outlook.value | outlook.items) & (IS_CHANGED | IS_RESIZED) ? IS_CHANGED : 0;
}

bool outlook_may_be_true(Outlook outlook) {
    return outlook.value & (TRUE_SORTS | MAY_BE_OPAQUE) ||
           (outlook.value & MAY_BE_CONTAINER && outlook.items & ALL_SORTS);
}

bool outlook_may_be_false(Outlook outlook) {
    return outlook.value & (FALSE_SORTS | MAY_BE_OPAQUE | MAY_BE_CONTAINER);
}

static Outlook boolean(bool may_be_true, bool may_be_false, Outlook from) {
    return plain((may_be_true ? MAY_BE_TRUE : 0) | (may_be_false ? MAY_BE_FALSE : 0) |
                 change_in(from));
}

static Outlook truth_of(Outlook outlook) {
    return boolean(outlook_may_be_true(outlook), outlook_may_be_false(outlook), outlook);
}

/** An item of a container with this outlook. */
static Outlook outlook_of_item(Outlook container) {
    unsigned item = container.items & ~IS_OPEN;
    if (!(item & ALL_SORTS)) {
        return (Outlook){0};
    }
    // Only one level of items is kept, so a container inside one may hold anything.
    return (Outlook){.value = (uint32_t)(item | (container.value & IS_CHANGED)),
                     .items = ANY_VALUE | IS_OPEN | (item & CARRIED_FACTS)};
}

static Outlook cell_outlook(const OffRun *run, CellId cell) {
    return cell < run->cells.count ? run->cells.items[cell] : (Outlook){0};
}

static Outlook place_outlook(const OffRun *run, const Place *place, StatementId id) {
    CellId cell = place_cell_at(run->program, place, id);
    Outlook outlook = cell_outlook(run, cell);
    Marks marks = influence_marks(run->influence, place->cell);
    if (cell == place->cell && marks & MARK_SWAYED_STORE) {
        outlook.value |= IS_CHANGED;
    }
    if (marks & MARK_SWAYED_MUTATION) {
        outlook.value |= IS_RESIZED;
    }
    if (place->cell < run->inserted.count) {
        outlook.items |= run->inserted.items[place->cell];
    }
    return outlook;
}

Str outlook_owner_key(OffRun *run, const Place *field, Spot owner) {
    Program *program = run->program;
    Maker maker = {.kind = MAKER_THIS_FILE,
                   .class = statement_scope(program->document, owner.statement)};
    if (owner.node) {
        maker = maker_of(program, owner);
    }
    if (maker.kind == MAKER_THIS_FILE) {
        // A class and those derived from it share their fields.
        StatementIds lineage = callgraph_lineage(&program->graph, maker.class);
        return str(format(program->arena, "%u %u", field->cell, *VEC_LAST(lineage)));
    }
    Str name = node_last_name(program->document, owner.node);
    return str(format(program->arena, "%u .%.*s", field->cell, STR_ARG(name)));
}

static Outlook result_outlook(OffRun *run, StatementId def, StatementId reader) {
    const Place *result = place_of_result_if_open(run->program, def);
    if (!influence_follows(run->influence, result)) {
        return ANY_OUTLOOK;
    }
    Outlook outlook = place_outlook(run, result, reader);
    bool gives_it_at_once = program_is_plain_function(run->program, def) &&
                            !str_is(statement_keyword(run->program->document, def), "async");
    VEC_EACH (store, result->stores) {
        gives_it_at_once &= (*store)->transfer == TRANSFER_WHOLE;
    }
    if (gives_it_at_once) {
        return outlook;
    }
    unsigned facts = (outlook.value | outlook.items) & CARRIED_FACTS;
    return (Outlook){.value = MAY_BE_OPAQUE | (facts & ~IS_WATCHED), .items = ANY_VALUE | facts};
}

/** Whether the owner is another module's, and the file never stores the field on such an object. */
static bool is_of_another_module(OffRun *run, const Place *field, Spot owner) {
    const Place *root = node_chain_root(owner.node)
                            ? place_open(run->program, spot_at(owner, node_chain_root(owner.node)))
                            : NULL;
    return root && place_is_imported(root) &&
           !map_has(&run->field_owners, outlook_owner_key(run, field, owner));
}

static Outlook field_outlook(OffRun *run, Spot spot, FieldAccess access) {
    Spot owner_spot = spot_at(spot, access.owner);
    Outlook owner = outlook_of(run, owner_spot), outlook = ANY_OUTLOOK;
    Callees callees = callees_of(run->program, spot);
    const Place *field = place_if_open(run->program, spot);
    if (callees.is_certain && callees.definitions.count == 1) {
        StatementId def = callees.definitions.items[0];
        outlook = program_is_property(run->program, def) ? result_outlook(run, def, spot.statement)
                                                         : plain(MAY_BE_FULL);
    } else if (influence_follows(run->influence, field) &&
               !is_of_another_module(run, field, owner_spot) &&
               !is_table_of_functions(run->program, owner_spot)) {
        // Fields are known by name alone, so another object's may hold anything.
        bool is_ours = !(owner.value & (MAY_BE_OPAQUE | MAY_BE_FULL)) ||
                       map_has(&run->field_owners, outlook_owner_key(run, field, owner_spot));
        outlook = place_outlook(run, field, spot.statement);
        if (!is_ours || (spot.node->kind != NODE_ATTRIBUTE && owner.items & IS_OPEN)) {
            outlook = either(outlook, ANY_OUTLOOK);
        }
    } else if (callees.definitions.count && marks_of(run->influence, spot) & MARKS_OF_CHANGE) {
        outlook.value |= IS_CHANGED;
    }
    if (access.fallback) {
        outlook = either(outlook, outlook_of(run, spot_at(spot, access.fallback)));
    } else if (access.is_optional) {
        outlook.value |= MAY_BE_NONE;
    }
    if (owner.value & IS_CHANGED || (access.is_optional && owner.value & IS_RESIZED)) {
        outlook.value |= IS_CHANGED;
    }
    return outlook;
}

/** What a variable of a comprehension or a lambda can hold. */
static Outlook loop_variable_outlook(OffRun *run, Spot variable) {
    Outlook outlook = ANY_OUTLOOK;
    for (const Node *outer = variable.node->parent; outer; outer = outer->parent) {
        for (const Node *clause = node_is_comprehension(outer) ? outer->child : NULL;
             clause && !node_contains(clause->kind == NODE_FOR_IN ? clause : NULL, variable.node);
             clause = clause->next) {
            if (clause->kind == NODE_FOR_IN) {
                Spot container = spot_at(variable, node_part(clause, ROLE_RIGHT));
                outlook.value |= outlook_of_item(outlook_of(run, container)).value & CARRIED_FACTS;
            }
        }
    }
    return outlook;
}

static Outlook variable_outlook(OffRun *run, Spot spot) {
    if (is_bound_in_expression(run->program->document, spot.node)) {
        return loop_variable_outlook(run, spot);
    }
    const Place *place = place_if_open(run->program, spot);
    if (influence_follows(run->influence, place)) {
        return place_outlook(run, place, spot.statement);
    }
    return callees_of(run->program, spot).is_certain ? plain(MAY_BE_FULL) : ANY_OUTLOOK;
}

/** All that the children of a node give, as one. */
static Outlook children_outlook(OffRun *run, Spot spot) {
    Outlook outlook = {0};
    NODE_EACH_CHILD (child, spot.node) {
        if (child->role != ROLE_NAME) {
            outlook = either(outlook, outlook_of(run, spot_at(spot, child)));
        }
    }
    return outlook;
}

static Outlook container_outlook(OffRun *run, Spot parts) {
    Outlook outlook = {.value = MAY_BE_CONTAINER};
    NODE_EACH_CHILD (part, parts.node) {
        Str name;
        Outlook inner = outlook_of(run, spot_at(parts, part));
        outlook.items |= inner.value | (inner.items & CARRIED_FACTS);
        bool is_field = part->kind == NODE_KEYWORD_ARGUMENT ||
                        (part->kind == NODE_PAIR &&
                         field_name_read(run->program->document, part->child, &name));
        if (!node_is_sequence(parts.node)) {
            outlook.items |= is_field ? MAY_BE_FULL : ANY_VALUE | IS_OPEN;
        }
    }
    return outlook;
}

/** The outlook of a call of a built-in that only measures its argument; else no value. */
static Outlook measure(Str function, Outlook argument) {
    bool may_be_true = outlook_may_be_true(argument);
    if (str_is(function, "bool")) {
        return truth_of(argument);
    }
    if (str_is(function, "any")) {
        return boolean(outlook_may_be_true(outlook_of_item(argument)), true, argument);
    }
    return plain(MAY_BE_ZERO | (may_be_true ? MAY_BE_FULL : 0) | change_in(argument));
}

static Outlook foreign_call_outlook(OffRun *run, Spot call) {
    const Node *receiver = call_receiver(call.node), *first = call_argument(call.node, 0);
    Spot arguments = spot_at(call, node_part(call.node, ROLE_ARGUMENTS));
    Str name = call_name(run->program->document, call.node);
    if (!receiver && first && !first->next && str_among(name, "bool any len int")) {
        return measure(name, outlook_of(run, spot_at(call, first)));
    }
    if (!first && str_is(name, "nullcontext")) {
        return plain(MAY_BE_NULL_CONTEXT);
    }
    if (!first && str_among(name, "list set tuple deque")) {
        return (Outlook){.value = MAY_BE_CONTAINER};
    }
    Outlook inputs =
        outlook_of(run, receiver ? spot_at(call, receiver) : spot_at(call, call.node->child));
    if (!receiver && !first && !(inputs.value & ALL_SORTS & ~MAY_BE_LAMBDA)) {
        return outlook_of_item(inputs);
    }
    if (receiver && !first && str_among(name, "values items keys copy")) {
        return inputs;
    }
    Outlook passed = outlook_of(run, arguments);
    if (!receiver && first && !first->next && str_among(name, "list tuple sorted reversed")) {
        return passed;
    }
    bool takes_an_item = str_among(name, "get pop popleft popitem setdefault next getattr");
    unsigned facts = (inputs.value | passed.value) & IS_CHANGED;
    unsigned of_items = (inputs.items | passed.items) & CARRIED_FACTS;
    if (takes_an_item) {
        facts |= of_items | change_in(inputs) | (passed.value & IS_WATCHED) | ANY_VALUE;
    }
    return (Outlook){.value = MAY_BE_OPAQUE | facts, .items = ANY_VALUE | of_items};
}

static Outlook call_outlook(OffRun *run, Spot call) {
    if (influence_is_watched(run->influence, call.node)) {
        return plain(MAY_BE_FULL | IS_WATCHED);
    }
    if (call_makes_record(run->program, call)) {
        Outlook record =
            container_outlook(run, spot_at(call, node_part(call.node, ROLE_ARGUMENTS)));
        record.items |=
            str_is(call_name(run->program->document, call.node), "dict") ? 0 : MAY_BE_FULL;
        return record;
    }
    Callees callees = {0};
    if (!call_defers(run->program, call)) {
        callees = callees_of(run->program, call_callee(run->program, call));
    }
    Outlook outlook = callees.is_certain ? (Outlook){0} : foreign_call_outlook(run, call);
    VEC_EACH (definition, callees.definitions) {
        bool is_class = statement_get(run->program->document, *definition)->kind == STATEMENT_CLASS;
        outlook = either(outlook, is_class ? plain(MAY_BE_OPAQUE)
                                           : result_outlook(run, *definition, call.statement));
    }
    return outlook;
}

static Outlook boolean_operator_outlook(OffRun *run, Spot spot) {
    Outlook left = outlook_of(run, spot_at(spot, spot.node->child));
    bool is_and = node_is_and(run->program->document, spot.node);
    bool goes_on = is_and ? outlook_may_be_true(left) : outlook_may_be_false(left);
    Outlook kept = left;
    if (is_and) {
        unsigned unknown = left.value & (MAY_BE_OPAQUE | MAY_BE_CONTAINER) ? FALSE_SORTS : 0;
        kept = plain((left.value & FALSE_SORTS) | unknown | change_in(left));
    } else {
        kept.value &= ~(FALSE_SORTS | (outlook_may_be_true(left) ? 0 : MAY_BE_CONTAINER));
    }
    return goes_on ? either(kept, outlook_of(run, spot_at(spot, spot.node->child->next))) : kept;
}

static Outlook conditional_outlook(OffRun *run, Spot spot) {
    const Node *if_true = spot.node->child, *if_false = if_true->next->next;
    Outlook test = outlook_of(run, spot_at(spot, if_true->next));
    Outlook outlook = {.value = (uint32_t)change_in(test)};
    if (outlook_may_be_true(test)) {
        outlook = either(outlook, outlook_of(run, spot_at(spot, if_true)));
    }
    if (outlook_may_be_false(test)) {
        outlook = either(outlook, outlook_of(run, spot_at(spot, if_false)));
    }
    return outlook;
}

static bool is_one_constant(unsigned sorts) {
    return sorts == MAY_BE_NONE || sorts == MAY_BE_FALSE || sorts == MAY_BE_TRUE ||
           sorts == MAY_BE_ZERO;
}

static Outlook comparison_outlook(OffRun *run, Spot spot) {
    const Node *first = spot.node->child;
    if (first->next->next) {
        return boolean(true, true, children_outlook(run, spot));
    }
    Outlook left = outlook_of(run, spot_at(spot, first));
    Outlook right = outlook_of(run, spot_at(spot, first->next)), both = either(left, right);
    Str relation = node_operator_after(run->program->document, first);
    unsigned sorts = left.value & ALL_SORTS, constant = right.value & ALL_SORTS;
    bool is_negated = str_is(relation, "!=") || str_contains(relation, "not");
    if (str_ends(relation, "in")) {
        bool may_hold_it = right.items & ALL_SORTS;
        return boolean(may_hold_it || is_negated, may_hold_it || !is_negated, both);
    }
    if (str_is(relation, ">") && constant == MAY_BE_ZERO) {
        return boolean(outlook_may_be_true(left), true, both);
    }
    if (constant && !(constant & ~MAY_BE_TEXT) && str_among(relation, "== !=")) {
        bool may_equal = sorts & (constant | MAY_BE_FULL | MAY_BE_OPAQUE);
        return boolean(may_equal || is_negated, may_equal || !is_negated, both);
    }
    if (!is_one_constant(constant) ||
        !(str_starts(relation, "is") || str_among(relation, "== !="))) {
        return boolean(true, true, both);
    }
    unsigned equals = constant | MAY_BE_OPAQUE;
    if (!str_starts(relation, "is") && constant != MAY_BE_NONE) {
        equals |= constant == MAY_BE_TRUE ? MAY_BE_FULL : MAY_BE_FALSE | MAY_BE_ZERO | MAY_BE_EMPTY;
    }
    bool may_equal = sorts & equals, may_differ = sorts & ~constant;
    return is_negated ? boolean(may_differ, may_equal, both) : boolean(may_equal, may_differ, both);
}

/** Whether the clauses of a comprehension before `stop`, or all of them, let anything through. */
static bool clauses_pass(OffRun *run, Spot comprehension, const Node *stop) {
    for (const Node *clause = comprehension.node->child->next; clause && clause != stop;
         clause = clause->next) {
        bool is_loop = clause->kind == NODE_FOR_IN;
        const Node *part = is_loop ? node_part(clause, ROLE_RIGHT) : clause->child;
        Outlook outlook = outlook_of(run, spot_at(comprehension, part));
        if (is_loop ? !(outlook.items & ALL_SORTS) : !outlook_may_be_true(outlook)) {
            return false;
        }
    }
    return true;
}

static Outlook comprehension_outlook(OffRun *run, Spot spot) {
    bool differs = marks_of(run->influence, spot) & MARKS_OF_CHANGE;
    Outlook outlook = {.value = MAY_BE_CONTAINER | (differs ? IS_RESIZED : 0)};
    if (clauses_pass(run, spot, NULL)) {
        outlook.items =
            outlook_of(run, spot_at(spot, spot.node->child)).value | ANY_VALUE | IS_OPEN;
    }
    return outlook;
}

static unsigned text_sort(Str content) {
    if (!content.len) {
        return MAY_BE_EMPTY;
    }
    unsigned hash = 0, lowest_bit = MAY_BE_TEXT & -MAY_BE_TEXT;
    for (size_t i = 0; i < content.len; i++) {
        hash = hash * 31 + (unsigned char)content.data[i];
    }
    // With an escape in it, it may be another spelling of any text.
    return str_contains(content, "\\") ? MAY_BE_FULL : lowest_bit << (hash % 16);
}

static Outlook constant_outlook(const Document *document, const Node *node) {
    Str text = node_text(document, node), content;
    switch (node->kind) {
    case NODE_NONE:
        return plain(MAY_BE_NONE);
    case NODE_FALSE:
        return plain(MAY_BE_FALSE);
    case NODE_TRUE:
        return plain(MAY_BE_TRUE);
    case NODE_INTEGER:
        if (text.data[0] != '0') {
            return plain(MAY_BE_FULL);
        }
        return plain(text.len == 1 ? MAY_BE_ZERO : MAY_BE_ZERO | MAY_BE_FULL);
    default:
        if (node_string_value(document, node, &content)) {
            return plain(text_sort(content));
        }
        return plain(MAY_BE_ZERO | MAY_BE_EMPTY | MAY_BE_FULL);
    }
}

/** An expression that makes a new value of its parts, as `a + b` and `f"{a}"` do. */
static Outlook compound_outlook(OffRun *run, Spot spot) {
    Outlook parts = children_outlook(run, spot);
    unsigned of_items = parts.items & CARRIED_FACTS;
    unsigned facts = parts.value & (IS_CHANGED | IS_RESIZED);
    if (spot.node->kind == NODE_PAIR) {
        facts |= parts.value & IS_WATCHED;
    }
    return (Outlook){.value = MAY_BE_OPAQUE | facts, .items = ANY_VALUE | IS_OPEN | of_items};
}

static Outlook lambda_outlook(OffRun *run, Spot spot) {
    if (spot.node->child->next) {
        return compound_outlook(run, spot);
    }
    Outlook result = outlook_of(run, spot_at(spot, spot.node->child));
    return (Outlook){.value = MAY_BE_LAMBDA,
                     .items = result.value | (result.items & CARRIED_FACTS)};
}

Outlook outlook_of(OffRun *run, Spot spot) {
    const Document *document = run->program->document;
    const Node *node = spot.node;
    FieldAccess access;
    if (influence_is_seed(run->influence, node)) {
        return plain((seed_is_bool(document, node) ? MAY_BE_FALSE : FALSE_SORTS) | IS_CHANGED);
    }
    if (field_access_read(document, node, &access)) {
        return field_outlook(run, spot, access);
    }
    if (node_is_sequence(node) || node->kind == NODE_DICTIONARY) {
        return container_outlook(run, spot);
    }
    if (node_is_comprehension(node)) {
        return comprehension_outlook(run, spot);
    }
    switch (node->kind) {
    case NODE_IDENTIFIER:
        return variable_outlook(run, spot);
    case NODE_CALL:
        return call_outlook(run, spot);
    case NODE_BOOLEAN:
        return boolean_operator_outlook(run, spot);
    case NODE_CONDITIONAL:
        return conditional_outlook(run, spot);
    case NODE_COMPARISON:
        return comparison_outlook(run, spot);
    case NODE_NOT: {
        Outlook inner = outlook_of(run, spot_at(spot, node->child));
        return boolean(outlook_may_be_false(inner), outlook_may_be_true(inner), inner);
    }
    case NODE_SUBSCRIPT: {
        Outlook container = outlook_of(run, spot_at(spot, node->child));
        bool is_slice = node->child->next->kind == NODE_SLICE;
        return is_slice ? container : outlook_of_item(container);
    }
    case NODE_LAMBDA:
        return lambda_outlook(run, spot);
    case NODE_AWAIT:
        return either(outlook_of_item(children_outlook(run, spot)), ANY_OUTLOOK);
    case NODE_PARENTHESIZED:
    case NODE_NAMED_EXPRESSION:
    case NODE_KEYWORD_ARGUMENT:
    case NODE_ARGUMENT_LIST:
        return children_outlook(run, spot);
    default:
        return node->child ? compound_outlook(run, spot) : constant_outlook(document, node);
    }
}

Outlook outlook_of_store(OffRun *run, const Store *store) {
    Spot target = {.statement = store->statement, .node = store->target};
    if (!store->value) {
        if (store->kind == PLACE_RESULT) {
            return plain(MAY_BE_NONE);
        }
        return store->binding == BINDING_NO_VALUE ? (Outlook){0} : plain(MAY_BE_OPAQUE);
    }
    Outlook value = outlook_of(run, spot_at(target, store->value));
    unsigned facts = (value.value | value.items) & CARRIED_FACTS;
    if (store->transfer == TRANSFER_WHOLE) {
        return value;
    }
    if (store->transfer == TRANSFER_ITEM) {
        return outlook_of_item(value);
    }
    if (store->transfer == TRANSFER_UPDATE) {
        facts |= outlook_of(run, target).value & CARRIED_FACTS;
        return (Outlook){.value = MAY_BE_OPAQUE | (facts & ~IS_WATCHED),
                         .items = ANY_VALUE | IS_OPEN | facts};
    }
    if (store->transfer == TRANSFER_ENTERED && (value.value & ALL_SORTS) == MAY_BE_NULL_CONTEXT) {
        return plain(MAY_BE_NONE | facts);
    }
    return (Outlook){.value = ANY_VALUE | facts, .items = ANY_VALUE | facts};
}

/** Whether `outer` can get to evaluating its child `inner`. */
static bool reaches_child(OffRun *run, Spot outer, const Node *inner) {
    const Node *node = outer.node;
    if (node_is_comprehension(node)) {
        return clauses_pass(run, outer, inner);
    }
    const Node *test = NULL;
    bool needs_true = false;
    if (node->kind == NODE_BOOLEAN || node->kind == NODE_ASSERT) {
        test = node->child;
        needs_true = node_is_and(run->program->document, node);
    } else if (node->kind == NODE_CONDITIONAL) {
        test = node->child->next;
        needs_true = inner == node->child;
    }
    if (!test || test == inner) {
        return true;
    }
    Outlook outlook = outlook_of(run, spot_at(outer, test));
    return needs_true ? outlook_may_be_true(outlook) : outlook_may_be_false(outlook);
}

bool outlook_is_reached(OffRun *run, Spot spot) {
    for (const Node *node = spot.node; node->parent; node = node->parent) {
        if (!reaches_child(run, spot_at(spot, node->parent), node)) {
            return false;
        }
    }
    return true;
}
