"""Watches a simulated server for an hour of a fake clock: simulated_hour.py FOLDER

The helper is real, but for the time, the stacks and the threads' CPU clocks. The server takes 100
steps a second, each about 40 frames deep, beside eight idle threads. One step in 3,000 stalls.
"""

import importlib
import json
import os
import random
import resource
import sys
import threading
import time
from typing import Any

SECONDS = 3600
SHARED_DEPTH, LAYER_DEPTH, LAYERS = 28, 12, 200


def helper(module: str) -> Any:
    return importlib.import_module(f"patch_executor_runtime.{module}")


def frames(name: str, depth: int) -> list[Any]:
    """Part of a stack, as the helper reads it."""
    stack: list[Any] = []
    for level in range(depth):
        code = compile("work()", f"engine/model_executor/{name}_{level}.py", "exec")
        stack += [code.replace(co_name=name), 1, len(code.co_code) - 2]
    return stack


class Server:
    def __init__(self, folder: str) -> None:
        self.chance, self.time, self.next_step_at = random.Random(1), 0.0, 0.0
        self.number, self.is_stalled = 0, False
        self.leave: Any = None
        outer = frames("serve", SHARED_DEPTH)
        self.layers = [frames(f"layer{it}", LAYER_DEPTH) + outer for it in range(LAYERS)]
        self.stall, self.idle = frames("flush_cache", 1) + outer, frames("wait", 6)
        self.thread = threading.get_native_id()
        helper("clock").now, helper("clock").sleep = lambda: self.time, self.sleep
        helper("sampler").read_stacks = self.read_stacks
        procfs = helper("procfs")
        procfs.cpu_ns = lambda thread: int(self.time * 1e9) * (thread == self.thread)
        procfs.queued_ns = lambda _: 0
        procfs.is_runnable = lambda thread: thread == self.thread
        version = helper("request").HELPER_VERSION
        reporter = helper("process").Reporter("live", "f")
        fields = dict(helper=version, id="a", beat=0, steps=1, seconds=SECONDS, watch=True)
        request = helper("request").parse_request(json.dumps(fields).encode())
        self.function = helper("steps").StepFunction(
            reporter, "torch", lambda *_: "decode", lambda _, batch: batch
        )
        section, role = helper("section").Section(), lambda: "worker"
        self.watch = helper("watch").Watch(request, folder, reporter, int, role, section)

    def read_stacks(self, idents: list[int]) -> list[list[Any]]:
        own = self.stall if self.is_stalled else self.chance.choice(self.layers)
        return [list(own if ident == threading.get_ident() else self.idle) for ident in idents]

    def sleep(self, seconds: float) -> None:
        until = self.time + seconds
        while self.next_step_at < until:
            self.time = self.next_step_at
            if self.leave:
                self.leave()
            requests = self.chance.randint(4, 16)
            batch = {"requests": requests, "tokens": requests, "context_tokens": 300 * requests}
            self.leave = self.watch.enter(self.function, self.number, (batch,), {})
            self.number += 1
            self.is_stalled = self.number % 3000 == 0
            usual = (0.005 + requests * 0.0005) * self.chance.uniform(0.95, 1.05)
            self.next_step_at += 0.2 if self.is_stalled else usual
        self.time = until


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main(folder: str) -> None:
    for _ in range(8):
        threading.Thread(target=time.sleep, args=[SECONDS], daemon=True).start()
    helper("live")
    before = peak_megabytes()
    watch = Server(folder).watch
    watch.run()
    status, size = watch.answer.fields, os.path.getsize(f"{folder}/trace.json")
    assert status["state"] == "done" and not status["notes"], status
    print(f"\nA simulated hour of {status['recorded']} steps gives {size / 1e6:.0f} MB of trace,")
    print(f"and adds {peak_megabytes() - before:.1f} MB to the server")


if __name__ == "__main__":
    main(sys.argv[1])
