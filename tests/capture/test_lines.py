"""`capture --lines`, and the steps that are timed before a recording, on real PyTorch."""

import gzip
import json
import sys
from collections import Counter
from pathlib import Path

import pytest
from capturing import capture, until
from live_server import SERVER, serving, steps_in
from support import needs_torch, read_trace, report, write

pytestmark = [pytest.mark.recording, needs_torch]

SOURCE = SERVER.replace(
    "def step(n):",
    '''
import threading, time

class Attention(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.q_proj, self.k_proj = torch.nn.Linear(64, 64), torch.nn.Linear(64, 64)

    def forward(self, x):
        q = self.q_proj(x)  # "Quoted", \\ and é.
        k = self.k_proj(x)
        return q + k

def hot_loop(turns):
    total = 0
    for number in range(turns):
        total += number
    return torch.zeros(1)

def raises():
    try:
        Attention.forward(None, None)
    except AttributeError:
        return torch.eye(2)

def numbers():
    yield torch.arange(2)
    yield torch.arange(3)

def work(): pass

model = torch.nn.Sequential(Attention(), Attention())

def step(n):
    model(torch.ones(8, 64))
    work()''',
)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server"), source=SOURCE) as server:
        until(lambda: server.status().get("steps"))
        yield server


@pytest.fixture
def server(shared):
    yield shared
    shared.do("work = lambda: None; sys.settrace(None)")


def line_of(text):
    return 1 + next(number for number, line in enumerate(SOURCE.split("\n")[1:]) if text in line)


def take(server, *options):
    (trace,) = server.capture("--lines", "--steps=2", *options)["traces"]
    with gzip.open(trace["path"]) as file:
        return trace, json.load(file)["patchExecutor"]


def sources_around(trace, annotations, operator):
    """For each call of the operator in the step with lines, the text of its innermost line."""
    events = sorted(read_trace(trace["path"]), key=lambda event: event.get("ts", 0))
    lines = [event for event in events if event["name"].startswith("line ")]
    found = []
    for event in events:
        around = [it for it in lines if it["ts"] <= event.get("ts", 0) <= it["ts"] + it["dur"]]
        if event["name"] == operator and around:
            found.append(annotations["lines"][int(around[-1]["name"].split()[1])]["source"])
    return found


def test_each_call_gets_its_own_line_and_its_text(server):
    trace, _ = take(server, "--stage=decode", "--shapes")  # Lengths vary under load.
    assert trace["steps"] == 2 and steps_in(trace)[-1].endswith("decode")
    (found,) = report("trace", "report", trace["path"], "--stage", "decode")["traces"]
    assert len(found["steps"]) == 2 and found["warnings"] == []
    rows = [row for row in found["calls"] if row["name"] == "aten::addmm"]
    assert sorted((row["line"], row["source"], row["count"]) for row in rows) == [
        (line_of("q = self"), 'q = self.q_proj(x)  # "Quoted", \\ and é.', 4),
        (line_of("k = self"), "k = self.k_proj(x)", 4),
    ]


def test_exceptions_and_generators_end_their_lines(server):
    server.do("work = lambda: [raises(), *numbers(), torch.rand(1)]")
    trace, annotations = take(server)
    assert set(sources_around(trace, annotations, "aten::eye")) == {"return torch.eye(2)"}
    assert set(sources_around(trace, annotations, "aten::arange")) == {
        "yield torch.arange(2)",
        "yield torch.arange(3)",
    }
    assert sources_around(trace, annotations, "aten::rand") == ["work()"]


def test_a_hot_loop_gets_few_ranges_and_lends_none_of_them_to_later_work(server):
    server.do("work = lambda: hot_loop(10**5)")
    trace, annotations = take(server)
    names = Counter(event["name"] for event in read_trace(trace["path"]))
    assert max(count for name, count in names.items() if name.startswith("line ")) == 1000
    assert sources_around(trace, annotations, "aten::zeros") == ["work()"]


def test_nothing_recompiles(server):
    server.do("graphs = []; backend = lambda graph, _: graphs.append(graph) or graph.forward")
    server.do("compiled = torch.compile(model, backend=backend)")
    server.do("work = lambda: compiled(torch.ones(8, 64)); work()")
    server.do("seen = lambda: (len(graphs), torch._dynamo.utils.counters['frames']['total'])")
    server.do("before = seen()")
    _, annotations = take(server)
    assert "work()" in [line["source"] for line in annotations["lines"] if line]
    server.do("assert seen() == before")


def test_a_debuggers_tracer_stays_in_place(server):
    server.do("tracer = lambda *_: None; sys.settrace(tracer)")
    trace, annotations = take(server)
    server.do("assert sys.gettrace() is tracer")
    has_lines = sys.version_info >= (3, 12)
    assert ("lines" in annotations) == has_lines
    assert any("a debugger" in note for note in trace["notes"]) != has_lines


def test_lines_need_stacks():
    assert "--lines needs the frames" in capture("--lines", "--no-stacks", code=2).err


def test_a_stage_that_repeats_is_timed_without_the_profiler(server):
    server.do("work = lambda: time.sleep(0.3 if torch.autograd._profiler_enabled() else 0.01)")
    # Steps are timed only once they have come steadily, and an earlier test may have held them up.
    first = server.status()["steps"]
    until(lambda: server.status()["steps"] > first + 75)
    (trace,) = server.capture("--steps=4")["traces"]
    prefill, decode = report("trace", "report", trace["path"])["traces"][0]["stages"]
    assert (prefill["stage"], decode["stage"]) == ("prefill", "decode")
    # The server also sleeps for 10 ms between its calls.
    assert 20e6 <= decode["unrecorded_wall_ns"] < 300e6 <= decode["median_wall_ns"]
    assert prefill["unrecorded_wall_ns"] is None  # Each follows a step of another stage.


ONE_SHOT_TOOL = """
monitoring, heard = sys.monitoring, []
def hear(code, *_):
    if code is hot_loop.__code__:
        heard.append(code)
    return monitoring.DISABLE
monitoring.use_tool_id(1, "one-shot")
monitoring.register_callback(1, event := monitoring.events.{event}, hear)
{enabling}
work = lambda: hot_loop(2)
work(), work()
before = len(heard)
"""


@pytest.mark.skipif(sys.version_info < (3, 12), reason="no sys.monitoring")
@pytest.mark.parametrize("event", ["LINE", "PY_START", "PY_RETURN"])
@pytest.mark.parametrize(
    "enabling", ["set_events(1, event)", "set_local_events(1, hot_loop.__code__, event)"]
)
def test_events_that_another_tool_has_disabled_stay_so(server, event, enabling):
    server.do(f"exec({ONE_SHOT_TOOL.format(event=event, enabling='monitoring.' + enabling)!r})")
    try:
        trace, annotations = take(server)
        server.do("work(); assert len(heard) == before > 0")
    finally:
        server.do(f"event = 0; monitoring.{enabling}; monitoring.free_tool_id(1)")
    assert ("lines" in annotations) == (event != "LINE")
    assert any("there are no lines" in note for note in trace["notes"]) == (event == "LINE")


@pytest.mark.parametrize(
    "other_release, shown",
    [
        ("def work():\n    return torch.ones(2).sin()\n", None),
        ("# A new line.\ndef work():\n    return torch.ones(2).cos()\n", None),
        ("def work(:\n", None),
        ("def work():\n    return torch.ones(2).cos()\nmore = 1\n", "return torch.ones(2).cos()"),
    ],
    ids=["changed", "moved", "broken", "same function"],
)
def test_a_line_has_the_text_of_the_running_code_or_none(server, other_release, shown):
    write("running/app.py", "def work():\n    return torch.ones(2).cos()\n")
    write("other/app.py", other_release)
    current = Path("current").absolute()
    current.symlink_to("running")
    server.do(f"path = '{current}/app.py'; exec(compile(open(path).read(), path, 'exec'))")
    current.unlink()
    current.symlink_to("other")
    assert sources_around(*take(server), "aten::cos") == [shown]


ASYNC_SERVER = """
import asyncio, sys, torch

def check(token):
    return torch.ones(1), token == "THE OTHER TASK'S KEY"

async def handler():
    while True:
        check("token")
        await asyncio.sleep(0.001)

async def part():
    return torch.eye(2)

async def step(n):
    key = "THE STEP'S KEY"
    x = torch.zeros(2)
    await asyncio.sleep(0.01)
    return x + await asyncio.create_task(part())

async def main():
    task = asyncio.create_task(handler())
    exec(input())
    print("ok", flush=True)
    while True:
        await step(1)

if __name__ == "__main__":
    asyncio.run(main())
"""


def test_only_the_lines_that_launched_the_steps_work_are_stored(tmp_path):
    with serving(tmp_path, source=ASYNC_SERVER) as server:
        until(lambda: server.status().get("steps"))
        trace, annotations = take(server)
    assert {line["source"] for line in annotations["lines"] if line} == {
        "x = torch.zeros(2)",
        "return x + await asyncio.create_task(part())",
        "return torch.eye(2)",
    }
    assert b"S KEY" not in gzip.decompress(Path(trace["path"]).read_bytes())
