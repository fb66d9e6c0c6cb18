"""The HTML report in headless Chromium, opened as a local file."""

import json
import os
import shutil
from pathlib import Path

import pytest
from serving_traces import named, serving
from support import run

pytestmark = pytest.mark.browser

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1400,1800"
)
MATCH_COLOUR = "#f0a3f5"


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
    def __init__(self, driver, *traces):
        self.driver = driver
        run("trace", "report", *traces, "--format", "html", "-o", "report.html")
        self.address = Path("report.html").resolve().as_uri()
        driver.get("about:blank")
        driver.get_log("browser")
        driver.get_log("performance")
        driver.get(self.address)

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        (element,) = self.all(selector)
        return element

    def texts(self, selector):
        return [element.get_attribute("textContent") for element in self.all(selector)]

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


def test_it_has_tables_and_a_timeline_and_the_flame_graph_zooms(chromium):
    page = Page(chromium, serving().write(Path("trace.json")))
    assert "MLP/RowParallelLinear" in page.texts("td")
    steps = page.all(".timeline .length")
    assert len(steps) == 3 and len(page.all(".timeline .decode")) == 2
    assert steps[1].rect["x"] - steps[0].rect["x"] == pytest.approx(steps[0].rect["width"], abs=2)
    page.until_share("MLP", 0.6)
    page.one('g[name="MLP"] rect').click()
    page.until_share("MLP", 1)
    page.until_share("MergedColumnParallelLinear", 2 / 3)
    assert not page.all('g[name="Attention"]')
    page.one("button").click()
    page.until_share("MLP", 0.6)
    page.check_was_quiet()


def test_a_search_marks_and_sums_its_matches(chromium):
    page = Page(chromium, serving().write(Path("trace.json")))
    search = page.one("input[type=search]")
    search.send_keys("rowparallel")
    assert len(page.all(f'rect[fill="{MATCH_COLOUR}"]')) == 2
    assert page.texts("output") == ["Found: 180 us, 30.0%"]
    search.send_keys("(")  # It is text, and no pattern.
    assert not page.all(f'rect[fill="{MATCH_COLOUR}"]')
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
    "name", ["</script><img src=x onerror=console.error(1)>", '"><img src=x><!--<script>']
)
def test_a_name_stays_text(chromium, name):
    page = Page(chromium, named(name, path="<img src=x>.json"))
    page.until(lambda: name in page.texts(".d3-flame-graph-label"))
    assert name in page.texts("td")
    assert name in [cell.get_attribute("title") for cell in page.all("td[title]")]
    assert page.texts("h2") == ["<img src=x>.json (rank 0)"]
    assert not page.all("img") and len(page.all("script")) == 3
    page.check_was_quiet()


def test_the_straggler_is_open_and_another_rank_is_drawn_when_opened(chromium):
    traces = [serving(rank, ns).write(Path(f"{rank}.json")) for rank, ns in [(0, 9000), (1, 2000)]]
    page = Page(chromium, *traces)
    assert page.texts(".trace[open] > summary") == ["rank 1"] and len(page.all(".flame svg")) == 1
    page.all(".trace > summary")[0].click()
    page.until(lambda: len(page.all(".flame svg")) == 2)
    page.check_was_quiet()
