"""The parts of a watch: on real threads, or with a fake clock where time matters."""

import collections
import gc
import hashlib
import itertools
import json
import os
import random
import signal
import sys
import threading
import time
import weakref
from pathlib import Path

import pytest
from patch_executor_runtime import clock, procfs, slices, watch
from patch_executor_runtime.garbage import CollectionLog
from patch_executor_runtime.process import Reporter
from patch_executor_runtime.request import HELPER_VERSION, parse_request
from patch_executor_runtime.sampler import BLOCKED, NATIVE, PYTHON, UNKNOWN, Sampler
from patch_executor_runtime.section import Section
from patch_executor_runtime.stacks import FrameNames, read_stacks
from patch_executor_runtime.steps import StepFunction
from patch_executor_runtime.switching import SwitchInterval, get_microseconds, set_microseconds
from patch_executor_runtime.timeline import Timeline


@pytest.fixture(autouse=True)
def tidy_up():
    own = get_microseconds()
    yield
    set_microseconds(own)
    procfs.close_files()


@pytest.fixture
def running():
    """Starts threads, each of which repeats a function until the test ends."""
    is_over, threads = threading.Event(), []

    def repeat(work):
        while not is_over.is_set():
            work(is_over)

    def start(work):
        threads.append(threading.Thread(target=repeat, args=[work]))
        threads[-1].start()
        return threads[-1]

    yield start
    is_over.set()
    for thread in threads:
        thread.join()


def samples_of(threads, count):
    sampler, interval = Sampler(), SwitchInterval()
    interval.shorten()
    for _ in range(count):
        sampler.sleep_until(clock.now() + 0.005)
        yield sampler.with_states({thread.native_id: thread.ident for thread in threads})
    interval.restore()


def count_up(_):
    for number in range(100_000):
        number += 1


def test_each_thread_gets_its_own_state(running):
    data = bytes(1 << 24)
    threads = {
        NATIVE: running(lambda _: hashlib.sha256(data)),
        PYTHON: running(count_up),
        BLOCKED: running(threading.Event.wait),
    }
    samples = list(samples_of(threads.values(), 40))
    for state, thread in threads.items():
        states = collections.Counter(each[thread.native_id].state for each in samples)
        assert states.most_common(1)[0][0] == state
        assert state == PYTHON or states[PYTHON] < len(samples) / 3


@pytest.mark.parametrize("operator", ["sum(numbers)", "-1 in numbers"])
def test_a_long_call_that_keeps_the_lock_is_not_blamed_on_the_next_function(running, operator):
    names = {"numbers": [0] * 4_000_000}
    exec(f"def quick(): pass\ndef slow(_):\n {operator}\n quick()", names)
    thread = running(names["slow"])
    samples = [each[thread.native_id] for each in samples_of([thread], 15)]
    places = collections.Counter((sample.stack[0].co_name, sample.state) for sample in samples)
    assert places.most_common(1)[0][0] == ("slow", PYTHON)


def test_a_long_call_is_not_blamed_on_later_code_though_sampling_is_slow(running, monkeypatch):
    def slow_cpu_ns(thread, cpu_ns=procfs.cpu_ns):
        for _ in range(20_000):  # Long enough for the thread to take the lock back.
            pass
        return cpu_ns(thread)

    def long_call():
        sum(range(1_000_000))

    def step(_):
        long_call()
        for _ in range(20_000):
            pass

    monkeypatch.setattr(procfs, "cpu_ns", slow_cpu_ns)
    thread = running(step)
    places = [each[thread.native_id].stack[0].co_name for each in samples_of([thread], 30)]
    assert places.count("long_call") > len(places) / 2


def test_no_frame_is_held_and_the_collector_is_never_seen_off(running):
    class Tensor:
        pass

    def use_one():
        tensor = Tensor()
        count_up(None) if next(calls) % 100 == 0 else time.sleep(0)
        return weakref.ref(tensor)

    calls, seen = itertools.count(), set()
    thread = running(lambda _: seen.add((use_one()(), gc.isenabled())))
    set_microseconds(1)
    while next(calls) < 3000:
        assert read_stacks([thread.ident] * 20)[0]
    assert seen == {(None, True)}


@pytest.mark.parametrize("is_on", [True, False])
def test_the_collector_stays_as_it_was_also_if_reading_fails(is_on, monkeypatch):
    try:
        gc.enable() if is_on else gc.disable()
        assert read_stacks([0]) == [[]] and gc.isenabled() == is_on
        monkeypatch.setattr(sys, "_current_frames", lambda: 1 / 0)
        pytest.raises(ZeroDivisionError, read_stacks, [0])
        assert gc.isenabled() == is_on
    finally:
        gc.enable()


def test_frames_are_named_as_pytorch_does_with_the_programs_line(monkeypatch):
    monkeypatch.syspath_prepend("/site"), monkeypatch.syspath_prepend("/site/packages/")
    ours = ["/dev/null", "<patch-executor>/live.py"]
    files = [json.__file__, "/site/packages/a/b.py", *ours, "/c.py"]
    stack = [part for file in files for part in (compile("", file, "exec"), 7, 0)]
    assert FrameNames().levels(stack) == [
        "/c.py(1): <module>",
        "a/b.py(1): <module>",
        "line 7",
        "json/__init__.py(1): <module>",
    ]


def test_merged_ranges_give_back_each_sample():
    chance, timeline, samples = random.Random(1), Timeline("trace.json"), []
    for tick in range(300):
        levels = chance.choices("ab", k=chance.randrange(1, 6))
        if chance.random() < 0.9:
            samples.append((timeline.base + tick, timeline.base + (tick + 1), levels))
    timeline.add_samples(5, samples), timeline.close({"a": 1})
    events = json.loads(Path("trace.json").read_text())["traceEvents"][1:]
    events.sort(key=lambda event: event["ts"])
    found = {}
    for tick in range(300):
        around = [it["name"] for it in events if 0 < (tick + 0.5) * 1e6 - it["ts"] < it["dur"]]
        found.update({tick: around} if around else {})
    assert found == {round(start - timeline.base): levels for start, _, levels in samples}
    assert len(events) < sum(len(levels) for *_, levels in samples)


def test_every_interval_is_put_back_exactly_unless_the_server_has_set_another():
    interval = SwitchInterval()
    for own in range(1, 6000):
        set_microseconds(own)
        interval.shorten()
        assert get_microseconds() == min(own, 51)
        interval.restore()
        assert get_microseconds() == own
    interval.shorten(), sys.setswitchinterval(5e-5), interval.restore()
    assert get_microseconds() == 50


def test_a_signal_that_comes_during_a_collection_reaches_the_server():
    def on_signal(*_):
        raise SystemExit

    log, before = CollectionLog(), signal.signal(signal.SIGALRM, on_signal)
    heap = [[] for _ in range(500_000)]
    log.start()
    try:
        gc.collect()
        *_, (start, end, thread) = log.take()
        with pytest.raises(SystemExit):
            signal.setitimer(signal.ITIMER_REAL, (end - start) / 20)
            gc.collect()
            time.sleep(10)
    finally:
        log.stop(), signal.signal(signal.SIGALRM, before), heap.clear()
    assert thread == threading.get_native_id() and log.callback not in gc.callbacks


class FakeServer:
    """It runs while the watch sleeps. `calls` gives the stage and the seconds of each call."""

    def __init__(self, monkeypatch, calls, seconds=2, folder="a"):
        self.time = self.next_call_at = 1000.0
        self.calls, self.leave, self.lateness = enumerate(calls), None, {}
        monkeypatch.setattr(clock, "now", lambda: self.time)
        monkeypatch.setattr(clock, "sleep", self.sleep)
        fields = dict(helper=HELPER_VERSION, id="a", beat=0, steps=1, seconds=seconds, watch=True)
        request = parse_request(json.dumps({**fields, "devices": [{"a": 1}]}).encode())
        reporter, self.folder = Reporter("live", "f"), Path(folder)
        self.function = StepFunction(reporter, "torch", lambda _, it: it, lambda *_: {"tokens": 4})
        self.watch = watch.Watch(request, folder, reporter, int, lambda: "worker", Section())

    def sleep(self, seconds):
        until = self.time + seconds + self.lateness.pop(int(self.time * 10), 0)
        while self.next_call_at < until:
            self.time = max(self.time, self.next_call_at)
            self.leave and self.leave()
            number, (stage, length) = next(self.calls, (0, (None, 1e9)))
            self.leave = self.watch.enter(self.function, number, (stage,), {})
            self.next_call_at += length
        self.time = until

    def run(self):
        self.watch.run()
        return self.watch.answer.fields

    def trace(self):
        return json.loads((self.folder / "trace.json").read_text())

    def ranges(self, *names, track=None):
        events = self.trace()["traceEvents"][1:]
        chosen = [it for it in events if it["name"] in names or it["tid"] == track]
        return sorted((it["ts"] / 1e6, (it["ts"] + it["dur"]) / 1e6, it["name"]) for it in chosen)


STEADY = ("decode", 0.01)


def test_steps_have_their_batches_and_each_run_of_them_its_end(monkeypatch):
    calls = [("prefill", 0.1), STEADY, (None, 0.1), (None, 0.1), ("mixed", 9)]
    server = FakeServer(monkeypatch, calls)
    status, batch = server.run(), "batch tokens=4"
    assert [status[key] for key in ("state", "first", "last", "recorded")] == ["done", 0, 4, 3]
    assert [name for *_, name in server.ranges(track="steps")] == [
        *(batch, "step 0 prefill", batch, "step 1 decode", "last step ended"),
        *(batch, "step 4 mixed", "last step cut short"),
    ]
    facts = server.trace()["patchExecutor"]["watch"]
    assert facts["devices"] == [{"a": 1}] and facts["thread"] == threading.get_native_id()
    short = sum(end - start for start, end, _ in server.ranges(track="sampler"))
    assert facts["end_ns"] - facts["own_interval_ns"] == pytest.approx(short * 1e9)


def test_samples_cover_the_short_slices_and_all_of_each_slow_step_and_little_else(monkeypatch):
    server = FakeServer(monkeypatch, itertools.cycle([STEADY] * 36 + [("decode", 0.04)]), 10)
    server.lateness = {tenth: 0.077 for tenth in range(10010, 10100, 10)}
    server.run()
    with_states, others = server.ranges(PYTHON, NATIVE, BLOCKED), server.ranges(UNKNOWN)
    thread = threading.get_native_id()
    own = [it for it in server.trace()["traceEvents"][1:] if it["tid"] == thread]
    short = sum(end - start for start, end, _ in server.ranges(track="sampler"))
    covered = sum(it["dur"] for it in own if it["name"] in (PYTHON, NATIVE, BLOCKED)) / 1e6
    assert 4 < short < 6 and covered == pytest.approx(short, abs=1e-3)
    slow = [(start, end) for start, end, _ in server.ranges(track="steps") if end - start > 0.03]
    assert len(slow) > 20 and sum(end - start for start, end, _ in others) < 2
    for start, end in slow:
        for moment in start + 0.0011, end - 0.0011:
            assert any(it[0] - 1e-5 < moment < it[1] + 1e-5 for it in with_states + others)


def test_a_long_watch_has_fewer_short_slices(monkeypatch):
    monkeypatch.setattr(slices, "MOST_TICKS", 200)
    server = FakeServer(monkeypatch, [], seconds=12)
    assert server.run()["recorded"] == 0
    assert 1.3 < sum(end - start for start, end, _ in server.ranges(track="sampler")) < 2.4


def test_all_processes_of_a_watch_have_the_same_slices(monkeypatch):
    def short_slices(name):
        server = FakeServer(monkeypatch, itertools.repeat(STEADY), 5, name)
        server.run()
        return [start for start, _, _ in server.ranges(track="sampler")]

    first = short_slices("first")
    assert len(first) > 5 and short_slices("second") == pytest.approx(first, abs=0.011)


def test_time_in_the_queue_is_written_once_it_adds_up(monkeypatch):
    server = FakeServer(monkeypatch, itertools.repeat(STEADY))
    monkeypatch.setattr(procfs, "queued_ns", lambda _: int(server.time * 3e7))
    server.run()
    lengths = [end - start for start, end, _ in server.ranges("queued")]
    assert min(lengths) > 0.00099 and sum(lengths) == pytest.approx(0.06, abs=0.002)


def test_it_says_when_steps_came_too_fast_or_the_trace_grew_too_large(monkeypatch):
    monkeypatch.setattr(watch, "MOST_WAITING_STEPS", 10)
    monkeypatch.setattr(watch, "LARGEST_TRACE_MEGABYTES", 0)
    status = FakeServer(monkeypatch, itertools.repeat(STEADY)).run()
    assert status["state"] == "done" and status["recorded"] <= 10
    assert [note.split(",")[0] for note in status["notes"]] == [
        "some steps are missing",
        "the watch ended early",
    ]


@pytest.mark.parametrize("mishap", ["withdrawal", "fault", "fork"])
def test_a_mishap_at_any_line_leaves_the_interpreter_as_it_was(monkeypatch, mishap):
    """It comes as each line of the loop is first reached in a short slice, or in another."""
    monkeypatch.setattr(slices, "SLICE_SECONDS", (0.01, 0.01))
    restoring = {"restore", "stop", "get_microseconds", "set_microseconds"}

    def state():
        return sys.getswitchinterval(), list(gc.callbacks), gc.isenabled()

    def on_line(frame, event, _):
        code, place = frame.f_code, (frame.f_code, frame.f_lineno, get_microseconds())
        if Path(code.co_filename).stem not in ("slices", "sampler", "switching", "garbage"):
            return None
        if event == "line" and not struck and place not in tried and server.watch.slices:
            tried.add(place), struck.append(place)
            if mishap == "withdrawal":
                server.watch.withdraw()
            elif mishap == "fork":
                if not (child := os.fork()):
                    server.watch.drop_in_child()
                    os._exit(state() != before)
                assert os.waitpid(child, 0)[1] == 0, place
                struck.clear()
            elif code.co_name not in restoring:
                raise MemoryError
        return on_line

    before, tried, tracer = state(), set(), sys.gettrace()
    for number in itertools.count():
        server, struck = FakeServer(monkeypatch, itertools.repeat(STEADY), 0.05, f"{number}"), []
        sys.settrace(on_line)
        try:
            status = server.run()
        finally:
            sys.settrace(tracer)
        assert state() == before and server.folder.exists() == (status["state"] == "done"), struck
        if not struck:
            break
    assert status["state"] == "done" and len(tried) > 150
