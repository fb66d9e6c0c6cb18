"""Captures on real vLLM give the right steps, and leave the server alone."""

import functools
import time
from typing import NamedTuple

import pytest
from capturing import Background, until
from serving import steps_in
from support import read_trace, report
from vllm_server import COMPILED, only_on
from vllm_traffic import LONG, PAIR, SHORT, VARIED, Traffic

pytestmark = pytest.mark.vllm

LONGEST_PAUSE_SECONDS = 2
# A worker that records its spinning between steps grows by over 1,000 MB.
MOST_GROWTH_MEGABYTES = 500
# For each load and stage, requests that give such steps. While others decode, a prompt is `mixed`.
REQUESTS = {
    ("steady", "decode"): VARIED,
    ("steady", "mixed"): VARIED,
    ("steady", "prefill"): [SHORT],
    ("light", "decode"): [SHORT],
    ("light", "mixed"): [PAIR],
    ("light", "prefill"): [SHORT],
}
each_load_and_stage = pytest.mark.parametrize("load, stage", REQUESTS)


class Outcome(NamedTuple):
    result: dict
    clients: Traffic
    growth: list[int]

    @property
    def traces(self):
        assert self.result["ok"], self.result["error"]
        return self.result["traces"]


@functools.cache  # Several tests look at each capture.
def capture_under(server, load, stage):
    traffic = server.steady_traffic if load == "steady" else server.light_traffic
    with server.memory_growth() as growth, traffic(*REQUESTS[load, stage]) as clients:
        result = server.capture("--stage", stage, code=None)
    return Outcome(result, clients, growth)


def test_greedy_text_is_as_unpatched(server, unpatched_answers):
    assert {it: server.greedy_text(it) for it in unpatched_answers} == unpatched_answers
    assert len({texts[0].split()[0] for texts in unpatched_answers.values()}) > 1


@only_on(COMPILED)
def test_the_compile_cache_of_the_unpatched_server_is_used(server):
    log = server.log()
    assert log.count("Directly load the compiled graph") == server.setup.workers
    assert "Compiling a graph" not in log


@each_load_and_stage
def test_each_rank_records_the_same_five_steps_of_the_stage(server, load, stage):
    traces = capture_under(server, load, stage).traces
    assert [trace["rank"] for trace in traces] == list(range(server.setup.workers))
    steps, *others = [steps_in(read_trace(trace["path"])) for trace in traces]
    assert all(other == steps for other in others)
    stages = [found for _, found in steps]
    assert stages[0] == stages[-1] == stage and stages.count(stage) == 5, traces[0]["notes"]


@each_load_and_stage
def test_the_report_has_the_stage_and_the_models_work(server, load, stage):
    paths = [trace["path"] for trace in capture_under(server, load, stage).traces]
    traces = report("trace", "report", *paths)["traces"]
    assert len(traces) == server.setup.workers
    for trace in traces:
        assert stage in [row["stage"] for row in trace["stages"]]
        assert {"gemm", "attention"} <= {row["name"] for row in trace["categories"]}
        assert any("llama.py" in row["name"] for row in trace["frames"])


@each_load_and_stage
def test_greedy_text_is_as_unpatched_during_a_capture(server, unpatched_answers, load, stage):
    answers = capture_under(server, load, stage).clients.answers
    assert set(answers) == {(it, unpatched_answers[it]) for it in REQUESTS[load, stage]}


@each_load_and_stage
def test_the_pause_is_short(server, load, stage):
    outcome = capture_under(server, load, stage)
    pauses = {f"rank {trace['rank']}": trace["pause_seconds"] for trace in outcome.traces}
    pauses["clients"] = max(outcome.clients.gaps)
    assert max(pauses.values()) <= LONGEST_PAUSE_SECONDS, pauses


@each_load_and_stage
def test_no_worker_grows_much(server, load, stage):
    growth = capture_under(server, load, stage).growth
    assert len(growth) == server.setup.workers
    assert max(growth) <= MOST_GROWTH_MEGABYTES, growth


def test_no_note_says_that_other_threads_were_left_out(server):
    """All of vLLM's operators run on one thread, so nothing is lost."""
    outcome = capture_under(server, "steady", "decode")
    notes = outcome.result["notes"] + [note for it in outcome.traces for note in it["notes"]]
    assert not [note for note in notes if "calling thread only" in note]


def test_five_steps_have_five_consecutive_numbers(server):
    """The worker's step function calls the model runner's, and both are patched."""
    with server.steady_traffic():
        traces = server.capture()["traces"]
    for trace in traces:
        numbers = [number for number, _ in steps_in(read_trace(trace["path"]))]
        assert numbers == list(range(trace["first_step"], trace["first_step"] + 5))
        assert numbers[-1] == trace["last_step"]


def test_all_steps_get_lines(server):
    """With shapes, since on a busy CPU an operator's length does not show that it is the same."""
    with server.steady_traffic(LONG) as clients:
        traces = server.capture("--stage=decode", "--lines", "--shapes")["traces"]
    for trace in report("trace", "report", *(trace["path"] for trace in traces))["traces"]:
        products = [row for row in trace["calls"] if row["name"] in ("aten::mm", "aten::addmm")]
        rows = [(row["call_site"], row["line"], row["count"]) for row in products]
        assert rows and all(line and count % 5 == 0 for _, line, count in rows), rows
    assert max(clients.gaps) <= LONGEST_PAUSE_SECONDS


@only_on(COMPILED)
def test_the_report_finds_a_slow_logits_processor(server):
    with server.planted("logits"), server.steady_traffic():
        (trace,) = server.capture("--stage=decode")["traces"]
    (found,) = report("trace", "report", trace["path"])["traces"]
    assert any("ban_phrases" in finding["message"] for finding in found["findings"])


def test_three_single_requests_give_a_trace_soon_after_they_are_served(server, unpatched_answers):
    """Five prefills are asked for, and after the third no further call comes."""
    options = [*server.capture_options(), "--stage=prefill", "--seconds=10"]
    until(lambda: all(worker["idle"] for worker in server.workers()))
    with Background(*options, control=server.control) as capture:
        for _ in range(3):
            time.sleep(1)
            assert server.greedy_text(SHORT) == unpatched_answers[SHORT]
        capture.process.wait(timeout=10 + LONGEST_PAUSE_SECONDS)
        traces = capture.result()["traces"]
    assert len(traces) == server.setup.workers
    for trace in traces:
        assert steps_in(read_trace(trace["path"]))[0][1] == "prefill"
        assert trace["pause_seconds"] <= LONGEST_PAUSE_SECONDS
