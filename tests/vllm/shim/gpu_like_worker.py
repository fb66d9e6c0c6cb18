"""A CPU worker that steps through the same function as a GPU's worker does."""

from vllm.v1.worker.cpu_worker import CPUWorker
from vllm.v1.worker.gpu_worker import Worker


class GpuLikeWorker(CPUWorker):
    execute_model = Worker.execute_model
