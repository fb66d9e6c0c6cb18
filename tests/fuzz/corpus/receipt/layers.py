class PyExecutor:
 def g(self):
  enable_torch_trace = (a or b) and self.dist.rank == 0
f(k='xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx')
torch.profiler.profile(j=1)
# patch-executor receipt 1: `patch-executor revert` undoes these edits
# original sha256 d50e55bf58fa59582fba7d5251d7215bf2d93642b93f957239b4db23bf7913c4
# added the last newline
# recipe rank-guard --force ranks="0"
#   step rank-guard
#     3:24 "" -> "("
#     3:31 "" -> ") and self.dist.rank == 0"
# recipe-file mine --force
#   step a
#     4:5 "y" -> 103 bytes, sha256 ed830400074f1dad
# recipe keyword --force call="torch.profiler.profile,torch_npu.profiler.profile,tensorplay.profiler.profile" name="j" value="1"
#   step keyword
#     5:24 "" -> "j=1"
