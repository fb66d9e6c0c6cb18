#!/bin/bash
#SBATCH --job-name=trtllm-profile --nodes=1 --ntasks-per-node=8 --gpus-per-node=8 --time=30
# A TensorRT-LLM server that can be traced at any time, under Pyxis, from an unchanged image.
# In a shared folder that holds the static patch-executor:
#   sbatch slurm.sbatch IMAGE COMMAND...
# Then on the login node, while the server has requests:
#   ./patch-executor capture --control job-JOB_ID/control --steps 5 --ranks all
# For TensorRT-LLM's own profiler, export PATCH_OPTIONS='--patch tensorrt_llm' first, and the
# variables that the job's log names.
set -euo pipefail
image=$1
shift
read -ra options <<<"${PATCH_OPTIONS:---patch live}"

# Jobs may run different images, so each has its own overrides.
job=$PWD/job-$SLURM_JOB_ID
mkdir -p "$job"

# A failed patch ends the job here, before the model is loaded. There may be several overrides,
# since `live` edits a file for each kind of process, so all that are printed are mounted.
overrides=$(srun --nodes=1 --ntasks=1 --container-image="$image" --container-mounts="$PWD:$PWD" \
    "$PWD/patch-executor" --package tensorrt_llm "${options[@]}" \
    --output "$job/overrides" --format mounts | paste -sd,)

export PATCH_EXECUTOR_CONTROL=$job/control
# Through bash, because the image sets LD_LIBRARY_PATH in its shell's start-up file.
# shellcheck disable=SC2016 # The container's shell expands it.
srun --mpi=pmix --container-image="$image" --container-mounts="$PWD:$PWD${overrides:+,$overrides}" \
    bash -c 'exec "$@"' bash "$@"
