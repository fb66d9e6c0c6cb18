"""rank-guard's list of collectives, against the APIs of the installed PyTorch and mpi4py."""

import ast
import os
import re
import types
from pathlib import Path

import pytest
from support import needs_torch, run

MPI4PY = os.environ.get("MPI4PY_STUB")

# What one rank may call alone. All else must be refused, so a new function fails these tests.
LOCAL_IN_TORCH = re.compile(
    r"(get|set|is|register|unregister|supports)_.*|record_comm|abort|boxed|unbox|name|rank|size"
)
LOCAL_IN_MPI = re.compile(
    r"(Get|Is|Attach|Detach|Flush|Iflush|Lock|Unlock|Delete)(_.*)?|.*_(keyval|errhandler|map)"
    r"|Set_(attr|name)|from.*|to.*|py2f|f2py|Compare|Abort|Revoke|Ack_failed|Shift|Shared_query"
    # One-sided access to a window or a file.
    r"|R?(put|get|accumulate|get_accumulate)|Put|Accumulate|Fetch_and_op|Compare_and_swap|Test"
    r"|(Read|Write|Iread|Iwrite)(_at|_shared)?|Seek"
)


def is_refused(statement, before="pass"):
    source = f"""
import asyncio, functools, torch
from mpi4py import MPI
class PyExecutor:
    def _profiler(self, path, x):
        log(self.dist.rank)
        {before}
        enable_torch_trace = bool(path)
        if enable_torch_trace:
            {statement}
"""
    done = run("--source=-", "--output=-", "--patch=rank-guard", stdin=source.encode(), code=None)
    assert ("reach the collective" in done.err) == bool(done.returncode), done.err
    return bool(done.returncode)


def misjudged(owner, names, local):
    return [one for one in names if is_refused(f"{owner}.{one}()") == bool(local.fullmatch(one))]


@needs_torch
def test_all_of_torch_distributed():
    import torch.distributed as dist

    def public(owner, *kinds):
        members = vars(owner).items()
        return [name for name, one in members if name[0] != "_" and type(one).__name__ in kinds]

    functions = public(dist, types.FunctionType.__name__, types.BuiltinFunctionType.__name__)
    methods = public(dist.ProcessGroup, "instancemethod")
    assert "new_group" in functions and "allreduce" in methods
    assert misjudged("torch.distributed", functions, LOCAL_IN_TORCH) == []
    assert misjudged("self.group", methods, LOCAL_IN_TORCH) == []


@pytest.mark.skipif(not MPI4PY, reason="./dev test installs mpi4py and sets MPI4PY_STUB")
@pytest.mark.parametrize(
    "classes, owner",
    [(".*[Cc]omm", "MPI.COMM_WORLD"), ("Win", "self.win"), ("File", "self.file")],
)
def test_all_of_mpi4py(classes, owner):
    stub = ast.parse(Path(MPI4PY).read_text())
    names = {
        method.name
        for node in stub.body
        if isinstance(node, ast.ClassDef) and re.fullmatch(classes, node.name)
        for method in node.body
        if isinstance(method, ast.FunctionDef) and method.name[0] != "_"
        if "property" not in map(ast.unparse, method.decorator_list)
    }
    assert len(names) > 30
    assert misjudged(owner, sorted(names), LOCAL_IN_MPI) == []


@pytest.mark.parametrize("method", ["gather", "scatter", "reduce", "send", "recv"])
@pytest.mark.parametrize(
    "before, owner, is_collective",
    [
        ("pass", "mpi_comm()", True),
        ("pass", "(self.mpi_comm)", True),
        ("pass", "MPI.COMM_WORLD.Split(0)", True),
        ("pass", "get_tp_group()", True),
        ("pass", "self.comms[0]", True),
        ("c = mpi_comm()", "c", True),
        ("self.peers = torch.distributed.new_group(); c = self.peers", "c", True),
        ("pass", "x", False),
        ("pass", "torch", False),
        ("pass", "asyncio", False),
        ("pass", "functools", False),
        ("pass", "self.logits.float()", False),
        ("t = torch.ones(self.dist.world_size)", "t", False),
        ("a = x; b = a; a = b", "a", False),
    ],
)
def test_a_common_word_counts_by_its_object(before, owner, is_collective, method):
    assert is_refused(f"{owner}.{method}(x)", before) == is_collective
