"""The text of a line of running code, whose file may have been replaced since it was loaded."""

import dis
import functools
import os
import re
import sys
import tokenize
import warnings
from types import CodeType, ModuleType
from typing import Any, Iterator, NamedTuple, Optional

from .tracing import is_programs_file

LONGEST_SOURCE = 200
COMPILED_AS = "<source check>"
TRACEBACK_ENTRY = re.compile(r'File "(.+)", line (\d+), in (.+)(?:\n    (.*))?')


class RecordedLine(NamedTuple):
    """An entry of a stack that a compiler recorded."""

    file: str
    function: str
    first_line: int  # Of the function.
    last_line: int
    line: int
    source: str


class SourceFile(NamedTuple):
    lines: list[str]
    codes: list[CodeType]


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def lines_naming(code: CodeType, names: set[str]) -> set[int]:
    """The lines at which the code uses a global or an attribute of one of these names."""
    lines, line, starts = set(), 0, dict(dis.findlinestarts(code))
    for instruction in dis.get_instructions(code):
        line = starts.get(instruction.offset) or line
        if instruction.opcode in dis.hasname and instruction.argval in names:
            lines.add(line)
    return lines


def compile_quietly(text: str) -> CodeType:
    """`catch_warnings` would make the program repeat each warning that it gives only once."""
    filters: Any = warnings.filters
    ignoring = "ignore", None, Warning, re.compile(COMPILED_AS), 0
    filters.insert(0, ignoring)
    try:
        code: CodeType = compile(text, COMPILED_AS, "exec", dont_inherit=True)
        return code
    finally:
        filters.remove(ignoring)


def read_source_file(path: str) -> Optional[SourceFile]:
    if not os.path.isfile(path):
        return None
    try:
        with tokenize.open(path) as file:
            text = file.read()
        return SourceFile(text.split("\n"), list(codes_in(compile_quietly(text))))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return None


def is_same_code(running: CodeType, compiled: CodeType) -> bool:
    """Before Python 3.11, equal codes may have their instructions on different lines."""
    return running == compiled and [*dis.findlinestarts(running)] == [*dis.findlinestarts(compiled)]


class Sources:
    """Gives a line's text only if its file still compiles to the code that is running."""

    def __init__(self) -> None:
        self.file_at = functools.cache(read_source_file)
        self.loaded_files = functools.cache(loaded_files_by_name)
        self.entries: dict[tuple[str, ...], Optional[RecordedLine]] = {}

    def text_of(self, code: CodeType, line: int) -> Optional[str]:
        file = self.file_at(code.co_filename)
        if not (file and line and any(is_same_code(code, each) for each in file.codes)):
            return None
        return file.lines[line - 1].strip()[:LONGEST_SOURCE] or None

    def describe_line(self, code: CodeType, line: int) -> dict[str, Any]:
        return {**describe_position(code, line), "source": self.text_of(code, line)}

    def read_stack(self, traceback: str) -> list[RecordedLine]:
        """The program's part of it; or nothing, unless its files still have those lines."""
        stack = []
        for entry in TRACEBACK_ENTRY.findall(traceback):
            path, line, function, text = entry
            path = self.loaded_file_for(path)
            if is_programs_file(path):
                if entry not in self.entries:
                    self.entries[entry] = self.find_line(path, int(line), function, text.strip())
                if not (found := self.entries[entry]):
                    return []
                stack.append(found)
        return stack

    def loaded_file_for(self, path: str) -> str:
        """The path may be another install's, so the loaded file with the same ending is taken."""
        namesakes = self.loaded_files().get(os.path.basename(path), [path])
        return max(namesakes, key=lambda it: len(os.path.commonprefix([it[::-1], path[::-1]])))

    def find_line(self, path: str, line: int, name: str, text: str) -> Optional[RecordedLine]:
        file = self.file_at(path)
        if not (file and text and [it.strip() for it in file.lines[line - 1 : line]] == [text]):
            return None
        # Dynamo names the rest of a function, after a graph break, by that function's name.
        for code in reversed(file.codes):
            if code.co_name in name and code.co_firstlineno <= line:
                last = max(number or 0 for _, number in dis.findlinestarts(code))
                if line <= last:
                    first, source = code.co_firstlineno, text[:LONGEST_SOURCE]
                    return RecordedLine(path, code.co_name, first, last, line, source)
        return None


def loaded_files_by_name() -> dict[str, list[str]]:
    files: dict[str, list[str]] = {}
    for module in list(sys.modules.values()):
        if issubclass(type(module), ModuleType):
            # A lazy module would be loaded by any ordinary look at it.
            path = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(path, str):
                files.setdefault(os.path.basename(path), []).append(path)
    return files


def describe_position(code: CodeType, line: int) -> dict[str, Any]:
    return {"file": code.co_filename, "function": code.co_name, "line": line}
