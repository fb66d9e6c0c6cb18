"""With --package and no --file, a function is looked for in the whole package."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import RECEIPT, SAMPLE, SAMPLES, report, run, write

ENGINE = "class Engine:\n    def step(self): ...\n"


def install(files, package="p"):
    for name, text in {"__init__.py": "", **files}.items():
        write(f"r/{package}/{name}", text)


def wrap(function, *more, package="p", recipe="nvtx", **options):
    where = ("--package", package, "--root=r", "--in-place")
    return run(*where, "--patch", recipe, f"--set=function={function}", *more, **options)


def patched_files():
    return sorted(str(path) for path in Path("r").rglob("*.py") if RECEIPT in path.read_bytes())


@pytest.mark.parametrize("text", [ENGINE, ENGINE.replace("def ", "async def \\\n\t")])
def test_one_definition_is_patched(text):
    function = "Engine.step"
    decoys = {"a.py": f"'''{ENGINE}'''\n", "b.py": "Engine().step()\n", "broken.py": "def (\n"}
    install({"deep/engine.py": text, "engine.pyi": ENGINE, **decoys})
    Path("r/p/twin.py").symlink_to("deep/engine.py")
    assert wrap(function).out == f"{Path('r/p/deep/engine.py').resolve()}\n"
    assert "already" in wrap(function).err


def test_a_definition_behind_a_link_into_a_cache():
    install({})
    Path("r/p/a.py").symlink_to(write("cache.py", ENGINE).resolve())
    wrap("Engine.step")
    assert patched_files() == ["r/p/a.py"] and Path("cache.py").read_text() == ENGINE


def test_a_bare_name_is_a_function_of_a_module():
    install({"a.py": ENGINE})
    assert "did you mean Engine.step?" in wrap("step", code=1).err
    install({"b.py": ENGINE.replace("Engine", "Motor")})
    assert "Motor.step in b.py:2" in wrap("step", code=1).err
    install({"c.py": "def step(): ...\n"})
    wrap("step")
    assert patched_files() == ["r/p/c.py"]


def test_several_are_all_listed():
    install({f"m{number}.py": ENGINE for number in range(100)})
    error = wrap("Engine.step", code=1).err
    assert all(f"Engine.step in m{number}.py:2" in error for number in range(100))
    assert not patched_files()


def test_none_and_one_that_cannot_be_read():
    install({"a.py": ENGINE})
    assert "found no def Engine.stop" in wrap("Engine.stop", code=1).err
    install({"b.py": ENGINE + "(\n"})
    assert "b.py:3" in wrap("Engine.step", code=1).err and not patched_files()


@pytest.mark.parametrize(
    "child",
    [
        "class Own:\n    def step(self): ...\nclass Child(Own): ...",
        "from p.core.base import Engine\nclass Child(Engine): ...",
        "from ..core.base import Engine as E\nclass Child(E): ...",
        "from ..core import Engine\nclass Child(Engine): ...",
        "from .. import other\nclass Child(other.Engine): ...",
        "from . import other\nclass Child(other.Engine): ...",
        "import abc, p.other\nclass Child(p.other.Engine, abc.ABC): ...",
        "from p.middle import Left\nclass Child(Left): ...",
        "from p.middle import Left, Right\nclass Child(Left, Right): ...",
    ],
)
def test_an_inherited_method_names_the_class_that_python_takes_it_from(child):
    middle = "from .core.base import Engine\nclass Left(Engine): ...\n"
    middle += ENGINE.replace("Engine", "Right(Engine)")
    core = {"core/base.py": ENGINE, "core/__init__.py": "from .base import Engine\n"}
    install({"other.py": ENGINE, "sub/other.py": ENGINE})
    install({**core, "middle.py": middle, "sub/child.py": child + "\n"})
    ask = "from p.sub.child import Child as C; print(C.step.__module__, C.step.__qualname__)"
    answer = subprocess.check_output([sys.executable, "-Bc", ask], cwd="r", text=True)
    module, name = answer.split()
    file = "/".join(module.split(".")[1:]) + ".py"
    assert f"--file {file} --set function={name}," in wrap("Child.step", code=1).err
    assert not patched_files()


def test_bases_of_other_packages_and_circles_lead_nowhere():
    child = "from torch import Engine\nfrom .b import B\nclass A(Engine, B): ...\n"
    install({"a.py": child, "b.py": "from .a import A\nclass B(A): ...\n", "c.py": ENGINE})
    assert "found no def" in wrap("A.step", code=1).err


def test_a_file_that_the_recipe_lists_comes_first():
    install({"v1/worker/gpu_worker.py": ENGINE, "other.py": ENGINE}, "vllm")
    wrap("Engine.step", package="vllm", recipe="live")
    assert patched_files() == ["r/vllm/v1/worker/gpu_worker.py"]


@pytest.mark.parametrize("file", ["other.py", "_torch/visual_gen/profiler.py"])
def test_beside_the_packages_own_recipe(file):
    text = (SAMPLES / "shapes/visual_gen.py").read_text() + "def lone(): ...\n"
    executor = "_torch/pyexecutor/py_executor.py"
    install({executor: SAMPLE.read_bytes(), file: text}, "tensorrt_llm")
    recipes = ("--patch=tensorrt_llm", "--patch=nvtx", "--set=function=lone")
    files = report("--package=tensorrt_llm", "--root=r", "--output=o", *recipes)["files"]
    has_range = [any(step["recipe"] == "nvtx" for step in each["steps"]) for each in files]
    assert has_range == [False, True] and files[1]["source"].endswith(file)


@pytest.mark.parametrize(
    "more, backend",
    [((), "torch_npu"), (("--file=a.py",), "torch_npu"), (("--set=backend=torch",), "torch")],
)
def test_live_gets_the_packages_backend(more, backend):
    install({"a.py": ENGINE}, "vllm_ascend")
    wrap("Engine.step", *more, package="vllm_ascend", recipe="live")
    (file,) = report("status", "r")["files"]
    assert file["recipes"][0]["parameters"]["backend"] == backend


CALLER = "class Engine:\n    def step(self):\n        load()\n"
KEYWORD = "ensure-keyword: {call: load, name: workers, value: '2'}"


def apply_step(step, package="p", **options):
    write("own.yaml", f"format: 1\nname: own\nsteps:\n  - {{id: a, {step}}}\n")
    return run("--package", package, "--root=r", "--in-place", "--patch", "own.yaml", **options)


@pytest.mark.parametrize("package", ["p", "vllm"])
@pytest.mark.parametrize(
    "step",
    [
        f"in: Engine.step, {KEYWORD}",
        f"in: Engine, {KEYWORD}",
        f"in: step, {KEYWORD}",
        f"first-of: [{{in: Motor.turn, {KEYWORD}}}, {{in: Engine.step, {KEYWORD}}}]",
        "wrap-function: {function: Engine.step, helper: 'def wrap(f, name, is_async): return f'}",
    ],
)
def test_a_step_that_says_where_needs_no_file(step, package):
    install({"deep/a.py": CALLER, "v1/worker/gpu_worker.py": "load()\n"}, package)
    apply_step(step, package)
    assert patched_files() == [f"r/{package}/deep/a.py"]


def test_a_step_whose_place_is_unknown_or_ambiguous():
    install({"a.py": CALLER, "b.py": CALLER})
    assert "Engine.step in b.py:2" in apply_step(f"in: Engine.step, {KEYWORD}", code=1).err
    assert "Motor in any file" in apply_step(f"in: Motor, {KEYWORD}", code=1).err
    assert "--file" in apply_step(KEYWORD, code=2).err
    assert not patched_files()
