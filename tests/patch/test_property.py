import ast
import subprocess

import pytest
from generate import executor
from support import RECEIPT, ROOT, patched, reverted, write


def tree(source):
    if isinstance(source, bytes):
        # As when Python reads a file; compile() alone miscounts a mix of CR and CRLF.
        source = source.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    compile(source, "case", "exec")
    return ast.dump(ast.parse(source))


@pytest.mark.parametrize("seed", range(200))
def test_cpython_confirms_the_result(seed):
    source, expected = executor(seed)
    result = patched(source)
    assert tree(result) == tree(expected)
    assert patched(result) == result
    assert reverted(result) == source
    before, after = source.splitlines(), result[: result.index(RECEIPT)].splitlines()
    assert len(before) == len(after)
    assert 1 <= sum(old != new for old, new in zip(before, after)) <= 4


def test_scoped_and_whole_file_parses_agree():
    files = [write(f"{seed}.py", executor(seed)[0]) for seed in range(200)]
    files.append(
        write(
            "stars.py",
            "if a:\n    b, *c.d = e, *f[1:]\n    g = lambda h, *i: h\n"
            "def j(): return k, *([None] * 4)\n",
        )
    )
    files += ROOT.glob("samples/**/*.py")
    answers = subprocess.run(
        [ROOT / "build-test/tests/parse-agreement"],
        text=True,
        check=True,
        input="".join(f"{file}\n" for file in files),
        capture_output=True,
    )
    assert [line.split()[0] for line in answers.stdout.splitlines()] == ["agree"] * len(files)
