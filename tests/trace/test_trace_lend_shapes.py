"""--stacks-from lends an operator's shapes only where the reference ran the same batch."""

import json
from pathlib import Path

import pytest
from kineto import LABELS, Recording
from support import run

LAYERS = 3


def work(recording, batch, call, gemm="gemm_kernel"):
    """A product in two kernels. Batches 7 and 8 have one grid, and None has no grid."""
    products = LAYERS if call == "cudaGraphLaunch" else 1
    recording.launch(*[(gemm, 900), ("reduce_kernel", 100)] * products, call=call)
    for index, text in enumerate(recording.events):
        if batch and '"cat": "kernel"' in text and "grid" not in text:
            grid = f'"args": {{"grid": [{(batch + 1) // 2}, 1, 1], '
            recording.events[index] = text.replace('"args": {', grid)


def step(recording, requests):
    label = LABELS["vllm"](0, 0, requests) if requests else LABELS["live"](recording.now, 0, 1)
    return recording.range(label)


def dims(batch, width=64):
    return [[batch, width], [width, 32]]


def eager(recording, batch, labelled=False, width=64, stride=64, **more):
    with step(recording, labelled and batch):
        for layer in range(LAYERS):
            with recording.frames(f"nn.Module: Layer_{layer}", "engine/op.py(3): op"):
                start = recording.now
                recording.now += 10
                work(recording, batch, "cudaLaunchKernel", **more)
                args = {"Input Dims": dims(batch or 8, width), "Input type": ["float", "float"]}
                args["Input Strides"] = [[stride, 1], [32, 1]]
                duration = recording.now - start
                recording.add(start, duration, cat="cpu_op", name="aten::mm", args=args)


def lent_calls(lender, *batches, labelled=False):
    graph = Recording()
    for batch in batches:
        with step(graph, labelled and batch), graph.frames("engine/graphs.py(9): replay"):
            work(graph, batch, "cudaGraphLaunch")
    files = graph.write(Path("graph.json")), "--stacks-from", lender.write(Path("lender.json"))
    (trace,) = json.loads(run("trace", "report", *files, "--format=json").out)["traces"]
    assert trace["lent_ns"] == trace["graph_ns"]
    assert {row["operator"] for row in trace["calls"]} == {"aten::mm"}
    return trace["calls"]


def lent_shapes(lender, *batches, **more):
    rows = lent_calls(lender, *batches, **more)
    return sorted((row["shapes"] for row in rows if row["name"] == "gemm_kernel"), key=str)


def lender_of(*batches, **more):
    lender = Recording()
    for batch in batches:
        eager(lender, batch, **more)
    return lender


def test_each_replay_gets_the_shapes_of_its_own_batch():
    assert lent_shapes(lender_of(2, 4, 8, 16, 4), 8, 4, 32) == [None, dims(4), dims(8)]


def test_each_replayed_call_counts_once_for_all_its_kernels():
    rows = lent_calls(lender_of(8), 8, 8)
    assert sum(row["flops"] or 0 for row in rows) == 2 * LAYERS * (2 * 8 * 64 * 32)


@pytest.mark.parametrize(
    "reference, labelled, shapes",
    [([7], True, None), ([7, 8], True, dims(8)), ([7, 8], False, None)],
)
def test_only_requests_tell_batches_with_one_grid_apart(reference, labelled, shapes):
    assert lent_shapes(lender_of(*reference, labelled=labelled), 8, labelled=labelled) == [shapes]


@pytest.mark.parametrize("change", [{"width": 63}, {"stride": 0}])
def test_shapes_that_change_within_a_batch_size_are_not_lent(change):
    lender = lender_of(8)
    eager(lender, 8, **change)
    assert lent_shapes(lender, 8) == [None]


def test_a_kernel_of_the_same_family_is_not_enough():
    assert lent_shapes(lender_of(8, gemm="gemm_kernel2"), 8) == [None]


def test_equal_names_without_grids_are_not_enough():
    assert lent_shapes(lender_of(None), None) == [None]
