"""Findings about the device's own work, and the rows that show it."""

from pathlib import Path

import pytest
from kineto import Recording
from support import ROOT, report

CASES = ROOT / "tests/trace/cases"
US, MS = 10**3, 10**6
GEMM = ("gemm", MS)
COPY = (
    "void at::native::elementwise_kernel<128, 4, at::native::gpu_kernel_impl_nocast<"
    "at::native::direct_copy_kernel_cuda(at::TensorIteratorBase&)::{lambda()#3}>>(int)"
)
SORT = "void at_cuda_detail::cub::DeviceSegmentedRadixSortKernel<float>(float const*)"


def case(name, *options):
    (trace,) = report("trace", "report", CASES / f"{name}.json.gz", *options)["traces"]
    return trace


def found(trace, kind):
    return [finding for finding in trace["findings"] if finding["kind"] == kind]


def serve(step, labels=("step 0 decode",) * 4):
    """The report on a server whose GPU is the limit. `step` launches the work of one step."""
    recording = Recording()
    recording.sm_count = 100
    for number, label in enumerate(labels):
        with recording.range(label):
            step(recording, number)
        recording.now = max(recording.now, max(recording.stream_ends.values()) - 20 * US)
    (trace,) = report("trace", "report", recording.write(Path("a.json")))["traces"]
    return trace


def replaying(*work, **options):
    return lambda recording, _: recording.launch(*work, call="cudaGraphLaunch", **options)


@pytest.mark.parametrize("name", ["healthy", "pinned-overlap"])
def test_a_healthy_server_has_no_finding(name):
    assert case(f"known/{name}")["findings"] == []


def test_a_real_server_whose_gpu_is_the_limit():
    trace = case("h200/transformers-graph")
    grid = trace["findings"][0]
    assert grid["kind"] == "small-grid" and "runs on 16 of 132 SMs" in grid["summary"]
    assert grid["ns"] == pytest.approx(28 * 213 * US * (1 - 16 / 132), rel=0.01)
    (copies,) = found(trace, "avoidable")
    assert copies["ns"] == pytest.approx(56 * 44.8 * US, rel=0.01)
    (small,) = found(trace, "small-kernels")
    assert "matrix products would remain" in small["message"]


@pytest.mark.parametrize(
    "name, ns, blocks, saved",
    [
        ("router", 200 * US, 24, 152 * US),
        ("router", 200 * US, 25, None),
        ("router", 200 * US, None, None),
        ("router", 15 * US, 1, None),
        ("ncclDevKernel_AllReduce", 200 * US, 1, None),
        ("void at::cuda::spin_kernel(long)", 200 * US, 1, None),
    ],
)
def test_which_grids_are_small(name, ns, blocks, saved):
    findings = found(serve(replaying(*[(name, ns)] * 10, blocks=blocks)), "small-grid")
    assert [finding["ns"] for finding in findings] == ([10 * saved] if saved else [])


def test_a_small_grid_beside_other_work_is_no_finding():
    def step(recording, _):
        recording.launch(("router", MS), blocks=1)
        recording.launch(GEMM, blocks=400, stream=8)

    assert found(serve(step), "small-grid") == []


def test_a_long_name_is_not_cut_in_a_summary():
    name = "a_kernel_whose_name_is_far_longer_than_any_column_of_a_table"
    (finding,) = serve(replaying((name, MS), blocks=1))["findings"]
    assert name in finding["summary"]


def test_two_findings_never_claim_the_same_time():
    """The copy is avoidable, has a small grid, and makes its layer slow."""

    def step(recording, _):
        for layer in range(4):
            with recording.frames(f"nn.Module: Layer_{layer}", "net.py(10): forward"):
                recording.launch((COPY, 8 * MS if layer == 2 else MS), blocks=1)
                recording.launch(("flash_fwd_kernel", 20 * US), blocks=400)

    trace = serve(step)
    assert [finding["kind"] for finding in trace["findings"]] == ["slow-layer", "avoidable"]
    assert sum(finding["ns"] for finding in trace["findings"]) == pytest.approx(11 * MS, rel=0.002)


@pytest.mark.parametrize(
    "work, summary",
    [
        ([GEMM, (SORT, 200 * US)], "Sampling sorts"),
        ([(SORT, 200 * US), GEMM], None),
        ([("triton_poi_fused__to_copy_1", 200 * US), ("rotary_embedding", US), GEMM], "A cast"),
        ([("triton_poi_fused__to_copy_mul_1", 200 * US), ("rotary_embedding", US), GEMM], None),
        ([("triton_poi_fused__to_copy_1", 200 * US), GEMM], None),
        ([(COPY, 200 * US), ("Memset (Device)", US), ("flash_fwd_kernel", MS)], "Large copies"),
        ([(COPY, 200 * US), ("rms_norm_kernel", US), ("flash_fwd_kernel", MS)], None),
        ([(COPY, 14 * US), ("flash_fwd_kernel", 20 * US)] * 20, None),
    ],
)
def test_which_work_is_avoidable(work, summary):
    findings = found(serve(replaying(*work)), "avoidable")
    assert [finding["ns"] for finding in findings] == ([200 * US] if summary else [])
    assert all(finding["summary"].startswith(summary) for finding in findings)


def test_a_sort_for_top_p_is_known_by_its_stack_though_a_draft_model_runs_after_it():
    def step(recording, _):
        with recording.frames("sampler.py(7): apply_top_k_top_p"):
            recording.launch((SORT, 200 * US))
        recording.launch(GEMM)

    (finding,) = found(serve(step), "avoidable")
    assert finding["code"] == "sampler.py(7): apply_top_k_top_p"


def test_a_batch_that_is_padded_to_the_next_graph():
    (finding,) = case("known/graph-padding")["findings"]
    assert finding["kind"] == "graph-padding"
    assert finding["summary"] == "From 128 to 129 requests, a step goes from 16.8 ms to 25.2 ms"
    assert finding["ns"] == pytest.approx(8 * MS * 9 / 20, rel=0.01)


@pytest.mark.parametrize(
    "kernel, sizes, times, call, count",
    [
        ("gemm", [8, 8, 9, 9], [8, 8, 16, 16], "cudaGraphLaunch", 1),
        ("gemm", [8, 8, 9, 9], [8, 8, 16, 16], "cudaLaunchKernel", 0),
        ("gemm", [8, 8, 16, 16], [8, 8, 16, 16], "cudaGraphLaunch", 0),
        ("gemm", [8, 8, 8, 9], [8, 8, 8, 16], "cudaGraphLaunch", 0),
        ("gemm", [7, 8, 9, 9], [16, 8, 16, 16], "cudaGraphLaunch", 0),
        ("flash_fwd_kernel", [8, 8, 9, 9], [8, 8, 16, 16], "cudaGraphLaunch", 0),
    ],
)
def test_which_jumps_are_padding(kernel, sizes, times, call, count):
    def step(recording, number):
        recording.launch(GEMM, (kernel, times[number] * MS), call=call)

    labels = [f"step[DECODE bs={size}]" for size in sizes]
    assert len(found(serve(step, labels), "graph-padding")) == count


def test_a_chain_of_routing_kernels():
    (finding,) = case("known/routing-chain")["findings"]
    assert (finding["kind"], finding["ns"]) == ("small-kernels", 720 * US)
    assert "6 small kernels in a row, 20 times" in finding["summary"]
    assert "moe_pad_kernel, topk_gate_kernel" in finding["message"]


def test_small_kernels_are_the_same_with_lent_stacks():
    name = "known/lent-loses-finding"
    (plain,) = case(name)["findings"]
    (lent,) = case(name, "--stacks-from", CASES / f"{name}-eager.json.gz")["findings"]
    assert (plain["kind"], plain["ns"]) == (lent["kind"], lent["ns"]) == ("small-kernels", 360 * US)
    assert lent["code"] == "models/toy.py(150): forward"


def test_runs_that_are_too_little_alone_make_one_finding():
    def step(recording, _):
        for line in range(10):
            recording.launch(("gemm", 500 * US))
            with recording.frames(f"net.py({line}): part"):
                for kernel in ["add", "small_gemm", "mul", "moe_align"]:
                    recording.launch((kernel, 5 * US))

    (finding,) = found(serve(step), "small-kernels")
    assert finding["ns"] == 200 * US and "10 times, some in part" in finding["summary"]


@pytest.mark.parametrize("slow_steps, steps, count", [(6, 8, 1), (5, 8, 0), (3, 3, 1), (2, 2, 0)])
def test_a_layer_is_slow_only_if_the_steps_agree(slow_steps, steps, count):
    def step(recording, number):
        for layer in range(4):
            with recording.frames(f"nn.Module: Layer_{layer}", "net.py(10): forward"):
                recording.launch(("gemm", 9 * MS if layer == 2 and number < slow_steps else MS))

    findings = found(serve(step, ["step 0 decode"] * steps), "slow-layer")
    expected = pytest.approx(8 * MS * slow_steps / steps, rel=0.001)
    assert [finding["ns"] for finding in findings] == [expected] * count


@pytest.mark.parametrize(
    "times_of_step, slow_ms, usual_ms, others",
    [
        (lambda number: [2 if number in (1, 3) else 1, 1, 9, 1], 9, 1, 3),
        (lambda _: [1, 3] * 7 + [1, 9], 9, 3, 7),
        (lambda _: [1, 3] * 8, None, None, None),
        (lambda _: [1, 1, 3, 9], None, None, None),
    ],
    ids=["noise", "slow for its kind", "two kinds", "too few of its kind"],
)
def test_a_slow_layer_must_stand_out_from_other_slow_ones(times_of_step, slow_ms, usual_ms, others):
    def step(recording, number):
        for layer, ms in enumerate(times_of_step(number)):
            with recording.frames(f"nn.Module: Layer_{layer}", "net.py(10): forward"):
                recording.launch(("gemm", ms * MS))

    findings = found(serve(step, ["step 0 decode"] * 5), "slow-layer")
    figures = slow_ms and {"layer_ns": slow_ms * MS, "usual_ns": usual_ms * MS, "others": others}
    assert [finding["figures"] for finding in findings] == ([figures] if figures else [])


@pytest.mark.parametrize(
    "best_type, ns, saved",
    [
        ("c10::BFloat16", 5500 * US, 1500 * US),
        ("c10::BFloat16", 4800 * US, 0),
        ("c10::Float8_e4m3fn", 8 * MS, 0),
    ],
)
def test_a_large_product_is_compared_with_the_best_of_its_precision(best_type, ns, saved):
    def multiply(recording, columns, element, duration):
        dims = [[16384, 4096], [4096, columns], [], [], [], [], []]
        arguments = {
            "Input Dims": dims,
            "Input type": [element, element, "", "", "", "", "Scalar"],
            "Concrete Inputs": [""] * 6 + ["15"],
        }
        recording.add(recording.now - 1, 900, cat="cpu_op", name="aten::_scaled_mm", args=arguments)
        recording.launch((f"gemm_{columns}", duration))

    def step(recording, _):
        recording.now += US
        multiply(recording, 4096, best_type, MS)
        multiply(recording, 4 * 4096, "c10::BFloat16", ns)

    trace = serve(step)
    assert all(row["flops"] for row in trace["calls"])
    claims = [finding["ns"] for finding in found(trace, "slow-kernel")]
    assert claims == ([pytest.approx(saved, abs=2)] if saved else [])


def test_a_namespace_gives_the_category():
    rows = case("known/moe-namespace")["categories"]
    assert [(row["name"], row["ns"]) for row in rows] == [("moe", 1500 * US), ("gemm", 500 * US)]


def test_two_products_on_one_grid_have_a_row_each():
    rows = [row for row in case("known/same-rows")["calls"] if row["grid"] == [1, 40, 1]]
    assert [(row["count"], row["ns"]) for row in rows] == [(8, 8 * 230 * US), (8, 8 * 90 * US)]


def test_one_product_keeps_its_row_though_steps_and_single_calls_vary():
    def step(recording, number):
        times = [(number + 1) * 100 * US] * 4
        times[number] *= 5 if number == 3 else 1
        recording.launch(*[("gemm", ns) for ns in times], blocks=400)

    assert [row["count"] for row in serve(step)["calls"]] == [16]
