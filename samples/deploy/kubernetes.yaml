# The init container runs the same image as the server, so the override always fits it.
apiVersion: v1
kind: Pod
metadata:
  name: trtllm-profile
spec:
  restartPolicy: Never
  volumes:
    - {name: overrides, emptyDir: {}}
    - {name: traces, emptyDir: {}}
  initContainers:
    - name: patch
      image: trtllm-with-patch-executor # The Dockerfile's `unpatched` stage.
      # --file names the file that is mounted below. If a release moves its profiler, the pod
      # fails here, and does not serve unpatched.
      command: [patch-executor, --package, tensorrt_llm, --file, _torch/pyexecutor/py_executor.py,
                --output, /overrides, --format, mounts]
      volumeMounts:
        - {name: overrides, mountPath: /overrides}
  containers:
    - name: server
      image: trtllm-with-patch-executor
      command: [trtllm-serve, MODEL, --backend, pytorch]
      env:
        - {name: TLLM_TORCH_PROFILE_TRACE, value: /traces/trace.json}
        - {name: TLLM_PROFILE_START_STOP, value: 10-20}
      resources:
        limits: {nvidia.com/gpu: 1}
      volumeMounts:
        - {name: traces, mountPath: /traces}
        # The init container's log shows this path for your image.
        - name: overrides
          subPath: tensorrt_llm/_torch/pyexecutor/py_executor.py
          mountPath: /usr/local/lib/python3.12/dist-packages/tensorrt_llm/_torch/pyexecutor/py_executor.py
          readOnly: true
