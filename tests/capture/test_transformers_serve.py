"""The commands of the README, on a real `transformers serve` that is answering requests."""

import hashlib
import json
import re
import shutil
import socket
import subprocess
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from serving import CONTROL, capture, running, steps_in, wait_until
from support import ROOT, read_trace, report, run
from watching import assert_first_finding, causes, watch

pytestmark = pytest.mark.serving

# Their answers differ in length, so that new requests arrive while others are decoding.
PROMPTS = {"Hello": 12, "What is a profiler for?": 19, "Count: 1, 2, 3, 4, 5, 6, 7, 8": 27}
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def copy_transformers(python, site):
    find = "import importlib.util; print(importlib.util.find_spec('transformers').origin)"
    package = Path(subprocess.check_output([python, "-c", find], text=True).strip()).parent
    for folder in (package, *package.parent.glob("transformers-*.dist-info")):
        shutil.copytree(folder, site / folder.name)


def fingerprint(site):
    """Every file's hash, but for the bytecode that Python writes as it likes."""
    return {
        path: hashlib.sha256(path.read_bytes()).hexdigest()
        for path in site.rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def transformers_serve(python, model, site):
    """Gives a function that returns the server's greedy answer to a prompt."""
    port, log = free_port(), Path("server.log")

    def ask(prompt):
        body = {
            "model": str(model),
            "messages": [{"role": "user", "content": prompt}],
            "max_tokens": PROMPTS[prompt],
            "temperature": 0,
        }
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/v1/chat/completions",
            json.dumps(body).encode(),
            {"Content-Type": "application/json"},
        )
        with DIRECT.open(request, timeout=120) as response:
            return json.load(response)["choices"][0]["message"]["content"]

    command = [
        *(python, python.with_name("transformers"), "serve", model, "--device", "cpu"),
        *("--host", "127.0.0.1", "--port", port, "--continuous-batching"),
        *("--cb-num-blocks", 64, "--cb-block-size", 32, "--cb-max-batch-tokens", 256),
    ]
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    with running(command, log, {"PYTHONPATH": str(site), **offline}) as server:
        wait_until(lambda: "Uvicorn running on" in log.read_text(), server)
        yield ask
        assert server.poll() is None


@contextmanager
def traffic(ask):
    """Keeps a client busy for each prompt. Gives all the answers so far; a failure is raised."""
    answers = {prompt: [] for prompt in PROMPTS}
    enough = threading.Event()

    def client(prompt):
        while not enough.is_set():
            answers[prompt].append(ask(prompt))

    with ThreadPoolExecutor(len(PROMPTS)) as pool:
        clients = [pool.submit(client, prompt) for prompt in PROMPTS]
        try:
            yield answers
        finally:
            enough.set()
            for finished in clients:
                finished.result()


def events_of(*options):
    (path,) = capture(*options).values()
    assert path.name.endswith(".pt.trace.json.gz")
    return read_trace(path)


def has_shapes(events):
    return any(event.get("args", {}).get("Input Dims") for event in events)


def names(events):
    return {event.get("name") for event in events}


def test_captures_on_a_server_that_never_stops(serve_python, tiny_model, tmp_path):
    site = tmp_path / "site"
    copy_transformers(serve_python, site)
    original = fingerprint(site)
    with transformers_serve(serve_python, tiny_model, site) as ask:
        expected = {prompt: ask(prompt) for prompt in PROMPTS}
    assert [len(answer) for answer in expected.values()] == list(PROMPTS.values())
    assert len({answer[:12] for answer in expected.values()}) == len(PROMPTS)

    commands = re.findall(r"(?m)^patch-executor (.*)", (ROOT / "README.md").read_text())
    patching, watching, capturing, reporting = map(str.split, commands)
    assert "--continuous-batching" in run(*patching, "--root", site).err
    assert fingerprint(site) != original
    with transformers_serve(serve_python, tiny_model, site) as ask:
        assert ask("Hello") == expected["Hello"]
        with traffic(ask) as answers:
            assert " steps" in run(*watching, "--control", CONTROL, "--seconds=3").err
            with_lines = run(*capturing, "--control", CONTROL).out.strip()
            assert "modeling_llama.py" in run(*reporting).out
            decode = events_of("--stage", "decode", "--steps", 5)
            detailed = events_of("--shapes", "--memory", "--steps", 3)
        # While others decode, a prompt's step is mixed. So for a prefill, requests come in waves.
        with ThreadPoolExecutor(1 + len(PROMPTS)) as pool:
            pending = pool.submit(events_of, "--stage", "prefill", "--steps", 2)
            while not pending.done():
                for prompt, answer in zip(PROMPTS, pool.map(ask, PROMPTS)):
                    answers[prompt].append(answer)
            prefill = pending.result()
    assert {prompt: set(got) for prompt, got in answers.items()} == {
        prompt: {answer} for prompt, answer in expected.items()
    }

    for events, stage, count in ((decode, "decode", 5), (prefill, "prefill", 2)):
        stages = [found for _, found in steps_in(events)]
        assert stages[0] == stages[-1] == stage and stages.count(stage) == count
    assert len(steps_in(detailed)) == 3
    for events in (decode, prefill, detailed):
        assert {"aten::linear", "nn.Module: LlamaDecoderLayer_3"} <= names(events)
        assert has_shapes(events) == ("[memory]" in names(events)) == (events is detailed)

    run("revert", "--package", "transformers", "--root", site, "--in-place")
    assert fingerprint(site) == original

    shutil.rmtree(site)  # The report is read on another machine.
    (trace,) = report("trace", "report", with_lines)["traces"]
    products = [row for row in trace["calls"] if row["name"] == "aten::mm" and row["line"]]
    lines = set()
    for name in ["q_proj", "k_proj", "v_proj", "o_proj"]:
        (line,) = {row["line"] for row in products if f"self.{name}(" in row["source"]}
        lines.add(line)
    assert len(lines) == 4
    text = run("trace", "report", with_lines, "--top", 999).out
    assert re.search(r"aten::mm +\S*Linear\s+\S*modeling_llama.py:\d+\n +query_states =", text)


# Python imports this as the server starts. The file `plant` names the fault that is on.
PLANTED = """
import itertools, threading, time
from pathlib import Path
from transformers.generation.continuous_batching.continuous_api import ContinuousBatchProcessor

prepare, steps, recent = ContinuousBatchProcessor.prepare_next_batch, itertools.count(1), []
fault = ""

def rank_waiting_requests():
    sum(range(400_000))

def flush_logs():
    time.sleep(0.2)

def pack_blocks():
    global fault
    while True:
        fault = Path("plant").read_text()
        for block in range(400_000 if fault == "thread" else 0):
            block *= block
        time.sleep(0.001 if fault == "thread" else 0.1)

def planted_prepare(self):
    if fault == "scheduler":
        rank_waiting_requests()
    if fault == "stall" and next(steps) % 150 == 0:
        flush_logs()
    if fault == "garbage":
        recent.append(list(map(list, [()] * 4000)))
        del recent[:-60]
    return prepare(self)

ContinuousBatchProcessor.prepare_next_batch = planted_prepare
threading.Thread(target=pack_blocks, daemon=True).start()
"""
FAULTS = {
    "scheduler": ("host-work", "rank_waiting_requests"),
    "stall": ("stall", "flush_logs"),
    "garbage": ("gc", ""),
    "thread": ("gil", "pack_blocks"),
}


def test_watch_gives_each_planted_fault_as_its_first_finding(serve_python, tiny_model, tmp_path):
    site, plant = tmp_path / "site", Path("plant")
    copy_transformers(serve_python, site)
    run("--package", "transformers", "--root", site, "--in-place", "--patch", "live")
    (site / "sitecustomize.py").write_text(PLANTED)
    plant.touch()
    with transformers_serve(serve_python, tiny_model, site) as ask:
        ask("Hello")
        with traffic(ask):
            healthy = watch(CONTROL, "--seconds=3")
            assert healthy["traces"][0]["steps"] and set(causes(healthy)) <= {("cpu-starved", "")}
            for fault, cause in FAULTS.items():
                plant.write_text(fault)
                assert_first_finding(CONTROL, *cause)
