"""Executors of any size."""

PROFILER = """\
import os

import torch


class PyExecutor:
    def _profiler(self):
        logger.info(f"{self.dist.world_size} ranks")
        torch_trace_path = os.environ.get("TRACE")
        profile_start_stop = os.environ.get("SPAN")
        enable_torch_trace = bool(torch_trace_path and profile_start_stop)
        if enable_torch_trace:
            torch_profiler = torch.profiler.profile(record_shapes=True,
                                                    with_modules=True)
            torch_profiler.export_chrome_trace(torch_trace_path)
"""
METHOD = '''
    def _schedule_N(self, requests: list[int], budget: int = 0) -> dict[str, int]:
        """Choose the requests for one step.

        Those that do not fit (see `budget`) wait for the next one.
        """
        chosen, waiting = [], {}
        for request in sorted(requests, key=lambda item: item.arrival_time):
            # A paused request keeps its blocks, so it isn't counted again.
            if request.state == RequestState.PAUSED and not self.enable_overlap:
                waiting[request.request_id] = torch.zeros(request.length,
                                                          dtype=torch.int32)
            elif len(chosen) < self.max_batch_size:
                chosen.append(self.resource_manager.prepare(request, budget))
        logger.debug(f"step {self.counter}: {len(chosen)} chosen on rank {self.dist.rank}")
        return {"chosen": len(chosen), "waiting": len(waiting)}
'''


def repeat(head: str, unit: str, size: int) -> str:
    count = max(0, round((size - len(head)) / len(unit)))
    return head + "".join(unit.replace("_N", f"_{number}") for number in range(count))


def ordinary(size: int, real: str = "") -> str:
    """Generated methods; or a real executor, then copies of it that have nothing to patch."""
    if not real:
        return repeat(PROFILER, METHOD, size)
    inert = real.replace("enable_torch_trace", "tracing").replace(".profile(", ".schedule(")
    inert = inert.replace("export_chrome_trace", "export_schedule")
    return real + inert * (round(size / len(real)) - 1)


def many_matches(size: int) -> str:
    """The hard kind: the rank and the trace's path are elsewhere in the class."""
    head = PROFILER.replace("self.dist.world_size", "self.global_rank")
    start = PROFILER.index("        torch_trace_path")
    end = PROFILER.index("            torch_profiler.export")
    unit = "    def _profiler(self):\n" + PROFILER[start:end]
    return repeat(head, unit.replace("_profiler(", "_profiler_N("), size)


def one_function(size: int) -> str:
    body = METHOD[METHOD.index("        chosen, waiting") : METHOD.index("        return")]
    return repeat(PROFILER, body + "        self.dist.barrier()\n", size)


def assignment_chain(size: int) -> str:
    """Each link reads the next one's name, so a pass from the top learns of just one more."""
    links = size // len("        a10000 = a10001\n")
    chain = "".join(f"        a{number} = a{number + 1}\n" for number in range(links))
    return f"{PROFILER}{chain}        a{links} = enable_torch_trace\n        self.dist.barrier()\n"


def guarded_ifs(size: int) -> str:
    """The lazy manager's `if`, thousands of times in one function. Each gets a guard."""
    head = """\
import torch


class PyExecutor:
    def _profiler(self, active_enable_torch_trace):
        self.dist.barrier()
"""
    unit = """\
        profiler_N = None
        if active_enable_torch_trace:
            profiler_N = torch.profiler.profile(record_shapes=True)
        if profiler_N is not None:
            profiler_N.start()
"""
    return repeat(head, unit, size)
