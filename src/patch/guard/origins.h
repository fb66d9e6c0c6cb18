/** Looking backwards: where a place's values come from, and so whose method a call reaches. */
#pragma once

#include "patch/guard/copies.h"
#include "patch/python/arguments.h"

typedef enum {
    ORIGIN_VALUE,    ///< The place gets this value, or one made from it.
    ORIGIN_ITEM_OF,  ///< It gets an item of this value.
    ORIGIN_GIVEN,    ///< A method of its object, named as one of this file's, gets these arguments.
    ORIGIN_INSERTED, ///< This value is put into the container that the place holds.
} OriginKind;

typedef struct {
    Spot spot;
    OriginKind kind;
} Origin;

/** Whose class an object has. */
typedef struct {
    enum { MAKER_NONE, MAKER_OTHER_MODULE, MAKER_THIS_FILE, MAKER_UNKNOWN } kind;
    StatementId class; ///< For MAKER_THIS_FILE.
} Maker;

typedef struct Origins {
    VEC(Origin) list;
    bool is_complete; ///< No value can come from anywhere else.
    Maker maker;
    bool has_maker;
} Origins;

/** The expressions that give a place its values: those stored, passed or inserted. */
Origins *origins_of(Program *program, Place *place);

/** What made the object that an expression gives; for a container, its items. */
Maker maker_of(Program *program, Spot spot);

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
