import pytest
from support import check_case, check_failure

STACK = ("--patch", "with-stack")
ADDED = "«with_stack=True»"

ARGUMENTS = [
    "(«with_stack=True»)",
    "(a=1«, with_stack=True»)",
    "(a=1«, with_stack=True»,)",
    "(\n    a=1«, with_stack=True»,  # why (not)\n)",
    "(\n    a=1«, with_stack=True»  # with_stack=False\n)",
    "(«with_stack=True»  # nothing\n)",
    "(«(»x for x in y«), with_stack=True»)",
    "(a=f(with_stack=False)«, with_stack=True»)",
    "(a='with_stack=)'«, with_stack=True»)",
    "(a=lambda: 1«, with_stack=True»)",
    "(*args«, with_stack=True»)",
    " \\\n  (a=1«, with_stack=True»)",
    "(with_stack=True)",
    "(with_stack  =\n  (True))",
    "(**options, with_stack=True)",
    "(with_stack=«False|True»)",
    "(with_stack = «None|True», **a, **b)",
    "(with_stack=«(\n  False  # off\n)|True\n    # off\n»)",
    '(**«{**»options«, "with_stack": True}»)',
    '(a=1, **«{**»self.f(x)«, "with_stack": True}», b=2)',
    '(**«{**(»a or b«), "with_stack": True}»)',
    '(**«{**(»a if c else b«), "with_stack": True}»)',
    '(**«{**»(a or b)«, "with_stack": True}»)',
    "(**{**options, 'with_stack': True})",
    '(**{"with_stack": «False|True»})',
    '(**{"with_stack": True, **options«, "with_stack": True»})',
    '(**{"a": 1}«, with_stack=True»)',
]


@pytest.mark.parametrize("arguments", ARGUMENTS)
def test_arguments(arguments):
    check_case(f"import torch\np = torch.profiler.profile{arguments}\n", *STACK)


MATCHES = [
    "torch.profiler.profile(§)",
    "import torch_npu, tensorplay\ntorch_npu.profiler.profile(§); tensorplay.profiler.profile(§)",
    "import torch.profiler\nwith torch.profiler.profile(§) as p, other: pass",
    "def f():\n    return torch.profiler.profile(§)\nimport torch",
    "stack.enter_context(torch.profiler.profile(§)).step()",
    "x = [*torch.profiler.profile(§)]",
    "for x in *[torch.profiler.profile(§)], y: a, *b = c, *[torch.profiler.profile(§)]",
    "(torch . profiler).profile(§)",
    "@use(torch.profiler.profile(§))\ndef f(torch, p=torch.profiler.profile(§)): pass",
    "if a: pass\nelif torch.profiler.profile(§): pass",
    "try: pass\nexcept torch.profiler.profile(§): pass",
    "match torch.profiler.profile(§):\n    case 1 if torch.profiler.profile(§): pass",
    "type(x).y = torch.profiler.profile(§)",
    "x = f'{torch.profiler.profile(§)}'",
    "import torch as t\nt.profiler.profile(§)",
    "import torch.profiler as tp\ntp.profile(§)",
    "from torch import profiler\nprofiler.profile(§)",
    "from torch.profiler import (schedule,\n    profile as p)\np(§)",
    "from torch.profiler import *\nprofile(§)",
    "from torch.profiler.profiler import profile\nprofile(§)",
    "from torch import *\nprofiler.profile(§)",
    "def f():\n    from torch.profiler import profile\n    def g(): profile(§)\nprofile()",
    "if x:\n    from torch.profiler import profile\nprofile(§)",
    "try:\n    from torch.profiler import profile\nexcept ImportError:\n    profile = None\n"
    "def f(): profile(§)",
    "if x: from torch_npu.profiler import profile\nelse: from torch.profiler import profile\n"
    "profile(§)",
    "if x:\n    from torch.profiler import profile\n    profile(§)\n"
    "else:\n    from other import profile\n    profile()",
    "p = None\ndef load():\n    global p\n    from torch.profiler import profile as p\n"
    "def f(): p(§)",
    "from torch.profiler import profile\nclass A:\n    def profile(self): profile(§)",
    "from torch.profiler import profile\nprofile = profile(§)\nprofile()",
    "from torch.profiler import profile\nwith profile(§) as profile: profile()",
    "from torch.profiler import profile as größe\ngröße(§)",
    "import torch\nfirst = torch.profiler.profile(§)\nprofiler = torch.profiler\n"
    "second = profiler.profile(§)\nprint(first.with_stack, second.with_stack)",
    "def f(): make(§)\nt = torch\np: object = (t.profiler)\nmake = p.profile",
    "def f():\n    p = torch.profiler\n    p.profile(§)\ndef g():\n    p = other\n    p.profile()",
    "def load():\n    global p\n    p = torch.profiler\ndef f(): p.profile(§)",
]


@pytest.mark.parametrize("source", MATCHES)
def test_resolves(source):
    check_case(source.replace("§", ADDED) + "\n", *STACK)


BYSTANDERS = [
    "# torch.profiler.profile()",
    "x = 'torch.profiler.profile()', '''\ntorch.profiler.profile()\n'''",
    "import cProfile\ncProfile.profile()",
    "from cProfile import run as profile\nprofile()",
    "torch.autograd.profiler.profile()",
    "from torch.autograd import profiler\nprofiler.profile()",
    "self.torch.profiler.profile()",
    "profile()",
    "from .torch.profiler import profile\nprofile()",
    "import jax as torch\ntorch.profiler.profile()",
    "from torch.profiler import profile\ndef profile(): pass\nprofile()",
    "from torch.profiler import profile\ndef f():\n    def profile(): pass\n    profile()",
    "from torch.profiler import profile\ndef f(a, *, profile=None): profile()",
    "from torch.profiler import profile\ndef f():\n    profile()\n    profile = 1",
    "from torch.profiler import profile\nf = lambda profile: profile()",
    "from torch.profiler import profile\n[profile() for profile in x]",
    "from torch.profiler import profile\nfor profile in x: profile()",
    "from torch.profiler import profile\nmatch x:\n    case [profile]: profile()",
    "def f(torch): torch.profiler.profile()",
    "a = b\nb = a\na.profile()",
    "p = torch.profiler\np = other\np.profile()",
]


@pytest.mark.parametrize("source", BYSTANDERS)
def test_is_no_match(source):
    check_failure(source, "missing", "found no call", *STACK)


@pytest.mark.parametrize(
    "source, words",
    [
        ("torch.profiler.profile(with_stack=config.stacks)", "`config.stacks`"),
        ("torch.profiler.profile(**{'with_stack': flag})", "`flag`"),
        ("torch.profiler.profile(**a, **b)", "several **"),
        ("f'{torch.profiler.profile()=}'", "f-string"),
        ("f'{torch.profiler.profile(**a)}'", "f-string"),
        (
            "if a: from torch.profiler import profile\nelse: from x import profile\nprofile()",
            "line 2",
        ),
        ("from torch.profiler import profile\nwhile a:\n    profile()\n    profile = b", "line 4"),
    ],
)
def test_refuses(source, words):
    check_failure(source, "refused", words, *STACK)


def test_force_replaces_a_switch_and_moves_no_line():
    check_case("torch.profiler.profile(with_stack=«a(\n  '#')|True\n  », b=1)\n", *STACK, "--force")


def test_says_what_the_value_was():
    result = check_case("torch.profiler.profile(with_stack=«None|True»)\n", *STACK)
    assert "it was None" in result["files"][0]["steps"][0]["message"]


@pytest.mark.parametrize(
    "source",
    [
        "p: Optional[torch.profiler.profile] = None",
        "if hasattr(torch, 'profiler') and torch.profiler is not None: pass",
        "dtype = getattr(torch, 'float16')",
        "schedule = torch.profiler.schedule",
        "unused = torch.profiler",
        "log('torch')",
        "modules = []  # 'torch'",
    ],
)
def test_what_hides_no_call_gets_no_note(source):
    result = check_case(f"torch.profiler.profile({ADDED})\n{source}\n", *STACK)
    assert not result["files"][0]["notes"]


def test_notes():
    result = check_case(
        f"torch_npu.profiler.profile({ADDED})\na.f = torch.profiler.profile\n", *STACK
    )
    unseen, cost = result["files"][0]["notes"]
    assert "time, and with_modules alone" in cost and "line 2" in unseen
