"""What only the comparison of ranks shows, and the one list of findings for several traces."""

import shutil
from pathlib import Path

import pytest
from kineto import Recording
from support import ROOT, report, run

KNOWN = ROOT / "tests/trace/cases/known"
US, MS = 10**3, 10**6
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL"


def kinds(holder):
    return [finding["kind"] for finding in holder["findings"]]


def checked(*arguments):
    """A report in which no findings together claim more of a cause than their stage has."""
    result = report("trace", "report", *arguments)
    for trace in result["traces"]:
        for stage in trace["stages"]:
            claims = [it["account"] for it in trace["findings"] if it["stage"] == stage["stage"]]
            for cause, ns in stage["account"].items():
                assert sum(claim.get(cause, 0) for claim in claims) <= ns, cause
    return result


def job(steps, kernels=("gemm",), stage=lambda number: "decode"):
    """Each step has each rank's time in each kernel. A collective of 100 us ends it."""
    for rank in range(len(steps[0])):
        recording = Recording(rank=rank)
        for number, times in enumerate(steps):
            start, longest = recording.now, max(times) * len(kernels) * US
            with recording.range(f"step {number} {stage(number)}"):
                recording.launch(*((kernel, times[rank] * US) for kernel in kernels))
                recording.launch((ALL_REDUCE, longest - times[rank] * len(kernels) * US + 100 * US))
            recording.now = start + longest + 100 * US
        recording.write(Path(f"ranks/{rank}.json"))
    return checked("ranks")


def test_a_rank_that_only_started_late_is_no_straggler():
    result = checked(KNOWN / "straggler-skew")
    assert result["straggler"] is None and "straggler" not in kinds(result)


def test_the_straggler_of_each_step_is_the_rank_with_the_prompt():
    result = checked(KNOWN / "dp-rotating")
    first = result["findings"][0]
    assert result["straggler"] is None
    assert first["kind"] == "straggler" and "whichever rank has a prompt" in first["summary"]
    assert first["figures"]["late_steps"] == 12
    assert first["figures"]["collective_ns"] == pytest.approx(4 * 40 * US, rel=0.02)
    assert first["ns"] == pytest.approx(4 * 4560 * US, rel=0.02)
    assert not any("communication" in kinds(trace) for trace in result["traces"])
    assert "changes from step to step" in run("trace", "report", KNOWN / "dp-rotating").out


def test_a_device_on_which_all_kernels_are_slower():
    result = checked(KNOWN / "slow-gpu")
    assert result["straggler"]["rank"] == 3
    assert "rank 3, whose GPU takes 1.45 times as long" in result["findings"][0]["summary"]
    assert kinds(result).count("slow-device") == 1
    for trace in result["traces"]:
        assert kinds(trace)[0] == "slow-device"
        assert not {"straggler", "communication"} & set(kinds(trace))


def test_a_prefill_that_the_host_left_early_is_bound_by_its_collective():
    result = checked(KNOWN / "overlap-timing.json.gz", "--stage", "prefill")
    (stage,) = result["traces"][0]["stages"]
    assert (stage["median_wall_ns"], stage["bound"]) == (60 * MS, "communication")
    assert (kinds(result)[0], result["findings"][0]["ns"]) == ("communication", 24 * MS)


def test_a_real_straggler_is_one_finding_with_its_code():
    result = checked(ROOT / "tests/trace/cases/h200/straggler")
    (late,) = [it for it in result["findings"] if "update_statistics" in (it["code"] or "")]
    assert late["kind"] == "straggler" and "rank 1" in late["summary"]
    assert late["ns"] == pytest.approx(5 * MS, rel=0.2)


def test_communication_keeps_what_is_not_waiting():
    waiting, late = job([(400, 900)] * 6)["traces"]
    assert {it["kind"]: it["account"] for it in waiting["findings"]} == {
        "straggler": {"communication": 6 * 500 * US},
        "communication": {"communication": 6 * 100 * US},
    }
    assert late["findings"][0]["account"] == {"work": 6 * 500 * US}
    assert "--ranks all" not in waiting["findings"][1]["advice"]


@pytest.mark.parametrize("kernels, kind", [("a", "straggler"), ("abc", "slow-device")])
def test_one_slow_kernel_is_not_a_slow_device(kernels, kind):
    assert kinds(job([(400, 900)] * 6, kernels))[0] == kind


def test_one_late_step_makes_no_straggler():
    result = job([(900, 900)] * 3 + [(900, 9000)] + [(900, 900)] * 3)
    assert result["straggler"] is None and "straggler" not in kinds(result)


def test_ranks_that_take_turns_have_no_one_straggler():
    result = job([(400, 900), (900, 400)] * 4)
    assert result["straggler"] is None
    assert "whichever rank has the most work" in result["findings"][0]["summary"]


def test_a_rank_that_is_late_in_one_stage():
    result = job([(900, 900), (800, 900)] * 5, stage=lambda n: "prefill" if n % 2 else "decode")
    assert result["straggler"]["rank"] == 1
    assert [it["stage"] for it in result["findings"] if it["kind"] == "straggler"] == ["prefill"]


def test_a_lone_rank_in_wait_tensor_is_told_to_capture_all():
    recording = Recording(rank=0)
    for number in range(4):
        with recording.range(f"step {number} decode"):
            for name, ns in ("aten::mm", MS), ("_c10d_functional::wait_tensor", 9 * MS):
                with recording.operator(name):
                    recording.now += ns
    result = checked(recording.write(Path("a.json")))
    (trace,) = result["traces"]
    assert trace["stages"][0]["bound"] == trace["categories"][0]["name"] == "communication"
    assert kinds(result) == ["communication"] and "--ranks all" in result["findings"][0]["advice"]


def test_several_traces_give_each_cause_once_with_its_path():
    stall, gap = KNOWN / "rare-stall.json.gz", KNOWN / "spread-host-gap.json.gz"
    result = checked(gap, stall, shutil.copy(stall, "again.json.gz"))
    assert kinds(result) == ["stall", "host-gap"]
    assert result["findings"][1]["path"] == str(gap)
    for finding in result["findings"]:
        path = finding.pop("path")
        assert finding in next(it for it in result["traces"] if it["path"] == path)["findings"]


def test_an_api_servers_event_loop_only_waits():
    recording = Recording()
    with recording.frames("uvloop/__init__.py(92): run", "asyncio/runners.py(118): run"):
        for _ in range(10):
            recording.now += 30 * MS
            with recording.frames("engine/detokenizer.py(40): update"):
                recording.now += MS
    findings = checked(recording.write(Path("a.json")))["findings"]
    assert [finding["code"] for finding in findings] == ["engine/detokenizer.py(40): update"]
