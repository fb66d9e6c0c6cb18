"""A recipe's query sees the code that is in the file, as CPython reads it."""

import ast
import collections
import json
import os
import random
from pathlib import Path

import pytest
from support import check_case, check_failure, run, write

SEEDS = int(os.environ.get("QUERY_SEEDS", 60))
DONE = '(call function: (identifier) @f (#eq? @f "seen")) @target'


def recipe(query, template, done=DONE):
    step = {"id": "q", "replace": {"query": query, "with": template, "done": done}}
    return "--patch", write("q.yaml", json.dumps({"format": 1, "name": "q", "steps": [step]}))


def negate():
    return recipe("(unary_operator argument: (identifier) @x) @target", "seen(@{x})")


def test_unpacking_is_no_unary_operator():
    check_case("def f(a, b):\n    y = «-b|seen(b)»\n    return *a, y\n", *negate())


def test_misread_unpacking_is_refused_only_where_it_matters():
    source = "def f(a, b):\n    y = «-b|seen(b)»\n    return *[a], y\n"
    check_case(source, *negate())
    for query in ("(unary_operator (_) @target)", "(list_splat (_) @target)"):
        done = check_failure("x = -b\ny = *[a], x\n", "refused", "misreads", *recipe(query, "x"))
        assert "in.py:2:5" in done.err


@pytest.mark.parametrize(
    "case, query, template",
    [
        ("«print|seen» >> f, x\n", '((identifier) @target (#eq? @target "print"))', "seen"),
        ("«type|seen»(x).y = z\n", "(call function: (identifier) @target)", "seen"),
        ("x = «größe|seen»\n", '((identifier) @target (#eq? @target "größe"))', "seen"),
        ("f('#',  «# é|# seen»\n  b)\n", "(comment) @target", "# seen"),
        ("f(  # no item\n  «a|seen»)\n", "(argument_list . (_) @target)", "seen"),
        ("x = 'é«\\t|seen»', r'\\t'  # \\t\n", "(escape_sequence) @target", "seen"),
        ("x = f'{a}«{{|seen»'\n", "(escape_interpolation) @target", "seen"),
        ("x = '«a # b|seen»'\n", '((string_content) @target (#eq? @target "a # b"))', "seen"),
    ],
)
def test_sees_what_the_outline_hides(case, query, template):
    done = '([(identifier) (comment) (string_content)] @target (#match? @target "seen"))'
    check_case(case, *recipe(query, template, done))


STATEMENTS = [
    "return §, §",
    "yield §, §",
    "x = §, §",
    "x += §, §",
    "x: t = §, §",
    "x, *y = §, §",
    "§, §",
    "for x in §, §: pass",
    "print(§, §)",
    "exec(§, k=1)",
    "type(§).x = 1",
    "x = [§, §]",
    "x = {§, §}",
    "x = (§,  # *a, -b\n        §)",
    "x[§, §]",
    "g(lambda *k: 0, §)",
]
OPERANDS = [
    *["a", "a", "größe", "print", "a.b", "a[1:]", "g(a)", "a.b(c)", "[a]", "(a)", "'*a'", "-a"],
    *["+a", "a * b", "a + -b", "g(*a)", "g(-a)[0]", "[*a, -b]", "a if b else -c", "f'{-a}'"],
]


def is_plain(node):
    return isinstance(node, ast.Name)


def is_unpacking(node):
    return isinstance(node, ast.Starred) and isinstance(node.ctx, ast.Load)


# For each query, the nodes that it must capture below one of CPython's.
QUERIES = {
    "(list_splat (identifier) @target)": lambda n: [n.value] if is_unpacking(n) else [],
    "(unary_operator (identifier) @target)": lambda n: (
        [n.operand] if isinstance(n, ast.UnaryOp) else []
    ),
    "(binary_operator left: (identifier) @target)": lambda n: (
        [n.left] if isinstance(n, ast.BinOp) else []
    ),
    "(attribute object: (identifier) @target)": lambda n: (
        [n.value] if isinstance(n, ast.Attribute) else []
    ),
    "(call function: (identifier) @target)": lambda n: [n.func] if isinstance(n, ast.Call) else [],
    "(argument_list (identifier) @target)": lambda n: n.args if isinstance(n, ast.Call) else [],
}


def generate(rng):
    while True:
        statement = rng.choice(STATEMENTS)
        while "§" in statement:
            statement = statement.replace("§", rng.choice(["*", ""]) + rng.choice(OPERANDS), 1)
        # The grammar has a node for grouping brackets, and CPython has none.
        statement = statement.replace("*(a)", "*(a, b)").replace(" (a)", " (a, b)")
        statement = statement.replace("((a)", "((a, b)")
        source = f"def f():\n    g(-a, *b, c.d * e, h + i, j)\n    {statement}\n"
        try:
            compile(source, "source", "exec")
            return source
        except SyntaxError:
            continue


@pytest.mark.parametrize("query", QUERIES)
def test_matches_are_cpythons_or_the_step_is_refused(query):
    options = recipe(query, "seen", '((identifier) @target (#eq? @target "seen"))')
    outcomes = collections.Counter()
    for seed in range(SEEDS):
        source = generate(random.Random(seed))
        write("in.py", source)
        done = run("--source=in.py", "-o", f"{seed}.py", "--no-receipt", *options, code=None)
        outcomes[done.returncode] += 1
        if done.returncode:
            assert "misreads this `*`" in done.err, source
            continue
        expected = ast.parse(source)
        for node in ast.walk(expected):
            for name in filter(is_plain, QUERIES[query](node)):
                name.id = "seen"
        assert ast.dump(ast.parse(Path(f"{seed}.py").read_bytes())) == ast.dump(expected), source
    assert outcomes[0] > SEEDS / 3
