"""Where wrappers go and when they are refused; no profiler runs here."""

import ast

import pytest
from support import RECEIPT, ROOT, check_failure, patched, reverted, wrap_and_run, write


def window(function, *more):
    return ("--patch=window", f"--set=function={function}", *more)


def nvtx(function, *more):
    return ("--patch=nvtx", f"--set=function={function}", *more)


@pytest.mark.parametrize(
    "source, function, words",
    [
        ("def f():\n    if a: x = yield\n", "f", "generator"),
        ("async def f(): yield\n", "f", "generator"),
        ("class A:\n    @functools.cached_property\n    def f(self): pass\n", "A.f", "property"),
        ("class A:\n    @odd\n    @staticmethod\n    def f(): pass\n", "A.f", "decorators"),
        ("class A:\n    @(property)\n    def f(self): pass\n", "A.f", "property"),
        ("@a b\ndef f(): pass\n", "f", "invalid syntax"),
        ("def f(): pass\nif __name__ == '__main__' a: pass\n", "f", "invalid syntax"),
        ("def f(): pass\nif __name__ > '__main__': f()\n", "f", "at import"),
        ("def f(): pass\nf = g(_patch_executor_nvtx)\n", "f", "bound again"),
        ("def f(): pass\nf = _patch_executor_nvtx(g)\n", "f", "bound again"),
        ("def f(): pass\ndel f, _patch_executor_nvtx\n", "f", "bound again"),
        ("def g():\n    def f(): pass\n", "f", "nested"),
        ("def g():\n    class A:\n        def f(self): pass\n", "g.A.f", "nested"),
        ("if a:\n    def f(): pass\n", "f", "inside a block"),
        ("def f(): pass\ndef f(): pass\n", "f", "bound again"),
        ("class A:\n    def f(self): pass\ndel A\n", "A.f", "bound again"),
        ("def f(): pass\nHANDLERS = {'a': f}\n", "f", "at import"),
        ("def f(): pass\ndef g(step=f): pass\n", "f", "at import"),
        ("class A:\n    def f(self): pass\n    __call__ = f\n", "A.f", "at import"),
        ("class A:\n    def f(self): pass\nSTEP = A().f\n", "A.f", "at import"),
        ("def f(): pass\ndef main(): f()\nmain()\n", "f", "at import"),
        (
            "class A:\n    def __init__(s): s.f\n    def f(s): pass\nclass B(A): pass\nB()\n",
            "A.f",
            "at import",
        ),
        (
            "class A:\n    def __init__(self): self.g = self.f\n    def f(self): pass\nA()\n",
            "A.f",
            "at import",
        ),
    ],
)
def test_refuses(source, function, words):
    check_failure(source, "refused", words, *window(function))


@pytest.mark.parametrize(
    "source, function",
    [
        ("def f():\n    def g(): yield\n", "f"),
        ("class A:\n    def update(self): pass\nCONFIG = {}\nCONFIG.update(a=1)\n", "A.update"),
        ("class A:\n    def f(self): pass\nclass B:\n    def f(self): pass\nB.g = B.f\n", "A.f"),
        ("@overload\ndef f(a): ...\ndef f(a=1): pass\n__all__ = ['f']\nLATER = lambda: f()", "f"),
        ("def f(): pass\ndef g(f=1): return f\ng()\nclass A:\n    f = 1\n    h = f\n", "f"),
        ("import os\nclass A:\n    def getcwd(self): self.getcwd()\nos.getcwd()\n", "A.getcwd"),
        ("class A:\r\n\tdef f(self): pass  # open end", "A.f"),
    ],
)
def test_accepts_and_moves_no_line(source, function):
    result = patched(source, *window(function))
    compile(result, "result", "exec")
    assert result.startswith(source.encode()) and reverted(result) == source.encode()
    assert patched(result, *window(function)) == result
    assert b"\r\n" not in source.encode() or result.count(b"\n") == result.count(b"\r\n")


def test_reads_decorators_and_main_guards_in_any_spelling():
    source = """
        class A:
            @(staticmethod)
            def f(x): return x
        if "__main__" == (__name__) and not False:
            print(A().f(7))
    """
    assert "7" in wrap_and_run(source, *window("A.f", "--set=start=5")).splitlines()


def test_missing_names_the_near_miss():
    for name in ("step", "Engine.stpe"):
        check_failure(
            "class Engine:\n    def step(self): pass\n",
            "missing",
            "did you mean Engine.step?",
            *window(name),
        )


def test_wrappers_combine_and_are_replaced():
    source = b"def f(): pass\ndef g(): pass\nif __name__ == '__main__':\n    f()\n"
    both = patched(patched(source, *nvtx("f")), *window("f"), *nvtx("g"))
    assert both.count(b"def _patch_executor_") == both.count(b"_patch_executor_nvtx = ") == 1
    assert both[: both.index(RECEIPT)].endswith(b")\nif __name__ == '__main__':\n    f()\n")
    again = patched(both, *nvtx("f", "--set=label=x"))
    assert again == patched(source, *nvtx("f", "--set=label=x"), *window("f"), *nvtx("g"))
    assert reverted(again) == source
    check_failure(again.replace(b"Added by", b"Added By"), "refused", "no receipt", *nvtx("f"))


def test_another_version_of_a_helper_gets_another_name():
    old = patched("def f(): pass\ndef g(): pass\n", *nvtx("f"), "--no-receipt").replace(
        b"Added", b"Old"
    )
    assert b"\ng = _patch_executor_nvtx_v2(g," in patched(old, *nvtx("g"))
    assert b"\nf = _patch_executor_nvtx_v2(f," in patched(old, *nvtx("f"))


def test_a_helper_is_apart_from_its_module():
    write(
        "mine.yaml",
        '''
        format: 1
        name: mine
        steps:
          - id: a
            wrap-function:
              function: f
              helper: |
                import os
                TEXT = """a
                b"""
                def wrap(function, name, is_async):
                    return lambda: (len(TEXT), TEXT)
    ''',
    )
    source = "len = os = None\ndef f(): pass\nif __name__ == '__main__': print(f(), os)\n"
    assert wrap_and_run(source, "--patch=mine.yaml") == "(3, 'a\\nb') None\n"


def test_fields_may_use_only_what_can_be_had():
    check_failure("def f(a=g()): pass\n", "refused", "default of a", *nvtx("f", "--set=label={a}"))
    check_failure("def f(_call): pass\n", "refused", "of its own", *nvtx("f", "--set=label=x"))
    check_failure("def f(a): pass\n", "refused", "'b' has no value", *nvtx("f", "--set=label={b}"))


def test_the_vetting_code_has_the_syntax_of_python_3_9():
    ast.parse((ROOT / "src/patch/ops/vetting.py").read_text(), feature_version=(3, 9))
