"""rank-guard lets no collective of the installed PyTorch or mpi4py through."""

import ast
import os
import re
import types
from pathlib import Path

import pytest
from support import needs_torch, run

MPI4PY = os.environ.get("MPI4PY_STUB")

# What one rank may call alone. All else must be refused.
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
    assert ("hang" in done.err) == bool(done.returncode), done.err
    return bool(done.returncode)


def let_through(owner, names, local):
    collectives = [name for name in names if not local.fullmatch(name)]
    return [name for name in collectives if not is_refused(f"{owner}.{name}()")]


@needs_torch
def test_all_of_torch_distributed():
    import torch.distributed as dist

    def public(owner, *kinds):
        members = vars(owner).items()
        return [name for name, one in members if name[0] != "_" and type(one).__name__ in kinds]

    functions = public(dist, types.FunctionType.__name__, types.BuiltinFunctionType.__name__)
    methods = public(dist.ProcessGroup, "instancemethod")
    assert "new_group" in functions and "allreduce" in methods
    assert let_through("torch.distributed", functions, LOCAL_IN_TORCH) == []
    assert let_through("self.group", methods, LOCAL_IN_TORCH) == []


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
    assert let_through(owner, sorted(names), LOCAL_IN_MPI) == []


@pytest.mark.parametrize("method", ["gather", "scatter"])
@pytest.mark.parametrize(
    "before, owner, may_be_collective",
    [
        ("pass", "mpi_comm()", True),
        ("pass", "MPI.COMM_WORLD.Split(0)", True),
        ("pass", "self.peers[0]", True),
        ("pass", "x", True),
        ("self.peers = torch.distributed.new_group(); c = self.peers", "c", True),
        ("a = x; b = a; a = b", "a", True),
        ("pass", "torch", False),
        ("t = torch.ones(self.dist.world_size)", "t", False),
    ],
)
def test_a_common_word_is_harmless_only_on_a_known_object(before, owner, may_be_collective, method):
    assert is_refused(f"{owner}.{method}(x)", before) == may_be_collective
