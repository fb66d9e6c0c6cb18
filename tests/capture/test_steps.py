"""Which calls a live capture takes as its steps, on a profiler that only keeps a list."""

import contextlib
import contextvars
import json
import sys
import types
from pathlib import Path

import pytest
from capturing import until
from patch_executor_runtime import capture as capture_module
from patch_executor_runtime.annotations import describe_line
from patch_executor_runtime.capture import Capture, StepFunction
from patch_executor_runtime.exits import Section
from patch_executor_runtime.process import Reporter
from patch_executor_runtime.request import parse_request
from patch_executor_runtime.threads import CallingThreads
from patch_executor_runtime.timing import StepTimer


@pytest.fixture(autouse=True)
def backend(monkeypatch):
    events = []

    class Profile:
        def __init__(self, **_):
            pass

        def start(self):
            events.clear()

        def stop(self):
            self.events = list(events)

        def export_chrome_trace(self, path):
            Path(path).write_text(json.dumps(self.events))

    def record_function(name):
        events.append(name)
        return contextlib.nullcontext()

    module = types.SimpleNamespace(
        profile=Profile, supported_activities=set, record_function=record_function
    )
    monkeypatch.setitem(sys.modules, "torch_npu.profiler", module)
    monkeypatch.setitem(sys.modules, "torch.profiler", module)
    monkeypatch.setattr(capture_module, "LAST_STEP_SECONDS", 0)
    monkeypatch.setattr(capture_module, "LONGEST_HOLD_SECONDS", 0.01)


class Server:
    def __init__(self, folder, start=0, has_stage=True, **fields):
        fields = {"format": 1, "id": "a", "beat": 0, "steps": 2, "seconds": 99, **fields}
        self.request, reporter = parse_request(json.dumps(fields).encode()), Reporter("live", "f")
        stage = (lambda _call, stage: stage) if has_stage else None
        self.function, self.folder = StepFunction(reporter, "torch_npu", stage), folder
        self.capture = Capture(
            self.request, str(folder), reporter, lambda: None, CallingThreads(), Section()
        )
        self.capture.follow(self.request, start)
        self.number = -1

    def enter(self, stage):
        self.number += 1
        return self.capture.enter(self.function, self.number, (stage,), {}) or (lambda: None)

    def call(self, *stages):
        for stage in stages:
            self.enter(stage)()
        return self.capture.status()

    def ranges(self):
        return json.loads((self.folder / "trace.json").read_text())


def test_the_last_step_ends_when_the_next_call_starts(tmp_path):
    server = Server(tmp_path, start=1, has_stage=False)
    assert server.call(0, 0, 0)["state"] == "recording"
    assert server.call(0)["state"] == "done" and server.ranges() == ["step 1", "step 2"]


def test_only_the_chosen_stage_counts_and_calls_without_work_have_no_range(tmp_path):
    server = Server(tmp_path, stage="prefill")
    status = server.call("decode", None, "prefill", None, "decode", "prefill", None)
    assert server.ranges() == ["step 2 prefill", "step 4 decode", "step 5 prefill"]
    assert (status["first"], status["last"], status["recorded"]) == (2, 5, 2)


def test_a_call_inside_a_step_is_no_step(tmp_path):
    server = Server(tmp_path)
    leave = server.enter("decode")
    server.call("decode"), leave(), server.call("mixed", None)
    assert server.ranges() == ["step 0 decode", "step 2 mixed"]


def test_the_time_limit_ends_it_without_a_call(tmp_path):
    server = Server(tmp_path, seconds=1e-9)
    server.call("decode"), server.capture.end_if_no_call_does()
    assert server.ranges() == ["step 0 decode", "last step cut short"]
    assert any("only 1 of 2 steps" in note for note in server.capture.status()["notes"])


def test_a_withdrawn_capture_writes_nothing_and_frees_the_profiler(tmp_path):
    server = Server(tmp_path / "a")
    server.call("decode"), server.capture.withdraw()
    assert server.call("decode")["state"] == "failed" and not server.folder.exists()
    assert Server(tmp_path / "b").call("decode", "decode", None)["state"] == "done"


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"start": None}, "late"),
        ({"stage": "decode", "has_stage": False}, "no-stage"),
        ({"stage": "decode"}, "no-stage"),
        ({"needs": ["time travel"]}, "unsupported"),
        ({"finish": True}, "no-step"),
    ],
)
def test_causes_of_failure(tmp_path, settings, cause):
    assert Server(tmp_path, **settings).call("no such stage")["cause"] == cause


def timed_call(timer, number):
    return timer.enter(StepFunction(Reporter("live", "f"), "torch", None), number, (), {})


def test_a_step_that_an_earlier_one_scheduled_is_timed_and_a_nested_call_is_not():
    timer = StepTimer("a", None)
    leave = timed_call(timer, 0)
    assert timed_call(timer, 1) is None
    task = contextvars.copy_context()
    leave()
    task.run(timed_call, timer, 2)
    assert len(timer.starts) == 2


def test_the_timing_ends_when_another_rank_holds_this_one_up(monkeypatch):
    monkeypatch.setattr("patch_executor_runtime.timing.TIMING_SECONDS", 1000)
    timer = StepTimer("a", None)
    assert not timer.is_done()
    for number in range(3):
        timed_call(timer, number)()
    until(timer.is_done)


def test_a_file_that_changed_under_the_server_gives_no_source(tmp_path):
    assert describe_line(__file__, "f", 1)["source"].startswith('"""')
    (tmp_path / "new.py").write_text("x = 1\n")
    assert describe_line(str(tmp_path / "new.py"), "f", 1)["source"] is None
