"""Where steps begin and end, and which work is theirs."""

from pathlib import Path

import pytest
import yaml
from kineto import PID, Recording
from nsight import Export
from support import PROGRAM, ROOT, report, run
from trace_agreement import compare

MS = 10**6
EXECUTOR = "[Executor] _forward_step {}: 0 ctx reqs, 4 gen reqs"


def test_each_process_of_an_export_that_has_steps_gets_a_report():
    export = Export(Path("rank0.sqlite"), string_ids=True)
    for pid in [701, 700]:
        export.process(pid)
        for number in range(8):
            export.iteration(EXECUTOR.format(number), [(None, ["k"])], pid)
    export.process(9)
    export.iteration("no label", [(None, ["k"])], 5)
    export.close()
    traces = report("trace", "report", "rank0.sqlite")["traces"]
    assert [(each["rank"], len(each["steps"]), each["device_ns"]) for each in traces] == [
        (None, 8, 8 * 700),
        (None, 8, 8 * 701),
    ]
    assert sum("in no report: pid 9" in text for each in traces for text in each["warnings"]) == 1
    assert "pid 701;k 5608" in run("trace", "report", "rank0.sqlite", "--format=folded").out


def record(*names):
    """Each name is a frame or a range of 0.1 ms. The n-th starts at n ms, and launches 2^n ns."""
    recording = Recording()
    for number, name in enumerate(names):
        add(recording, name, 2**number)
    return recording


def add(recording, name, ns, length=MS // 10, period=MS):
    start = recording.now
    category = "python_function" if ".py(" in name else "user_annotation"
    recording.add(start, length, cat=category, name=name)
    if ns:
        recording.launch(("gemm", ns))
    recording.now = start + period


def read(recording):
    """The report, which the oracle must agree with."""
    path = recording.write(Path("trace.json"))
    assert compare(PROGRAM, path)[1] == []
    (trace,) = report("trace", "report", path)["traces"]
    return trace


def column(trace, field):
    return [step[field] for step in trace["steps"]]


def live_functions():
    for recipe in sorted((ROOT / "patches").glob("*.yaml")):
        package = yaml.safe_load(recipe.read_text()).get("package", {})
        for target in package.get("live", []):
            is_workers = target.get("role", "worker") == "worker"  # Only those run the model.
            for function in target["functions"] if is_workers else []:
                yield f"{package['name']}/{target['file']}(7): {function.split('.')[-1]}"


@pytest.mark.parametrize("frame", sorted(set(live_functions())))
def test_each_recipes_step_function_marks_steps(frame):
    trace = read(record(frame, "model.py(3): forward", frame))
    assert column(trace, "device_ns") == [3, 4]
    assert column(trace, "stage") == ["unknown"] * 2
    assert any("coroutine" in text for text in trace["warnings"]) == ("_async_" in frame)


def test_nested_step_functions_are_one_step_and_empty_calls_are_none():
    recording = Recording()
    for ns in [1, 0, 2, 0]:
        add(recording, "gpu_worker.py(1): execute_model", 0, period=10)
        add(recording, "gpu_model_runner.py(1): execute_model", ns, MS // 20, MS - 10)
    trace = read(recording)
    assert column(trace, "label") == ["gpu_worker.py(1): execute_model"] * 2
    assert column(trace, "wall_ns") == [2 * MS, MS // 10]


@pytest.mark.parametrize("label", ["ProfilerStep#1", "step 1 decode"])
def test_any_label_is_better_than_a_function(label):
    function = "executor.py(16): _forward_step"
    assert column(read(record(function, label, function)), "label") == [label]


@pytest.mark.parametrize(
    "modes, steps",
    [
        ("DRAFT VERIFY DRAFT_EXTEND_V2 DRAFT VERIFY DRAFT_EXTEND_V2", [7, 56]),
        ("DRAFT DRAFT VERIFY DRAFT_EXTEND DRAFT DRAFT VERIFY", [15, 112]),
        ("EXTEND DRAFT DRAFT VERIFY DRAFT DRAFT VERIFY DRAFT", [3, 28, 224]),
        ("EXTEND DRAFT VERIFY DRAFT VERIFY", [1, 6, 24]),
        ("EXTEND DECODE DECODE TARGET_VERIFY DRAFT_EXTEND DECODE TARGET_VERIFY", [1, 30, 96]),
        ("TARGET_VERIFY DRAFT_EXTEND TARGET_VERIFY", [3, 4]),
    ],
)
def test_a_round_of_drafting_and_verifying_is_one_decode_step(modes, steps):
    trace = read(record(*(f"step[{mode} bs=2]" for mode in modes.split())))
    assert column(trace, "device_ns") == steps
    first = "prefill" if modes.startswith("EXTEND") else "decode"
    assert column(trace, "stage") == [first] + ["decode"] * (len(steps) - 1)


def test_the_last_round_lasts_until_its_draft_extend_ends():
    trace = read(record("step[DRAFT bs=2]", "step[VERIFY bs=2]", "step[DRAFT_EXTEND bs=2]"))
    assert column(trace, "wall_ns") == [2 * MS + MS // 10]


def test_stages_of_labels():
    stages = {
        "prefill[bs=2 tok=96 ctx=[64, 32]]": "prefill",
        "decode[bs=117/128 tok=117 d=117]": "decode",
        "eager_decode[bs=3 tok=3 ctx=[5, 6, 7]]": "decode",
        "decode[bs=128 tok=384 p=2 d=126]": "mixed",
        "[Executor] _forward_step: 0 ctx reqs, 4 gen reqs": "decode",
        "step[SPLIT_PREFILL bs=1]": "prefill",
        "step[DECODE]": "decode",
        "step[IDLE bs=0]": "unknown",
    }
    assert column(read(record(*stages)), "stage") == list(stages.values())


@pytest.mark.parametrize(
    "label, dummy",
    [
        ("execute_context_0(0)_generation_4(4)", "worker.py(90): execute_dummy_batch"),
        ("worker.py(9): execute_model", "worker.py(90): execute_dummy_batch"),
        ("decode[bs=2 tok=2 d=2]", "dummy_decode[bs=1 tok=1 d=1]"),
    ],
)
def test_a_dummy_batch_ends_a_step_and_is_none(label, dummy):
    recording = Recording()
    for name, ns in [(label, 1), (dummy, 4000), (dummy, 5000), (label, 2), (dummy, 6000)]:
        add(recording, name, ns)
    trace = read(recording)
    assert (column(trace, "device_ns"), column(trace, "wall_ns")) == ([1, 2], [MS, MS])
    assert "0.015 ms of work is in 3 dummy batches, and in no step" in trace["warnings"]


@pytest.mark.parametrize("name", ["step 1 decode", "basemodel/basemodel.py(1): forward"])
@pytest.mark.parametrize("length", [MS // 2, 3 * MS // 2])
def test_no_time_is_in_two_steps_though_their_threads_run_at_once(name, length):
    recording = Recording()
    for number in range(4):
        recording.thread = 1 + number % 2
        add(recording, name, 1, length)
    assert column(read(recording), "wall_ns") == [MS] * 3 + [length]


def test_a_wait_is_in_its_own_threads_step():
    recording = Recording()
    for recording.thread, stage in [(1, "prefill"), (2, "decode")]:
        add(recording, f"step 0 {stage}", 1, length=5 * MS)
    recording.thread = 1
    recording.launch(call="cudaStreamSynchronize")
    path = recording.write(Path("trace.json"))
    for stage, waits in {"prefill": 1, "decode": 0}.items():
        (trace,) = report("trace", "report", path, "--stage", stage)["traces"]
        assert len(trace["waits"]) == waits


def test_host_time_without_steps_or_a_device_lasts_until_the_last_operator_ends():
    recording = Recording()
    recording.add(0, 900, cat="cpu_op", name="aten::linear")
    recording.add(100, 500, cat="cpu_op", name="aten::mm")
    host = {row["name"]: row["ns"] for row in read(recording)["host"]}
    assert host == {"aten::linear": 400, "aten::mm": 500}


@pytest.mark.parametrize("threads", [(1, 2), (2, 1)])
def test_a_gap_before_two_kernels_is_the_devices_if_one_was_queued(threads):
    recording = Recording()
    recording.add(1000, 10, cat="kernel", name="first", pid=0, tid=7)
    for thread, launched in sorted(zip(threads, [0, 3000])):
        args = {"correlation": thread}
        recording.add(launched, 5, cat="cuda_runtime", name="launch", tid=thread, args=args)
        recording.add(5000, 10, cat="kernel", name="gemm", pid=0, tid=thread, args=args)
    assert [(row["name"], row["ns"]) for row in read(recording)["idle"]] == [("(device)", 3990)]


def test_a_capture_without_stacks_marks_the_end_of_its_last_step():
    recording = record("step 0 decode", "step 1 decode")
    add(recording, "last step ended", 0)
    assert column(read(recording), "wall_ns") == [MS, MS]


@pytest.mark.parametrize("depth, kept", [(2048, 2048), (2049, 1025), (5000, 1928)])
def test_a_very_deep_stack_keeps_its_innermost_levels(depth, kept):
    recording = Recording()
    names = [f"deep.py({line}): f" for line in range(depth)]
    with recording.frames(*names[:3]):
        with recording.frames(*names[3:]):
            recording.launch(("inner", 1))
        recording.launch(("outer", 1))
    (trace,) = report("trace", "report", recording.write(Path("trace.json")))["traces"]
    assert any("innermost" in text for text in trace["warnings"]) == (depth > kept)
    lines = run("trace", "report", "trace.json", "--format=folded").out.splitlines()
    assert {line.split(";")[-1]: line.split(";")[:-1] for line in lines} == {
        "inner 1": names[-kept:],
        "outer 1": names[:3],
    }


@pytest.mark.parametrize("has_frames", [True, False])
def test_steps_on_threads_without_operators_are_not_merged_into_the_others(has_frames):
    """Four threads take turns, and only the first has its ranges and operators recorded."""
    recording = Recording()
    recording.tick = lambda: 0
    wrapper = ["<patch-executor>(1): step"] if has_frames else []
    if has_frames:
        recording.add(recording.now, 9 * MS, cat="python_function", name="pool.py(69): _worker")
    for number in range(9):
        recording.thread, is_recorded = PID + number % 4, number % 4 == 0
        with recording.frames(*wrapper), recording.range(*[f"step {number} decode"] * is_recorded):
            with recording.operator(*["aten::mm"] * is_recorded):
                recording.now += MS // 2
            recording.now += MS // 2
    path = recording.write(Path("trace.json"), {"format": 1, "unmarked_steps": not has_frames})
    (trace,) = report("trace", "report", path)["traces"]
    assert column(trace, "wall_ns") == [MS] * 3 and trace["findings"] == []
    assert any("those steps are missing" in warning for warning in trace["warnings"])
    assert "lacks the steps of other threads" in run("trace", "report", path).out


def in_pieces(pause, device, mark="last step ended"):
    """Three pieces of two steps. Each step works for 0.6 ms of its 1 ms."""
    recording = Recording()
    recording.tick = lambda: 0
    for number in range(6):
        with recording.frames("engine.py(3): step"):
            with recording.range(f"step {number} decode"), recording.operator("aten::mm"):
                if device:
                    recording.launch(("gemm", 6 * MS // 10))
                recording.now += 6 * MS // 10
            recording.now += 4 * MS // 10
        if number % 2:
            recording.add(recording.now, 0, cat="user_annotation", name=mark)
            recording.now += pause
    return recording


@pytest.mark.parametrize("device", [True, False])
def test_the_pause_between_two_pieces_of_a_recording_is_in_no_figure(device):
    figures = []
    for pause in 2 * MS, 5000 * MS:
        path = in_pieces(pause, device).write(Path("trace.json"))
        (trace,) = report("trace", "report", path)["traces"]
        assert column(trace, "wall_ns") == [MS] * 6 and trace["warnings"] == []
        assert trace["idle_ns"] == (3 * 400_000 + 2 * 3000 if device else 0)
        assert sum(row["ns"] for row in trace["idle"]) == trace["idle_ns"]
        assert " 6.000 ms" in run("trace", "check", path, code=None).out
        figures.append({key: trace[key] for key in trace if key != "steps"})
    assert figures[0] == figures[1]


def test_a_step_that_is_cut_short_before_a_pause_is_left_out_like_a_last_one():
    path = in_pieces(5000 * MS, True, "last step cut short").write(Path("trace.json"))
    (trace,) = report("trace", "report", path)["traces"]
    assert column(trace, "wall_ns") == [MS] * 3
    assert trace["warnings"][0].endswith("left out of the steps' times; so were 2 more")


def test_work_after_the_mark_of_a_piece_is_in_no_step_unless_it_was_launched_before():
    recording = Recording()
    add(recording, "step 0 decode", 3 * MS)
    add(recording, "last step ended", 0, period=100 * MS)
    add(recording, "engine.py(9): wake_up", 7)
    add(recording, "last step ended", 0, period=100 * MS)
    add(recording, "step 1 decode", 5)
    (trace,) = report("trace", "report", recording.write(Path("trace.json")))["traces"]
    assert column(trace, "device_ns") == [3 * MS, 5]
    assert column(trace, "wall_ns")[0] == 3 * MS + 3000 and trace["idle_ns"] == 3000
