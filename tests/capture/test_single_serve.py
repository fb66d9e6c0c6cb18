"""Captures on one process: amid overlapping steps, and as its traffic stops."""

import sys
from pathlib import Path

import pytest
from serving import capture, running, steps_in, wait_until
from support import needs_torch, patched, read_trace, report, run, write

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


def test_without_stacks_the_last_step_has_the_time_between_calls():
    source = """
        import time, torch

        def step():
            torch.ones(1)

        if __name__ == "__main__":
            print("serving", flush=True)
            while True:
                step()
                time.sleep(0.1)
        """
    write("server.py", patched(source, "--patch", "live", "--set", "function=step"))
    log = Path("server.log")
    with running([sys.executable, "server.py"], log) as server:
        wait_until(lambda: "serving\n" in log.read_text(), server)
        (trace,) = report("trace", "report", capture("--steps", 2, "--no-stacks")[0])["traces"]
    assert [step["wall_ns"] >= 10**8 for step in trace["steps"]] == [True, True]


def test_a_recorded_step_does_not_keep_its_batch():
    """A real batch holds device memory, which must not wait for a garbage collection."""
    source = """
        import gc, time, weakref, torch

        def step(batch):
            time.sleep(0.002)

        if __name__ == "__main__":
            gc.disable()
            while True:
                batch = torch.ones(1)
                step(batch)
                batch = weakref.ref(batch)
                print("kept" if batch() is not None else "freed", flush=True)
        """
    write("server.py", patched(source, "--patch", "live", "--set", "function=step"))
    log = Path("server.log")
    with running([sys.executable, "server.py"], log) as server:
        wait_until(lambda: "freed" in log.read_text(), server)
        capture("--steps", 3)  # PyTorch's imports for a first profile leave garbage of their own.
        before = len(log.read_text())
        capture("--steps", 3)
    assert set(log.read_text()[before:].split()) & {"kept", "freed"} == {"freed"}


def test_memory_is_written_when_a_worker_thread_gets_no_further_call():
    source = """
        import time, torch
        from concurrent.futures import ThreadPoolExecutor

        def step():
            torch.ones(64)
            return torch.autograd._profiler_enabled()

        if __name__ == "__main__":
            pool, recorded = ThreadPoolExecutor(1), 0
            print("serving", flush=True)
            while recorded < 3:
                recorded += pool.submit(step).result()
                time.sleep(0.002)
            time.sleep(600)
        """
    write("server.py", patched(source, "--patch", "live", "--set", "function=step"))
    log = Path("server.log")
    with running([sys.executable, "server.py"], log) as server:
        wait_until(lambda: "serving\n" in log.read_text(), server)
        events = read_trace(capture("--steps", 3, "--memory")[0])
    assert len(steps_in(events)) == 3
    assert any(event.get("name") == "[memory]" for event in events)


def test_slow_work_between_steps_is_the_first_finding_and_fails_a_diff():
    source = """
        import sys, torch

        model = torch.nn.Linear(256, 256)

        def step():
            return model(torch.ones(64, 256))

        def update_statistics(rounds):
            total = 0
            for number in range(rounds):
                total += number * number

        if __name__ == "__main__":
            torch.set_num_threads(1)
            print("serving", flush=True)
            while True:
                step()
                update_statistics(int(sys.argv[1]))
        """
    write("server.py", patched(source, "--patch", "live", "--set", "function=step"))
    log, traces = Path("server.log"), []
    for rounds in [0, 300_000]:
        with running([sys.executable, "server.py", rounds], log) as server:
            wait_until(lambda: "serving\n" in log.read_text(), server)
            traces.append(capture("--steps", 9, "--output", rounds)[0])
    first = report("trace", "report", traces[1])["traces"][0]["findings"][0]
    assert first["kind"] == "host-work" and first["code"].endswith(": update_statistics")
    run("trace", "diff", *traces, "--fail-wall-above", 100, code=3)
    run("trace", "diff", *reversed(traces), "--fail-wall-above", 100)
