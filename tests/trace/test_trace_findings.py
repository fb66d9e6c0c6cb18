"""Stragglers, owners of idle time, call sites and verdicts, each on the smallest trace."""

from pathlib import Path

import pytest
from kineto import Recording
from nsight import Export
from support import report, run

US, MS = 10**3, 10**6
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
FORWARD = "net.py(10): forward"


def read(recording, *options):
    (trace,) = report("trace", "report", recording.write(Path("a.json")), *options)["traces"]
    return trace


def rank_of(rank, waited, steps=4, collective=ALL_REDUCE, stage="decode", first=None):
    """Each step computes and then communicates, for a millisecond together."""
    recording = Recording(rank=rank)
    for number in range(steps):
        start, wait = recording.now, first if first and not number else waited
        with recording.range(f"step {number} {stage}"), recording.frames(FORWARD):
            recording.launch(("gemm", MS - waited))
            recording.launch((collective, wait))
        recording.now = start + MS - waited + wait
    return recording.write(Path(f"ranks/{rank}-{stage}.json"))


def straggler(*options):
    return (report("trace", "report", "ranks", *options)["straggler"] or {}).get("rank")


@pytest.mark.parametrize(
    "collective",
    [
        ALL_REDUCE,
        "void deep_ep::internode_ll::combine<7168, 9>(void*)",
        "void vllm::cross_device_reduce_1stage<__nv_bfloat16, 8>(vllm::RankData*)",
    ],
)
def test_the_straggler_waits_least_in_any_kind_of_collective(collective):
    for rank, waited in enumerate([670, 670, 70, 670]):
        rank_of(rank, waited * US, collective=collective)
    result = report("trace", "report", "ranks")
    assert result["straggler"]["rank"] == 2
    assert [trace["collective_ns"] for trace in result["traces"][1:3]] == [2680 * US, 280 * US]
    first = result["traces"][2]["findings"][0]
    assert (first["kind"], first["ns"], first["code"]) == ("straggler", 600 * US, FORWARD)
    assert "600 us more in gemm" in first["message"]


def test_a_rank_with_fewer_steps_is_not_late_for_that():
    for rank, waited, steps in [(0, 300, 10), (1, 100, 10), (2, 300, 2)]:
        rank_of(rank, waited * US, steps)
    assert straggler() == 1


def test_a_difference_that_does_not_matter_names_no_rank():
    for rank in range(4):
        rank_of(rank, 100 * US - rank * 3)
    assert straggler() is None
    assert "No rank is a straggler" in run("trace", "report", "ranks").out


@pytest.mark.parametrize("options", [(), ("--stage", "decode")])
def test_ranks_with_a_file_for_each_stage(options):
    for stage in ["prefill", "decode"]:
        rank_of(0, 600 * US, stage=stage)
        rank_of(1, 100 * US, stage=stage)
    assert straggler(*options) == 1


def test_one_long_wait_for_a_peers_start_sets_no_figure():
    rank_of(0, 100 * US, steps=10, first=500 * MS)
    rank_of(1, 600 * US, steps=10)
    assert straggler() == 0
    (stage,) = report("trace", "report", "ranks")["traces"][0]["stages"]
    assert stage["median_wall_ns"] == MS and stage["max_wall_ns"] > 500 * MS


def test_gloo_communicates_on_its_own_thread_and_c10d_only_enqueues():
    for rank, (enqueues, waits) in enumerate([(900, 3000), (100, 12000)]):
        recording = Recording(rank=rank)
        for number in range(4):
            start = recording.now
            recording.add(start, 15 * MS, cat="user_annotation", name=f"step {number} decode")
            recording.add(start + 1, (14000 - waits - enqueues) * US, cat="cpu_op", name="aten::mm")
            at = start + (14500 - waits) * US
            recording.add(at - enqueues * US, enqueues * US, cat="cpu_op", name="c10d::allreduce_")
            recording.add(at, waits * US, cat="user_annotation", name="gloo:all_reduce", tid=9)
            recording.now += 15 * MS
        recording.write(Path(f"ranks/{rank}.json"))
    result = report("trace", "report", "ranks")
    assert [trace["collective_ns"] for trace in result["traces"]] == [12 * MS, 48 * MS]
    assert result["straggler"]["rank"] == 0
    assert [each["kind"] for each in result["traces"][1]["findings"]][:1] == ["straggler"]


def test_the_straggler_among_the_processes_of_one_export():
    export = Export(Path("all.sqlite"))
    for pid, padding in [(700, 60), (701, 0)]:
        export.process(pid)
        for number in range(8):
            kernels = ["gemm" + "m" * (60 - padding), "ncclDevKernel_AllReduce" + "e" * padding]
            label = f"[Executor] _forward_step {number}: 0 ctx reqs, 4 gen reqs"
            export.iteration(label, [(None, kernels)], 1)
            export.cpu += 200
    export.close()
    assert report("trace", "report", "all.sqlite")["straggler"]["pid"] == 701
    text = run("trace", "report", "all.sqlite", "--by", "rank").out
    assert [line.split()[:3] for line in text.splitlines()[1:3]] == [
        ["pid", "700", "8"],
        ["pid", "701", "8"],
    ]
    assert "8 steps of 4 requests" in run("trace", "report", "all.sqlite").out


def test_communication_is_exposed_where_no_other_kernel_runs():
    recording = Recording()
    recording.launch(("gemm", 300 * US))
    recording.now += 150 * US - 1001
    recording.launch((ALL_REDUCE, 300 * US), stream=20)
    trace = read(recording)
    assert (trace["collective_ns"], trace["exposed_collective_ns"]) == (300 * US, 150 * US)


def compiling(in_step, *frames):
    recording = Recording()
    for number in range(5):
        with recording.range(f"step {number} decode"), recording.frames(FORWARD):
            if number in in_step:
                with recording.frames(*frames):
                    recording.now += 900 * MS
            recording.launch(("gemm", 990 * US))
            recording.now += 995 * US
    return read(recording)


def test_compiling_is_a_finding_unless_only_the_first_step_does_it():
    compiler = "torch/_inductor/compile_fx.py(9): compile_fx"
    (finding,) = compiling([1], compiler)["findings"]
    assert (finding["kind"], finding["count"], finding["code"]) == ("recompile", 1, FORWARD)
    first = compiling([0], compiler)
    assert not first["findings"] and first["account"]["first_use"] >= 900 * MS


def test_running_compiled_code_is_no_compilation():
    trace = compiling(range(5), "torch/_inductor/compile_fx.py(9): run")
    assert [finding["kind"] for finding in trace["findings"]] == ["host-work"]


def test_a_gap_is_split_over_what_the_thread_did():
    recording = Recording()
    with recording.range("step 0 decode"), recording.frames(FORWARD):
        recording.launch(("gemm", 100))
        with recording.frames("pool.py(3): grow"):
            recording.add(recording.now, 20 * MS, cat="cuda_runtime", name="cudaMalloc")
            recording.now += 20 * MS
        with recording.frames("plan.py(7): plan"):
            recording.now += 5 * MS
        recording.launch(("gemm", 100))
    trace = read(recording)
    owners = [(row["name"], row["call"], round(row["ns"] / MS)) for row in trace["idle"]]
    assert owners[:2] == [("pool.py(3): grow", "cudaMalloc", 20), ("plan.py(7): plan", None, 5)]
    assert sum(row["ns"] for row in trace["idle"]) == trace["idle_ns"]
    assert "mostly in cudaMalloc" in trace["findings"][0]["message"]
    folded = run("trace", "report", "a.json", "--format=folded", "--by=host").out
    assert f"{FORWARD};plan.py(7): plan 5002002\n" in folded


def test_a_gap_between_queued_kernels_is_not_the_hosts():
    recording = Recording()
    with recording.range("step 0 decode"), recording.frames(FORWARD):
        recording.launch(("gemm", MS))
        recording.stream_ends[0, 7] += MS
        recording.launch(("gemm", MS))
        recording.now += 3 * MS
    trace = read(recording)
    assert [(row["name"][0], row["ns"]) for row in trace["idle"]] == [("(", MS)]
    assert trace["findings"] == []


@pytest.mark.parametrize(
    "frames, options, site",
    [
        (["ops/quant.py(3): group_quant", "aiter/jit/core.py(10): wrapper"], [], 0),
        (["a.py(1): run", "flashinfer/decode.py(10): run"], [], 0),
        (["srt/models/qwen3.py(94): forward", "srt/layers/linear.py(7): apply"], [], 0),
        (["x/modeling_llama.py(94): forward", "x/cache.py(7): update"], [], 0),
        (["a.py(1): run", "ours/shims/call.py(7): call"], [], 1),
        (["a.py(1): run", "ours/shims/call.py(7): call"], ["--skip", "ours/shims/"], 0),
    ],
)
def test_the_call_site_is_where_one_would_edit(frames, options, site):
    recording = Recording()
    with recording.frames(*frames):
        recording.launch(("quant_kernel", MS))
    (call,) = read(recording, *options)["calls"]
    assert (call["call_site"], call["code"]) == (frames[site], frames[-1])


def test_time_by_range():
    recording = Recording()
    for name, ns in [("attention", 100 * US), ("sampling", 300 * US)]:
        with recording.range(name):
            recording.launch(("gemm", ns))
    ranges = [(row["name"], row["ns"]) for row in read(recording)["ranges"]]
    assert ranges == [("sampling", 300 * US), ("attention", 100 * US)]
    assert "300 us      1  sampling" in run("trace", "report", "a.json", "--by", "range").out


def test_steps_that_all_lost_most_kernels_get_no_verdict():
    recording = Recording()
    for number in range(6):
        with recording.range(f"step {number} decode"), recording.frames(FORWARD):
            for launch in range(9):
                recording.launch(*[("gemm", 100 * US)] * (launch == 4))
                recording.now += 100 * US
    trace = read(recording)
    assert (trace["stages"][0]["bound"], trace["findings"]) == (None, [])
    assert "Nothing can be said" in run("trace", "report", "a.json").out


def test_time_before_a_first_kernel_that_was_not_queued_is_idle():
    recording = Recording()
    with recording.range("step 0 decode"):
        recording.now += 8 * MS
        recording.launch(("gemm", 10 * MS))
    account = read(recording)["account"]
    assert (account["work"], account["host_work"]) == pytest.approx((10 * MS, 8 * MS), rel=0.01)


def test_a_gap_in_a_trace_that_has_no_host():
    recording = Recording()
    for _ in range(2):
        recording.launch(("gemm", MS), call=None)
        recording.now += 3 * MS
    trace = read(recording)
    assert sum(row["ns"] for row in trace["idle"]) == trace["idle_ns"] == 2 * MS + 1001


@pytest.mark.parametrize("slow_steps, kinds", [([3, 4], []), (range(6), ["slow-layer"])])
def test_a_layer_that_was_slow_now_and_then_is_no_finding(slow_steps, kinds):
    recording = Recording()
    for number in range(6):
        with recording.range(f"step {number} decode"):
            for layer in range(4):
                is_slow = layer == 2 and number in slow_steps
                with recording.frames(f"nn.Module: Layer_{layer}", FORWARD):
                    recording.launch(("gemm", 9 * MS if is_slow else MS))
        recording.now = recording.stream_ends[0, 7] - 20 * US
    assert [finding["kind"] for finding in read(recording)["findings"]] == kinds


@pytest.mark.parametrize("timed_ms, is_used", [(8, False), (38, False), (59, True)])
def test_a_true_time_far_below_the_stages_work_is_ignored(timed_ms, is_used):
    """The host launches a step and then waits for the one before, which is what it timed."""
    recording, done = Recording(), 0
    for number, stage in enumerate((["prefill"] + ["decode"] * 4) * 3):
        work = [("gemm", 36 * MS), (ALL_REDUCE, 24 * MS)] if stage == "prefill" else []
        with recording.range(f"step {number} {stage}"):
            for kernel in work or [("gemm", 8 * MS)]:
                recording.launch(kernel)
        recording.now, done = max(recording.now, done), recording.stream_ends[0, 7]
    timed = {"prefill": timed_ms * MS}
    path = recording.write(Path("t.json"), {"format": 1, "unrecorded_wall_ns": timed})
    (trace,) = report("trace", "report", path, "--stage=prefill")["traces"]
    (stage,) = trace["stages"]
    assert stage["unrecorded_wall_ns"] == (timed_ms * MS if is_used else None)
    assert (stage["bound"], trace["findings"][0]["kind"]) == ("communication", "communication")
