"""On real vLLM, the report names what was planted, and does not accuse a healthy server."""

import re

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


PRODUCTS = {
    "qkv_proj": "QKVParallelLinear",
    "o_proj": "RowParallelLinear",
    "gate_up_proj": "MergedColumnParallelLinear",
    "down_proj": "RowParallelLinear",
}


@only_on(COMPILED)
def test_each_compiled_product_has_its_line_its_module_and_its_rate(server):
    with server.steady_traffic(LONG):
        result = report_on_capture(server, "--stage=decode", "--lines")
    (trace,) = result["traces"]
    text = (server.installation.site / "vllm/model_executor/models/llama.py").read_text()
    rows = [row for row in trace["calls"] if row["name"] in ("aten::mm", "aten::addmm")]
    for name, module in PRODUCTS.items():
        (row,) = [row for row in rows if f"self.{name}(" in (row["source"] or "")]
        assert text.split("\n")[row["line"] - 1].strip() == row["source"]
        assert (row["module"], row["count"], row["is_fused"]) == (module, 4 * 5, False)
        assert row["is_compiled"] and row["flops"] and row["bytes"]
    assert any(row["name"].startswith("cpp_fused_") and row["is_fused"] for row in trace["calls"])
    (layers,) = [row for row in trace["layers"] if row["name"] == "LlamaDecoderLayer"]
    assert layers["instances"] == 4
    wrappers = r"compilation/|inductor|eval_with_key|llama.py"  # Dynamo rewrites the last.
    assert [it for it in result["findings"] if re.search(wrappers, it["code"] or "")] == []


@only_on(COMPILED)
def test_a_slow_compiled_layer_is_named(server):
    with server.planted("layer"), server.steady_traffic(LONG):
        # On a busy CPU, only an operator's shapes show that it is the same in each step.
        result = report_on_capture(server, "--stage=decode", "--steps=12", "--lines", "--shapes")
    slow = [it["summary"] for it in result["findings"] if it["kind"] == "slow-layer"]
    assert slow and slow[0].startswith("Attention_2 of LlamaAttention_2 takes"), slow


def test_the_bytes_that_a_step_reads_are_those_of_the_checkpoint_and_the_cache(server):
    from safetensors.torch import load_file  # Only the Python that runs vLLM has it.

    weights = load_file(server.installation.model / "model.safetensors")
    workers = server.setup.workers
    read = sum(it.nbytes for name, it in weights.items() if "embed_tokens" not in name)
    token_bytes = 4 * 2 * 2 * 64 * 4  # Layers, keys and values, heads, their size, and a float's.
    with server.steady_traffic(LONG):
        traces = report_on_capture(server, "--stage=decode")["traces"]
    for trace in traces:
        (stage,) = [it for it in trace["stages"] if it["stage"] == "decode"]
        tokens = sorted(it["context_tokens"] for it in trace["steps"] if it["stage"] == "decode")
        expected = (read + token_bytes * tokens[len(tokens) // 2]) / workers
        assert stage["read_bytes"] == pytest.approx(expected, rel=0.005)
        assert stage["floor_ns"] is None  # A CPU's bandwidth is not known.
