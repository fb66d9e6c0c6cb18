"""During and after a capture, the server does what it would have done."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from capturing import Background, capture, until
from live_server import SERVER, serving, steps_in
from support import PROGRAM, ROOT, needs_torch, patched, read_trace, report

pytestmark = [pytest.mark.recording, needs_torch]

# The step runs whatever a test has put in `work`.
WITH_WORK = SERVER.replace("def step(n):", "def work(): pass\ndef step(n):\n    work()")
NOTHING_RUNS = (
    "assert not (torch.autograd._profiler_enabled() or sys.getprofile() "
    "or torch.autograd.profiler._is_profiler_enabled)"
)
# As on a GPU: PyTorch synchronises before it disables the profiler, which CUDA forbids while any
# thread captures a graph. Kineto reads TEARDOWN_CUPTI as the profiler is disabled.
DEVICE = """
import contextlib, threading, time
capturing, broken, teardowns = set(), [], []
def synchronize():
    if capturing:
        broken.append(True)
        raise RuntimeError("CUDA error: operation not permitted when stream is capturing")
def exit_after_synchronising(self, *details, real=torch.autograd.profiler.profile.__exit__):
    synchronize()
    teardowns.append(os.environ.get("TEARDOWN_CUPTI"))
    return real(self, *details)
def capture_graph(seconds):
    capturing.add(threading.get_ident())
    for _ in range(int(seconds * 100)): time.sleep(0.01)
    capturing.remove(threading.get_ident())
torch.autograd.profiler.profile.__exit__ = exit_after_synchronising
torch.version.cuda = "12.8"
torch.cuda.synchronize, torch.cuda.is_initialized = synchronize, lambda: True
torch.cuda.is_current_stream_capturing = lambda: threading.get_ident() in capturing
torch.cuda.current_device, torch.cuda.device = lambda: 0, contextlib.nullcontext
"""


def shared(tmp_path_factory, setup):
    with serving(tmp_path_factory.mktemp("server"), source=WITH_WORK) as server:
        server.do(f"exec({setup!r})")
        until(lambda: server.status().get("steps"))
        yield server


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    yield from shared(tmp_path_factory, "import signal, threading, time")


@pytest.fixture(scope="module")
def shared_device(tmp_path_factory):
    yield from shared(tmp_path_factory, DEVICE)


def unharmed(server):
    yield server
    server.do(f"work = lambda: None; {NOTHING_RUNS}")
    server.check_serving()


@pytest.fixture
def server(shared_server):
    yield from unharmed(shared_server)


@pytest.fixture
def device(shared_device):
    shared_device.do("teardowns.clear(); torch.version.cuda = '12.8'")
    yield from unharmed(shared_device)
    shared_device.do("assert not broken and 'TEARDOWN_CUPTI' not in os.environ")


def once_recorded(server, code):
    """The first recorded step runs this."""
    server.do(f"jobs = [lambda: exec({code!r}, globals())]")
    server.do("work = lambda: jobs and torch.autograd._profiler_enabled() and jobs.pop()()")


def test_generated_servers():
    seeds = os.environ.get("SERVER_SEEDS", "0 12").split()
    script = ROOT / "tests/capture/tools/servercheck.py"
    subprocess.run([sys.executable, script, *seeds, "--program", PROGRAM], check=True)


def test_shapes_beside_threads_that_are_inside_operators(tmp_path):
    with serving(tmp_path) as server:
        side = "def side():\n while True: torch.cat([y, y]).add(1).sum()"
        server.do(f"import threading; y = torch.ones(4, 4); exec({side!r})")
        server.do("for _ in range(2): threading.Thread(target=side, daemon=True).start()")
        server.do("sys.setswitchinterval(1e-4)")
        for number in range(int(os.environ.get("BUSY_CAPTURES", 12))):
            flags = ["--no-stacks"] if number % 4 else []
            (trace,) = server.capture("--shapes", "--steps=1", *flags)["traces"]
            assert trace["steps"] == 1 and not trace["notes"]
            os.unlink(trace["path"])
        server.do(NOTHING_RUNS)


def test_the_framework_sees_the_profiler_and_keeps_its_own_ranges(server):
    mark = "torch.autograd._profiler_enabled() and torch.profiler.record_function('draft')"
    server.do(f"exec('def work():\\n if it := ' + {mark!r} + ':\\n  with it: pass')")
    (trace,) = server.capture()["traces"]
    assert [event.get("name") for event in read_trace(trace["path"])].count("draft") == 5


def test_a_stop_that_raises_leaves_the_profiler_off_and_gives_the_true_cause(server):
    server.do("profile = torch.autograd.profiler.profile; real = profile.__exit__")
    server.do("profile.__exit__ = lambda *_: exec('raise RuntimeError(\"CUDA error: 900\")')")
    error = server.capture(code=1)["error"]
    server.do("profile.__exit__ = real")
    assert "could not be stopped" in error["message"] and "CUDA error: 900" in error["message"]
    assert "room" not in error["help"]


def test_what_the_servers_signal_handler_raises_in_our_code_reaches_the_server(tmp_path):
    with serving(tmp_path) as server:
        handler = "def on_alarm(*unused):\n del unused\n raise TimeoutError('shut down')"
        server.do(f"import signal; exec({handler!r}); signal.signal(signal.SIGALRM, on_alarm)")
        ring = "lambda *_: signal.raise_signal(signal.SIGALRM)"
        server.do(f"torch.profiler.profile.export_chrome_trace = {ring}")
        server.capture(code=1)
        assert server.process.wait(60) == 1
        assert server.log.read_text().rstrip().endswith("TimeoutError: shut down")


def test_the_servers_own_profiler_may_start_in_a_capture(server):
    once_recorded(server, "with torch.profiler.profile() as own: torch.ones(1)")
    (trace,) = server.capture()["traces"]
    assert "started a profiler of its own" in trace["notes"][0]
    server.do("assert 'aten::ones' in [event.name for event in own.events()]")


def test_so_may_one_that_only_emits_ranges(server):
    emit = "with torch.autograd.profiler.emit_itt(): pass"
    handle = "except RuntimeError as it: fault = str(it)"
    once_recorded(server, f"fault = ''\ntry:\n {emit}\n{handle}")
    assert "started a profiler of its own" in server.capture()["traces"][0]["notes"][0]
    server.do("assert not fault or 'compiled without ITT' in fault")


def test_so_may_one_inside_a_step_on_a_device(device):
    once_recorded(device, "with torch.profiler.profile(): torch.ones(1)")
    assert "started a profiler of its own" in device.capture()["traces"][0]["notes"][0]


def test_one_that_another_thread_starts_while_the_steps_thread_is_blocked_takes_over(server):
    own = "def own():\n with torch.profiler.profile() as it: work()\n seen.append(it)"
    server.do(f"seen = []; exec({own!r})")
    once_recorded(server, "threading.Timer(0.2, own).start(); time.sleep(4)")
    assert "another profiler took over" in server.capture(code=1)["error"]["message"]
    server.do("assert seen")


@pytest.mark.parametrize("freeze", ["pass", "gc.freeze()"])
def test_a_profiler_of_the_servers_that_is_warming_up_is_left_alone(server, freeze):
    server.do("plan = torch.profiler.schedule(wait=0, warmup=1, active=1, repeat=1)")
    server.do("own = torch.profiler.profile(schedule=plan); own.start()")
    server.do(f"import gc; {freeze}")
    assert "another profiler is running" in server.capture(code=1)["error"]["message"]
    server.do("own.step(); torch.ones(1); own.stop(); assert own.events(); gc.unfreeze()")


def test_so_is_one_that_began_to_warm_up_before_the_function_was_wrapped(tmp_path):
    plan = "torch.profiler.schedule(wait=0, warmup=1, active=1, repeat=1)"
    early = f"own = torch.profiler.profile(schedule={plan}); own.start()\ndef step(n):"
    with serving(tmp_path, source=SERVER.replace("def step(n):", early)) as server:
        server.capture()
        server.do("own.step(); torch.ones(1); own.stop(); assert own.events()")
        server.check_serving()


def test_a_range_ends_with_the_capture_in_which_it_began(server):
    begin = "[torch.profiler.record_function('request').__enter__() for _ in range(200)]"
    server.do("ranges = []")
    for _ in range(3):
        once_recorded(server, f"for it in ranges: it.__exit__(None, None, None)\nranges = {begin}")
        (trace,) = server.capture()["traces"]
        assert [event.get("name") for event in read_trace(trace["path"])].count("request") == 200
    server.do("assert 'patch' not in torch.profiler.record_function.__enter__.__module__")


def test_so_does_one_of_the_nvtx_recipe(tmp_path):
    source = f"import asyncio\nasync def request(): await asyncio.sleep(0){WITH_WORK}"
    source = patched(source, "--patch=nvtx", "--set=function=request")
    begin = "requests = [request() for _ in range(200)]\nfor it in requests: it.send(None)"
    with serving(tmp_path, source=source) as server:
        server.do("requests = []")
        for _ in range(3):
            once_recorded(server, f"for it in requests: it.close()\n{begin}")
            server.capture()
        server.check_serving()


def test_the_servers_dispatch_mode_sees_no_operator_of_ours(server):
    mode = """class Seen(torch.utils._python_dispatch.TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        seen.add(str(operator))
        return operator(*arguments, **keywords or {})"""
    server.do(f"seen = set(); exec({mode!r}); mode = Seen(); mode.__enter__()")
    server.capture()
    server.do("mode.__exit__(None, None, None); assert seen and 'profiler' not in str(seen), seen")


def test_a_limit_waits_for_a_backward_pass(server):
    pause = "lambda _: [time.sleep(0.01) for _ in range(300)] and None"
    server.do(f"leaf = torch.ones(1, requires_grad=True); leaf.register_hook({pause})")
    once_recorded(server, "(leaf * 2).backward()")
    assert server.capture("--seconds=0.2")["traces"][0]["steps"] == 1


def test_a_child_that_is_forked_on_a_device_has_no_profiler(device):
    child = "os._exit(torch.autograd._profiler_enabled() or bool(sys.getprofile()))"
    once_recorded(device, f"if not os.fork(): {child}\nstatus = os.wait()[1]")
    assert "as the process forked" in device.capture()["traces"][0]["notes"][0]
    device.do("assert status == 0")


def test_the_servers_profile_function_stays(server):
    server.do("mine = lambda *_: None; sys.setprofile(mine)")
    (trace,) = server.capture(code=1)["traces"]
    server.do("assert sys.getprofile() is mine; sys.setprofile(None)")
    assert "no Python frames: the program has a profile function" in trace["notes"][0]


@pytest.mark.parametrize("setting", ["sys.setprofile(mine)", "cProfile.Profile().enable()"])
def test_so_does_that_of_another_thread(server, setting):
    if "cProfile" in setting and sys.version_info >= (3, 12):
        setting = "threading.setprofile(mine); sys.setprofile(mine)"  # It has none there.
    other = f"""def other():
    {setting}; before = sys.getprofile(); is_set.set()
    may_end.wait(); kept.append(sys.getprofile() is before)"""
    server.do("import cProfile; mine, kept = lambda *_: None, []")
    server.do(f"is_set, may_end = threading.Event(), threading.Event(); exec({other!r})")
    server.do("thread = threading.Thread(target=other); thread.start(); is_set.wait()")
    (trace,) = server.capture(code=1)["traces"]
    server.capture("--no-stacks", "--seconds=0.1", "--steps=1000")
    server.do("may_end.set(); thread.join(); threading.setprofile(None); assert kept == [True]")
    assert "no Python frames: the program has a profile function" in trace["notes"][0]


def test_a_child_that_is_forked_while_recording_can_be_captured(tmp_path):
    with serving(tmp_path, source=WITH_WORK) as server:
        child = f"{NOTHING_RUNS}; os.environ['RANK'] = '1'; os.dup2(os.pipe()[0], 0)"
        once_recorded(server, f"if not (child := os.fork()): {child}")
        assert server.capture()["traces"][0]["steps"] == 5
        try:
            until(lambda: len(server.capture("--list")["processes"]) == 2)
            (trace,) = server.capture("--ranks=1")["traces"]
        finally:
            server.do("os.kill(child, 9)")
        kinds = {event.get("cat") for event in read_trace(trace["path"])}
        assert len(steps_in(trace)) == 5 and "python_function" in kinds


def megabytes(server, key):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(rf"{key}:\s*(\d+) kB", status)[1]) >> 10


def test_a_long_capture_ends_at_its_bound_on_memory_and_gives_the_memory_back(tmp_path):
    with serving(tmp_path, source=WITH_WORK) as server:
        server.do("work = lambda: [torch.ones(8, 8).sum() for _ in range(50)]")
        server.capture()
        before = megabytes(server, "VmRSS")
        (trace,) = server.capture("--steps=1000000", "--seconds=600", "--max-memory=300")["traces"]
        assert "300 MB (--max-memory)" in trace["notes"][0]
        assert megabytes(server, "VmHWM") - before < 300
        assert megabytes(server, "VmRSS") - before < 20


def test_the_bound_holds_from_the_first_step_and_where_freed_memory_is_used_again(tmp_path):
    with serving(tmp_path, source=WITH_WORK) as server:
        server.capture()
        server.do("blocks = [bytearray(100_000) for _ in range(660)][::11]; one = lambda v: v + 1")
        server.do("exec('def work():\\n for i in range(400_000): one(i)')")
        before = megabytes(server, "VmRSS")
        (trace,) = server.capture("--max-memory=200")["traces"]
        assert "200 MB (--max-memory)" in trace["notes"][0]
        assert megabytes(server, "VmHWM") - before < 300


@pytest.mark.parametrize(
    "growth",
    [
        "torch.ones(5 << 20) if torch.autograd._profiler_enabled() else None",
        "[bytes(1000) for _ in range(300)]",
        "{n: str(n) for n in range(3000)}",
    ],
    ids=["tensors", "small blocks", "objects"],
)
def test_the_servers_own_growth_does_not_count(server, growth):
    server.do(f"cache = []; work = lambda: cache.append({growth})")
    time.sleep(0.6)  # So that its steps are steady, and are timed.
    (trace,) = server.capture("--steps=20", "--max-memory=400")["traces"]
    server.do("work = lambda: None; del cache")
    assert trace["steps"] == 20 and not trace["notes"]


@pytest.mark.parametrize("steps", [1, 2])
def test_a_last_step_is_whole_or_marked_when_calls_are_over_a_second_apart(server, steps):
    server.do("calls = 0")
    with Background(f"--steps={steps}", control=server.control) as running:
        until(lambda: server.answer().get("state") == "waiting")
        server.do("for _ in range(3): step(0); [time.sleep(0.01) for _ in range(130)]")
        (trace,) = running.result()["traces"]
    is_marked = "last step cut short" in [event.get("name") for event in read_trace(trace["path"])]
    assert is_marked == (steps == 1)
    if not is_marked:
        found = report("trace", "report", trace["path"])["traces"][0]["steps"]
        assert [step["wall_ns"] > 1.3e9 for step in found] == [True, True]


def test_no_rank_begins_its_first_step_before_the_others_profilers_run(tmp_path):
    os.mkdir("0"), os.mkdir("1"), os.mkdir("control", 0o700)
    os.symlink("../control", "0/control"), os.symlink("../control", "1/control")
    with serving(tmp_path / "0") as quick, serving(tmp_path / "1") as slow:
        for rank, server in enumerate([quick, slow]):
            server.do(f"os.environ['RANK'] = '{rank}'; import time, torch._inductor.config")
            server.do("calls = 0")
        slow.do("real = torch.profiler.profile.start; start = lambda it: (time.sleep(1), real(it))")
        slow.do("torch.profiler.profile.start = start")
        for server in (quick, slow):
            until(lambda: server.status().get("idle"))
            server.do(f"for _ in range(5000 - {server.status()['steps']}): step(0)")
        with Background("--ranks=all", "--steps=1") as running:
            until(lambda: quick.answer().get("state") == slow.answer().get("state") == "waiting")
            slow.do("calls = ENDLESS"), until(lambda: slow.answer()["state"] == "starting")
            quick.do("step(0)")
            assert slow.answer()["state"] != "starting"
            assert len(running.result()["traces"]) == 2


def test_a_limit_waits_for_a_step_that_captures_a_graph(device):
    once_recorded(device, "capture_graph(4)")
    done = capture("--seconds=0.2", control=device.control)
    assert "to return, as it may be capturing a CUDA graph" in done.err
    assert "only 1 of 5 steps" in done.err


def test_a_limit_waits_for_a_graph_that_is_captured_between_steps(device):
    with device.recording("--seconds=0.5") as running:
        device.do("capture_graph(3)")
        assert running.result()["traces"]


def test_the_end_waits_for_a_graph_that_another_thread_captures_in_its_step(device):
    next_work = "graphs = [1]; work = lambda: graphs and capture_graph(graphs.pop())"
    other_thread = "threading.Thread(target=step, args=[0]).start(); time.sleep(0.1)"
    once_recorded(device, f"{next_work}; {other_thread}")
    assert device.capture("--steps=1")["traces"][0]["steps"] == 1


def test_detach_sets_the_variable_for_that_capture_alone(device):
    result = device.capture("--detach")
    assert not result["notes"] and "does not tell whether it has" in result["traces"][0]["notes"][0]
    (note,) = device.capture()["notes"]
    assert "--detach" in note
    device.do("assert teardowns == ['1', None], teardowns")


@pytest.mark.parametrize("value", ["0", "1"])
def test_the_users_own_teardown_variable_wins(device, value):
    device.do(f"os.environ['TEARDOWN_CUPTI'] = '{value}'")
    (trace,) = device.capture("--detach")["traces"]
    device.do(f"assert teardowns == [os.environ.pop('TEARDOWN_CUPTI')] == ['{value}']")
    assert any("--detach did nothing" in note for note in trace["notes"]) == (value == "0")


def test_detach_is_not_tried_where_cupti_would_attach_again(device):
    device.do("os.environ['DISABLE_CUPTI_LAZY_REINIT'] = ''")
    result = device.capture("--detach")
    device.do("del os.environ['DISABLE_CUPTI_LAZY_REINIT']; assert teardowns == [None]")
    assert "--detach did nothing" in result["traces"][0]["notes"][0]
    assert "CUPTI stays attached" in result["notes"][0]


@pytest.mark.parametrize("cuda", ["11.8", "12.4"])
def test_detach_is_refused_where_it_could_crash(device, cuda):
    device.do(f"torch.version.cuda = '{cuda}'")
    assert f"on CUDA {cuda}" in device.capture("--detach", code=1)["error"]["message"]
    device.do("assert not teardowns")
