/*
 * A path has the rank in it if the rank is among its parts, or among those of something that is
 * stored in one of its places. A mere test of the rank does not count, nor does a store under such
 * a test, which leaves the other ranks on one path. Each place is looked into once.
 */
#include "patch/guard/trace_paths.h"

#include <assert.h>

/** A longer chain of copies is taken not to have the rank, which keeps the recursion shallow. */
enum { DEEPEST_SEARCH = 64 };

typedef struct {
    Program *program;
    const RankSpec *spec;
    Map places;
    VEC(bool) has_rank; ///< By the number of the place.
} Search;

static bool is_under_a_rank_test(Search *search, StatementId id) {
    const Document *document = search->program->document;
    StatementId scope = statement_scope(document, id);
    while ((id = statement_get(document, id)->parent) != scope) {
        for (StatementId clause = id; clause;
             clause = statement_previous_clause(document, clause)) {
            const Node *test = program_facts(search->program, clause)->test;
            NODE_EACH_WITHIN (node, test) {
                if (rank_resembles(search->spec, node)) {
                    return true;
                }
            }
        }
    }
    return false;
}

static bool has_rank(Search *search, Spot spot, int depth);

static bool place_has_rank(Search *search, Place *place, int depth) {
    if (!place || depth > DEEPEST_SEARCH) {
        return false;
    }
    size_t number = map_add_copy(&search->places, KEY_OF(place));
    if (number == search->has_rank.count) {
        VEC_PUSH(search->program->arena, search->has_rank, false);
        const Origins *origins = origins_of(search->program, place);
        bool found = false;
        for (size_t i = 0; i < origins->list.count && !found; i++) {
            Spot origin = origins->list.items[i].spot;
            found = has_rank(search, origin, depth + 1) &&
                    !is_under_a_rank_test(search, origin.statement);
        }
        search->has_rank.items[number] = found;
    }
    assert(number < search->has_rank.count);
    return search->has_rank.items[number];
}

static bool has_rank(Search *search, Spot spot, int depth) {
    Program *program = search->program;
    const Node *node = spot.node;
    if (node->kind == NODE_COMPARISON || node->kind == NODE_NOT ||
        node_is_self(program->document, node)) {
        return false;
    }
    if (node->kind != NODE_STRING && rank_is(search->spec, node)) {
        return true;
    }
    if (node->kind == NODE_IDENTIFIER || node->kind == NODE_ATTRIBUTE) {
        Callees callees = callees_of(program, spot);
        if (callees.is_certain && callees.definitions.count == 1) {
            return place_has_rank(search, place_of_result(program, callees.definitions.items[0]),
                                  depth);
        }
        if (node->kind == NODE_ATTRIBUTE && reference_call(node)) {
            return has_rank(search, spot_at(spot, node->child), depth);
        }
        return rank_is_named_like(search->spec, node) ||
               place_has_rank(search, place_open(program, spot), depth);
    }
    NODE_EACH_CHILD (child, node) {
        bool is_test = node->kind == NODE_CONDITIONAL && child == node->child->next;
        if (!is_test && child->role != ROLE_NAME && has_rank(search, spot_at(spot, child), depth)) {
            return true;
        }
    }
    return false;
}

TracePaths trace_paths_read(Program *program, const RankSpec *spec, Spots writer_calls) {
    Search search = {.program = program, .spec = spec, .places = {.arena = program->arena}};
    VEC_EACH (call, writer_calls) {
        if (!has_rank(&search, spot_at(*call, node_part(call->node, ROLE_ARGUMENTS)), 0)) {
            return PATHS_SHARED;
        }
    }
    return writer_calls.count ? PATHS_SEPARATE : PATHS_NONE;
}
