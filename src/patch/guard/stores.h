/** The ways in which a statement puts a value somewhere that has a name. */
#pragma once

#include "patch/guard/program.h"

typedef enum {
    PLACE_VARIABLE,
    PLACE_FIELD,  ///< An attribute or a string key, of any object: `a.on` and `b["on"]` are one.
    PLACE_RESULT, ///< What a def returns or yields.
} PlaceKind;

/** Numbers what the analyses keep a state for: each store, and each place as a whole. */
typedef uint32_t CellId;

typedef struct {
    PlaceKind kind;
    Str name;
    StatementId statement;
    const Node *target;
    const Node *owner; ///< For a field, the object that has it; NULL in a class's body.
    const Node *value; ///< NULL if no expression gives it.
    Transfer transfer;
    BindingKind binding;
    bool is_initial;     ///< The object is only being made: `{"on": value}`, `dict(on=value)`.
    struct Place *place; ///< NULL until its place is opened.
    CellId cell;
} Store;

typedef struct Stores {
    Store *items;
    size_t count, capacity;
} Stores;

/** The stores of a statement. They stay where they are. */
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
bool call_makes_record(Program *program, Spot call);
