"""The CPU quota of this process's control group, in version 1 or 2, and what it has cost."""

import contextlib
import os
import re
from pathlib import Path
from typing import Iterator, NamedTuple, Optional

from .procfs import read_small_file

THROTTLED = re.compile(rb"^throttled_(time|usec) (\d+)$", re.MULTILINE)


class Quota(NamedTuple):
    cores: float
    folder: Path

    def throttled_ns(self) -> Optional[int]:
        found = THROTTLED.search(read_small_file(f"{self.folder}/cpu.stat"))
        return int(found[2]) * (1000 if found[1] == b"usec" else 1) if found else None


def own_folders(proc: Path) -> Iterator[Path]:
    """The folders of this process's group and its ancestors, as far as they are mounted."""
    groups = {}  # By the type of their file system.
    for line in os.fsdecode((proc / "cgroup").read_bytes()).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = Path(group)
    for line in os.fsdecode((proc / "mountinfo").read_bytes()).splitlines():
        mount, _, system = line.partition(" - ")
        kind, *_, options = system.split(" ")
        if kind not in groups or (kind == "cgroup" and "cpu" not in options.split(",")):
            continue
        root, place = map(unescape, mount.split(" ")[3:5])
        if groups[kind].is_relative_to(root) and ".." not in groups[kind].parts:
            inside = groups[kind].relative_to(root)
            yield from (place / each for each in (inside, *inside.parents))


def unescape(path: str) -> Path:
    return Path(re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), path))


def quota_in(folder: Path) -> Optional[Quota]:
    for names in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
        with contextlib.suppress(OSError, ValueError):  # Version 2 has "max" for no limit.
            time, period = (int(it) for name in names for it in (folder / name).read_text().split())
            if time > 0 and period > 0:
                return Quota(time / period, folder)
    return None


def tightest_quota(proc: Path = Path("/proc/self")) -> Optional[Quota]:
    try:
        quotas = [quota for quota in map(quota_in, own_folders(proc)) if quota]
        return min(quotas, default=None)
    except (OSError, ValueError):
        return None
