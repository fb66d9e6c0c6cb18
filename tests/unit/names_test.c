#include "patch/python/names.h"

#include "source.h"

/** Expects that `x`, in the statement with `use(x)`, may have been bound by just these. */
static void expect_bindings(const char *source, const char *expected) {
    AUTO_DOCUMENT *document = source_open(source);
    Names names = names_open(document, (Strings){0});
    Resolution resolution = {0};
    Error error = {0};
    StatementId use = source_statement(document, "use(x)");
    cr_assert(names_resolve(&names, use, str("x"), &resolution, &error), "%s", source);
    StatementIds ids = {0};
    VEC_EACH (binding, resolution.bindings) {
        VEC_PUSH(&document->arena, ids, (*binding)->statement);
    }
    VEC_SORT(ids, statement_ids_compare);
    const char *found = "";
    VEC_EACH (id, ids) {
        list_add_statement(document, &found, *id);
    }
    cr_expect_str_eq(found, expected, "%s\ngave `%s`", source, found);
}

Test(names, the_nearest_function_wins) {
    expect_bindings("x = 1\ndef f():\n x = 2\n use(x)\n", "x = 2");
    expect_bindings("x = 1\ndef f(x):\n use(x)\n", "def f(x):");
    expect_bindings("x = 1\ndef f():\n x = 2\n def g():\n  use(x)\n", "x = 2");
    expect_bindings("x = 1\ndef f():\n x = 2\ndef g():\n use(x)\n", "x = 1");
}

Test(names, a_method_does_not_see_the_variables_of_its_class) {
    expect_bindings("x = 1\nclass C:\n x = 2\n def f(self):\n  use(x)\n", "x = 1");
    expect_bindings("class C:\n x = 2\n use(x)\n", "x = 2");
}

Test(names, a_later_binding_hides_the_global_and_gives_no_value) {
    expect_bindings("x = 1\ndef f():\n use(x)\n x = 2\n", "");
    expect_bindings("x = 1\ndef f():\n use(x)\n (y, [x]) = z\n", "");
    expect_bindings("x = 1\ndef f():\n x: int\n use(x)\n", "");
}

Test(names, branches_and_loops_give_several_bindings) {
    expect_bindings("if a:\n x = 1\nelse:\n x = 2\nuse(x)\n", "x = 1 | x = 2");
    expect_bindings("x = 1\nwhile a:\n use(x)\n x = 2\n", "x = 1 | x = 2");
}

Test(names, what_only_mentions_a_name_does_not_bind_it) {
    expect_bindings("x = 1\ndef f():\n a.x = g(x=2)\n [x for x in a]\n 'x = 3'\n use(x)\n",
                    "x = 1");
}

Test(names, global_and_nonlocal_choose_the_owner) {
    AUTO_DOCUMENT *document = source_open("def outer():\n"
                                          " x = y = z = 1\n"
                                          " def inner():\n"
                                          "  nonlocal x\n"
                                          "  global y\n"
                                          "  x = y = z = 2\n");
    Names names = names_open(document, (Strings){0});
    Error error = {0};
    StatementId outer = source_statement(document, "def outer");
    StatementId store = source_statement(document, "z = 2");
    const struct {
        const char *name;
        StatementId owner;
    } cases[] = {{"x", outer}, {"y", MODULE}, {"z", source_statement(document, "def inner")}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        StatementId owner = store;
        cr_assert(names_owner(&names, store, str(cases[i].name), &owner, &error));
        cr_expect_eq(owner, cases[i].owner, "%s", cases[i].name);
        Bindings inside = {0};
        cr_assert(names_bound_from_inside(&names, outer, str(cases[i].name), &inside, &error));
        cr_expect_eq(inside.count, cases[i].owner == outer ? 1 : 0, "%s", cases[i].name);
    }
}

Test(names, a_statement_that_does_not_parse_fails_only_the_names_that_it_mentions) {
    AUTO_DOCUMENT *document = source_open("y = 1\nx = = 2\nuse(x, y)\n");
    Names names = names_open(document, (Strings){0});
    StatementId use = source_statement(document, "use");
    Resolution resolution = {0};
    Error error = {0};
    cr_assert(names_resolve(&names, use, str("y"), &resolution, &error));
    cr_assert_not(names_resolve(&names, use, str("x"), &resolution, &error));
    cr_assert_eq(error.line, 2);
}

static bool is_defined_at_here(const char *source, const char *text) {
    AUTO_DOCUMENT *document = source_open(source);
    Names names = names_open(document, (Strings){0});
    AUTO_EXPRESSION expression = {0};
    Error error = {0};
    cr_assert(expression_open(text, &expression, &error));
    return names_require_defined(&names, source_statement(document, "here"), expression,
                                 (Strings){0}, &error);
}

Test(names, an_expression_needs_a_value_for_each_variable) {
    const char *source = "import os\ndef f(early):\n here()\n late = 1\n";
    cr_expect(is_defined_at_here(source, "int(os.environ[early])"));
    cr_expect(is_defined_at_here(source, "[item for item in early]"));
    cr_expect_not(is_defined_at_here(source, "early + late"));
    cr_expect_not(is_defined_at_here(source, "nowhere.rank"));
}
