import random

import pytest
from generate import executor
from support import FIXTURES, RECEIPT, SAMPLE, check_failure, patched, reverted, run, write

SOURCE = SAMPLE.read_bytes()


def test_a_version_1_receipt_still_opens():
    stored = (FIXTURES / "receipt-v1.py").read_bytes()
    assert reverted(stored) == (FIXTURES / "original.py").read_bytes()
    assert patched(stored) == stored
    # The fixture's class shows no rank, so a new guard has to be told where it is.
    assert b"rank == 2" in patched(stored, "--ranks", "2", "--set", "rank=self.dist.rank")


def test_it_is_ascii_reproducible_and_in_the_files_own_ending():
    source = "torch.profiler.profile(with_stack='é')\r\nx = 1".encode()
    result = patched(source, "--patch", "with-stack")
    receipt = result[result.index(RECEIPT) :]
    assert receipt.isascii() and receipt.count(b"\n") == receipt.count(b"\r\n")
    assert b"added the last newline" in receipt and reverted(result) == source
    write("elsewhere/b.py", source)
    assert run("--source=elsewhere/b.py", "--output=-", "--patch=with-stack").stdout == result


@pytest.mark.parametrize(
    "old, new",
    [
        (b"import os", b"import os, sys"),
        (b"rank == 0)", b"rank == 1)"),
        (b"sha256 ", b"sha256 0"),
        (b'rank == 0"\n', b'rank == 0"\nlater = 1\n'),
        (b"\n", b"\r\n"),
        (b"#     2", b"#     99992"),
    ],
)
def test_revert_refuses_a_file_edited_since(old, new):
    edited = write("a.py", patched(SOURCE).replace(old, new)).read_bytes()
    assert "edited after" in run("revert", "--source", "a.py", "--in-place", code=1).err
    assert open("a.py", "rb").read() == edited


def test_after_a_foreign_edit_the_code_decides_and_nothing_is_lost():
    edited = patched(SOURCE, "--patch", "with-stack").replace(b"import os", b"import os, sys")
    assert patched(edited, "--patch", "with-stack") == edited
    assert reverted(patched(edited)) == edited


def test_without_a_receipt_revert_passes_the_file_through():
    for source in (
        patched(SOURCE, "--no-receipt"),
        b"s = '''\n" + patched(b"torch.profiler.profile()", "--patch=with-stack") + b"'''",
    ):
        done = run("revert", "--source=-", "--output=-", stdin=source)
        assert done.stdout == source and "no receipt" in done.err


def test_a_later_format_is_refused():
    check_failure(patched(SOURCE).replace(b"receipt 1", b"receipt 2"), None, "upgrade")


RECIPE = """
    format: 1
    name: mine
    params: {{value: {{type: int, default: 1}}}}
    steps:
      - id: only
        ensure-keyword:
          call: {call}
          name: {name}
          value: ${{value}}
"""


def test_new_parameters_keep_the_edits_of_a_recipe_that_is_gone():
    recipe = write("mine.yaml", RECIPE.format(call="torch.randn", name="seed"))
    first, expected = (
        patched(SOURCE, "--patch=rank-guard", ranks, "--patch", recipe)
        for ranks in ("--ranks=0", "--ranks=12")
    )
    recipe.unlink()
    assert patched(first, "--patch=rank-guard", "--ranks=12") == expected


def test_edits_that_lean_on_the_replaced_ones_need_their_recipe():
    write("mine.yaml", RECIPE.format(call="f", name="a"))
    write("other.yaml", RECIPE.format(call="f", name="b").replace("mine", "other"))
    first = patched("f()\n", "--patch=mine.yaml", "--patch=other.yaml")
    change = ("--patch=mine.yaml", "--set=value=22")
    check_failure(first, None, "give that recipe with --patch too", *change)
    assert patched(first, *change, "--patch=other.yaml").startswith(b"f(a=22, b=1)\n")


def random_request(rng):
    return rng.choice(
        [
            ["--patch=with-stack"],
            ["--patch=memory"],
            [
                "--patch=keyword",
                f"--set=name={rng.choice('jk')}",
                f"--set=value={rng.randrange(200)}",
            ],
            [
                "--patch=window",
                "--set=function=PyExecutor.step",
                f"--set=steps={rng.randrange(20)}",
            ],
            ["--patch=nvtx", "--set=function=PyExecutor.step", "--set=label=" + rng.choice("aé")],
            ["--patch=rank-guard", "--ranks=" + rng.choice(["0", "3", "0,2-4", "all"])],
            ["--patch=rank-guard", "--set=rank=self.global_rank"],
            ["--patch=mine.yaml", f"--set=value={rng.randrange(200)}"],
        ]
    )


@pytest.mark.parametrize("seed", range(60))
def test_revert_undoes_any_sequence(seed):
    rng = random.Random(seed)
    write("mine.yaml", RECIPE.format(call="torch.autograd.profiler.profile", name="depth"))
    text = source = b"\n".join([executor(seed)[0], b"torch.autograd.profiler.profile()"])
    for number in range(8):
        request = random_request(rng) if number else []
        done = run("--source=-", "--output=-", *request, stdin=text, code=None)
        assert done.returncode == 0 or "give that recipe" in done.err
        text = done.stdout or text
        assert RECEIPT in text or text == source
        assert reverted(text) == source
        compile(text.replace(b"\r\n", b"\n").replace(b"\r", b"\n"), "result", "exec")


@pytest.mark.parametrize("destination", ["--in-place", "--output=b.py", "--output=-", "--check"])
@pytest.mark.parametrize("option", ["--patch=memory", "--ranks=1"])
def test_no_receipt_does_not_drop_an_earlier_one(destination, option):
    file = write("a.py", patched(SOURCE))
    done = run("--source", file, destination, "--no-receipt", option, code=1)
    assert "would drop this receipt" in done.err and not done.stdout
    assert reverted(file.read_bytes()) == SOURCE and list(file.parent.iterdir()) == [file]


def test_no_receipt_goes_on_where_no_way_back_is_lost():
    done_already = patched(SOURCE)
    assert patched(done_already, "--no-receipt") == done_already
    guarded = patched(SOURCE, "--patch=rank-guard")
    stale = b"# edited\n" + guarded
    result = patched(stale, "--patch=with-stack", "--no-receipt")
    assert result.replace(b", with_stack=True", b"") == stale != result


def test_no_receipt_may_take_back_the_only_edit():
    recipe = """
        format: 1
        name: switch
        summary: An edit that can be turned off.
        params: {wanted: {type: bool, default: true}}
        steps:
          - id: switch
            when: ${wanted}
            ensure-keyword: {call: f, name: a, value: "1"}
    """
    options = ("--patch", write("switch.yaml", recipe))
    edited = patched("f()\n", *options)
    assert RECEIPT in edited
    assert patched(edited, *options, "--set=wanted=false", "--no-receipt") == b"f()\n"
