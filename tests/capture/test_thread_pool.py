"""Steps that take turns on several threads, on real PyTorch."""

import pytest
from capturing import until
from live_server import serving
from support import needs_torch, report

pytestmark = [pytest.mark.recording, needs_torch]

SOURCE = """
import itertools, time, torch
from concurrent.futures import ThreadPoolExecutor

def step(n):
    torch.ones(2)
    time.sleep(0.01)

if __name__ == "__main__":
    exec(input())
    print("ok", flush=True)
    for pool in itertools.cycle([ThreadPoolExecutor(1) for _ in range(4)]):
        pool.submit(step, 1).result()
"""


def test_the_steps_are_right_or_the_report_says_which_it_lacks(tmp_path):
    with serving(tmp_path, source=SOURCE) as server:
        until(lambda: server.status().get("steps", 0) > 4)
        # With --memory, no release of PyTorch records the operators of all threads.
        for options in [], ["--memory"], ["--memory", "--no-stacks"]:
            (trace,) = server.capture("--steps=8", *options)["traces"]
            (found,) = report("trace", "report", trace["path"])["traces"]
            says_so = any("those steps are missing" in text for text in found["warnings"])
            assert says_so == (len(found["steps"]) < 7) and (says_so or not options)
            if says_so:
                assert found["findings"] == []
                first, second = found["steps"][:2]
                assert second["start_ns"] - first["wall_ns"] >= 3 * 10**7
