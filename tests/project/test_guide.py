"""Runs the guide as it is written."""

import os
import re
from pathlib import Path

from support import ROOT, follow, needs_torch, report, run

# If a command fails, a server that was left running would keep the output open for ever.
STOP_SERVERS = "```sh\ntrap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n```\n"
# Nor may the wait for a server go on for ever.
BOUNDED_WAIT = "do kill -0 $!; test $SECONDS -lt 300; sleep"


@needs_torch
def test_the_guide():
    for folder in ["samples", "tests"]:
        os.symlink(ROOT / folder, folder)
    page = (ROOT / "docs/guide.md").read_text()
    output = follow(STOP_SERVERS + page.replace("do sleep", BOUNDED_WAIT))
    for text in (output, page):
        assert re.search(r"1. Steps wait for sample \(engine.py:10\)", text)
        assert "One decode step, as the mean of 20 before and 20 after" in text
        assert "A decode step went from " in text
    for text in (run("trace", "report", "out/watch").out, page):
        assert "1. The worker is busy in sample (engine.py:11)" in text
    assert "argmax" in Path("out/engine.py").read_text()
    (stage,) = report("trace", "diff", "out/before", "out/after", "--by", "host")["stages"]
    changes = {row["name"].split()[-1]: row["change"] for row in stage["rows"]}
    assert changes["sample"] == "faster"
    (after,) = report("trace", "report", "out/after")["traces"]
    assert not [each for each in after["findings"] if "sample" in each["summary"]]
    assert "100% has a lent stack" in output and "TB/s" in output
    assert "out/trace.json: ok" in output


def test_the_guide_has_each_kind_of_finding():
    source = (ROOT / "src/trace/analyse/findings/kinds.def").read_text()
    kinds = re.findall(r'(?m)^\w*KIND\(\w+, "(.*)"', source)
    page = (ROOT / "docs/guide.md").read_text()
    assert len(kinds) > 20 and all(f"(`{kind}`)" in page for kind in kinds)
