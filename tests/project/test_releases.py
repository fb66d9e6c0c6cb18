"""Files that each release patched, and traces that its helper wrote.

The first release is 0.1.0, the second 0.2.0 and the third 0.3.0. The traces are real, but for the
names of the host and of the file. Each comes from running the patched file of the same name.
"""

import shlex

import pytest
from support import FIXTURES, patched, report, reverted, run

FIRST = {
    "keyword": "--patch=keyword --set=name=with_flops --set=value=True",
    "lmdeploy": "--patch=lmdeploy",
    "memory": "--patch=memory",
    "nvtx": "--patch=nvtx --set=function=PyExecutor.step --set='label=step {_call}'",
    "rank-guard": "--patch=rank-guard",
    "tensorrt_llm": "--patch=tensorrt_llm",
    "window": "--patch=window --set=function=PyExecutor.step --set=steps=2",
    "with-stack": "--patch=with-stack",
}
SECOND = {
    "default": "",
    "live": "--patch=live --set=function=step",
    "nvtx": "--patch=nvtx --set=function=step",
    "window": "--patch=window --set=function=step --set=steps=2",
}
THIRD = {
    **SECOND,
    "several": "--patch=live --set=function=step --set=graphs=true --patch=nvtx --set=function=step"
    " --patch=window --set=function=serve --patch=rank-guard",
}
COMMANDS = {"first-release": FIRST, "second-release": SECOND, "third-release": THIRD}
PATCHED = sorted(path for path in FIXTURES.glob("*-release/*.py") if path.stem != "original")
TRACES = sorted(FIXTURES.glob("*-release/*.json.gz"))


def name_of(path):
    return str(path.relative_to(FIXTURES))


@pytest.mark.parametrize("path", PATCHED, ids=name_of)
def test_a_patched_file_reverts_exactly_and_upgrades_when_patched_again(path):
    options = shlex.split(COMMANDS[path.parent.name][path.stem])
    stored, original = path.read_bytes(), path.with_name("original.py").read_bytes()
    assert stored != original and reverted(stored) == original
    has_helper = b"_patch_executor_" in stored
    run("--source", path, "--check", *options, code=3 if has_helper else 0)
    upgraded = patched(stored, *options)
    assert upgraded == (patched(original, *options) if has_helper else stored)
    assert reverted(upgraded) == original


@pytest.mark.parametrize("recipe", ["nvtx", "live"])
def test_upgrading_one_recipe_leaves_no_old_helper_of_another(recipe):
    stored = (FIXTURES / "third-release/several.py").read_bytes()
    options = shlex.split(THIRD[recipe]) + ["--set=graphs=true"] * (recipe == "live")
    assert patched(stored, *options) == patched(reverted(stored), *shlex.split(THIRD["several"]))


# What release 0.3.0 reported: the number of steps, and the host's nanoseconds in the server's step
# function and in the profiler, which includes the helper.
READINGS = {
    "first-release/window.json.gz": (0, 5411547, None),
    "second-release/live.json.gz": (3, 435534, 1077235),
    "second-release/window.json.gz": (0, 716605, 52349),
    "third-release/live.json.gz": (3, 435393, 1183637),
    "third-release/window.json.gz": (0, 822084, 103527),
}


@pytest.mark.parametrize("path", TRACES, ids=name_of)
def test_a_trace_opens_and_reads_as_it_did(path):
    run("trace", "check", path)
    (trace,) = report("trace", "report", path)["traces"]
    host = {row["name"].rpartition(": ")[2]: row["ns"] for row in trace["host"]}
    assert (len(trace["steps"]), host["step"], host.get("(profiler)")) == READINGS[name_of(path)]
    assert not trace["warnings"]
