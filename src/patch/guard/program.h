/**
 * A file as the flow analyses read it: lazily, one statement at a time.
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

    Map stored;                  ///< The statements whose stores have been listed.
    VEC(struct Stores *) stores; ///< By their number there.
    Map referenced;              ///< The definitions whose references have been listed.
    VEC(Spots) references;       ///< By their number there.
    Map place_names;             ///< The names of the open places.
    Map place_keys;              ///< Their kinds, scopes and names.
    VEC(struct Place *) places;  ///< By the number of the key.
    uint32_t cell_count;
} Program;

/** Starts reading the document of `names`. The first failure goes into `error`. */
Program program_open(Names *names, Error *error);

/** Where a callee should put its error: only the first failure is kept. */
Error *program_error(Program *program);

/** The facts of a statement; after a failure, facts that say nothing. */
const Facts *program_facts(Program *program, StatementId id);

/** All that may refer to a def or class. For a special method, that includes its class's. */
Spots program_references(Program *program, StatementId definition);

/** The def that holds a statement; MODULE if none does. */
StatementId program_function(const Program *program, StatementId id);

/** Whether a def has a decorator with one of these space-separated last names. */
bool program_is_decorated_with(Program *program, StatementId def, const char *names);

/** Whether reading the def as an attribute calls it. */
bool program_is_property(Program *program, StatementId def);

/** Whether a def has no decorator but those that leave its arguments and its result alone. */
bool program_is_plain_function(Program *program, StatementId def);

/** Whether the node is the variable `self` or `cls`. */
bool node_is_self(const Document *document, const Node *node);

/** Another node of the same statement. */
static inline Spot spot_at(Spot spot, const Node *node) {
    return (Spot){.statement = spot.statement, .node = node};
}
