"""A quick slice of tests/guard/tools/guardcheck.py, and checks that it can fail."""

import dataclasses

import pytest
from guardcheck import PATCHED_SHARE, Tally, describe, judge
from ranks import conditions, world
from ranks.draft import Condition, Draft, suite
from ranks.executor import CLEARINGS, generate
from support import OPTIMISED, PROGRAM, check_failure


def test_generated_executors_run_right():
    tally = Tally([judge(PROGRAM, seed) for seed in range(400)])
    assert not tally.faults, describe(tally.faults[0])
    # A hazard does no harm where no setting reaches it, but most must be real.
    assert len(tally.harmed) > 0.6 * len(tally.hazardous)


def test_safe_executors_are_patched():
    # The even seeds are the safe ones. With fewer, chance moves the share by over a point.
    tally = Tally([judge(OPTIMISED, seed) for seed in range(0, 2000, 2)])
    assert tally.patched_share >= PATCHED_SHARE, describe(tally.timid[0])


@pytest.mark.parametrize("clearing", CLEARINGS, ids=lambda clearing: clearing.code)
@pytest.mark.parametrize("kept, test", [(1, "!= 0"), (0, "== 0"), (2, "> 1")])
def test_an_input_that_is_cleared_on_the_kept_rank(clearing, kept, test):
    draft = Draft(0)
    code, result = conditions.carry(draft, Condition(f"(self.dist.rank {test})"), (clearing,))
    source = "import torch\n" + suite(
        "class PyExecutor",
        suite("def __init__(self, group)", "self.dist = group", *draft.attributes),
        suite(
            "def run(self, path, *_)",
            code,
            f"enable_torch_trace = bool({result.text})",
            "if enable_torch_trace: torch.profiler.profile().start()",
        ),
        "def shutdown(self, *_): pass",
        *draft.methods,
    )
    records = world.run_everywhere(source)[world.SETTINGS[0]]
    assert any(record.profiling for record in records) and not records[kept].profiling
    check_failure(source, "refused", "uses the rank", "--patch=rank-guard", f"--ranks={kept}")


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
