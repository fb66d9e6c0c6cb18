"""Short names, and which kernels are collectives. The names have the shapes of real ones."""

import json
from pathlib import Path

import pytest
from kineto import Recording
from support import run

SHORT_NAMES = {
    # Mangled, also with types that demanglers reject.
    "_ZN5aiter18add_rmsnorm_kernelIDF16bDF16bLi256ELb0EEEvPT0_S4_d": "add_rmsnorm_kernel",
    "_ZN2ck6device12_GLOBAL__N_111kernel_convINS_8GridwiseILi2EEEEEvv": "kernel_conv",
    "_Z4fill6Params": "fill",
    "_ZN2nsL4fillEv": "fill",
    # Wrappers.
    "_ZN7ck_tile6kentryILi1ENS_12Rmsnorm2dFwdINS_8PipelineIDF16bEEEEEvDpT1_": "Rmsnorm2dFwd",
    "_ZN7cutlass13device_kernelINS_4gemm6kernel13GemmUniversalIiEEEEvNT_6ParamsE": "GemmUniversal",
    "void cutlass::device_kernel<cutlass::gemm::kernel::GemmUniversal<int> >(T1::Params)": (
        "GemmUniversal"
    ),
    "void cutlass::device_kernel<flash::enable_sm90_or_later<flash::FlashAttnFwdSm90<int>>>(P)": (
        "FlashAttnFwdSm90"
    ),
    "void rocprim::detail::trampoline_kernel<rocprim::config, rocprim::scan_impl<false>>(T)": (
        "scan_impl"
    ),
    "void at::native::reduce_kernel<512, 1, at::native::ReduceOp<at::native::MeanOps<int>>>(T3)": (
        "MeanOps"
    ),
    "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEEEEviT0_": "FillFunctor",
    "_ZN2at6native18elementwise_kernelILi128EZZNS0_11silu_kernelERNS_4IterEENKUlvE0_EEEviT1_": (
        "silu_kernel"
    ),
    # Generated names.
    "Cijk_Alik_Bljk_BBS_BH_Bias_UserArgs_MT256x32x64_MI16x16x1_SN_LDSB1_WG64_4_1": (
        "Cijk_Alik_Bljk_BBS_MT256x32x64"
    ),
    "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64_warpgroupsize1x1x1_cublas": (
        "sm90_xmma_gemm_tn_128x128x64"
    ),
    "void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_64x64_16x6_tn_align4>(Params)": (
        "cutlass_s1688gemm_64x64_16x6_tn"
    ),
    "triton_poi_fused__to_copy_add_addmm_cat_mean_mul_pow_rsqrt_view_9": (
        "triton_poi_fused__to_copy...rsqrt_view_9"
    ),
    "é" * 30: "é" * 18 + "...",
    "hcom_allReduce__586_0_1": "hcom_allReduce",
    "Memcpy HtoD (Pageable -> Device)": "Memcpy HtoD (Pageable -> Device)",
}


def report(names):
    recording = Recording()
    for name in names:
        recording.launch((name, 10))
    path = recording.write(Path("trace.json"))
    return json.loads(run("trace", "report", path, "--format=json").out)["traces"][0]


def test_short_names():
    assert {row["name"]: row["short_name"] for row in report(SHORT_NAMES)["kernels"]} == SHORT_NAMES


def test_names_that_are_cut_anywhere_still_get_a_short_one():
    names = {name[:end] for name in SHORT_NAMES for end in range(1, len(name))}
    rows = report(sorted(names))["kernels"]
    assert len(rows) == len(names)
    assert all(0 < len(row["short_name"].encode()) <= 40 for row in rows)


@pytest.mark.parametrize(
    "name, is_collective",
    [
        ("ncclDevKernel_Generic(ncclDevKernelArgsStorage<4096ul>)", True),
        ("_Z17rccl_main_kernel_P11ncclDevComm", True),
        ("hcom_allGather__12_0_1", True),
        ("void vllm::cross_device_reduce_1stage<__nv_bfloat16, 8>(vllm::RankData*)", True),
        ("_ZN12_GLOBAL__N_126multimem_all_reduce_kernelIfLi16EEEvPT_", True),
        ("void tensorrt_llm::kernels::oneShotAllReduceKernel<half, 8>(AllReduceParams)", True),
        ("void deep_ep::internode_ll::combine<false, 7168, 9>(void*, int*)", True),
        ("_ZN7deep_ep9intranode8dispatchILi8ELi768EEEvP4int4Pf", True),
        ("gloo:broadcast", True),
        ("void deep_ep::layout::get_dispatch_layout<256, 4, 8>(long const*, int*)", False),
        ("void flash::combine<128>(Params)", False),
        ("void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float>>(T3)", False),
        ("void splitKreduce_kernel<32>(AllReduceParams)", False),
        ("_moe_sum_reduce_kernel", False),
        ("small_gather_kernel", False),
        ("triton_poi_fused_add_all_reduce_mul_3", False),
    ],
)
def test_collectives(name, is_collective):
    assert report([name])["collective_ns"] == (10 if is_collective else 0)
