"""Nsight Systems exports, as `trace report` reads them."""

import json
import sqlite3
from pathlib import Path

from nsight import WHOLE_GRAPHS, Export
from support import run

LABEL = "[Executor] _forward_step 0: 0 ctx reqs, 4 gen reqs"


def report(path="a.sqlite"):
    (trace,) = json.loads(run("trace", "report", path, "--format=json").out)["traces"]
    return trace


def times(rows):
    return {row["name"]: row["ns"] for row in rows}


def test_work_steps_and_ranges():
    export = Export(Path("no-ending"), string_ids=True)
    export.iteration(LABEL, [(3, ["norm", "Memcpy"]), (None, ["Memset"])], 100)
    export.close()
    (step,) = report("no-ending")["steps"]
    assert (step["label"], step["stage"], step["device_ns"]) == (LABEL, "decode", 1600)
    assert sorted(run("trace", "report", "no-ending", "--format=folded").out.splitlines()) == [
        "Memset 600",
        "layer_wise_benchmarks layer_idx 3;Memcpy HtoD 600",
        "layer_wise_benchmarks layer_idx 3;norm 400",
    ]


def test_processes_do_not_share_correlation_ids():
    export = Export(Path("a.sqlite"))
    for pid, operator in [(200, "aten::mm, op_id = 7"), (300, "aten::add, seq = 2, op_id = 9")]:
        export.process(pid)
        export.iteration(operator, [(None, ["k"])], pid)
    export.close()
    assert times(report()["ops"]) == {"aten::mm": 200, "aten::add": 300}


def test_a_graph_that_was_recorded_as_a_whole_is_one_piece_of_work():
    export = Export(Path("a.sqlite"))
    export.iteration(LABEL, [(None, ["k", "qkv", "out"])], 100, graph=True)
    name = export.string("cudaGraphLaunch_v10000")
    export.close(f"{WHOLE_GRAPHS} UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET nameId = {name}")
    trace = report()
    assert times(trace["kernels"]) == {"k": 100, "CUDA graph (recorded as a whole)": 610}
    assert trace["graph_ns"] == 710
    assert any("--cuda-graph-trace=node" in warning for warning in trace["warnings"])


def test_negative_durations_stay_out_of_the_sums():
    export = Export(Path("a.sqlite"))
    export.iteration(LABEL, [(None, ["norm", "Memset"])], 100)
    export.close("UPDATE CUPTI_ACTIVITY_KIND_MEMSET SET end = start - 1")
    trace = report()
    assert trace["device_ns"] == 400
    assert any("1 event has a negative duration" in warning for warning in trace["warnings"])


def test_another_database_is_no_export():
    database = sqlite3.connect("a.sqlite")
    database.execute("CREATE TABLE people (name TEXT)")
    database.close()
    assert "not an Nsight Systems export" in run("trace", "report", "a.sqlite", code=1).err
