"""`watch`, and roles in `capture`, against scripted stand-ins for a server's processes."""

import json
import os
import re
import signal
import time
from pathlib import Path

import pytest
from capturing import FRAME, OPERATOR, Background, capture, capture_report, records, until
from support import report, run
from watch_stand_in import watch, watch_report, watches


def pids(result):
    return [trace["pid"] for trace in result["traces"]]


def server(stand_in, script=watches, host="node"):
    """A front end, a scheduler and two workers, with pids 7 to 10."""
    roles = [("frontend", 0), ("scheduler", 0), ("worker", 0), ("worker", 1)]
    return [stand_in(script, role=role, rank=rank, host=host) for role, rank in roles]


def test_every_process_is_watched_and_named_by_its_role(stand_in):
    server(stand_in)
    done = watch()
    names = [re.sub(r"^\d{8}T\d{6}Z-", "", Path(path).name) for path in done.out.splitlines()]
    whose = ["rank-0-node-pid-9", "rank-1-node-pid-10", "scheduler-node-pid-8"]
    assert names == [f"watch-{who}.pt.trace.json.gz" for who in [*whose, "frontend-node-pid-7"]]
    assert "note:" not in done.err
    screen = run("trace", "report", "traces").out
    assert screen.splitlines()[0] in done.err
    assert watch("--quiet").err == ""
    roles = [trace["role"] for trace in watch_report()["traces"]]
    assert roles == ["worker", "worker", "scheduler", "frontend"]
    assert pids(watch_report("--ranks=1")) == [10] and pids(watch_report("--pid=7")) == [7]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_it_asks_for_ten_seconds_of_everyone_and_an_interruption_keeps_the_traces(stand_in, number):
    processes = server(stand_in)
    with Background(command="watch") as running:
        until(lambda: all(process.status["capture"] for process in processes))
        running.process.send_signal(number)
        assert len(running.result()["traces"]) == 4
    first, *_, last = processes[0].requests
    assert first["watch"] and first["seconds"] == 10
    assert first["ranks"] is first["pid"] is first["roles"] is None
    assert last["finish"] and not last["starts"]


@pytest.mark.parametrize("flag", "--seconds=3601 --seconds=0 --steps=5 --list --output=-".split())
def test_wrong_usage_is_refused_before_anything_is_asked(stand_in, flag):
    process = stand_in(watches)
    assert watch_report(flag, code=2)["error"]["message"]
    assert not process.requests and not Path("traces").exists()


def test_another_version_is_refused(stand_in):
    worker = stand_in(watches)
    stand_in(watches, role="frontend", helper=2)
    assert "the front end (pid 8 on node) was patched by an earlier" in watch(code=1).err
    assert not worker.requests


@pytest.mark.parametrize("script", [watches, None])
def test_a_process_that_only_imported_the_module_gives_no_noise(stand_in, script):
    stand_in(watches), stand_in(script, steps=0, idle=True)
    for _ in range(2):
        result = watch_report()
        assert pids(result) == [7] and result["notes"] == []
    assert len(os.listdir("traces")) == 2 and not list(Path("control").glob("kept-*"))


def test_a_server_that_has_had_no_request_is_a_result(stand_in):
    stand_in(watches, steps=0, idle=True)
    assert pids(watch_report()) == [7]


@pytest.mark.parametrize(
    "script, message",
    [
        (None, "did not answer within 0.2 s"),
        (lambda process, request: (process.answer(request, "timing"), process.die()), "died while"),
    ],
)
def test_a_lost_process_fails_the_watch_and_the_others_are_kept(stand_in, script, message):
    stand_in(watches), stand_in(script, role="scheduler")
    result = watch_report(code=1)
    assert pids(result) == [7]
    assert f"the scheduler (pid 8 on node) {message}" in result["error"]["message"]


def test_a_process_that_comes_late_ends_with_the_others(stand_in):
    def until_told(process, request):
        watches(process, {**request, "seconds": 999})

    stand_in(watches), stand_in(until_told, rank=1)
    assert pids(watch_report()) == [7, 8]


def test_a_rank_on_another_machine_is_a_note_unless_all_were_asked_for(stand_in):
    stand_in(watches, role="scheduler"), stand_in(watches, rank=1, world=2)
    absence = "no live process has rank 0, of a world of 2"
    assert watch_report()["notes"] == [absence]
    assert watch_report("--ranks=all", code=1)["error"]["message"] == absence


def test_trace_check_accepts_a_watch_and_finds_only_the_workers_ranks(stand_in):
    server(stand_in, host="rank5")
    watch()
    result = report("trace", "check", "traces", "--ranks=0,1")
    assert sorted(str(trace["rank"]) for trace in result["traces"]) == ["0", "1", "None", "None"]
    assert not any(trace["warnings"] for trace in result["traces"])


def watches_or_records(process, request):
    trace = {"baseTimeNanoseconds": time.time_ns(), "traceEvents": [OPERATOR, FRAME]}
    (watches if request["watch"] else records(trace=json.dumps(trace)))(process, request)


def test_a_folders_report_is_of_its_newest_watch_or_capture(stand_in):
    server(stand_in, watches_or_records)
    everyone, rank_0 = (watch, "--ranks=all"), (capture, "--ranks=0")
    turns = [everyone, rank_0, (watch, "--pid=7"), (watch, "--pid=10"), rank_0, everyone]
    for command, option in turns:
        newest = command(option, "--quiet").out.splitlines()
        shown = report("trace", "report", "traces")["traces"]
        assert {Path(trace["path"]).name for trace in shown} == {Path(path).name for path in newest}


def test_capture_takes_only_workers_unless_it_is_given_a_pid(stand_in):
    front_end, *_ = server(stand_in, records())
    for options, expected in [([], [9]), (["--ranks=all"], [9, 10])]:
        result = capture_report(*options)
        assert pids(result) == expected and result["notes"] == []
    assert not front_end.requests
    assert "Z-frontend-node-pid-7." in capture("--pid=7").out


def test_a_scheduler_does_not_stand_for_rank_0(stand_in):
    stand_in(role="scheduler")
    assert "no live process is a worker" in capture(code=1).err
    stand_in(rank=1, world=2)
    assert "rank 0 is absent: the live ranks are 1" in capture(code=1).err
    assert "no live process has rank 0, of a world of 2" in capture("--ranks=all", code=1).err


def test_capture_waits_while_a_new_worker_is_in_its_schedulers_first_call(stand_in):
    def schedules_first(process, request):
        if not process.state(request):
            process.answer(request, "ready")
            process.publish(role="scheduler", steps=1)
            time.sleep(0.5)
            process.publish(role="worker")
        records()(process, request)

    stand_in(schedules_first, steps=0)
    assert pids(capture_report()) == [7]


def test_a_process_that_turns_out_to_be_a_front_end_gets_no_start(stand_in):
    def turns_out(process, request):
        process.answer(request, "ready")
        process.publish(role="frontend", steps=1)

    def answers_later(process, request):
        if front_end.status["role"] == "frontend":
            records()(process, request)

    front_end = stand_in(turns_out, steps=0)
    worker = stand_in(answers_later)
    assert pids(capture_report()) == [8] and list(worker.requests[-1]["starts"]) == ["p1"]
