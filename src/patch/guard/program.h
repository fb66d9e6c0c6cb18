/**
 * A file as the analyses read it: its statements, what each stores, and the locations stored into.
 * All of it is worked out on demand, so that only the statements that matter are parsed.
 *
 * Failure is sticky. If a statement that matters cannot be parsed, `failed` is set, the statement
 * reads as doing nothing, and whoever started the analysis must throw its result away.
 */
#pragma once

#include "patch/python/callgraph.h"

typedef struct {
    Document *document;
    Arena *arena;
    Names *names;
    CallGraph graph;
    Error *error;
    bool failed;

    Map stored;                       ///< The statements whose stores have been listed.
    VEC(struct Stores *) stores;      ///< By their number there.
    Map referenced;                   ///< The definitions whose references have been listed.
    VEC(NodeRefs) references;         ///< By their number there.
    Map location_names;               ///< The names of the locations known so far.
    Map location_keys;                ///< Their kinds, scopes and names.
    VEC(struct Location *) locations; ///< By the number of the key.
    uint32_t version_count;
} Program;

/** Starts reading the document of `names`. The first failure goes into `error`. */
Program program_open(Names *names, Error *error);

/** Where a callee should put its error: only the first failure is kept. */
Error *program_error(Program *program);

/** The facts of a statement; after a failure, facts that say nothing. */
const Facts *program_facts(Program *program, StatementId id);

/** All that may refer to a def or class. For a special method, that includes its class's. */
NodeRefs program_references(Program *program, StatementId definition);

/** The def that holds a statement; MODULE if none does. */
StatementId program_function(const Program *program, StatementId id);

/** Whether a def has a decorator with one of these space-separated last names. */
bool program_is_decorated_with(Program *program, StatementId def, const char *names);

/** Whether reading the def as an attribute calls it. */
bool program_is_property(Program *program, StatementId def);

/** Whether a def has no decorator but those that leave its arguments and its result alone. */
bool program_is_plain_function(Program *program, StatementId def);

/** What a method of a list, dict, set, deque, queue or event may do. */
typedef enum {
    METHOD_MUTATES = 1 << 0,        ///< It may change its object.
    METHOD_NEVER_RAISES = 1 << 1,   ///< It works whatever items its object has.
    METHOD_NEEDS_ITEM = 1 << 2,     ///< It raises if an item is missing.
    METHOD_INSERTS = 1 << 3,        ///< It may add items.
    METHOD_KEEPS_ARGUMENT = 1 << 4, ///< It stores or returns an argument, and does not use it.
    METHOD_ONLY_GROWS = 1 << 5,     ///< It never replaces an item.
    METHOD_ADDS_ARGUMENT = 1 << 6,  ///< The one item that it adds is its argument.
    METHOD_RETURNS_ITEM = 1 << 7,
    METHOD_RETURNS_ITEMS = 1 << 8, ///< In a view or a copy.
} MethodEffect;

/** Whether a container's method of this name has any of the MethodEffect bits in `effects`. */
bool method_has_effect(Str name, unsigned effects);

/** Whether the node is the variable `self` or `cls`. */
bool node_is_self(const Document *document, const Node *node);

/** The `b` of `a + b` or `a and b`. */
static inline const Node *right_operand(const Node *node) {
    return node->child->next;
}

/** The `b` of `a if b else c`. */
static inline const Node *conditional_test(const Node *node) {
    return node->child->next;
}

/** The `b` of `a[b]`. */
static inline const Node *subscript_index(const Node *node) {
    return node->child->next;
}

/** The `b` of `a: b` in a dict, or of the argument `a=b`. */
static inline const Node *pair_value(const Node *node) {
    return node->child->next;
}

/** The first `for` of a comprehension. */
static inline const Node *first_clause(const Node *node) {
    return node->child->next;
}

/** Whether a comparison has more than two operands, as `a < b < c` has. */
static inline bool comparison_is_chained(const Node *node) {
    return right_operand(node)->next;
}

/** Another node of the same statement. */
static inline NodeRef ref_at(NodeRef ref, const Node *node) {
    return (NodeRef){.statement = ref.statement, .node = node};
}

typedef enum {
    LOCATION_VARIABLE,
    LOCATION_FIELD,  ///< An attribute or a string key, of any object: `a.on` and `b["on"]` are one.
    LOCATION_RESULT, ///< What a def returns or yields.
} LocationKind;

/**
 * As in SSA form, each store makes a version of its location. One more version stands for any of
 * them. The analyses keep their state by version.
 */
typedef uint32_t VersionId;

/** One assignment to a location. Parameters, imports, `del` and `return` count too. */
typedef struct {
    LocationKind kind;
    Str name;
    StatementId statement;
    const Node *target;
    const Node *owner; ///< For a field, the object that has it; NULL in a class's body.
    const Node *value; ///< NULL if no expression gives it.
    Transfer transfer;
    BindingKind binding;
    bool is_initial; ///< The object is only being made: `{"on": value}`, `dict(on=value)`.
    struct Location *location; ///< NULL until its location is known.
    VersionId version;
} Store;

typedef struct Stores {
    Store *items;
    size_t count, capacity;
} Stores;

/** The stores of a statement. Pointers to them stay valid. */
Stores stores_in(Program *program, StatementId id);

/** `owner.name`, `owner["name"]`, `owner.get("name")` or `getattr(owner, "name")`. */
typedef struct {
    const Node *owner;
    Str name;
    const Node *fallback; ///< What it gives if the field is absent; else NULL.
    bool is_optional;     ///< It does not raise if the field is absent.
} FieldAccess;

/** Whether the node is an access to a field, which is then described in `access`. */
bool field_access_read(const Document *document, const Node *node, FieldAccess *access);

/** Whether the node is a string that can be a field's name, which is then put in `name`. */
bool field_name_read(const Document *document, const Node *node, Str *name);

/** Whether the node is a call such as `owner.update(name=value)`, with keywords alone. */
bool call_sets_fields(const Document *document, const Node *call);

/** Whether the call makes an object whose fields are its keywords, as `dict` and dataclasses do. */
bool call_makes_record(Program *program, NodeRef call);

/**
 * A variable, a field or the result of a def. Finding all its stores costs a search and some
 * parsing, so a location is known only once an analysis has asked for it.
 */
typedef struct Location {
    LocationKind kind;
    Str name;
    StatementId scope;       ///< Whose variable or result it is; MODULE for a field.
    VEC(Store *) stores;     ///< In source order.
    bool stored_from_inside; ///< An inner function stores in it, which may be at any time.
    bool holds_only_none;    ///< It is the result of a def whose every `return` is bare.
    VersionId any_version;   ///< Stands for whatever any of its stores left.

    StatementIds mentions; ///< Filled by location_mentions.
    bool has_mentions;
    struct Origins *origins; ///< Filled by origins_of.
} Location;

/** The location that a variable or a field access reads. NULL for any other node. */
Location *location_of(Program *program, NodeRef ref);

/** The same, but NULL too if nobody has asked for the location yet. */
Location *location_if_known(Program *program, NodeRef ref);

/** The location of all fields of this name. */
Location *location_of_field(Program *program, Str name);

/** The location that a store writes. */
Location *location_of_store(Program *program, const Store *store);

/** The location of what a def returns or yields. */
Location *location_of_result(Program *program, StatementId def);

/** The same, but NULL if nobody has asked for it yet. */
Location *location_of_result_if_known(Program *program, StatementId def);

/** The statements that may read a variable or a field, ascending. */
StatementIds location_mentions(Program *program, Location *location);

/** How many of the location's stores are in statements before `id`. */
size_t location_stores_before(const Location *location, StatementId id);

/** The version that a read in statement `id` sees: one store's if no other can be the latest. */
VersionId location_version_at(const Program *program, const Location *location, StatementId id);

/** The statements that may read the version of this store. */
StatementIds store_readers(Program *program, const Store *store);

/** The expressions that read a variable or a field. */
NodeRefs location_reads(Program *program, Location *location);

/** Whether a list, dict or set is written out in one of the location's stores. */
bool location_holds_a_container(const Location *location);

/** Whether the location only ever holds what another module provides: an import or a built-in. */
bool location_is_imported(const Location *location);
