"""A server that steps without a break, and answers the bench's orders from standard input."""

import importlib
import json
import queue
import sys
import threading
import time

import torch

model = torch.nn.Sequential(*(torch.nn.Linear(16, 16) for _ in range(200)))


def step() -> None:
    with torch.no_grad():
        model(torch.ones(4, 16))


def now() -> dict[str, float]:
    own, whole = time.thread_time(), time.process_time()
    return {"wall": time.time(), "CPU": whole, "other threads": whole - own}


def profile_bare(steps: int) -> list[dict[str, float]]:
    """With PyTorch alone: the times before stopping, after exporting and after freeing."""
    profiler = torch.profiler.profile(with_stack=True)
    profiler.start()
    for _ in range(steps):
        step()
    began = now()
    profiler.stop()
    profiler.export_chrome_trace("bare.json")
    exported = now()
    profiler.profiler = None
    return [began, exported, now()]


def serve() -> None:
    orders: queue.SimpleQueue[list[str]] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            orders.put(line.split())

    threading.Thread(target=listen, daemon=True).start()
    ends = []
    while True:
        step()
        ends.append(now())
        if not orders.empty():
            order, *arguments = orders.get()
            answer = profile_bare(int(arguments[0])) if order == "bare" else ends
            print(json.dumps(answer), flush=True)
            ends = []


if __name__ == "__main__":
    for module in sys.argv[1:]:
        importlib.import_module(module)
    serve()
