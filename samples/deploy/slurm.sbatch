#!/bin/bash
#SBATCH --job-name=trtllm-profile --nodes=1 --ntasks-per-node=8 --gpus-per-node=8 --time=30
# Under Pyxis: sbatch slurm.sbatch IMAGE COMMAND..., in a shared folder that holds the static
# patch-executor.
set -euo pipefail
image=$1
shift

# A failed patch ends the job here, before any GPU time is spent.
overrides=$(srun --ntasks=1 --container-image="$image" --container-mounts="$PWD:$PWD" \
    "$PWD/patch-executor" --package tensorrt_llm --output "$PWD/overrides" --format mounts |
    paste -sd,)

export TLLM_TORCH_PROFILE_TRACE=$PWD/trace.json TLLM_PROFILE_START_STOP=10-20
srun --mpi=pmix --container-image="$image" --container-mounts="$PWD:$PWD,$overrides" "$@"
