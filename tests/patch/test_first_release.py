"""Files that version 0.1.0 patched, one for each of its built-in recipes that has steps."""

import pytest
from support import FIXTURES, patched, reverted, run

STORED = FIXTURES / "first-release"
ORIGINAL = (STORED / "original.py").read_bytes()
SETTINGS = {
    "keyword": ["name=with_flops", "value=True"],
    "lmdeploy": [],
    "memory": [],
    "nvtx": ["function=PyExecutor.step", "label=step {_call}"],
    "rank-guard": [],
    "tensorrt_llm": [],
    "window": ["function=PyExecutor.step", "steps=2"],
    "with-stack": [],
}


@pytest.mark.parametrize("recipe", SETTINGS)
def test_they_revert_exactly(recipe):
    stored = (STORED / f"{recipe}.py").read_bytes()
    assert stored != ORIGINAL
    assert reverted(stored) == ORIGINAL


@pytest.mark.parametrize("recipe", SETTINGS)
def test_they_upgrade_when_applied_again(recipe):
    options = ["--patch", recipe, *(f"--set={setting}" for setting in SETTINGS[recipe])]
    path = STORED / f"{recipe}.py"
    has_helper = recipe in ("nvtx", "window")
    run("--source", path, "--check", *options, code=3 if has_helper else 0)
    upgraded = patched(path.read_bytes(), *options)
    assert upgraded == (patched(ORIGINAL, *options) if has_helper else path.read_bytes())
    assert reverted(upgraded) == ORIGINAL
