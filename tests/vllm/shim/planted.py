"""A plugin with slowdowns whose causes are known. The file $PLANT names those that are on.

scheduler    rank_waiting_requests() runs before each step is scheduled
stall        collect_garbage() holds up a step every four seconds
stalls       the same in one step in 20, so that a short capture has one
detokenizer  scan_for_secrets() runs for each token, in the API server
logits       ban_phrases() loops over the logits in Python
straggler    lag_behind() makes rank 1 late
garbage      note_tokens() keeps so many objects that the scheduler's process collects them all
thread       pack_blocks() runs Python in a thread of each worker
preemption   most of the KV cache is taken away
statistics   record_statistics() runs after each step, in the scheduler
inputs       check_block_tables() runs before each step, in each worker
audit        audit_prompt() holds the API server up for every sixth request
layer        the attention of layer 2 does a large product besides its own work
hiccups      hiccup() makes random steps 3 to 6 times as long, and notes when in $PLANT.times
"""

import functools
import itertools
import json
import os
import random
import threading
import time
from pathlib import Path

import torch.distributed

ADDITIONS_PER_MS = 50_000
POLL_SECONDS = 0.2
BLOCKS_LEFT = 51  # Three requests of GROWING, and the prompt of a fourth.
active = set()
recent_tokens, taken_blocks = [], []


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


def note_tokens(seconds):
    """It makes as many objects in a second however long the steps are."""
    for _ in range(1 + int(min(seconds, 0.2) / 0.01)):
        recent_tokens.append(list(map(list, [()] * 4000)))
    del recent_tokens[:-60]


def pack_blocks():
    while True:
        if "thread" in active:
            total = 0
            for block in range(200_000):
                total += block * block
        time.sleep(0.001 if "thread" in active else POLL_SECONDS)


@functools.cache
def start_transfers():
    threading.Thread(target=pack_blocks, name="transfers", daemon=True).start()


def limit_cache(scheduler, is_limited):
    """This release's CPU attention crashes if a resumed request is cached or split up."""
    manager = scheduler.kv_cache_manager
    pool = manager.block_pool
    if is_limited and not taken_blocks:
        taken_blocks.extend(pool.get_new_blocks(pool.get_num_free_blocks() - BLOCKS_LEFT))
    elif taken_blocks and not is_limited:
        pool.free_blocks(taken_blocks)
        taken_blocks.clear()
    else:
        return
    manager.enable_caching = scheduler.scheduler_config.chunked_prefill_enabled = not is_limited


def record_statistics():
    json.dumps([{"step": step, "tokens": [step] * 8} for step in range(350)], indent=1)


def check_block_tables():
    return all(block >= 0 for block in range(2 * ADDITIONS_PER_MS))


def audit_prompt():
    time.sleep(0.3)


def hiccup(step_seconds):
    with open(os.environ["PLANT"] + ".times", "a") as times:
        print(time.time_ns(), file=times)
    time.sleep(step_seconds * random.uniform(2, 5))


@functools.cache  # vLLM may call the plugin more than once.
def install():
    from vllm.v1.attention.backends.cpu_attn import TorchSDPABackendImpl as Attention
    from vllm.v1.core.sched.scheduler import Scheduler
    from vllm.v1.engine.detokenizer import BaseIncrementalDetokenizer as Detokenizer
    from vllm.v1.engine.processor import Processor
    from vllm.v1.sample.sampler import Sampler
    from vllm.v1.worker.gpu_model_runner import GPUModelRunner as Runner

    schedule, update, penalise = Scheduler.schedule, Detokenizer.update, Sampler.apply_penalties
    finish, prepare = Scheduler.update_from_output, Runner._prepare_inputs
    process, attend = Processor.process_inputs, Attention.forward
    steps, requests = itertools.count(1), itertools.count(1)

    def planted_schedule(self):
        now = time.monotonic()
        before, self.scheduled_at = getattr(self, "scheduled_at", now), now
        limit_cache(self, "preemption" in active)
        if "garbage" in active:
            note_tokens(now - before)
        if "scheduler" in active:
            rank_waiting_requests()
        is_due = {"stall": now // 4 > before // 4, "stalls": next(steps) % 20 == 0}
        if any(is_due.get(fault) for fault in active):
            collect_garbage()
        return schedule(self)

    def planted_finish(self, scheduled, *arguments):
        if "statistics" in active:
            record_statistics()
        if "hiccups" in active and scheduled.num_scheduled_tokens and random.random() < 0.05:
            hiccup(time.monotonic() - self.scheduled_at)
        return finish(self, scheduled, *arguments)

    def planted_prepare(self, *arguments):
        start_transfers()
        if "inputs" in active:
            check_block_tables()
        return prepare(self, *arguments)

    def planted_process(self, *arguments, **keywords):
        if "audit" in active and next(requests) % 6 == 0:
            audit_prompt()
        return process(self, *arguments, **keywords)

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

    def planted_attention(self, layer, *arguments, **keywords):
        if "layer" in active and ".layers.2." in layer.layer_name:
            torch.ones(512, 512).matrix_power(2)
        return attend(self, layer, *arguments, **keywords)

    Attention.forward = planted_attention
    Scheduler.schedule = planted_schedule
    Scheduler.update_from_output = planted_finish
    Runner._prepare_inputs = planted_prepare
    Processor.process_inputs = planted_process
    Detokenizer.update = planted_update
    Sampler.apply_penalties = planted_penalties
    threading.Thread(target=follow_file, daemon=True).start()
