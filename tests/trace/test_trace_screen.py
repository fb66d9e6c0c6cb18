"""Whole screens of the trace commands, and the rules that hold for every screen.

After a change of wording, `./dev screens` writes the snapshots and the README's sample again.
"""

import json
import os
import re
from pathlib import Path

import pytest
from kineto import Recording
from serving_traces import serving
from support import ROOT, report, run

CASES = ROOT / "tests/trace/cases"
SCREENS = ROOT / "tests/trace/screens"
RENEW = "RENEW_SCREENS" in os.environ
MS = 10**6

SNAPSHOTS = {
    "healthy": "report known/healthy.json.gz",
    "host-work": "report h200/eager-host.json.gz",
    "host-work-markdown": "report h200/eager-host.json.gz --format markdown --top 3",
    "sync": "report h200/eager-sync.json.gz",
    "shapes": "report h200/eager-shapes.json.gz",
    "graphs": "report h200/transformers-graph.json.gz",
    "lent-stacks": "report h200/graph.json.gz --stacks-from h200/eager.json.gz",
    "nsight": "report h200/nsight-eager.sqlite",
    "straggler": "report h200/straggler",
    "stall": "report known/rare-stall.json.gz",
    "starved": "report known/starved.json.gz",
    "slowest-steps": "report known/rare-stall.json.gz --by step --top 4",
    "by-idle": "report h200/eager-sync.json.gz --by idle --top 5",
    "by-layer": "report h200/eager-slow-layer.json.gz --by layer",
    "diff": "diff h200/eager.json.gz h200/eager-host.json.gz",
}


def shown(*arguments, **options):
    return run("trace", "report", *arguments, **options).out


def unwrapped(text):
    return " ".join(text.split())


def page_data(*arguments):
    page = shown(*arguments, "--format", "html")
    return json.loads(page.split('<script type="application/json">')[1].split("</script>")[0])


@pytest.mark.parametrize("name", SNAPSHOTS)
def test_a_screen_is_as_its_snapshot(name):
    done = run("trace", *SNAPSHOTS[name].split(), cwd=CASES)
    screen = f"$ patch-executor trace {SNAPSHOTS[name]}\n{done.err}{done.out}"
    if RENEW:
        (SCREENS / f"{name}.txt").write_text(screen)
    assert screen == (SCREENS / f"{name}.txt").read_text(), "if it is meant, run ./dev screens"


def test_the_readmes_report_is_real():
    screen = shown(CASES / "h200/eager-host.json.gz", "--top=2").split("\n", 1)[1]
    screen = re.match(r"(?s).*?\nShare.*?\n(?=[^\n]*\(\d+ more\))", screen)[0]
    readme = ROOT / "README.md"
    sample = readme.read_text().split("```text\n")[-1].split("```")[0]
    if RENEW:
        readme.write_text(readme.read_text().replace(sample, screen))
    assert f"```text\n{screen}```" in readme.read_text(), "if it is meant, run ./dev screens"


@pytest.mark.parametrize("columns", [60, 100])
@pytest.mark.parametrize("letters", [3, 14, 25, 44])
def test_no_file_line_or_function_is_cut(columns, letters):
    recording = Recording()
    file, function = "f" * letters + ".py", "g" * letters
    with recording.range("step 0 decode"):
        with recording.frames(f"nn.Module: {'M' * 40}_0", f"pkg/{file}(2724): {function}"):
            for _ in range(2):
                recording.launch(("k" * 70, 5000))
                recording.now += MS
    trace = recording.write(Path("t" * letters + ".json"))
    frame = [f"pkg/{file}(2724):", function]
    for view, words in [
        ([], [f"pkg/{file}:2724", function]),
        (["--by=sequence"], [f"pkg/{file}:2724", function]),
        (["--by=frame"], frame),
        (["--by=idle"], frame),
        (["--by=rank"], [trace.name]),
    ]:
        text = shown(trace, *view, env={"COLUMNS": str(columns)})
        if len(frame[0]) + 7 <= columns:  # Only a word that is wider than the page is split.
            assert set(words) <= set(text.split()), text
        if view != ["--by=rank"]:  # Its numbers alone need more than 60 columns.
            assert max(map(len, text.splitlines())) <= columns


def test_a_diff_cuts_no_function():
    function = "f" * 70
    for ns in (5000, 9000):
        recording = Recording()
        with recording.frames(f"gpu_model_runner.py(2724): {function}"):
            recording.launch(("gemm", ns))
        recording.write(Path(f"{ns}.json"))
    table = run("trace", "diff", "5000.json", "9000.json", "--by=frame").out.split("Change")[-1]
    assert table.split()[-2:] == ["gpu_model_runner.py:2724", function]


@pytest.mark.parametrize("view", [[], ["--by=kernel"], ["--by=sequence"]])
def test_no_name_has_two_suffixes(view):
    text = shown(CASES / "known/double-suffix.json.gz", *view)
    assert "#2" in text and not re.search(r"#\d+ #\d", text)


def test_kernels_that_are_cut_alike_are_still_told_apart():
    recording = Recording()
    for middle in "xy":
        for size in (1, 2):
            recording.launch((f"void {'a' * 80}{middle}{'b' * 80}<{size}>(int)", 1000 * size))
    lines = shown(recording.write(Path("trace.json")), "--by=kernel").splitlines()
    names = [line.split("  ")[-1] for line in lines if "aaa" in line]
    assert len(set(names)) == 4 and max(name.count("#") for name in names) == 1


@pytest.mark.parametrize("name, text", [("queued-step", "10.0 ms"), ("two-step-times", "10.1 ms")])
def test_a_step_has_one_time_in_every_format(name, text):
    trace = CASES / f"known/{name}.json.gz"
    (stage,) = report("trace", "report", trace)["traces"][0]["stages"]
    assert stage["median_wall_ns"] == pytest.approx(float(text.split()[0]) * MS, rel=0.005)
    for form in ("text", "markdown"):
        assert f": {text}" in shown(trace, "--format", form)
    assert text in shown(trace, "--by=rank") and text in shown(trace, "--by=step")
    (shown_trace,) = page_data(trace)["traces"]
    (view,) = shown_trace["stages"]
    assert view["verdict"] in unwrapped(shown(trace))
    timeline = shown_trace["timelines"][view["timeline"]]
    bars = timeline["host"] + timeline["device"]
    assert timeline["device"] and min(start for start, *_ in bars) == 0
    assert max(start + ns for start, ns, *_ in bars) == stage["median_wall_ns"]


@pytest.mark.parametrize(
    "path, start",
    [
        ("cases/known/healthy.json.gz", "No finding"),
        ("faulty_traces/launches-without-kernels.json", "Nothing can be said"),
    ],
)
def test_the_page_and_the_text_agree_on_why_there_is_no_finding(path, start):
    trace = ROOT / "tests/trace" / path
    sentence = page_data(trace)["traces"][0]["whole"]["no_finding"]
    assert sentence.startswith(start) and sentence in shown(trace)


def test_a_finding_has_its_evidence_and_advice_and_one_warning():
    trace = CASES / "h200/eager-host.json.gz"
    text, findings = unwrapped(shown(trace)), report("trace", "report", trace)["findings"]
    assert {finding["may_save_less"] for finding in findings} == {True, False}
    assert text.count("may save far less") == 1
    for finding in findings:
        assert f"{finding['evidence']} {finding['advice']}" in text
        assert finding["message"].count("may save far less") == finding["may_save_less"]


def test_the_headline_counts_slow_steps_and_waits():
    text = unwrapped(shown(CASES / "known/rare-stall.json.gz"))
    assert re.search(r"p99 2\d\d ms, GPU busy 47%", text) and "Steps wait" not in text
    recording = Recording()
    with recording.range("step 0 decode"):
        recording.launch(("gemm", MS))
        recording.add(recording.now, 50 * MS, cat="cuda_runtime", name="cudaStreamSynchronize")
        recording.now += 50 * MS
    text = unwrapped(shown(recording.write(Path("a.json"))))
    assert "Steps wait for work that the trace lacks for 98% of the time" in text
    text = unwrapped(shown(CASES / "known/starved.json.gz"))
    assert re.search(r"Bound by its input. Steps wait for requests for 8\d% of the time", text)


def test_a_trace_of_only_frames_is_not_called_idle():
    recording = Recording()
    with recording.frames("api.py(3): serve"):
        for _ in range(20):
            with recording.frames("api.py(40): detokenize"):
                recording.now += 5 * MS
    done = run("trace", "report", recording.write(Path("async_llm.json")))
    assert "with only Python frames: 100 ms, 100% in code." in done.out
    assert "api.py(40): detokenize" in done.out and "idle" not in done.out + done.err


def test_a_stage_that_did_no_work_is_left_out_however_long_it_took():
    recording = serving()
    with recording.range("step 3 mixed"):
        recording.now += 500 * MS
    trace = recording.write(Path("trace.json"))
    assert "\ndecode, 2 steps" in shown(trace) and "mixed" not in shown(trace)
    assert "\nmixed, 1 step" in shown(trace, "--stage=mixed")


def test_at_most_three_notes_are_shown():
    recording = Recording()
    with recording.range("step 0 decode"), recording.frames("engine.py(1): step"):
        for call in ("cudaLaunchKernel", "cudaGraphLaunch", None, "cudaLaunchKernel"):
            recording.launch(("gemm", 5000), call=call)
            recording.now += MS
    trace = recording.write(Path("trace.json"))
    notes = report("trace", "report", trace, "--stage=decode")["traces"][0]["notes"]
    assert [note in unwrapped(shown(trace)) for note in notes] == [True, True, True, False]


def test_top_chooses_the_slowest_steps():
    trace = CASES / "known/rare-stall.json.gz"
    steps = report("trace", "report", trace)["traces"][0]["steps"]

    def labels(*top):
        rows = shown(trace, "--by=step", *top).split("\n\n")[1].splitlines()[1:]
        return [row.split("  ")[0] for row in rows]

    assert labels() == [step["label"] for step in steps]
    slowest = sorted(steps, key=lambda step: -step["wall_ns"])[:3]
    assert labels("--top=3") == [step["label"] for step in slowest] + ["(37 more)"]


def test_a_stack_of_any_depth_is_whole_in_each_format():
    recording = Recording()
    with recording.frames(*["model.py(40): forward"] * 2000):
        recording.launch(("gemm", 5000))
    trace = recording.write(Path("trace.json"))
    assert shown(trace, "--format=folded") == "model.py(40): forward;" * 2000 + "gemm 5000\n"
    page = page_data(trace)
    ((level, _),), depth = page["traces"][0]["whole"]["stacks"]["device"], 0
    while level:
        level, depth = page["levels"][level - 1][0], depth + 1
    assert depth == 2001
