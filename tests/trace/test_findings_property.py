"""The findings of `trace report` on simulated servers, and the simulation and its checks."""

from dataclasses import replace

import pytest
from findingcheck import HEALTHY, KINDS, Verdict, check, judge, report_on, shortfalls, summary
from simulator.cases import LEAST_SAVING, MOST_SAVING, case_of
from simulator.server import HOST_WORK, LATE_RANK, Fault
from simulator.timing import UNRECORDED, build, recorded, run, step_times
from support import PROGRAM

# The last digit of a seed chooses its fault.
FAULTY_SEEDS = range(7)
LATE_SEED = 6
HEALTHY_SEED = 7


def test_the_planted_fault_comes_first_and_within_its_bound():
    verdicts = check(range(150), PROGRAM)
    assert not shortfalls(list(verdicts.values())), summary(verdicts, 5)


def true_report(case):
    """What a flawless analysis would say of a faulty server."""
    saving = max(case.saving("decode", costs)[0] for costs in (UNRECORDED, recorded(case.server)))
    finding = {
        "kind": min(KINDS[case.fault.kind]),
        "stage": "decode",
        "code": min(case.culprits()),
        "ns": round(saving * 1000),
    }
    late = case.fault.kind == LATE_RANK
    traces = [{"rank": rank, "findings": []} for rank in range(case.server.ranks)]
    traces[case.fault.rank if late else 0]["findings"].append(finding)
    return {"traces": traces, "straggler": {"rank": case.fault.rank} if late else None}, finding


@pytest.mark.parametrize("seed", FAULTY_SEEDS)
def test_a_wrong_kind_code_order_or_bound_is_caught(seed):
    case = case_of(seed)
    report, finding = true_report(case)
    assert judge(case, report) == Verdict(case.fault.kind)

    for field, value in (("kind", "another"), ("code", case.server.code.loop)):
        report, finding = true_report(case)
        finding[field] = value
        assert judge(case, report).wrong

    report, finding = true_report(case)
    for trace in report["traces"]:
        trace["findings"].insert(0, {**finding, "kind": "another"})
    assert judge(case, report).wrong

    report, finding = true_report(case)
    finding["ns"] *= 0.85
    assert judge(case, report).exceeded


def test_the_wrong_rank_is_caught():
    case = case_of(LATE_SEED)
    report, finding = true_report(case)
    for trace in report["traces"]:
        trace["findings"] = [finding]
    report["straggler"]["rank"] = (case.fault.rank + 1) % case.server.ranks
    assert "is late" in judge(case, report).wrong


@pytest.mark.parametrize(
    "kind, accused",
    [("host-work", True), ("launch-bound", True), ("sync", True), ("communication", False)],
)
def test_an_accusation_of_a_healthy_server_is_caught(kind, accused):
    case = case_of(HEALTHY_SEED)
    findings = [{"kind": kind, "code": "a.py(1): f", "ns": 1}]
    assert bool(judge(case, {"traces": [{"findings": findings}]}).wrong) == accused
    assert judge(case, {"traces": [], "straggler": {"rank": 0}}).wrong


@pytest.mark.parametrize(
    "missed, accused, exceeded, unmet", [(5, 2, 0, 0), (6, 2, 0, 1), (5, 3, 0, 1), (5, 2, 1, 1)]
)
def test_each_limit_is_enforced(missed, accused, exceeded, unmet):
    verdicts = [Verdict(HOST_WORK, "x" * (n < missed), "x" * (n < exceeded)) for n in range(100)]
    verdicts += [Verdict(HEALTHY, "x" * (n < accused)) for n in range(100)]
    assert len(shortfalls(verdicts)) == unmet


def test_each_fault_is_worth_fixing():
    for case in map(case_of, range(30)):
        if case.fault:
            saving, step = case.saving("decode", UNRECORDED)
            assert LEAST_SAVING - 0.01 < saving / step < MOST_SAVING + 0.01


def plain_server(**changes):
    """Four layers on an H200, in one graph, with every product at the full 4.2 TB/s."""
    server = case_of(HEALTHY_SEED).server
    model = dict(layers=4, hidden=4096, intermediate=12288, vocabulary=32000, batch=4, context=256)
    device = dict(device="NVIDIA H200", bandwidth=4.2e6, flops=700e6, streams=1, ranks=1)
    loop = dict(mode="graph", overlap=True, stages=("decode",) * 8, chores=(), dispatch=5)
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

    # The helper, and the replay of 39 kernels.
    recording = step_time(waiting, costs=recorded(replace(waiting, slowdown=1)))
    assert recording - step_time(waiting) == pytest.approx(132 + 39 * 1.1, rel=0.03)

    # Rank 0 waits for rank 1.
    ranks = plain_server(overlap=False, ranks=2)
    late = Fault(LATE_RANK, "between", 1000, 0, 1)
    assert step_time(ranks, late) - step_time(ranks) == pytest.approx(1000, rel=0.03)


@pytest.mark.parametrize("seed", range(10))
def test_a_simulated_trace_is_read_whole(seed, tmp_path):
    case = case_of(seed)
    traces = report_on(case, PROGRAM, tmp_path)["traces"]
    timelines = run(case.server, case.program, recorded(case.server))
    assert len(traces) == case.server.ranks
    for trace, timeline in zip(traces, timelines):
        busy = sum(end - start for _, start, end, _ in timeline.kernels)
        assert trace["device_ns"] == pytest.approx(busy * 1000, rel=1e-4)
        assert len(trace["steps"]) == len(case.server.stages)
