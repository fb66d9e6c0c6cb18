/** A class with its bases and subclasses in the same file. */
#pragma once

#include "patch/python/callgraph.h"

/** How the subclasses of a method's class treat it. */
typedef struct {
    StatementIds overrides;        ///< The defs that take its place, in classes that never call it.
    bool only_raises;              ///< Its body is `raise NotImplementedError`.
    bool is_inherited;             ///< Some subclass calls it, or has it unchanged.
    bool only_overriders_are_made; ///< The file is a program, and makes no object that has it.
} Overriding;

/** The bases in a class's header: `A` and `b.B` of `class C(A[T], b.B, metaclass=M)`. */
bool family_read_bases(Document *document, StatementId class, Nodes *bases, Error *error);

/** The def or class of this name that is nearest in the class's lineage; else MODULE. */
StatementId family_find_method(const CallGraph *graph, StatementId class, Str name);

/** Finds the overrides of the method `def`. `has_main_guard` is of the file. */
bool family_find_overrides(CallGraph *graph, StatementId def, bool has_main_guard,
                           Overriding *overriding, Error *error);

/**
 * Whether the file shows that objects of the class get no attribute `name` from it: all the bases
 * are in the file or are known, and nothing that could mean such an object sets that name.
 */
bool family_never_sets(CallGraph *graph, StatementId class, Str name, bool *never, Error *error);
