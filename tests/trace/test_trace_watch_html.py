"""The page of a watch, in Chromium."""

import re

import pytest
from browser import PHONE, Page
from support import report, run
from test_trace_watch import worker
from watches import BLOCKED, EVENT_LOOP, MODEL, MS, Process, code

pytestmark = pytest.mark.browser

WORKER, FRONT_END = "#run .lanes > :nth-child(1)", "#run .lanes > :nth-child(2)"


@pytest.fixture(autouse=True)
def watch():
    """A worker that stalls and collects garbage now and then, and a busy front end."""

    def faults(process):
        if process.steps % 150 == 0:
            process.spend(400, code("flush", BLOCKED))
        if process.steps % 100 == 50:
            process.measured("garbage collector", "garbage collection", 80, MODEL)

    worker(faults, rank=0)
    front = Process(role="frontend")
    while front.now < 10_000 * MS:
        front.step("", requests=4)
        front.spend(6, code("detokenize"))
        front.spend(2, EVENT_LOOP)
    front.write()


def columns(page, selector):
    """The left edge of each column in an outline."""
    (outline,) = page.each(selector, "e.getAttribute('d')")
    return [int(left) for left in re.findall(r"M(\d+) ", outline)]


def stalls():
    steps = report("trace", "report", "watch")["traces"][0]["steps"]
    return [step for step in steps if step["stall_ns"]]


def test_it_has_the_screens_sentences_and_the_findings_of_all_processes(chromium):
    page, text = Page(chromium, "watch"), " ".join(run("trace", "report", "watch").out.split())
    assert all(sentence in text for sentence in page.texts(".verdict"))
    findings = report("trace", "report", "watch")["findings"]
    assert page.texts("#findings h3") == [finding["summary"] for finding in findings]
    assert page.texts(".bound b") == [f"{finding['percent']:.0f}%" for finding in findings]
    for number, finding in enumerate(findings):
        page.all("#findings h3 button")[number].click()
        assert page.all(".occurrence path.marked"), finding
        assert page.texts(".own-stack .marked") == [finding["code"]] * bool(finding["code"])
    assert {finding["kind"] for finding in findings} == {"host-work", "stall", "gc"}
    page.check_was_quiet()


def test_each_process_has_a_lane_with_its_stalls_and_collections(chromium):
    page = Page(chromium, "watch")
    assert page.texts("#run .lanes b") == ["rank 0", "front end"]
    width = page.one(f"{WORKER} .track").rect["width"]
    expected = [step["start_ns"] / (10_000 * MS) * width for step in stalls()]
    assert columns(page, f"{WORKER} .track .stall") == pytest.approx(expected, rel=0.05)
    assert len(columns(page, f"{WORKER} .track .collection")) >= 5
    assert len(columns(page, f"{FRONT_END} .track .step")) > 0.9 * width
    assert not page.all(f"{FRONT_END} .stall, {FRONT_END} .collection")


@pytest.mark.parametrize("width", [1280, PHONE])
def test_choosing_a_slow_step_shows_what_ran_in_it(chromium, width):
    page = Page(chromium, "watch", width=width)
    track, left = page.one(f"{WORKER} .track"), columns(page, f"{WORKER} .track .stall")[1]
    offset = left + 3 - int(track.rect["width"] / 2)
    page.mouse().move_to_element_with_offset(track, offset, 0).click().perform()
    for _ in "here", "for a colleague":
        assert page.one("#step .caption").text.startswith(f'"{stalls()[1]["label"]}" took')
        assert page.texts("#step .stack li")[-3:-1] == ["line 21", "engine/parts.py(20): flush"]
        page.check_fits()
        page.reopen()


def test_the_keyboard_reaches_the_slow_steps(chromium):
    page = Page(chromium, "watch")
    page.tab_to("#run .track")
    page.keys("ENTER")
    slowest = max(stalls(), key=lambda step: step["wall_ns"])["label"]
    assert slowest in page.one("#step .caption").text
    page.keys("ARROW_LEFT")
    assert slowest not in page.one("#step .caption").text
    page.keys("ARROW_RIGHT")
    assert slowest in page.one("#step .caption").text
    page.check_was_quiet()
