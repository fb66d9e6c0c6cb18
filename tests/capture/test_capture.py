"""`capture` against a scripted stand-in for the server, which makes each case exact."""

import gzip
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from capturing import (
    OPERATOR,
    TRACE,
    Background,
    capture,
    capture_report,
    fails,
    read_json,
    records,
    stays,
    until,
)
from serving_traces import serving
from support import (
    POWERLESS,
    PROGRAM,
    UNSHARE,
    fault,
    needs_mounts,
    needs_root,
    run,
    run_on_terminal,
    write,
)

REQUEST = Path("control/request.json")


def kept():
    return sorted(Path("control").glob("kept-*"))


def reaches(process, state):
    until(lambda: (process.status["capture"] or {}).get("state") == state)


def make_old(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


@pytest.mark.parametrize(
    "options, seconds",
    [([], 0), (["--steps=20"], 2), (["--steps=999"], 3), (["--steps=999", "--timeout=10"], 2.5)],
)
def test_the_timing_follows_the_steps(stand_in, options, seconds):
    process = stand_in()
    capture(*options)
    assert process.requests[0]["timing"] == seconds


def test_the_timing_ends_for_all_once_one_process_holds_a_call(stand_in):
    def times_until_told(process, request):
        if not request["timing"]:
            records()(process, request)

    stand_in(), stand_in(times_until_told, rank=1)
    assert len(capture_report("--steps=20", "--ranks=all")["traces"]) == 2


def test_a_trace_is_compressed_named_and_moved(stand_in):
    process = stand_in(records(notes=["a remark"]), host="rank5.example/x")
    done = capture()
    (path,) = map(Path, done.out.splitlines())
    assert list(Path("traces").resolve().iterdir()) == [path]
    name = r"\d{8}T\d{6}Z-rank-0-rank5_example_x-pid-7\.pt\.trace\.json\.gz"
    assert re.fullmatch(name, path.name)
    assert gzip.decompress(path.read_bytes()).decode() == TRACE
    assert "recorded 5 steps, 100 to 104; paused for 0.25 s" in done.err and "a remark" in done.err
    assert "\r" not in done.err
    assert sorted(os.listdir("control")) == ["capture.lock", "process-p0"]
    assert sorted(os.listdir(process.folder)) == ["lock", "status.json"]
    run("trace", "check", "traces", "--ranks", "0")
    assert capture("--quiet").err == ""


def test_the_request_holds_the_flags_and_the_report_the_answer(stand_in):
    process = stand_in(rank=3)
    flags = "--steps 2 --seconds 0.5 --stage decode --shapes --memory --no-stacks --pid 7 -o a/b"
    result = capture_report(*flags.split(), "--detach", "--max-memory=64")
    request = process.requests[-1]
    assert re.fullmatch("[0-9a-z]{1,64}", request.pop("id")) and request.pop("beat") > 1
    assert request == {
        **{"helper": 3, "ranks": None, "pid": 7, "steps": 2, "seconds": 0.5},
        **{"megabytes": 64, "detach": True, "lines": False, "watch": False, "roles": None},
        **{"stage": "decode", "stacks": False, "shapes": True, "memory": True},
        **{"starts": {"p0": 100}, "finish": False, "timing": 0, "devices": None},
    }
    assert Path(result["traces"][0].pop("path")).parent == Path("a/b").resolve()
    trace = {"raw": False, "host": "node", "pid": 7, "rank": 3, "first_step": 100, "last_step": 101}
    trace.update(role="worker", steps=2, pause_seconds=0.25, notes=[])
    assert result == {"format": 1, "ok": True, "control": "control", "notes": [], "traces": [trace]}


def test_no_trace_is_overwritten(stand_in):
    stand_in(), stand_in(pid=7)  # Two containers can agree on both host and pid.
    paths = [path for _ in range(3) for path in capture().out.splitlines()]
    assert len(set(paths)) == len(os.listdir("traces")) == 6


def test_progress_shows_on_a_terminal(stand_in):
    stand_in(stays("waiting"))
    ours, theirs = pty.openpty()
    subprocess.run([PROGRAM, "capture", "--control=control", "--timeout=1"], stderr=theirs)
    assert b"waiting for a step: 0 of 1 done" in os.read(ours, 65536)


def test_on_a_terminal_it_ends_with_the_report(stand_in):
    stand_in(records(trace=serving().write(Path("served.json")).read_text()))
    out, terminal = run_on_terminal("capture", "--control=control")
    (path,) = out.splitlines()
    screen = run("trace", "report", path).out
    assert "QKVParallelLinear" in screen and terminal.endswith(screen)
    assert "QKV" not in capture().err
    for option in ["--quiet", "--format=json"]:
        assert "QKV" not in "".join(run_on_terminal("capture", "--control=control", option))


def test_list(stand_in):
    assert "no live process" in capture("--list").err and not Path("control").exists()
    stand_in(rank=1, idle=True, host="b\x1b[2J", functions=["f", "g"])
    stand_in(steps=12, problem="it is not JSON")
    stand_in(locked=False)
    stand_in(role="scheduler")
    done = capture("--list")
    assert [line.split() for line in done.out.splitlines()] == [
        ["HOST", "PID", "RANK", "STEPS", "STATE", "ROLE", "FUNCTION"],
        ["node", "8", "0", "12", "busy", "worker", "Engine.step"],
        ["b\\x1b[2J", "7", "1", "100", "idle", "worker", "f,", "g"],
        ["node", "10", "0", "100", "busy", "scheduler", "Engine.step"],
    ]
    assert "cannot read the request: it is not JSON" in done.err
    assert capture_report("--list")["processes"][1] == {
        **{"host": "b\x1b[2J", "pid": 7, "rank": 1, "functions": ["f", "g"], "steps": 100},
        **{"idle": True, "problem": None, "role": "worker"},
    }


@pytest.mark.parametrize(
    "flags",
    "--steps=0 --steps=1.5 --steps=99999999999 --seconds=0 --seconds=nan --seconds=inf --seconds= "
    "--timeout=-1 --timeout=5s --ranks=a --pid=0 --stage=train --output=- --control= operand "
    "--list,--steps=1 --max-memory=0 --max-memory=1G --list,--detach".split(),
)
def test_wrong_usage(flags):
    assert capture_report(*flags.split(","), code=2)["error"]["help"]


# Choosing and agreeing.


def test_each_group_starts_at_its_largest_next_call(stand_in):
    counts = [(0, 100), (1, 132), (2, 164), (0, 197), (1, 198), (3, 5000)]
    for rank, steps in counts:
        stand_in(rank=rank, steps=steps)
    result = capture_report("--ranks", "all")
    starts = {trace["pid"] - 7: trace["first_step"] for trace in result["traces"]}
    assert [starts[index] for index in range(6)] == [164, 164, 164, 198, 198, 5000]
    assert [trace["rank"] for trace in result["traces"]] == [0, 0, 1, 1, 2, 3]
    (note,) = result["notes"]
    assert note.startswith("2 processes have rank 0") and note.endswith("--pid: 7, 10")
    assert capture_report("--pid=10")["notes"] == []


def test_no_start_is_given_until_all_are_ready(stand_in):
    def slow(process, request):
        if request["beat"] > 1:
            records()(process, request)

    stand_in(), stand_in(slow, rank=1, steps=103), stand_in(rank=2, steps=110)
    assert [trace["first_step"] for trace in capture_report("--ranks=0-1")["traces"]] == [103, 103]


def test_different_steps_in_one_group_are_noted(stand_in):
    stand_in(), stand_in(records(first=101), rank=1)
    (note,) = capture_report("--ranks", "0,1")["notes"]
    assert "different steps" in note and "100 to 104" in note and "101 to 104" in note


def test_an_absent_rank_or_pid(stand_in):
    process = stand_in()
    stand_in(rank=1), stand_in(rank=4)
    assert "ranks 2-3 are absent: the live ranks are 0-1,4" in capture("--ranks=0-3", code=1).err
    assert "no live process has pid 99" in capture("--pid=99", code=1).err
    assert "rank 0 is absent: that pid has rank 1" in capture("--pid=8", "--ranks=0", code=1).err
    assert not process.requests and not Path("traces").exists()


def test_ranks_are_awaited_while_no_process_has_made_a_call(stand_in):
    first, second = stand_in(steps=0), stand_in(steps=0)
    assert "no process has made a call" in capture("--ranks=1", "--timeout=0.1", code=1).err
    with Background("--ranks=1", "-o", "later") as running:
        until(Path("later").exists)
        first.publish(steps=1)
        time.sleep(0.2)
        second.publish(steps=1, rank=1)
        assert [trace["pid"] for trace in running.result()["traces"]] == [8]


def test_a_front_end_is_not_waited_for(stand_in):
    stand_in(), stand_in(None, steps=0), stand_in(fails("busy", "no matter"), steps=0)
    result = capture_report()
    assert [trace["pid"] for trace in result["traces"]] == [7] and not result["notes"]


def test_an_idle_replica_is_a_note(stand_in):
    stand_in(), stand_in(stays("waiting"), steps=900, idle=True)
    result = capture_report("--timeout", "1000")
    assert len(result["traces"]) == 1 and "(pid 8 on node) was idle" in result["notes"][0]


def test_an_idle_rank_is_a_failure_that_keeps_the_others_traces(stand_in):
    stand_in(), stand_in(stays("waiting"), rank=1, idle=True)
    done = capture("--ranks=all", "--timeout=1", code=1)
    assert "rank 1 (pid 8 on node) is idle" in done.err and Path(done.out.strip()).is_file()


@pytest.mark.parametrize("steps", [0, 100])
def test_a_function_that_was_never_called_may_be_the_wrong_one(stand_in, steps):
    stand_in(stays("waiting"), steps=steps, idle=True)
    error = capture("--timeout=0.5", code=1).err
    assert "is idle" in error and ("do not reach the function" in error) == (steps == 0)


def test_late_is_not_tried_again(stand_in):
    process = stand_in(fails("late", "too late"))
    assert "too late" in capture(code=1).err
    assert len({request["id"] for request in process.requests}) == 1


@pytest.mark.parametrize(
    "earlier, words",
    [
        (None, "did not answer within 1.5 s"),
        ({"state": "writing"}, "is still writing the trace of an earlier capture"),
        ({"state": "recording"}, "is still recording for an earlier capture"),
        (
            {"state": "recording", "waits_for": "its thread"},
            "is still recording for an earlier capture, and waits for its thread",
        ),
    ],
)
def test_one_that_does_not_answer_is_named_and_the_others_are_released(stand_in, earlier, words):
    healthy = stand_in()
    stand_in(None, capture=earlier and {"id": "old", **earlier})
    assert capture_report(code=1)["error"]["message"] == f"rank 0 (pid 8 on node) {words}"
    assert len({request["id"] for request in healthy.requests}) == 1
    # There are two beats a second.
    assert max(request["beat"] for request in healthy.requests) <= 5 and not REQUEST.exists()


def test_what_a_stop_waits_for_is_said_once_and_is_the_cause_of_a_timeout(stand_in):
    def waits(process, request):
        if process.agree(request):
            process.answer(request, "recording", waits_for="step 12 to return")

    stand_in(waits)
    told, message, help = capture("--timeout=1.5", code=1).err.splitlines()
    assert told == "rank 0 (pid 7 on node) waits for step 12 to return"
    assert message.endswith("for 1.5 s it has waited for step 12 to return")
    assert "drop this trace" in help and not REQUEST.exists()


@pytest.mark.parametrize("told_by", ["status", "trace"])
def test_all_ranks_are_those_of_the_world(stand_in, told_by):
    for rank in (0, 2):
        document = {**json.loads(TRACE), "distributedInfo": {"rank": rank, "world_size": 4}}
        if told_by == "status":
            stand_in(rank=rank, world=4)
        else:
            stand_in(records(trace=json.dumps(document)), rank=rank)
    result = capture_report("--ranks=all", code=1)
    assert result["error"]["message"] == "no live process has ranks 1,3, of a world of 4"
    assert result["error"]["help"].endswith("--ranks 0,2")
    assert [Path(trace["path"]).is_file() for trace in result["traces"]] == [True, True]
    assert not capture_report("--ranks=0,2")["notes"] and not capture_report("--pid=8")["notes"]


def test_a_missing_rank_is_named_at_once_though_the_others_hang(stand_in):
    stand_in(stays("waiting"), world=2)
    lines = capture("--ranks=all", "--timeout=0.5", code=1).err.splitlines()
    assert lines[0] == "no live process has rank 1, of a world of 2; asking the others"
    assert lines[1] == "note: no live process has rank 1, of a world of 2"


def test_a_gap_in_the_ranks_of_an_unknown_world_is_a_note(stand_in):
    stand_in(), stand_in(rank=2)
    (note,) = capture_report("--ranks=all")["notes"]
    assert note == "no live process has rank 1, though there is a rank 2"


@pytest.mark.parametrize("later_ns", [0, 2 * 10**9])
def test_ranks_that_recorded_at_different_times_are_noted(stand_in, later_ns):
    for rank in (0, 1):
        document = {**json.loads(TRACE), "baseTimeNanoseconds": 10**18 + rank * later_ns}
        stand_in(records(trace=json.dumps(document)), rank=rank)
    words = "ranks 0 and 1 do not overlap in time, but lie 2 s apart"
    assert (words in capture("--ranks=all").err) == bool(later_ns)
    assert (words in run("trace", "report", "traces").err) == bool(later_ns)


@pytest.mark.parametrize("attached", [True, False])
def test_what_stays_on_cuda_is_said_once(stand_in, attached):
    for rank in (0, 1):
        stand_in(records(attached=attached), rank=rank)
    said = capture("--ranks=all").err
    assert said.count("CUPTI stays attached") == said.count("--detach") == attached


def test_a_refusal_to_detach(stand_in):
    stand_in(fails("unsupported", "its reason"))
    assert "leave out --detach" in capture_report("--detach", code=1)["error"]["help"]


@pytest.mark.parametrize("helper, which", [(None, "an earlier"), (2, "an earlier"), (4, "a later")])
def test_another_version_is_refused_before_any_process_is_asked(stand_in, helper, which):
    processes = stand_in(), stand_in(rank=1, helper=helper)
    error = capture_report("--ranks=all", code=1)["error"]
    assert f"rank 1 (pid 8 on node) was patched by {which} version" in error["message"]
    assert "restart" in error["help"] and not any(process.requests for process in processes)
    assert capture_report("--ranks=0")["traces"]


def test_a_job_that_is_starting_gets_its_start_after_its_first_call(stand_in):
    first = stand_in(steps=0)
    with Background("--ranks=all") as running:
        until(lambda: first.requests and first.requests[-1]["beat"] > 1)
        assert not first.requests[-1]["starts"]
        first.stopped.set(), first.thread.join()
        first.publish(steps=1, world=2)
        time.sleep(0.1)
        stand_in(steps=1, rank=1, world=2)
        until(lambda: read_json(REQUEST)["starts"])
        assert read_json(REQUEST)["starts"] == {"p0": 1, "p1": 1}
        running.process.kill()


def test_a_rank_that_answers_too_late_for_the_same_steps_is_noted(stand_in):
    first = stand_in(stays("recording"))
    with Background("--ranks=all") as running:
        reaches(first, "recording")
        reaches(stand_in(rank=1, steps=103), "done")
        first.script = records()
        assert "the ranks recorded different steps" in running.result()["notes"][0]


def test_the_process_that_makes_others_late_is_named(stand_in):
    stand_in(lambda process, request: process.answer(request, "failed", cause="late"))
    stand_in(None, rank=1)
    assert "rank 1 (pid 8 on node) did not answer" in capture("--ranks=all", code=1).err


# Failures.


@pytest.mark.parametrize(
    "cause, way_out",
    [
        ("busy", "stop the other profiler"),
        ("no-stage", "leave out --stage"),
        ("no-step", "while the server is running"),
        ("start", "log"),
        ("write", "make room"),
        ("stop", "this trace is lost"),
        ("unknown", "log"),
    ],
)
def test_a_servers_failure_is_passed_on(stand_in, cause, way_out):
    stand_in(fails(cause, "its own\x1b[2J words"))
    message, help = capture(code=1).err.splitlines()
    assert message.endswith("rank 0 (pid 7 on node): its own\\x1b[2J words") and way_out in help
    assert not REQUEST.exists()


def test_a_timeout_names_its_evidence_and_withdraws(stand_in):
    def steps_in_vain(process, request):
        stays("waiting")(process, request)
        process.publish(steps=process.status["capture"]["next"] + 3)

    stand_in(stays("waiting")), stand_in(steps_in_vain, rank=1), stand_in(None, rank=2)
    for flags, words in [
        ("--ranks=0", "no step within 1 s: rank 0 (pid 7 on node) is idle"),
        ("--ranks=1 --stage=mixed", "no mixed step within 1 s: rank 1 (pid 8 on node) made 3"),
        ("--ranks=0,2", "rank 2 (pid 9 on node) did not answer"),
    ]:
        assert words in capture("--timeout=1", *flags.split(), code=1).err
        assert not REQUEST.exists()


def test_the_timeout_does_not_bound_writing_and_the_beat_goes_on(stand_in):
    def writes_slowly(process, request):
        (stays("writing") if request["beat"] < 6 else records())(process, request)

    stand_in(writes_slowly)
    assert capture_report("--timeout=1")["traces"]


def test_a_process_that_cannot_read_the_request(stand_in):
    stand_in(None, problem="it is not JSON")
    assert "cannot read the request: it is not JSON" in capture(code=1).err


def test_when_a_rank_dies_the_others_finish(stand_in):
    first, second = stand_in(stays("recording")), stand_in(stays("recording"), rank=1)
    with Background("--ranks=all") as running:
        reaches(first, "recording"), reaches(second, "recording")
        second.die()
        result = running.result(1)
    assert result["error"]["message"] == "rank 1 (pid 8 on node) died while it was recording"
    assert [(trace["rank"], trace["steps"]) for trace in result["traces"]] == [(0, 1)]


def test_a_result_outlives_its_process(stand_in):
    def records_and_dies(process, request):
        if process.agree(request):
            process.finish(request)
            process.die()

    stand_in(records_and_dies)
    assert capture_report()["traces"]


def test_an_interruption_before_any_step(stand_in):
    process = stand_in(stays("waiting"))
    with Background() as running:
        reaches(process, "waiting")
        running.process.terminate()
        assert "interrupted before rank 0" in running.result(1)["error"]["message"]


def test_a_second_interruption_withdraws(stand_in):
    process = stand_in(stays("writing"))
    with Background() as running:
        reaches(process, "writing")
        running.process.send_signal(signal.SIGINT)
        until(lambda: process.requests[-1]["finish"])
        running.process.send_signal(signal.SIGINT)
        assert "withdrawn" in running.result(1)["error"]["message"]
    assert not REQUEST.exists()


# What is in the control folder.


def test_dead_processes_are_removed_whatever_their_pid_or_host(stand_in):
    assert "no live process: the control folder does not exist" in capture(code=1).err
    stand_in(None, locked=False, pid=os.getpid())
    make_old(stand_in(None, locked=False, boot="other").folder / "status.json", 70)
    make_old(write("control/.new-a/lock", "").parent, 70)
    write("control/.new-b/lock", ""), write("control/of-a-later-format", "")
    assert "no live process: 1 that was here wrote no status" in capture(code=1).err
    assert sorted(os.listdir("control")) == [".new-b", "capture.lock", "of-a-later-format"]
    stand_in(None, locked=False), stand_in(None, locked=False)
    assert "no live process: 2 that were here have died" in capture(code=1).err


def test_a_process_that_has_lost_its_lock_is_not_taken_for_dead(stand_in):
    process = stand_in()
    (process.folder / "lock").unlink()
    assert capture_report()["traces"]
    make_old(process.folder / "status.json", 70)
    assert "wrote no status in the last minute" in capture(code=1).err
    assert process.folder.exists()
    process.stop()
    again = stand_in(pid=7)
    process.publish()
    assert len(capture_report()["traces"]) == 1 and again.requests
    assert not process.folder.exists()


def test_a_folder_that_goes_away_is_no_evidence_of_death(stand_in):
    process = stand_in(stays("waiting"))
    with Background() as running:
        reaches(process, "waiting")
        process.stopped.set(), process.thread.join()
        process.folder.rename("elsewhere")
        assert "it exited, or its files there were deleted" in running.result(1)["error"]["message"]


def test_a_process_on_another_host_lives_by_its_status(stand_in):
    stand_in(locked=False, boot="other", host="far")
    writer = stand_in(None, locked=False, boot="other", rank=1, capture={"state": "writing"})
    make_old(writer.folder / "status.json", 70)
    assert [trace["host"] for trace in capture_report()["traces"]] == ["far"]
    assert len(capture_report("--list")["processes"]) == 2


def test_unknown_keys_are_ignored(stand_in):
    stand_in(records(extra={"a": [1, None]}), extra=[{"pid": True}])
    assert capture_report()["traces"][0]["pid"] == 7


DAMAGE = {
    "empty": lambda path: path.write_text(""),
    "cut short": lambda path: path.write_text('{"format": 1, "pid'),
    "a list": lambda path: path.write_text("[1]"),
    "wrong types": lambda path: path.write_text('{"format": 1, "pid": [], "steps": {}}'),
    "deep": lambda path: path.write_text("[" * 100000 + "]" * 100000),
    "huge": lambda path: (path.touch(), os.truncate(path, 1 << 36)),
    "a FIFO": os.mkfifo,
    "a folder": Path.mkdir,
    "a link": lambda path: path.symlink_to("../process-p1/status.json"),
    "absent": lambda path: None,
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_status_is_named_and_hinders_no_other(stand_in, kind):
    status = stand_in(None).folder / "status.json"
    status.unlink()
    DAMAGE[kind](status)
    assert "no live process has a status that can be read" in capture(code=1).err
    stand_in()
    result = capture_report()
    assert len(result["traces"]) == 1 and f"{status} cannot be read" in result["notes"][0]
    assert status.parent.exists()


@pytest.mark.parametrize("kind", ["path", "link", "linked folder", "FIFO", "absent"])
def test_only_a_plain_file_in_the_folder_is_a_result(stand_in, kind):
    outside = write("outside/trace.json", TRACE).resolve()

    def script(process, request):
        if not process.agree(request):
            return
        if kind == "linked folder":
            (process.folder / request["id"]).symlink_to(outside.parent)
        result = process.result_folder(request) / "trace.json"
        if kind == "link":
            result.symlink_to(outside)
        if kind == "FIFO":
            os.mkfifo(result)
        name = "../../../outside/trace.json" if kind == "path" else "trace.json"
        process.finish(request, trace=None, file=name)

    process = stand_in(script)
    assert "result" in capture(code=1).err
    process.stop()
    assert "has died" in capture(code=1).err and not process.folder.exists()
    assert outside.read_text() == TRACE and not os.listdir("traces") and not kept()


def test_links_in_place_of_our_own_files_are_not_followed(stand_in):
    stand_in()
    outside = write("outside", "precious").resolve()
    for name in ("request.json", ".request.new", "process-link"):
        Path("control", name).symlink_to(outside)
    capture()
    os.unlink("control/capture.lock")
    os.symlink(outside, "control/capture.lock")
    assert "cannot open capture.lock" in capture(code=1).err
    assert outside.read_text() == "precious"


def test_an_unsafe_folder_is_refused(stand_in):
    process = stand_in()
    os.chmod("control", 0o1777)
    assert "everyone can write" in capture(code=1).err
    assert "everyone can write" in capture("--list", code=1).err
    assert "not a folder" in capture(control=write("file", ""), code=1).err
    assert not process.requests


def test_the_flag_wins_over_the_variable(stand_in):
    stand_in()
    assert run("capture", env={"PATCH_EXECUTOR_CONTROL": "control"}).out
    assert capture(env={"PATCH_EXECUTOR_CONTROL": "other"}).out


@needs_root
@needs_mounts
def test_root_finds_the_default_folder_of_the_one_user_with_live_processes(stand_in):
    os.mkdir("tmp")
    # The real /tmp is hidden, and may hold the program and the sanitizer's suppressions.
    shutil.copy(PROGRAM, "tmp/program")
    private = (*UNSHARE, "sh", "-c", 'mount --bind tmp /tmp && cd /tmp && exec "$@"', "sh")

    def user(uid, owner=None, **options):
        stand_in(control=f"tmp/patch-executor-{uid}", pid=uid + 1, **options)
        os.chown(f"tmp/patch-executor-{uid}", owner or uid, 0)

    def pids(code=0):
        hidden = {"program": "/tmp/program", "env": {"LSAN_OPTIONS": ""}}
        done = run("capture", "--format=json", before=private, code=code, **hidden)
        return done.err if code else [trace["pid"] for trace in json.loads(done.out)["traces"]]

    user(1001, locked=False), user(1002, owner=1009)
    assert "/tmp/patch-executor-0: error: no live process" in pids(1)
    user(1003)
    assert pids() == [1004]
    user(1005)
    assert "live processes: /tmp/patch-executor-1003, /tmp/patch-executor-1005" in pids(1)
    user(0)
    assert pids() == [1]


# Collecting.


def test_an_output_that_cannot_be_written_is_found_before_asking(stand_in):
    process = stand_in()
    os.mkdir("locked", 0o500)
    for output in ("locked", "locked/below", write("file", "")):
        done = capture("-o", output, before=POWERLESS, code=1)
        assert "cannot write to the output folder" in done.err
    assert not process.requests


def test_a_trace_that_cannot_be_written_is_kept_and_named_until_it_is_moved(stand_in):
    process = stand_in()
    done = capture(before=fault("fsync", "error=ENOSPC"), code=1)
    (left,) = kept()
    assert "No space left" in done.err and f"still at {left}" in done.err
    assert not done.out and not os.listdir("traces")
    assert f"an earlier capture left {left}" in capture().err
    process.stop()
    assert f"an earlier capture left {left}" in capture(code=1).err
    assert left.read_text() == TRACE


def test_results_that_a_killed_capture_left_are_kept(stand_in):
    answer = {"id": "b", "state": "done", "file": "trace.json"}
    process = stand_in(None, locked=False, capture=answer)
    write(process.folder / "a/trace.json", "earlier"), write(process.folder / "b/trace.json", TRACE)
    cut_short = stand_in(None, locked=False, capture={"id": "b", "state": "writing"})
    write(cut_short.folder / "b/trace.json", "{")
    assert capture(code=1).err.count("an earlier capture left") == 2
    assert {path.read_text() for path in kept()} == {"earlier", TRACE}
    assert not process.folder.exists() and not cut_short.folder.exists()


def test_a_trace_that_is_not_whole_is_not_delivered(stand_in):
    stand_in(records(trace=TRACE[:-20]))
    result = capture_report(code=1)
    assert result["traces"][0]["path"] is None and "cut short" in result["error"]["message"]
    assert not os.listdir("traces") and len(kept()) == 1


def test_frames_are_needed_only_with_stacks(stand_in):
    stand_in(records(trace=json.dumps({"traceEvents": [OPERATOR]})))
    capture("--no-stacks")
    done = capture(code=1)
    assert "no Python frames" in done.err and Path(done.out.strip()).is_file() and not kept()


@pytest.mark.parametrize("other_disk", [False, True])
def test_a_raw_folder_is_moved_whole(stand_in, other_disk):
    def script(process, request):
        if process.agree(request):
            write(process.result_folder(request) / "raw/a_ascend_pt/data", "bytes")
            process.finish(request, trace=None, file="raw", raw=True)

    stand_in(script)
    before = fault("renameat2", "error=EXDEV", when=2) if other_disk else ()
    (trace,) = capture_report(before=before)["traces"]
    assert trace["raw"] and Path(trace["path"], "a_ascend_pt/data").read_text() == "bytes"
    assert len(os.listdir("traces")) == 1 and not kept()
