"""The HTML of a report and of a diff in headless Chromium, opened as a local file."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from kineto import Recording
from serving_traces import named, serving
from support import ROOT, report, run
from test_trace_annotations import trace_with_lines

pytestmark = pytest.mark.browser

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)
H200 = ROOT / "tests/trace/cases/h200"
HOST_BOUND = H200 / "eager-host.json.gz"
MATCHES = 'rect[fill="var(--match-box)"]'


@pytest.fixture(scope="module")
def chromium():
    from selenium import webdriver  # Only ./dev test-browser has it.

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    # Chromium does not start as root with its sandbox.
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield driver


class Page:
    def __init__(self, driver, *arguments, command="report", width=1280, scheme="light"):
        self.driver = driver
        path = Path("report.html")
        run("trace", command, *arguments, "--format", "html", "-o", path)
        self.address = path.resolve().as_uri()
        driver.get("about:blank")
        self.resize(width)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        driver.get_log("browser")
        driver.get_log("performance")
        driver.get(self.address)

    def resize(self, width):
        screen = {"width": width, "height": 1800, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        (element,) = self.all(selector)
        return element

    def each(self, selector, expression):
        script = f"return [...document.querySelectorAll(arguments[0])].map((e) => {expression})"
        return self.driver.execute_script(script, selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def press(self, within, title):
        selector = f"{within} button"
        self.all(selector)[self.texts(selector).index(title)].click()

    def column(self, within, title):
        place = self.texts(f"{within} th").index(title) + 1
        return self.texts(f"{within} tbody tr:not(.details) td:nth-child({place})")

    def mouse(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.driver, duration=0)

    def flame_rows(self):
        """The widest box of each row, below the one for all."""
        boxes = self.each(".flame g", "[e.getBoundingClientRect(), e.getAttribute('name')]")
        rows = {box["top"]: name for box, name in sorted(boxes, key=lambda b: b[0]["width"])}
        return [rows[top].split()[0] for top in sorted(rows)][1:]

    def check_fits(self):
        """The page does not scroll sideways, and no label of the timeline runs into another."""
        assert self.each("html", "e.scrollWidth <= e.clientWidth") == [True]
        spans = "[...e.querySelectorAll('span')].map((span) => span.getBoundingClientRect())"
        for labels in self.each(".track, .axis", spans):
            assert all(a["right"] <= b["left"] + 0.1 for a, b in zip(labels, labels[1:]))

    def until(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.driver, 30, poll_frequency=0.05).until(lambda _: condition())

    def until_share(self, label, share):
        """Waits for a box of the flame graph to take this share of its width."""
        box, whole = self.one(f'g[name="{label}"] rect'), self.one(".flame svg")
        self.until(lambda: abs(box.rect["width"] / whole.rect["width"] - share) < 0.01)

    def check_was_quiet(self):
        assert self.driver.get_log("browser") == []
        events = [json.loads(e["message"])["message"] for e in self.driver.get_log("performance")]
        requests = [e["params"] for e in events if e["method"] == "Network.requestWillBeSent"]
        assert [request["request"]["url"] for request in requests] == [self.address]


def test_the_verdict_and_the_findings_come_first(chromium):
    page = Page(chromium, HOST_BOUND)
    (verdict,) = page.texts(".verdict")
    assert verdict.endswith("Host-bound.") and verdict in run("trace", "report", HOST_BOUND).out
    findings = report("trace", "report", HOST_BOUND)["traces"][0]["findings"]
    shown = zip(page.texts("#findings h3"), page.texts("#findings li p"))
    assert [". ".join(texts) for texts in shown] == [finding["message"] for finding in findings]
    assert page.texts("#findings code")[0].endswith("update_statistics")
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
    assert page.texts("#timeline output") == ["30 us, gemm: gemm_kernel"]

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
        stack = page.texts(".stack li")
        assert stack[:2] == ["gemm_kernel", "aten::mm"]
        inner, outer, _ = re.findall(r"nn.Module: (\w+)_\d", " ".join(stack))
        assert f"{outer} / {inner}" == module
        row.send_keys("\n")
        assert not page.all(".stack")
    assert len(modules) == 4


@pytest.mark.parametrize("table", ["Idle", "Host"])
def test_a_row_of_the_host_opens_its_stack(chromium, table):
    page = Page(chromium, HOST_BOUND)
    page.press("#tables", table)
    page.all("#tables tbody tr")[0].click()
    (marked,) = page.texts(".stack .marked")
    assert marked.endswith("update_statistics")
    assert any(text.endswith(": serve") for text in page.texts(".stack li"))


def test_a_row_with_a_line_shows_its_source_and_only_its_stack(chromium):
    page = Page(chromium, trace_with_lines(Path()))
    assert page.column("#tables", "Called from")[0] == "model.py:10: x = o_proj(x)"
    page.all("#tables tbody tr")[0].click()
    assert page.texts(".details pre") == ["10  x = o_proj(x)"]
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
    assert page.texts("#flame output") == ["Found: 120 us, 30.0%"]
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


def test_a_diff_has_totals_and_rows_that_sort(chromium):
    before = serving(all_reduce=20_000).write(Path("before.json"))
    after = serving(all_reduce=130_000).write(Path("after.json"))
    page = Page(chromium, before, after, "--stage", "decode", command="diff")
    assert page.texts("h2") == ["One decode step"]
    sentence = report("trace", "diff", before, after, "--stage", "decode")["summary"]
    assert page.texts(".verdict") == [sentence]
    assert page.texts(".totals .hint") == ["Median step", "Mean step", "Device time"]
    assert page.texts(".totals b") == ["0.0%", "0.0%", "+50.0%"]
    assert page.texts(".totals b + span")[::2] == ["1 ms → 1 ms", "220 us → 330 us"]
    assert page.column(".changes", "Change") == ["+110 us", "0 ns"]
    page.press(".changes", "Before")
    assert page.column(".changes", "Growth") == ["0.0%", "+550.0%"]
    page.check_was_quiet()


def test_a_diff_has_its_warnings(chromium):
    recording = Recording()
    with recording.range("step 0 decode"):
        recording.launch(("a_kernel", 1000))
    traces = serving().write(Path("before.json")), recording.write(Path("after.json"))
    warnings = report("trace", "diff", *traces)["warnings"]
    page = Page(chromium, *traces, command="diff")
    assert warnings and page.texts(".warning") == [f"Warning: {text}." for text in warnings]
    assert set(page.column(".changes", "Growth")) == {"came", "went"}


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
    page = Page(chromium, trace, width=390)
    page.press(".top", "whole trace")
    page.until(lambda: name in page.texts(".d3-flame-graph-label"))
    assert name in page.texts("td") and name in page.each("td", "e.title")
    page.all("#tables tbody tr")[0].click()
    assert f"a.py(1): {name}" in page.texts(".stack li")
    assert page.texts("h1") == ["<img src=x>.json (rank 0)"] and not page.all("img")
    page.check_fits()
    page.check_was_quiet()

    stepless = Recording()
    with stepless.operator(name):
        stepless.now += 1000
    trace = stepless.write(Path("stepless.json"))
    page = Page(chromium, trace, trace, command="diff")
    assert page.column(".changes", "Name") == [name] and not page.all("img")
    page.check_was_quiet()


def without_steps_or_device():
    recording = Recording()
    with recording.frames("a.py(1): f"), recording.operator("aten::mm"):
        recording.now += 5000
    return recording.write(Path("trace.json"))


@pytest.mark.parametrize("trace", ["straggler", "nsight-graph.sqlite", "executor.json.gz", None])
def test_every_table_of_every_kind_of_trace_fits_a_phone(chromium, trace):
    page = Page(chromium, H200 / trace if trace else without_steps_or_device(), width=390)
    titles = page.texts("#tables .switch button")
    assert "Calls" in titles
    for title in titles:
        page.press("#tables .switch", title)
        page.all("#tables tbody td")[0].click()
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
    page.resize(390)
    page.until(lambda: all(width < 390 for width in page.each(".flame svg", "e.clientWidth")))
    page.check_fits()
    page.check_was_quiet()
