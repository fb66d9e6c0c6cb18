"""What the tests of insert and ensure-import share: recipes, file forms, and running a result."""

import json

from support import RECEIPT, patched, reverted, run, write

MOVED = "the lines after it have moved"


def recipe(*steps):
    """Writes a recipe with these steps, and gives the options that apply it."""
    steps = [{"id": f"step-{number}", **step} for number, step in enumerate(steps)]
    write("mine.yaml", json.dumps({"format": 1, "name": "mine", "steps": steps}))
    return "--patch", "mine.yaml"


def encode(random, text):
    """The program with some indentation, line ending, encoding and last line."""
    text = text.replace("    ", random.choice(["    ", "  ", "\t"]))
    encoding = random.choice(["utf-8", "utf-8", "utf-8-sig", "latin-1", "gbk"])
    if not encoding.startswith("utf"):
        text = random.choice(["", "\n", "#!/usr/bin/python\n"]) + f"# coding: {encoding}\n" + text
    if random.random() < 0.2:
        text = text.rstrip("\n")
    return text.replace("\n", random.choice(["\n", "\n", "\r\n", "\r"])).encode(encoding)


def execute(source, **given):
    """Runs a module under CPython, and gives its variables."""
    # As when Python reads a file; compile() alone does not find a coding line that ends in CR.
    source = source.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    exec(compile(source, "case", "exec"), given)
    return given


def patch_soundly(source, *options):
    """Gives the result, or None if a step was refused, and whether lines moved."""
    done = run("--source", "-", "--output", "-", *options, stdin=source, code=None)
    if done.returncode:
        assert "refused" in done.err and not done.stdout, done.err
        return None, False
    result = done.stdout
    assert patched(result, *options) == result
    assert reverted(result) == source
    moved = len(result.split(RECEIPT)[0].splitlines()) != len(source.splitlines())
    assert moved == (MOVED in done.err)
    return result, moved
