"""Each account adds up to the recorded time, and no finding has more than its part of it.

test_findings_property.py checks the same on simulated servers.
"""

from pathlib import Path

import pytest
from accountcheck import account_faults, recorded_time_faults
from kineto import LABELS, random_recording
from support import ROOT, report

TESTS = ROOT / "tests"
# The oracle reads neither Nsight's exports nor damaged files, so those have only to add up.
WHOLE = sorted([*TESTS.glob("fixtures/**/*.json.gz"), *TESTS.glob("trace/cases/**/*.json.gz")])
OTHERS = sorted([*TESTS.glob("trace/cases/**/*.sqlite"), *TESTS.glob("*/**/*trace*/*.json")])
RANKS = sorted({path.parent for path in WHOLE if path.name.startswith("rank")})


def short(path):
    return str(path.relative_to(TESTS))


def check(path):
    result = report("trace", "report", path)
    assert account_faults(result) == []
    assert recorded_time_faults(result) == []


@pytest.mark.parametrize("path", WHOLE, ids=short)
def test_each_stored_trace(path):
    check(path)


@pytest.mark.parametrize("path", RANKS, ids=short)
def test_ranks_together(path):
    assert account_faults(report("trace", "report", path)) == []


def test_exports_and_damaged_traces():
    results = [report("trace", "report", path, code=None) for path in OTHERS]
    read = [result for result in results if "traces" in result]
    assert len(read) > 10
    assert [fault for result in read for fault in account_faults(result)] == []


@pytest.mark.parametrize("writer", LABELS)
@pytest.mark.parametrize("npu", [False, True])
def test_random_traces(writer, npu):
    first_seed = 1000 + 100 * list(LABELS).index(writer)
    for seed in range(first_seed, first_seed + 10):
        check(random_recording(seed, writer, npu).write(Path(f"{seed}.json")))


def test_each_kind_of_imbalance_is_caught():
    def spoiled():
        result = report("trace", "report", TESTS / "trace/cases/known/spread-host-gap.json.gz")
        return result, result["traces"][0]

    result, trace = spoiled()
    trace["account"]["work"] += 1
    assert account_faults(result) and recorded_time_faults(result)

    result, trace = spoiled()
    trace["account"]["work"] += 1
    trace["stages"][0]["account"]["work"] += 1
    assert account_faults(result)

    result, trace = spoiled()
    trace["findings"].append(trace["findings"][0])
    assert account_faults(result)

    result, trace = spoiled()
    trace["findings"][0]["ns"] *= 2
    assert account_faults(result)
