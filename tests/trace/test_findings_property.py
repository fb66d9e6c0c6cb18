"""The findings of `trace report` on simulated servers, and the simulation and its checks."""

from dataclasses import replace

import pytest
from findingcheck import (
    HEALTHY,
    Verdict,
    check,
    imbalance,
    judge,
    report_on,
    right_kinds,
    shortfalls,
    summary,
)
from simulator.cases import KINDS, LEAST_SAVING, Case, case_of
from simulator.server import (
    DRAINED_QUEUE,
    FAULTS,
    GRAPH_MISS,
    HOST_GAP,
    HOST_WORK,
    LATE_RANK,
    SLOW_DEVICE,
    STALL,
    SYNC,
    Chore,
    Fault,
)
from simulator.timing import UNRECORDED, build, run, step_times
from support import PROGRAM

HEALTHY_SEED = KINDS.index(None)


def test_the_planted_fault_comes_first_and_every_account_adds_up():
    verdicts = check(range(6 * len(KINDS)), PROGRAM)
    assert not shortfalls(list(verdicts.values())), summary(verdicts, 5)


def true_report(case):
    """What a flawless analysis would say of a faulty server."""
    finding = {
        "kind": min(right_kinds(case)),
        "stage": "decode",
        "code": min(case.culprits() or [None]),
        "ns": round(case.saving("decode", UNRECORDED)[0] * 1000),
        "may_save_less": False,
        "path": case.fault.rank,
    }
    traces = [{"rank": n, "path": n, "findings": [finding]} for n in range(case.server.ranks)]
    late = {"rank": case.fault.rank}
    return {"traces": traces, "findings": [finding], "straggler": late}, finding


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_kind_code_order_or_size_is_caught(fault):
    case = case_of(KINDS.index(fault))
    report, finding = true_report(case)
    assert judge(case, report) == Verdict(fault)

    report["findings"].insert(0, {**finding, "kind": "another"})
    assert judge(case, report).wrong

    report, finding = true_report(case)
    finding["code"] = case.server.code.loop
    assert bool(judge(case, report).wrong) == (case.culprits() is not None)

    for factor in (0.1, 20):
        report, finding = true_report(case)
        finding["ns"] *= factor
        assert judge(case, report).missized


@pytest.mark.parametrize("fault", [LATE_RANK, SLOW_DEVICE])
def test_the_wrong_rank_is_caught(fault):
    case = case_of(KINDS.index(fault))
    report, _ = true_report(case)
    report["straggler"]["rank"] = (case.fault.rank + 1) % case.server.ranks
    assert "is late" in judge(case, report).wrong


@pytest.mark.parametrize(
    "kind, accused",
    [("host-work", True), ("stall", True), ("slow-device", True), ("communication", False)],
)
def test_an_accusation_of_a_healthy_server_is_caught(kind, accused):
    case = case_of(HEALTHY_SEED)
    findings = [{"kind": kind, "stage": "decode", "code": "a.py(1): f", "ns": 1}]
    assert bool(judge(case, {"findings": [], "traces": [{"findings": findings}]}).wrong) == accused
    assert judge(case, {"traces": [], "straggler": {"rank": 0}}).wrong


def test_an_account_of_another_time_is_caught(tmp_path):
    case = case_of(HEALTHY_SEED)
    report = report_on(case, PROGRAM, tmp_path)
    assert not imbalance(case, report)
    slower = replace(case, server=replace(case.server, slowdown=10 * case.server.slowdown))
    assert "ran for" in imbalance(slower, report)


@pytest.mark.parametrize(
    "missed, missized, accused, unbalanced, unmet",
    [(5, 4, 2, 0, 0), (6, 4, 2, 0, 1), (5, 5, 2, 0, 1), (5, 4, 3, 0, 1), (5, 4, 2, 1, 1)],
)
def test_each_limit_is_enforced(missed, missized, accused, unbalanced, unmet):
    verdicts = [
        Verdict(HOST_WORK, "x" * (n < missed), "x" * (n >= 100 - missized)) for n in range(100)
    ]
    verdicts += [
        Verdict(HEALTHY, "x" * (n < accused), "", "x" * (n < unbalanced)) for n in range(100)
    ]
    assert len(shortfalls(verdicts)) == unmet


def test_each_fault_is_worth_fixing():
    for case in map(case_of, range(len(FAULTS))):
        saving, step = case.saving("decode", UNRECORDED)
        assert LEAST_SAVING * step <= saving < step


def plain_server(**changes):
    """Four layers on an H200, in one graph, with every product at the full 4.2 TB/s."""
    server = case_of(HEALTHY_SEED).server
    model = dict(layers=4, hidden=4096, intermediate=12288, vocabulary=32000, batch=4, context=256)
    device = dict(device="NVIDIA H200", bandwidth=4.2e6, flops=700e6, streams=1, ranks=1)
    loop = dict(mode="graph", overlap=True, stages=("decode",) * 8, chores=(), dispatch=5)
    loop.update(batches=(4,) * 8, is_captured=True, is_timed=True, first_use=0, noise=0.02)
    efficiency = dict.fromkeys(server.efficiency, 1)
    return replace(server, **{**model, **device, **loop, "efficiency": efficiency, **changes})


def step_time(server, fault=None, costs=UNRECORDED):
    return step_times(server, run(server, build(server, fault), costs))["decode"]


def test_steps_take_as_long_as_worked_out_by_hand():
    weights = 4 * (4 * 4096 * 4096 + 3 * 4096 * 12288) + 4096 * 32000
    cache = 4 * 2 * 4 * 256 * 4096
    device = 2 * (weights + cache) / 4.2e6 + 41 * 1.3  # Each of 41 kernels has a fixed cost.
    overlapped, waiting = plain_server(), plain_server(overlap=False)
    assert step_time(overlapped) == pytest.approx(device, rel=0.02)
    assert step_time(waiting) == pytest.approx(device + 16, rel=0.02)

    # Overlap hides host work up to the length of a step. Waiting hides none.
    short, long = (Fault(HOST_WORK, "between", size, 0, 0) for size in (300, 2000))
    assert step_time(overlapped, short) == pytest.approx(step_time(overlapped))
    assert step_time(overlapped, long) == pytest.approx(2000 + 30, rel=0.03)
    assert step_time(waiting, short) - step_time(waiting) == pytest.approx(300, rel=0.03)

    # A blocking copy keeps the device from hiding the work that follows it.
    preparing = plain_server(chores=(Chore("a.py(1): prepare", "inputs", 0.5),))
    lost = step_time(preparing, Fault(DRAINED_QUEUE, "before", 1, 0, 0)) - step_time(overlapped)
    assert step_time(preparing) == pytest.approx(step_time(overlapped), rel=0.01)
    assert lost == pytest.approx(preparing.weights_time() / 2 + 25, rel=0.06)

    # The helper, and the replay of 39 kernels.
    recording = step_time(waiting, costs=UNRECORDED._replace(profiler=True))
    assert recording - step_time(waiting) == pytest.approx(132 + 39 * 1.1, rel=0.03)

    # Rank 0 waits for rank 1.
    ranks = plain_server(overlap=False, ranks=2)
    late = Fault(LATE_RANK, "between", 1000, 0, 1)
    assert step_time(ranks, late) - step_time(ranks) == pytest.approx(1000, rel=0.03)


@pytest.mark.parametrize("seed", range(10))
def test_a_simulated_trace_is_read_whole(seed, tmp_path):
    case = case_of(seed)
    traces = report_on(case, PROGRAM, tmp_path)["traces"]
    assert len(traces) == case.server.ranks
    for trace, timeline in zip(traces, case.timelines):
        busy = sum(end - start for _, start, end, _ in timeline.kernels)
        assert trace["device_ns"] == pytest.approx(busy * 1000, rel=1e-4)
        assert len(trace["steps"]) == len(case.server.stages)


def traces_of(server, fault, folder):
    case = Case(server, fault, build(server, fault), build(server, None), lends=False)
    return report_on(case, PROGRAM, folder)["traces"]


def findings_of(server, fault, folder):
    (trace,) = traces_of(server, fault, folder)
    return [each for each in trace["findings"] if each["kind"] != "small-kernels"]


def test_an_upload_before_the_label_is_a_sync(tmp_path):
    chores = (Chore("a.py(1): prepare", "inputs", 0.5),)
    server = plain_server(chores=chores, is_captured=False, is_timed=False, label="sglang")
    first = findings_of(server, Fault(DRAINED_QUEUE, "before", 1, 0, 0), tmp_path)[0]
    assert (first["kind"], first["code"]) == ("sync", server.code.planted)


@pytest.mark.parametrize("place, kind", [("layer", "sync"), ("sampler", "host-work")])
def test_a_loop_of_waits_is_one_finding(place, kind, tmp_path):
    server = plain_server(mode="piecewise", overlap=False, hidden=8192, intermediate=28672)
    (finding,) = findings_of(server, Fault(SYNC, place, 20, 0, 0), tmp_path)
    assert (finding["kind"], finding["code"]) == (kind, server.code.planted)


def test_loading_a_kernel_that_the_profiler_does_not_mark_is_a_first_use(tmp_path):
    stages = ("decode",) * 4 + ("prefill",) + ("decode",) * 3
    server = plain_server(stages=stages, prompt=512, first_use=20_000, records_loading=False)
    (trace,) = traces_of(server, None, tmp_path)
    assert trace["account"]["first_use"] > 20e6 > 10 * trace["account"]["host_work"]


def test_a_large_gap_over_many_functions_is_one_finding(tmp_path):
    server = plain_server(overlap=False)
    findings = findings_of(server, Fault(HOST_GAP, "after", 2000, 0, 0), tmp_path)
    assert [each["kind"] for each in findings] == ["host-gap"]
    assert findings[0]["ns"] == pytest.approx(2e6, rel=0.1)


def test_a_pause_that_does_not_double_a_long_step_is_a_stall(tmp_path):
    server = plain_server(overlap=False, bandwidth=4.2e4)
    assert step_time(server) > 40_000
    (finding,) = findings_of(server, Fault(STALL, "before", 20_000, 0, 0, steps=(3,)), tmp_path)
    assert (finding["kind"], finding["count"]) == ("stall", 1)


def test_a_true_time_of_steps_with_a_graph_hides_no_miss(tmp_path):
    batches = (4,) * 5 + (5,) * 3
    server = plain_server(batches=batches, hidden=2048, intermediate=8192, label="vllm")
    first = findings_of(server, Fault(GRAPH_MISS, "graphs", 1, 0, 0), tmp_path)[0]
    assert (first["kind"], first["count"], first["may_save_less"]) == ("graph-miss", 3, True)


def test_waiting_for_a_rank_to_start_recording_is_no_communication(tmp_path):
    server = plain_server(ranks=4, is_timed=False, overlap=False)
    traces = traces_of(server, None, tmp_path)
    exposed = max(trace["exposed_collective_ns"] for trace in traces)
    assert max(trace["account"]["communication"] for trace in traces) < 0.75 * exposed
