#include "patch/python/facts.h"

#include "source.h"

/** A line of code, and what is expected of its first statement. */
typedef struct {
    const char *source, *expected;
} Case;

typedef const char *Describe(Document *document, const Facts *facts);

static void check(const Case *cases, size_t count, Describe *describe) {
    for (size_t i = 0; i < count; i++) {
        // In a loop in a function, any statement is allowed.
        char source[256];
        snprintf(source, sizeof source, "def outer():\n while True:\n  %s\n", cases[i].source);
        AUTO_DOCUMENT *document = source_open(source);
        StatementId loop = source_statement(document, "while True");
        Error error = {0};
        const Facts *facts = facts_of(document, loop + 1, &error);
        cr_assert_not_null(facts, "%s", cases[i].source);
        const char *found = describe(document, facts);
        cr_expect_str_eq(found, cases[i].expected, "`%s` gave `%s`", cases[i].source, found);
    }
}

static const char *describe_nodes(Document *document, Nodes nodes) {
    const char *list = "";
    VEC_EACH (node, nodes) {
        list_add(document, &list, node_text(document, *node));
    }
    return list;
}

static const char *describe_targets(Document *document, const Facts *facts) {
    const char *list = "";
    VEC_EACH (binding, facts->binds) {
        list_add(document, &list, node_text(document, binding->target));
    }
    return list;
}

Test(facts, every_way_to_bind) {
    const Case cases[] = {
        {"a = 1", "a"},
        {"a: int = 1", "a"},
        {"a = b.c = d[0] = 1", "a | b.c | d[0]"},
        {"(a, [b, *c]) = d", "a | b | c"},
        {"a += 1", "a"},
        {"log(a := 1)", "a"},
        {"for a, b in c: pass", "a | b"},
        {"with a as b, c as (d, e): pass", "b | d | e"},
        {"import a.b as c", "c"},
        {"from a import b, c as d", "b | d"},
        {"class A(B): pass", "A"},
        {"del a", "a"},
        // These only look like it.
        {"f(a=1)", ""},
        {"a == 1", ""},
        {"f('a = 1')  # b = 2", ""},
        {"if a: b = 1", ""},
    };
    check(cases, COUNT_OF(cases), describe_targets);
}

static const char *describe_transfers(Document *document, const Facts *facts) {
    static const char *const WORDS[] = {
        [TRANSFER_WHOLE] = "whole",      [TRANSFER_ITEM] = "item of",
        [TRANSFER_UPDATE] = "update by", [TRANSFER_ENTERED] = "entered",
        [TRANSFER_DERIVED] = "part of",
    };
    const char *list = "";
    VEC_EACH (binding, facts->binds) {
        Str value = node_text(document, binding->value);
        list_add(document, &list,
                 str(format(&document->arena, "%s %.*s", WORDS[binding->transfer], (int)value.len,
                            value.data)));
    }
    return list;
}

Test(facts, where_each_target_gets_its_value) {
    const Case cases[] = {
        {"a = b = v", "whole v | whole v"},
        {"a, b = v, w", "whole v | whole w"},
        {"a, b = v", "item of v | item of v"},
        {"for a in v: pass", "item of v"},
        {"a |= v", "update by v"},
        {"with v as a: pass", "entered v"},
        {"f(a := v)", "whole v"},
    };
    check(cases, COUNT_OF(cases), describe_transfers);
}

static const char *describe_reads(Document *document, const Facts *facts) {
    return describe_nodes(document, facts->reads);
}

Test(facts, a_target_is_read_only_if_its_old_value_matters) {
    const Case cases[] = {
        {"a = b", "b"},
        {"a += b", "a | b"},
        {"del a", "a"},
        {"a.b = c", "a | c"},
        {"a[b] = c.d", "a | b | c.d | c"},
        {"f(key=a)", "f | a"},
        {"f'{a} b'", "a"},
        {"global a", ""},
        {"import a.b", ""},
    };
    check(cases, COUNT_OF(cases), describe_reads);
}

static const char *describe_mutations(Document *document, const Facts *facts) {
    const char *list = "";
    VEC_EACH (mutation, facts->mutates) {
        list_add(document, &list, node_text(document, mutation->object));
    }
    return list;
}

Test(facts, a_method_mutates_unless_it_is_known_not_to) {
    const Case cases[] = {
        {"a.b[k] = v", "a.b"}, {"del a[k]", "a"}, {"a.append(v)", "a"},   {"a.unheard_of()", "a"},
        {"a += [v]", "a"},     {"a.get(k)", ""},  {"logger.info(a)", ""}, {"v = a[k]", ""},
    };
    check(cases, COUNT_OF(cases), describe_mutations);
}

static const char *describe_calls(Document *document, const Facts *facts) {
    const char *list = "";
    VEC_EACH (call, facts->calls) {
        list_add(document, &list, call_name(document, *call));
    }
    return list;
}

Test(facts, calls_are_found_at_any_depth_but_not_in_the_body) {
    const Case cases[] = {
        {"a.b().c(d())", "c | b | d"},    {"x = lambda: f()", "f"}, {"f'{g()} h()'", "g"},
        {"[f(x) for x in g()]", "f | g"}, {"if f(): g()", "f"},     {"def f(a=g()): h()", "g"},
    };
    check(cases, COUNT_OF(cases), describe_calls);
}

static const char *describe_control(Document *document, const Facts *facts) {
    static const char *const WORDS[] = {
        [EXIT_NONE] = "stays",   [EXIT_RETURN] = "returns",     [EXIT_RAISE] = "raises",
        [EXIT_BREAK] = "breaks", [EXIT_CONTINUE] = "continues",
    };
    const char *list = WORDS[facts->exit];
    if (facts->test) {
        list_add(document, &list, node_text(document, facts->test));
    }
    return list;
}

Test(facts, exits_and_tests) {
    const Case cases[] = {
        {"return a", "returns"},
        {"raise E from a", "raises"},
        {"break", "breaks"},
        {"continue", "continues"},
        {"assert a, b", "raises | a"},
        {"sys.exit(1)", "raises"},
        {"stack.exit()", "stays"},
        {"f = lambda: sys.exit(1)", "stays"},
        {"returned = 1", "stays"},
        {"if a or b: return", "stays | a or b"},
        {"while a: break", "stays | a"},
        {"for a in b: pass", "stays | b"},
    };
    check(cases, COUNT_OF(cases), describe_control);
}

static const char *describe_gives(Document *document, const Facts *facts) {
    return describe_nodes(document, facts->gives);
}

Test(facts, returns_and_yields_give) {
    const Case cases[] = {{"return a", "return a"}, {"b = yield a", "yield a"}, {"b = a", ""}};
    check(cases, COUNT_OF(cases), describe_gives);
}

Test(facts, a_statement_that_does_not_parse_is_unknown_each_time) {
    AUTO_DOCUMENT *document = source_open("a = = 1\nb = 2\n");
    for (int i = 0; i < 2; i++) {
        Error error = {0};
        cr_assert_null(facts_of(document, source_statement(document, "a ="), &error));
        cr_assert_eq(error.line, 1);
    }
    Error error = {0};
    cr_assert_not_null(facts_of(document, source_statement(document, "b ="), &error));
}
