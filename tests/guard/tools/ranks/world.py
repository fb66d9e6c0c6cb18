"""Runs an executor as each of three ranks, on a stand-in for torch that records what it does."""

import builtins
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from types import CodeType, SimpleNamespace
from typing import Any

RANKS = (0, 1, 2)
# The path, the number of steps, and whether something was requested.
SETTINGS = (("t.json", 2, True), ("t.json", 3, False), ("t.json", 1, True), (None, 3, True))
Setting = tuple[str | None, int, bool]
OF_TORCH = ("barrier", "all_reduce", "broadcast", "tp_allgather", "new_group")
OF_MPI = ("gather", "reduce", "Ibarrier", "Allgatherv", "Split_type")


@dataclass
class Record:
    """What one rank did."""

    rank: int
    collectives: list[tuple[str, int | None]] = field(default_factory=list)
    profiling: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    raised: str | None = None


Outcome = dict[Setting, list[Record]]


class Profiler:
    def __init__(self, record: Record) -> None:
        self.record = record

    def start(self) -> None:
        self.record.profiling.append("start")

    def step(self) -> None:
        self.record.profiling.append("step")

    def stop(self) -> None:
        self.record.profiling.append("stop")

    def export_chrome_trace(self, path: str) -> None:
        self.record.written.append(path)

    def __enter__(self) -> "Profiler":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def ignore(*_: object) -> None:
    pass


class World:
    """The modules that an executor imports. They write to the record of the rank that runs."""

    def __init__(self) -> None:
        self.record = Record(0)
        self.group = SimpleNamespace(
            rank=0,
            get_rank=lambda: self.record.rank,
            **{name: self.collective(name) for name in OF_TORCH},
        )
        comm = SimpleNamespace(**{name: self.collective(name) for name in OF_MPI})
        self.mpi = SimpleNamespace(mpi_comm=lambda: comm, MPI=SimpleNamespace(COMM_WORLD=comm))
        self.torch = SimpleNamespace(
            distributed=self.group,
            profiler=SimpleNamespace(profile=lambda **_: Profiler(self.record)),
            cuda=SimpleNamespace(synchronize=ignore),
            no_grad=contextlib.nullcontext,
            ones=lambda _: SimpleNamespace(gather=ignore),
        )
        self.logging = SimpleNamespace(logger=SimpleNamespace(info=ignore, debug=ignore))
        self.helpers = self.make_helpers()
        self.builtins = {**vars(builtins), "__import__": self.load, "print": ignore}

    def collective(self, name: str) -> Callable[..., None]:
        return lambda *_, root=None: self.record.collectives.append((name, root))

    def make_helpers(self) -> SimpleNamespace:
        """A module of the framework. Only `tidy` and `engine.describe` have no collective."""
        flush = self.collective("flush")

        def flush_if(wanted: object) -> None:
            if wanted:
                flush()

        class Synchronized(contextlib.nullcontext[None], contextlib.ContextDecorator):
            def __enter__(self) -> None:
                flush()

        # Its methods have the names of a profiler's, a tensor's, a list's and a logger's.
        methods = ("start", "stop", "gather", "scatter", "append", "log")
        engine = SimpleNamespace(describe=ignore, **dict.fromkeys(methods, flush))
        return SimpleNamespace(
            flush=flush,
            flush_if=flush_if,
            synchronized=Synchronized(),
            engine=engine,
            get_engine=lambda: engine,
            tidy=ignore,
        )

    def load(self, name: str, _globals: Any, _locals: Any, names: Any, _level: int) -> object:
        if name.startswith("torch"):
            return self.group if names else self.torch
        if name == "helpers":
            return self.helpers
        if name in ("mpi4py", "tensorrt_llm._utils"):
            return self.mpi
        return self.logging if name == "tensorrt_llm.logger" else __import__(name)

    def run(self, code: CodeType, rank: int, setting: Setting) -> Record:
        self.record, self.group.rank = Record(rank), rank
        module: dict[str, Any] = {"__builtins__": self.builtins, "__name__": "py_executor"}
        try:
            exec(code, module)
            executor = module["PyExecutor"](self.group)
            executor.run(*setting)
            executor.shutdown(*setting)
        except (Exception, SystemExit) as error:
            self.record.raised = type(error).__name__
        return self.record


def run_everywhere(source: str) -> Outcome:
    code, world = compile(source, "py_executor.py", "exec"), World()
    return {setting: [world.run(code, rank, setting) for rank in RANKS] for setting in SETTINGS}


def fault_of_rank(old: Record, new: Record, *, chosen: bool) -> str | None:
    if new.raised not in (None, old.raised):
        return f"raises {new.raised}"
    if new.collectives != old.collectives:
        return "makes other collective calls"
    if not chosen and (new.profiling or new.written):
        return "still profiles"
    if chosen and (new.profiling, new.written) != (old.profiling, old.written):
        return "does not profile as it did"
    return None


def fault(before: Outcome, after: Outcome, chosen: tuple[int, ...]) -> str | None:
    """The first way in which the guard changed more, or less, than who profiles."""
    for setting in SETTINGS:
        for old, new in zip(before[setting], after[setting]):
            if found := fault_of_rank(old, new, chosen=new.rank in chosen):
                return f"rank {new.rank} {found}, given {setting}"
        profiled = [any(one.profiling for one in run[setting]) for run in (before, after)]
        if profiled == [True, False]:
            return f"no rank is left to profile, given {setting}"
        paths = [path for record in after[setting] for path in set(record.written)]
        if len(paths) != len(set(paths)):
            return f"two ranks write one file, given {setting}"
    return None
