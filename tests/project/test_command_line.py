import hashlib
import json
import os
import pty
import subprocess
from pathlib import Path

import pytest
from support import FIXTURES, PROGRAM, ROOT, SAMPLE, git, patched, report, run, statuses, write

SOURCE = SAMPLE.read_bytes()


def test_drop_in(tmp_path):
    write("a.py", SOURCE)
    Path("real").mkdir()
    Path("link").symlink_to("real")
    done = run("--source", "~/a.py", "--output=~/link/new/b.py")
    assert done.out == f"{tmp_path}/real/new/b.py\n"
    assert [line.split(": ")[1:3] for line in done.err.splitlines()] == [
        ["with-stack", "applied"],
        ["rank-guard", "applied"],
    ]
    assert Path("a.py").read_bytes() == SOURCE
    run("--source", "real/new/b.py", "--output", "c.py")
    run("apply", "--source", "a.py", "--output", "a.py")
    assert Path("a.py").read_bytes() == Path("c.py").read_bytes() == patched(SOURCE)


@pytest.mark.parametrize("destination", [["--in-place"], ["--output", "b.py"]])
def test_a_second_run_leaves_the_file_alone(destination):
    write("a.py", SOURCE)
    target = Path(run("--source", "a.py", *destination).out.strip())
    os.utime(target, (1, 1))
    assert run("--source", "a.py", *destination, "--quiet").err == ""
    assert target.stat().st_mtime == 1


def test_check():
    write("a.py", SOURCE)
    assert run("--source", "a.py", "--check", code=3).out == ""
    assert "absent" in run("--source", "a.py", "--check", "--output", "b.py", code=3).err
    assert os.listdir() == ["a.py"]
    run("--source", "a.py", "--output", "b.py")
    run("--source", "b.py", "--check")
    run("--source", "a.py", "--check", "--output", "b.py")
    write("a.py", SOURCE + b"newer = True\n")
    assert "stale" in run("--source", "a.py", "--check", "--output", "b.py", code=3).err


@pytest.mark.parametrize("tool", [["git", "apply"], ["patch", "-p1"]])
@pytest.mark.parametrize(
    "name, content",
    [
        ("pkg/a.py", SOURCE),
        ("crlf.py", SOURCE.replace(b"\n", b"\r\n")),
        ("cr.py", SOURCE.replace(b"\n", b"\r")),
        ("open.py", SOURCE.rstrip()),
        ("crlf-open.py", SOURCE.replace(b"\n", b"\r\n").rstrip()),
        ("a b/é.py", b"\xef\xbb\xbf" + SOURCE),
        ('q"\t.py', SOURCE),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_diff_applies(tool, name, content):
    git("init", "-q")
    source = write(name, content)
    diff = run("--source", source.resolve(), "--dry-run", "--output", "unwritten.py").stdout
    assert source.read_bytes() == content and not Path("unwritten.py").exists()
    subprocess.run(tool, input=diff, check=True)
    assert source.read_bytes() == patched(content)
    assert run("--source", name, "--dry-run").out == ""


def test_the_diff_of_a_file_elsewhere_has_its_base_name():
    assert run("--source", SAMPLE, "--dry-run").out.startswith(
        "--- a/py_executor.py\n+++ b/py_executor.py\n"
    )


@pytest.mark.parametrize(
    "options, env, colored",
    [
        ([], {}, True),
        ([], {"NO_COLOR": "1"}, False),
        (["--color", "never"], {}, False),
        (["--color"], {"NO_COLOR": "1"}, True),
    ],
)
def test_colour_on_a_terminal(options, env, colored):
    ours, theirs = pty.openpty()
    subprocess.run(
        [PROGRAM, "--source", SAMPLE, "--dry-run", *options],
        stdout=theirs,
        check=True,
        env={**os.environ, "TERM": "xterm", **env},
    )
    assert (b"\x1b[" in os.read(ours, 4096)) == colored


def test_json(tmp_path):
    write("a.py", SOURCE)
    (file,) = report("--source", "a.py", "--output", "b.py")["files"]
    assert (file["source"], file["output"]) == (f"{tmp_path}/a.py", f"{tmp_path}/b.py")
    assert file["source_sha256"] == hashlib.sha256(SOURCE).hexdigest()
    assert file["output_sha256"] == hashlib.sha256(Path("b.py").read_bytes()).hexdigest()
    assert b"profiler.profile(" in SOURCE.splitlines()[file["steps"][0]["line"] - 1]
    preview = ("--source", "a.py", "--dry-run")
    assert report(*preview)["files"][0]["diff"] == run(*preview).out


def test_json_on_failure():
    write("a.py", "torch.profiler.profile()\n")
    result = report("--source", "a.py", "--in-place", code=1)
    assert statuses(result) == ["applied", "missing"] and not result["changed"]
    assert Path("a.py").read_text() == "torch.profiler.profile()\n"
    assert "No such" in report("--source", "b.py", "--in-place", code=1)["error"]["message"]
    assert "--nope" in report("--nope", code=2)["error"]["message"]


def includes(new, old):
    if isinstance(old, dict):
        return all(key in new and includes(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(includes, new, old))
    return new == old


def test_a_report_keeps_every_field_of_version_1():
    # Nothing in the fixture's class shows a rank, so it is named, which the receipt then records.
    source, rank = (FIXTURES / "original.py").read_bytes(), "--set=rank=self.dist.rank"
    stored = json.loads((FIXTURES / "report-v1.json").read_text())
    file = stored["files"][0]
    file["diff"] = file["diff"].replace('ranks="0"', 'ranks="0" rank="self.dist.rank"')
    file["output_sha256"] = hashlib.sha256(patched(source, rank)).hexdigest()
    assert includes(report("--source", "-", "--dry-run", rank, stdin=source), stored)


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("", "no input"),
        ("--source a.py", "no destination"),
        ("--source a.py --in-place --output b.py", "exclude"),
        ("--source - --in-place", "standard input"),
        ("--source --in-place", "takes FILE"),
        ("--source a.py --output - --format json", "standard output"),
        ("--source a.py --dry-run=yes", "no value"),
        ("--source a.py --dry-run --format yaml", "text|json"),
        ("--source a.py --dryrun", "did you mean --dry-run?"),
        ("a.py", "--source a.py"),
        ("trace", "trace repair, trace check, trace layers"),
        ("--source a.py --dry-run b.py", "unexpected argument"),
        ("--source a.py --dry-run --patch with_stack", "did you mean with-stack?"),
        ("--source a.py --dry-run --set ranks", "KEY=VALUE"),
        ("--source a.py --dry-run --set ramks=1", "did you mean ranks?"),
        ("--source a.py --dry-run --ranks 2-1", "not a list of ranks"),
        ("--source a.py --dry-run --set rank=a;b", "not one Python expression"),
        ("--source a.py --dry-run --patch rank-guard --patch with-stack --ranks 1", "no parameter"),
    ],
)
def test_wrong_usage(arguments, words):
    write("a.py", SOURCE)
    assert words in run(*arguments.split(), code=2).err
    assert os.listdir() == ["a.py"] and Path("a.py").read_bytes() == SOURCE


def test_a_setting_before_any_patch_goes_to_those_that_have_it():
    assert b"rank == 3" in patched(SOURCE, "--ranks=3", "--patch=with-stack", "--patch=rank-guard")


def test_version():
    assert f"version: '{run('--version').out.split()[1]}'" in (ROOT / "meson.build").read_text()


def test_the_readme_shows_the_real_diff():
    shown = (ROOT / "README.md").read_text().split("```diff\n")[1].split("```")[0].splitlines()
    real = run("--source", SAMPLE, "--dry-run").out.splitlines()
    assert len(shown) >= 4 and all(line in real for line in shown)


@pytest.mark.parametrize("command, words", [("apply", "would apply"), ("revert", "would revert")])
@pytest.mark.parametrize(
    "options, code",
    [
        (["--check"], 3),
        (["--check", "--output", "b.py"], 3),
        (["--dry-run"], 0),
        (["--dry-run", "--in-place"], 0),
        (["--dry-run", "--output", "-"], 0),
        (["--output", "a.py/b.py"], 1),
    ],
)
def test_an_edit_that_was_not_written_is_not_called_applied(command, words, options, code):
    write("a.py", SOURCE if command == "apply" else patched(SOURCE))
    summary = run(command, "--source", "a.py", *options, code=code).err
    assert summary.count(f": {words}") == 2
    assert "applied" not in summary and "reverted" not in summary
    if "-" not in options:
        result = report(command, "--source", "a.py", *options, code=code)
        assert statuses(result) == ["applied", "applied"]


def test_a_revert_is_not_called_applied():
    write("a.py", patched(SOURCE))
    summary = run("revert", "--source", "a.py", "--in-place").err
    assert summary.count(": reverted") == 2 and "applied" not in summary


@pytest.mark.parametrize("destination", ["--in-place", "--output=-"])
def test_a_step_before_a_failed_one_is_not_called_applied(destination):
    write("a.py", "torch.profiler.profile()\n")
    summary = run("--source", "a.py", destination, code=1).err
    assert "with-stack: would apply" in summary and "applied" not in summary


@pytest.mark.parametrize("destination", ["--in-place", "--output=-", "--output=b.py"])
def test_a_written_edit_is_called_applied(destination):
    summary = run("--source", write("a.py", SOURCE), destination).err
    assert summary.count(": applied: ") == 2 and "would" not in summary
    assert "up to date" not in summary


def test_an_override_that_was_left_alone_is_mentioned():
    write("b.py", patched(SOURCE))
    assert "b.py is up to date" in run("--source", SAMPLE, "--output", "b.py").err
