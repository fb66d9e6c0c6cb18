"""`capture` on real processes that are stopped, killed, blocked, or of another version."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from capturing import Background, capture, capture_report, read_json, until
from support import FIXTURES, needs_torch, patched, report, run, write

STORED = FIXTURES / "second-release"
LIVE = ["--patch=live", "--set=function=step"]


def statuses():
    return [s for s in map(read_json, Path("control").glob("process-*/status.json")) if s]


def reaches(state):
    return until(lambda: [s for s in statuses() if (s["capture"] or {}).get("state") == state])


@contextlib.contextmanager
def servers(*environments, edit=(b"", b""), source=None, has_stepped=True):
    """A small server, once for each environment."""
    source = source or patched((STORED / "original.py").read_bytes(), *LIVE)
    script = write("server.py", source.replace(*edit))
    shared = {**os.environ, "PATCH_EXECUTOR_CONTROL": os.path.abspath("control")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        started = []
        for more in environments:
            server = subprocess.Popen([sys.executable, script], env={**shared, **more}, **pipes)
            started.append(stack.enter_context(server))
            stack.callback(server.kill)
        pids = {server.pid for server in started}
        until(lambda: pids <= {it["pid"] for it in statuses() if it["steps"] or not has_stepped})
        yield started


def two_ranks():
    group = f"file://{os.path.abspath('group')}?world_size=2&rank="
    return [{"GROUP": f"{group}{rank}", "GLOO_SOCKET_IFNAME": "lo"} for rank in (0, 1)]


def longest_wait(server):
    print(file=server.stdin, flush=True)
    return float(server.stdout.readline())


@needs_torch
@pytest.mark.recording
def test_a_cleaner_of_tmp():
    with servers({}) as (server,):
        next(Path("control").glob("process-*/lock")).unlink()
        assert [trace["pid"] for trace in capture_report()["traces"]] == [server.pid]
        for pattern in ("control/process-*", "control"):
            next(Path().glob(pattern)).rename("gone")
            shutil.rmtree("gone")
            assert [trace["pid"] for trace in capture_report()["traces"]] == [server.pid]


@needs_torch
@pytest.mark.recording
def test_replicas_of_which_one_is_stopped():
    with servers({}, {}) as (healthy, stopped):
        assert "2 processes have rank 0" in capture().err
        assert "several processes of rank 0 are mixed" in run("trace", "report", "traces").err

        stopped.send_signal(signal.SIGSTOP)
        longest_wait(healthy)
        error = capture_report(code=1)["error"]["message"]
        assert f"(pid {stopped.pid} on" in error and "did not answer" in error
        assert 1 < longest_wait(healthy) < 2.5
        assert "no start was agreed" not in str(statuses())
        stopped.send_signal(signal.SIGCONT)
        assert len(capture_report()["traces"]) == 2


@needs_torch
@pytest.mark.recording
def test_all_ranks_after_one_was_killed():
    with servers(*two_ranks()) as (_, killed):
        killed.kill(), killed.wait()
        result = capture_report("--ranks=all", code=1)
    assert result["error"]["message"] == "no live process has rank 1, of a world of 2"
    (trace,) = result["traces"]
    run("trace", "check", trace["path"], "--ranks=0")


@needs_torch
@pytest.mark.recording
def test_ranks_in_lock_step_whose_counts_differ():
    loop = b"    longest = 0\n    while True:\n"
    ahead = b"    for _ in range(10 * torch.distributed.get_rank()): step(0)\n"
    edit = (loop, ahead + loop + b"        torch.distributed.barrier()\n")
    with servers(*two_ranks(), edit=edit):
        said = capture("--ranks=all").err
    assert "ranks 0 and 1 do not overlap in time" in said
    assert "ranks 0 and 1 do not overlap in time" in run("trace", "report", "traces").err


@needs_torch
@pytest.mark.recording
def test_a_thread_that_blocks_once_traffic_stops():
    def two_steps():
        reaches("waiting"), longest_wait(server), longest_wait(server)

    # It takes one step for each line of input, and waits for the next line in C.
    with servers({}, edit=(b"[], [], 0.01)", b"[], [])")) as (server,):
        with Background("--steps=2", "--timeout=3") as running:
            two_steps()
            assert "waits for the thread that runs the steps" in running.process.stderr.readline()
            assert "it has waited for the thread" in running.result(1)["error"]["message"]
        message = capture_report("--timeout=1", code=1)["error"]["message"]
        assert "still recording for an earlier capture, and waits for the thread" in message
        longest_wait(server), reaches("failed")

        with Background("--steps=2") as running:
            two_steps()
            running.process.stderr.readline()
            longest_wait(server)
            (trace,) = running.result()["traces"]
    (found,) = report("trace", "report", trace["path"])["traces"]
    assert len(found["steps"]) == 1 and "was cut short" in found["warnings"][0]


@needs_torch
@pytest.mark.recording
@pytest.mark.parametrize("release", ["second", "third"])
def test_a_helper_of_an_earlier_release_is_refused_before_anything_is_asked(release):
    with servers({}, source=(FIXTURES / f"{release}-release/live.py").read_bytes()):
        error = capture_report(code=1)["error"]
        assert "patched by an earlier version" in error["message"] and "restart" in error["help"]
        assert "patched by an earlier version" in capture("--list").err
        assert [(status["capture"], status["problem"]) for status in statuses()] == [(None, None)]


@needs_torch
@pytest.mark.recording
def test_the_request_of_an_earlier_release_is_refused():
    with servers({}):
        write("control/new", (STORED / "request-asking.json").read_text())
        os.rename("control/new", "control/request.json")
        (status,) = until(lambda: [status for status in statuses() if status["problem"]])
    assert "patch the server again" in status["problem"] and not status["capture"]


@needs_torch
@pytest.mark.recording
def test_ranks_that_are_captured_as_they_start_record_the_same_steps():
    # Rank 1 is first to import, and learns its rank only when rank 0 joins.
    loop = b"        assert step(1) == 17\n"
    source = patched((STORED / "original.py").read_bytes(), *LIVE)
    source = source.replace(loop, loop + b"        torch.distributed.barrier()\n")
    with servers(two_ranks()[1], source=source, has_stepped=False):
        with Background("--ranks=all") as running:
            until(lambda: statuses()[0]["capture"])
            with servers(two_ranks()[0], source=source, has_stepped=False):
                result = running.result()
    (steps,) = {(trace["first_step"], trace["last_step"]) for trace in result["traces"]}
    assert len(result["traces"]) == 2 and steps[1] == steps[0] + 4 and not result["notes"]
