/**
 * Calls that do not name their function where the callee stands, though it is plain which it is:
 *
 *   hook = step; hook(x)        a copy, in a variable or a field that is stored only once
 *   for hook in [step]: ...     an item of a container that is only looked into
 *   partial(step, x)            a function that forwards its other arguments to its first
 *
 * These count as calls of `step`. Any other way to hand a function on is left to leads.h.
 */
#pragma once

#include "patch/guard/program.h"
#include "patch/python/arguments.h"

/** What a call runs: its callee, or its first argument if it forwards to that. */
Spot call_callee(Program *program, Spot call);

/** Whether the call forwards, but gives something other than the result, as `partial` does. */
bool call_defers(Program *program, Spot call);

/** The call whose callee the reference is, as written; NULL if it is not called there. */
const Node *reference_call(const Node *reference);

/** The same, but also a call that forwards to the reference. */
const Node *reference_invocation(Program *program, Spot reference);

/** All that a callee may be a plain copy of; none if it is not one. Only `open` opens its location.
 */
Spots alias_targets(Program *program, Spot callee, bool create);

/** Whether the node is a variable whose dict is written out once, and only has its items called. */
bool is_table_of_functions(Program *program, Spot spot);

/** Whether a reference to `definition` only makes plain copies, which are only called. */
bool reference_is_aliased(Program *program, Spot reference, StatementId definition);

/** The references to a def or class, with the callees of the copies in place of what is copied. */
Spots definition_references(Program *program, StatementId definition);

/** The statements that may read a location of any kind. */
StatementIds location_readers(Program *program, Location *location);

/** Looking backwards: where a location's values come from, and so whose method a call reaches. */

typedef enum {
    ORIGIN_VALUE,           ///< The location gets this value, or one made from it.
    ORIGIN_ITEM_OF,         ///< It gets an item of this value.
    ORIGIN_METHOD_ARGUMENT, ///< A method of its object, named as one of this file's, gets these
                            ///< arguments.
    ORIGIN_INSERTED,        ///< This value is put into the container that the location holds.
} OriginKind;

typedef struct {
    Spot spot;
    OriginKind kind;
} Origin;

/** Whose class an object has. */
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

/** What made the object that an expression gives; for a container, its items. */
InferredClass infer_class(Program *program, Spot spot);

typedef struct {
    StatementIds definitions;
    bool is_certain; ///< It is one of them, and nothing from another module.
} Callees;

/** The defs and classes that an expression may stand for: by its name, or as a plain copy. */
Callees callees_of(Program *program, Spot reference);

/** The defs that take the arguments when `definition` is called: itself, or its constructors. */
StatementIds callee_functions(Program *program, StatementId definition);

/** What `call` hands to the parameters of `def`. */
Handovers call_handovers(Program *program, Spot call, StatementId def);

/** The store of the parameter that has this name node. */
Store *parameter_store(Program *program, StatementId def, const Node *parameter);
