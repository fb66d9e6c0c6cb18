# The context is a folder that holds the static patch-executor, so nothing is compiled or fetched:
#   ./dev static
#   docker build -f samples/deploy/Dockerfile --build-arg BASE=YOUR_SERVING_IMAGE build-static
# BuildKit rejects an empty BASE even in a stage that it does not build, hence the default.
ARG BASE=scratch

# With --target tool: the program alone, for COPY --from in other builds.
FROM scratch AS tool
COPY patch-executor /usr/local/bin/patch-executor

# With --target unpatched: the serving image and the program, as kubernetes.yaml wants it.
FROM ${BASE} AS unpatched
COPY --from=tool /usr/local/bin/patch-executor /usr/local/bin/patch-executor

# With --target live: ready for `patch-executor capture`. For another framework, add
# --build-arg PACKAGE=vllm or the like.
FROM unpatched AS live
ARG PACKAGE=tensorrt_llm
RUN patch-executor --package "$PACKAGE" --in-place --patch live

# By default: TensorRT-LLM's own profiler, with stacks and on rank 0 alone.
FROM unpatched
RUN patch-executor --package tensorrt_llm --in-place
