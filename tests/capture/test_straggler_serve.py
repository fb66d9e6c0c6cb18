"""Two real gloo ranks get a straggler only when one of them does more."""

import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from serving import capture, running, wait_until
from support import needs_torch, patched, report, write

pytestmark = [pytest.mark.serving, needs_torch]

SERVER = """\
import os, time
import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])
layer = torch.nn.Linear(128, 128).requires_grad_(False)

def extra_work():
    time.sleep(0.02)

def step(is_slow):
    if is_slow and RANK == 1:
        extra_work()
    dist.all_reduce(layer(torch.ones(8, 128)))

if __name__ == "__main__":
    dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=RANK, world_size=2)
    step(False)
    print("serving", flush=True)
    while True:
        is_slow = torch.tensor([int(os.path.exists("slow"))])
        dist.all_reduce(is_slow)
        step(is_slow.item())
        time.sleep(0.005)
"""


def captured(*options):
    return report("trace", "report", *capture("--ranks", "all", *options).values())


def test_identical_ranks_have_no_straggler_until_one_does_more():
    write("server.py", patched(SERVER, "--patch", "live", "--set", "function=step"))
    logs = [Path(f"rank{rank}.log") for rank in (0, 1)]
    with ExitStack() as stack:
        command, env = [sys.executable, "server.py"], {"GLOO_SOCKET_IFNAME": "lo"}
        servers = [
            stack.enter_context(running(command, log, {**env, "RANK": str(rank)}))
            for rank, log in enumerate(logs)
        ]
        wait_until(lambda: all("serving\n" in log.read_text() for log in logs), *servers)
        healthy = [captured() for _ in range(10)]
        Path("slow").touch()
        slow = captured("--steps", 12)
    assert all(trace["collective_ns"] for result in healthy for trace in result["traces"])
    accused = [result["findings"] for result in healthy if result["straggler"]]
    assert len(accused) <= 1, accused
    assert slow["straggler"]["rank"] == 1
    (late,) = [finding for finding in slow["findings"] if "extra_work" in finding["summary"]]
    assert late["kind"] == "straggler"
