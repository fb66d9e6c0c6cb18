class PyExecutor:
 def f(self):
  enable_torch_trace = a and not self.dist.rank
 def g(self):
  enable_torch_trace = (b)
