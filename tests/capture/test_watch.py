"""`watch` on a real process, and the roles and batches that captures have too."""

import gzip
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from capturing import Background, capture_report, read_json, until
from join import join
from support import needs_torch, read_trace, report, write

# Each line of standard input is an expression, whose value is printed between two steps.
SERVER = """
import gc, json, os, select, sys, threading, time
from helper import wrap

def live(role, **options):
    return lambda function: wrap(function, role, False, backend="torch", role=role, **options)

@live("worker", batch=lambda _call, prompt: batch(prompt))
def execute(prompt):
    work()

@live("scheduler")
def schedule(prompt):
    execute(prompt)

@live("frontend")
def answer(prompt):
    pass

def work():
    return sum(range(20_000))

def batch(prompt):
    return {"requests": 2, "tokens": len(prompt), "preempted": False, "text": prompt}

def readlink(path):
    try:
        return os.readlink(path)
    except OSError:
        return ""

def state():
    links = [readlink(it.path) for it in list(os.scandir("/proc/self/fd"))]
    files = [link for link in links if "/task/" in link]
    return [sys.getswitchinterval(), len(gc.callbacks), files, threading.active_count()]

def ours(name):
    return sys.modules[next(it for it in sys.modules if it.startswith("_patch_")) + "." + name]

def await_short_slice():
    while sys.getswitchinterval() > 1e-4:
        time.sleep(0.001)

sys.setswitchinterval(0.003)
step = eval(sys.argv[1])
while True:
    if select.select([0], [], [], 0.002)[0]:
        print(json.dumps(eval(sys.stdin.readline()), default=repr), flush=True)
    elif step:
        step("the secret prompt")
"""


class Server:
    def __init__(self, step):
        write("helper.py", join("live")), write("server.py", SERVER)
        self.process = subprocess.Popen(
            [sys.executable, "server.py", step],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={"PATCH_EXECUTOR_CONTROL": "control", "KEY": "the secret key"},
        )
        until(lambda: self.status().get("steps") or (step == "None" and self.status()))
        self.first_state = self.ask("state()")

    def ask(self, expression):
        print(expression, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def do(self, code):
        self.ask(f"exec({code!r}, globals())")

    def status(self):
        statuses = map(read_json, Path("control").glob("process-*/status.json"))
        return next((it for it in statuses if it and it["pid"] == self.process.pid), {})

    def await_first_state(self):
        until(lambda: self.ask("state()") == self.first_state)


@pytest.fixture
def start():
    servers = []
    yield lambda step="schedule": servers.append(Server(step)) or servers[-1]
    for server in servers:
        server.process.kill()
        server.process.communicate()


def watch(seconds=0.7):
    return report("watch", "--control=control", f"--seconds={seconds}")["traces"]


def whole(trace):
    return json.loads(gzip.decompress(Path(trace["path"]).read_bytes()))


def names(trace):
    return {event["name"] for event in read_trace(trace["path"])}


def test_a_trace_has_steps_stacks_and_collections_and_no_secret(start):
    server = start()
    server.do("heap = [[] for _ in range(50_000)]\ndef work(): gc.collect()")
    (trace,) = watch()
    batch = "batch requests=2 tokens=17 preempted=0"
    expected = {batch, "garbage collection", "server.py(7): execute", "line 9", "<running Python>"}
    assert expected <= names(trace)
    text = json.dumps(whole(trace))
    assert not any(word in text for word in ("secret", "patch-executor", "/dev/null", "work()"))
    (thread,) = whole(trace)["patchExecutor"]["watch"]["threads"]
    assert thread["id"] == server.process.pid and 0 < thread["own_interval_cpu_ns"]
    assert not server.ask("'torch' in sys.modules")
    server.await_first_state()


def test_a_process_has_the_best_role_that_it_has_called_and_counts_only_that(start):
    server = start("None")
    assert server.status()["role"] == "worker"
    for calls, role, steps in [
        ("answer(''), answer('')", "frontend", 2),
        ("schedule(''), schedule(''), answer(''), execute('')", "worker", 3),
    ]:
        server.ask(calls)
        until(lambda: (server.status()["role"], server.status()["steps"]) == (role, steps))


def test_every_role_is_watched_and_only_a_worker_has_a_rank(start):
    start(), start("answer")
    traces = {trace["role"]: whole(trace) for trace in watch(0.3)}
    assert traces["worker"]["distributedInfo"] == {"rank": 0}
    assert traces["frontend"]["patchExecutor"]["watch"]["role"] == "frontend"
    assert "distributedInfo" not in traces["frontend"]


@pytest.mark.parametrize(
    "value, note",
    [
        ("{}[prompt]", "raised KeyError"),
        ("[1]", "gave a list and not a dict"),
        ("{'tokens': prompt}", "gave a str that is no count as tokens"),
    ],
)
def test_a_wrong_batch_is_a_note(start, value, note):
    start().do(f"def batch(prompt): return {value}")
    (trace,) = watch(0.3)
    assert trace["steps"] and any(note in each for each in trace["notes"])
    assert not any(name.startswith("batch") or "secret" in name for name in names(trace))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
def test_a_killed_watch_leaves_the_server_as_it_was(start, number):
    server = start()
    with Background("--seconds=600", command="watch") as running:
        server.ask("await_short_slice()")
        running.process.send_signal(number)
        server.do("ours('listener').ABANDONED_SECONDS = 0.3" if number != signal.SIGTERM else "")
        server.await_first_state()
    server.do("ours('listener').ABANDONED_SECONDS = 10")
    assert not list(Path("control").glob("process-*/*/trace.json")) or number == signal.SIGTERM
    assert watch(0.3)[-1]["steps"]


def test_a_forked_child_is_as_it_was_and_can_be_watched_itself(start):
    server = start()
    forking = """if True:
        await_short_slice()
        if not (child := os.fork()):
            open("state", "w").write(json.dumps(state()))
            while os.getppid() == parent: execute(""), time.sleep(0.002)
            os._exit(0)
    """
    with Background("--seconds=600", f"--pid={server.process.pid}", command="watch") as running:
        server.do("parent = os.getpid()"), server.do(forking)
        running.process.terminate()
        running.result()
    child = server.ask("child")
    assert until(lambda: read_json("state"))[:3] == server.first_state[:3]
    until(lambda: len(list(Path("control").glob("process-*"))) == 2)
    (trace,) = report("watch", "--control=control", "--seconds=0.7", f"--pid={child}")["traces"]
    assert [it["id"] for it in whole(trace)["patchExecutor"]["watch"]["threads"]] == [child]


def test_a_server_that_exits_delivers_what_it_has(start):
    server = start()
    with Background("--seconds=600", command="watch") as running:
        server.ask("await_short_slice()")
        print("sys.exit(3)", file=server.process.stdin, flush=True)
        assert server.process.wait() == 3
        (trace,) = running.result()["traces"]
    assert "the watch ended early, as the process is exiting" in trace["notes"]


def test_a_trace_that_is_deleted_meanwhile_fails_the_watch_alone(start):
    server = start()
    with Background("--seconds=600", command="watch") as running:
        server.ask("await_short_slice()")
        os.unlink(next(Path("control").glob("process-*/*/trace.json")))
        assert "could not be written" in json.dumps(running.result(code=1))
    server.await_first_state()


@needs_torch
@pytest.mark.recording
def test_a_capture_takes_the_worker_and_has_its_batches_and_collections(start):
    server, front_end = start(), start("answer")
    server.do("import torch, torch._inductor.config; gc.freeze()")
    server.do("heap = [[] for _ in range(50_000)]\ndef work(): gc.collect(), torch.ones(1)")
    callbacks = server.ask("len(gc.callbacks)")
    (trace,) = capture_report("--steps=3")["traces"]
    assert server.ask("len(gc.callbacks)") == callbacks and not front_end.status()["capture"]
    events = [it for it in read_trace(trace["path"]) if it.get("tid") == server.process.pid]

    def count_inside(outer, inner):
        outers = [it for it in events if it["name"].startswith(outer)]
        inners = [it for it in events if it["name"] == inner]
        return [
            sum(0 <= it["ts"] - each["ts"] <= each["dur"] - it["dur"] for it in inners)
            for each in outers
        ]

    assert count_inside("step ", "batch requests=2 tokens=17 preempted=0") == [1] * 3
    assert count_inside("<built-in function collect>", "garbage collection") == [1] * 3
    for step in whole(trace)["patchExecutor"]["unrecorded_steps"]:
        assert (step["requests"], step["tokens"], step["preempted"]) == (2, 17, 0)
