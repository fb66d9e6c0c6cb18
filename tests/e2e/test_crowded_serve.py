"""Captures on a server whose steps overlap, so that the profiler starts and stops amid work."""

import sys
from pathlib import Path

import pytest
from serving import capture, running, steps_in, wait_until
from support import needs_torch, patched, read_trace, write

pytestmark = [pytest.mark.serving, needs_torch]

SERVER = """
    import faulthandler, time, torch
    from concurrent.futures import ThreadPoolExecutor

    model = torch.nn.Sequential(*(torch.nn.Linear(64, 64) for _ in range(8)))

    def step():
        with torch.no_grad():
            model(torch.ones(64, 64))

    def client():
        step()
        time.sleep(0.001)

    if __name__ == "__main__":
        faulthandler.enable()
        with ThreadPoolExecutor(4) as pool:
            print("serving", flush=True)
            while True:
                for result in [pool.submit(client) for _ in range(64)]:
                    result.result()
    """


@pytest.mark.parametrize("options", [(), ("--no-stacks", "--shapes")], ids=["stacks", "shapes"])
def test_overlapping_steps_are_recorded_whole(options):
    write("server.py", patched(SERVER, "--patch", "live", "--set", "function=step"))
    log = Path("server.log")
    with running([sys.executable, "server.py"], log) as server:
        wait_until(lambda: "serving\n" in log.read_text(), server)
        for _ in range(20):
            events = read_trace(capture("--steps", 8, *options)[0])
            numbers = sorted(number for number, _ in steps_in(events))
            assert numbers == list(range(numbers[0], numbers[0] + 8))
            # The calls before and after these may leave some of their operators too.
            assert [event.get("name") for event in events].count("aten::linear") >= 8 * 8
        assert server.poll() is None
