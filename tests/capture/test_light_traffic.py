"""Captures on a server that has work only now and then, and blocks or spins in between."""

import time

import pytest
from capturing import Background, until
from live_server import SERVER, serving, steps_in
from support import needs_torch, read_trace, report

pytestmark = [pytest.mark.recording, needs_torch]

REQUESTS = """
import asyncio, time, torch._inductor.config
def request(steps):
    for n in range(steps):
        step(1 if n else 4)
        time.sleep(0.005)
def turn(): pass
async def async_step(n): await asyncio.sleep(0.01)
async def spin_beside_a_step():
    task = asyncio.ensure_future(async_step(1))
    await asyncio.sleep(0)
    spin(3)
    await task
def spin(seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline: turn()
"""
STAGE = "--set=stage=None if n < 0 else 'decode' if n % 4 else 'prefill'"
ASYNC = ("--patch=live", "--set=function=async_step")


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    source = SERVER.replace("def serve():", REQUESTS + "def serve():")
    folder = tmp_path_factory.mktemp("server")
    with serving(folder, source=source, stage=STAGE, settings=ASYNC) as server:
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.do("calls = 0; request(1)")
    yield shared_server
    shared_server.do("assert not torch.autograd._profiler_enabled() and not sys.getprofile()")


def waiting(server, *options):
    earlier = server.answer().get("id")
    running = Background(*options, control=server.control)
    until(lambda: (it := server.answer()).get("id") != earlier and it["state"] == "waiting")
    return running


def test_a_lone_request_is_recorded_and_not_used_up_by_the_timing(server):
    server.do("request(30)")
    time.sleep(0.5)
    earlier = server.answer().get("id")
    with Background(control=server.control) as running:
        until(lambda: server.answer().get("id") != earlier)
        server.do("request(30)")
        assert running.result()["traces"][0]["steps"] == 5


def test_prompts_of_single_requests_make_one_trace_though_the_server_then_blocks(server):
    with waiting(server, "--stage=prefill", "--seconds=4") as running:
        server.do("for _ in range(3): request(3); step(-1); time.sleep(0.3)")
        print("os.read(0, 1)", file=server.process.stdin, flush=True)
        (trace,) = running.result()["traces"]
    server.do("")  # The newline wakes it.
    assert trace["steps"] == 3 and "as the limit of 4 seconds" in trace["notes"][0]
    assert [name.split()[2] for name in steps_in(trace)] == ["prefill", "decode", "decode"] * 3
    (found,) = report("trace", "report", trace["path"], "--stage=prefill")["traces"]
    assert [step["wall_ns"] < 0.3e9 for step in found["steps"]].count(True) >= 3


@pytest.mark.parametrize("spinning", ["request(1); spin(3)", "asyncio.run(spin_beside_a_step())"])
def test_spinning_between_steps_does_not_fill_the_recording(server, spinning):
    with waiting(server, "--steps=2") as running:
        server.do(f"{spinning}; request(2)")
        (trace,) = running.result()["traces"]
    assert trace["steps"] == 2 and len(read_trace(trace["path"])) < 150_000
