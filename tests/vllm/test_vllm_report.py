"""On real vLLM, the report names what was planted, and does not accuse a healthy server."""

import pytest
from support import report
from vllm_server import COMPILED, TWO_WORKERS, only_on
from vllm_traffic import LONG, VARIED

pytestmark = pytest.mark.vllm


def report_on_capture(server, *options):
    traces = server.capture(*options)["traces"]
    return report("trace", "report", *(trace["path"] for trace in traces))


def named(finding):
    """The finding's kind, and the function that it points to."""
    return finding["kind"], (finding["code"] or "").rpartition(": ")[2]


@only_on(TWO_WORKERS)
def test_twenty_healthy_captures_name_a_straggler_at_most_once(server):
    with server.steady_traffic():
        results = [report_on_capture(server) for _ in range(20)]
    assert all(trace["collective_ns"] for result in results for trace in result["traces"])
    stragglers = [
        [each["message"] for each in result["findings"] if each["kind"] == "straggler"]
        for result in results
    ]
    assert sum(map(bool, stragglers)) <= 1, stragglers


@only_on(TWO_WORKERS)
def test_the_planted_straggler_is_named_with_its_code(server):
    with server.planted("straggler"), server.steady_traffic():
        result = report_on_capture(server, "--steps=12")
    assert result["straggler"]["rank"] == 1
    causes = [named(finding) for finding in result["findings"]]
    assert [cause for cause in causes if "lag_behind" in cause] == [("straggler", "lag_behind")]


@only_on(COMPILED)
def test_a_stall_is_the_first_finding(server):
    with server.planted("stalls"), server.steady_traffic(LONG):
        # The first step's stall would count as a first use, so this holds two.
        result = report_on_capture(server, "--stage=decode", "--steps=41")
    assert named(result["findings"][0]) == ("stall", "collect_garbage")


@only_on(COMPILED)
def test_a_slow_detokeniser_is_found_in_the_trace_of_vllms_own_profiler(server):
    with server.planted("detokenizer"):
        path = server.profile(VARIED[0])
    findings = report("trace", "report", path)["findings"]
    causes = [named(finding) for finding in findings]
    assert ("host-work", "scan_for_secrets") in causes
    assert ("host-work", "run") not in causes, "the event loop only waits"


@only_on(COMPILED)
def test_a_warm_server_does_not_compile(server):
    with server.steady_traffic():
        (trace,) = report_on_capture(server)["traces"]
    assert any(row["is_compiled"] for row in trace["calls"])
    assert trace["account"]["compiling"] == 0
    assert "recompile" not in [finding["kind"] for finding in trace["findings"]]
