"""The floor of a step, on a real trace from an H200 to which a device's facts are added."""

import gzip
import json

import pytest
from support import ROOT, report, run, write

CASES = ROOT / "tests/trace/cases/h200"
# Four layers with attention and a gated MLP, and the head, in bfloat16.
WEIGHT_BYTES = 2 * 4096 * (4 * (4 * 4096 + 3 * 12288) + 32000)
H200 = {"weight_bytes": WEIGHT_BYTES, "bandwidth": 4_814_304_000_000}


def with_floor(name, floor):
    trace = json.loads(gzip.decompress((CASES / f"{name}.json.gz").read_bytes()))
    return write("t.json", json.dumps({**trace, "patchExecutor": {"format": 1, "floor": floor}}))


def figures(path):
    (stage,) = report("trace", "report", path)["traces"][0]["stages"]
    return stage["read_bytes"], stage["floor_ns"]


def test_the_line_stands_under_the_verdict():
    path = with_floor("graph", H200)
    assert figures(path) == (WEIGHT_BYTES, WEIGHT_BYTES * 10**9 // H200["bandwidth"])
    verdict, floor = run("trace", "report", path, env={"COLUMNS": "200"}).out.split("\n")[1:3]
    assert verdict.startswith("decode, 5 steps on NVIDIA H200")
    assert floor == (
        "Reading 2.01 GB of weights takes at least 417 us at this GPU's 4.81 TB/s: 32% of the step."
    )


@pytest.mark.parametrize(
    "floor, read_bytes",
    [
        ({**H200, "bandwidth": None}, WEIGHT_BYTES),
        ({**H200, "weight_bytes": 10 * WEIGHT_BYTES}, 10 * WEIGHT_BYTES),  # Above the step.
        ({**H200, "weight_bytes": None}, None),
        ({**H200, "weight_bytes": 1 << 62}, None),
        (None, None),
    ],
)
def test_there_is_no_floor_where_a_fact_is_unknown_or_cannot_be_right(floor, read_bytes):
    path = with_floor("graph", floor)
    assert figures(path) == (read_bytes, None)
    assert "Reading" not in run("trace", "report", path).out


def test_products_are_judged_against_the_device():
    shapes = f"--stacks-from={CASES / 'eager-shapes.json.gz'}"

    def slow_kernels(bandwidth):
        path = with_floor("graph", {**H200, "bandwidth": bandwidth})
        findings = report("trace", "report", path, shapes)["findings"]
        return [it["summary"] for it in findings if it["kind"] == "slow-kernel"]

    assert slow_kernels(H200["bandwidth"]) == []
    assert "of the rate that this GPU allows" in slow_kernels(4 * H200["bandwidth"])[0]
