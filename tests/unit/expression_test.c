#include "patch/python/expression.h"

#include <criterion/criterion.h>

static bool equal(const char *left, const char *right) {
    AUTO_EXPRESSION a = {0};
    AUTO_EXPRESSION b = {0};
    Error error;
    return expression_open(left, &a, &error) && expression_open(right, &b, &error) &&
           expression_equal(a, b);
}

Test(expression, equality_ignores_only_layout) {
    cr_assert(equal("f(a, 'x')", "( f( (a),\"x\", ) )"));
    cr_assert_not(equal("a + b", "a - b"));
    cr_assert_not(equal("'a b'", "'a  b'"));
    cr_assert_not(equal("b'a'", "'a'"));
    cr_assert_not(equal("(a + b) * c", "a + b * c"));
    cr_assert_not(equal("a[i]", "a[i,]"));
    cr_assert_not(equal("a[i:]", "a[:i]"));
    cr_assert_not(equal("1", "True"));
}

Test(expression, is_exactly_one) {
    const char *bad[] = {"",
                         "a, b",
                         "a,",
                         "a = 1",
                         "a; b",
                         "a;",
                         "a # b",
                         "a) + (b",
                         "*a",
                         "yield",
                         "a\nb",
                         "a := 1",
                         "f(,)",
                         "a as b",
                         "import a",
                         "await a",
                         "(a as b)",
                         "007",
                         "1 <> 2",
                         "b'\xc3\xa9'",
                         "a or lambda: 1",
                         "f(a=1, 2)",
                         "f(x for x in y, 1)"};
    Error error;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        cr_assert_not(expression_check(bad[i], &error), "%s", bad[i]);
    }
    cr_assert(expression_check(" (a, b) if c else lambda: '#' ", &error));
}
