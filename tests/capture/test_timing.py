"""How long a capture times steps before it records them, and what it keeps of them."""

import gzip
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from capturing import until
from live_server import serving
from patch_executor_runtime import clock
from patch_executor_runtime.listener import Listener
from support import needs_torch


class Watched:
    """A listener on a clock of the test's, with a capture that notes how long it is to time."""

    def __init__(self, monkeypatch):
        self.now, self.calls = 1000.0, 0
        monkeypatch.setattr(clock, "now", lambda: self.now)
        monkeypatch.setattr(Listener, "calls", lambda _: self.calls)
        self.listener = Listener(SimpleNamespace(reporter=None, capture=None))

    def poll(self, times, calls=1, seconds=0.1):
        for _ in range(times):
            self.now, self.calls = self.now + seconds, self.calls + calls
            self.listener.count_steps()

    def timing(self, asked):
        given = []
        capture = SimpleNamespace(
            time_steps=lambda steady, _, seconds: given.append(steady and seconds),
            follow=lambda *_: None,
            awaits_peers=False,
        )
        request = SimpleNamespace(starts={}, timing=asked)
        self.listener.follow_capture(capture, SimpleNamespace(id="a"), request)
        return given[0]


def test_a_new_load_is_timed_only_briefly(monkeypatch):
    server = Watched(monkeypatch)
    server.poll(10)
    assert server.timing(2) == pytest.approx(0.3)
    server.poll(100)
    assert server.timing(2) == 2


def test_a_gap_in_the_load_counts_and_a_pause_of_the_whole_process_does_not(monkeypatch):
    server = Watched(monkeypatch)
    server.poll(100)
    server.poll(1, seconds=1)
    assert server.timing(2) == 2
    server.poll(3, calls=0)
    server.poll(1)
    assert server.timing(2) is False


@needs_torch
@pytest.mark.recording
def test_a_trace_has_the_steps_of_which_its_true_time_is_the_median(tmp_path):
    def timed_capture():
        (trace,) = server.capture("--steps=6")["traces"]
        added = json.loads(gzip.decompress(Path(trace["path"]).read_bytes()))["patchExecutor"]
        return added["unrecorded_steps"] and added

    with serving(tmp_path) as server:
        added = until(timed_capture)
    times = sorted(step["wall_ns"] for step in added["unrecorded_steps"])
    assert added["unrecorded_wall_ns"] == {"decode": times[len(times) // 2]}
    assert times[0] > 10_000_000  # The server waits so long between its calls.
