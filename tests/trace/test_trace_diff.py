"""`trace diff`: what changed for a step of each stage."""

import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest
import trace_oracle
from kineto import Recording, random_recording
from oracle_events import load, records_of
from support import ROOT, report, run, write

KNOWN = ROOT / "tests/trace/cases/known"
US = 1000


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


def known(before, after, *options, **more):
    paths = [KNOWN / f"{name}.json.gz" for name in (before, after)]
    return report("trace", "diff", *paths, *options, **more)


def test_kernels_on_two_streams_count_once_toward_the_limit():
    result = known("moe-serial", "moe-dual", "--fail-above=5", "--fail-wall-above=5")
    (stage,) = result["stages"]
    assert stage["device"]["percent"] > 20 and round(stage["busy"]["percent"]) == -9
    assert "on the device, its work overlaps more" in result["summary"]
    known("moe-dual", "moe-serial", "--fail-above=5", code=3)


def test_every_format_opens_with_the_factor_by_which_all_kernels_slowed():
    sentence = known("healthy", "low-clock")["summary"]
    assert sentence == (
        "A decode step went from 16.9 ms to 29.3 ms (+73.1%); "
        "on the device, every kernel is 1.75 times slower."
    )
    command = ["trace", "diff", KNOWN / "healthy.json.gz", KNOWN / "low-clock.json.gz"]
    for form in ("text", "markdown"):
        text = run(*command, f"--format={form}").out.replace("\\", "")
        assert " ".join(text.split()).startswith(sentence)
        assert "every kernel" not in run(*command, f"--format={form}", "--by=kernel").out
    assert "every kernel is 1.75 times faster" in known("low-clock", "healthy")["summary"]
    assert known("healthy", "healthy")["summary"] == "A decode step takes 16.9 ms, as before."


def test_a_common_factor_is_named_only_if_it_explains_the_change():
    def ranks(folder, ns, collective_ns):
        kernels = {"a": ns, "b": ns, "c": ns, "ncclDevKernel_AllReduce": collective_ns}
        for rank in (0, 1):
            capture(f"{folder}/{rank}.json", (None, kernels), rank=rank)

    ranks("a", 1000, 9000)
    ranks("b", 1500, 9000)
    assert "collectives is 1.50 times slower, as a mean over the ranks." in diff()["summary"]
    ranks("b", 1500, 1000)
    assert "6.50 us less" in diff()["summary"] and "led by nccl" in diff()["summary"]


def test_the_sentence_names_the_wait_that_drained_the_queue():
    for pair in [("pinned-overlap", "pageable-overlap"), ("pageable-overlap", "pinned-overlap")]:
        assert re.search("on the host, .* in _upload_positions ", known(*pair)["summary"])


def layers(path, mlp=lambda layer: ("gemm", 200 * US), host_us=0, pause_us=0, line=9):
    recording = Recording()
    for number in range(12):
        with recording.range(f"step {number} decode"):
            with recording.frames("engine.py(3): schedule"):
                recording.now += (host_us + (pause_us if number == 6 else 0)) * US
            for layer in range(4):
                with recording.frames(f"nn.Module: Block_{layer}", "model.py(2): forward"):
                    recording.launch(("attention", 300 * US))
                    recording.launch(("norm", 50 * US))
                    with recording.frames(f"nn.Module: MLP_{layer}", f"mlp.py({line}): project"):
                        recording.launch(mlp(layer))
            with recording.frames("engine.py(8): finish"):
                start, recording.now = recording.now, recording.stream_ends[0, 7]
                wait = {"cat": "cuda_runtime", "name": "cudaDeviceSynchronize"}
                recording.add(start, recording.now - start, **wait)
    recording.write(Path(path))


@pytest.mark.parametrize(
    "change, words",
    [
        (
            {"mlp": lambda _: ("other_gemm", 300 * US), "line": 11},
            r"on the device, .* 400 us more in project \(mlp.py:11\) of layer MLP, led by other_g",
        ),
        (
            {"mlp": lambda layer: ("gemm", (900 if layer == 2 else 200) * US)},
            r"on the device, .* 700 us more in project \(mlp.py:9\) of layer (MLP|Block)_2,",
        ),
        ({"host_us": 900}, r"on the host, .* 9\d\d us more in schedule \(engine.py:3\)"),
        ({"pause_us": 120_000}, r"as before; pauses on the host take (10.0|9.9\d) ms more"),
    ],
)
def test_the_sentence_says_where_the_change_is(change, words):
    layers("a")
    layers("b", **change)
    assert re.search(words, diff()["summary"])


def on_a_cpu(path, operator_us, function=None, in_steps=range(20)):
    """Steps whose one operator takes about this long, and in which a function may take 2 ms."""
    recording, rng = Recording(), random.Random(path)
    for number in range(20):
        with recording.range(f"step {number} decode"), recording.frames("engine.py(1): step"):
            if function and number in in_steps:
                with recording.frames(f"engine.py(3): {function}"):
                    recording.now += 2000 * US
            with recording.frames("model.py(2): forward"), recording.operator("aten::mm"):
                recording.now += round(operator_us * rng.uniform(0.95, 1.05)) * US
    recording.write(Path(path))


@pytest.mark.parametrize(
    "before, after, is_named",
    [
        ((10_000, "rank"), (12_000,), True),
        ((10_000, "rank"), (7000,), True),
        ((10_000, "rank"), (20_000,), False),
        ((10_000, "rank"), (10_000, "renamed"), False),
        ((10_000, "rank", range(0, 20, 3)), (10_000,), False),
        ((100_000, "rank"), (102_000,), False),
    ],
    ids=["hidden", "outweighed", "other way", "renamed", "in some steps", "small"],
)
def test_a_function_of_one_side_is_named_though_the_operators_are_noisy(before, after, is_named):
    on_a_cpu("a", *before)
    on_a_cpu("b", *after)
    for sides, side in ("ab", "before"), ("ba", "after"):
        summary = report("trace", "diff", *sides)["summary"]
        words = rf"only the steps {side} spend [12]\.\d\d ms in rank \(engine.py:3\)"
        assert re.search(words, summary) if is_named else "only the steps" not in summary


def timed(path, recorded, true=(), median=None):
    """Each step is its microseconds, or those and its number of requests."""

    def with_sizes(steps):
        return [step if isinstance(step, tuple) else (step, None) for step in steps]

    recording = Recording()
    for number, (us, size) in enumerate(with_sizes(recorded)):
        start = recording.now
        with recording.range(f"step[DECODE bs={size}]" if size else f"step {number} decode"):
            recording.launch(("gemm", us * US // 2))
            recording.now = start + us * US - recording.tick()
    records = [
        {"stage": "decode", "wall_ns": round(us * US), "requests": size}
        for us, size in with_sizes(true)
    ]
    times = sorted(record["wall_ns"] for record in records)
    medians = {"decode": times[len(times) // 2] if times else median and median * US}
    annotations = {"format": 1, "unrecorded_wall_ns": medians, "unrecorded_steps": records}
    recording.write(Path(path), annotations)


def held_to_five_percent(code=0):
    """The stage, and all the warnings as one text."""
    result = diff("--fail-wall-above=5", code=code)
    return result["stages"][0], " ".join(result["warnings"])


@pytest.mark.parametrize("has_records", [True, False])
def test_a_step_that_doubled_fails_though_it_is_faster_while_recorded(has_records):
    timed("a", [1000] * 5, [400] * 50 * has_records, median=400)
    timed("b", [850] * 5, [800] * 50 * has_records, median=800)
    stage, warnings = held_to_five_percent(code=3)
    assert (stage["median_wall"]["percent"], stage["wall"]["percent"]) == (100, -15)
    assert stage["median_is_unrecorded"] and not warnings
    run("trace", "diff", "b", "a", "--fail-wall-above=5")


def test_a_true_time_is_never_compared_with_a_recorded_one():
    timed("a", [1000] * 5, [400] * 50)
    timed("b", [1000] * 5)
    stage, warnings = held_to_five_percent()
    assert stage["median_wall"]["percent"] == 0 and not stage["median_is_unrecorded"]
    assert "decode: the limit is held against recorded steps" in warnings


@pytest.mark.parametrize(
    "after, code, doubt",
    [
        ([1050] * 100, 0, None),
        ([1051] * 100, 3, None),
        ([1200] * 40 + [9000] * 20 + [1200] * 40, 3, None),
        ([1200] * 3, 0, "one side has only 3 steps"),
        ([1250] * 95 + [1000] * 5, 0, "changed by +25.0%, with a spread of 50.0%"),
        ([2000] * 95 + [1000] * 5, 3, None),
        ([1080] * 40 + [1100] * 20 + [1300] * 40, 0, "changed by +10.0%, with a spread of 22.0%"),
        ([900] * 40 + [1000] * 20 + [1100] * 40, 0, "changed by +0.0%, with a spread of 20.0%"),
    ],
)
def test_growth_must_be_over_the_limit_and_beyond_the_spread(after, code, doubt):
    timed("a", [1000] * 5, [1000] * 100)
    timed("b", [1000] * 5, after)
    _, warnings = held_to_five_percent(code)
    assert doubt in warnings and "capture --steps 20" in warnings if doubt else not warnings


def test_more_steps_are_not_advised_where_there_are_enough():
    timed("a", [1000] * 20, [1000] * 100)
    timed("b", [1000] * 20, [1250] * 95 + [1000] * 5)
    _, warnings = held_to_five_percent()
    assert "so the limit passes" in warnings and "--steps" not in warnings


@pytest.mark.parametrize("growth, code", [(1, 0), (1.2, 3)])
def test_the_fastest_steps_tell_where_a_busy_machine_moves_the_median(growth, code):
    timed("a", [1000] * 5, ([1000] + [1400] * 9) * 30)
    timed("b", [1000] * 5, ([1000 * growth] + [1100 * growth] * 9) * 30)
    stage, _ = held_to_five_percent(code)
    assert stage["median_wall"]["percent"] < 0


@pytest.mark.parametrize("growth, code", [(1, 0), (1.2, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_timed_steps_are_compared_with_those_of_their_batch_size(seed, growth, code):
    rng = random.Random(seed)
    # The load changes so as to suggest the opposite of what is true.
    loads = sorted([[1, 2, 2, 2, 8], [2, 8, 8, 8, 64]], reverse=growth > 1)
    for path, mix, us in zip("ab", loads, [900, 900 * growth]):
        sizes = rng.choices(mix, k=200)
        timed(path, [1000] * 5, [(size * us * rng.uniform(1, 1.02), size) for size in sizes])
    stage, _ = held_to_five_percent(code)
    assert stage["median_wall"]["percent"] == pytest.approx(100 * (growth - 1), abs=1)


def test_only_recorded_steps_of_like_batches_are_in_the_rows_and_the_totals():
    timed("a", [(100, 8)] * 6 + [(200, 16)] * 4)
    timed("b", [(100, 8)] + [(200, 16)] * 5 + [(400, 32)] * 4)
    result = diff("--fail-above=0", "--fail-wall-above=0")
    (stage,) = result["stages"]
    assert (stage["before_steps"], stage["after_steps"]) == (5, 5)
    assert rows(stage) == [("gemm", "same", 90 * US, 90 * US)]
    assert re.search("5 decode steps of matching sizes .* 10 before", result["warnings"][0])


def test_sides_with_no_batch_size_in_common():
    timed("a", [(100, 8), (100, 9)] * 3, [(100, 8)] * 9)
    timed("b", [(400, 32)] * 6, [(400, 32)] * 9)
    recorded, unrecorded = diff()["warnings"]
    assert "no batch size in common (8 to 9 before, 32 after)" in recorded
    assert "without the profiler have no batch size in common" in unrecorded


@pytest.mark.parametrize(
    "records",
    [7, [7, None, [], {}], [{"stage": "decode", "wall_ns": ns} for ns in (-1, 0, "x", 2**62)]],
)
def test_damaged_records_of_timed_steps_are_passed_over(records):
    timed("a", [1000] * 5, median=900)
    head, _, tail = Path("a").read_text().rpartition("[]")
    write("b", head + json.dumps(records) + tail)
    assert held_to_five_percent()[0]["median_wall"]["after_ns"] == 900 * US
