"""What the trace commands say of traces that do not belong together, or end too early."""

from pathlib import Path

import pytest
from kineto import Recording
from support import report, run

MS = 10**6


def trace(path, rank=0, later_ms=0, pid=251, stages=("decode",) * 3, cut_short=False):
    """Steps of 10 ms, whose calls take 1 ms, and launch 0.1 ms of work."""
    recording = Recording(rank=rank)
    recording.now += later_ms * MS
    for number, stage in enumerate(stages):
        start = recording.now
        with recording.range(f"step {number} {stage}"):
            recording.launch(("gemm", MS // 10))
            recording.now = start + MS - recording.tick()
        recording.now = start + 10 * MS
    if cut_short:
        with recording.frames("<patch-executor>(9): stop"), recording.range("last step cut short"):
            pass
    recording.events = [e.replace('"pid": 251', f'"pid": {pid}') for e in recording.events]
    Path(path).parent.mkdir(exist_ok=True)
    return recording.write(Path(path))


def test_a_step_that_was_cut_short_is_in_no_mean():
    trace("cut.json", cut_short=True)
    (found,) = report("trace", "report", "cut.json")["traces"]
    (stage,) = found["stages"]
    assert (stage["steps"], stage["wall_ns"], stage["device_ns"]) == (2, 20 * MS, MS // 5)
    assert found["device_ns"] == 3 * MS // 10
    (warning,) = found.pop("warnings")
    assert "'step 2 decode' was cut short" in warning and "left out" in warning
    assert "cut short" not in str(found)

    trace("longer.json", stages=["decode"] * 9, cut_short=True)
    result = report("trace", "diff", "cut.json", "longer.json")
    (stage,) = result["stages"]
    assert stage["wall"] == {"before_ns": 10 * MS, "after_ns": 10 * MS, "percent": 0}
    assert stage["device"]["percent"] == 0
    assert ["was cut short" in warning for warning in result["warnings"]] == [True, True]


@pytest.mark.parametrize("stages", [["decode"], ["prefill", "decode"]])
def test_the_only_step_of_a_stage_stays(stages):
    trace("cut.json", stages=stages, cut_short=True)
    (found,) = report("trace", "report", "cut.json", "--stage=decode")["traces"]
    assert [step["wall_ns"] for step in found["steps"]] == [MS]
    assert "lacks what happens between calls" in found["warnings"][0]


@pytest.mark.parametrize(
    "starts, pair",
    [((0, 5, 10), None), ((0, 100, 100), "0 and 1"), ((15, 0, 30), "1 and 2")],
)
def test_ranks_that_share_no_moment(starts, pair):
    for rank, start in enumerate(starts):
        trace(f"all/{rank}.json", rank, start)
    said = run("trace", "report", "all").err
    assert said.count("warning") == said.count(f"ranks {pair} do not overlap") == bool(pair)


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("newest_ranks", [(0, 1), (1,)])
def test_a_folder_of_several_captures_gives_the_newest(restarted, newest_ranks):
    # Neither the names nor the files' times are in the order of the captures.
    newest = [str(trace(f"all/b{r}.json", r, 900, pid=300 + r + restarted)) for r in newest_ranks]
    earlier = [
        str(trace(f"all/{name}{rank}.json", rank, start, pid=300 + rank))
        for name, start in [("a", 500), ("c", 0)]
        for rank in (0, 1)
    ]
    assert [found["path"] for found in report("trace", "report", "all")["traces"]] == newest
    (stage,) = report("trace", "diff", "all", newest[0])["stages"]
    assert stage["before_steps"] == 3 * len(newest)
    for command in (["report", "all"], ["diff", "all", newest[0]]):
        said = run("trace", *command).err
        assert said.count("only the newest is used; left out: " + ", ".join(earlier)) == 1
        assert "is an input" in run("trace", *command, "-o", earlier[0], code=1).err
    assert len(report("trace", "report", *earlier)["traces"]) == 4


def test_a_front_end_goes_with_its_capture():
    for name, start in [("old", 0), ("new", 500)]:
        trace(f"all/{name}.json", later_ms=start)
        front_end = Recording()
        front_end.now += start * MS
        with front_end.frames("api.py(3): serve"):
            front_end.now += 40 * MS
        front_end.write(Path(f"all/{name}.async_llm.json"))
    paths = [found["path"] for found in report("trace", "report", "all")["traces"]]
    assert paths == ["all/new.json", "all/new.async_llm.json"]


@pytest.mark.parametrize("second", [{"pid": 252}, {"later_ms": 1}])
def test_replicas_are_not_mixed_in_silence(second):
    trace("all/a.json"), trace("all/b.json", **second)
    for command in (["report", "all"], ["diff", "all", "all/a.json"]):
        said = run("trace", *command).err
        assert said.count("several processes of rank 0 are mixed") == 1 and "--pid" in said
    assert run("trace", "report", "all/b.json").err == ""
