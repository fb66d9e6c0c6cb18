"""`trace diff`: what changed for a step of each stage."""

import re
from collections import Counter
from pathlib import Path

import pytest
import trace_oracle
from kineto import Recording, random_recording
from oracle_events import load, records_of
from support import report, run, write


def capture(path, *steps, rank=None, frame="model.py(4): forward"):
    """Each step is its stage, or None for no label, and the time of each of its kernels."""
    recording = Recording(rank)
    for number, (stage, kernels) in enumerate(steps):
        with recording.range(f"step {number} {stage}" if stage else "work"):
            with recording.frames("nn.Module: Block_0", frame), recording.operator("aten::mm"):
                for kernel in kernels.items():
                    recording.launch(kernel)
    return recording.write(Path(path))


def diff(*options, **more):
    return report("trace", "diff", "a", "b", *options, **more)


def rows(stage):
    return [(r["name"], r["change"], r["before_ns"], r["after_ns"]) for r in stage["rows"]]


@pytest.fixture
def pair():
    prefill = ("prefill", {"gemm": 90_000})
    capture("a", prefill, *[("decode", {"gemm": 1000, "norm": 500, "old": 30, "add": 7})] * 2)
    capture("b", *[("decode", {"gemm": 1400, "norm": 300, "new": 20, "add": 7})] * 5, prefill)


def test_captures_of_different_lengths_compare(pair):
    prefill, decode = diff()["stages"]
    assert (prefill["stage"], rows(prefill)) == ("prefill", [("gemm", "same", 90_000, 90_000)])
    assert (decode["before_steps"], decode["after_steps"]) == (2, 5)
    assert (decode["device"]["before_ns"], decode["device"]["after_ns"]) == (1537, 1727)
    assert rows(decode) == [
        ("gemm", "slower", 1000, 1400),
        ("norm", "faster", 500, 300),
        ("old", "went", 30, 0),
        ("new", "came", 0, 20),
        ("add", "same", 7, 7),
    ]
    assert [row["percent"] for row in decode["rows"]] == [40, -40, -100, None, 0]
    assert diff("--stage=decode", "--top=1")["stages"] == [decode]


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644], ids=oct)
@pytest.mark.parametrize("command", ["diff a b", "report b --format=html", "repair b"])
def test_a_new_file_is_no_more_readable_than_any_input(pair, command, mode):
    Path("a").chmod(0o644)
    Path("b").chmod(mode)
    run("trace", *command.split(), "-o", "out", umask=0o022)
    assert Path("out").stat().st_mode & 0o777 == mode


def test_text_and_markdown(pair):
    text = run("trace", "diff", "a", "b", "--top=3").out
    assert "Device time: 1.54 us before, 1.73 us after (+12.4%)." in text
    assert re.search(r"\+400 ns +\+40.0% +1.00 us +1.40 us +1 +gemm\n", text)
    assert re.search(r"-30 ns +went +30 ns +- +1 to 0 +old\n", text)
    assert "And 1 smaller change, of +20 ns in all." in text and "No row changed." in text
    markdown = run("trace", "diff", "a", "b", "--format=markdown").out
    assert re.search(r"(?m)^\|.* came .*\| .?new.? \|$", markdown)


@pytest.mark.parametrize(
    "by, name",
    [("frame", "model.py(4): forward"), ("op", "aten::mm"), ("layer", "Block")]
    + [("rank", "(unknown rank)")],
)
def test_each_grouping(pair, by, name):
    assert rows(diff("--by", by)["stages"][1]) == [(name, "slower", 1537, 1727)]


@pytest.mark.parametrize(
    "after, limit, code",
    [(1100, "10", 0), (1101, "10", 3), (1003, "0.3", 0), (1004, "0.3%", 3), (1000, "0", 0)]
    + [(1001, "0", 3), (10, "0", 0)],
)
def test_the_limit_is_exact_and_holds_for_each_stage(after, limit, code):
    capture("a", ("prefill", {"gemm": 90_000}), *[("decode", {"gemm": 1000})] * 3)
    capture("b", ("prefill", {"gemm": 100}), *[("decode", {"gemm": after})] * 7)
    assert diff("--fail-above", limit, code=code)["exceeded"] == (["decode"] if code else [])
    done = run("trace", "diff", "a", "b", "--fail-above", limit, code=code)
    assert ("decode" in done.err) == bool(code)
    diff("--fail-above", limit, "--stage=prefill")


@pytest.mark.parametrize(
    "option",
    [f"--fail-above={limit}" for limit in ("", "-1", "nan", "inf", "ten", "5x", "0x10", "%")]
    + ["--top=0", "--by=step", "--format=folded", "--stage=soon"],
)
def test_wrong_usage(pair, option):
    run("trace", "diff", "a", "b", option, code=2)


@pytest.mark.parametrize(
    "steps, options, words",
    [
        ([("prefill", {"gemm": 5})], [], "a has decode steps, b has prefill steps"),
        ([(None, {"gemm": 5})], [], "a has decode steps, b has no steps"),
        ([("decode", {"gemm": 5})], ["--stage=mixed"], "work in mixed steps"),
        ([("decode", {}), ("mixed", {"gemm": 5})], [], "no stage has work in both"),
        ([("decode", {})], [], "a has device work, and b has none"),
    ],
)
def test_nothing_to_compare_is_never_a_pass(steps, options, words):
    capture("a", ("decode", {"gemm": 5}))
    capture("b", *steps)
    assert words in run("trace", "diff", "a", "b", "--fail-above=5", *options, code=1).err
    assert words in diff(*options, code=1)["error"]["message"]


def test_a_trace_that_cannot_be_read_is_never_a_pass(pair):
    write("cut", Path("b").read_bytes()[:900])
    Path("empty").mkdir()
    for bad in ("cut", "empty", "absent"):
        run("trace", "diff", "a", bad, code=1)
        run("trace", "diff", bad, "b", code=1)


def test_a_trace_without_steps_is_one_step():
    capture("a", *[(None, {"gemm": 10})] * 2)
    capture("b", *[(None, {"gemm": 10})] * 3)
    (stage,) = diff("--fail-above=49", code=3)["stages"]
    assert (stage["stage"], stage["wall"]) == ("whole", None)
    assert rows(stage) == [("gemm", "slower", 20, 30)]


def test_what_is_left_out_is_said():
    capture("a", (None, {"gemm": 10}), ("decode", {"gemm": 30}))
    capture("b", ("decode", {"gemm": 30}), ("mixed", {"gemm": 5}))
    warnings = diff()["warnings"]
    assert warnings == [
        "a: 25.0% of the time belongs to no step, and is not compared",
        "only b has work in mixed steps, which is not compared",
    ]
    assert all(warning in run("trace", "diff", "a", "b", "-q").err for warning in warnings)


def test_folders_of_ranks():
    for rank in (0, 1):
        capture(f"a/{rank}.json", ("decode", {"gemm": 100}), rank=rank)
    capture("b/0.json", *[("decode", {"gemm": 100})] * 2, rank=0)
    capture("b/1.json", *[("decode", {"gemm": 100, "copy": 60})] * 2, rank=1)
    assert rows(diff()["stages"][0]) == [("copy", "came", 0, 30), ("gemm", "same", 100, 100)]
    by_rank = rows(diff("--by=rank")["stages"][0])
    assert by_rank == [("rank 1", "slower", 100, 160), ("rank 0", "same", 100, 100)]
    Path("b/1.json").unlink()
    assert diff()["warnings"] == ["the number of traces differs: 2 before, and 1 after"]


def test_a_function_that_moved_is_still_the_same():
    for path, frames in {
        "a": {"m.py(9): forward": 1, "m.py(50): forward": 20, "m.py(70): f": 300},
        "b": {"m.py(12): forward": 2, "m.py(53): forward": 40, "n.py(70): f": 301},
    }.items():
        recording = Recording()
        for frame, ns in frames.items():
            with recording.frames(frame):
                recording.launch(("gemm", ns))
        recording.write(Path(path))
    assert rows(diff("--by=frame")["stages"][0]) == [
        ("n.py(70): f", "came", 0, 301),
        ("m.py(70): f", "went", 300, 0),
        ("m.py(53): forward", "slower", 20, 40),
        ("m.py(12): forward", "slower", 1, 2),
    ]


@pytest.mark.parametrize("seed", range(4))
def test_generated_pairs_agree_with_the_oracle(seed):
    stages = {}
    for side, path in {"before": Path("a"), "after": Path("b")}.items():
        text = random_recording(seed + 50 * len(stages), "live").write(path).read_text()
        path.write_text(re.sub(r"prefill|mixed", "decode", text))
        answer = trace_oracle.answer(records_of(load(path)))
        sums = Counter()
        for piece in answer.work:
            sums[piece.event.name] += piece.ns if piece.step else 0
        steps = len(answer.steps)
        stages[side] = {name: (2 * ns + steps) // (2 * steps) for name, ns in sums.items() if ns}
    (stage,) = diff()["stages"]
    for side, right in stages.items():
        assert {r["name"]: r[f"{side}_ns"] for r in stage["rows"] if r[f"{side}_count"]} == right
