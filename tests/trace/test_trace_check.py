import gzip
import json
import random
import re
from pathlib import Path

import pytest
from chrome_traces import FAULTY
from support import (
    SAMPLE,
    needs_torch,
    patched,
    read_trace,
    report,
    run,
    run_ranks,
    write,
)

FRAME = {"ph": "X", "cat": "python_function", "name": "a/b.py(3): f", "ts": 10, "dur": 5.5}


def trace(*events, **top):
    return json.dumps({**top, "traceEvents": events or [FRAME]}).encode()


def check(*arguments, **options):
    return report("trace", "check", *arguments, **options)["traces"]


def capture(script):
    env = {"TLLM_TORCH_PROFILE_TRACE": "t.json", "TLLM_PROFILE_START_STOP": "2-5"}
    run_ranks(script, [0], env)
    return Path("t.json").read_bytes()


@needs_torch
def test_real_traces():
    unpatched = capture(SAMPLE)
    assert "with-stack" in run("trace", "check", "t.json", code=1).err
    whole = capture(write("py_executor.py", patched(SAMPLE.read_bytes())))
    events = read_trace("t.json")
    timed = [event for event in events if event["ph"] != "M"]
    span = max(e["ts"] + e.get("dur", 0) for e in timed) - min(e["ts"] for e in timed)
    for content in (whole, gzip.compress(whole)):
        (found,) = check(write("t.json", content), "--ranks=0")
        assert (found["events"], found["kernels"]) == (len(events), 0)
        assert found["python_frames"] == sum(e.get("cat") == "python_function" for e in events) > 0
        assert found["span_us"] == pytest.approx(span, abs=0.1)
        assert any(top["file"].endswith("py_executor.py") for top in found["top_files"])
        for size in (40, len(content) // 2, len(content) - 3):
            assert "cut short" in run("trace", "check", write("t.json", content[:size]), code=1).err
    # What two writers on one path leave, as their writes and truncations fall.
    short, long = sorted((unpatched, whole), key=len)
    for mixed in (short + long[len(short) :], whole + whole):
        assert "several ranks" in run("trace", "check", write("t.json", mixed), code=1).err
    # These could have other causes.
    for mixed in (
        unpatched[: unpatched.index(b'"ph"', 4096)] + whole[whole.index(b"{\n", 4096) :],
        bytes(4096) + whole[4096:],
    ):
        said = run("trace", "check", write("t.json", mixed), code=1).err
        assert "damaged" in said and "several ranks" not in said


@needs_torch
def test_two_real_ranks_on_one_path():
    # PyTorch may win or lose the race, so here both exports are sure to land in the one file.
    write(
        "main.py",
        SAMPLE.read_text()
        .replace(
            "torch_profiler.export_chrome_trace(trace_path)",
            (
                "torch_profiler.export_chrome_trace(f'{self.dist.rank}.json'); "
                "os.write(os.open(trace_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), "
                "open(f'{self.dist.rank}.json', 'rb').read())"
            ),
        )
        .encode(),
    )
    run_ranks(
        "main.py", env={"TLLM_TORCH_PROFILE_TRACE": "t.json", "TLLM_PROFILE_START_STOP": "2-5"}
    )
    assert "several ranks" in run("trace", "check", "t.json", code=1).err


def test_torch_npu_and_tensorplay():
    npu = [
        {**FRAME, "ts": "1700000000000000.500"},
        {"ph": "X", "name": "MatMul", "ts": "1700000000000100", "args": {"Task Type": "AI_CORE"}},
    ]
    (found,) = check(write("trace_view.json", json.dumps(npu)))
    assert (found["python_frames"], found["kernels"], found["span_us"]) == (1, 1, 99.5)
    play = trace(
        {"name": "mm", "cat": "cpu_op", "ph": "X", "args": {"Call site": "m.py:7 (f)"}},
        {"name": "m.py:9 (g)", "cat": "python_function", "ph": "i"},
        {"name": "k", "cat": "kernel", "ph": "X", "args": {"cat": "python_function"}},
    )
    (found,) = check(write("t.json", play))
    assert found["top_files"] == [{"file": "m.py", "frames": 2}] and found["kernels"] == 1


@pytest.mark.parametrize("seed", range(10))
def test_odd_bytes_are_a_warning_and_never_reach_the_terminal(seed):
    rng = random.Random(seed)
    pieces = [
        b"\x1b[2J",
        b"\n",
        b"\0",
        b"\xff",
        b"\xc2\x9b",
        b'\\"',
        b"\\\\",
        b"\\u001b",
        b"\\\x01",
        b"plain" * 5,
    ]
    names = [b"".join(rng.choices(pieces, k=6)) for _ in range(3000)]
    events = b",\n".join(b'{"ph":"X","cat":"python_function","name":"%s(1): f"}' % n for n in names)
    done = run("trace", "check", write("t.json", b"[" + events + b"]"))
    assert "3000 Python frames" in done.out and "warning" in done.err
    assert done.stdout.decode().replace("\n", "").isprintable()


def test_ranks_and_folders():
    write("d/a.rank-7.json", trace(distributedInfo={"rank": 0, "world_size": 3}))
    write("d/deep/b.rank1.host.json.gz", gzip.compress(trace()))
    write("d/profiler_info.json", "{}")
    assert [found["rank"] for found in check("d", "--ranks=0-1")] == [0, 1]
    for ranks in ("0", "0-2", "all"):
        assert "found 0-1" in run("trace", "check", "d", "--ranks", ranks, code=1).err
    write("d/c-rank-2.json", trace())
    check("d", "--ranks=all")
    lone = write("lone.json", trace())
    assert check(lone, "--ranks=3")[0]["rank"] is None
    check(lone, "--ranks=0,1", code=1)
    check(lone, "d", "--ranks=0-2", code=1)
    write("d/broken.json", trace()[:-9])
    assert [found["ok"] for found in check("d", code=1)] == [True, False, True, True]
    Path("empty").mkdir()
    assert "no trace" in run("trace", "check", "empty", code=1).err


@pytest.mark.parametrize(
    "content, words",
    [
        (b"", "the file is empty"),
        (gzip.compress(b""), "the file is empty"),
        (b"SQLite format 3\0", "not a Chrome trace"),
        (b"[1, 2]", "not a Chrome trace"),
        (b'{"a": [{"ph": "X"}]}', "not a Chrome trace"),
        (b"12", "not a Chrome trace"),
        (b"[" * 1000000, "128 deep"),
        (b'["' + b"a" * (9 << 20), "4 MiB"),
        (gzip.compress(trace())[:-8] + bytes(8), "damaged"),
        (trace() + b' "', "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input(content, words):
    assert words in run("trace", "check", write("t.json", content), code=1).err


def test_what_a_second_writer_leaves_is_never_ok():
    whole = trace(*[FRAME] * 500)
    short, long = gzip.compress(trace()), gzip.compress(whole, 0)
    names = [found.end() for found in re.finditer(b"a/b", whole)]
    hole = whole[: names[3]] + bytes(names[9] - names[3]) + whole[names[9] :]
    for content in (short + long[len(short) :], hole):
        assert "second writer" in run("trace", "check", write("t.json", content), code=1).err
    members = gzip.compress(whole[:999]) + gzip.compress(whole[999:])
    assert check("-", stdin=members)[0]["events"] == 500


def test_a_ranks_file_in_a_folder_is_never_passed_over():
    write("d/rank0.json", trace())
    write("d/rank1.json", "[]")
    Path("d/rank2.gz").symlink_to("absent")
    assert [found["ok"] for found in check("d", code=1)] == [True, False, False]


VERDICTS = {
    "backslash-in-frame": ("escape a backslash", "trace repair"),
    "backslash-u-in-frame": ("escape a backslash", "trace repair"),
    "bare-inf": ("bare inf", "trace repair"),
    "bare-na": ("N/A", "trace repair"),
    "launches-without-kernels": ("the device was not recorded", None),
    "missing-value": ("value missing", "trace repair"),
    "negative-duration": ("1 event has a negative duration", None),
    "no-events": (None, "the trace is empty"),
    "quote-in-frame": ("escape a quote", "trace repair"),
    "quote-in-info": ("escape a quote", "trace repair"),
    "quote-in-thread-name": ("escape a quote", "trace repair"),
    "stacks-on-but-no-frames": (None, "stacks were asked for"),
}


@pytest.mark.parametrize("path", sorted(FAULTY.iterdir()), ids=lambda path: path.stem)
def test_a_fault_is_given_its_true_cause(path):
    warning, error = VERDICTS[path.stem]
    (found,) = check(path, code=1 if error else 0)
    assert found["events"] == path.read_text().count('"ph"')
    assert [warning in text for text in found["warnings"]] == [True] * bool(warning)
    said = run("trace", "check", path, code=None).err
    assert (warning or "") in said and (error or "") in said
    assert not re.search("several ranks|with-stack|cut short", said)


def test_a_negative_duration_stays_out_of_the_span():
    (found,) = check(write("t.json", trace(FRAME, {**FRAME, "ts": 1000, "dur": -1})))
    assert found["span_us"] == 5.5


def test_a_trace_without_operators():
    assert "only Python frames" in check(write("t.json", trace()))[0]["warnings"][0]
    assert not check(write("t.json", trace(FRAME, {**FRAME, "cat": "cpu_op"})))[0]["warnings"]


def test_numbers_are_printed_in_their_shortest_form():
    path = write("t.json", trace({**FRAME, "dur": 0.1}))
    assert '"span_us":0.1,' in run("trace", "check", path, "--format=json").out


@pytest.mark.parametrize(
    "path, rank",
    [
        ("rank_3/host_1.pt.trace.json", 3),
        ("graph_capture_rank_2.177.pt.trace.json", 2),
        ("1758.5-TP-1-DP-0.trace.json", 1),
        ("dp0_pp0_tp1_dcp0_ep1_rank5.177.pt.trace.json", 5),
        ("rank_3/rank4.json", 4),
        ("frank7_1.json", None),
        ("run_on_rank0/t.json", None),
        ("npu/ASCEND_PROFILER_OUTPUT/trace_view.json", 6),
    ],
)
def test_rank_spellings(path, rank):
    write("npu/profiler_info_6.json", "{}")
    assert check(write(path, trace()))[0]["rank"] == rank


def test_the_folders_of_vllm_and_sglang():
    write("d/rank_0/a.json", trace())
    write("d/rank_0/details.json", "{}")
    write("d/rank_1/a.json", trace())
    write("d/host_7.async_llm.177.pt.trace.json", trace())
    write("d/merged-177.trace.json", trace(distributedInfo={"rank": 0}))
    write("d/nsight.sqlite", b"SQLite format 3\0")
    assert [found["rank"] for found in check("d", "--ranks=0-1")] == [None, None, 0, 1]
    assert "twice" not in run("trace", "check", "d", "--ranks=all").err
    write("d/rank_1/b.json", trace())
    assert "rank 1 comes twice" in run("trace", "check", "d", "--ranks=0-1").err
    run("trace", "check", "d/merged-177.trace.json", "--ranks=0", code=1)


def test_a_large_member_beside_the_events_is_streamed():
    assert check(write("t.json", trace(samples=["x" * 100] * 50000)))[0]["ok"]


def test_a_large_gzip_file_that_is_no_trace():
    content = gzip.compress(random.Random(0).randbytes(3 << 20), 1)
    assert "not a Chrome trace" in run("trace", "check", write("t.gz", content), code=1).err
