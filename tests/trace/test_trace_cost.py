"""Each kernel's category, and the FLOPs and bytes of each operator's call."""

import json
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from kineto import Recording
from support import needs_torch, report, write

SOFTMAX = "void at::native::cunn_SoftMaxForward<8, float>(float*, float const*, int)"
ADD = "void at::native::vectorized_elementwise_kernel<8, at::native::CUDAFunctor_add<float>>(int)"
COPY = "void at::native::elementwise_kernel<128, at::native::direct_copy_kernel_cuda(Iter&)>(int)"
ERF = "void at::native::elementwise_kernel<128, at::native::erf_kernel_cuda(Iter&)>(int)"


def report_of(recording):
    return report("trace", "report", recording.write(Path("trace.json")))["traces"][0]


@pytest.mark.parametrize(
    "kernel, around, category",
    [
        ("nvjet_tst_256x16_64x6_2x1_v_bz_TNT", ["Attention"], "gemm"),
        ("void cutlass::Kernel2<cutlass_80_tensorop_s16816gemm_relu_bf16>(Params)", [], "gemm"),
        ("triton_tem_fused_addmm_3", [], "gemm"),
        ("cudnn_generated_fort_native_sdpa_sm90_flash_fprop_wgmma_f16", [], "attention"),
        ("_ZN7ck_tile6kentryILi1ENS_13FmhaFwdKernelIiEEEEvDpT1_", [], "attention"),
        ("_matmul_ogs_NNT_bf16xbf16xmxfp4_16x256x128x1_swiglu", [], "moe"),
        ("void marlin_moe_wna16::Marlin<1, 2>(int4 const*)", [], "moe"),
        ("_ZN16marlin_moe_wna166MarlinILi1EEEvPK4int4", [], "moe"),
        ("void marlin::Marlin<moe::Tile>(int4 const*)", [], "gemm"),
        ("void uccl::internode::combine<8>(void*)", [], "communication"),
        ("void intranode::notify_dispatch<8>(int*)", [], "communication"),
        ("_ZN4fork9intranode8dispatchILi8EEEvPf", [], "communication"),
        ("void deep_ep::internode_ll::dispatch<true, 7168>(void*)", ["MoE"], "communication"),
        ("_ZN5aiter24add_rmsnorm_quant_kernelIDF16bEEvPT_", [], "norm"),
        ("void flashinfer::sampling::TopPSamplingFromProbKernel<1024>(float*)", [], "sampling"),
        ("Memcpy DtoH (Device -> Pinned)", ["Sampler"], "copy"),
        (COPY, [], "copy"),
        (ADD, ["Attention"], "elementwise"),
        (ERF, [], "elementwise"),
        # Inductor names a kernel after its neighbours too.
        ("triton_poi_fused_addmm_gelu_view_15", [], "elementwise"),
        ("triton_poi_fused__scaled_dot_product_flash_attention_cat_10", [], "elementwise"),
        ("triton_red_fused_add_addmm_mul_native_layer_norm_16", [], "norm"),
        # Where the name does not tell, the innermost operator or module that does.
        (SOFTMAX, ["Attention", "aten::softmax", "aten::_softmax"], "attention"),
        (SOFTMAX, ["Qwen3MoeSparseMoeBlock"], "moe"),
        (SOFTMAX, ["Sampler"], "sampling"),
        (SOFTMAX, [], "norm"),
        ("run", ["Attention", "Linear"], "gemm"),
        ("run", ["Attention", "aten::mm"], "gemm"),
        ("run", ["aten::add_"], "elementwise"),
        ("run", ["Qwen3MoeAttention", "demo::run"], "attention"),
        ("run", ["Qwen3MoeForCausalLM", "Qwen3MoeModel", "Qwen3MoeDecoderLayer"], "other"),
        ("run", ["fbgemm::run"], "other"),
        ("prepare_prefill", [], "other"),
    ],
)
def test_categories(kernel, around, category):
    recording = Recording()
    modules = [f"nn.Module: {name}_0" for name in around if "::" not in name]
    with recording.frames(*modules), recording.operator(*(n for n in around if "::" in n)):
        recording.launch((kernel, 10))
    rows = report_of(recording)["categories"]
    assert {row["name"]: row["ns"] for row in rows if row["ns"]} == {category: 10}


# Calls operators with generated shapes and types. PyTorch counts the FLOPs, and the bytes are those
# of the real operands and results.
TORCH_PROGRAM = """
import json, random, torch
from collections import Counter
from torch.profiler import profile
from torch.utils.flop_counter import FlopCounterMode, sdpa_flop_count

rng = random.Random(0)
aten = torch.ops.aten
calls = []
for _ in range(25):
    b, m, n, k = (rng.randint(2, 40) for _ in range(4))
    dtype, other = rng.choices([torch.float32, torch.float64, torch.bfloat16, torch.float16], k=2)

    def tensor(*shape, dtype=dtype):
        return torch.ones(shape, dtype=dtype)

    calls += [
        ("mm", tensor(m, k), tensor(n, k).t()),
        ("addmm", tensor(n), tensor(m, k), tensor(k, n)),
        ("bmm", tensor(b, m, k), tensor(b, k, n)),
        ("baddbmm", tensor(b, m, n), tensor(b, m, k), tensor(b, k, n)),
        ("sub", tensor(b, 1, n), tensor(m, 1, dtype=other)),
        ("div_", tensor(b, m, n), tensor(n, dtype=other)),
        ("lt", tensor(m, n), tensor(1, n)),
        ("maximum", tensor(m, n), tensor(1, n).expand(m, n)),
        ("silu", tensor(b, m)),
        (
            "_scaled_dot_product_flash_attention_for_cpu",
            *(tensor(2, b, length, 16) for length in (m, n, n)),
        ),
    ]

flops, sizes = Counter(), Counter()
for name, *operands in calls:
    operands = [operands[0].clone(), *operands[1:]] if name.endswith("_") else operands
    with FlopCounterMode(display=False) as counter:
        result = getattr(aten, name)(*operands)
    if "attention" in name:
        result, count = result[0], sdpa_flop_count(*(operand.shape for operand in operands))
    else:
        count = counter.get_total_flops() if "mm" in name else result.numel()
    flops[f"aten::{name}"] += count
    sizes[f"aten::{name}"] += sum(t.untyped_storage().nbytes() for t in [*operands, result])
with profile(record_shapes=True) as profiler:
    for name, *operands in calls:
        getattr(aten, name)(*operands)
profiler.export_chrome_trace("trace.json")
print(json.dumps({"flops": flops, "bytes": sizes}))
"""


@needs_torch
def test_costs_are_those_that_pytorch_counts():
    program = [sys.executable, write("main.py", TORCH_PROGRAM)]
    right = json.loads(subprocess.run(program, check=True, stdout=subprocess.PIPE).stdout)
    calls = report("trace", "report", "trace.json")["traces"][0]["calls"]
    for field, by_operator in right.items():
        found = Counter()
        for row in calls:
            found[row["name"]] += row[field] or 0
        assert {name: found[name] for name in by_operator} == by_operator


def bf16(*dims):
    return dims, "c10::BFloat16", ""


def fp8(*dims):
    return dims, "c10::Float8_e4m3fn", ""


def typed(name, *dims):
    return dims, name, ""


def scalar(value):
    return (), "Scalar", str(value)


NONE = (), "", ""
SCALE = typed("float", 1)


def arguments(inputs):
    return dict(zip(["Input Dims", "Input type", "Concrete Inputs"], zip(*inputs)))


def add_call(recording, operator, args, kernel="kernel"):
    recording.add(recording.now - 1, 600, cat="cpu_op", name=operator, args=args)
    recording.launch((kernel, 10))


def flash(queries=8, keys=8, lengths=NONE, causal=False, window=NONE):
    """Two sequences, with four heads of size 16 that share two heads of keys."""
    tensors = [bf16(2, queries, 4, 16), bf16(2, keys, 2, 16), bf16(2, keys, 2, 16)]
    scalars = [scalar(value) for value in (queries, keys, 0.0, causal, False, 0.25)]
    return "aten::_flash_attention_forward", [*tensors, lengths, lengths, *scalars, window, window]


@pytest.mark.parametrize(
    "operator, inputs, flops, size",
    [
        ("aten::mm", [bf16(3, 5), bf16(5, 7), typed("float", 0)], 210, 30 + 70 + 84),
        ("aten::mm", [bf16(3, 5), bf16(5, 7), scalar(6)], 210, 30 + 70 + 84),
        ("aten::mm", [bf16(3, 5), bf16(5, 7), scalar("")], 210, None),
        ("aten::mm", [bf16(3, 5), bf16(6, 7)], None, None),
        ("aten::mm", [bf16(2**40, 2**40), bf16(2**40, 2**40)], None, None),
        ("aten::mm", [typed("Novel", 3, 5), typed("Novel", 5, 7)], 210, None),
        ("aten::_scaled_mm", [fp8(3, 5), fp8(5, 7), *[SCALE] * 2, NONE, NONE, scalar(5)], 210, 100),
        ("aten::_scaled_mm", [fp8(3, 5), fp8(5, 7), SCALE, SCALE], 210, None),
        ("_C::cutlass_scaled_mm", [bf16(3, 7), fp8(3, 5), fp8(5, 7), SCALE, SCALE], 210, 100),
        ("aiter::gemm_a8w8_ck", [fp8(3, 5), fp8(7, 5), SCALE, SCALE, bf16(3, 7)], 210, 100),
        ("aiter::gemm_a4w4_asm", [fp8(3, 5), fp8(7, 5), SCALE, SCALE, bf16(32, 7)], 420, 100),
        ("vllm::rocm_unquantized_gemm", [bf16(3, 5), bf16(7, 5), bf16(7)], 210, 156),
        (*flash(), 8 * 64 * 64, 6144),
        (*flash(causal=True), 8 * 36 * 64, 6144),
        (*flash(causal=""), None, 6144),
        (*flash(keys=16, causal=True), None, 8192),
        (*flash(lengths=typed("int", 3)), None, None),
        (*flash(window=scalar(4)), None, None),
        ("aiter::mha_batch_prefill", [bf16(8, 4, 16), *[bf16(9999, 2, 16)] * 2], None, None),
        ("_C::rms_norm", [bf16(4, 8), bf16(4, 8), bf16(8), scalar(1e-6)], 128, 144),
        ("_C::fused_add_rms_norm", [bf16(4, 8), bf16(4, 8), bf16(8), scalar(1e-6)], 160, 272),
        ("aten::native_layer_norm", [bf16(4, 8), NONE, bf16(8), bf16(8)], 224, 160),
        ("aten::copy_", [bf16(4, 8), typed("float", 4, 8), scalar(False)], 0, 192),
        ("aten::mul", [typed("long int", 4), scalar(0.5)], 4, None),
        ("aten::add_", [typed("long int", 4), typed("unsigned char", 4)], 4, 68),
        ("aten::add", [bf16(4), bf16(5)], None, None),
        ("aten::cat", [([[4], [4]], "TensorList", ""), scalar(0)], None, None),
    ],
)
def test_a_cost_is_given_only_where_the_inputs_determine_it(operator, inputs, flops, size):
    recording = Recording()
    add_call(recording, operator, arguments(inputs))
    (row,) = report_of(recording)["calls"]
    assert (row["flops"], row["bytes"]) == (flops, size)


@pytest.mark.parametrize("kernel, size", [("Memcpy DtoD", 128), ("Memcpy HtoD", None)])
def test_a_copy_across_a_link_has_no_rate(kernel, size):
    recording = Recording()
    add_call(recording, "aten::copy_", arguments([bf16(4, 8)] * 2), kernel)
    assert [row["bytes"] for row in report_of(recording)["calls"]] == [size]


def test_malformed_inputs_give_no_negative_cost():
    rng = random.Random(0)
    odd = [-1, 0, 2**63, 1.5, "", "]", '[["', None, {}, [], [[]], [1] * 99, [-3, 5], [0, 2**62]]
    samples = [flash(), ("aten::mm", [bf16(3, 5), bf16(5, 7)]), ("aten::add", [bf16(4)] * 20)]
    recording = Recording()
    for number in range(600):
        operator, inputs = rng.choice(samples)
        args = {key: list(values) for key, values in arguments(inputs).items()}
        args["Input Strides"] = list(args["Input Dims"])
        key = rng.choice(list(args))
        args[key][rng.randrange(len(inputs))] = rng.choice(odd)
        args[key] = rng.choice([args[key], args[key], args[key][1:], rng.choice(odd)])
        add_call(recording, operator, args, f"kernel_{number}")
    costs = [row[field] for row in report_of(recording)["calls"] for field in ("flops", "bytes")]
    assert len(costs) == 1200 and None in costs
    assert all(cost is None or 0 <= cost < 2**53 for cost in costs)
