"""The page of a report, in Chromium."""

import json
import re
from pathlib import Path

import pytest
from browser import H200, KNOWN, PHONE, Page
from kineto import Recording
from serving_traces import ALL_REDUCE, GEMM, named, serving
from support import ROOT, report, run
from test_trace_annotations import trace_with_lines
from test_trace_ranks import job

pytestmark = pytest.mark.browser

HOST_BOUND = H200 / "eager-host.json.gz"
MATCHES = 'rect[fill="var(--match-box)"]'
OPEN_STACK = ".details details[open] .stack li"


def test_the_verdict_and_the_findings_come_first(chromium):
    page = Page(chromium, HOST_BOUND)
    (verdict,) = page.texts(".verdict")
    assert verdict.endswith("Host-bound.") and verdict in run("trace", "report", HOST_BOUND).out
    findings = report("trace", "report", HOST_BOUND)["findings"]
    shown = zip(page.texts("#findings h3"), page.texts("#findings .words p"))
    assert [". ".join(texts) for texts in shown] == [finding["message"] for finding in findings]
    assert page.texts("#findings code")[0] == "update_statistics (engine.py:113)"
    assert page.texts(".bound b")[0] == f"{findings[0]['ns'] / 1e6:.3g} ms"
    assert 45 < int(page.texts(".bound span")[0].rstrip("%")) < 60
    assert page.texts("#categories span")[0] == "gemm 60%"
    assert page.each("section", "e.id") == ["findings", "categories", "timeline", "flame", "tables"]
    page.check_was_quiet()


def test_the_page_says_when_nothing_can_be_said(chromium):
    page = Page(chromium, ROOT / "tests/trace/faulty_traces/launches-without-kernels.json")
    assert page.one(".no-finding").text.startswith("Nothing can be said")


def test_warnings_stand_above_the_verdict(chromium):
    recording = serving()
    with recording.range("step 3 decode"):
        for _ in range(20):
            recording.launch()
    trace = recording.write(Path("trace.json"))
    warnings = report("trace", "report", trace)["traces"][0]["warnings"]
    page = Page(chromium, trace)
    assert warnings and page.texts(".warning") == [f"Warning: {text}." for text in warnings]
    assert page.all(".warning")[-1].rect["y"] < page.one(".verdict").rect["y"]


def test_the_stage_switch_changes_all_below_it(chromium):
    trace = serving().write(Path("trace.json"))
    page = Page(chromium, trace)
    for stage, verdicts, steps in [
        (None, ["decode"], ["decode"] * 2),
        ("prefill", ["prefill"], ["prefill"]),
        ("whole trace", ["prefill", "decode"], ["prefill", "decode", "decode"]),
    ]:
        if stage:
            page.press(".top", stage)
        assert [text.split(",")[0] for text in page.texts(".verdict")] == verdicts
        page.press("#tables", "Steps")
        assert page.column("#tables", "Stage") == steps
        page.press("#tables", "Sequence")
        assert page.column("#tables", "Kernel") == ["gemm_kernel"] * 4
    page.check_was_quiet()
    page = Page(chromium, trace, "--stage", "prefill")
    assert page.texts(".verdict")[0].startswith("prefill") and not page.all(".top button")
    assert len(page.all(".track")) == 2


def test_it_opens_on_the_straggler_and_keeps_the_stage_for_another_rank(chromium):
    page = Page(chromium, H200 / "straggler")
    assert page.column("#ranks", "Role") == ["", "straggler"]
    assert page.texts("h1") == ["rank-1.json.gz (rank 1)"]
    assert page.texts(".lanes b") == ["Host", "Device", "Collectives"]
    page.press(".top", "prefill")
    page.press(".top", "rank 0")
    assert page.texts("h1") == ["rank-0.json.gz (rank 0)"]
    assert page.texts(".top [aria-pressed=true]") == ["rank 0", "prefill"]
    page.check_was_quiet()


def test_the_timeline_names_what_is_under_the_pointer_and_zooms(chromium):
    page = Page(chromium, serving().write(Path("trace.json")))
    host, device = page.all(".track")
    assert host.rect["y"] < device.rect["y"]
    left = -int(host.rect["width"] / 2)
    page.mouse().move_to_element(host).perform()
    assert page.texts("#timeline output")[0].endswith("code: engine/scheduler.py(90): schedule")
    page.mouse().move_to_element(device).perform()
    assert page.texts("#timeline output") == [""]
    page.mouse().move_to_element(page.all(".lanes > :nth-child(2) .label")[0]).perform()
    assert page.texts("#timeline output") == [f"30 us, gemm: {GEMM}"]

    before = page.texts(".label").count("gemm_kernel")
    drag = page.mouse().move_to_element_with_offset(device, left + 2, 0).click_and_hold()
    drag.move_by_offset(360, 0).release().perform()
    assert before < page.texts(".label").count("gemm_kernel") == 8
    page.check_fits()
    page.press("#timeline", "Reset zoom")
    assert page.texts(".label").count("gemm_kernel") == before
    page.check_was_quiet()


def test_kernels_that_run_at_once_have_labels_that_stay_apart(chromium):
    recording = Recording()
    for number in range(3):
        with recording.range(f"step {number} decode"):
            for stream in (7, 8, 9):
                recording.launch((f"on_stream_{stream}", 500_000), stream=stream)
            recording.now += 600_000
    page = Page(chromium, recording.write(Path("trace.json")))
    assert [text for text in page.texts(".label") if "on_stream" in text] == ["on_stream_7"]
    page.check_fits()


def test_a_table_sorts_and_filters_all_its_rows_and_shows_the_top(chromium):
    page = Page(chromium, serving().write(Path("trace.json")), "--top", "3")
    assert page.column("#tables", "A call") == ["40 us", "30 us", "20 us"]
    assert page.texts(".rest") == ["3 of 4 rows."]
    page.press("#tables", "A call")
    page.press("#tables", "A call")
    assert page.column("#tables", "A call") == ["10 us", "20 us", "30 us"]
    page.press("#tables", "Module")
    assert page.column("#tables", "A call") == ["30 us", "10 us", "40 us"]
    page.one("#tables input").send_keys("rowPARALLEL")
    assert page.column("#tables", "A call") == ["10 us", "20 us"]
    page.check_was_quiet()


def test_a_row_opens_its_own_stack(chromium):
    page = Page(chromium, serving().write(Path("trace.json")))
    modules = page.column("#tables", "Module")
    for row, module in zip(page.all("#tables tbody tr"), modules):
        row.click()
        stack = page.texts(OPEN_STACK)
        assert stack[:2] == [GEMM, "aten::mm"]
        inner, outer, _ = re.findall(r"nn.Module: (\w+)_\d", " ".join(stack))
        assert f"{outer} / {inner}" == module
        row.send_keys("\n")
        assert not page.all(".details")
    assert len(modules) == 4


@pytest.mark.parametrize("table", ["Idle", "Host"])
def test_a_row_of_the_host_opens_its_stack(chromium, table):
    page = Page(chromium, HOST_BOUND)
    page.press("#tables", table)
    page.all("#tables tbody tr")[0].click()
    (marked,) = page.texts(f"{OPEN_STACK}.marked")
    assert marked.endswith("update_statistics")
    assert any(text.endswith(": serve") for text in page.texts(".stack li"))


def test_a_row_with_a_line_shows_its_source_and_only_its_stack(chromium):
    page = Page(chromium, trace_with_lines(Path()))
    assert page.column("#tables", "Called from")[0] == "model.py:10: x = o_proj(x)"
    page.all("#tables tbody tr")[0].click()
    assert page.texts(".details dl div")[-1] == "Line 10x = o_proj(x)"
    assert [text for text in page.texts(".stack li") if "_proj" in text] == [
        "model.py:10: x = o_proj(x)"
    ]
    page.check_was_quiet()


def test_a_rate_is_that_of_the_text(chromium):
    trace = H200 / "eager-shapes.json.gz"
    rate = Page(chromium, trace).column("#tables", "Rate")[0]
    assert rate.endswith("B/s") and rate in run("trace", "report", trace).out


def test_the_flame_graph_zooms(chromium):
    page = Page(chromium, serving().write(Path("trace.json")))
    page.until_share("MLP", 0.6)
    page.one('g[name="MLP"] rect').click()
    page.until_share("MLP", 1)
    page.until_share("MergedColumnParallelLinear", 2 / 3)
    assert not page.all('g[name="Attention"]')
    page.press("#flame", "Reset zoom")
    page.until_share("MLP", 0.6)
    page.check_was_quiet()


def test_flame_graphs_start_at_the_step(chromium):
    recording = Recording()
    with recording.frames("main.py(1): main", "server.py(5): start", "server.py(9): loop"):
        for number in range(3):
            with recording.range(f"step {number} decode"):
                with recording.frames("server.py(20): schedule"):
                    recording.now += 900_000
                with recording.frames("server.py(30): run_batch"):
                    recording.launch(("a_kernel", 50_000))
                    recording.now += 100_000
    page = Page(chromium, recording.write(Path("trace.json")))
    page.until(lambda: page.flame_rows() == ["loop", "run_batch", "a_kernel"])
    page.press("#flame", "Host")
    page.until(lambda: page.flame_rows()[:2] == ["loop", "schedule"])
    page.check_was_quiet()


def test_lent_stacks_hang_under_the_step(chromium):
    page = Page(chromium, H200 / "graph.json.gz", "--stacks-from", H200 / "eager.json.gz")
    page.until(lambda: page.flame_rows()[:3] == ["serve", "step", "Model"])


def test_a_search_marks_and_sums_its_matches(chromium):
    page = Page(chromium, serving().write(Path("trace.json")))
    search = page.one("#flame input[type=search]")
    search.send_keys("rowparallel")
    assert len(page.all(MATCHES)) == 2
    assert page.one(".found").text.startswith("Found: 120 us, 30.0%")
    search.send_keys("(")  # It is text, and no pattern.
    assert not page.all(MATCHES)
    page.check_was_quiet()


def test_instances_and_pytorchs_frames_can_be_shown(chromium):
    page = Page(chromium, serving().write(Path("trace.json")))
    assert not page.all('g[name^="_call_impl"]')
    page.one("input[name=hide]").click()
    assert len(page.all('g[name^="_call_impl"]')) == 4
    page.one("input[name=merge]").click()
    page.until_share("DecoderLayer_1", 0.5)
    page.check_was_quiet()


@pytest.mark.parametrize(
    "name",
    [
        "</script><img src=x onerror=console.error(1)>",
        '"><img src=x><!--<script>',
        "a\x1b[2J\u2028'&amp;" + "long" * 100,
    ],
    ids=["end", "comment", "controls"],
)
def test_a_name_stays_text(chromium, name):
    trace = named(name, path="<img src=x>.json")
    page = Page(chromium, trace, width=PHONE)
    page.press(".top", "whole trace")
    page.until(lambda: name in page.texts(".d3-flame-graph-label"))
    assert name in page.texts("td")
    page.all("#tables tbody tr")[0].click()
    assert f"a.py(1): {name}" in page.texts(".stack li")
    assert page.texts("h1") == ["<img src=x>.json (rank 0)"] and not page.all("img")
    page.check_fits()
    page.check_was_quiet()

    stepless = Recording()
    with stepless.operator(name):
        stepless.now += 1000
    trace = stepless.write(Path("stepless.json"))
    page = Page(chromium, trace, trace, "--by=kernel", command="diff")
    assert page.column("#work", "Name") == [name] and not page.all("img")
    page.check_was_quiet()


def without_steps_or_device():
    recording = Recording()
    with recording.frames("a.py(1): f"), recording.operator("aten::mm"):
        recording.now += 5000
    return recording.write(Path("trace.json"))


@pytest.mark.parametrize("trace", ["straggler", "nsight-graph.sqlite", "executor.json.gz", None])
def test_every_table_of_every_kind_of_trace_fits_a_phone(chromium, trace):
    page = Page(chromium, H200 / trace if trace else without_steps_or_device(), width=PHONE)
    titles = page.texts("#tables .switch button")
    assert "Calls" in titles
    for title in titles:
        page.press("#tables .switch", title)
        page.all("#tables tbody td")[0].click()
        assert page.one(".about").text.count(".") >= 2  # What the table is, and what to do with it.
        assert not re.search("undefined|NaN|null", page.texts("main")[0])
        page.check_fits()
    page.check_was_quiet()


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("command", ["report", "diff"])
def test_it_follows_the_colour_scheme_and_the_width(chromium, command, scheme):
    traces = [H200 / "eager.json.gz"] * (command == "diff") + [HOST_BOUND]
    page = Page(chromium, *traces, command=command, scheme=scheme)
    colours = page.each("body", "[getComputedStyle(e).color, getComputedStyle(e).backgroundColor]")
    text, paper = (sum(map(int, re.findall(r"\d+", colour))) for colour in colours[0])
    assert (text - paper if scheme == "dark" else paper - text) > 500
    page.check_fits()
    page.resize(PHONE)
    page.until(lambda: all(width < PHONE for width in page.each(".flame svg", "e.clientWidth")))
    page.check_fits()
    page.check_was_quiet()


FINDINGS = {
    "host-work": H200 / "eager-host.json.gz",
    "launch-bound": H200 / "eager.json.gz",
    "sync": H200 / "eager-sync.json.gz",
    "slow-layer": H200 / "eager-slow-layer.json.gz",
    "straggler": H200 / "straggler",
    "stall": KNOWN / "rare-stall.json.gz",
}


@pytest.mark.parametrize("kind", FINDINGS)
def test_a_finding_opens_its_stack_and_its_place_in_a_step(chromium, kind):
    page = Page(chromium, FINDINGS[kind])
    findings = report("trace", "report", FINDINGS[kind])["findings"]
    finding = next(it for it in findings if it["kind"] == kind)
    number = page.texts("#findings h3").index(finding["summary"])
    page.one(f"#findings > ol > :nth-child({number + 1}) code").click()
    assert finding["code"] in page.texts(".own-stack .marked")
    lane = "Device" if kind == "slow-layer" else "Host"
    assert page.texts(".occurrence .lanes > :has(path.marked) b") == [lane]
    is_typical = page.one(".occurrence .caption").text == page.one("#timeline .caption").text
    assert is_typical == (kind != "stall")
    page.all("#findings h3 button")[number].send_keys("\n")
    assert not page.all(".own-stack")
    page.check_was_quiet()


def test_it_opens_with_the_screens_findings_also_those_of_another_rank(chromium):
    for rank in 0, 1:
        recording = Recording(rank=rank)
        for number in range(12):
            start, late = recording.now, 20_000_000 * (number % 4 == 1)
            with recording.range(f"step {number} decode"):
                if rank and late:
                    with recording.frames("log.py(9): save_stats"):
                        recording.now += late
                recording.launch((GEMM, 5_000_000), (ALL_REDUCE, 900_000 + late * (not rank)))
                recording.now = start + 6_000_000 + late
        recording.write(Path(f"ranks/{rank}.json"))
    page, screen = Page(chromium, "ranks"), " ".join(run("trace", "report", "ranks").out.split())
    assert page.texts("h1") == ["0.json (rank 0)"]
    summaries = page.texts("#findings h3")
    assert len(summaries) == len(report("trace", "report", "ranks")["findings"])
    (stall,) = [it for it in summaries if it.startswith("In rank 1: The host stalls")]
    assert stall[:40] in screen
    page.all("#findings h3 button")[summaries.index(stall)].click()
    assert page.texts(".own-stack .marked") == ["log.py(9): save_stats"]


def test_a_rank_that_waits_shows_the_stragglers_step(chromium):
    page = Page(chromium, H200 / "straggler")
    page.press(".top", "rank 0")
    (button,) = [it for it in page.all("#findings h3 button") if "update_statistics" in it.text]
    button.click()
    assert page.all(".occurrence path.marked") and page.all(".own-stack .marked")


def namesakes():
    """Two kernels with one short name, of which the cheaper has the costlier stack."""
    recording = Recording()
    for number in range(3):
        with recording.range(f"step {number} decode"):
            for caller, size, ns in [("f", 64, 30), ("g", 64, 30), ("h", 32, 50)]:
                with recording.frames(f"a.py(1): {caller}"):
                    recording.launch((f"void gemm_kernel<float, {size}>(Params)", ns * 1000))
            recording.now += 200_000
    return recording.write(Path("trace.json"))


def test_a_row_opens_no_other_kernels_stack(chromium):
    page = Page(chromium, namesakes())
    page.press("#tables", "Kernels")
    page.all("#tables tbody tr")[0].click()
    name = "void gemm_kernel<float, 64>(Params)"
    assert page.texts(".stack li") == [name, "a.py(1): f", name, "a.py(1): g"]
    assert page.texts("summary")[0].startswith("The costliest of 2 stacks, with 50% of this time")


@pytest.mark.parametrize("trace", ["eager-shapes.json.gz", "transformers-graph.json.gz"])
def test_no_rows_stacks_have_more_time_than_the_row(trace):
    text = run("trace", "report", H200 / trace, "--format=html").out
    data = json.loads(text.split('<script type="application/json">')[1].split("</script>")[0])
    (view,) = data["traces"][0]["stages"]
    for key, all_stacks in view["row_stacks"].items():
        for row, (count, _, stacks) in zip(view["report"][key], all_stacks, strict=True):
            ns, own_ns = sum(ns for _, ns in stacks), row.get("inclusive_ns", row["ns"])
            assert ns == own_ns if count == len(stacks) else ns <= own_ns
            if key in ("kernels", "calls"):
                names = {data["names"][data["levels"][it - 1][1]]["name"] for it, _ in stacks}
                assert names == {row["name"]}


def test_a_kernels_full_name_and_shapes_are_text_on_a_phone(chromium):
    trace = H200 / "eager-shapes.json.gz"
    page = Page(chromium, trace, width=PHONE)
    calls = report("trace", "report", trace)["traces"][0]["calls"]
    number, row = max(enumerate(calls), key=lambda it: len(it[1]["name"]) * bool(it[1]["shapes"]))
    page.all("#tables tbody tr")[number].send_keys("\n")
    facts = [fact.text for fact in page.all(".details dd")]  # Only what can be seen has a text.
    assert row["name"] in facts and json.dumps(row["shapes"]).replace(" ", "") in facts
    assert page.all('td[data-title="Called from"]')[0].text == "engine.py:60 forward"
    page.check_fits()


def test_the_keyboard_reaches_the_timeline_and_the_flame_graph(chromium):
    page = Page(chromium, serving().write(Path("trace.json")))
    page.tab_to("#timeline .lanes > :nth-child(2) .track")
    page.keys("ARROW_RIGHT", "ARROW_RIGHT")
    assert page.texts("#timeline output") == [f"10 us, gemm: {GEMM}"]
    assert "nn.Module: RowParallelLinear_0" in page.texts("#timeline .stack li")
    narrow = page.one("#timeline .chosen").rect["width"]
    page.keys("ENTER")
    assert page.one("#timeline .chosen").rect["width"] > 10 * narrow
    page.tab_to(".flame")
    page.keys("ARROW_DOWN", "ARROW_DOWN", "ARROW_DOWN", "ARROW_RIGHT")
    assert page.texts("#flame output") == ["160 us, 40.0%: Attention"]
    page.until(lambda: page.each(".flame .chosen", "e.getAttribute('name')") == ["Attention"])
    page.keys("ENTER")
    page.until_share("Attention", 1)
    page.keys(*["ARROW_DOWN"] * 9)
    assert page.one("#flame output").text.endswith(GEMM)
    page.keys("ESCAPE")
    page.until_share("Attention", 0.4)
    page.check_was_quiet()


@pytest.mark.parametrize("trace", ["queued-step", "overlap-timing", "healthy"])
def test_the_typical_step_is_as_busy_as_the_verdict_says(chromium, trace):
    """In the first, the step's work waits behind work that was launched before the recording."""
    page = Page(chromium, KNOWN / f"{trace}.json.gz")
    bars = page.each("#timeline .lanes > :not(:first-child) .track path", "e.getAttribute('d')")
    edges = re.findall(r"M([\d.]+) 0H([\d.]+)", "".join(bars))
    width = page.all(".track")[0].rect["width"]
    share = sum(float(right) - float(left) for left, right in edges) / width
    said = int(re.search(r"GPU busy (\d+)%", page.texts(".verdict")[0])[1])
    assert 100 * share == pytest.approx(said, abs=10)


def is_in_sight(page, selector):
    (holder,) = page.each(".flame", "e.getBoundingClientRect()")
    boxes = page.each(selector, "e.getBoundingClientRect()")
    return any(it["width"] > 20 and holder["top"] <= it["top"] < holder["bottom"] for it in boxes)


@pytest.mark.parametrize(
    "text",
    ["(engine.py:60) ", "forward engine.py:60", "ArgMaxOps<float>", "_call_impl", "copy"],
)
def test_a_search_finds_what_the_page_writes_and_brings_it_into_sight(chromium, text):
    page = Page(chromium, HOST_BOUND)
    page.type("#flame input[type=search]", text)
    assert not page.one(".found").text.startswith("Found: 0 ns")
    page.until(lambda: is_in_sight(page, MATCHES))
    page.check_was_quiet()


def test_a_search_leads_to_the_other_graph(chromium):
    page = Page(chromium, HOST_BOUND)
    page.type("#flame input[type=search]", "engine.py:113")
    page.one(".found button").click()
    assert re.match(r"Found: 4\d\.\d ms", page.one(".found").text)
    page.until(lambda: is_in_sight(page, MATCHES))


def test_a_match_deep_in_a_stack_is_scrolled_to(chromium):
    recording = Recording()
    with recording.frames("nn.Module: Model_0", *(f"a.py({it}): level{it}" for it in range(80))):
        recording.launch(("deep_kernel", 1000))
    recording.launch(("wide_kernel", 10**7))
    page = Page(chromium, recording.write(Path("trace.json")))
    page.type("#flame input[type=search]", "deep")
    page.until(lambda: is_in_sight(page, MATCHES))


@pytest.mark.parametrize("table", ["Calls", "Kernels"])
def test_a_filter_knows_categories_and_shows_what_matched(chromium, table):
    page, (trace,) = Page(chromium, HOST_BOUND), report("trace", "report", HOST_BOUND)["traces"]
    page.press("#tables", table)
    page.type("#tables input", " gemm ")
    products = {row["short_name"] for row in trace["calls"] if row["category"] == "gemm"}
    assert products and products <= set(page.column("#tables", "Kernel"))
    page.type("#tables input", "ArgMaxOps<float>")
    (kernel,) = page.column("#tables", "Kernel")
    assert "ArgMaxOps<float>" in kernel


def test_the_choices_outlast_a_change_of_stage_and_are_in_the_address(chromium):
    page = Page(chromium, H200 / "straggler")
    page.press("#tables", "Kernels")
    page.type("#tables input", "nvjet")
    page.press("#tables", "Count")
    page.press("#flame header", "Host")
    page.type("#flame input[type=search]", "forward")
    page.press(".top", "whole trace")
    page.press(".top", "rank 0")
    page.all("#tables tbody tr")[1].click()

    def state():
        typed = page.each("input[type=search]", "e.value")
        return page.texts("[aria-pressed=true]"), typed, page.texts("td")

    before = state()
    assert before[:2] == (["rank 0", "whole trace", "Host", "Kernels"], ["forward", "nvjet"])
    page.reopen()
    assert state() == before and page.all(".details") and page.all("th[aria-sort]")


@pytest.mark.parametrize("command", ["report", "diff"])
def test_without_scripts_it_has_the_screen(chromium, command):
    traces = [named("<b>&amp;</b>")] * (1 + (command == "diff"))
    chromium.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        page = Page(chromium, *traces, command=command)
        shown = page.one("#plain pre").text
    finally:
        chromium.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})
    assert run("trace", command, *traces).out.strip() in shown
    page.reopen()
    assert not page.all("#plain")


@pytest.mark.parametrize("width", [1280, PHONE])
def test_the_table_of_eight_ranks_says_which_times_are_sums(chromium, width):
    job([[100] * 5 + [900] + [100] * 2] * 6)
    page = Page(chromium, "ranks", width=width)
    assert page.column("#ranks", "Role") == [""] * 5 + ["straggler", "", ""]
    assert page.column("#ranks", "Median step")[0] == "1 ms"
    assert page.column("#ranks", "Busy in all")[0] == "6 ms"
    key = page.one("#ranks .key").text
    assert "sums over the whole trace" in key and key in run("trace", "report", "ranks").out
    page.check_fits()
