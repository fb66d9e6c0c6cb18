"""Compiles as on a GPU, with vLLM's own backend and cache, and not with plain Inductor."""

from vllm.platforms.cpu import CpuPlatform


class PiecewisePlatform(CpuPlatform):
    @classmethod
    def check_and_update_config(cls, vllm_config):
        config = vllm_config.compilation_config
        level, backend = config.level, config.backend
        super().check_and_update_config(vllm_config)
        config.level, config.backend = level, backend
        config.compile_sizes = []
