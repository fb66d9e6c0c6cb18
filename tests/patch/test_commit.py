import hashlib
import os
import subprocess
from pathlib import Path

import pytest
from support import (
    PROGRAM,
    SAMPLE,
    UNSHARE,
    fault,
    git,
    needs_mounts,
    needs_root,
    patched,
    report,
    run,
    write,
)

SOURCE = SAMPLE.read_bytes()
COMMIT = ("--source", "r/a.py", "--in-place", "--commit")


def r(*arguments):
    return git(*arguments, cwd="r").strip()


@pytest.fixture(autouse=True)
def repository(scratch):
    write(".gitconfig", "[user]\nname = Config Name\nemail = config@example.com\n")
    write("r/a.py", SOURCE).chmod(0o755)
    write("r/other.txt", "one\n")
    r("init", "-q", "-b", "main")
    r("add", ".")
    r("commit", "-qm", "First")


def assert_committed(folder="r", name="a.py"):
    assert git("show", "--format=", "--name-only", cwd=folder).split() == [name]
    assert git("show", f"HEAD:{name}", cwd=folder).encode() == patched(SOURCE)
    assert git("status", "--porcelain", name, cwd=folder) == ""
    git("fsck", "--strict", cwd=folder)


def test_only_our_file_is_committed_and_only_once():
    write("r/other.txt", "staged\n")
    write("r/new.txt", "staged\n")
    r("add", ".")
    write("r/other.txt", "dirty\n")
    status = r("status", "--porcelain")
    commit = report(*COMMIT)["commit"]
    assert_committed()
    assert r("status", "--porcelain") == status and r("show", ":other.txt") == "staged"
    assert r("ls-tree", "HEAD", "a.py").startswith("100755")
    message = r("log", "-1", "--format=%an <%ce>%n%B")
    assert message.startswith("Config Name <config@example.com>\nApply with-stack, rank-guard\n")
    assert hashlib.sha256(SOURCE).hexdigest() in message
    assert report(*COMMIT)["commit"] is None and r("rev-parse", "HEAD") == commit


@pytest.mark.parametrize(
    "date",
    [
        "@1700000000 +0530",
        "1700000000 -0800",
        "2024-02-29T10:00:00Z",
        "2024-02-29 10:00:00 -03:30",
        "2024-07-01T10:00:00",
        "Thu, 07 Apr 2005 22:13:13 +0200",
    ],
)
def test_it_is_the_commit_that_git_would_make(date, monkeypatch):
    for name, value in dict(
        AUTHOR_NAME="A",
        AUTHOR_EMAIL="a@example.com",
        AUTHOR_DATE=date,
        COMMITTER_NAME="C",
        COMMITTER_DATE="@1800000000 +0000",
    ).items():
        monkeypatch.setenv(f"GIT_{name}", value)
    monkeypatch.setenv("TZ", "EST5EDT")
    ours = report(*COMMIT, "--message", "Mine")["commit"]
    assert ours == r("commit-tree", "-p", "HEAD~", "-m", "Mine", "HEAD^{tree}")


@pytest.mark.parametrize(
    "setup",
    [
        "git init -q w && cp r/a.py w",
        "git clone -q r w && git -C w checkout -q --detach",
        "git -C r worktree add -q ../w",
        "git clone -q --sparse r w",
        "git -C r commit -q --allow-empty -m Second && git clone -q --depth 1 file://$PWD/r w",
    ],
)
def test_forms_of_repository(setup):
    subprocess.run(setup, shell=True, check=True)
    head = r("rev-parse", "main")
    run("--source", "w/a.py", "--in-place", "--commit")
    assert_committed("w")
    assert r("rev-parse", "main") == head


def test_an_override_in_a_new_folder_and_its_update():
    arguments = ("--source", "a.py", "--output", "r/new/b.py", "--commit")
    write("a.py", SOURCE + b"older = 1\n")
    run(*arguments)
    write("a.py", SOURCE)
    run(*arguments)
    assert_committed(name="new/b.py")


@pytest.mark.parametrize("options", [[], ["--no-receipt"]])
def test_our_own_earlier_edits_are_committed(options):
    run(*COMMIT[:-1], "--patch", "with-stack", *options)
    run(*COMMIT, *options)
    assert r("status", "--porcelain") == "" and "rank == 0" in r("show")


def test_revert_commits_too():
    run(*COMMIT)
    run("revert", *COMMIT)
    assert r("diff", "HEAD~2") == "" and r("log", "-1", "--format=%s").startswith("Revert")


def test_line_ending_conversion():
    r("config", "core.autocrlf", "true")
    os.remove("r/a.py")
    r("checkout", "a.py")
    run(*COMMIT)
    assert r("status", "--porcelain") == "" and "i/lf    w/crlf" in r("ls-files", "--eol", "a.py")


@pytest.mark.parametrize(
    "marks, letter",
    [
        (["skip-worktree"], "S"),
        (["assume-unchanged"], "h"),
        (["skip-worktree", "assume-unchanged"], "s"),
    ],
)
def test_marks_in_the_index_stay(marks, letter):
    for mark in marks:
        r("update-index", f"--{mark}", "a.py", "other.txt")
    run(*COMMIT)
    assert_committed()
    assert r("ls-files", "-v") == f"{letter} a.py\n{letter} other.txt"
    assert r("diff", "--cached") == ""


def test_a_sparse_clone_keeps_what_it_has_not_checked_out():
    write("r/far/away.txt", "one\n")
    r("add", ".")
    r("commit", "-qm", "Second")
    git("clone", "-q", "--sparse", "r", "w")
    run("--source", "w/a.py", "--in-place", "--commit")
    assert_committed("w")
    assert "S far/away.txt" in git("ls-files", "-v", cwd="w")
    assert git("status", "--porcelain", cwd="w") == ""


# Runs the program in a copy of the repository on a small disk, and copies the result back.
ON_A_SMALL_DISK = """
set -e
mv r original && mkdir r && mount -t tmpfs -o size=1m none r && cp -a original/. r
fallocate -l $(( ($(stat -f -c %a r) - FREE_BLOCKS) * $(stat -f -c %S r) )) r/filler
"$@" && code=0 || code=$?
rm r/filler && cp -a r after && exit $code
"""


@needs_mounts
@pytest.mark.parametrize("free_blocks", range(9))
def test_on_a_full_disk_there_is_a_commit_or_an_error(free_blocks):
    head = r("rev-parse", "HEAD")
    done = run(
        *COMMIT,
        before=(*UNSHARE, "sh", "-c", ON_A_SMALL_DISK, "sh"),
        env={"FREE_BLOCKS": str(free_blocks)},
        code={0: 1, 8: 0}.get(free_blocks),
    )
    os.rename("after", "r")
    r("fsck", "--strict")
    if done.returncode == 0:
        assert f"committed {r('rev-parse', 'HEAD')}" in done.err
    else:
        assert "No space left" in done.err and "committed" not in done.err
        assert r("rev-parse", "HEAD") == head
        run(*COMMIT)  # With room again, nothing is left in the way.
    assert_committed()


def test_racing_runs_take_turns():
    names = ["a.py", "b.py", "c.py"]
    for name in names:
        write(f"r/{name}", SOURCE)
    r("add", ".")
    r("commit", "-qm", "More")
    rounds = int(os.environ.get("GIT_RACES", 30))
    for number in range(rounds):
        verb = "revert" if number % 2 else "apply"
        racers = [
            subprocess.Popen([PROGRAM, verb, "--source", f"r/{name}", "--in-place", "--commit"])
            for name in names
        ]
        assert [racer.wait() for racer in racers] == [0, 0, 0]
        assert r("status", "--porcelain") == "", f"round {number}"
    assert int(r("rev-list", "--count", "HEAD")) == 2 + len(names) * rounds
    r("fsck", "--strict")


def test_a_signal_leaves_no_lock():
    run(*COMMIT, before=fault("utimensat", "signal=TERM"), code=-15)
    assert [path.name for path in Path("r/.git").glob("index*")] == ["index"]
    assert_committed()


def test_hooks_are_named_and_not_run():
    write("r/.git/hooks/pre-commit", "#!/bin/sh\nexit 1\n").chmod(0o755)
    assert "hooks were not run: pre-commit" in run(*COMMIT).err


DIVERGE = (
    "git checkout -qb side && echo b >other.txt && git commit -qam b && "
    "git checkout -q main && echo c >other.txt && git commit -qam c && ! git "
)


def snapshot():
    return {path: path.read_bytes() for path in Path("r").rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "setup, words",
    [
        ("rm -rf .git", "not in a git repository"),
        ("rm ../.gitconfig", "no identity"),
        (DIVERGE + "merge side", "under way"),
        (DIVERGE + "rebase side", "under way"),
        ("touch .git/index.lock", "locked"),
        ("touch .git/refs/heads/main.lock", "locked"),
        ("git rm -q --cached a.py && echo a.py >.gitignore", "ignored"),
        ("echo theirs=1 >>a.py", "not ours"),
        ("echo theirs=1 >>a.py && git add a.py", "not ours"),
        ("echo theirs=1 >>a.py && git add a.py && git show HEAD:a.py >a.py", "staged"),
        ("chmod -x a.py", "mode"),
        ("git config commit.gpgsign true", "gpgsign"),
        ("echo '*.py filter=x' >.gitattributes && git config filter.x.clean cat", "filter x"),
        (
            "git config core.repositoryformatversion 1 && git config extensions.novel 1",
            "cannot open",
        ),
        ("git update-index --split-index", "index"),
        (
            "mkdir d && touch d/f && git add d && git commit -qm d && "
            "git sparse-checkout set --sparse-index",
            "cannot read a sparse index",
        ),
        ("git config commit.gpgsign perhaps", "neither true nor false"),
        ("git config includeIf.onbranch:main.path config", "include"),
        (
            "git config extensions.worktreeConfig true && git config --worktree core.worktree /",
            "elsewhere",
        ),
        pytest.param("chown -R 123 .", "safe.directory", marks=needs_root),
    ],
)
def test_refused_before_anything_is_written(setup, words):
    subprocess.run(setup, shell=True, check=True, cwd="r", capture_output=True)
    before = snapshot()
    refusal = run(*COMMIT, code=1).err
    assert words in refusal and ("safe.directory" in refusal) == ("chown" in setup)
    assert snapshot() == before


def test_foreign_edits_under_ours_are_not_ours():
    write("r/a.py", patched(SOURCE + b"theirs = 1\n"))
    assert "not ours" in run(*COMMIT, code=1).err
    write("r/untracked.py", "theirs = 1\n")
    assert "not ours" in run("--source", SAMPLE, "-o", "r/untracked.py", "--commit", code=1).err
