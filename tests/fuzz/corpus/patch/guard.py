class PyExecutor:
    def __init__(self):
        enable_torch_trace: bool = bool(a or b)
        self.dist = self.global_rank
    def g(self, executor):
        path = f"{self.rank}"
        while x:
            if active_enable_torch_trace and 0 == executor.dist.rank:
                p = torch.profiler.profile()
                continue
        if p: p.export_chrome_trace(path)
        self.dist.barrier()
