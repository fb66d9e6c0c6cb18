builtin_files = files(
  'lmdeploy.yaml',
  'rank-guard.yaml',
  'sglang.yaml',
  'tensorrt_llm.yaml',
  'vllm.yaml',
  'vllm_ascend.yaml',
  'with-stack.yaml',
)
