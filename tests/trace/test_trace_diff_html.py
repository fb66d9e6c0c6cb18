"""The page of a diff, in Chromium."""

import re
from pathlib import Path

import pytest
from browser import H200, PHONE, Page
from kineto import Recording
from serving_traces import serving
from support import report, run

pytestmark = pytest.mark.browser

EAGER, SLOW_LAYER = H200 / "eager.json.gz", H200 / "eager-slow-layer.json.gz"


def test_a_diff_has_totals_and_rows_that_sort(chromium):
    before = serving(all_reduce=20_000).write(Path("before.json"))
    after = serving(all_reduce=130_000).write(Path("after.json"))
    page = Page(chromium, before, after, "--stage", "decode", command="diff")
    assert page.texts("h2.stage") == ["One decode step, as the mean of 2 before and 2 after"]
    sentence = report("trace", "diff", before, after, "--stage", "decode")["summary"]
    assert page.texts(".verdict") == [sentence]
    assert page.texts(".totals .hint") == [
        "Median step while recorded",
        "Wall time while recorded",
        "Device time",
    ]
    assert page.texts(".totals b") == ["same", "same", "+50.0%"]
    assert page.texts(".totals b + span")[::2] == ["1 ms → 1 ms", "220 us → 330 us"]
    page.press("#work", "Kernels")
    assert page.column("#work", "Change") == ["+110 us", "0 ns"]
    page.press("#work", "Before")
    assert page.column("#work", "Growth") == ["same", "+550.0%"]
    page.check_was_quiet()


def test_a_diff_has_its_warnings(chromium):
    recording = Recording()
    with recording.range("step 0 decode"):
        recording.launch(("a_kernel", 1000))
    traces = serving().write(Path("before.json")), recording.write(Path("after.json"))
    warnings = report("trace", "diff", *traces)["warnings"]
    page = Page(chromium, *traces, command="diff")
    assert warnings and page.texts(".warning") == [f"Warning: {text}." for text in warnings]
    assert set(page.column("#work", "Growth")) == {"came", "went"}


def test_a_slower_layer_is_the_first_row_and_opens_its_stacks(chromium):
    page = Page(chromium, EAGER, SLOW_LAYER, command="diff", width=PHONE)
    assert page.texts("h1") == [f"From {EAGER} to {SLOW_LAYER}"]
    first = [page.column("#work", title)[0] for title in ("Change", "Name", "Layer")]
    assert first == ["+147 us", "engine.py:60 forward", "MLP_2 of Layer_2"]
    page.all("#work tbody tr")[0].click()
    assert page.texts(".details h4") == ["After", "Before"]
    kernels = page.texts(".details details[open] li:first-child")
    assert [name.split("_")[3] for name in kernels] == ["384x16", "128x16"]
    assert page.texts(".details details[open] li").count("nn.Module: MLP_2") == 2
    page.check_fits()
    page.check_was_quiet()


def test_a_slower_host_shows_its_function(chromium):
    page = Page(chromium, EAGER, H200 / "eager-host.json.gz", command="diff")
    assert "update_statistics" in page.one(".verdict").text
    assert page.column("#host", "Name")[0] == "engine.py:113 update_statistics"
    assert page.column("#host", "Growth")[0] == "came"
    page.all("#host tbody tr")[0].click()
    assert page.texts(".details h4") == ["After"]


def test_the_table_that_was_asked_for_comes_first(chromium):
    page = Page(chromium, EAGER, SLOW_LAYER, "--by=category", command="diff")
    assert page.texts("#work [aria-pressed=true]") == ["Categories"]
    assert page.column("#work", "Name")[0] == "gemm"


def test_a_limit_that_is_exceeded_is_said_as_on_the_terminal():
    done = run("trace", "diff", EAGER, SLOW_LAYER, "--fail-above=5", "--format=html", code=3)
    sentence = "decode: the busy time of a step grew by"
    without_scripts = done.out.partition('<main id="plain">')[2].partition("</main>")[0]
    assert sentence in done.err and sentence in without_scripts


def test_top_limits_the_rows(chromium):
    page = Page(chromium, EAGER, SLOW_LAYER, "--top=3", command="diff")
    assert len(page.column("#work", "Name")) == 3


def test_a_function_that_waits_in_two_calls_opens_the_stacks_of_both(chromium):
    after = H200 / "eager-sync.json.gz"
    page = Page(chromium, EAGER, after, "--by=wait", "--stage=decode", command="diff")
    waits = report("trace", "report", after, "--stage=decode")["traces"][0]["waits"]
    times = [it["ns"] for it in waits if it["name"].endswith("(135): step")]
    page.all("#host tbody tr")[page.column("#host", "Name").index("engine.py:135 step")].click()
    shares = [re.search(r"with (\d+)%", it)[1] for it in page.texts(".details summary")]
    assert len(times) == 2 and shares[:2] == [f"{100 * ns / sum(times):.0f}" for ns in times]


def test_the_stacks_of_several_ranks_say_that_they_are_of_one(chromium):
    page = Page(chromium, H200 / "straggler", H200 / "straggler", command="diff")
    page.all("#work tbody tr")[0].click()
    assert page.texts(".details h4")[0] == "After, in the trace where it takes longest"
