/**
 * Which of a file's own defs and classes a name or an attribute may stand for, and where each is
 * referred to. Methods are known by their name alone, unless the object plainly is not ours.
 */
#pragma once

#include "patch/python/facts.h"
#include "patch/python/names.h"

/** A node, and the statement that it is in. */
typedef struct {
    StatementId statement;
    const Node *node;
} NodeRef;

typedef VEC(NodeRef) NodeRefs;

typedef struct {
    Names *names;
    Map defined;               ///< The names of all defs and classes.
    VEC(StatementIds) by_name; ///< Their statements, by the number of the name.
    StatementId *links; ///< By statement: the union-find forest of class_hierarchy, made on demand.
} CallGraph;

/** Lists the definitions of the document that `names` reads. */
CallGraph callgraph_open(Names *names);

/** The defs and classes that the variable or attribute at `ref` may stand for. */
bool callgraph_targets(CallGraph *graph, NodeRef ref, StatementIds *targets, Error *error);

/** All variables and attributes that may stand for a def or class, whether called or not. */
bool callgraph_references(CallGraph *graph, StatementId definition, NodeRefs *references,
                          Error *error);

/** What stands in the brackets of `class C(A[T], b.B, metaclass=M)`. */
typedef struct {
    Nodes bases;           ///< `A` and `b.B`.
    const Node *metaclass; ///< `M`; may be NULL.
} ClassHeader;

/** Parses the header of a class. */
bool class_read_header(Document *document, StatementId class, ClassHeader *header, Error *error);

/** Lists the direct bases of a class, from left to right. The caller numbers the classes. */
typedef bool BasesOf(void *context, uint32_t class, StatementIds *bases);

/**
 * Puts a class and its ancestors in method resolution order: depth first, but with a shared base
 * after all that derive from it. Each is asked for its bases once. Fails only if `bases_of` does.
 */
bool class_linearize(Arena *arena, uint32_t class, BasesOf *bases_of, void *context,
                     StatementIds *order);

/** One class that stands for all that inheritance connects with this one, up or down. */
StatementId class_hierarchy(CallGraph *graph, StatementId class);

/** A class and its ancestors in this file, in method resolution order. */
StatementIds class_mro(const CallGraph *graph, StatementId class);

/**
 * The special methods (`__init__`, `__enter__`...) of a class and of its ancestors in this file,
 * and the `__call__` of their metaclass, which runs for each new instance.
 */
StatementIds callgraph_special_methods(const CallGraph *graph, StatementId class);

/** Appends the values that the def returns; the node is NULL for a bare `return`. */
bool definition_returns(Document *document, StatementId def, NodeRefs *values, Error *error);

/** Whether the def is `__new__`, `__init__` or `__post_init__`. */
bool definition_is_constructor(const Document *document, StatementId def);

/** Whether the def is a method that Python calls by itself, such as `__enter__`. */
bool definition_is_special(const Document *document, StatementId def);

/** The first decorator of a def or class; the definition itself if it has none. */
StatementId definition_first_decorator(const Document *document, StatementId definition);

/** How the subclasses of a method's class treat it. */
typedef struct {
    StatementIds defs; ///< The defs that take its place, in classes that never call it.
    bool only_raises;  ///< Its body is `raise NotImplementedError`.
    bool is_inherited; ///< Some subclass calls it, or has it unchanged.
    /** The file is a script, and the only classes that it instantiates override the method. */
    bool is_never_instantiated;
} Overrides;

/** The def or class of this name directly in the class's body; else MODULE. */
StatementId class_own_member(const Document *document, StatementId class, Str name);

/** The def or class of this name that comes first in method resolution order; else MODULE. */
StatementId class_find_method(const CallGraph *graph, StatementId class, Str name);

/**
 * Finds the overrides of the method `def`. `has_main_guard` says that the file tests for `__name__
 * == "__main__"`, and so is run as a script.
 */
bool class_find_overrides(CallGraph *graph, StatementId def, bool has_main_guard,
                          Overrides *overrides, Error *error);

/**
 * Whether the file shows that objects of the class get no attribute `name` from it: all the bases
 * are in the file or are known, and nothing that could mean such an object sets that name.
 */
bool class_never_sets(CallGraph *graph, StatementId class, Str name, bool *never, Error *error);
