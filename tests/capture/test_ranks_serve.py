"""Capture after capture on two gloo ranks that step together."""

import os
import signal
import statistics
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from serving import capture, running, steps_in, wait_until
from support import needs_torch, patched, read_trace, write

pytestmark = [pytest.mark.serving, needs_torch]

# Each step labels itself with the server's own count, against which our numbers are checked.
ENGINE = """\
import asyncio, ctypes, itertools, os, signal, sys, time
from concurrent.futures import ThreadPoolExecutor
import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])
layer = torch.nn.Linear(16, 16)

def work(number):
    with torch.profiler.record_function(f"work {number}"), torch.no_grad():
        layer(torch.ones(4, 16))
        total = torch.tensor([number])
        dist.all_reduce(total)
    assert total.item() == 2 * number
    time.sleep(0.002 * (1 + RANK))  # So one rank is always ahead, and waits in the collective.
    if number == 10:
        print("serving", flush=True)

def stage_of(number):
    return "decode" if number % 4 else "prefill"
"""
SERVERS = {
    "plain": """
def step(number):
    work(number)

def serve():
    for number in itertools.count():
        step(number)
""",
    "async": """
async def step(number):
    await asyncio.sleep(0)
    work(number)
    await asyncio.sleep(0)

async def loop():
    for number in itertools.count():
        await asyncio.create_task(step(number))

def serve():
    asyncio.run(loop())
""",
    "pool": """
def step(number):
    work(number)

def serve():
    pools = [ThreadPoolExecutor(1) for _ in range(3)]
    for number in itertools.count():
        pools[number % 3].submit(step, number).result()
""",
}
MAIN = """
def report_heap(*_):
    mallinfo = ctypes.pythonapi.mallinfo2
    mallinfo.restype = MallocInfo
    info = mallinfo()
    with open(f"heap{RANK}", "w") as file:
        print(info.fields[4] + info.fields[7], sys.getallocatedblocks(), file=file)
    os.rename(f"heap{RANK}", f"heap-of-{os.getpid()}")

class MallocInfo(ctypes.Structure):
    _fields_ = [("fields", ctypes.c_size_t * 10)]  # 4 and 7 are the bytes in use.

if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, report_heap)
    dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=RANK, world_size=2)
    serve()
"""

CAPTURES = 50
# Over 30 captures. Resident memory creeps as the allocator spreads over its pages, so what is in
# use is the sharper measure.
SLACK = {"files": 0, "threads": 0, "allocated KB": 256, "objects": 2000, "resident KB": 8192}


@contextmanager
def two_ranks(kind):
    live = ("--patch", "live", "--set", "function=step", "--set", "stage=stage_of(number)")
    write("server.py", patched(ENGINE + SERVERS[kind] + MAIN, *live))
    logs = [Path(f"rank{rank}.log") for rank in (0, 1)]
    # PyTorch's record of recent collectives would grow while it fills, with or without us.
    env = {"GLOO_SOCKET_IFNAME": "lo", "TORCH_FR_BUFFER_SIZE": "0"}
    command = [sys.executable, "server.py"]
    with ExitStack() as stack:
        servers = [
            stack.enter_context(running(command, log, {**env, "RANK": str(rank)}))
            for rank, log in enumerate(logs)
        ]
        wait_until(lambda: all("serving\n" in log.read_text() for log in logs), *servers)
        yield servers
        assert [server.poll() for server in servers] == [None, None]


def whole_steps(path):
    """The numbers of the steps in a trace, each of which must have all its work there."""
    events = read_trace(path)
    names = [event.get("name") for event in events]
    steps = steps_in(events)
    for number, stage in steps:
        assert stage == ("decode" if number % 4 else "prefill")
        assert names.count(f"work {number}") == 1
    assert names.count("aten::linear") == names.count("c10d::allreduce_") == len(steps)
    return [number for number, _ in steps]


def agreed_steps(*options):
    traces = capture("--ranks", "all", *options)
    assert set(traces) == {0, 1}
    numbers = whole_steps(traces[0])
    assert whole_steps(traces[1]) == numbers == list(range(numbers[0], numbers[-1] + 1))
    return numbers


def resources(server):
    heap = Path(f"heap-of-{server.pid}")
    server.send_signal(signal.SIGUSR1)
    wait_until(heap.exists, server)
    allocated, objects = map(int, heap.read_text().split())
    heap.unlink()
    process = Path(f"/proc/{server.pid}")
    resident_pages = int((process / "statm").read_text().split()[1])
    return {
        "resident KB": resident_pages * os.sysconf("SC_PAGE_SIZE") // 1024,
        "allocated KB": allocated // 1024,
        "objects": objects,
        "files": len(os.listdir(process / "fd")),
        "threads": len(os.listdir(process / "task")),
    }


@pytest.mark.parametrize("kind", SERVERS)
def test_ranks_agree_capture_after_capture_and_nothing_grows(kind):
    history, last = [], -1
    with two_ranks(kind) as servers:
        for _ in range(CAPTURES):
            numbers = agreed_steps("--steps", 3)
            assert len(numbers) == 3 and numbers[0] > last
            last = numbers[-1]
            history.append([resources(server) for server in servers])
    assert len(os.listdir("traces")) == 2 * CAPTURES
    assert not list(Path("control").rglob("trace*"))
    for samples in zip(*history):
        check_no_growth(samples)


def check_no_growth(samples):
    """Compares medians, since a sample may catch a status being written. The first ten warm up."""
    early, late = (
        {key: statistics.median_low(sample[key] for sample in part) for key in part[0]}
        for part in (samples[10:20], samples[-10:])
    )
    growth = {key: late[key] - early[key] for key in early}
    print(growth)
    assert all(growth[key] <= slack for key, slack in SLACK.items()), growth


@pytest.mark.parametrize("kind", SERVERS)
def test_one_rank_or_one_stage_can_be_chosen(kind):
    with two_ranks(kind):
        for rank in (0, 1, 1, 0):
            traces = capture("--ranks", rank, "--steps", 4)
            assert set(traces) == {rank} and len(whole_steps(traces[rank])) == 4
        assert len(os.listdir("traces")) == 4 and not list(Path("control").rglob("trace*"))
        numbers = agreed_steps("--stage", "prefill", "--steps", 2)
        assert numbers[0] % 4 == 0 and len(numbers) == 5
