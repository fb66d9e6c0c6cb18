/**
 * Taint analysis: what can change when the guarded expressions (the sources) come out false where
 * they used to be true. Its sinks are the collectives.
 *
 * A value that may then differ is tainted. Code that may run more or less often is
 * control-dependent on a source, or "dependent" for short. Both may be overestimated, and are never
 * underestimated.
 */
#pragma once

#include "patch/guard/origins.h"

typedef enum {
    TAINT_VALUE = 1 << 0,    ///< It may be another value.
    TAINT_CONTENTS = 1 << 1, ///< It may be the same object, with other things in it.
    TAINT_FIELDS = 1 << 2,   ///< Some of its fields differ; each has its own taint.
    TAINT_TRACKED = 1 << 3,  ///< It may or may not differ, but the analyses keep track of it.
    TAINT_SOURCE = 1 << 4,   ///< It is the very value of a source that is not a bool.
    // These two describe a location, and do not travel with its value.
    TAINT_DEPENDENT_STORE = 1 << 5,
    TAINT_DEPENDENT_MUTATION = 1 << 6,

    TAINT_CHANGED = TAINT_VALUE | TAINT_CONTENTS | TAINT_FIELDS,
    TAINT_CARRIED = TAINT_CHANGED | TAINT_TRACKED | TAINT_SOURCE,
} TaintBit;
typedef unsigned Taint;

typedef enum {
    DEPENDS_ON_TEST = 1 << 0, ///< A test or an exit in its own function decides whether it runs.
    DEPENDS_ON_CALL = 1 << 1, ///< Its function is called from dependent code.
} DependenceBit;
typedef unsigned Dependence;

/** What is known of one statement. */
typedef struct {
    Dependence dependence : 2;
    bool rest_is_dependent : 1; ///< It and all after it in its block have DEPENDS_ON_TEST.
    bool is_queued : 1;
    bool was_visited : 1;
    // For a def:
    bool has_dependent_call : 1;
    bool is_called_indirectly : 1; ///< Through a variable or a callback, by dependent code.
    bool gets_changed_arguments : 1;
    Dependence raises : 2; ///< The dependence of its `raise` statements.
} StatementTaint;

typedef struct {
    // The caller fills in these.
    Program *program;
    NodeRefs sources;
    NodeRefs profiler_calls; ///< Their results are tracked, though they are not tainted.
    Strings collectives;     ///< Functions whose calls must stay exactly as they are.

    NodeRef collective; ///< The first of those that may not; its node is NULL if none.
    const char *collective_name;
    /** Calls, decorators and `with` items that may run more or less often, or on other values. */
    NodeRefs affected;
    /** Where an exception with DEPENDS_ON_TEST gets to another module; MODULE if none does. */
    StatementId raise_to_outside;
    StatementIds visited; ///< Each statement that is dependent or mentions a tainted location.
    StatementTaint *statements; ///< By statement.
    VEC(uint8_t) taint;         ///< By version; those past the end have none.

    Map source_nodes, profiler_nodes;
    Map collective_names; ///< Their last names, which rule out nearly every call at once.
    StatementIds queue;
    VEC(struct SideEffect) effects;
    Map seen_effects;
} TaintAnalysis;

/** The taint of a version. */
static inline Taint version_taint(const TaintAnalysis *analysis, VersionId version) {
    return version < analysis->taint.count ? analysis->taint.items[version] : 0;
}

/** Whether the analyses keep a state for the location, which may be NULL. */
static inline bool is_tracked(const TaintAnalysis *analysis, const Location *location) {
    return location && version_taint(analysis, location->any_version);
}

/** Whether the node is one of the sources. */
static inline bool is_source(const TaintAnalysis *analysis, const Node *node) {
    return map_has(&analysis->source_nodes, KEY_OF(node));
}

/** Whether the node is one of the profiler calls. */
static inline bool is_profiler_call(const TaintAnalysis *analysis, const Node *node) {
    return map_has(&analysis->profiler_nodes, KEY_OF(node));
}

/** The taint of an expression, from that which its locations have so far. */
Taint taint_of(const TaintAnalysis *analysis, NodeRef ref);

/** The dependence of a node: that of its statement, and of any `and` or `if else` around it. */
Dependence dependence_of(const TaintAnalysis *analysis, NodeRef ref);

/** Whether the source's value is used only for its truth: it is a test, or inside `bool()`. */
bool source_is_bool(const Document *document, const Node *source);

// These add taint or dependence, and queue the statements that may be affected.

/** Has the statement visited, or visited again. */
void taint_enqueue(TaintAnalysis *analysis, StatementId id);

/** Adds taint to a location as a whole. */
void taint_add_to_location(TaintAnalysis *analysis, Location *location, Taint taint);

/** Adds taint to what a store leaves; `is_dependent` if it may not happen as it did. */
void taint_add_to_store(TaintAnalysis *analysis, const Store *store, Taint taint,
                        bool is_dependent);

/** Makes the body of a header dependent, and the clauses that continue it. */
void dependence_add_to_branches(TaintAnalysis *analysis, StatementId header);

/** Makes dependent all that the exit at `id` skips. A `raise` also exits from the callers. */
void dependence_add_past_exit(TaintAnalysis *analysis, StatementId id, Exit exit,
                              Dependence dependence);

/** How dependent code gets to a def or class. */
typedef enum { REACHED_BY_NAME, REACHED_INDIRECTLY, REACHED_WITH_CHANGED_ARGUMENTS } Reached;

/** Makes the body of a def dependent; or those of the special methods of a class. */
void dependence_add_to_definition(TaintAnalysis *analysis, StatementId definition, Reached reached);

/** Notes a collective, if the variable, field or callee at `ref` names one. */
void taint_check_sink(TaintAnalysis *analysis, NodeRef ref);
