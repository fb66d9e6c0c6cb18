#include "patch/guard/rank.h"

#include "patch/python/words.h"

#include <strings.h>

bool rank_is(const RankSpec *spec, const Node *node) {
    Str last = node_last_name(spec->document, node);
    VEC_EACH (candidate, spec->candidates) {
        const char *name = value_text(candidate, "name");
        const char *dotted =
            str_equal(last, dotted_last(str(name))) ? node_dotted(spec->document, node) : NULL;
        if (dotted && same(dotted, name)) {
            return true;
        }
    }
    return spec->given.node &&
           expression_equal((Expression){.document = spec->document, .node = node}, spec->given);
}

bool rank_is_named_like(const RankSpec *spec, const Node *node) {
    Str last = node_last_name(spec->document, node);
    VEC_EACH (candidate, spec->candidates) {
        if (str_equal(last, dotted_last(str(value_text(candidate, "name"))))) {
            return true;
        }
    }
    return rank_is(spec, node);
}

bool rank_resembles(const RankSpec *spec, const Node *node) {
    Str name = node_last_name(spec->document, node);
    node_string_value(spec->document, node, &name);
    size_t len = strlen("rank");
    bool ends_so = name.len >= len && strncasecmp(name.data + name.len - len, "rank", len) == 0 &&
                   (name.len == len || name.data[name.len - len - 1] == '_');
    return ends_so || rank_is_named_like(spec, node);
}

static bool read_number(const RankSpec *spec, const Node *node, int64_t *number) {
    return str_to_int(node_text(spec->document, node_ungroup(node)), number);
}

/** Reads one number, or with `is_list` a tuple, list or set of them. */
static bool read_numbers(const RankSpec *spec, const Node *node, bool is_list, Ranks *ranks) {
    if (is_list && !node_is_sequence(node)) {
        return false;
    }
    for (const Node *item = is_list ? node->child : node; item;
         item = is_list ? item->next : NULL) {
        int64_t number;
        if (!read_number(spec, item, &number)) {
            return false;
        }
        VEC_PUSH(&spec->document->arena, ranks->numbers, number);
    }
    ranks_normalize(ranks);
    return true;
}

/** A comparison of the rank with numbers, turned so that the rank is on the left. */
typedef struct {
    Str relation;
    Ranks numbers;
} RankComparison;

static bool read_comparison(const RankSpec *spec, const Node *test, RankComparison *comparison) {
    if (test->kind != NODE_COMPARISON || test->child->next->next) {
        return false;
    }
    const Node *left = test->child, *right = node_ungroup(left->next);
    *comparison = (RankComparison){.relation = node_operator_after(spec->document, left)};
    if (rank_is(spec, left)) {
        return read_numbers(spec, right, str_ends(comparison->relation, "in"),
                            &comparison->numbers);
    }
    return str_among(comparison->relation, "== !=") && rank_is(spec, right) &&
           read_numbers(spec, left, false, &comparison->numbers);
}

bool rank_test_read(const RankSpec *spec, const Node *test, Ranks *ranks) {
    if (test->kind == NODE_NOT) {
        VEC_PUSH(&spec->document->arena, ranks->numbers, 0);
        return rank_is(spec, test->child);
    }
    RankComparison comparison;
    if (!read_comparison(spec, test, &comparison) || !str_among(comparison.relation, "== in")) {
        return false;
    }
    *ranks = comparison.numbers;
    return true;
}

static bool comparison_holds(RankComparison comparison, int64_t rank) {
    Str relation = comparison.relation;
    bool is_among = false;
    VEC_EACH (number, comparison.numbers.numbers) {
        if (relation.data[0] == '<' || relation.data[0] == '>') {
            return rank == *number ? str_ends(relation, "=")
                                   : (rank < *number) == (relation.data[0] == '<');
        }
        is_among |= rank == *number;
    }
    return is_among != (str_is(relation, "!=") || str_contains(relation, "not"));
}

bool rank_test_gives(const RankSpec *spec, const Node *test, bool truth) {
    test = node_ungroup(test);
    if (test->kind == NODE_NOT) {
        return rank_test_gives(spec, test->child, !truth);
    }
    if (test->kind == NODE_BOOLEAN) {
        bool left = rank_test_gives(spec, test->child, truth);
        bool right = rank_test_gives(spec, test->child->next, truth);
        return node_is_and(spec->document, test) == truth ? left && right : left || right;
    }
    RankComparison comparison;
    bool is_bare = rank_is(spec, test);
    if (!is_bare && !read_comparison(spec, test, &comparison)) {
        return false;
    }
    VEC_EACH (rank, spec->keep.numbers) {
        if ((is_bare ? *rank != 0 : comparison_holds(comparison, *rank)) != truth) {
            return false;
        }
    }
    return !spec->keep.all;
}
