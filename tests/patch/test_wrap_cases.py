"""A wrapper changes nothing that the program can see: it works, is refused, or logs why not."""

import json
import os
from pathlib import Path

import pytest
from support import (
    RECEIPT,
    check_failure,
    needs_torch,
    patched,
    read_trace,
    report,
    reverted,
    run,
    run_ranks,
    statuses,
    to_bytes,
    wrap_and_run,
    write,
)

SPY = """\
def wrap(function, name, is_async, **options):
    def spy(*args, **kwargs):
        print("spy", len(args), *kwargs)
        return function(*args, **kwargs)
    return spy
"""


def mine(function, helper=SPY, args=None):
    """A user's own recipe."""
    write("helper.py", helper)
    step = {"function": "${function}", "helper-file": "helper.py", "args": args or {}}
    recipe = {
        "format": 1,
        "name": "mine",
        "identity": ["function"],
        "params": {"function": {"type": "name"}},
        "steps": [{"id": "a", "wrap-function": step}],
    }
    write("mine.yaml", json.dumps(recipe))
    return ("--patch=mine.yaml", f"--set=function={function}")


def nvtx(function, *more):
    return ("--patch=nvtx", f"--set=function={function}", *more)


@pytest.fixture(params=["nvtx", "window", "live", "mine"])
def any_recipe(request, monkeypatch):
    monkeypatch.setenv("PATCH_EXECUTOR_CONTROL", os.path.abspath("control"))
    if request.param == "mine":
        return mine
    return lambda function: (f"--patch={request.param}", f"--set=function={function}")


def main(*lines):
    return "if __name__ == '__main__':\n" + "".join(f"    {line}\n" for line in lines)


def notes(source, *options):
    write("in.py", source)
    return run("--source=in.py", "--output=out.py", *options).err


@needs_torch
def test_getfullargspec_sees_the_parameters(any_recipe):
    source = "import inspect\nclass Model:\n    def load(self, weights, mapper=None): pass\n"
    source += main("print(inspect.getfullargspec(Model().load)[:4], Model.load.__qualname__)")
    output = wrap_and_run(source, *any_recipe("Model.load"))
    assert "(['self', 'weights', 'mapper'], None, None, (None,)) Model.load" in output


def test_arguments_reach_a_users_wrapper_as_they_were_given():
    source = "def f(a, b=1, c=2): pass\n" + main("f(1, c=3)", "f(a=1)")
    assert wrap_and_run(source, *mine("f")) == "spy 1 c\nspy 0 a\n"


def test_a_cache_keeps_its_methods():
    source = "import functools\n@functools.cache\ndef f(a): pass\n"
    source += main("f(1), f(1)", "print(f.cache_info().hits)")
    assert wrap_and_run(source, *mine("f")) == "spy 1\nspy 1\n1\n"


@needs_torch
@pytest.mark.recording
def test_a_full_graph_compiles(any_recipe):
    source = "import torch\nclass M(torch.nn.Module):\n    def forward(self, x): return x + 1\n"
    source += main(
        "m = torch.compile(M(), backend='eager', fullgraph=True)",
        "print([m(torch.ones(1)).item() for _ in range(3)])",
    )
    options = any_recipe("M.forward")
    write("helper.py", "def wrap(f, *_): return lambda *args: f(*args)\n")  # No print.
    assert "[2.0, 2.0, 2.0]" in wrap_and_run(source, *options)


@needs_torch
def test_a_label_with_quotes_leaves_the_trace_valid():
    source = "import torch\ndef step(req): return torch.ones(2)\n" + main(
        "with torch.profiler.profile() as p: step('{\"id\": \"\\\\\"}')",
        "p.export_chrome_trace('trace.json')",
    )
    wrap_and_run(source, *nvtx("step", "--set=label=req {req}"))
    assert sum(event["name"].startswith("req {") for event in read_trace("trace.json")) == 1


ENGINE = "class E:\n    def step(self): return 3\n"
SINGLETON = "def deco(cls):\n    def get(): return cls()\n    return get\n"
LAZY = """\
class deco:
    def __init__(self, f): self.f = f
    def __get__(self, instance, owner): return self.f(instance)
"""
REPLACE_THE_CLASS = [
    SINGLETON,
    "def deco(cls): return cls()\n",
    "def deco(cls): return lambda: cls()\n",
    "import functools\ndef deco(c):\n    @functools.wraps(c)\n    def get(): return c()\n"
    "    return get\n",
    "def make(x):\n    def inner(cls): return cls()\n    return inner\ndeco = make(1)\n",
    "class deco:\n    def __init__(self, cls): self.cls = cls\n",
    "class Maker:\n    def __call__(self, cls): return cls()\ndeco = Maker()\n",
]


@pytest.mark.parametrize("decorator", REPLACE_THE_CLASS)
def test_a_class_that_is_replaced(decorator):
    check_failure(f"{decorator}@deco\n{ENGINE}", "refused", "replaces the class E", *mine("E.step"))
    write("library.py", decorator)
    source = f"from library import deco\n@deco\n{ENGINE}" + main("print('imported')")
    log, last = wrap_and_run(source, *mine("E.step")).splitlines()
    assert "E.step is left unwrapped" in log and "class was replaced" in log and last == "imported"


@pytest.mark.parametrize(
    "body",
    [
        "old = cls.step; cls.__call__ = lambda self: old(self)",
        "cls.__call__ = cls.step",
        "cls.__call__ = functools.cache(getattr(cls, 'step'))",
    ],
)
def test_a_class_decorator_that_keeps_the_method(body):
    source = f"import functools\ndef deco(cls):\n    {body}\n    return cls\n@deco\n{ENGINE}"
    check_failure(source, "refused", "would keep the unwrapped one", *mine("E.step"))


@pytest.mark.parametrize(
    "decorator",
    [
        "from dataclasses import dataclass as deco\n",
        "import dataclasses\ndef deco(cls): return dataclasses.dataclass(cls)\n",
        "ALL = []\ndef deco(cls):\n    ALL.append(cls)\n    return cls\n",
        "def deco(cls):\n    class Sub(cls): pass\n    return Sub\n",
        "def deco(c=None):\n    def inner(c): return c\n    if c is None: return inner\n"
        "    return inner(c)\n",
        "def deco(c):\n    old = c.step\n    c.step = lambda self: old(self)\n    return c\n",
        "def deco(c):\n    c.__call__ = lambda self: c.step(self)\n    return c\n",
        "import inspect\ndef deco(c):\n    c.form = inspect.signature(c.step)\n    return c\n",
    ],
)
def test_a_class_that_stays_a_class(decorator):
    source = f"{decorator}@deco\n{ENGINE}" + main("print(E().step())")
    assert wrap_and_run(source, *mine("E.step")) == "spy 1\n3\n"


@pytest.mark.parametrize(
    "decorator",
    [
        LAZY,
        LAZY.replace("deco", "Lazy") + "def deco(f): return Lazy(f)\n",
        "def deco(f): return property(f)\n",
        "from functools import cached_property as deco\n",
    ],
)
def test_a_decorator_that_gives_no_function(decorator):
    rest = "class E:\n    @deco\n    def size(self): return 3\n" + main("print(E().size)")
    check_failure(decorator + rest, "refused", "@deco makes it an object", *mine("E.size"))
    write("library.py", decorator)
    log, last = wrap_and_run("from library import deco\n" + rest, *mine("E.size")).splitlines()
    assert "E.size is left unwrapped" in log and "not a function" in log and last == "3"


def test_a_hidden_static_method_stays_static():
    write("library.py", "deco = staticmethod\n")
    source = "from library import deco\nclass E:\n    @deco\n    def f(a): return a\n"
    assert wrap_and_run(source + main("print(E().f(4))"), *mine("E.f")).endswith("function\n4\n")


@pytest.mark.parametrize(
    "head",
    [
        "import triton\n@triton.jit",
        "import triton as t\n@t.jit(debug=True)",
        "from triton import jit as kernel\n@kernel",
        "import triton\nkernel = triton.jit\n@kernel",
        "from vllm.triton_utils import triton\n@triton.autotune([], [])\n@triton.jit",
        "try:\n    from triton import jit\nexcept ImportError:\n    jit = None\n@jit",
        "import triton\ndef same(f): return f\n@same\n@triton.jit",
        "import torch\n@torch.library.custom_op('a::b', mutates_args=())",
    ],
)
def test_known_makers_of_objects(head):
    check_failure(f"{head}\ndef fill(out): pass\n", "refused", "not a function", *nvtx("fill"))


@needs_torch
def test_an_unknown_kernel_is_left_as_it_was(any_recipe):
    write("library.py", "def jit(f): return {(1,): f}\n")
    source = "import library\n@library.jit\ndef fill(): return 7\n" + main("print(fill[(1,)]())")
    output = wrap_and_run(source, *any_recipe("fill"))
    assert "fill is left unwrapped" in output and "7" in output.splitlines()


@needs_torch
def test_methods_under_pytorchs_decorators_are_wrapped():
    source = """
        import inspect, torch
        class M(torch.nn.Module):
            @torch.no_grad()
            def forward(self, x): return self.inner(x), torch.is_grad_enabled()
            @staticmethod
            @torch.inference_mode()
            def inner(x): return torch.is_inference_mode_enabled()
        if __name__ == "__main__":
            print(M()(1), inspect.signature(M.forward))
    """
    output = wrap_and_run(patched(source, *mine("M.forward")), *mine("M.inner"))
    assert output == "spy 2\nspy 1\n(True, False) (self, x)\n"


@pytest.mark.parametrize(
    "head",
    ["import abc\nclass A:\n    @abc.abstractmethod", "from abc import abstractmethod as a\n"
     "class A:\n    @classmethod\n    @a"],
)
def test_an_abstract_method(head):
    check_failure(f"{head}\n    def f(self): pass\n", "refused", "it is abstract", *nvtx("A.f"))


def family(base="return 1", override="return 2"):
    return (
        f"class Base:\n    def step(self):\n        'Doc.'\n        {base}\n"
        f"class Middle(Base):\n    def step(self): {override}\nclass E(Middle): pass\n"
    )


@pytest.mark.parametrize(
    "source, words",
    [
        (family("raise NotImplementedError('no')"), "only raises NotImplementedError"),
        (family() + main("E().step()"), "makes only subclasses"),
    ],
)
def test_a_method_that_is_overridden(source, words):
    done = check_failure(source, "refused", words, *mine("Base.step"))
    assert "override: Middle.step" in done.err


def test_a_method_that_is_overridden_and_may_still_run():
    assert "overridden by Middle.step" in notes(family(), *mine("Base.step"))
    both = family() + main("E().step(), Base().step()")
    assert "overridden by" in notes(both, *mine("Base.step"))
    assert run_ranks("out.py", [""]) == ["spy 1\n"]
    for call in ("super().step()", "Base.step(self)"):
        source = family(override=call) + main("E().step()")
        assert "overridden" not in notes(source, *mine("Base.step"))
        assert run_ranks("out.py", [""]) == ["spy 1\n"]


MODEL = "import torch\nclass M(torch.nn.Module):\n    def forward(self, x): return x\n"


@pytest.mark.parametrize(
    "script",
    [
        "m = M()\nfor _ in range(9): m(1)",
        "M()(1)",
        "m = torch.compile(M().eval())\nprint(m(1))",
        "for layer in [M(), M()]: layer(1)",
        "def build(): return M()\ndef run(model): model(1)\nrun(build())",
        "class Sub(M): pass\nSub()(1)",
        "class Net(torch.nn.Module):\n    def __init__(self): self.inner = M()\n"
        "    def forward(self, x): return self.inner(x)\nnet = Net()\nnet(1)",
    ],
)
def test_a_script_that_calls_an_object_at_import(script):
    words = "runs at import calls it here"
    done = check_failure(f"{MODEL}{script}\n", "refused", words, *nvtx("M.forward"))
    assert "__main__" in done.err
    source = f"{MODEL}{script}\n".replace("forward", "__call__")
    check_failure(source, "refused", words, *nvtx("M.__call__"))


LOOP = """\
import asyncio, functools, threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool
from threading import Thread as T
def step(): print("step")
def loop(*_): step()
def finish(thread): thread.start(); thread.join()
class Server:
    def serve(self): loop()
class Job:
    def __call__(self): loop()
class Worker(threading.Thread):
    def run(self): loop()
"""


@pytest.mark.parametrize(
    "script",
    [
        "worker = threading.Thread(target=loop)\nworker.start()\nworker.join()",
        "finish(T(None, loop))",
        "finish(T(target=lambda: step()))",
        "finish(T(target=Server().serve))",
        "finish(T(target=Job()))",
        "job = functools.partial(loop, 1)\nfinish(T(target=job))",
        "for job in [loop]: finish(T(target=job))",
        "finish(threading.Timer(0, loop))",
        "finish(Worker())",
        "with ThreadPoolExecutor() as pool: pool.submit(loop)",
        "with ThreadPoolExecutor() as pool: pool.map(loop, [1])",
        "with ThreadPoolExecutor(initializer=loop) as pool: pool.submit(int)",
        "with ThreadPool(1) as pool: pool.apply_async(loop).get()",
        "with ThreadPool(1) as pool: pool.starmap(loop, [()])",
        "asyncio.run(asyncio.to_thread(loop))",
    ],
)
def test_a_thread_or_a_pool_that_is_started_at_import(script):
    for options in (mine("step"), nvtx("step"), ("--patch=live", "--set=function=step")):
        done = check_failure(f"{LOOP}{script}\n", "refused", "runs at import", *options)
        assert "__main__" in done.err
    # The way out that the error gives.
    guarded = LOOP + "if __name__ == '__main__':\n " + script.replace("\n", "\n ") + "\n"
    assert wrap_and_run(guarded, *mine("step")) == "spy 0\nstep\n"


@pytest.mark.parametrize(
    "script, later",
    [
        ("worker = T(target=loop)", "finish(worker)"),
        ("finish(T(target=int))", "loop()"),
        ("import atexit\natexit.register(loop)", "pass"),
    ],
)
def test_work_that_is_not_started_at_import(script, later):
    assert wrap_and_run(f"{LOOP}{script}\n{main(later)}", *mine("step")) == "spy 0\nstep\n"


@needs_torch
def test_an_object_that_is_only_made_at_import():
    source = MODEL + "m = M().eval()\nother = torch.nn.Identity()\nother(1)\nlater = lambda: m(1)\n"
    assert wrap_and_run(source + main("later()"), *mine("M.forward")) == "spy 2\n"


@pytest.mark.parametrize(
    "head, is_noted",
    [
        ("class A:", True),
        ("class A(nn.Module):\n    def __init__(self, index): pass", True),
        ("class B:\n    def __init__(self): self.index = 0\nclass A:", True),
        ("class A:\n    def __init__(self): self.a, self.index = 0, 0", False),
        ("class B:\n    index: int\nclass A(B):", False),
        ("def number(layer): layer.index = 0\nclass A:", False),
        ("class A(nn.Module):\n    def g(self): self.register_buffer('index', 0)", False),
        ("class A:\n    @property\n    def index(self): pass", False),
        ("class A:\n    def __getattr__(self, name): pass", False),
        ("class A(Imported):", False),
    ],
)
def test_a_field_that_is_never_set(head, is_noted):
    said = notes(f"{head}\n    def f(self): pass\n", *nvtx("A.f", "--set=label={self.index}"))
    assert ("nothing in this file gives A the attribute index" in said) == is_noted


@pytest.mark.parametrize(
    "helper, args, cause",
    [
        ("import no_such_module\n" + SPY, {}, "ModuleNotFoundError"),
        ("def wrap(*arguments): raise KeyError(1)\n", {}, "KeyError"),
        ("def wrap(function): pass\n", {}, "TypeError"),
        ("def wrap(*arguments): pass\n", {}, "returned None"),
        (SPY, {"level": "int('x')"}, "ValueError"),
    ],
)
def test_an_import_survives_a_faulty_recipe(helper, args, cause):
    source = "import logging\nlogging.basicConfig()\n" + ENGINE + main("print(E().step())")
    log, last = wrap_and_run(source, *mine("E.step", helper, args)).splitlines()
    assert log.startswith("WARNING:patch_executor:") and cause in log and last == "3"


def test_an_import_survives_a_class_that_cannot_be_changed():
    write("library.py", "class M(type):\n    def __setattr__(*_): raise TypeError('frozen')\n"
          "class Base(metaclass=M): pass\n")
    source = "from library import Base\n" + ENGINE.replace("E:", "E(Base):")
    result = patched(source + main("print(E().step())"), *mine("E.step"))
    assert patched(result, *mine("E.step")) == result
    assert run_ranks(write("main.py", result), [""])[0].endswith("TypeError: frozen\n3\n")


TWO = ("def f(): pass\nclass A(object):\n    def g(self): pass\n" + main("f(), A().g()")).encode()
OLD_SPY = SPY.replace('"spy"', '"old"')


@pytest.mark.parametrize("function", ["f", "A.g"])
def test_an_older_helper_is_replaced(function):
    write("in.py", patched(patched(TWO, *mine("f", OLD_SPY)), *mine("A.g", OLD_SPY)))
    run("--source=in.py", "--check", *mine(function), code=3)
    result = report("--source=in.py", "--in-place", *mine(function))
    assert statuses(result) == ["applied"] and "replaces the older helper of mine" in str(result)
    assert Path("in.py").read_bytes() == patched(patched(TWO, *mine("f")), *mine("A.g"))
    run("--source=in.py", "--check", *mine(function))
    assert run_ranks("in.py", [""]) == ["spy 0\nspy 1\n"]


@pytest.mark.parametrize("function, output", [("f", "spy 0\nold 1\n"), ("A.g", "old 0\nspy 1\n")])
def test_without_a_receipt_an_older_helper_stays_but_is_not_used(function, output):
    old = patched(TWO, *mine("f", OLD_SPY), "--no-receipt")
    old = patched(old, *mine("A.g", OLD_SPY), "--no-receipt")
    assert "_patch_executor_mine, stays in the file" in notes(old, *mine(function))
    assert run_ranks("out.py", [""]) == [output]
    assert reverted(Path("out.py").read_bytes()) == old
    run("--source=out.py", "--check", *mine(function))


def test_a_receipt_does_not_grow_with_the_helper():
    result = patched(TWO, *nvtx("f"), "--patch=window", "--set=function=A.g")
    assert len(result) > 20_000 and len(result[result.index(RECEIPT) :]) < 1000


@pytest.mark.parametrize("name", ["window", "nvtx", "live"])
def test_a_shown_recipe_can_be_copied(name):
    write("copy.yaml", run("show", name).stdout)
    assert f"show {name}.py" in run("test", "copy.yaml", code=1).err
    for helper in [f"{name}.py", *["live_graphs.py"] * (name == "live")]:
        write(helper, run("show", helper).stdout)
    run("test", "copy.yaml")


@pytest.mark.parametrize(
    "recipe, advice", [("window", "--set profile_memory=true"), ("live", "--shapes --memory")]
)
def test_memory_points_to_a_wrappers_own_profiler(recipe, advice):
    options = (f"--patch={recipe}", "--set=function=f")
    check_failure(patched("def f(): pass\n", *options), "missing", advice, "--patch=memory")
    source = patched("def f(): torch.profiler.profile()\n", *options)
    assert advice in notes(source, "--patch=memory")


def test_no_recipe_edits_inside_a_helper():
    helper = "import torch\ndef make(): return torch.profiler.profile(), 12345\n" + SPY
    source = patched("def f(): pass\n", *mine("f", helper))
    check_failure(source, "missing", "found no call", "--patch=memory")
    replace = {"query": "(integer) @target", "with": "x", "done": "(await) @target"}
    step = {"id": "a", "replace": replace}
    write("other.yaml", to_bytes(json.dumps({"format": 1, "name": "other", "steps": [step]})))
    check_failure(source, "missing", "matches nothing", "--patch=other.yaml")
