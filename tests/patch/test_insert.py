import itertools
import textwrap
from random import Random

import pytest
from spellings import encode, execute, patch_soundly, recipe
from support import check_case, check_failure, run

# Each calls f, which is true, and perhaps g, which is false. Code can stand on these sides of it.
BOTH, BEFORE, AFTER, NEITHER = {"before", "after"}, {"before"}, {"after"}, set()
STATEMENTS = {
    "f()": BOTH,
    "f()  # é; f()": BOTH,
    "f();": BOTH,
    "g(); f() ; g()": BOTH,
    "f(); f()": BOTH,
    "x = f(\n    1,  # one\n)": BOTH,
    "x = \\\n    f()": BOTH,
    "x = [f('''a\nb'''), 'é']": BOTH,
    "x = 1 if f() else 2": BOTH,
    "x = f() or 2": BOTH,
    "x = f'{f()}'": BOTH,
    "if 1: f()": BOTH,
    "if 0: f()\nelse: f()": BOTH,
    "for _ in 1, 2: g(); f()": BOTH,
    "try: f()\nfinally: g()": BOTH,
    "class C: y = f()": BOTH,
    "def h(): f()\nh(); h()": BOTH,
    "g(f())": BEFORE,
    "def h():\n    return f()\nh()": BEFORE,
    "def h():\n    yield f()\nfor _ in h(): g()": BEFORE,
    "if f(): g()": BEFORE,
    "g()  # then\n\nif f():\n    g()": BEFORE,
    "for _ in [f(), 2]:\n    g()": BEFORE,
    "match f():\n    case _: g()": BEFORE,
    "x = g(), f()": NEITHER,
    "x = f(f())": NEITHER,
    "x = 0 and f()": NEITHER,
    "x = f() if 0 else 1": NEITHER,
    "x = 2 < 1 < f()": NEITHER,
    "x = [f() for _ in (1, 2)]": NEITHER,
    "x = lambda: f()": NEITHER,
    "assert 1, f()": NEITHER,
    "x: f() = 1": NEITHER,
    "while not f(): pass": NEITHER,
    "if 1: pass\nelif f(): pass": NEITHER,
    "try: pass\nexcept f(): pass": NEITHER,
    "@print if f() else 0\ndef h(): pass": NEITHER,
    "def h(a=f()): pass": NEITHER,
}
AROUND = ["{}", "if 1:\n{}", "for _ in 1, 2:\n{}", "def k():\n    'doc'\n{}\nk()"]
SIMPLE_CODE = ["print(SIDE)", "side = SIDE  # which\nprint(side)", "import os; print(SIDE);"]
BLOCK_CODE = ["if 0:\n  pass\nelse:\n  # now\n  print(SIDE)", "for _t in '''\n''': print(SIDE)"]


def events(source):
    seen = []
    execute(
        source,
        print=seen.append,
        f=lambda *_: seen.append("f") or True,
        g=lambda *_: seen.append("g"),
    )
    return seen


@pytest.mark.parametrize("seed", range(3 * len(STATEMENTS)))
def test_the_code_runs_beside_each_call_and_at_no_other_time(seed):
    random = Random(seed)
    turn, number = divmod(seed, len(STATEMENTS))
    statement, possible = list(STATEMENTS.items())[number]
    sides = [BEFORE, AFTER, possible or BOTH][turn]
    is_block = turn == 2 and random.random() < 0.7
    around = random.choice(AROUND)
    text = around.format(textwrap.indent(statement, "" if around == "{}" else "    "))
    source = encode(random, text + "\n")
    codes = BLOCK_CODE if is_block else SIMPLE_CODE
    step = {side: random.choice(codes).replace("SIDE", repr(side)) for side in sorted(sides)}

    result, moved = patch_soundly(source, *recipe({"insert": {"call": "f", **step}}))

    if not sides <= possible:
        assert result is None
    elif result is None:
        assert is_block and ("; f()" in statement or ": f()" in statement or "C:" in statement)
    else:
        beside = [event for event in ("before", "f", "after") if event in sides or event == "f"]
        expected = [new for old in events(source) for new in (beside if old == "f" else [old])]
        assert "f" in expected and events(result) == expected
        assert moved == (is_block or statement.startswith(("if f", "for _ in [", "match")))


@pytest.mark.parametrize(
    "case, step",
    [
        ("def a():\n  «t = 1; »x = 2«; print(t, x)»  # c\n", ("t = 1", "print(t, x)")),
        ("def a():\n  print( 'a' )\n  x = 2\n", ('print("a")', None)),
        ("def a():\n\tx = 2  # c«\n\tif x:\n\t  print(x)»\n\tpass\n", (None, "if x:\n  print(x)")),
        ("if a:\n  print()\n«print(); »x = 2\n", ("print()", None)),
        ("x = 2«; print()»; y\nprint()\n", (None, "print()")),
    ],
)
def test_beside_an_assignment(case, step):
    sides = {side: code for side, code in zip(("before", "after"), step) if code}
    check_case(case, *recipe({"insert": {"assignment": "x", **sides}}))


def test_calls_are_named_through_imports_and_kept_to_a_function():
    case = "from m import f as g\nasync def a(): await g()«; print()»\ndef b(): return g()\n"
    check_case(case, *recipe({"in": "a", "insert": {"call": "m.f", "after": "print()"}}))


@pytest.mark.parametrize(
    "case, side",
    [
        ("«print(1); print(2); »f()\n", "before"),
        ("a«; print(1); print(2)»\nif f(): pass\n", "before"),
        ("f()«; print(2); print(1)»\n", "after"),
    ],
)
def test_several_steps_at_one_place(case, side):
    check_case(case, *recipe(*({"insert": {"call": "f", side: f"print({n})"}} for n in (1, 2))))


@pytest.mark.parametrize(
    "source, code, words",
    [
        ("f()\n", "time.sleep(1)", "'time' has no value"),
        ("f()\n", "self.n = 1", "'self' has no value"),
        ("if TYPE_CHECKING:\n  import a\nf()\n", "a.b()", "'a' has no value"),
        ("f()\n", "n += 1", "'n' has no value"),
        ("def a():\n  x = f()\n", "print(x)", "'x' has no value"),
        ("t = 0\ndef a():\n  f()\n  return t\n", "t = 1", "would hide"),
        ("import os\ndef a():\n  os.sep\n  f()\n", "import os", "would hide"),
        ("n = 0\ndef a():\n  f()\n", "n += 1", "would hide"),
        ("n = 0\ndef a():\n  f()\n  global n\n", "print(n)", "further down"),
        ("if a: f()\n", "if 1: pass", "middle of a line"),
        ("with a, f(): pass\n", "pass", "another item"),
        (b"# coding: latin-1\nf()\n", "print('é')", "not ASCII"),
    ],
)
def test_refusals(source, code, words):
    check_failure(source, "refused", words, *recipe({"insert": {"call": "f", "before": code}}))


# In each, the result is made from a t that is 1.
HOLDERS = [
    "def a(t=1):\n f()\n return t",
    "def a(*, t=1):\n f()\n return (lambda: t)()",
    "def a():\n t = 1\n f()\n return f'{t}'",
    "def a():\n for t in [1]:\n  f()\n  return t",
    "def a():\n t = 1\n def b(): return t\n f()\n return b()",
    "t = 1\ndef b(): return t\ndef a():\n global t\n f()\n return b()",
    "def a():\n t = 1\n def b():\n  nonlocal t\n  f()\n b()\n return t",
    "t = 1\nf()\ndef a(): return t",
    "class C:\n t = 1\n f()\ndef a(): return C.t",
]
WRITES = [
    "t = 2",
    "t += 1",
    "u, *t = 2, 3",
    "(t := 2)",
    "import os as t",
    "for t in [2]: pass",
    "with memoryview(b'') as t: pass",
]


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("code", WRITES)
def test_a_variable_in_use_is_overwritten_only_if_the_recipe_says_so(holder, code):
    source = f"{holder}\n".encode()
    step = {"call": "f", "after": code}
    check_failure(source, "refused", "overwrite 't'", *recipe({"insert": step}))
    check_failure(source, "refused", "'t'", *recipe({"insert": {**step, "overwrites": "u"}}))
    result, _ = patch_soundly(source, *recipe({"insert": {**step, "overwrites": ["t"]}}))
    assert execute(result, f=int)["a"]() != execute(source, f=int)["a"]()


@pytest.mark.parametrize(
    "case, code",
    [
        ("def a(t):\n f()«; t = 2»\n", "t = 2"),
        ("def a():\n _, b = 1, 2\n f()«; _ = 2»\n", "_ = 2"),
        ("def a():\n import os\n f()«; import os»\n return os\n", "import os"),
        ("def a():\n f()«; t = 2»\n return [t for t in 'a']\n", "t = 2"),
    ],
)
def test_an_assignment_that_nothing_can_notice(case, code):
    check_case(case, *recipe({"insert": {"call": "f", "after": code}}))


# In each, t may be set on the way to the call, which c and d decide.
WAYS = [
    "if c: t = 1\nf()",
    "if c: t = 1\nelse: t = 2\nf()",
    "if c: t = 1\nelif d: t = 2\nf()",
    "if c: t = 1\nelif d: return\nelse: t = 2\nf()",
    "if c: t = 1\nelse: f()",
    "t = 1\nif c: del t\nf()",
    "if t := c: pass\nf()",
    "for t in range(c): f()",
    "for t in range(c): pass\nf()",
    "for t in range(c): pass\nelse: f()",
    "for _ in 1, 2:\n f()\n t = 1",
    "try: t = 1 / c\nexcept Exception: pass\nf()",
    "try: t = 1 / c\nexcept Exception: t = 0\nf()",
    "try: t = 1 / c\nexcept Exception: f()",
    "try: 1 / c\nexcept Exception as t: f()",
    "try: 1 / c\nexcept Exception as t: pass\nf()",
    "try: pass\nfinally: t = 1\nf()",
    "with memoryview(b''): t = 1\nf()",
    "c and (t := 1)\nf()",
    "if c or (t := 1): f()",
    "[t := 1 for _ in range(c)]\nf()",
    "t = 1\ntry: 1 / c\nexcept Exception as t: pass\nf()",
    "t = 1\nfor i in 0, 1:\n f()\n if not i: del t",
    "t = 1\nf()\ndel t",
]


@pytest.mark.parametrize("way", WAYS)
def test_a_variable_may_be_read_only_if_every_way_sets_it(way):
    source = f"def a(c, d):\n{textwrap.indent(way, ' ')}\n".encode()
    by_hand = execute(source.replace(b"f()", b"abs(id(t))"))["a"]
    try:
        for c, d in itertools.product((0, 1), repeat=2):
            by_hand(c, d)
        is_always_set = True
    except UnboundLocalError:
        is_always_set = False
    result, _ = patch_soundly(source, *recipe({"insert": {"call": "f", "before": "id(t)"}}))
    assert (result is not None) == is_always_set


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize(
    "start, code, is_always_set",
    [
        ("pass", "if c: t = 1", False),
        ("pass", "for t in range(c): pass", False),
        ("pass", "c and (t := 1)", False),
        ("pass", "if c: t = 1\nelse: t = 2", True),
        ("pass", "with memoryview(b'') as t: pass", True),
        ("t = 0", "if c: t = 1", True),
        ("global t", "if c: t = 1", True),
    ],
)
def test_the_same_holds_for_a_variable_that_the_new_code_sets(start, code, is_always_set, side):
    source = f"t = 0\ndef a(c):\n {start}\n f()\n".encode()
    step = {"call": "f", "before": code, "overwrites": "t"}
    step[side] = step.get(side, "") + "\nid(t)"
    result, _ = patch_soundly(source, *recipe({"insert": step}))
    assert (result is not None) == is_always_set
    if result is not None:
        execute(result, f=int)["a"](0)


def test_the_statement_itself_may_skip_a_variable():
    options = recipe({"insert": {"assignment": "x", "after": "id(t)"}})
    check_failure("def a(c):\n x = c and (t := 1)\n", "refused", "only some ways", *options)


def test_code_cannot_make_another_place():
    options = recipe({"insert": {"assignment": "x", "after": "x = abs(x)"}})
    check_failure("x = 1\n", None, "cannot itself assign to x", *options)
    options = recipe({"insert": {"call": "print", "after": "print(1)"}})
    check_failure("print()\n", None, "second run", *options)


def test_a_call_right_after_a_byte_order_mark():
    check_case("\ufefff()«; pass»\n", *recipe({"insert": {"call": "f", "after": "pass"}}))


@pytest.mark.parametrize("place", ["call", "assignment"])
def test_no_place(place):
    options = recipe({"insert": {place: "f", "after": "pass"}})
    check_failure("g()\n", "missing", f"found no {place}", *options)


@pytest.mark.parametrize(
    "code", ["return", "yield", "break", "await a", "global a", "def a(): pass", "# a", "a b"]
)
def test_code_that_fits_nowhere_is_the_recipes_fault(code):
    options = recipe({"insert": {"call": "f", "after": code}})
    assert "mine.yaml:1:" in run("--source", "-", "--check", *options, code=None).err
