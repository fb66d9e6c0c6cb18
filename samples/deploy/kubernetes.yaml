# A TensorRT-LLM server that can be traced at any time. While it has requests:
#   kubectl exec trtllm-profile -- patch-executor capture --steps 5 --output /traces
#   kubectl cp trtllm-profile:/traces traces
apiVersion: v1
kind: Pod
metadata:
  name: trtllm-profile
spec:
  restartPolicy: Never
  volumes:
    - {name: traces, emptyDir: {}}
  containers:
    - name: server
      # The Dockerfile's `unpatched` stage. Where the container may not write to its own files,
      # use the `live` stage: the patch below then finds nothing left to do.
      image: trtllm-with-patch-executor
      # Through bash, because the image sets LD_LIBRARY_PATH in its shell's start-up file.
      command: [bash, -ec]
      # No file is named, so this fits wherever a release keeps its code. If the patch fails, so
      # does the pod. Without --host, the server would listen on localhost alone.
      args:
        - |
          patch-executor --package tensorrt_llm --in-place $PATCH_OPTIONS
          exec trtllm-serve MODEL --backend pytorch --host 0.0.0.0 --port 8000
      env:
        # For TensorRT-LLM's own profiler, make this `--patch tensorrt_llm`, and set the variables
        # that the pod's log then names.
        - {name: PATCH_OPTIONS, value: --patch live}
      ports:
        - containerPort: 8000
      resources:
        limits: {nvidia.com/gpu: 1}
      volumeMounts:
        - {name: traces, mountPath: /traces}
