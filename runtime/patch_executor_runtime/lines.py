"""For `capture --lines`: makes each line of the program a range in the trace, for one step."""

import bisect
import collections
import contextvars
import mmap
import os
import re
import sys
from types import CodeType, FrameType
from typing import Any, Optional

from .annotations import Annotations
from .compiled import FX_FILES, CompiledCall, Origin, compiled_call, is_rewritten
from .levels import FrameLine, Level, LevelTable
from .process import Reporter
from .ranges import trace_name
from .sources import describe_position
from .tracing import Follower, frames_under_way, is_programs_file, start_tracer

# A function with a line that runs more often is in a hot loop, and gets no more ranges.
MOST_RANGES_OF_A_LINE = 1000
# Only the step's own task, and the tasks that it starts, see the value that the step sets.
FOLLOWED_STEP: "contextvars.ContextVar[object]" = contextvars.ContextVar("followed step")
# An operator, the range of a line, or a call of the device's runtime, as the profiler writes it.
HOST_EVENT = re.compile(
    rb'"cat": ?"(?:cpu_op|cuda_runtime|cuda_driver)",\s*"name": ?"(?:line (\d+) )?[^\n]*?",\s*'
    rb'"pid": ?\d+,\s*"tid": ?(-?\d+),\s*"ts": ?([\d.]+),\s*"dur": ?([\d.]+)'
)


def lines_with_work(trace_path: str) -> set[int]:
    """The indexes of the lines in whose ranges an operator ran or the device was called.

    The server is paused meanwhile, so the trace is searched; parsing it would take far longer.
    """
    ranges, work = [], collections.defaultdict(list)
    with open(trace_path, "rb") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            events = HOST_EVENT.findall(text)
    for index, thread, start, duration in events:
        if index:
            ranges.append((int(index), thread, float(start), float(start) + float(duration)))
        else:
            work[thread].append(float(start))
    for starts in work.values():
        starts.sort()
    return {
        index
        for index, thread, start, end in ranges
        if bisect.bisect(work[thread], start) < bisect.bisect(work[thread], end)
    }


class Line:
    def __init__(
        self, index: int, code: CodeType, number: int, call: Optional[CompiledCall]
    ) -> None:
        self.code, self.number, self.call, self.runs = code, number, call, 0
        self.range_name = trace_name(f"line {index} {os.path.basename(code.co_filename)}:{number}")

    def is_cpp(self, levels: LevelTable) -> bool:
        """Inductor's C++ kernels are work, though they are no operators."""
        return bool(self.call and levels.origins.of(self.call, self.number).kernel)

    def describe(self, levels: LevelTable) -> Optional[dict[str, Any]]:
        if not self.call:
            return levels.sources.describe_line(self.code, self.number)
        if levels.origins.of(self.call, self.number) == Origin():
            return None
        level = levels.index_of(Level(None, FrameLine(self.code, self.number, True, self.call)))
        return {**describe_position(self.code, self.number), "source": None, "level": level}


class LineRanges:
    """Records lines as ranges. Create it in the step's thread and task, just before the step."""

    def __init__(self, reporter: Reporter) -> None:
        self.make_range = sys.modules["torch"]._C._profiler._RecordFunctionFast
        # The key is the code object's id, the line's number, and for generated code the call.
        self.lines: dict[tuple[int, int, Optional[CompiledCall]], Line] = {}
        self.calls: dict[int, CompiledCall] = {}  # The latest call of each code object, by id.
        self.distinct_calls: dict[Any, CompiledCall] = {}
        self.open: list[tuple[int, CodeType, Any]] = []  # The frame's id, its code and its range.
        self.callers = {(id(frame), id(frame.f_code)) for frame in frames_under_way()}
        self.step = object()
        FOLLOWED_STEP.set(self.step)
        self.tracer = start_tracer(Follower(self.wants, self.on_line, self.on_leave), reporter)

    def wants(self, code: CodeType) -> bool:
        is_programs = is_programs_file(code.co_filename) and not is_rewritten(code)
        return is_programs or code.co_filename.startswith(FX_FILES)

    def on_line(self, frame: FrameType, number: int) -> bool:
        self.on_leave(frame)
        code = frame.f_code
        if FOLLOWED_STEP.get(None) is not self.step or (id(frame), id(code)) in self.callers:
            return True
        if call := compiled_call(frame, number):
            self.calls[id(code)] = self.distinct_calls.setdefault(call.key(), call)
        key = id(code), number, self.calls.get(id(code))
        if key not in self.lines:
            self.lines[key] = Line(len(self.lines), code, number, key[2])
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
        levels = LevelTable()
        # Describing the lines fills `levels.rows`, so "lines" must come first.
        return {"lines": lambda path: self.describe_lines(path, levels), "line_levels": levels.rows}

    def describe_lines(self, trace_path: str, levels: LevelTable) -> list[Optional[dict[str, Any]]]:
        """A trace gets shared, so it holds no more of the program's source than a report shows."""
        with_work = lines_with_work(trace_path)
        return [
            line.describe(levels) if index in with_work or line.is_cpp(levels) else None
            for index, line in enumerate(self.lines.values())
        ]
