"""The text of a line of running code, whose file may have been replaced since it was loaded."""

import dis
import os
import re
import tokenize
import warnings
from types import CodeType
from typing import Any, Iterator, NamedTuple, Optional

LONGEST_SOURCE = 200
COMPILED_AS = "<source check>"


class SourceFile(NamedTuple):
    lines: list[str]
    codes: list[CodeType]


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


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
        self.files: dict[str, Optional[SourceFile]] = {}

    def text_of(self, code: CodeType, line: int) -> Optional[str]:
        if code.co_filename not in self.files:
            self.files[code.co_filename] = read_source_file(code.co_filename)
        file = self.files[code.co_filename]
        if not (file and line and any(is_same_code(code, each) for each in file.codes)):
            return None
        return file.lines[line - 1].strip()[:LONGEST_SOURCE] or None

    def describe_line(self, code: CodeType, line: int) -> dict[str, Any]:
        return {**describe_position(code, line), "source": self.text_of(code, line)}


def describe_position(code: CodeType, line: int) -> dict[str, Any]:
    return {"file": code.co_filename, "function": code.co_name, "line": line}
