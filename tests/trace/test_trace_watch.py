"""The report on a watch: generated servers, with one known fault each."""

from pathlib import Path

import pytest
from kineto import Recording
from support import report, run
from watches import BLOCKED, EVENT_LOOP, IDLE, LOOP, MODEL, MS, NATIVE, WAITING, Process, code

DECODE = {"requests": 4, "tokens": 4, "context_tokens": 800, "preempted": 0}
SEEDS = range(4)


def worker(fault=lambda process: None, seed=0, folder="watch", seconds=10, **options):
    """Steps of 8 ms, among which come prompts of up to 200 ms."""
    process = Process(seed=seed, **options)
    while process.now < seconds * 1000 * MS:
        if process.chance.random() < 0.03:
            tokens = process.chance.randrange(10, 1000)
            process.step("mixed", **{**DECODE, "tokens": tokens})
            process.spend(8 + tokens / 10 + tokens**2 / 10_000, MODEL)
        else:
            process.step(**DECODE)
            process.spend(7.7, MODEL)
        process.spend(0.3, code("schedule"))
        fault(process)
    process.write(folder)
    return process


def read(*options):
    result = report("trace", "report", "watch", *options)
    for trace in result["traces"]:
        for stage in trace["stages"]:
            assert sum(stage["account"].values()) == stage["wall_ns"]
            assert min(stage["account"].values()) >= 0
        for cause, ns in trace["account"].items():
            assert sum(each["account"].get(cause, 0) for each in trace["findings"]) <= ns
    return result


def causes():
    return [(it["kind"], (it["code"] or "").rpartition(": ")[2]) for it in read()["findings"]]


def screen(*options):
    return " ".join(run("trace", "report", "watch", *options).out.split())


def every(count, action):
    return lambda process: process.steps % count or action(process)


@pytest.mark.parametrize("seed", SEEDS)
def test_long_prompts_are_no_stalls_and_the_next_command_is_named(seed):
    worker(seed=seed)
    (trace,) = read()["traces"]
    assert (trace["role"], trace["findings"], trace["warnings"]) == ("worker", [], [])
    assert not any(step["stall_ns"] for step in trace["steps"])
    assert "No finding" in screen() and "patch-executor capture --stage decode" in screen()


def test_steps_have_their_batches():
    worker(seconds=1)
    step = next(it for it in read()["traces"][0]["steps"] if it["stage"] == "decode")
    assert DECODE.items() <= step.items()
    assert "steps of 4 requests: median 8." in screen()


@pytest.mark.parametrize("seed", SEEDS)
def test_slow_python_is_found_at_its_line_with_its_share(seed):
    def rank(process):
        process.spend(0.5, code("rank", line=22))
        process.spend(3, (*code("rank", line=25)[:-1], "heapq.py(9): nsmallest", code("")[-1]))

    process = worker(rank, seed)
    (finding,) = read()["findings"]
    assert (finding["kind"], finding["line"]) == ("host-work", 25)
    assert finding["percent"] == pytest.approx(3.5 * MS * process.steps / process.now * 100, abs=6)
    assert finding["ns"] == pytest.approx(3.5 * MS, rel=0.25)
    assert "rank (engine/parts.py:25)" in screen() and "Of the time" in screen()


def test_host_work_that_is_spread_over_inner_functions_is_named_by_the_outer():
    def plan(process):
        for part in range(6):
            process.spend(0.6, (*code("plan")[:2], f"a.py({part}): part{part}", *code("")[2:]))

    worker(plan)
    assert causes() == [("host-work", "plan")]


def test_the_caller_of_generated_code_is_not_blamed_for_it():
    generated = (*code("run_graph")[:-1], "/tmp/torchinductor_a/b/c.py(9): call", code("")[-1])
    worker(lambda process: process.spend(3, generated))
    assert causes() == []


def test_a_few_samples_make_no_finding():
    worker(lambda process: process.spend(1.2, code("rank")), seconds=0.6)
    assert causes() == []


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rare_stall_is_found_in_either_kind_of_slice(seed):
    process = worker(every(150, lambda it: it.spend(200, code("flush", BLOCKED))), seed)
    (finding,) = read()["findings"]
    assert (finding["kind"], finding["line"]) == ("stall", 21) and "flush" in finding["code"]
    assert process.steps // 150 - 1 <= finding["count"] <= process.steps // 150
    assert finding["figures"]["longest_ns"] == pytest.approx(210 * MS, rel=0.15)


def test_without_batches_a_long_prompt_is_no_stall_but_a_pause_elsewhere_is():
    process = Process()
    for step in range(1, 800):
        process.step("")
        process.spend(8, MODEL)
        if step % 40 == 0:
            process.spend(150, (LOOP, "engine/models/llama.py(80): attend", "line 81", NATIVE))
        if step % 190 == 0:
            process.spend(150, code("flush", BLOCKED))
    process.write()
    assert causes() == [("stall", "flush")]


def test_a_collection_is_not_blamed_on_the_code_that_it_falls_in():
    collect = ("garbage collector", "garbage collection", 200, code("note"))
    process = worker(every(100, lambda it: it.measured(*collect)))
    (finding,) = read()["findings"]
    assert (finding["kind"], finding["code"]) == ("gc", None)
    assert f"The worker stopped {process.steps // 100} times to collect garbage" in screen()


def test_a_thread_that_holds_the_lock_is_named_and_the_true_step_is_given():
    def wait_for_lock(process):
        process.side_stack = ("kv.py(3): pack_blocks", "line 6", code("")[-1])
        process.spend(0.1 if process.is_short() else 16, (*MODEL[:-1], BLOCKED))

    worker(wait_for_lock)
    result = read()
    (finding,) = result["findings"]
    assert causes() == [("gil", "pack_blocks")] and finding["line"] == 6
    assert "thread 701" in finding["evidence"]
    decode = next(it for it in result["traces"][0]["stages"] if it["stage"] == "decode")
    assert decode["median_wall_ns"] == pytest.approx(24 * MS, rel=0.05)


def test_a_thread_that_holds_the_lock_is_named_though_the_steps_mostly_wait_for_other_ranks():
    def wait_for_lock(process):
        process.side_stack = code("pack_blocks")
        collective = (LOOP, "torch/distributed/distributed_c10d.py(2800): all_reduce", BLOCKED)
        process.spend(72 if process.is_short() else 112, collective)

    worker(wait_for_lock, seconds=20)
    assert causes() == [("gil", "pack_blocks")]


def test_a_thread_that_runs_while_the_steps_wait_for_the_device_is_innocent():
    def wait_for_device(process):
        process.side_stack, process.side_share = code("pack_blocks"), 0.3
        process.spend(15, code("synchronize", BLOCKED))

    worker(wait_for_device)
    assert causes() == []


@pytest.mark.parametrize("name, words", [("queued", "free core"), ("throttled", "CPU quota")])
def test_a_shortage_of_cpu_comes_after_the_code_that_adds_to_it(name, words):
    def compete(process):
        process.measured("waiting for a core", name, 12, MODEL)
        process.spend(5, code("rank"))

    worker(compete)
    assert causes() == [("host-work", "rank"), ("cpu-starved", "")]
    assert words in screen() and read()["traces"][0]["findings"][0]["kind"] == "host-work"


def test_steps_that_take_preempted_requests_back_are_a_finding():
    def resume(process):
        process.step("mixed", **{**DECODE, "tokens": 500, "preempted": 2})
        process.spend(83, MODEL)

    worker(every(50, resume))
    (finding,) = read()["findings"]
    assert finding["kind"] == "preemption"
    assert finding["figures"]["requests"] == 2 * finding["count"]
    assert finding["account"]["work"] == pytest.approx(75 * MS * finding["count"], rel=0.1)


def loop(role, *stays, rank=None):
    process = Process(role, rank)
    while process.now < 10_000 * MS:
        process.step(*["decode"] if role == "worker" else [""])
        for stay in stays:
            process.spend(*stay)
    process.write()
    return process


def test_workers_that_wait_for_the_scheduler_point_at_its_code():
    for rank in (0, 1):
        process = loop("worker", (8, MODEL), (5, WAITING), rank=rank)
    loop("scheduler", (8, WAITING), (5, code("rank")))
    loop("frontend", (2, code("detokenize")), (24, EVENT_LOOP))
    result = read()
    assert causes() == [("host-work", "rank")]
    assert result["findings"][0]["path"].endswith("scheduler.pt.trace.json")
    assert result["findings"][0]["ns"] == pytest.approx(5 * MS, rel=0.2)
    assert [trace["warnings"] for trace in result["traces"]] == [[]] * 4
    assert screen().startswith("10 s of 1 front end, 1 scheduler and 2 workers.")
    assert f"decode, {process.steps - 1} steps:" in screen()


def test_a_scheduler_that_runs_while_the_workers_do_costs_nothing():
    loop("worker", (13, MODEL), rank=0)
    loop("scheduler", (8, WAITING), (5, code("rank")))
    assert causes() == []


def test_a_scheduler_that_spins_in_a_queue_for_a_core_is_not_starved_but_may_stall():
    loop("worker", (90, MODEL), (10, WAITING), rank=0)
    process = Process("scheduler")
    for step in range(1, 100):
        process.step("")
        process.spend(30, WAITING)
        process.measured("waiting for a core", "queued", 70, WAITING)
        if step % 40 == 0:
            process.spend(180, code("flush", BLOCKED))
    process.write()
    assert causes() == [("stall", "flush")]


def test_a_worker_alone_can_only_point_at_another_process():
    loop("worker", (8, MODEL), (5, WAITING))
    assert causes() == [("other-process", "dequeue")]


def test_a_front_end_is_a_finding_only_if_it_or_one_function_is_very_busy():
    loop("worker", (8, MODEL), (12, IDLE))
    loop("frontend", (20, code("scan")), (20, code("send")), (60, EVENT_LOOP))
    assert causes() == []
    loop("frontend", (50, code("scan")), (50, EVENT_LOOP))
    assert causes() == [("host-work", "scan")] and "The front end is busy in" in screen()
    loop("frontend", (90, code("scan")), (10, code("send", NATIVE)))
    (finding,) = read()["findings"]
    assert finding["summary"] == "The front end is never idle; most is scan (engine/parts.py:21)"
    assert finding["ns"] == pytest.approx(18 * MS, rel=0.1), "it is for one step of the worker"


def test_waiting_for_requests_lengthens_no_step():
    worker(every(20, lambda process: process.spend(900, IDLE)))
    (trace,) = read()["traces"]
    decode = next(it for it in trace["stages"] if it["stage"] == "decode")
    assert trace["findings"] == [] and decode["max_wall_ns"] < 12 * MS


@pytest.mark.parametrize("stack", [IDLE, code("poll")])
def test_an_idle_server_is_a_result(stack):
    process = Process()
    process.spend(3000, stack)
    process.write()
    assert causes() == []
    assert "No step ran." in screen() and "capture" not in screen()


def test_the_hosts_table_and_the_flame_graph_stand_for_all_of_the_steps():
    loop("worker", (6, MODEL), (3, code("rank")))
    (trace,) = read()["traces"]
    times = {row["name"].rpartition(": ")[2]: row["ns"] / MS for row in trace["host"]}
    assert times == pytest.approx({"forward": 6667, "rank": 3333}, abs=500)
    assert "rank;line 21;<running Python> " in screen("--format=folded", "--by=host")
    assert " 0 ns" not in screen("--by=rank") + screen("--by=step", "--top=3")


def test_a_diff_compares_the_workers_true_steps_and_names_the_function():
    worker(folder="before")
    worker(lambda process: process.spend(4, code("rank")), seed=1)
    loop("frontend", (30, EVENT_LOOP))
    diff = report("trace", "diff", "before", "watch", "--fail-wall-above=30", code=3)
    assert diff["exceeded"] == ["decode"] and "in rank (engine/parts.py:20)" in diff["summary"]
    (stage,) = (it for it in diff["stages"] if it["stage"] == "decode")
    assert stage["median_wall"]["percent"] == pytest.approx(50, abs=2)
    assert stage["median_is_unrecorded"] and stage["device"] is None
    assert stage["rows"][0]["name"].endswith("rank")
    for option, words in ("--fail-above=5", "a watch does not"), ("--by=op", "no rows by op"):
        assert words in run("trace", "diff", "before", "watch", option, code=1).err
    assert "Count" not in run("trace", "diff", "before", "watch").out
    assert "is of a watch" in run("trace", "diff", "watch", capture(), code=1).err


def capture(collects=(), resumes=()):
    """Eight steps, each of which waits for a kernel of 4 ms, or of 20 if it resumes a request."""
    recording = Recording()
    for step in range(8):
        ns = (20 if step in resumes else 4) * MS
        with recording.range(f"step {step} decode"), recording.frames("engine.py(1): step"):
            with recording.range(f"batch requests=3 tokens=3 preempted={int(step in resumes)}"):
                pass
            recording.launch(("gemm", ns))
            recording.now += ns
            if step in collects:
                with recording.range("garbage collection"):
                    recording.now += 50 * MS
    return recording.write(Path("capture.json"))


def test_a_capture_has_collections_and_preemption_too():
    (trace,) = report("trace", "report", capture(collects=[2], resumes=[4, 5]))["traces"]
    assert trace["role"] is None
    assert [step["preempted"] for step in trace["steps"]] == [0, 0, 0, 0, 1, 1, 0, 0]
    found = {it["kind"]: it["ns"] * 8 / MS for it in trace["findings"]}
    assert found == pytest.approx({"gc": 50, "preemption": 32}, rel=0.01)
