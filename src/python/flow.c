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
        bindings_of(document, id, &bindings, &(Error){0});
    }
    return bindings;
}

typedef struct {
    Document *document;
    StatementId region;
    bool *controlled;
} Control;

static void mark(Control *control, StatementId from, StatementId to) {
    for (StatementId id = from; id < to; id++) {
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

/** What statement `id` leaves early: its function or its loop. False if it leaves nothing. */
static bool leaves(const Document *document, StatementId id, StatementId *left) {
    Str keyword = statement_keyword(document, id);
    *left = statement_enclosing(document, id, STATEMENT_DEF);
    if (!str_among(keyword, "break continue")) {
        return str_among(keyword, "return raise");
    }
    StatementId for_loop = statement_enclosing(document, id, STATEMENT_FOR);
    StatementId while_loop = statement_enclosing(document, id, STATEMENT_WHILE);
    *left = for_loop > while_loop ? for_loop : while_loop;
    return true;
}

static bool is_branch(StatementKind kind) {
    return kind == STATEMENT_IF || kind == STATEMENT_ELIF || kind == STATEMENT_WHILE ||
           kind == STATEMENT_FOR || kind == STATEMENT_MATCH || kind == STATEMENT_CASE;
}

static void control_pass(Control *control, Map *names) {
    Document *document = control->document;
    StatementId skipped_until = MODULE;
    for (StatementId id = control->region + 1; id < statement_get(document, control->region)->after;
         id++) {
        bool *controlled = &control->controlled[id - control->region];
        *controlled |= id < skipped_until;
        bool mentions = words_mentioned(names, statement_code(document, id));
        StatementId left;
        if (mentions && !*controlled && is_branch(statement_get(document, id)->kind)) {
            mark_branches(control, id);
        } else if (*controlled && leaves(document, id, &left)) {
            StatementId end = statement_get(document, left)->after;
            skipped_until = end > skipped_until ? end : skipped_until;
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
    for (size_t known = NOT_FOUND; known != names->keys.count;) {
        known = names->keys.count;
        control_pass(&control, names);
    }
    return control.controlled;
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

void flow_spread_values(Document *document, StatementId region, Map *names) {
    for (size_t known = NOT_FOUND; known != names->keys.count;) {
        known = names->keys.count;
        for (StatementId id = region + 1; id < statement_get(document, region)->after; id++) {
            if (!words_mentioned(names, statement_code(document, id))) {
                continue;
            }
            Bindings assignments = assignments_of(document, id);
            VEC_EACH (assignment, assignments) {
                if (assignment->value && flow_value_uses(document, assignment->value, names)) {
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
