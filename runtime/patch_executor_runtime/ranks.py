"""Which rank this process is."""

import functools
import os
import sys
from typing import Iterator, Optional

# Where two launchers set theirs at the same distance, the earlier wins. MPI comes before RANK,
# which is often left over in a shell, and Slurm last, since it starts the others.
RANK_VARIABLES = {  # Each with the variable that has the world's size.
    "OMPI_COMM_WORLD_RANK": "OMPI_COMM_WORLD_SIZE",
    "PMIX_RANK": "",
    "PMI_RANK": "PMI_SIZE",
    "RANK": "WORLD_SIZE",
    "SLURM_PROCID": "SLURM_STEP_NUM_TASKS",
}
MOST_ANCESTORS = 32


def parse_ranks(text: str) -> Optional[set[int]]:
    """Such as "0,2-4". None stands for "all"."""
    if text == "all":
        return None
    spans = [[int(end) for end in part.split("-")] for part in text.split(",")]
    if any(len(span) > 2 or span[0] > span[-1] for span in spans):
        raise ValueError(text)
    return {rank for span in spans for rank in range(span[0], span[-1] + 1)}


def first_environments(pid: int) -> Iterator[set[bytes]]:
    """What this process, its parent and so on were started with, as far as that can be read."""
    for _ in range(MOST_ANCESTORS):
        try:
            with open(f"/proc/{pid}/environ", "rb") as environment:
                yield set(environment.read().split(b"\0"))
            with open(f"/proc/{pid}/stat", "rb") as stat:
                pid = int(stat.read().rpartition(b")")[2].split()[1])
        except OSError:
            return


@functools.cache
def nearest_launchers(pid: int, settings: tuple[tuple[str, str], ...]) -> tuple[str, str]:
    """The setting that the fewest ancestors have, which was made last on the way here."""
    environments = list(first_environments(pid))

    def distance(setting: tuple[str, str]) -> int:
        entry = "=".join(setting).encode()
        lacking = (depth for depth, found in enumerate(environments) if entry not in found)
        return next(lacking, len(environments))

    return min(settings, key=distance)


def rank_and_world() -> tuple[int, Optional[int]]:
    """The second is how many ranks there are, if that is known."""
    distributed = sys.modules.get("torch.distributed")
    try:
        if distributed and distributed.is_available() and distributed.is_initialized():
            return int(distributed.get_rank()), int(distributed.get_world_size())
    except (AttributeError, RuntimeError, ValueError):
        pass  # Another thread is importing it, or taking the group down.
    settings = tuple(
        (name, value) for name in RANK_VARIABLES if (value := os.environ.get(name, "")).isdecimal()
    )
    if not settings:
        return 0, None
    disagree = len({value for _, value in settings}) > 1
    name, rank = nearest_launchers(os.getpid(), settings) if disagree else settings[0]
    world = os.environ.get(RANK_VARIABLES[name], "")
    return int(rank), int(world) if world.isdecimal() else None


def current_rank() -> int:
    return rank_and_world()[0]
