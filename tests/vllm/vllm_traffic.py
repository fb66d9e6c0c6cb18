"""Clients that stream greedy completions from vLLM, and note what they see."""

import http.client
import json
import random
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import NamedTuple


class Request(NamedTuple):
    prompts: tuple[str, ...]
    new_tokens: int


def make_request(*prompt_lengths, new_tokens):
    chance = random.Random(f"{prompt_lengths} {new_tokens}")
    prompts = (
        " ".join(f"w{chance.randrange(7000)}" for _ in range(length)) for length in prompt_lengths
    )
    return Request(tuple(prompts), new_tokens)


# This one has too few steps to fill a capture, so under light traffic a capture spans the waits.
SHORT = make_request(20, new_tokens=4)
# These end at different times, so that prompts arrive while other requests are decoding.
VARIED = [make_request(40, new_tokens=count) for count in (11, 17, 23, 31)]
# The second prompt does not fit in one batch, so its end shares a step with the first's decoding.
PAIR = make_request(20, 300, new_tokens=8)
# This one decodes for longer than a capture takes.
LONG = make_request(20, new_tokens=2000)
# With so many at once, what is done for each token outweighs what is done for each step.
MANY = [make_request(20, new_tokens=count) for count in range(20, 44, 2)]
# Together these outgrow what the fault `preemption` leaves of the KV cache. Each fits a batch.
GROWING = [make_request(190, new_tokens=count) for count in range(6, 12)]
# Prompts of many lengths, up to several batches.
MIXED = [make_request(length, new_tokens=40 + length % 37) for length in (10, 45, 90, 180, 400)]


def post(port, path):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as link:
        link.request("POST", path)
        response = link.getresponse()
        assert response.status == 200, response.read()


def stream(port, request):
    """Yields the index of a prompt and its next text, for each chunk."""
    body = {
        "model": "tiny",
        "prompt": request.prompts,
        "max_tokens": request.new_tokens,
        "temperature": 0,
        "ignore_eos": True,
        "stream": True,
        "cache_salt": uuid.uuid4().hex,  # Or a repeated prompt would come from the prefix cache.
    }
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as link:
        link.request(
            "POST", "/v1/completions", json.dumps(body), {"Content-Type": "application/json"}
        )
        response = link.getresponse()
        assert response.status == 200, response.read()
        for line in response:
            if line.startswith(b"data: {"):
                (choice,) = json.loads(line.removeprefix(b"data: "))["choices"]
                yield choice["index"], choice["text"]


def greedy_text(port, request):
    """The answer to each of the request's prompts."""
    texts = [""] * len(request.prompts)
    for index, text in stream(port, request):
        texts[index] += text
    return tuple(texts)


class Traffic:
    """What the clients have seen."""

    def __init__(self):
        self.gaps = []  # The seconds before each chunk, since the last one or since the request.
        self.answers = []  # Each request, with the texts that `greedy_text` would give.
        self.is_flowing = threading.Event()
        self.is_over = threading.Event()

    def ask(self, port, request):
        texts, last = [""] * len(request.prompts), time.monotonic()
        for index, text in stream(port, request):
            now = time.monotonic()
            self.gaps.append(now - last)
            last = now
            texts[index] += text
            self.is_flowing.set()
            if request is LONG and self.is_over.is_set():
                return
        self.answers.append((request, tuple(texts)))

    def repeat(self, port, request, period):
        while not self.is_over.is_set():
            began = time.monotonic()
            self.ask(port, request)
            self.is_over.wait(began + period - time.monotonic())


@contextmanager
def traffic(port, requests, period=0):
    """A client for each request repeats it, at most once in `period` seconds. Errors are raised."""
    seen = Traffic()
    with ThreadPoolExecutor(len(requests)) as pool:
        clients = [pool.submit(seen.repeat, port, request, period) for request in requests]
        try:
            assert seen.is_flowing.wait(60), "the server does not answer"
            yield seen
        finally:
            seen.is_over.set()
            for client in clients:
                client.result()
