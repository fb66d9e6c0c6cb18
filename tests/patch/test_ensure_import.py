import os
import sys
from random import Random

import pytest
from spellings import encode, execute, patch_soundly, recipe
from support import check_case, check_failure, run

# The step, an expression that needs it, and its value.
IMPORTS = [
    ({"module": "sys"}, "sys", sys),
    ({"module": "os.path"}, "os.path", os.path),
    ({"module": "os.path", "as": "p"}, "p", os.path),
    ({"module": "os", "name": "getcwd"}, "getcwd", os.getcwd),
    ({"module": "os", "name": "getcwd", "as": "cwd"}, "cwd", os.getcwd),
]
DOCSTRINGS = ["", "", "'é'\n", 'r"""a\n\nb"""  # c\n', "('a'\n 'b');\n"]
FUTURES = ["", "", "from __future__ import (\n    annotations,\n)\n"]
OTHER_CODE = [
    "\n",
    "# é\n",
    "import re  # c\n",
    "from json import (\n    dumps,\n)\n",
    "x = 'é'\n",
    "if 0:\n    IMPORT\n\nelse:\n    pass\n",
    "def local():\n    IMPORT\n",
    "@(lambda f: f)\n\ndef r(): pass\n",
    "IMPORT\n",
]
USES = [
    "got = USE\n",
    "if 1:\n    got = USE\n",
    "def use():\n    return USE\ngot = use()\n",
    "def use(a=USE):\n    return a\ngot = use()\n",
    "class C:\n    def __init__(self): self.a = USE\nif 1: got = C().a\n",
    "class C:\n    a = USE\ngot = C.a\n",
]


@pytest.mark.parametrize("seed", range(100))
def test_the_name_is_bound_before_its_first_use(seed):
    random = Random(seed)
    step, use, value = random.choice(IMPORTS)
    written = "from {module} import {name}" if "name" in step else "import {module}"
    written = (written + " as {as}" * ("as" in step)).format(**step)
    head = random.choice(DOCSTRINGS) + random.choice(FUTURES)
    above = random.sample(OTHER_CODE, random.randrange(3))
    below = random.sample(OTHER_CODE, random.randrange(3))
    text = "".join([head, *above, random.choice(USES), *below, "last = 'é'\n"])
    source = encode(random, text.replace("USE", use).replace("IMPORT", written))

    result, moved = patch_soundly(source, *recipe({"ensure-import": step}))

    assert (result == source) == ("IMPORT\n" in above)
    assert not (moved and (head or "import re  # c\n" in above))
    module = execute(result)
    assert module["got"] is value and module["last"] == "é"
    assert module.get("__doc__") == execute(head.encode()).get("__doc__")


@pytest.mark.parametrize(
    "case, step",
    [
        ("import os\nos.environ['A'] = '1'\nimport b«; import a»  # c\n", {"module": "a"}),
        ("import a«; import a.b»\n", {"module": "a.b"}),
        ("import a.b.c\n", {"module": "a.b"}),
        ("import a.b\n", {"module": "a"}),
        ("from a import b\n", {"module": "a.b", "as": "b"}),
        ("def f(): a\nimport a\nf()\n", {"module": "a"}),
        ("from m import *«; import a»\n", {"module": "a"}),
        ("class C:\n  def a(self): pass\n«import a; »x = 1\n", {"module": "a"}),
        ("#!/bin/python\n«import a»\ndef f(): pass\n", {"module": "a"}),
        ("# only this«\nimport a\n»", {"module": "a"}),
    ],
)
def test_cases(case, step):
    check_case(case, *recipe({"ensure-import": step}))


@pytest.mark.parametrize(
    "source, name, words",
    [
        ("import time\n", "time", "something other than time.time"),
        ("from .time import a\n", "a", "something other"),
        ("try: from time import a\nexcept ImportError: a = None\n", "a", "something other"),
        ("from time import a\ndel a\n", "a", "something other"),
        ("def f():\n  global a\n  a = 1\n", "a", "something other"),
        ("def f(a): pass\n", "a", "with `in`"),
        ("def f():\n  for a in b: pass\n", "a", "with `in`"),
        ("def f(): open()\n", "open", "hide the built-in"),
        ("try: pass\nexcept TimeoutError: pass\n", "TimeoutError", "hide the built-in"),
        ("from m import *\na()\n", "a", "a * import may give"),
        ("def f(): pass\nf()\nfrom m import *\n", "a", "runs later"),
    ],
)
def test_refusals(source, name, words):
    options = recipe({"ensure-import": {"module": "time", "name": name}})
    check_failure(source, "refused", words, *options)


def test_in_says_which_function_needs_it():
    source = "import b«; import a»\ndef f(a): pass\ndef g(): pass\n"
    check_case(source, *recipe({"in": "g", "ensure-import": {"module": "a"}}))
    for within, status in ("f", "refused"), ("h", "missing"):
        options = recipe({"in": within, "ensure-import": {"module": "a"}})
        check_failure("def f(a): pass\n", status, status, *options)


@pytest.mark.parametrize(
    "step, words",
    [
        ({"module": "__future__", "name": "annotations"}, "__future__ would change"),
        ({"module": "a", "name": "b.c"}, "without dots"),
        ({"module": "a", "as": "class"}, "not a Python name"),
    ],
)
def test_bad_steps(step, words):
    assert words in run("--source", "-", "--check", *recipe({"ensure-import": step}), code=None).err
