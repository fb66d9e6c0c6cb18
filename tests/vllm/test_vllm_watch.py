"""On real vLLM, `watch` gives what was planted as its first finding, and else gives none."""

import gzip
import json
from pathlib import Path

import pytest
from support import read_trace
from vllm_server import COMPILED, only_on
from vllm_traffic import GROWING, MANY, MIXED, VARIED
from watching import assert_first_finding, causes, watch

pytestmark = pytest.mark.vllm

# The traffic that shows each fault, and the kind and function of its finding.
FAULTS = {
    "detokenizer": (MANY, "host-work", "scan_for_secrets"),
    "scheduler": (VARIED, "host-work", "rank_waiting_requests"),
    "logits": (MANY, "host-work", "ban_phrases"),
    "stall": (VARIED, "stall", "collect_garbage"),
    "garbage": (VARIED, "gc", ""),
    "thread": (VARIED, "gil", "pack_blocks"),
    "preemption": (GROWING, "preemption", ""),
    "inputs": (VARIED, "host-work", "check_block_tables"),
    "audit": (VARIED, "stall", "audit_prompt"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_the_first_finding(server, fault):
    requests, *cause = FAULTS[fault]
    with server.planted(fault), server.steady_traffic(*requests):
        assert_first_finding(server.control, *cause)


@only_on(COMPILED)
def test_a_healthy_server_has_none_of_those_findings(server):
    with server.steady_traffic():
        results = [watch(server.control), *(watch(server.control, "--seconds=2") for _ in range(9))]
    for result in results:
        assert [trace["role"] for trace in result["traces"]] == ["worker", "frontend"]
        assert result["traces"][0]["steps"]
        assert set(causes(result)) <= {("cpu-starved", "")}, "the clients share its cores"


def steps_at(trace, times):
    """The indices of the report's steps in which these times of the clock fall."""
    first = next(it for it in read_trace(trace["path"]) if it["name"] == trace["steps"][0]["label"])
    start = base_time(trace["path"]) + first["ts"] * 1000
    return {
        index
        for index, step in enumerate(trace["steps"])
        if any(0 <= time - start - step["start_ns"] < step["wall_ns"] for time in times)
    }


def base_time(path):
    return json.loads(gzip.decompress(Path(path).read_bytes()))["baseTimeNanoseconds"]


@only_on(COMPILED)
def test_stalls_are_told_from_long_prompts(server):
    with server.planted("hiccups"), server.steady_traffic(*MIXED):
        trace = watch(server.control, "--seconds=15")["traces"][0]
    planted = steps_at(trace, [*map(int, Path(f"{server.plant}.times").read_text().split())])
    found = {index for index, step in enumerate(trace["steps"]) if step["stall_ns"]}
    lengths = [step["wall_ns"] for i, step in enumerate(trace["steps"]) if i not in planted]
    assert max(lengths) > 3 * min(lengths), "the load alone must make some steps slow"
    f1 = 2 * len(planted & found) / (len(planted) + len(found))
    assert f1 > 0.7, (planted, found)
