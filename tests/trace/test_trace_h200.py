"""Real traces from an H200, of an engine into which each fault was put on purpose."""

import gzip
import json
from itertools import groupby
from pathlib import Path

import pytest
from support import ROOT, report, run

CASES = ROOT / "tests/trace/cases/h200"
ON_THE_HOST = {"host-work", "launch-bound", "sync"}
US, MS = 10**3, 10**6


def read(name, *options):
    (trace,) = report("trace", "report", CASES / f"{name}.json.gz", *options)["traces"]
    return trace


def found(trace, *kinds):
    return [finding for finding in trace["findings"] if finding["kind"] in kinds]


def sum_of(rows, name):
    return sum(row["ns"] for row in rows if row["name"] == name)


def test_a_healthy_graph_has_no_finding_about_the_host():
    trace = read("graph")
    (stage,) = trace["stages"]
    assert (stage["bound"], found(trace, *ON_THE_HOST)) == ("device", [])
    assert stage["median_wall_ns"] == pytest.approx(1.31 * MS, rel=0.01)  # The first took 4.51.
    assert trace["device_name"] == "NVIDIA H200"
    assert trace["warnings"] == []  # Though 93 kernels overlap the one before them.
    text = run("trace", "report", CASES / "graph.json.gz").out
    assert "busy 90%" in text and "the profiler's own" in text


def test_the_profiler_and_the_helper_have_their_own_row():
    trace = read("graph")
    assert sum(row["ns"] for row in trace["idle"]) == trace["idle_ns"]
    assert sum_of(trace["idle"], "(profiler)") > 0.7 * trace["idle_ns"]
    # Five graph launches, one request for a buffer, and the helper's frames.
    assert sum_of(trace["host"], "(profiler)") > 5 * (160 + 100) * US + 400 * US
    names = [row["name"] for row in trace["idle"] + trace["host"]]
    assert not [name for name in names if name.endswith((": enter", ": open_trace_range"))]


def test_every_kernel_of_the_graph_gets_its_eager_code():
    trace = read("graph", "--stacks-from", CASES / "eager.json.gz")
    assert trace["lent_ns"] == trace["graph_ns"] > 0
    assert found(trace, *ON_THE_HOST) == []

    def places(calls):
        return {(row["name"], row["module"], row["call_site"]) for row in calls if row["module"]}

    assert places(trace["calls"]) == places(read("eager")["calls"])


def test_an_eager_engine_is_bound_by_launching_and_says_how_little_is_known():
    trace = read("eager")
    first = trace["findings"][0]
    assert (first["kind"], trace["stages"][0]["bound"]) == ("launch-bound", "host")
    assert first["ns"] >= 1.3 * MS and "may save far less" in first["message"]
    assert found(trace, "host-work", "sync", "slow-layer") == []


def with_true_step(name, ns):
    """The server's own median step, added as `capture` adds it today."""
    trace = json.loads(gzip.decompress((CASES / f"{name}.json.gz").read_bytes()))
    trace["patchExecutor"] = {"format": 1, "unrecorded_wall_ns": {"decode": int(ns)}}
    Path("a.json").write_text(json.dumps(trace))
    return report("trace", "report", "a.json")["traces"][0], run("trace", "report", "a.json").out


def test_the_true_step_sets_what_launching_can_save():
    assert read("eager")["stages"][0]["unrecorded_wall_ns"] is None
    trace, text = with_true_step("eager", 2.24 * MS)
    assert trace["stages"][0]["unrecorded_wall_ns"] == 2.24 * MS
    assert "2.24 ms a step (8.24 ms while recorded, p99 14.6 ms), GPU busy 42%" in text
    first = trace["findings"][0]
    # The device is idle for 1.3 ms, of which a little is between steps or between queued kernels.
    assert first["kind"] == "launch-bound" and 1.1 * MS <= first["ns"] <= 1.3 * MS
    assert found(trace, "host-work", "sync") == [] and "far less" not in text + first["message"]


@pytest.mark.parametrize("name, true", [("graph", 1.02 * MS), ("eager", 0.96 * MS)])
def test_a_step_that_is_only_slow_while_recorded_is_bound_by_the_device(name, true):
    trace, _ = with_true_step(name, true)
    assert (trace["stages"][0]["bound"], found(trace, *ON_THE_HOST)) == ("device", [])


def test_work_on_the_host():
    first = read("eager-host")["findings"][0]
    assert (first["kind"], first["code"]) == ("host-work", "engine.py(113): update_statistics")
    assert first["ns"] == pytest.approx(9 * MS, rel=0.1)
    again, *others = with_true_step("eager-host", 11.7 * MS)[0]["findings"]
    assert (again["code"], again["ns"]) == (first["code"], pytest.approx(first["ns"], rel=0.01))
    assert all(other["ns"] < 2 * MS for other in others)


def test_waits_inside_a_step_are_a_finding_and_the_one_that_ends_it_is_none():
    trace = read("eager-sync")
    (sync,) = found(trace, "sync")
    assert sync["code"] == "engine.py(108): check_finite"
    assert sync["summary"].startswith("4 synchronisations")
    # A copy to pageable memory waits inside the copy.
    waits = {(row["name"].split()[-1], row["call"]): row["count"] for row in trace["waits"]}
    assert waits["check_finite", "cudaStreamSynchronize"] == 4 * 5
    assert waits["step", "cudaMemcpyAsync"] == 5


def test_a_slow_layer_comes_after_the_host_that_hides_it():
    trace = read("eager-slow-layer")
    assert trace["findings"][0]["kind"] == "launch-bound"
    (slow,) = found(trace, "slow-layer")
    assert slow["summary"].startswith("MLP_2 of Layer_2 takes 2.7 times as long")


@pytest.mark.parametrize("name, options", [("eager-shapes", ()), ("graph", ("--stacks-from",))])
def test_rates(name, options):
    trace = read(name, *options, *[CASES / "eager-shapes.json.gz"] * len(options))

    def rate(dimensions):
        row = next(row for row in trace["calls"] if row["flops"] and dimensions in row["shapes"])
        return row["bytes"] / row["ns"] / 1000

    assert rate([4096, 12288]) == pytest.approx(3.7, abs=0.15)
    assert rate([4096, 32000]) == pytest.approx(4.1, abs=0.15)
    assert found(trace, "slow-kernel") == []


def test_the_straggler_and_what_it_did():
    result = report("trace", "report", CASES / "straggler")
    assert result["straggler"]["rank"] == 1
    for trace in result["traces"]:
        (late,) = [each for each in found(trace, "straggler") if each["stage"] == "decode"]
        assert late["code"] == "engine.py(113): update_statistics"
        assert 4 * MS < late["ns"] < 6 * MS


def test_the_main_jobs_trace_has_steps():
    assert len(read("executor")["steps"]) == 6


def test_a_real_server_in_graphs():
    trace = read("transformers-graph")
    assert trace["stages"][0]["bound"] == "device"
    assert round(100 * sum_of(trace["categories"], "attention") / trace["device_ns"]) == 47
    assert sum(row["ns"] for row in trace["categories"]) == trace["device_ns"]


def test_the_layers_of_nsight_exports():
    eager, graph = (CASES / f"nsight-{name}.sqlite" for name in ["eager", "graph"])
    options = ["--eager-trace", eager, "--graph-trace", graph, "--iteration-label", "step"]
    text = run("trace", "layers", *options, "--layer-indices", 1).out
    rows = [line.split() for line in text.splitlines() if line.startswith("    1  ")]
    assert len(rows) == 30 + 1 and rows[-1][1] == "215.1"


def test_an_export_has_grids():
    (trace,) = report("trace", "report", CASES / "nsight-eager.sqlite")["traces"]
    assert [4, 24, 1] in [row["grid"] for row in trace["calls"]]


def test_the_sequence_of_a_layer_is_in_the_order_of_running():
    sequence = read("eager")["sequence"]
    assert len(sequence) == 30 and {row["count"] for row in sequence} == {1}
    heavy = [row["category"] for row in sequence if row["category"] in ("gemm", "attention")]
    assert [kind for kind, _ in groupby(heavy)] == ["gemm", "attention", "gemm"]
    text = run("trace", "report", CASES / "eager.json.gz", "--by", "sequence").out
    assert sum("engine.py:" in line for line in text.split("\n\n")[1].splitlines()) == 30
