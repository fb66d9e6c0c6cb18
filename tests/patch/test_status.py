from pathlib import Path

import pytest
from support import RECEIPT, ROOT, SAMPLE, patched, report, run, write


def states(*arguments, **options):
    files = report("status", *arguments, **options)["files"]
    return {file["file"]: file["state"] for file in files}


def test_files_folders_and_packages():
    text = patched(SAMPLE.read_bytes(), "--ranks=1")
    write("r/p/__init__.py", "")
    write("r/p/a.py", text)
    write("r/p/sub/edited.py", b"x = 1\n" + text)
    write("r/p/broken.py", b"x = (\n" + text)
    write("r/p/newer.py", text.replace(RECEIPT + b" 1", RECEIPT + b" 99"))
    expected = {
        "r/p/a.py": "intact",
        "r/p/broken.py": "edited",
        "r/p/newer.py": "unknown-format",
        "r/p/sub/edited.py": "edited",
    }
    assert states("r", "r/p/a.py", "r/p/__init__.py") == expected
    assert states("--package=p", "--root=r") == {
        str(Path(file).resolve()): state for file, state in expected.items()
    }
    for file in report("status", "r/p/a.py", "r/p/sub")["files"]:
        assert [recipe["name"] for recipe in file["recipes"]] == ["with-stack", "rank-guard"]
        assert file["recipes"][1]["parameters"]["ranks"] == "1"
    lines = run("status", "r/p/a.py").out.splitlines()
    assert lines[0] == "r/p/a.py: intact" and " ranks=1" in lines[2]


def test_an_older_helper_is_shown_until_the_recipe_is_applied_again():
    def is_older():
        return [recipe["older_helper"] for recipe in report("status", ".")["files"][0]["recipes"]]

    # What an earlier release would leave: the built-in recipe's name, with another helper.
    write("old/nvtx.yaml", (ROOT / "patches/nvtx.yaml").read_bytes())
    write("old/nvtx.py", "def wrap(function, **options):\n    return function\n")
    source = "import torch\ndef f():\n    torch.profiler.profile()\n"
    text = patched(source, "--patch=with-stack", "--patch=old/nvtx.yaml", "--set=function=f")
    write("a.py", text.replace(b"# recipe-file nvtx", b"# recipe nvtx"))
    assert is_older() == [False, True] and "older helper" in run("status", "a.py").out
    run("--source=a.py", "--in-place", "--patch=nvtx", "--set=function=f")
    assert is_older() == [False, False]


def test_nothing_patched_and_an_absent_path():
    write("a.py", "x = 1\n")
    assert "files with a receipt: 0" in run("status", ".").err
    write("a.py", patched(SAMPLE.read_bytes()))
    assert states("absent", "a.py", code=1) == {"a.py": "intact"}
    run("status", "--package=absent", "--root=.", code=1)


@pytest.mark.parametrize("words", ["", "--root=r", ". --package=p", "--package=a-b"])
def test_wrong_usage(words):
    assert "error" in run("status", *words.split(), code=2).err
