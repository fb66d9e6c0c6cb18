"""Generated traces with known answers about the host, after real traces and public reports."""

from pathlib import Path

import pytest
from kineto import Recording
from support import ROOT, report

CASES = ROOT / "tests/trace/cases/known"
US, MS = 10**3, 10**6
ON_THE_HOST = {"host-work", "host-gap", "launch-bound", "sync", "stall"}


def read(name, *options):
    (trace,) = report("trace", "report", CASES / f"{name}.json.gz", *options)["traces"]
    return trace


def idle_percent(trace):
    return round(100 - 100 * trace["account"]["work"] / sum(trace["account"].values()))


def function_of(finding):
    return finding["code"].rpartition(": ")[2]


@pytest.mark.parametrize("name", ["healthy", "pinned-overlap"])
def test_a_healthy_server_has_no_finding(name):
    trace = read(name)
    assert (trace["findings"], trace["stages"][0]["bound"]) == ([], "device")


@pytest.mark.parametrize(
    "name, kind, function, count, ms",
    [
        ("pinned-alloc", "stall", "async_copy_to_gpu", 10, 120 / 40),
        ("jit-recompile", "recompile", "l2norm_fwd", 7, 90 * 7 / 10),
        ("other-process", "other-process", "dequeue", 11, 60 * 11 / 12),
        ("pageable-overlap", "sync", "_upload_positions", 11, 2.2),
        ("spec-sync", "sync", "_draft_preprocess_decode", 9, 0.77),
        ("idle-sync", "host-work", "build_batch", 5, 0.95),
        ("launch-behind-graph", "host-work", "prepare_inputs", 5, 1.1),
    ],
)
def test_the_cause_comes_first_at_its_function(name, kind, function, count, ms):
    first = read(name)["findings"][0]
    assert (first["kind"], function_of(first), first["count"]) == (kind, function, count)
    assert first["ns"] == pytest.approx(ms * MS, rel=0.06)


@pytest.mark.parametrize(
    "name", ["pageable-overlap", "idle-sync", "launch-behind-graph", "other-process"]
)
def test_the_code_beside_it_is_not_blamed(name):
    assert len([it for it in read(name)["findings"] if it["kind"] in ON_THE_HOST]) <= 1
    assert "sched_yield" not in str(read(name)["findings"])


@pytest.mark.parametrize(
    "name, idle, count, words",
    [
        ("rare-stall", 53, 3, "3 different functions, which suggests garbage collection"),
        ("cpu-quota", 48, 5, "end 100 ms apart, as under a CPU quota"),
        ("pinned-alloc", 37, 10, "Most of it is in cudaHostAlloc"),
    ],
)
def test_stalls_count_though_the_median_step_has_none(name, idle, count, words):
    trace = read(name)
    first, (stage,) = trace["findings"][0], trace["stages"]
    assert (idle_percent(trace), first["kind"], first["count"]) == (idle, "stall", count)
    assert words in first["evidence"] and stage["bound"] == "host"
    assert stage["p99_wall_ns"] == stage["max_wall_ns"] > 2 * stage["median_wall_ns"]


def test_steps_that_replay_no_graph():
    first = read("graph-fallback")["findings"][0]
    assert (first["kind"], first["figures"]["most_requests_with_graph"]) == ("graph-miss", 32)
    assert "17.2 ms against 4.92 ms" in first["evidence"]


def test_waiting_for_requests_is_no_fault():
    trace = read("starved")
    assert (idle_percent(trace), trace["stages"][0]["bound"]) == (83, "input")
    assert not trace["findings"]


def test_no_finding_saves_more_than_the_step_has():
    (finding,) = read("bound-over-step")["findings"]
    assert finding["kind"] == "launch-bound" and 0.85 * MS < finding["ns"] <= 0.92 * MS


@pytest.mark.parametrize(
    "name, function, ms", [("cold-start", "filter_logits", 13), ("first-use", "dense", 5.4)]
)
def test_a_first_use_is_a_note_and_no_finding(name, function, ms):
    trace = read(name, "--stage=prefill")
    assert trace["account"]["first_use"] == pytest.approx(ms * MS, rel=0.02)
    assert not [it for it in trace["findings"] if it["kind"] in ("host-work", "stall")]
    assert any("first uses" in note and function in note for note in trace["notes"])


def test_small_costs_between_steps_are_one_finding():
    (finding,) = read("spread-host-gap")["findings"]
    assert (finding["kind"], finding["ns"]) == ("host-gap", pytest.approx(MS, rel=0.03))
    assert "Overlap scheduling" in finding["advice"]


def report_on(recording, **annotations):
    path = recording.write(Path("a.json"), {"format": 1, **annotations})
    return report("trace", "report", path)["traces"][0]


def test_the_tracers_cost_is_taken_out_by_the_count_of_calls():
    recording = Recording()
    recording.tick = lambda: 0
    for number in range(4):
        with recording.range(f"step {number} decode"):
            with recording.frames("a.py(1): many_calls"):
                for _ in range(2000):
                    with recording.frames("<built-in function len>"):
                        recording.now += 2 * US
            with recording.frames("a.py(9): one_call"):
                recording.now += 2 * MS
            with recording.operator("aten::mm"):
                recording.now += MS
    recorded = report_on(recording)["findings"]
    assert [function_of(it) for it in recorded] == ["many_calls", "one_call"]
    assert [it["may_save_less"] for it in recorded] == [True, False]
    true = report_on(recording, unrecorded_wall_ns={"decode": 3400 * US})["findings"]
    assert [(function_of(it), round(it["ns"] / MS, 1)) for it in true] == [
        ("one_call", 2.0),
        ("many_calls", 0.4),
    ]


def test_host_work_answers_for_the_idle_time_that_follows_it():
    recording = Recording()
    for number in range(4):
        with recording.range(f"step {number} decode"), recording.frames("a.py(1): step"):
            recording.launch(("gemm", 10 * MS))
            with recording.frames("a.py(5): hidden_but_long"):
                recording.now += 10 * MS
            for line in range(10, 13):
                with recording.frames(f"a.py({line}): small"):
                    recording.now += MS
    (finding,) = report_on(recording)["findings"]
    assert (function_of(finding), round(finding["ns"] / MS)) == ("hidden_but_long", 3)


def test_a_trace_with_only_frames_has_findings_about_its_busiest_thread():
    recording = Recording()
    with recording.frames("server.py(1): main", "asyncio/base_events.py(1): run_forever"):
        for _ in range(20):
            with recording.frames("selectors.py(1): select"):
                recording.now += MS
            with recording.frames("server.py(9): handle"):
                recording.now += 50 * US
                with recording.frames("server.py(20): detokenize"):
                    recording.now += 4 * MS
    trace = report_on(recording)
    assert [function_of(finding) for finding in trace["findings"]] == ["detokenize"]
    assert trace["account"]["requests"] == pytest.approx(20 * MS, rel=0.01)


def test_a_wait_that_no_work_follows_is_no_sync():
    recording = Recording()
    with recording.range("step 0 decode"), recording.frames("a.py(1): run"):
        recording.launch(("gemm", 20 * MS))
        recording.launch(("gemm", 10 * MS))
        for name, ms in ("cudaEventSynchronize", 20), ("cudaDeviceSynchronize", 10):
            with recording.frames(f"a.py({ms}): wait"):
                recording.add(recording.now, ms * MS, cat="cuda_runtime", name=name)
                recording.now += ms * MS
        recording.now += 5 * MS
    assert not report_on(recording)["account"]["sync"]
