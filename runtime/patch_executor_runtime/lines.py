"""For `capture --lines`: makes each line of the program a range in the trace, for one step."""

import os
import sys
from types import CodeType, FrameType
from typing import Any

from .annotations import Annotations
from .process import Reporter
from .ranges import trace_name
from .sources import Sources
from .tracing import Follower, is_programs_file, start_tracer

# A function with a line that runs more often is in a hot loop, and gets no more ranges.
MOST_RANGES_OF_A_LINE = 1000


class Line:
    def __init__(self, index: int, code: CodeType, number: int) -> None:
        self.code, self.number, self.runs = code, number, 0
        self.range_name = trace_name(f"line {index} {os.path.basename(code.co_filename)}:{number}")


class LineRanges:
    def __init__(self, reporter: Reporter) -> None:
        self.make_range = sys.modules["torch"]._C._profiler._RecordFunctionFast
        self.lines: dict[tuple[int, int], Line] = {}  # By the id of its code, and its number.
        self.open: list[tuple[int, CodeType, Any]] = []  # The frame's id, its code and its range.
        self.tracer = start_tracer(Follower(self.wants, self.on_line, self.on_leave), reporter)

    def wants(self, code: CodeType) -> bool:
        return is_programs_file(code.co_filename)

    def on_line(self, frame: FrameType, number: int) -> bool:
        self.on_leave(frame)
        code = frame.f_code
        key = id(code), number
        if key not in self.lines:
            self.lines[key] = Line(len(self.lines), code, number)
        line = self.lines[key]
        line.runs += 1
        if line.runs > MOST_RANGES_OF_A_LINE:
            # An outer call of the same function must still be heard when it leaves its line.
            return any(other is code for _, other, _ in self.open)
        self.open.append((id(frame), code, self.make_range(line.range_name)))
        self.open[-1][2].__enter__()
        return True

    def on_leave(self, frame: FrameType) -> None:
        if self.open and self.open[-1][0] == id(frame):
            self.open.pop()[2].__exit__(None, None, None)

    def close(self) -> None:
        self.tracer.stop()
        while self.open:
            self.open.pop()[2].__exit__(None, None, None)

    def annotations(self) -> Annotations:
        if self.tracer.has_failed:
            return {}
        sources = Sources()
        return {"lines": [sources.describe_line(it.code, it.number) for it in self.lines.values()]}
