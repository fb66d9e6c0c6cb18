"""How `trace report` looks, and where it goes. test_trace_oracle.py checks its sums."""

import html
import os
import re
import subprocess
import unicodedata
from pathlib import Path

import pytest
from kineto import Recording
from serving_traces import GEMM, LINEARS, named, serving
from support import report, run, run_on_terminal, write

VIEWS = "kernel frame op layer category range idle host wait sequence step rank".split()


@pytest.fixture
def trace():
    return serving().write(Path("trace.json"))


def shown(*arguments, **options):
    return run("trace", "report", *arguments, **options).out


def rows(text):
    return [re.split(r"  +", line.strip()) for line in text.splitlines()]


def width(line):
    return sum(2 if unicodedata.east_asian_width(c) == "W" else 1 for c in line)


def check_fits_a_screen(text):
    assert max(map(width, text.splitlines())) <= 100
    assert len(text.splitlines()) <= 40, text


def crowded(rank):
    """As much as one screen must hold: many long names, graphs, and work without a launch."""
    recording = serving(rank, all_reduce=9000 if rank == 11 else 50_000)
    for number in range(40):
        name = f"{'核' * 30}_{'long_' * 30}{number}"
        with recording.frames(f"nn.Module: {name}_0", f"engine/{name}.py(1): {name}"):
            call = ["cudaLaunchKernel", "cudaGraphLaunch", None][number % 3]
            recording.launch((name, 100_000), call=call)
    return recording


def test_the_overview_has_a_verdict_findings_and_calls(trace):
    text = shown(trace)
    assert "decode, 2 steps: 1.00 ms a step (median), p99 1.00 ms, GPU busy 20%." in text
    assert "Host-bound." in text
    assert "Also prefill, 1 step" in text and "gemm 100%" in text
    assert "1. The GPU waits for schedule (engine/scheduler.py:90)" in text
    assert [row for row in rows(text) if "gemm_kernel" in row] == [
        [share, time, "2", "gemm_kernel", module, "engine/linear.py:7 apply"]
        for share, time, module in [
            ("40.0%", "40.0 us", "MergedColumnParallelLinear"),
            ("30.0%", "30.0 us", "QKVParallelLinear"),
            ("20.0%", "20.0 us", "MLP/RowParallelLinear"),
            ("10.0%", "10.0 us", "Attention/RowParallelLinear"),
        ]
    ]
    assert "line of its def" in text
    assert not re.search("0x|_call_impl|CUDA graphs|unattributed", text)


def test_the_overview_uses_the_terminals_width():
    path = named("k" * 90)
    widths = [
        max(map(width, shown(path, "--by=op", env={"COLUMNS": columns}).splitlines()))
        for columns in ["80", "160"]
    ]
    assert widths[0] <= 80 and 100 < widths[1] <= 160


def test_a_crowded_trace_fits_a_screen_and_says_what_has_no_stack():
    text = shown(crowded(0).write(Path("trace.json")))
    check_fits_a_screen(text)
    assert "% of the work is in CUDA graphs" in text and "--stacks-from" in text
    assert "27.4% of the work is unattributed" in text
    for view in VIEWS:
        assert max(map(width, shown("trace.json", "--by", view).splitlines())) <= 100


def test_lent_stacks_are_marked_and_the_rest_is_told(trace):
    def replayed(*work):
        recording = Recording()
        with recording.range("step 0 decode"):
            recording.launch(*work, call="cudaGraphLaunch")
        return [recording.write(Path("graph.json")), "--stacks-from", trace]

    arguments = replayed(*[(GEMM, ns) for _, _, ns in LINEARS * 2], ("other_kernel", 50_000))
    text = shown(*arguments)
    assert "80.0% has a lent stack (*); 50.0 us is unmatched" in text
    assert text.count("*engine/linear.py:7 apply") == 4
    folded = shown(*arguments, "--format", "folded").splitlines()
    assert [line for line in folded if not line.startswith("(lent);")] == ["other_kernel 50000"]
    assert "--stacks-from lent no stack" in shown(*replayed(("other_kernel", 50_000)))


def test_without_a_straggler_the_overview_is_of_the_most_work(trace):
    text = shown(trace, named("costly"))
    assert "No straggler can be named" in text and "named.json (rank 0)" in text


def test_many_ranks_fit_a_screen_with_the_straggler_among_them():
    for rank in range(12):
        crowded(rank).write(Path(f"traces/{rank}.json"))
    text = shown("traces")
    check_fits_a_screen(text)
    assert [row[0] for row in rows(text) if "straggler" in row] == ["11"]
    assert "The straggler is rank 11" in text and "9.00 us a step against up to 50.0 us" in text
    assert "11.json (rank 11)" in text and re.search(r"\d more", text)
    assert [row[-1] for row in rows(shown("traces", "--by", "rank"))[1:13]] == [
        f"{rank}.json" for rank in range(12)
    ]
    straggler = report("trace", "report", "traces")["straggler"]
    assert straggler == {"path": "traces/11.json", "rank": 11}
    folded = shown("traces", "--format", "folded").splitlines()
    assert {line.split(";")[0] for line in folded} == {f"rank {rank}" for rank in range(12)}


@pytest.mark.parametrize(
    "view, row",
    [
        ("kernel", "100%|600 us|24|gemm_kernel"),
        ("frame", "100%|600 us|24|engine/linear.py(7): apply"),
        ("op", "100%|600 us|24|aten::mm"),
        ("layer", "60.0%|360 us|0 ns|MLP|2|180 us|180 us|180 us"),
        ("step", "step 1 decode|decode|1.00 ms|1.00 ms|200 us|200 us"),
        ("rank", "0|3|1.00 ms|600 us|1.60 ms|0 ns|0 ns|trace.json"),
    ],
)
def test_each_view(trace, view, row):
    assert any("|".join(found).startswith(row) for found in rows(shown(trace, "--by", view)))


@pytest.mark.parametrize(
    "ns, text",
    [(999, "999 ns"), (9_996, "10.0 us"), (999_499, "999 us"), (999_500, "1.00 ms")]
    + [(99_960_000, "100 ms"), (1234 * 10**9, "1234 s")],
)
def test_a_time_has_three_digits(ns, text):
    recording = Recording()
    recording.launch((GEMM, ns))
    assert f"\n{text} of work" in shown(recording.write(Path("trace.json")), "--by", "kernel")


def test_top_sums_up_the_rest_and_leaves_json_whole(trace):
    assert ["60.0%", "6", "(3 more)"] in rows(shown(trace, "--top", 1))
    whole = report("trace", "report", trace)
    assert len(whole["traces"][0]["sites"]) == 4
    assert report("trace", "report", trace, "--top", 1, "--by", "op") == whole
    assert "--top must be" in run("trace", "report", trace, "--top", 0, code=2).err


def test_a_stage_that_does_not_occur_is_an_error(trace):
    assert "400 us of work" in shown(trace, "--stage", "decode", "--by", "kernel")
    failed = report("trace", "report", trace, "--stage", "mixed", code=1)
    assert failed["error"]["message"] == "no step is of the stage mixed"


def test_output_goes_to_a_file_but_never_over_an_input(trace):
    assert shown(trace, "-o", "out/report.txt") == ""
    assert Path("out/report.txt").read_text() == shown(trace) == shown(trace, "-o", "-")
    before = trace.read_bytes()
    os.link(trace, "link")
    for output in [trace, "link"]:
        assert "is an input" in run("trace", "report", trace, "-o", output, code=1).err
    assert trace.read_bytes() == before
    run("trace", "report", write("bad.json", "[1"), "-o", "out/report.txt", code=1)
    assert Path("out/report.txt").read_text() == shown(trace)


def test_progress_shows_only_on_a_terminal():
    recording = serving()
    recording.events += ['{"ph": "M", "name": "process_name", "pid": 1}'] * 1_000_000
    trace = recording.write(Path("long.json"))
    out, terminal = run_on_terminal("trace", "report", trace)
    assert re.search(r"read \d+ MB", terminal) and terminal.endswith("\x1b[K")
    piped = run("trace", "report", trace)
    assert (piped.out, piped.err) == (out, "")


@pytest.mark.parametrize("form", ["text", "markdown", "json", "folded", "html"])
def test_control_characters_never_come_through(form):
    text = shown(named("a\x1b[2J\r\n\x9bb"), "--format", form)
    assert "2J" in text
    assert not re.search("[\x1b\r\x9b]", text)


def test_folded_lines_keep_their_levels_and_add_up():
    lines = shown(named("a;b\nc 5"), "--format", "folded").splitlines()
    assert sum(int(line.rsplit(" ", 1)[1]) for line in lines) == 1_500_000
    (levels,) = [line.split(";") for line in lines if line.endswith(" 900000")]
    name = r"a\x3bb\x0ac 5"
    assert levels[:3] == [f"nn.Module: {name}_0", f"a.py(1): {name}", name] and len(levels) == 4


@pytest.mark.parametrize(
    "name",
    ["a|b", r"a\|b\\", "`a` *b* __init__ ~~c~~", "<img src=x> &amp;", "![a](b)"]
    + ["https://example.com www.example.com"],
)
def test_markdown_shows_names_as_they_are(name):
    markdown = shown(named(name), "--by", "op", "--format", "markdown")
    extensions = ["-e", "table", "-e", "autolink", "-e", "strikethrough"]
    page = subprocess.check_output(["cmark-gfm", *extensions], input=markdown, text=True)
    cells = re.findall(r"<td[^>]*>([^<]*)</td>", page)
    assert list(map(html.unescape, cells[:4])) == ["60.0%", "900 us", "1", name]
