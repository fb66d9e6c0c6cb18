"""Headless Chromium, and a page of ours in it, opened as a local file."""

import json
import os
import shutil
from pathlib import Path

from support import ROOT, run

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)
H200 = ROOT / "tests/trace/cases/h200"
KNOWN = ROOT / "tests/trace/cases/known"
PHONE = 390


def start_chromium():
    from selenium import webdriver  # Only ./dev test-browser has it.

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    # Chromium does not start as root with its sandbox.
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    return webdriver.Chrome(service=service, options=options)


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

    def reopen(self):
        """As a colleague does who is sent the address."""
        address = self.driver.current_url
        self.driver.get("about:blank")
        self.driver.get(address)

    def keys(self, *names):
        """Presses keys, such as "ARROW_DOWN", wherever the focus is."""
        from selenium.webdriver import Keys

        self.mouse().send_keys(*(getattr(Keys, name) for name in names)).perform()

    def tab_to(self, selector):
        """From the top of the page, with no other key."""
        is_there = "return document.activeElement.matches(arguments[0])"
        for _ in range(60):
            self.keys("TAB")
            if self.driver.execute_script(is_there, selector):
                return
        raise AssertionError(f"Tab does not reach {selector}")

    def type(self, selector, text):
        self.one(selector).clear()
        self.one(selector).send_keys(text)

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
        return self.texts(f"{within} tbody tr:not(.details) > td:nth-child({place})")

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
        if self.driver.execute_script("return innerWidth") == PHONE:
            assert max(self.each("td", "e.getBoundingClientRect().right"), default=0) <= PHONE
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
