"""The examples in the manual's section on the guard end as it says."""

import re
import textwrap

import pytest
from support import ROOT, check_case, check_failure

GUARD = ("--patch", "rank-guard")
ADDED = "« and self.dist.rank == 0»"
START = f"""\
import torch
import torch.distributed as dist

class PyExecutor:
    def __init__(self, group):
        self.dist, self.state = group, {{}}

    def announce(self, path):
        print(path)

    def run(self, path, requested):
        enable_torch_trace = bool(path{ADDED})
"""


def examples(heading):
    section = (ROOT / "docs/edits.md").read_text().split(f"### {heading}\n")[1].split("\n### ")[0]
    blocks = re.findall(r"(?s)```python\n(.*?)```", section)
    assert blocks
    bodies = [re.sub(r"\bflag\b", "enable_torch_trace", block) for block in blocks]
    return [START + textwrap.indent(body, " " * 8) for body in bodies]


@pytest.mark.parametrize("case", examples("What is patched"), ids=lambda _: "example")
def test_patched(case):
    check_case(case, *GUARD)


def test_an_imported_call_is_patched_once_it_is_vouched_for():
    (case,) = examples("Calls that the guard cannot see into")
    case = "from helpers import flush\n" + case
    check_failure(case.replace(ADDED, ""), "refused", "`flush`", *GUARD)
    check_case(case, *GUARD, "--set", "harmless=flush")


REASONS = ["hang", "profiler", "may still profile", "no rank"]


@pytest.mark.parametrize("index, reason", list(enumerate(REASONS)))
def test_refused(index, reason):
    cases = examples("What is refused")
    assert len(cases) == len(REASONS)
    check_failure(cases[index].replace(ADDED, ""), "refused", reason, *GUARD)
