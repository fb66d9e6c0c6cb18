"""Which calls a live capture takes as its steps, on a fake clock and a fake profiler."""

import itertools
import json
from pathlib import Path

import pytest
from patch_executor_runtime import clock, recording, result
from patch_executor_runtime.answer import TRANSITIONS, State
from patch_executor_runtime.backends import Profiler
from patch_executor_runtime.capture import Capture
from patch_executor_runtime.other_profilers import OtherProfilers
from patch_executor_runtime.process import Reporter
from patch_executor_runtime.request import HELPER_VERSION, parse_request
from patch_executor_runtime.section import Section
from patch_executor_runtime.steps import Step, StepFunction, StepLog
from patch_executor_runtime.threads import CallingThreads

CUT_SHORT, ENDED = "last step cut short", "last step ended"


class Clock:
    """Time passes only when a test says so, or while the helper waits."""

    time = 1000.0

    def wait(self, _, until, seconds):
        self.time += 0 if until() else max(0, seconds)
        return bool(until())


class ListProfiler(Profiler):
    can_restart, events = True, []

    def start(self):
        self.events.clear()

    def stop(self):
        pass

    def export(self, path):
        Path(path).write_text(json.dumps({"traceEvents": self.events, "traceName": path}))


@pytest.fixture(autouse=True)
def fake_clock(monkeypatch):
    fake = Clock()
    monkeypatch.setattr(clock, "now", lambda: fake.time)
    monkeypatch.setattr(clock, "wait", fake.wait)
    monkeypatch.setattr(recording, "make_profiler", lambda *_: ListProfiler(None))
    monkeypatch.setattr(recording, "TURNS", {})
    monkeypatch.setattr(Capture, "keep_memory", lambda _: None)
    mark = ListProfiler.events.append
    monkeypatch.setattr(result, "open_trace_range", lambda _, __, name: mark({"name": name}))
    return fake


class Server:
    def __init__(self, folder, start=0, has_stage=True, is_steady=False, **fields):
        fields = dict(helper=HELPER_VERSION, id="a", beat=0, steps=2, seconds=99) | fields
        self.request, reporter = parse_request(json.dumps(fields).encode()), Reporter("live", "f")
        stage = (lambda _call, stage: stage) if has_stage else None
        self.function, self.folder = StepFunction(reporter, "torch", stage), folder
        self.capture = Capture(
            self.request, str(folder), reporter, lambda: None, CallingThreads(), Section()
        )
        self.calls = 0
        self.poll(start, is_steady)

    def poll(self, start, is_steady=True):
        self.capture.time_steps(is_steady, lambda: self.calls, 0)
        self.capture.follow(self.request, start)

    def call(self, *stages):
        for stage in stages:
            self.calls += 1
            if leave := self.capture.enter(self.function, self.calls - 1, (stage,), {}):
                leave()
        return self.capture.answer.fields

    def trace(self):
        return json.loads((self.folder / "trace.json").read_text())

    def ranges(self):
        return [event["name"] for event in self.trace()["traceEvents"]]


def test_every_state_is_reached_and_leads_to_an_end():
    reached = {State.TIMING, *itertools.chain(*TRANSITIONS.values())}
    assert reached == set(State) == set(TRANSITIONS)
    assert {state for state in State if not TRANSITIONS[state]} == {State.DONE, State.FAILED}


def test_the_last_step_ends_when_the_next_call_starts(tmp_path):
    server = Server(tmp_path, start=1, has_stage=False)
    assert server.call(0, 0, 0)["state"] == "recording"
    assert server.call(0)["state"] == "done" and server.ranges() == ["step 1", "step 2", ENDED]


def test_only_the_chosen_stage_counts(tmp_path):
    server = Server(tmp_path, stage="prefill")
    status = server.call("decode", None, "prefill", "decode", "prefill", None)
    assert server.ranges() == ["step 2 prefill", "step 3 decode", "step 4 prefill", ENDED]
    assert (status["first"], status["last"], status["recorded"]) == (2, 4, 2)


def test_a_call_without_work_pauses_the_recording(tmp_path):
    server = Server(tmp_path)
    assert server.call("decode", None, None)["state"] == "paused"
    assert server.call("mixed", None)["state"] == "done"
    assert server.ranges() == ["step 0 decode", ENDED, "step 3 mixed", ENDED]


def test_it_ends_one_that_cannot_start_again(tmp_path, monkeypatch):
    monkeypatch.setattr(ListProfiler, "can_restart", False)
    status = Server(tmp_path).call("decode", None)
    assert status["notes"] == ["only 1 of 2 steps were recorded, as the server ran out of work"]


def test_it_does_neither_where_such_calls_come_all_the_time(tmp_path, fake_clock):
    server = Server(tmp_path, start=None, is_steady=True)
    server.call(*["decode", None] * 5)
    fake_clock.time += 1
    server.poll(start=10)
    server.call("decode", None, "decode", None)
    assert server.ranges() == ["step 10 decode", "step 12 decode", ENDED]


def test_so_does_a_run_of_other_steps(tmp_path):
    server = Server(tmp_path, stage="prefill")
    server.call("prefill", *["decode"] * 50, "prefill", "decode")
    decodes = [f"step {number} decode" for number in (1, 2, 3)]
    assert server.ranges() == ["step 0 prefill", *decodes, ENDED, "step 51 prefill", ENDED]


def test_so_does_silence(tmp_path, fake_clock):
    server = Server(tmp_path)
    server.call("decode")
    for seconds, state in (1.5, State.RECORDING), (1, State.PAUSED):
        fake_clock.time += seconds
        server.capture.keep_time()
        assert server.capture.state is state


@pytest.mark.parametrize("stages, mark", [(["decode"], CUT_SHORT), (["decode", None], ENDED)])
def test_the_time_limit_ends_it_without_a_call(tmp_path, fake_clock, stages, mark):
    server = Server(tmp_path, seconds=1)
    server.call(*stages)
    fake_clock.time += 1.1
    server.capture.keep_time()
    assert server.ranges() == ["step 0 decode", mark]
    assert "only 1 of 2 steps were recorded, as the limit" in server.call()["notes"][0]


@pytest.mark.parametrize("stages", [["decode"], ["decode", None], ["decode", None, "decode"]])
def test_a_withdrawn_capture_writes_nothing_and_frees_the_profiler(tmp_path, stages):
    server = Server(tmp_path / "a")
    server.call(*stages), server.capture.withdraw()
    assert server.call("decode")["state"] == "failed" and not server.folder.exists()
    assert Server(tmp_path / "b").call("decode", "decode", None)["state"] == "done"


def test_what_is_written_is_delivered_if_the_profiler_cannot_start_again(tmp_path, monkeypatch):
    server = Server(tmp_path)
    server.call("decode", None)
    monkeypatch.setattr(ListProfiler, "start", lambda _: 1 / 0)
    monkeypatch.setattr(ListProfiler, "turn_off", lambda _: None)
    assert "as the profiler could not be started" in server.call("decode")["notes"][0]
    assert server.ranges() == ["step 0 decode", ENDED]


def test_or_if_the_process_exits(tmp_path):
    server = Server(tmp_path)
    server.call("decode", None), server.capture.at_exit()
    assert server.call()["state"] == "done" and server.ranges() == ["step 0 decode", ENDED]


def test_none_starts_while_the_programs_profiler_is_being_prepared(tmp_path, monkeypatch):
    others, server = OtherProfilers(), Server(tmp_path / "a")
    monkeypatch.setattr(recording, "other_profilers", lambda: others)
    others.real_prepare = lambda: (server.call("decode"), 1 / 0)
    pytest.raises(ZeroDivisionError, others.prepare)
    assert server.call().get("cause") == "busy"
    assert Server(tmp_path / "b").call("decode", "decode", None)["state"] == "done"


def test_a_schedulers_call_around_the_first_of_a_worker_is_neither_held_nor_a_step(tmp_path):
    server = Server(tmp_path, start=None, roles=["worker"])
    server.function = server.function._replace(role="scheduler")
    assert server.call("decode")["state"] == "ready"


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"start": None}, "late"),
        ({"stage": "decode", "has_stage": False}, "no-stage"),
        ({"stage": "decode"}, "no-stage"),
        ({"finish": True}, "no-step"),
    ],
)
def test_causes_of_failure(tmp_path, settings, cause):
    assert Server(tmp_path, **settings).call("no such stage")["cause"] == cause


def test_under_overlap_scheduling_a_step_is_timed_only_after_one_of_its_stage(fake_clock):
    log, on_device, before = StepLog(), {"prefill": 0.06, "decode": 0.008}, "decode"
    for stage in ["prefill", "decode", "decode"] * 9:
        log.add(Step(0, "worker", stage, {}))
        fake_clock.time += on_device[before]
        before = stage
    assert log.annotations()["unrecorded_wall_ns"] == {"decode": 8_000_000}


def test_a_timed_step_has_its_batch(fake_clock):
    log = StepLog()
    for requests in range(3):
        log.add(Step(0, "worker", "decode", {"requests": requests}))
        fake_clock.time += 1
    expected = {"stage": "decode", "wall_ns": 10**9, "requests": 1}
    assert log.annotations()["unrecorded_steps"] == [expected]


def test_the_wait_after_a_call_without_work_is_no_steps_time(fake_clock):
    log = StepLog()
    for stage, seconds in [("decode", 0.01), ("decode", 0.01), (None, 1)] * 3:
        log.add(Step(0, "worker", stage, {}))
        fake_clock.time += seconds
    assert log.annotations() == {
        "unrecorded_wall_ns": {"decode": 10_000_000},
        "unrecorded_steps": [{"stage": "decode", "wall_ns": 10_000_000}] * 3,
    }


def test_a_long_timing_outlasts_a_pause_and_keeps_steps_from_all_of_its_time(fake_clock):
    log = StepLog()
    for number in range(9000):
        log.add(Step(0, "worker", "decode", {}))
        fake_clock.time += 1e-4 if number < 4500 else 2e-4
    fake_clock.time += 0.1
    assert log.has_enough(None, 1.4) and not log.has_enough(None, 1.5)
    times = [step["wall_ns"] for step in log.annotations()["unrecorded_steps"]]
    assert times == [100_000] * 900 + [200_000] * 900


def test_the_timing_ends_when_another_rank_holds_this_one_up(fake_clock):
    log = StepLog()
    for _ in range(20):
        log.add(Step(0, "worker", "decode", {}))
        fake_clock.time += 0.01
        assert not log.has_enough(None)
    fake_clock.time += 0.05
    assert log.has_enough(None)
