"""`capture` against the real helper and real PyTorch. After each mishap the server serves on."""

import contextlib
import json
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from capturing import Background, capture, capture_report, until
from live_server import serving, steps_in
from support import (
    UNSHARE,
    needs_mounts,
    needs_root,
    needs_torch,
    read_trace,
    report,
    run,
    write,
)

pytestmark = [pytest.mark.recording, needs_torch]

NOBODY = 65534


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as server:
        until(lambda: server.status().get("steps"))
        yield server


@pytest.fixture
def server(shared_server):
    yield shared_server
    shared_server.check_serving()


def test_the_last_step_lasts_until_the_next_call_like_the_others(server):
    (trace,) = server.capture()["traces"]
    steps = report("trace", "report", trace["path"])["traces"][0]["steps"]
    # The server waits at least 10 ms between calls.
    assert len(steps) == 5 and all(step["wall_ns"] >= 10**7 for step in steps)


def test_the_flags_reach_the_profiler(server):
    def kinds(trace):
        events = read_trace(trace["path"])
        return (
            any(event.get("cat") == "python_function" for event in events),
            any("Input Dims" in event.get("args", {}) for event in events),
            any(event.get("name") == "[memory]" for event in events),
        )

    (plain,) = server.capture()["traces"]
    assert kinds(plain) == (True, False, False) and len(steps_in(plain)) == 5
    assert plain["pause_seconds"] > 0
    run("trace", "check", plain["path"], "--ranks", "0")
    flags = "--no-stacks --shapes --memory --stage=prefill --steps=2"
    (rich,) = server.capture(*flags.split())["traces"]
    assert kinds(rich) == (False, True, True)
    stages = [name.split()[2] for name in steps_in(rich)]
    assert stages == ["prefill", "decode", "decode", "decode", "prefill"]
    (listed,) = server.capture("--list")["processes"]
    assert (listed["pid"], listed["functions"]) == (server.process.pid, ["step"])


def test_what_never_comes_is_an_error(server):
    def message(*options):
        return server.capture(*options, code=1)["error"]["message"]

    assert message("--ranks=1") == "rank 1 is absent: the live ranks are 0"
    assert "no mixed step within 1.5 s" in message("--stage=mixed", "--timeout=1.5")
    server.do("calls = 0")
    assert message("--timeout=1").endswith("is idle")
    assert not (server.control / "request.json").exists()
    assert server.answer()["message"] == "the request was withdrawn"


def test_the_frameworks_own_profiler_is_left_alone(server):
    server.do("own = torch.profiler.profile(); own.start()")
    result = server.capture(code=1)
    server.do("own.stop(); assert own.events()")
    assert "another profiler is running" in result["error"]["message"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_keeps_what_was_recorded_and_a_second_capture_is_refused(server, number):
    with server.recording() as running:
        assert server.capture(code=1)["error"]["message"] == "another capture or watch is running"
        running.process.send_signal(number)
        (trace,) = running.result()["traces"]
    assert len(steps_in(trace)) == trace["steps"] > 0 and "told to finish" in trace["notes"][0]


def test_seconds_end_a_capture_when_traffic_stops(server):
    server.do("calls = 0")
    with Background("--steps=50", "--seconds=1", control=server.control) as running:
        until(lambda: server.answer().get("state") == "waiting")
        server.do("calls = 3")
        (trace,) = running.result()["traces"]
    assert len(steps_in(trace)) == 3 and "only 3 of 50 steps" in trace["notes"][0]


def test_a_killed_capture_leaves_nothing_running_and_its_trace_is_named(server):
    with server.recording("--seconds=2") as running:
        running.process.kill()
    until(lambda: server.answer().get("state") == "done")
    server.do("assert not torch.autograd._profiler_enabled()")
    (note,) = server.capture()["notes"]
    (left,) = server.control.glob("kept-*")
    assert str(left) in note
    run("trace", "check", left)
    left.unlink()


def test_a_capture_takes_over_from_a_killed_one_at_once(server):
    with server.recording() as running:
        running.process.kill()
    assert server.capture()["traces"][0]["steps"] == 5


@pytest.mark.parametrize("text", ['{"format": 1, "id', json.dumps({"format": 1, "id": "../x"})])
def test_a_damaged_request_is_reported_and_ignored(server, text):
    until(lambda: not server.status()["problem"])
    write(server.control / "request.json", text)
    until(lambda: server.status()["problem"])
    assert "cannot read the request" in server.capture("--list")["notes"][0]


def test_a_forked_worker_is_a_process_of_its_own(server):
    server.do("worker = fork_worker()")
    try:
        until(lambda: len(server.capture("--list")["processes"]) == 2)
        pids = {process["pid"] for process in server.capture("--list")["processes"]}
        traces = server.capture()["traces"]
    finally:
        server.do("worker.kill(); worker.join()")
    assert {trace["pid"] for trace in traces} == pids
    assert [len(steps_in(trace)) for trace in traces] == [5, 5]
    assert [p["pid"] for p in server.capture("--list")["processes"]] == [server.process.pid]


def test_both_sides_refuse_a_folder_that_everyone_can_write(server):
    server.control.chmod(0o777)
    try:
        assert "everyone can write" in server.capture(code=1)["error"]["message"]
        write(server.control / "request.json", "{}")
        until(lambda: "everyone can write" in server.log.read_text())
    finally:
        server.control.chmod(0o700)
    until(server.status)


def test_a_server_that_is_killed_halfway(tmp_path):
    with serving(tmp_path) as server, server.recording() as running:
        server.process.kill()
        assert running.result(1)["error"]["message"].endswith("died while it was recording")
        assert "no live process" in capture(code=1).err
    assert os.listdir("control") == ["capture.lock"] and not os.listdir("traces")


@needs_root
@needs_mounts
def test_full_disks(tmp_path):
    os.mkdir("control"), os.mkdir("small")
    mounts = "mount -t tmpfs -o size=1m,mode=700 t control && mount -t tmpfs -o size=4k t small"
    with serving(tmp_path, before=(*UNSHARE, "sh", "-c", mounts + ' && exec "$@"', "sh")) as server:
        server.control = Path(f"/proc/{server.process.pid}/cwd/control")
        until(server.status)
        error = server.capture("--steps=100", code=1)["error"]
        assert "No space left" in error["message"] and "make room" in error["help"]
        server.check_serving()

        inside = ("nsenter", "--mount", "--target", server.process.pid)
        options = ("--steps=5", "--output", tmp_path / "small")
        error = capture_report(*options, control=server.own_control, before=inside, code=1)["error"]
        (left,) = server.control.glob("kept-*")
        assert "cannot write the trace: No space" in error["message"] and left.name in error["help"]
        run("trace", "check", left)
        left.unlink()

        with contextlib.suppress(OSError):
            (server.control / "filler").write_bytes(bytes(2 << 20))
        assert "cannot write request.json" in server.capture(code=1)["error"]["message"]
        (server.control / "filler").unlink()
        server.check_serving()


@needs_root
def test_root_drives_another_users_server_and_a_third_user_cannot():
    def as_user(uid):
        # The capability lets the user read a Python and a program that are in root's home.
        caps = ("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")
        return ("setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", *caps)

    folder = tempfile.mkdtemp()
    os.chown(folder, NOBODY, NOBODY)
    try:
        with serving(folder, before=as_user(NOBODY)) as server:
            until(server.status)
            with server.recording() as running:
                owners = {path.lstat().st_uid for path in server.control.glob("[a-z]*")}
                running.process.terminate()
                running.result()
            assert owners == {NOBODY} and server.control.stat().st_mode & 0o777 == 0o700
            error = server.capture(before=as_user(NOBODY - 1), code=1)["error"]
            assert f"belongs to another user (uid {NOBODY})" in error["message"]
            assert server.capture("-o", f"{folder}/traces", before=as_user(NOBODY))["traces"]
    finally:
        shutil.rmtree(folder)
