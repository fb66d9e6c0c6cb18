"""The CPU quota and its throttling, on stand-in files."""

from pathlib import Path

import pytest
from patch_executor_runtime import procfs
from patch_executor_runtime.cgroup import tightest_quota
from patch_executor_runtime.usage import CoreWaits
from support import write


@pytest.fixture(autouse=True)
def close_files():
    yield
    procfs.close_files()


def mount(root, place, system):
    place = str(Path(place).absolute()).replace(" ", "\\040")
    return f"33 24 0:29 {root} {place} rw,nosuid shared:9 - {system}\n"


def stand_in(groups, *mounts):
    write("proc/cgroup", groups)
    write("proc/mountinfo", "".join(mounts))
    return tightest_quota(Path("proc"))


def version_2(group="/pod/server", root="/"):
    return stand_in(f"0::{group}\n", mount(root, "the groups", "cgroup2 cgroup2 rw"))


def test_version_2_takes_the_tightest_quota_of_the_groups_above():
    write("the groups/pod/server/cpu.max", "400000 100000\n")
    write("the groups/pod/cpu.max", "75000 50000\n")
    write("the groups/pod/cpu.stat", "usage_usec 9\nnr_throttled 3\nthrottled_usec 1200\n")
    write("the groups/cpu.max", "max 100000\n")
    assert version_2().cores == 1.5 and version_2().throttled_ns() == 1_200_000


def test_version_1_takes_the_hierarchy_with_the_cpu_controller():
    for hierarchy, quota in ("cpuset", 1000), ("cpu", 50000):
        write(f"{hierarchy}/cpu.cfs_quota_us", f"{quota}\n")
        write(f"{hierarchy}/cpu.cfs_period_us", "100000\n")
    write("cpu/cpu.stat", "nr_periods 7\nnr_throttled 3\nthrottled_time 1200\n")
    quota = stand_in(
        "4:cpu,cpuacct:/docker/a\n3:cpuset:/docker/a\n0::/\n",
        mount("/docker/a", "cpuset", "cgroup cgroup rw,cpuset"),
        mount("/docker/a", "cpu", "cgroup cgroup rw,cpu,cpuacct"),
        mount("/", "unified", "cgroup2 cgroup2 rw"),
    )
    assert (quota.cores, quota.throttled_ns()) == (0.5, 1200)


@pytest.mark.parametrize("limit", ["max 100000", "-1 100000", "", "1 0", "1 2 3"])
def test_no_limit_or_a_damaged_one_is_no_quota(limit):
    write("the groups/pod/server/cpu.max", limit)
    assert version_2() is None


def test_a_group_outside_what_is_mounted_has_no_known_quota():
    write("the groups/cpu.max", "100000 100000\n")
    assert version_2("/").cores == 1 and version_2("/").throttled_ns() is None
    assert version_2("/../other") is None and version_2("/other", root="/pod") is None
    assert tightest_quota(Path("absent")) is None and stand_in("damaged\n") is None


def test_throttling_counts_from_the_start_and_its_ranges_never_overlap():
    def throttled(milliseconds):
        write("the groups/cpu.stat", f"throttled_usec {milliseconds * 1000}\n")

    write("the groups/cpu.max", "100000 100000\n")
    throttled(9000)
    waits = CoreWaits(version_2("/"), now=0)
    # The figure is a sum over the cores, so it can grow faster than time passes.
    for now, milliseconds, ends_slice in (1, 9250, True), (2, 9250, False), (3, 13250, False):
        throttled(milliseconds)
        waits.read(0, now, ends_slice)
    assert waits.throttled.take() == [(0.75, 1), (1, 3)]
    assert waits.throttled_ns() == 4_250_000_000
