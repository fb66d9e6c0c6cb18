/** Where a location's values come from, and so which of the file's functions a call reaches. */
#pragma once

#include "patch/guard/program.h"
#include "patch/python/arguments.h"

/** What a call runs: its callee, or its first argument if it forwards to that. */
NodeRef call_callee(Program *program, NodeRef call);

/** Whether the call forwards, but gives something other than the result, as `partial` does. */
bool call_defers(Program *program, NodeRef call);

/** The call whose callee the reference is, as written; NULL if it is not called there. */
const Node *reference_call(const Node *reference);

/** The same, but also a call that forwards to the reference. */
const Node *reference_invocation(Program *program, NodeRef reference);

/**
 * The references to defs and classes that a callee is an alias of; none if it is no alias. Unless
 * `create` is set, a callee whose location is not known yet is not looked into.
 */
NodeRefs alias_targets(Program *program, NodeRef callee, bool create);

/** Whether the node is a variable whose dict is written out once, and only has its items called. */
bool is_table_of_functions(Program *program, NodeRef ref);

/** Whether a reference to `definition` only makes aliases, and those are only called. */
bool reference_is_aliased(Program *program, NodeRef reference, StatementId definition);

/** The references to a def or class. One that makes an alias is replaced by the calls of that. */
NodeRefs definition_references(Program *program, StatementId definition);

/** The statements that may read a location of any kind. */
StatementIds location_readers(Program *program, Location *location);

typedef enum {
    ORIGIN_VALUE,           ///< The location gets this value, or one made from it.
    ORIGIN_ITEM_OF,         ///< It gets an item of this value.
    ORIGIN_METHOD_ARGUMENT, ///< It is passed to a method that this file may define.
    ORIGIN_INSERTED,        ///< This value is put into the container that the location holds.
} OriginKind;

typedef struct {
    NodeRef ref;
    OriginKind kind;
} Origin;

/** The class of an object. CLASS_NONE is that of a literal, which has none of our methods. */
typedef struct {
    enum { CLASS_NONE, CLASS_OTHER_MODULE, CLASS_THIS_FILE, CLASS_UNKNOWN } kind;
    StatementId class; ///< For CLASS_THIS_FILE.
} InferredClass;

typedef struct Origins {
    VEC(Origin) list;
    bool is_complete; ///< No value can come from anywhere else.
    InferredClass type;
    bool has_type;
} Origins;

/** The expressions that give a location its values: those stored, passed or inserted. */
Origins *origins_of(Program *program, Location *location);

/** The class of the object that an expression gives; for a container, that of its items. */
InferredClass infer_class(Program *program, NodeRef ref);

typedef struct {
    StatementIds definitions;
    bool is_certain; ///< It is one of them, and nothing from another module.
} Callees;

/** The defs and classes that an expression may stand for: by its name, or as an alias. */
Callees callees_of(Program *program, NodeRef reference);

/** The defs that take the arguments when `definition` is called: itself, or its constructors. */
StatementIds callee_functions(Program *program, StatementId definition);

/** What `call` hands to the parameters of `def`. */
BoundArguments call_bound_arguments(Program *program, NodeRef call, StatementId def);

/** The store of the parameter that has this name node. */
Store *parameter_store(Program *program, StatementId def, const Node *parameter);
