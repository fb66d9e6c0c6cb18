"""Where steps begin and end, and which work is theirs."""

from pathlib import Path

from nsight import Export
from support import report, run

EXECUTOR = "[Executor] _forward_step {}: 0 ctx reqs, 4 gen reqs"


def test_each_process_of_an_export_that_has_steps_gets_a_report():
    export = Export(Path("rank0.sqlite"), string_ids=True)
    for pid in [701, 700]:
        export.process(pid)
        for number in range(8):
            export.iteration(EXECUTOR.format(number), [(None, ["k"])], pid)
    export.process(9)
    export.iteration("no label", [(None, ["k"])], 5)
    export.close()
    traces = report("trace", "report", "rank0.sqlite")["traces"]
    assert [(each["rank"], len(each["steps"]), each["device_ns"]) for each in traces] == [
        (None, 8, 8 * 700),
        (None, 8, 8 * 701),
    ]
    assert sum("in no report: pid 9" in text for each in traces for text in each["warnings"]) == 1
    assert "pid 701;k 5608" in run("trace", "report", "rank0.sqlite", "--format=folded").out
