/*
 * Evaluates expressions on abstract values, which are sets of the kinds of value that they can
 * give. Where `path` is the source, `names` is a list that is always empty, and `other` is unknown:
 *
 *   bool(path)             MAY_BE_FALSE | IS_CHANGED
 *   bool(path) and f()     the same, and `f()` is not evaluated
 *   "on" if other else 0   one bit of MAY_BE_TEXT | MAY_BE_ZERO
 *   len(names)             MAY_BE_ZERO
 *
 * Nothing here changes the state. constant_propagation.c does that, with these results.
 */
#include "patch/guard/abstract_value.h"

enum {
    FALSY_KINDS = MAY_BE_NONE | MAY_BE_FALSE | MAY_BE_ZERO | MAY_BE_FALSY,
    TRUTHY_KINDS = MAY_BE_TRUE | MAY_BE_TRUTHY | MAY_BE_TEXT | MAY_BE_LAMBDA | MAY_BE_NULL_CONTEXT,
    EITHER_BOOL = MAY_BE_FALSE | MAY_BE_TRUE,
};

static AbstractValue join(AbstractValue a, AbstractValue b) {
    return (AbstractValue){.bits = a.bits | b.bits, .items = a.items | b.items};
}

/** A value of these kinds, whose items, if it has any, are unknown. */
static AbstractValue of_kinds(unsigned kinds) {
    return (AbstractValue){
        .bits = (uint32_t)kinds,
        .items = kinds & (MAY_BE_TRUTHY | MAY_BE_TEXT | MAY_BE_OPAQUE) ? ANY_VALUE : 0};
}

/** IS_CHANGED, if what is worked out from this abstract value may differ from before. */
static unsigned change_in(AbstractValue value) {
    return (value.bits | value.items) & (IS_CHANGED | IS_RESIZED) ? IS_CHANGED : 0;
}

bool may_be_truthy(AbstractValue value) {
    return value.bits & (TRUTHY_KINDS | MAY_BE_OPAQUE) ||
           (value.bits & MAY_BE_CONTAINER && value.items & ALL_KINDS);
}

bool may_be_falsy(AbstractValue value) {
    return value.bits & (FALSY_KINDS | MAY_BE_OPAQUE | MAY_BE_CONTAINER);
}

static AbstractValue boolean(bool may_be_true, bool may_be_false, AbstractValue from) {
    return of_kinds((may_be_true ? MAY_BE_TRUE : 0) | (may_be_false ? MAY_BE_FALSE : 0) |
                    change_in(from));
}

static AbstractValue truth_of(AbstractValue value) {
    return boolean(may_be_truthy(value), may_be_falsy(value), value);
}

/** An item of a container with this abstract value. */
static AbstractValue item_of(AbstractValue container) {
    unsigned item = container.items & ~HAS_ANY_KEY;
    if (!(item & ALL_KINDS)) {
        return (AbstractValue){0};
    }
    // Only one level of items is kept, so a container inside one may hold anything.
    return (AbstractValue){.bits = (uint32_t)(item | (container.bits & IS_CHANGED)),
                           .items = ANY_VALUE | HAS_ANY_KEY | (item & CARRIED_FLAGS)};
}

static AbstractValue eval_version(const AbstractState *state, VersionId version) {
    return version < state->versions.count ? state->versions.items[version] : (AbstractValue){0};
}

static AbstractValue eval_location(const AbstractState *state, const Location *location,
                                   StatementId id) {
    VersionId version = location_version_at(state->program, location, id);
    AbstractValue value = eval_version(state, version);
    Taint taint = version_taint(state->analysis, location->any_version);
    if (version == location->any_version && taint & TAINT_DEPENDENT_STORE) {
        value.bits |= IS_CHANGED;
    }
    if (taint & TAINT_DEPENDENT_MUTATION) {
        value.bits |= IS_RESIZED;
    }
    if (location->any_version < state->inserted.count) {
        value.items |= state->inserted.items[location->any_version];
    }
    return value;
}

Str field_owner_key(AbstractState *state, const Location *field, NodeRef owner) {
    Program *program = state->program;
    InferredClass type = {.kind = CLASS_THIS_FILE,
                          .class = statement_scope(program->document, owner.statement)};
    if (owner.node) {
        type = infer_class(program, owner);
    }
    if (type.kind == CLASS_THIS_FILE) {
        // A class and those derived from it share their fields.
        StatementId hierarchy = class_hierarchy(&program->graph, type.class);
        return str(format(program->arena, "%u %u", field->any_version, hierarchy));
    }
    Str name = node_last_name(program->document, owner.node);
    return str(format(program->arena, "%u .%.*s", field->any_version, STR_ARG(name)));
}

static AbstractValue eval_result(AbstractState *state, StatementId def, StatementId reader) {
    const Location *result = location_of_result_if_known(state->program, def);
    if (!is_tracked(state->analysis, result)) {
        return UNKNOWN_VALUE;
    }
    AbstractValue value = eval_location(state, result, reader);
    bool returns_directly = program_is_plain_function(state->program, def) &&
                            !str_is(statement_keyword(state->program->document, def), "async");
    VEC_EACH (store, result->stores) {
        returns_directly &= (*store)->transfer == TRANSFER_WHOLE;
    }
    if (returns_directly) {
        return value;
    }
    unsigned flags = (value.bits | value.items) & CARRIED_FLAGS;
    return (AbstractValue){.bits = MAY_BE_OPAQUE | (flags & ~IS_PROFILER),
                           .items = ANY_VALUE | flags};
}

/** Whether the owner is another module's, and the file never stores the field on such an object. */
static bool is_of_another_module(AbstractState *state, const Location *field, NodeRef owner) {
    const Location *root =
        node_chain_root(owner.node)
            ? location_of(state->program, ref_at(owner, node_chain_root(owner.node)))
            : NULL;
    return root && location_is_imported(root) &&
           !map_has(&state->field_owners, field_owner_key(state, field, owner));
}

static AbstractValue eval_field(AbstractState *state, NodeRef ref, FieldAccess access) {
    NodeRef owner_ref = ref_at(ref, access.owner);
    AbstractValue owner = eval_expression(state, owner_ref), value = UNKNOWN_VALUE;
    Callees callees = callees_of(state->program, ref);
    const Location *field = location_if_known(state->program, ref);
    if (callees.is_certain && callees.definitions.count == 1) {
        StatementId def = callees.definitions.items[0];
        value = program_is_property(state->program, def) ? eval_result(state, def, ref.statement)
                                                         : of_kinds(MAY_BE_TRUTHY);
    } else if (is_tracked(state->analysis, field) &&
               !is_of_another_module(state, field, owner_ref) &&
               !is_table_of_functions(state->program, owner_ref)) {
        // Fields are known by name alone, so another object's may hold anything.
        bool is_ours = !(owner.bits & (MAY_BE_OPAQUE | MAY_BE_TRUTHY)) ||
                       map_has(&state->field_owners, field_owner_key(state, field, owner_ref));
        value = eval_location(state, field, ref.statement);
        if (!is_ours || (ref.node->kind != NODE_ATTRIBUTE && owner.items & HAS_ANY_KEY)) {
            value = join(value, UNKNOWN_VALUE);
        }
    } else if (callees.definitions.count && taint_of(state->analysis, ref) & TAINT_CHANGED) {
        value.bits |= IS_CHANGED;
    }
    if (access.fallback) {
        value = join(value, eval_expression(state, ref_at(ref, access.fallback)));
    } else if (access.is_optional) {
        value.bits |= MAY_BE_NONE;
    }
    if (owner.bits & IS_CHANGED || (access.is_optional && owner.bits & IS_RESIZED)) {
        value.bits |= IS_CHANGED;
    }
    return value;
}

/** What a variable of a comprehension or a lambda can hold. */
static AbstractValue eval_loop_variable(AbstractState *state, NodeRef variable) {
    AbstractValue value = UNKNOWN_VALUE;
    for (const Node *outer = variable.node->parent; outer; outer = outer->parent) {
        for (const Node *clause = node_is_comprehension(outer) ? outer->child : NULL;
             clause && !node_contains(clause->kind == NODE_FOR_IN ? clause : NULL, variable.node);
             clause = clause->next) {
            if (clause->kind == NODE_FOR_IN) {
                NodeRef container = ref_at(variable, node_part(clause, ROLE_RIGHT));
                value.bits |= item_of(eval_expression(state, container)).bits & CARRIED_FLAGS;
            }
        }
    }
    return value;
}

static AbstractValue eval_variable(AbstractState *state, NodeRef ref) {
    if (is_bound_in_expression(state->program->document, ref.node)) {
        return eval_loop_variable(state, ref);
    }
    const Location *location = location_if_known(state->program, ref);
    if (is_tracked(state->analysis, location)) {
        return eval_location(state, location, ref.statement);
    }
    return callees_of(state->program, ref).is_certain ? of_kinds(MAY_BE_TRUTHY) : UNKNOWN_VALUE;
}

/** All that the children of a node give, as one. */
static AbstractValue eval_children(AbstractState *state, NodeRef ref) {
    AbstractValue value = {0};
    NODE_EACH_CHILD (child, ref.node) {
        if (child->role != ROLE_NAME) {
            value = join(value, eval_expression(state, ref_at(ref, child)));
        }
    }
    return value;
}

static AbstractValue eval_container(AbstractState *state, NodeRef parts) {
    AbstractValue value = {.bits = MAY_BE_CONTAINER};
    NODE_EACH_CHILD (part, parts.node) {
        Str name;
        AbstractValue inner = eval_expression(state, ref_at(parts, part));
        value.items |= inner.bits | (inner.items & CARRIED_FLAGS);
        bool is_field = part->kind == NODE_KEYWORD_ARGUMENT ||
                        (part->kind == NODE_PAIR &&
                         field_name_read(state->program->document, part->child, &name));
        if (!node_is_sequence(parts.node)) {
            value.items |= is_field ? MAY_BE_TRUTHY : ANY_VALUE | HAS_ANY_KEY;
        }
    }
    return value;
}

/** The result of `bool`, `any`, `len` or `int`. */
static AbstractValue measure(Str function, AbstractValue argument) {
    bool may_be_true = may_be_truthy(argument);
    if (str_is(function, "bool")) {
        return truth_of(argument);
    }
    if (str_is(function, "any")) {
        return boolean(may_be_truthy(item_of(argument)), true, argument);
    }
    return of_kinds(MAY_BE_ZERO | (may_be_true ? MAY_BE_TRUTHY : 0) | change_in(argument));
}

static AbstractValue eval_external_call(AbstractState *state, NodeRef call) {
    const Node *receiver = call_receiver(call.node), *first = call_argument(call.node, 0);
    NodeRef arguments = ref_at(call, node_part(call.node, ROLE_ARGUMENTS));
    Str name = call_name(state->program->document, call.node);
    if (!receiver && first && !first->next && str_among(name, "bool any len int")) {
        return measure(name, eval_expression(state, ref_at(call, first)));
    }
    if (!first && str_is(name, "nullcontext")) {
        return of_kinds(MAY_BE_NULL_CONTEXT);
    }
    if (!first && str_among(name, "list set tuple deque")) {
        return (AbstractValue){.bits = MAY_BE_CONTAINER};
    }
    AbstractValue inputs =
        eval_expression(state, receiver ? ref_at(call, receiver) : ref_at(call, call.node->child));
    if (!receiver && !first && !(inputs.bits & ALL_KINDS & ~MAY_BE_LAMBDA)) {
        return item_of(inputs);
    }
    if (receiver && !first && method_has_effect(name, METHOD_RETURNS_ITEMS)) {
        return inputs;
    }
    AbstractValue passed = eval_expression(state, arguments);
    if (!receiver && first && !first->next && str_among(name, "list tuple sorted reversed")) {
        return passed;
    }
    bool takes_an_item =
        method_has_effect(name, METHOD_RETURNS_ITEM) || str_among(name, "next getattr");
    unsigned flags = (inputs.bits | passed.bits) & IS_CHANGED;
    unsigned of_items = (inputs.items | passed.items) & CARRIED_FLAGS;
    if (takes_an_item) {
        flags |= of_items | change_in(inputs) | (passed.bits & IS_PROFILER) | ANY_VALUE;
    }
    return (AbstractValue){.bits = MAY_BE_OPAQUE | flags, .items = ANY_VALUE | of_items};
}

static AbstractValue eval_call(AbstractState *state, NodeRef call) {
    if (is_profiler_call(state->analysis, call.node)) {
        return of_kinds(MAY_BE_TRUTHY | IS_PROFILER);
    }
    if (call_makes_record(state->program, call)) {
        AbstractValue record =
            eval_container(state, ref_at(call, node_part(call.node, ROLE_ARGUMENTS)));
        record.items |=
            str_is(call_name(state->program->document, call.node), "dict") ? 0 : MAY_BE_TRUTHY;
        return record;
    }
    Callees callees = {0};
    if (!call_defers(state->program, call)) {
        callees = callees_of(state->program, call_callee(state->program, call));
    }
    AbstractValue value = callees.is_certain ? (AbstractValue){0} : eval_external_call(state, call);
    VEC_EACH (definition, callees.definitions) {
        bool is_class =
            statement_get(state->program->document, *definition)->kind == STATEMENT_CLASS;
        value = join(value, is_class ? of_kinds(MAY_BE_OPAQUE)
                                     : eval_result(state, *definition, call.statement));
    }
    return value;
}

static AbstractValue eval_boolean_operator(AbstractState *state, NodeRef ref) {
    AbstractValue left = eval_expression(state, ref_at(ref, ref.node->child));
    bool is_and = node_is_and(state->program->document, ref.node);
    bool goes_on = is_and ? may_be_truthy(left) : may_be_falsy(left);
    AbstractValue kept = left;
    if (is_and) {
        unsigned unknown = left.bits & (MAY_BE_OPAQUE | MAY_BE_CONTAINER) ? FALSY_KINDS : 0;
        kept = of_kinds((left.bits & FALSY_KINDS) | unknown | change_in(left));
    } else {
        kept.bits &= ~(FALSY_KINDS | (may_be_truthy(left) ? 0 : MAY_BE_CONTAINER));
    }
    return goes_on ? join(kept, eval_expression(state, ref_at(ref, right_operand(ref.node))))
                   : kept;
}

static AbstractValue eval_conditional(AbstractState *state, NodeRef ref) {
    const Node *if_true = ref.node->child, *if_false = node_last_child(ref.node);
    AbstractValue test = eval_expression(state, ref_at(ref, conditional_test(ref.node)));
    AbstractValue value = {.bits = (uint32_t)change_in(test)};
    if (may_be_truthy(test)) {
        value = join(value, eval_expression(state, ref_at(ref, if_true)));
    }
    if (may_be_falsy(test)) {
        value = join(value, eval_expression(state, ref_at(ref, if_false)));
    }
    return value;
}

static bool is_one_constant(unsigned kinds) {
    return kinds == MAY_BE_NONE || kinds == MAY_BE_FALSE || kinds == MAY_BE_TRUE ||
           kinds == MAY_BE_ZERO;
}

static AbstractValue eval_comparison(AbstractState *state, NodeRef ref) {
    const Node *first = ref.node->child;
    if (comparison_is_chained(ref.node)) {
        return boolean(true, true, eval_children(state, ref));
    }
    AbstractValue left = eval_expression(state, ref_at(ref, first));
    AbstractValue right = eval_expression(state, ref_at(ref, first->next)),
                  both = join(left, right);
    Str relation = node_operator_after(state->program->document, first);
    unsigned kinds = left.bits & ALL_KINDS, constant = right.bits & ALL_KINDS;
    bool is_negated = str_is(relation, "!=") || str_contains(relation, "not");
    if (str_ends(relation, "in")) {
        bool may_hold_it = right.items & ALL_KINDS;
        return boolean(may_hold_it || is_negated, may_hold_it || !is_negated, both);
    }
    if (str_is(relation, ">") && constant == MAY_BE_ZERO) {
        return boolean(may_be_truthy(left), true, both);
    }
    if (constant && !(constant & ~MAY_BE_TEXT) && str_among(relation, "== !=")) {
        bool may_equal = kinds & (constant | MAY_BE_TRUTHY | MAY_BE_OPAQUE);
        return boolean(may_equal || is_negated, may_equal || !is_negated, both);
    }
    if (!is_one_constant(constant) ||
        !(str_starts(relation, "is") || str_among(relation, "== !="))) {
        return boolean(true, true, both);
    }
    unsigned equals = constant | MAY_BE_OPAQUE;
    if (!str_starts(relation, "is") && constant != MAY_BE_NONE) {
        equals |=
            constant == MAY_BE_TRUE ? MAY_BE_TRUTHY : MAY_BE_FALSE | MAY_BE_ZERO | MAY_BE_FALSY;
    }
    bool may_equal = kinds & equals, may_differ = kinds & ~constant;
    return is_negated ? boolean(may_differ, may_equal, both) : boolean(may_equal, may_differ, both);
}

/** Whether the clauses of a comprehension before `stop`, or all of them, let anything through. */
static bool clauses_pass(AbstractState *state, NodeRef comprehension, const Node *stop) {
    for (const Node *clause = first_clause(comprehension.node); clause && clause != stop;
         clause = clause->next) {
        bool is_loop = clause->kind == NODE_FOR_IN;
        const Node *part = is_loop ? node_part(clause, ROLE_RIGHT) : clause->child;
        AbstractValue value = eval_expression(state, ref_at(comprehension, part));
        if (is_loop ? !(value.items & ALL_KINDS) : !may_be_truthy(value)) {
            return false;
        }
    }
    return true;
}

static AbstractValue eval_comprehension(AbstractState *state, NodeRef ref) {
    bool differs = taint_of(state->analysis, ref) & TAINT_CHANGED;
    AbstractValue value = {.bits = MAY_BE_CONTAINER | (differs ? IS_RESIZED : 0)};
    if (clauses_pass(state, ref, NULL)) {
        value.items =
            eval_expression(state, ref_at(ref, ref.node->child)).bits | ANY_VALUE | HAS_ANY_KEY;
    }
    return value;
}

static unsigned text_kind(Str content) {
    if (!content.len) {
        return MAY_BE_FALSY;
    }
    unsigned hash = 0, lowest_bit = MAY_BE_TEXT & -MAY_BE_TEXT;
    for (size_t i = 0; i < content.len; i++) {
        hash = hash * 31 + (unsigned char)content.data[i];
    }
    // With an escape in it, it may be another spelling of any text.
    return str_contains(content, "\\") ? MAY_BE_TRUTHY : lowest_bit << (hash % 16);
}

static AbstractValue eval_constant(const Document *document, const Node *node) {
    Str text = node_text(document, node), content;
    switch (node->kind) {
    case NODE_NONE:
        return of_kinds(MAY_BE_NONE);
    case NODE_FALSE:
        return of_kinds(MAY_BE_FALSE);
    case NODE_TRUE:
        return of_kinds(MAY_BE_TRUE);
    case NODE_INTEGER:
        if (text.data[0] != '0') {
            return of_kinds(MAY_BE_TRUTHY);
        }
        return of_kinds(text.len == 1 ? MAY_BE_ZERO : MAY_BE_ZERO | MAY_BE_TRUTHY);
    default:
        if (node_string_value(document, node, &content)) {
            return of_kinds(text_kind(content));
        }
        return of_kinds(MAY_BE_ZERO | MAY_BE_FALSY | MAY_BE_TRUTHY);
    }
}

/** An expression that makes a new value of its parts, as `a + b` and `f"{a}"` do. */
static AbstractValue eval_compound(AbstractState *state, NodeRef ref) {
    AbstractValue parts = eval_children(state, ref);
    unsigned of_items = parts.items & CARRIED_FLAGS;
    unsigned flags = parts.bits & (IS_CHANGED | IS_RESIZED);
    if (ref.node->kind == NODE_PAIR) {
        flags |= parts.bits & IS_PROFILER;
    }
    return (AbstractValue){.bits = MAY_BE_OPAQUE | flags,
                           .items = ANY_VALUE | HAS_ANY_KEY | of_items};
}

static AbstractValue eval_lambda(AbstractState *state, NodeRef ref) {
    bool has_parameters = ref.node->child != node_last_child(ref.node);
    if (has_parameters) {
        return eval_compound(state, ref);
    }
    AbstractValue result = eval_expression(state, ref_at(ref, ref.node->child));
    return (AbstractValue){.bits = MAY_BE_LAMBDA,
                           .items = result.bits | (result.items & CARRIED_FLAGS)};
}

AbstractValue eval_expression(AbstractState *state, NodeRef ref) {
    const Document *document = state->program->document;
    const Node *node = ref.node;
    FieldAccess access;
    if (is_source(state->analysis, node)) {
        return of_kinds((source_is_bool(document, node) ? MAY_BE_FALSE : FALSY_KINDS) | IS_CHANGED);
    }
    if (field_access_read(document, node, &access)) {
        return eval_field(state, ref, access);
    }
    if (node_is_sequence(node) || node->kind == NODE_DICTIONARY) {
        return eval_container(state, ref);
    }
    if (node_is_comprehension(node)) {
        return eval_comprehension(state, ref);
    }
    switch (node->kind) {
    case NODE_IDENTIFIER:
        return eval_variable(state, ref);
    case NODE_CALL:
        return eval_call(state, ref);
    case NODE_BOOLEAN:
        return eval_boolean_operator(state, ref);
    case NODE_CONDITIONAL:
        return eval_conditional(state, ref);
    case NODE_COMPARISON:
        return eval_comparison(state, ref);
    case NODE_NOT: {
        AbstractValue inner = eval_expression(state, ref_at(ref, node->child));
        return boolean(may_be_falsy(inner), may_be_truthy(inner), inner);
    }
    case NODE_SUBSCRIPT: {
        AbstractValue container = eval_expression(state, ref_at(ref, node->child));
        bool is_slice = subscript_index(node)->kind == NODE_SLICE;
        return is_slice ? container : item_of(container);
    }
    case NODE_LAMBDA:
        return eval_lambda(state, ref);
    case NODE_AWAIT:
        return join(item_of(eval_children(state, ref)), UNKNOWN_VALUE);
    case NODE_PARENTHESIZED:
    case NODE_NAMED_EXPRESSION:
    case NODE_KEYWORD_ARGUMENT:
    case NODE_ARGUMENT_LIST:
        return eval_children(state, ref);
    default:
        return node->child ? eval_compound(state, ref) : eval_constant(document, node);
    }
}

AbstractValue eval_store(AbstractState *state, const Store *store) {
    NodeRef target = {.statement = store->statement, .node = store->target};
    if (!store->value) {
        if (store->kind == LOCATION_RESULT) {
            return of_kinds(MAY_BE_NONE);
        }
        return store->binding == BINDING_NO_VALUE ? (AbstractValue){0} : of_kinds(MAY_BE_OPAQUE);
    }
    AbstractValue value = eval_expression(state, ref_at(target, store->value));
    unsigned flags = (value.bits | value.items) & CARRIED_FLAGS;
    if (store->transfer == TRANSFER_WHOLE) {
        return value;
    }
    if (store->transfer == TRANSFER_ITEM) {
        return item_of(value);
    }
    if (store->transfer == TRANSFER_UPDATE) {
        flags |= eval_expression(state, target).bits & CARRIED_FLAGS;
        return (AbstractValue){.bits = MAY_BE_OPAQUE | (flags & ~IS_PROFILER),
                               .items = ANY_VALUE | HAS_ANY_KEY | flags};
    }
    if (store->transfer == TRANSFER_ENTERED && (value.bits & ALL_KINDS) == MAY_BE_NULL_CONTEXT) {
        return of_kinds(MAY_BE_NONE | flags);
    }
    return (AbstractValue){.bits = ANY_VALUE | flags, .items = ANY_VALUE | flags};
}

/** Whether `outer` can get to evaluating its child `inner`. */
static bool reaches_child(AbstractState *state, NodeRef outer, const Node *inner) {
    const Node *node = outer.node;
    if (node_is_comprehension(node)) {
        return clauses_pass(state, outer, inner);
    }
    const Node *test = NULL;
    bool needs_true = false;
    if (node->kind == NODE_BOOLEAN || node->kind == NODE_ASSERT) {
        test = node->child;
        needs_true = node_is_and(state->program->document, node);
    } else if (node->kind == NODE_CONDITIONAL) {
        test = conditional_test(node);
        needs_true = inner == node->child;
    }
    if (!test || test == inner) {
        return true;
    }
    AbstractValue value = eval_expression(state, ref_at(outer, test));
    return needs_true ? may_be_truthy(value) : may_be_falsy(value);
}

bool is_evaluated(AbstractState *state, NodeRef ref) {
    for (const Node *node = ref.node; node->parent; node = node->parent) {
        if (!reaches_child(state, ref_at(ref, node->parent), node)) {
            return false;
        }
    }
    return true;
}
