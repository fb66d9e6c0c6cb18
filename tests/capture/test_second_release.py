"""What version 0.2.0 asked for, and `capture` on its helper as well as on today's."""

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
both_helpers = pytest.mark.parametrize("helper", ["old", "new"])


def statuses():
    return [s for s in map(read_json, Path("control").glob("process-*/status.json")) if s]


def reaches(state):
    return until(lambda: [s for s in statuses() if (s["capture"] or {}).get("state") == state])


@contextlib.contextmanager
def servers(helper, *environments, edit=(b"", b"")):
    """The stored server, as it is or upgraded, once for each environment."""
    stored = (STORED / "live.py").read_bytes()
    source = stored if helper == "old" else patched(stored, *LIVE)
    script = write("server.py", source.replace(*edit))
    shared = {**os.environ, "PATCH_EXECUTOR_CONTROL": os.path.abspath("control")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        started = []
        for more in environments:
            server = subprocess.Popen([sys.executable, script], env={**shared, **more}, **pipes)
            started.append(stack.enter_context(server))
            stack.callback(server.kill)
        until(lambda: sum(status["steps"] > 0 for status in statuses()) == len(started))
        yield started


def two_ranks():
    group = f"file://{os.path.abspath('group')}?world_size=2&rank="
    return [{"GROUP": f"{group}{rank}", "GLOO_SOCKET_IFNAME": "lo"} for rank in (0, 1)]


def longest_wait(server):
    print(file=server.stdin, flush=True)
    return float(server.stdout.readline())


@needs_torch
@pytest.mark.recording
@both_helpers
def test_a_capture_and_a_cleaner_of_tmp(helper):
    with servers(helper, {}) as (server,):
        result = capture_report()
        assert result["traces"][0]["steps"] == 5
        is_old = helper == "old"
        assert ["patch its image again" in note for note in result["notes"]] == [True] * is_old
        if is_old:
            assert "cannot time steps" in result["notes"][0]
            for flag in ["--detach", "--lines"]:
                assert "patch the server again" in capture(flag, code=1).err

        next(Path("control").glob("process-*/lock")).unlink()
        assert [trace["pid"] for trace in capture_report()["traces"]] == [server.pid]
        for pattern in ("control/process-*", "control"):
            next(Path().glob(pattern)).rename("gone")
            shutil.rmtree("gone")
            if is_old:
                until(statuses)  # It notices only when it next writes its status.
            assert [trace["pid"] for trace in capture_report()["traces"]] == [server.pid]


@needs_torch
@pytest.mark.recording
@both_helpers
def test_replicas_of_which_one_is_stopped(helper):
    with servers(helper, {}, {}) as (healthy, stopped):
        assert "2 processes have rank 0" in capture().err
        assert "several processes of rank 0 are mixed" in run("trace", "report", "traces").err

        stopped.send_signal(signal.SIGSTOP)
        longest_wait(healthy)
        error = capture_report(code=1)["error"]["message"]
        assert f"(pid {stopped.pid} on" in error and "did not answer" in error
        # Left to itself, the old helper would hold for 3 seconds.
        assert 1 < longest_wait(healthy) < 2.5
        assert "no start was agreed" not in str(statuses())
        stopped.send_signal(signal.SIGCONT)
        assert len(capture_report()["traces"]) == 2


@needs_torch
@pytest.mark.recording
@both_helpers
def test_all_ranks_after_one_was_killed(helper):
    with servers(helper, *two_ranks()) as (_, killed):
        killed.kill(), killed.wait()
        result = capture_report("--ranks=all", code=1)
    assert result["error"]["message"] == "no live process has rank 1, of a world of 2"
    (trace,) = result["traces"]
    run("trace", "check", trace["path"], "--ranks=0")


@needs_torch
@pytest.mark.recording
@both_helpers
def test_ranks_in_lock_step_whose_counts_differ(helper):
    loop = b"    longest = 0\n    while True:\n"
    ahead = b"    for _ in range(10 * torch.distributed.get_rank()): step(0)\n"
    edit = (loop, ahead + loop + b"        torch.distributed.barrier()\n")
    with servers(helper, *two_ranks(), edit=edit):
        said = capture("--ranks=all").err
    assert "ranks 0 and 1 do not overlap in time" in said
    assert "ranks 0 and 1 do not overlap in time" in run("trace", "report", "traces").err


@needs_torch
@pytest.mark.recording
def test_a_thread_that_blocks_once_traffic_stops():
    def two_steps():
        reaches("waiting"), longest_wait(server), longest_wait(server)

    # It takes one step for each line of input, and waits for the next line in C.
    with servers("new", {}, edit=(b"[], [], 0.01)", b"[], [])")) as (server,):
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
def test_todays_helper_answers_the_stored_requests_with_every_key_that_was_read():
    def send(text):
        write("control/new", text).rename("control/request.json")

    with servers("new", {}):
        (folder,) = Path("control").glob("process-*")
        send((STORED / "request-asking.json").read_text())
        start = reaches("ready")[0]["capture"]["next"]
        starting = (STORED / "request-starting.json").read_text()
        ours = f'"{folder.name.removeprefix("process-")}": {start}'
        send(starting.replace('"0123456789abcdef": 1042', ours))
        (status,) = reaches("done")
        answer = status["capture"]
        (found,) = report("trace", "report", folder / answer["id"] / answer["file"])["traces"]
    assert status["format"] == 1
    assert set(status) >= set("host boot pid rank steps functions idle problem".split())
    assert set(answer) >= set("id state next first last recorded pause file raw notes".split())
    assert [step["label"] for step in found["steps"]] == [f"step {start + n}" for n in range(3)]
