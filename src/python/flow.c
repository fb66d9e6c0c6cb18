#include "python/flow.h"

#include "python/bindings.h"
#include "python/expression.h"
#include "python/words.h"

static Str last_name(const Document *document, const Node *target) {
    return node_text(document,
                     target->kind == NODE_ATTRIBUTE ? node_part(target, ROLE_ATTRIBUTE) : target);
}

/** The assignments of a statement; none if the grammar cannot read it. */
static Bindings assignments_of(Document *document, StatementId id) {
    Bindings bindings = {0};
    if (str_contains(statement_code(document, id), "=") ||
        statement_get(document, id)->kind == STATEMENT_WITH) {
        bindings_of(document, id, &bindings, IGNORE_ERROR);
    }
    return bindings;
}

typedef struct {
    Document *document;
    StatementId region;
    bool *controlled;
    bool grew;
} Control;

static void mark(Control *control, StatementId from, StatementId to) {
    for (StatementId id = from; id < to; id++) {
        control->grew |= !control->controlled[id - control->region];
        control->controlled[id - control->region] = true;
    }
}

/** Marks the body of a header, and the clauses that continue it. */
static void mark_branches(Control *control, StatementId header) {
    StatementId last = header;
    for (StatementId next; (next = statement_continuation(control->document, last));) {
        last = next;
    }
    mark(control, header + 1, statement_get(control->document, last)->after);
}

/** What an early exit at `id` can keep from running; empty if the statement is no such exit. */
static Span skipped_by(const Document *document, StatementId id) {
    Str keyword = statement_keyword(document, id);
    StatementId loop = statement_loop(document, id);
    if (str_among(keyword, "break continue")) {
        // After `break`, the loop's earlier statements run less often too.
        return (Span){loop && str_is(keyword, "break") ? loop + 1 : id,
                      statement_get(document, loop)->after};
    }
    if (!str_among(keyword, "return raise")) {
        return (Span){id, id};
    }
    Span skipped = {
        id, statement_get(document, statement_enclosing(document, id, STATEMENT_DEF))->after};
    for (; loop; loop = statement_loop(document, loop)) {
        skipped.start = loop + 1;
    }
    return skipped;
}

static bool is_branch(StatementKind kind) {
    return kind == STATEMENT_IF || kind == STATEMENT_ELIF || kind == STATEMENT_WHILE ||
           kind == STATEMENT_FOR || kind == STATEMENT_MATCH || kind == STATEMENT_CASE;
}

static void control_pass(Control *control, Map *names) {
    Document *document = control->document;
    Span marked = {0};
    for (StatementId id = control->region + 1; id < statement_get(document, control->region)->after;
         id++) {
        const bool *controlled = &control->controlled[id - control->region];
        bool mentions = words_mentioned(names, statement_code(document, id));
        Span skipped = *controlled ? skipped_by(document, id) : (Span){0};
        if (mentions && !*controlled && is_branch(statement_get(document, id)->kind)) {
            mark_branches(control, id);
        } else if (skipped.end > skipped.start &&
                   (skipped.start < marked.start || skipped.end > marked.end)) {
            mark(control, (StatementId)skipped.start, (StatementId)skipped.end);
            marked = skipped;
        }
        if (mentions || *controlled) {
            Bindings assignments = assignments_of(document, id);
            VEC_EACH (assignment, assignments) {
                if (assignment->value) {
                    map_add(names, last_name(document, assignment->target));
                }
            }
        }
    }
}

bool *flow_controlled_by(Document *document, StatementId region, Map *names, StatementId seed) {
    size_t count = statement_get(document, region)->after - region;
    Control control = {document, region, NEW_ARRAY(&document->arena, bool, count)};
    if (seed != MODULE) {
        mark_branches(&control, seed);
    }
    for (size_t known = NOT_FOUND; known != names->keys.count || control.grew;) {
        known = names->keys.count;
        control.grew = false;
        control_pass(&control, names);
    }
    return control.controlled;
}

StatementId flow_enclosing_test(const Document *document, StatementId id, const Map *names) {
    while ((id = statement_get(document, id)->parent) != MODULE) {
        StatementKind kind = statement_get(document, id)->kind;
        // An `elif` or `else` depends on the tests of the clauses before it too.
        for (StatementId clause = id; is_branch(kind) || kind == STATEMENT_ELSE;) {
            if (kind != STATEMENT_FOR && words_mentioned(names, statement_code(document, clause))) {
                return clause;
            }
            if (kind != STATEMENT_ELIF && kind != STATEMENT_ELSE) {
                break;
            }
            for (clause--;
                 statement_get(document, clause)->parent != statement_get(document, id)->parent;) {
                clause = statement_get(document, clause)->parent;
            }
            kind = statement_get(document, clause)->kind;
        }
    }
    return MODULE;
}

bool flow_value_uses(const Document *document, const Node *node, const Map *names) {
    if (node->kind == NODE_IDENTIFIER) {
        return map_has(names, node_text(document, node));
    }
    if (node->kind == NODE_COMPARISON || node->kind == NODE_NOT) {
        return false;
    }
    NODE_EACH_CHILD (child, node) {
        bool is_test = node->kind == NODE_CONDITIONAL && child == node->child->next;
        if (!is_test && child->role != ROLE_NAME && flow_value_uses(document, child, names)) {
            return true;
        }
    }
    return false;
}

/** Whether the value is a copy or a test of one of `names`, and not text or an object built on it.
 */
static bool restates(const Document *document, const Node *value, const Map *names) {
    NODE_EACH_WITHIN (node, value) {
        if (node->kind == NODE_STRING || node->kind == NODE_SUBSCRIPT ||
            (node->kind == NODE_CALL && !str_among(node_text(document, node->child), "bool int"))) {
            return false;
        }
    }
    return words_mentioned(names, str_slice(document->outline.code, node_span(value)));
}

void flow_spread(Document *document, StatementId region, Spread spread, Map *names) {
    Map seeds = {.arena = &document->arena};
    VEC_EACH (name, names->keys) {
        map_add(&seeds, *name);
    }
    for (size_t known = NOT_FOUND; known != names->keys.count;) {
        known = names->keys.count;
        for (StatementId id = region + 1; id < statement_get(document, region)->after; id++) {
            Str code = statement_code(document, id);
            // Without this, each log line that names the rank would cost a parse.
            bool assigns = str_contains(str_cut(&(Str){code.data, code.len}, '('), "=");
            if (!assigns || !words_mentioned(names, code) ||
                (spread == SPREAD_VALUES && flow_enclosing_test(document, id, &seeds))) {
                continue;
            }
            Bindings assignments = assignments_of(document, id);
            VEC_EACH (assignment, assignments) {
                if (assignment->value && (spread == SPREAD_VALUES ? flow_value_uses : restates)(
                                             document, assignment->value, names)) {
                    map_add(names, last_name(document, assignment->target));
                }
            }
        }
    }
}

bool flow_is_conditional_on(const Document *document, const Node *node, const Map *names) {
    Str code = document->outline.code;
    for (const Node *outer = node->parent; outer; node = outer, outer = outer->parent) {
        // In `a and b` only what comes first decides; in the others the test comes after.
        Str before = str_slice(code, (Span){outer->start, node->start});
        Str after = str_slice(code, (Span){node->end, outer->end});
        bool chooses = outer->kind == NODE_CONDITIONAL || node_is_comprehension(outer);
        if (((chooses || outer->kind == NODE_BOOLEAN) && words_mentioned(names, before)) ||
            (chooses && words_mentioned(names, after))) {
            return true;
        }
    }
    return false;
}
