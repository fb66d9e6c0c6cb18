"""A quick slice of tests/tools/guardcheck.py, and checks that it can fail."""

import dataclasses

import pytest
from guardcheck import PATCHED_SHARE, Tally, describe, judge
from ranks import world
from ranks.executor import generate
from support import PROGRAM


def test_generated_executors_run_right_and_safe_ones_are_patched():
    tally = Tally([judge(PROGRAM, seed) for seed in range(400)])
    assert not tally.faults, describe(tally.faults[0])
    assert tally.patched_share >= PATCHED_SHARE, describe(tally.timid[0])
    # A hazard does no harm where no setting reaches it, but most must be real.
    assert len(tally.harmed) > 0.6 * len(tally.hazardous)


def test_a_seed_always_gives_the_same_program():
    assert [generate(seed) for seed in range(20)] == [generate(seed) for seed in range(20)]


@pytest.mark.parametrize(
    "rank, change, words",
    [
        (1, {"collectives": [("barrier", 7)]}, "other collective calls"),
        (1, {"raised": "KeyError"}, "raises KeyError"),
        (2, {"profiling": ["start"]}, "still profiles"),
        (2, {"written": ["t.json"]}, "still profiles"),
        (0, {"written": []}, "does not profile as it did"),
    ],
)
def test_the_oracle_sees_each_kind_of_harm(rank, change, words):
    executor = next(one for one in map(generate, range(20)) if not one.hazard and one.ranks == (0,))
    before = world.run_everywhere(executor.source)
    after = world.run_everywhere(executor.naively_guarded)
    assert world.fault(before, after, (0,)) is None
    records = after[world.SETTINGS[0]]
    records[rank] = dataclasses.replace(records[rank], **change)
    assert words in world.fault(before, after, (0,))
