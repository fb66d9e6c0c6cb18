"""What the helper adds to a trace: the member itself, and the lines of `capture --lines`."""

import json

import pytest
from kineto import Recording
from support import report, run

PROJECTIONS = ["q_proj", "k_proj", "v_proj", "o_proj"]
LINES = [
    {"file": "/app/model.py", "function": "forward", "line": 7 + n, "source": f"x = {name}(x)"}
    for n, name in enumerate(PROJECTIONS)
]


def step(recording, number, device, marked=False, kernels="aaaa", stage="decode"):
    with recording.range(f"step {number} {stage}"), recording.frames("model.py(6): forward"):
        for n, kernel in enumerate(kernels):
            marker = [f"line {n} model.py:{7 + n}"] if marked else []
            with recording.operator(*marker), recording.operator("mm" if device else kernel):
                recording.now += 9000 * (n + 1) * (5 if marked else 1)
                if device:
                    recording.launch((kernel, 1000 * (n + 1)))
        if device:
            recording.launch(call="cudaStreamSynchronize")
    recording.now += 10000


def trace_with_lines(tmp_path, device=True, lines=LINES, second=None):
    recording = Recording()
    step(recording, 1, device)
    step(recording, 2, device, **(second or {}))
    step(recording, 3, device, marked=True)
    with recording.range("last step cut short"):
        pass
    return recording.write(tmp_path / "lines.json", {"format": 1, "lines": lines})


@pytest.mark.parametrize("device", [True, False])
def test_each_line_has_a_row_and_its_step_is_in_no_sum(tmp_path, device):
    [trace] = report("trace", "report", trace_with_lines(tmp_path, device))["traces"]
    expected = [(line["line"], line["source"]) for line in LINES]
    assert [(row["line"], row["source"]) for row in trace["calls"]] == expected[::-1]
    assert {(row["count"], row["call_site"]) for row in trace["calls"]} == {
        (2, "model.py(6): forward")
    }
    assert trace["sequence"] and all(row["line"] for row in trace["sequence"])
    assert trace["warnings"] == [] and len(trace["steps"]) == 2
    assert trace["device_ns"] == sum(step["device_ns"] for step in trace["steps"])
    assert sum(row["ns"] for row in trace["host"]) == trace["stages"][0]["wall_ns"]
    assert sum(row["count"] for row in trace["waits"]) == (2 if device else 0)
    assert "line 0" not in json.dumps(trace)


@pytest.mark.parametrize("device", [True, False])
def test_lines_change_no_other_figure(tmp_path, device):
    [lined] = report("trace", "report", trace_with_lines(tmp_path, device))["traces"]
    [plain] = report("trace", "report", trace_with_lines(tmp_path, device, lines=[]))["traces"]
    assert [(row["line"], row["source"]) for row in plain["calls"]] == [(None, None)]
    assert "capture --lines" in plain["notes"][-1] and "--lines" not in lined["notes"][-1]
    assert {key for key in lined if lined[key] != plain[key]} == {"calls", "sequence", "notes"}


@pytest.mark.parametrize("device", [True, False])
@pytest.mark.parametrize(
    "second", [{"kernels": "aaa"}, {"kernels": "aaaaa"}, {"stage": "prefill"}]
)
def test_a_step_with_other_work_gets_no_lines(tmp_path, device, second):
    [trace] = report("trace", "report", trace_with_lines(tmp_path, device, second=second))["traces"]
    counts = {row["line"]: row["count"] for row in trace["calls"]}
    assert counts == {7: 1, 8: 1, 9: 1, 10: 1, None: len(second.get("kernels", "aaaa"))}


def test_the_order_of_the_work_must_agree(tmp_path):
    recording = Recording()
    step(recording, 1, True, kernels="ba")
    step(recording, 2, True, kernels="ab", marked=True)
    path = recording.write(tmp_path / "t.json", {"format": 1, "lines": LINES})
    [trace] = report("trace", "report", path)["traces"]
    assert [row["line"] for row in trace["calls"]] == [None, None]


def lines_of_steps(tmp_path, device, lengths_us, callers=None):
    """Each step does one piece of work, and the last has its line. Gives the counts by line."""
    recording = Recording()
    for number, us in enumerate(lengths_us):
        marker = ["line 0 model.py:7"] if number == len(lengths_us) - 1 else []
        outer = callers[number] if callers else []
        with recording.frames(*outer), recording.range(f"step {number} decode"):
            with recording.frames("model.py(6): forward"), recording.operator(*marker, "mm"):
                if device:
                    recording.launch(("gemm", us * 1000))
                recording.now += us * 1000
    path = recording.write(tmp_path / "t.json", {"format": 1, "lines": LINES})
    [trace] = report("trace", "report", path)["traces"]
    counts = {row["line"]: row["count"] for row in trace["calls"]}
    assert any("ran other operators" in note for note in trace["notes"]) == (None in counts)
    return counts


@pytest.mark.parametrize("device", [True, False])
@pytest.mark.parametrize(
    ("timed_us", "marked_us", "line"), [(2000, 10, None), (10, 2000, None), (2000, 900, 7)]
)
def test_work_of_a_very_different_length_gets_no_line(tmp_path, device, timed_us, marked_us, line):
    assert lines_of_steps(tmp_path, device, [timed_us] * 3 + [marked_us]) == {line: 3}


@pytest.mark.parametrize(("device", "counts"), [(True, {7: 2, None: 1}), (False, {7: 3})])
def test_only_on_a_cpu_may_one_long_call_have_been_interrupted(tmp_path, device, counts):
    assert lines_of_steps(tmp_path, device, [4000, 50, 50, 50]) == counts


def test_one_interrupted_call_of_a_line_in_the_extra_step_does_not_take_its_lines(tmp_path):
    recording = Recording()
    for number, lengths_us in enumerate([(50, 50, 50), (50, 50, 50), (50, 4000, 50)]):
        with recording.range(f"step {number} decode"), recording.frames("model.py(6): forward"):
            for us in lengths_us:
                with recording.operator(*["line 0 model.py:7"] * (number == 2), "mm"):
                    recording.now += us * 1000
    path = recording.write(tmp_path / "t.json", {"format": 1, "lines": LINES})
    [trace] = report("trace", "report", path)["traces"]
    assert [(row["line"], row["count"]) for row in trace["calls"]] == [(7, 6)]


@pytest.mark.parametrize("device", [True, False])
def test_a_step_whose_callers_began_before_the_recording_gets_its_lines(tmp_path, device):
    usual = ["core.py(10): loop", "core.py(20): run"]
    callers = [["core.py(12): loop", "core.py(27): run"], usual[1:], usual, usual]
    assert lines_of_steps(tmp_path, device, [50] * 4, callers) == {7: 3}


@pytest.mark.parametrize(
    ("form", "shown"),
    [
        ("text", "  a; b\\x1b | </script>"),
        ("markdown", "model.py:7 | a; b"),
        ("folded", "model.py(6): forward;model.py:7: a\\x3b b\\x1b | </script>;mm;a "),
        ("html", "\\u003c/script>"),
    ],
)
def test_source_stays_text(tmp_path, form, shown):
    path = trace_with_lines(tmp_path, lines=[{**LINES[0], "source": "a; b\x1b | </script>"}])
    out = run("trace", "report", path, "--format", form).out
    assert shown in out and "\x1b" not in out
    assert form not in ("markdown", "html") or " | </script>" not in out


def with_member(tmp_path, member):
    recording = Recording()
    step(recording, 1, True)
    path = recording.write(tmp_path / "t.json")
    path.write_text(path.read_text()[:-1] + f', "patchExecutor": {member}')
    return path


@pytest.mark.parametrize(
    "member",
    ['{"format": 2}}', "[1]}", "null}", '{"format": 1, "lines": [{"fi', '{"a": [1 2]}}', "{"],
)
def test_a_member_that_cannot_be_used_is_only_a_warning(tmp_path, member):
    path = with_member(tmp_path, member)
    [trace] = report("trace", "report", path)["traces"]
    assert trace["device_ns"] == 10000
    assert any("patchExecutor is ignored" in warning for warning in trace["warnings"])
    run("trace", "repair", path, "-o", tmp_path / "repaired.json")
    assert json.loads((tmp_path / "repaired.json").read_text())["traceEvents"]


def test_a_member_may_be_far_longer_than_any_other_value(tmp_path):
    nodes = [{"kind": "kernel", "name": "k" * 1000, "after": []}] * 6000
    member = {"format": 1, "graphs": [{"id": 1, "nodes": nodes}], "traceEvents": [{"a": {}}]}
    path = with_member(tmp_path, json.dumps(member) + "}")
    assert report("trace", "report", path)["traces"][0]["warnings"] == []
    run("trace", "check", path)
    run("trace", "repair", path, "-o", tmp_path / "repaired.json")
    assert json.loads((tmp_path / "repaired.json").read_text()) == json.loads(path.read_text())
