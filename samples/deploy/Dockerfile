# Build from the top of this repository:
#   docker build -f samples/deploy/Dockerfile --build-arg BASE=YOUR_TENSORRT_LLM_IMAGE .
ARG BASE

FROM debian:12-slim AS build
COPY . /src
RUN /src/dev static

# With --target tool: the program alone, for COPY --from in other builds.
FROM scratch AS tool
COPY --from=build /src/build-static/patch-executor /usr/local/bin/patch-executor

# With --target unpatched: the serving image and the program, as kubernetes.yaml wants it.
FROM ${BASE} AS unpatched
COPY --from=tool /usr/local/bin/patch-executor /usr/local/bin/patch-executor

FROM unpatched
RUN patch-executor --package tensorrt_llm --in-place
