import textwrap

import pytest
from ranks import world
from support import SAMPLES, check_case, check_failure, patched, report, run, statuses, write

GUARD = ("--patch", "rank-guard")
ADDED = "« and self.dist.rank == 0»"


def method(body, owner="PyExecutor"):
    """A class with this method. Only PyExecutor shows elsewhere that it has `self.dist`."""
    body = body.replace("FLAG", "enable_torch_trace").replace("§", ADDED)
    source = f"class {owner}:\n    def _profiler(self):\n{textwrap.indent(body, ' ' * 8)}\n"
    if owner == "PyExecutor":
        source += "    def size(self): return self.dist.world_size\n"
    return source


@pytest.mark.parametrize(
    "body",
    [
        "FLAG = bool(a and b§)",
        "FLAG = bool(\n    a  # one\n    and b§,  # two\n)",
        "FLAG: bool = (bool((a§)))",
        "FLAG: bool\nFLAG = a is not None§",
        "FLAG = not a§; b = 1",
        "with a:\n    if b: FLAG = bool(c§)",
        "def inner():\n    FLAG = a \\\n      and b§",
        "FLAG = bool(«(»a or b«) and self.dist.rank == 0»)",
        "FLAG = «(»a if b else c«) and self.dist.rank == 0»",
        "FLAG = bool(«(»a := b«) and self.dist.rank == 0»)",
        "FLAG = bool(a and (b or c)§)",
        "FLAG = bool(a) and b§\nf(FLAG=1)\nself.FLAG = FLAG",
        # Guards that are there already.
        "FLAG = bool(a and self.dist.rank == 0)",
        "FLAG = 0 == self.global_rank and a",
        "FLAG = bool(a and bool((not self.dist.rank) and b))",
        "FLAG = bool(a) and self . dist.rank in [0]",
        # Collectives that every rank reaches.
        "FLAG = a§\nif FLAG:\n    p = open(a)\nself.dist.barrier()",
        "FLAG = a§\ndef f():\n    if not FLAG: return\nbarrier()",
        "FLAG = a§\nfor x in y:\n    if FLAG: break\nbarrier()",
        "FLAG = a§\nif FLAG:\n    print('barrier()')  # barrier()",
        "FLAG = a§\nbarrier() and FLAG",
        "FLAG = a§\nif FLAG: torch.gather(x)",
        "FLAG = a§\nwhile b:\n    barrier()\n    if FLAG: continue",
    ],
)
def test_guards(body):
    check_case(method(body), *GUARD)


@pytest.mark.parametrize(
    "body, words",
    [
        ("FLAG = a and self.dist.rank == 1", "other ranks"),
        ("FLAG = a or self.dist.rank == 0", "uses the rank"),
        ("FLAG = not (a and self.dist.rank == 0)", "uses the rank"),
        ("FLAG = a and self.global_rank < 2", "uses the rank"),
        ("mine = self.dist.rank\nFLAG = a and mine == 1", "uses the rank"),
        ("second = self.dist.rank == 1\nFLAG = a and second", "uses the rank"),
        ("if self.dist.rank == 0: pass\nelif b: pass\nelse: FLAG = a", "no rank through"),
        ("FLAG = a\nif FLAG: torch.distributed.gather(x)", "hang"),
        ("FLAG = a\nwhile b:\n    barrier()\n    if FLAG: break", "hang"),
        ("FLAG = a\nwhile b:\n    barrier()\n    for c in d:\n        if FLAG: return", "hang"),
        ("FLAG = b = a", "chained"),
        ("b = FLAG = a", "chained"),
        ("FLAG, b = a", "tuple"),
        ("FLAG = a\nFLAG = b", "more than once"),
        ("FLAG = a\nFLAG |= b", "more than once"),
        ("FLAG = a\ndef f():\n    nonlocal FLAG\n    FLAG = b", "more than once"),
        ("FLAG = a\nif FLAG:\n    self.dist.barrier()", "`barrier`"),
        ("FLAG = a\nif FLAG: pass\nelse: dist.all_reduce(x)", "`all_reduce`"),
        ("FLAG = a\nif b: pass\nelif FLAG:\n    with c: self.dist.tp_allgather(x)", "hang"),
        ("FLAG = a\ndef f():\n    if b and FLAG: broadcast(x)", "hang"),
        ("FLAG = a\nif not FLAG:\n    return\nbarrier()", "hang"),
        ("FLAG = a\nfor x in y:\n    if not FLAG: continue\n    barrier()", "hang"),
        ("FLAG = a\ndef f():\n    if p is not None: barrier()\nif FLAG: p = start()", "hang"),
        ("FLAG = a\np = start() if FLAG else None\nwhile p: barrier()", "hang"),
        ("FLAG = a\nFLAG and barrier()", "hang"),
        ("FLAG = a\nx = barrier() if FLAG else None", "hang"),
        ("if active_FLAG:\n    p = torch.profiler.profile()\nelse:\n    pass", "else"),
        ("if active_FLAG:\n    p = torch.profiler.profile()\n    barrier()", "hang"),
        ("if active_FLAG:\n    p = torch.profiler.profile()\nif active_FLAG: p.stop()", "None"),
    ],
)
def test_refuses(body, words):
    check_failure(method(body), "refused", words, *GUARD)


@pytest.mark.parametrize(
    "other, rank",
    [
        ("self.dist.barrier()", "self.dist.rank"),
        ("log(self.global_rank, self.dist.rank)", "self.dist.rank"),
        ("log(self.global_rank, self.distance, other.self.dist)", "self.global_rank"),
    ],
)
def test_takes_the_first_rank_that_the_class_uses(other, rank):
    check_case(method(f"FLAG = a« and {rank} == 0»", "A") + f"    def f(self): {other}\n", *GUARD)


@pytest.mark.parametrize(
    "source",
    [
        method("FLAG = a  # self.dist.rank", "Other"),
        method("FLAG = a", "Other") + "    def f(self, executor): executor.dist.rank\n",
        method("FLAG = a\nexecutor = b\nexecutor.dist.rank", "Other"),
        method("FLAG = a").replace("(self)", "()"),
        method("FLAG = a\nself.dist = b").replace("_profiler", "__init__"),
    ],
)
def test_no_rank_in_scope(source):
    check_failure(source, "refused", "--set rank=EXPR", *GUARD)


def test_a_given_rank():
    check_case(
        "def f(a, b):\n    enable_torch_trace = a« and (a or b) in (0, 3)»\n",
        *GUARD,
        "--set",
        "rank=a or b",
        "--ranks",
        "3,0",
    )
    check_failure(
        method("FLAG = a"),
        "refused",
        "'dist' has no value",
        *GUARD,
        "--set",
        "rank=dist.get_rank()",
    )


def test_the_error_reads_as_designed():
    assert check_failure(method("FLAG = a", "A"), "refused", "", *GUARD).err.splitlines()[1:4] == [
        "in.py:3:9: error: rank-guard: no rank is in scope in A._profiler",
        "    3 |         enable_torch_trace = a",
        "      |         ^",
    ]


@pytest.mark.parametrize("ranks", ["0,1", "all"])
@pytest.mark.parametrize(
    "path",
    [
        "path",
        "path if self.dist.rank else path",
        "path\nif self.dist.rank: name = path + str(self.dist.rank)",
    ],
)
def test_several_ranks_on_one_path(ranks, path):
    source = method(f"FLAG = a\nlog(self.dist.rank)\nname = {path}\np.export_chrome_trace(name)")
    done = check_failure(source, "refused", "window", *GUARD, "--ranks", ranks)
    assert "--patch with-stack" in done.err


@pytest.mark.parametrize(
    "shape, line",
    [
        ("path_per_rank", 'START_STOP") and self.global_rank == 0)'),
        ("lazy_manager", "if active_enable_torch_trace and executor.dist.rank == 0:"),
        ("coroutine", "bool(wanted and ctx.svc.dist.rank == 0)"),
    ],
)
def test_shapes_with_a_file_for_each_rank(shape, line):
    source = SAMPLES / f"shapes/{shape}.py"
    done = run("--source", source, "--output", "-")
    assert line in done.out and "--ranks all" in done.err
    assert statuses(report("--source", source, "--dry-run", "--ranks=all")) == [
        "applied",
        "skipped",
    ]
    assert patched(done.stdout, "--ranks=all") == patched(source.read_bytes(), "--ranks=all")


@pytest.mark.parametrize(
    "shape, words",
    [
        ("cuda_only", "--patch window"),
        ("delegating", "pyexecutor/profiling.py"),
        ("visual_gen", "--patch with-stack"),
    ],
)
def test_shapes_with_nothing_to_guard(shape, words):
    check_failure((SAMPLES / f"shapes/{shape}.py").read_bytes(), "missing", words)


def test_only_a_receipt_makes_a_guard_ours():
    source = method("FLAG = a")
    assert patched(patched(source, *GUARD), *GUARD, "--ranks=2") == patched(
        source, *GUARD, "--ranks=2"
    )
    check_failure(
        patched(source, *GUARD, "--no-receipt"), "refused", "receipt", *GUARD, "--ranks=2"
    )


RUNNABLE = """\
import contextlib
import torch
import torch.distributed as dist
from torch.distributed import barrier as sync

def wait_for_all():
    dist.barrier()

def describe(path):
    print("tracing to", path)

class PyExecutor:
    def __init__(self, group):
        self.dist, self.state, self.on = group, {}, False

    def run(self, path, steps, requested):
BODY

    def shutdown(self, path, steps, requested):
        if self.on:
            dist.barrier()

    def _wait(self):
        self.dist.barrier()

    def _announce(self, path):
        describe(path)
"""
PARTS = {
    "ASSIGN": "FLAG = bool(path§)",
    "FLAG": "enable_torch_trace",
    "BUILD": "torch.profiler.profile()",
    "§": ADDED,
}


def runnable(body):
    """A case that `world` can run, and what the guard would do to it, if it does any harm."""
    for short, text in PARTS.items():
        body = body.replace(short, text)
    case = RUNNABLE.replace("BODY", textwrap.indent(body, " " * 8))
    before = world.run_everywhere(case.replace(ADDED, ""))
    assert not any(record.raised for records in before.values() for record in records)
    after = world.run_everywhere(case.replace(ADDED, ADDED.strip("«»")))
    return case, world.fault(before, after, chosen=(0,))


def check_refused(body, harm, words):
    case, fault = runnable(body)
    assert harm in fault
    check_failure(case.replace(ADDED, ""), "refused", words, *GUARD)


HANGS = {
    "flag in a dict": "self.state['on'] = FLAG\nif self.state['on']:\n    dist.barrier()\n"
    "    profiler = BUILD",
    "list filled under the flag": "profilers = []\nif FLAG:\n    profilers.append(BUILD)\n"
    "for profiler in profilers:\n    dist.barrier()",
    "own closure": "def wait():\n    dist.barrier()\nif FLAG:\n    wait()\n    profiler = BUILD",
    "method of the class": "if FLAG:\n    self._wait()",
    "function of the module": "if FLAG:\n    wait_for_all()",
    "attribute read in another method": "self.on = FLAG",
    "imported under another name": "if FLAG:\n    sync()",
    "callback": "with contextlib.ExitStack() as stack:\n    if FLAG:\n"
    "        stack.callback(dist.barrier)",
    "flag given to a copy of a function": "def wait(on):\n    if on:\n        dist.barrier()\n"
    "hooks = {'a': wait}\nhooks['a'](FLAG)",
    "flag as a default": "def wait(on=FLAG):\n    if on:\n        dist.barrier()\nwait()",
}


@pytest.mark.parametrize("name", HANGS)
def test_refuses_a_hang(name):
    check_refused("ASSIGN\n" + HANGS[name], "other collective calls", "hang")


@pytest.mark.parametrize(
    "container, method",
    [
        ("[2, 1]", "pop"),
        ("[2, 1]", "clear"),
        ("[2, 1]", "sort"),
        ("[2, 1]", "reverse"),
        ("deque([2, 1])", "popleft"),
        ("deque([2, 1])", "appendleft, 0"),
        ("{2: 0, 1: 0}", "popitem"),
    ],
)
def test_refuses_a_hang_by_a_method_that_is_passed_on(container, method):
    body = (
        f"from collections import deque\nASSIGN\nitems = {container}\n"
        "with contextlib.ExitStack() as stack:\n"
        f"    if FLAG:\n        stack.callback(items.{method})\n"
        "if list(items) == [2, 1]:\n    dist.barrier()"
    )
    check_refused(body, "other collective calls", "hang")


@pytest.mark.parametrize(
    "container, item",
    [
        ("[wait_for_all]", "hooks.pop()"),
        ("[wait_for_all]", "hooks.copy()[0]"),
        ("deque([wait_for_all])", "hooks.popleft()"),
        ("{1: wait_for_all}", "hooks.popitem()[1]"),
        ("{wait_for_all: 1}", "list(hooks.keys())[0]"),
    ],
)
def test_refuses_a_hang_by_a_function_taken_from_a_container(container, item):
    body = (
        f"from collections import deque\nASSIGN\nhooks = {container}\nhook = {item}\n"
        "if FLAG:\n    hook()"
    )
    check_refused(body, "other collective calls", "hang")


def test_refuses_a_profiler_that_other_ranks_would_lack():
    body = "ASSIGN\nif FLAG:\n    profiler = BUILD\nif path:\n    profiler.start(); profiler.stop()"
    check_refused(body, "raises UnboundLocalError", "profiler")


def test_refuses_a_raise_on_other_ranks():
    body = "ASSIGN\nif path and not FLAG:\n    raise ValueError('bad configuration')\nBUILD"
    check_refused(body, "raises ValueError", "raise")


def test_refuses_a_guard_that_an_or_bypasses():
    body = (
        "ASSIGN\nif FLAG or requested:\n    with BUILD as profiler: pass\n"
        "    profiler.export_chrome_trace(path)"
    )
    check_refused(body, "still profiles", "other ranks")


@pytest.mark.parametrize(
    "start",
    [
        "if self.dist.rank != 1:\n    return\nASSIGN",
        "(mine, n) = self.dist.rank, 2\nFLAG = path and mine == 1§",
        "print(mine := self.dist.rank)\nFLAG = path and mine == 1§",
    ],
)
def test_refuses_to_leave_no_rank(start):
    check_refused(start + "\nif FLAG:\n    BUILD.start()", "no rank is left", "no rank")
    # Also where the profiler is out of sight.
    unseen = start.replace("ASSIGN", "FLAG = path").replace("§", "")
    check_failure(method(unseen), "refused", "no rank", *GUARD)


@pytest.mark.parametrize("binding", ["self.dist, self.x = d, 1", "self.x = self.dist = d"])
def test_refuses_a_rank_that_is_set_later(binding):
    source = method(f"FLAG = a\n{binding}").replace("_profiler(self", "__init__(self, a, d")
    check_failure(source, "refused", "--set rank=EXPR", *GUARD)


WITHOUT_DIST = """\
class PyExecutor:
    def __init__(self, r):
        self.tp = r
    def _profiler(self, path, n):
        enable_torch_trace = bool(path and n§)
        if enable_torch_trace:
            prof = torch.profiler.profile(record_shapes=True)
            prof.start()
        if enable_torch_trace:
            prof.stop()
            prof.export_chrome_trace(path)
            print("saved by", self.tp)
"""


def test_the_name_of_the_class_is_no_proof_of_a_rank():
    check_failure(WITHOUT_DIST.replace("§", ""), "refused", "--set rank=EXPR", *GUARD)


def test_a_recipe_can_vouch_for_a_class():
    write(
        "mine.yaml",
        """
        format: 1
        name: mine
        steps:
          - id: guard
            ensure-condition:
              assignment: enable_torch_trace
              rank:
                keep: 0
                candidates: [{name: self.dist.rank, or-class: PyExecutor}]
        """,
    )
    check_case(WITHOUT_DIST.replace("§", ADDED), "--patch", "mine.yaml")
    other = WITHOUT_DIST.replace("§", "").replace("PyExecutor", "Other")
    check_failure(other, "refused", "no rank is in scope", "--patch", "mine.yaml")


HARMLESS = {
    "a collective that all ranks reach": "if FLAG:\n    profiler = BUILD\n    profiler.start()\n"
    "self._wait()\nsync()\nif FLAG:\n    profiler.stop()\nwait_for_all()",
    "a harmless helper under the flag": "if FLAG:\n    self._announce(path)\n    BUILD.start()\n"
    "self._wait()",
    "a list of profilers that is only stopped": "profilers = []\nif FLAG:\n"
    "    profilers.append(BUILD)\nfor profiler in profilers:\n    profiler.stop()\ndist.barrier()",
    "a profiler given to a copy of a function": "def stop(it):\n    if it:\n        it.stop()\n"
    "    dist.barrier()\nhook = stop\nhook(BUILD if FLAG else None)",
}


@pytest.mark.parametrize("name", HARMLESS)
def test_is_not_timid(name):
    case, fault = runnable("ASSIGN\n" + HARMLESS[name])
    assert fault is None
    check_case(case, *GUARD)


def test_what_the_profiler_is_given_does_not_sway_where_it_came_from():
    source = """\
        import torch

        class Manager:
            @property
            def owner(self):
                if self.reference is None:
                    raise RuntimeError
                return self.reference

            def choose(self, names):
                known, chosen = {"cpu": 0, "gpu": 1}, []
                for name in names:
                    chosen.append(known[name])
                return chosen

            def step(self, active_enable_torch_trace):
                executor = self.owner
                activities = self.choose(executor.names)
                print(executor.dist.rank)
                if active_enable_torch_trace« and executor.dist.rank == 0»:
                    torch.profiler.profile(activities=activities).start()
    """
    check_case(textwrap.dedent(source), *GUARD)


def test_refuses_a_raise_that_keeps_one_rank_from_a_later_collective():
    source = method("FLAG = bool(a)\nif FLAG:\n    raise ValueError")
    check_failure(source + "    def close(self): self.dist.barrier()\n", "refused", "hang", *GUARD)


@pytest.mark.parametrize(
    "test",
    [
        "def is_last(value=self.dist.rank > 1):\n    return value\nbox = [is_last]\non = box[0]()",
        "def fill(items):\n    if self.dist.rank:\n        items.append(1)\non = []\nfill(on)",
    ],
)
def test_refuses_after_a_rank_test_that_went_through_a_function(test):
    source = method(f"{test}\nif not on:\n    return\nFLAG = bool(a)")
    check_failure(source, "refused", "already uses the rank", *GUARD)
