"""A server with three versions of its step. Each line of standard input names the next to run."""

import json
import statistics
import sys
import threading
import time
from typing import Callable

import torch

GROWTH = 1.2
layer, inputs = torch.nn.Linear(64, 64).requires_grad_(False), torch.ones(32, 64)
matrix = torch.ones(64, 64)
products = 50


def increment(number: int) -> int:
    return number + 1


def run_layers(count: int) -> None:
    for _ in range(count):
        layer(inputs)
        for number in range(10):
            increment(number)


def multiply() -> None:
    for _ in range(products):
        torch.mm(matrix, matrix)


VERSIONS: dict[str, Callable[[], None]] = {
    "unchanged": lambda: run_layers(100),
    "slower": lambda: run_layers(round(100 * GROWTH)),
    "slower with fewer calls": multiply,
}
version = "unchanged"


def step() -> None:
    VERSIONS[version]()


def growth_of(name: str) -> float:
    """By the thread's own clock and in turns, so that the machine's load counts little."""

    def seconds(name: str) -> float:
        began = time.thread_time()
        VERSIONS[name]()
        return time.thread_time() - began

    return statistics.median(seconds(name) / seconds("unchanged") for _ in range(200))


def listen() -> None:
    global version
    for line in sys.stdin:
        version = line.strip()
        print(json.dumps(version), flush=True)


if __name__ == "__main__":
    while abs((growth := growth_of("slower with fewer calls")) - GROWTH) > 0.01:
        products = round(products * GROWTH / growth)
    growths = {"slower": growth_of("slower"), "slower with fewer calls": growth}
    print(json.dumps(growths), flush=True)
    threading.Thread(target=listen, daemon=True).start()
    while True:
        step()
