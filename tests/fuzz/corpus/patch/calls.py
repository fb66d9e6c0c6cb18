import torch as t, a
from torch.profiler import *
try: from torch_npu.profiler import profile as p
except ImportError: p = None
def g(f=lambda p: p()):
    global t
    with t.profiler.profile(**a or b) as x, p(with_stack=(c  # d
    )): return *[f(1)] * 2, f"{f():>{w}}", a.b(y for y in z)
match profile(**{'with_stack': 0}):
    case [p, *f] if self.f(k=1): del p
