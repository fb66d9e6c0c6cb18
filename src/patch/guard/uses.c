/*
 * Classifies a use, so that hazards.c can tell which values would make it raise.
 *
 *   if a: ...      USE_TESTED    no value fails
 *   len(a)         USE_READ      None fails, but an empty list does not
 *   a.pop()        USE_TAKEN     an empty list fails too
 */
#include "patch/guard/uses.h"

static Use use_by_method(Program *program, NodeRef attribute) {
    Str name = node_last_name(program->document, attribute.node);
    if (callees_of(program, attribute).is_certain) {
        return USE_RUN;
    }
    if (!reference_call(attribute.node)) {
        return attribute.node->role == ROLE_LEFT ? USE_FIELD_SET : USE_OTHER;
    }
    if (method_only_reads(name) || method_has_effect(name, METHOD_NEVER_RAISES)) {
        return USE_READ;
    }
    if (method_has_effect(name, METHOD_INSERTS)) {
        return USE_FILLED;
    }
    return method_has_effect(name, METHOD_NEEDS_ITEM) ? USE_TAKEN : USE_OTHER;
}

static Use use_as_argument(Program *program, NodeRef call, const Node *argument) {
    const Document *document = program->document;
    Str name = call_name(document, call.node);
    bool is_first = argument == call_argument(call.node, 0);
    if (callees_of(program, call_callee(program, call)).is_certain ||
        call_makes_record(program, call) || call_sets_fields(document, call.node) ||
        (str_is(name, "setattr") && !is_first)) {
        return USE_STORED;
    }
    if (call_only_logs(document, call.node) ||
        str_among(name, "bool str repr format isinstance hasattr callable type id")) {
        return USE_TESTED;
    }
    if (call_receiver(call.node)) {
        return method_has_effect(name, METHOD_KEEPS_ARGUMENT) ? USE_PACKED : USE_PASSED;
    }
    if (str_is(name, "getattr")) {
        return is_first && !call_argument(call.node, 2) ? USE_OTHER : USE_COMPARED;
    }
    if (str_among(name, "len any all sum list tuple set sorted reversed enumerate zip")) {
        return USE_READ;
    }
    return str_among(name, "next min max") && !call_argument(call.node, 1) ? USE_TAKEN : USE_PASSED;
}

static Use use_in_comparison(const Document *document, const Node *node) {
    const Node *first = node->parent->child;
    Str relation = node_operator_after(document, first);
    if (comparison_is_chained(node->parent) || str_among(relation, "< <= > >=")) {
        return USE_COMPUTED;
    }
    return str_ends(relation, "in") && node != first ? USE_READ : USE_COMPARED;
}

static Use use_in_arithmetic(const Document *document, const Node *node) {
    const Node *left = node->parent->child;
    if (node == left || !left->next) {
        return USE_COMPUTED;
    }
    Str operation = node_operator_after(document, left);
    if (str_is(operation, "%") && left->kind == NODE_STRING) {
        return USE_TESTED;
    }
    return str_among(operation, "/ // % /= //= %=") ? USE_OTHER : USE_COMPUTED;
}

static Use use_in_subscript(const Document *document, const Node *node) {
    const Node *subscript = node->parent;
    FieldAccess access;
    bool is_field = field_access_read(document, subscript, &access);
    bool is_target = subscript->role == ROLE_LEFT && subscript->parent->kind == NODE_ASSIGNMENT;
    if (node != subscript->child) {
        return is_target ? USE_PACKED : USE_OTHER;
    }
    if (is_target) {
        return is_field ? USE_FIELD_SET : USE_FILLED;
    }
    return node->next->kind == NODE_SLICE ? USE_READ : USE_TAKEN;
}

static Use use_in_assignment(const Document *document, const Node *node) {
    const Node *target = node->parent->child;
    FieldAccess access;
    if (node->role != ROLE_RIGHT) {
        return USE_NONE;
    }
    if (node_is_unpacking(target)) {
        return node_is_sequence(node) ? USE_NONE : USE_TAKEN;
    }
    bool has_a_location =
        target->kind == NODE_IDENTIFIER || field_access_read(document, target, &access);
    return has_a_location ? USE_STORED : USE_PACKED;
}

static Use use_in_sequence(const Node *node) {
    const Node *outer = node->parent->parent;
    bool is_unpacked = outer->kind == NODE_ASSIGNMENT && node_is_unpacking(outer->child);
    return is_unpacked ? USE_STORED : USE_PACKED;
}

Use use_of(Program *program, NodeRef ref) {
    const Document *document = program->document;
    const Node *node = ref.node, *parent = node->parent;
    Str name;
    if (node->role == ROLE_CONDITION) {
        return USE_TESTED;
    }
    if (node_is_default(node)) {
        return parent->parent->parent->kind == NODE_LAMBDA ? USE_OTHER : USE_STORED;
    }
    if (node_is_sequence(parent)) {
        return use_in_sequence(node);
    }
    if (node_is_comprehension(parent)) {
        return node == parent->child ? USE_PACKED : USE_NONE;
    }
    switch (parent->kind) {
    case NODE_EXPRESSION_STATEMENT:
    case NODE_PARENTHESIZED:
    case NODE_BOOLEAN:
    case NODE_DELETE:
    case NODE_DICTIONARY:
    case NODE_TYPE:
        return USE_NONE;
    case NODE_CONDITIONAL:
        return node == conditional_test(parent) ? USE_TESTED : USE_NONE;
    case NODE_NOT:
    case NODE_IF_CLAUSE:
    case NODE_ASSERT:
        return USE_TESTED;
    case NODE_INTERPOLATION:
        return node_last_child(parent)->kind == NODE_FORMAT_SPECIFIER ? USE_COMPUTED : USE_TESTED;
    case NODE_COMPARISON:
        return use_in_comparison(document, node);
    case NODE_BINARY:
    case NODE_UNARY:
    case NODE_AUGMENTED_ASSIGNMENT:
        return use_in_arithmetic(document, node);
    case NODE_ASSIGNMENT:
        return use_in_assignment(document, node);
    case NODE_NAMED_EXPRESSION:
    case NODE_RETURN:
    case NODE_YIELD:
        return USE_STORED;
    case NODE_PAIR:
        return field_name_read(document, parent->child, &name) ? USE_STORED : USE_PACKED;
    case NODE_LAMBDA:
        return USE_PACKED;
    case NODE_FOR:
    case NODE_FOR_IN:
        return node->role == ROLE_RIGHT ? USE_READ : USE_NONE;
    case NODE_LIST_SPLAT:
    case NODE_DICTIONARY_SPLAT:
        return USE_READ;
    case NODE_WITH_ITEM:
    case NODE_AS_PATTERN:
    case NODE_CALL:
    case NODE_AWAIT:
        return USE_RUN;
    case NODE_ATTRIBUTE:
        return use_by_method(program, ref_at(ref, parent));
    case NODE_SUBSCRIPT:
        return use_in_subscript(document, node);
    case NODE_ARGUMENT_LIST:
    case NODE_KEYWORD_ARGUMENT: {
        const Node *argument = parent->kind == NODE_KEYWORD_ARGUMENT ? parent : node;
        const Node *call = argument->parent->parent;
        return call->kind == NODE_CALL ? use_as_argument(program, ref_at(ref, call), argument)
                                       : USE_OTHER;
    }
    default:
        return USE_OTHER;
    }
}
