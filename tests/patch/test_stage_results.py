"""A stage expression whose text shows that it gives no stage."""

import itertools

import pytest
from support import run, write

FORMS = [
    "{}",
    "(({}))",
    '{} if batch else "decode"',
    '"prefill" if batch == "extend" else ({})',
    'None if batch == 2 else ({}) if batch else "mixed"',
    'batch and ({}) or "decode"',
    '["decode", {}][batch]',
    '(None, {})[batch]',
    '{{0: "decode", 1: {}, "extend": None}}[batch]',
    '{{1: {}}}.get(batch, "mixed")',
    '{{1: "mixed"}}.get(batch, {})',
]
VALUES = ['"prefill"', "None", '"extend"', "'Decode'", "1", "batch == 1", '("decode",)']


def apply(stage, code):
    live = ("--patch", "live", "--set", "function=step", "--set", f"stage={stage}")
    return run("--source", "-", "--dry-run", *live, stdin=b"def step(batch): ...\n", code=code)


@pytest.mark.parametrize("form", FORMS)
def test_it_is_refused_just_when_running_it_gives_no_stage(form):
    for value in VALUES:
        stage = form.format(value)
        results = [eval(stage, {"batch": batch}) for batch in (0, 1)]
        if all(each in ("prefill", "decode", "mixed", None) for each in results):
            apply(stage, 0)
        else:
            message = apply(stage, 2).err
            assert f"can give {value}" in message and '"prefill", "decode", "mixed"' in message


def test_what_only_a_run_can_tell_is_accepted():
    stages = ["batch.stage", 'batch["kind"]', 'batch.get("kind", 1)', 'f"{batch}"', '"de" "code"']
    for stage, form in itertools.product(stages, FORMS[:3]):
        apply(form.format(stage), 0)


def test_gives_is_only_for_an_expr():
    write("a.yaml", "format: 1\nname: a\nparams: {p: {type: string, gives: x}}\nuse: memory\n")
    assert "only for an expr" in run("test", "a.yaml", code=1).err
