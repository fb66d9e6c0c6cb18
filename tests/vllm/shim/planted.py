"""A plugin with slowdowns whose causes are known. The file $PLANT names those that are on.

scheduler    rank_waiting_requests() runs before each step is scheduled
stall        collect_garbage() holds up one step in 300
stalls       the same in one step in 20, so that a short capture has one
detokenizer  scan_for_secrets() runs for each token, in the API server
logits       ban_phrases() loops over the logits in Python
straggler    lag_behind() makes rank 1 late
"""

import functools
import itertools
import os
import threading
import time
from pathlib import Path

import torch.distributed

ADDITIONS_PER_MS = 50_000
POLL_SECONDS = 0.2
active = set()


def follow_file():
    global active
    while True:
        active = set(Path(os.environ["PLANT"]).read_text().split())
        time.sleep(POLL_SECONDS)


def rank_waiting_requests():
    sum(range(8 * ADDITIONS_PER_MS))


def collect_garbage():
    time.sleep(0.2)


def scan_for_secrets():
    sum(range(4 * ADDITIONS_PER_MS))


def ban_phrases(logits):
    for row in logits:
        values = row[:4000].tolist()
        row[[token for token, value in enumerate(values) if value > 1e9]] = float("-inf")
        sum(range(ADDITIONS_PER_MS))


def lag_behind():
    time.sleep(0.015)


@functools.cache  # vLLM may call the plugin more than once.
def install():
    from vllm.v1.core.sched.scheduler import Scheduler
    from vllm.v1.engine.detokenizer import BaseIncrementalDetokenizer as Detokenizer
    from vllm.v1.sample.sampler import Sampler

    schedule, update, penalise = Scheduler.schedule, Detokenizer.update, Sampler.apply_penalties
    steps = itertools.count(1)

    def planted_schedule(self):
        if "scheduler" in active:
            rank_waiting_requests()
        step = next(steps)
        if (step % 300 == 0 and "stall" in active) or (step % 20 == 0 and "stalls" in active):
            collect_garbage()
        return schedule(self)

    def planted_update(self, *arguments):
        if "detokenizer" in active:
            scan_for_secrets()
        return update(self, *arguments)

    def planted_penalties(self, logits, *arguments):
        if "logits" in active:
            ban_phrases(logits)
        if "straggler" in active and torch.distributed.get_rank() == 1:
            lag_behind()
        return penalise(self, logits, *arguments)

    Scheduler.schedule = planted_schedule
    Detokenizer.update = planted_update
    Sampler.apply_penalties = planted_penalties
    threading.Thread(target=follow_file, daemon=True).start()
