import collections
import os
import py_compile
import re
import resource
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from support import (
    OPTIMISED,
    POWERLESS,
    PROGRAM,
    SAMPLE,
    UNSHARE,
    SAMPLES,
    fault,
    needs_mounts,
    needs_root,
    patched,
    run,
    write,
)

OLD = SAMPLE.read_bytes()
IN_PLACE = ("--source", "d/a.py", "--in-place")


@pytest.fixture
def target():
    return write("d/a.py", OLD)


@pytest.fixture(scope="module")
def new():
    return patched(OLD)


@needs_root
def test_mode_and_owner_are_kept(target, new):
    os.chown(target, 123, 456)
    target.chmod(0o2550)
    run(*IN_PLACE)
    status = target.stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (123, 456, 0o2550)
    assert target.read_bytes() == new


@needs_root
def test_another_users_file_keeps_its_owner(target, new):
    os.chown(target, 123, 456)
    target.chmod(0o666)
    assert "written through" in run(*IN_PLACE, before=POWERLESS).err
    assert (
        target.stat().st_uid == 123 and target.read_bytes() == new and os.listdir("d") == ["a.py"]
    )


@pytest.mark.parametrize(
    "source, umask, expected",
    [
        (0o600, 0o022, 0o600),
        (0o640, 0o002, 0o640),
        (0o644, 0o077, 0o600),
        (0o555, 0o022, 0o644),
    ],
)
def test_a_new_override_is_no_more_readable_than_its_source(target, source, umask, expected):
    target.chmod(source)
    run("--source", target, "--output", "patched.py", umask=umask)
    run("revert", "--source", "patched.py", "--output", "reverted.py", umask=0)
    with target.open() as stdin:
        command = [PROGRAM, "--source=-", "--output=redirected.py"]
        subprocess.run(command, stdin=stdin, umask=umask, check=True)
    for name in ("patched.py", "reverted.py", "redirected.py"):
        assert stat.S_IMODE(os.stat(name).st_mode) == expected, name


def test_an_override_from_a_pipe_follows_the_umask():
    run("--source=-", "--output=b.py", stdin=OLD, umask=0o022)
    assert stat.S_IMODE(os.stat("b.py").st_mode) == 0o644


def test_symlinks_stay(target, new):
    Path("link.py").symlink_to(target)
    Path("dangling.py").symlink_to("d/b.py")
    run("--source", "link.py", "--output", "dangling.py")
    run("--source", "link.py", "--in-place")
    assert Path("link.py").is_symlink() and Path("dangling.py").is_symlink()
    assert target.read_bytes() == Path("d/b.py").read_bytes() == new
    Path("loop").symlink_to("loop")
    run("--source", target, "--output", "loop", code=1)


def test_a_hard_link_is_broken(target, new):
    os.link(target, "twin.py")
    run(*IN_PLACE)
    assert (target.read_bytes(), Path("twin.py").read_bytes()) == (new, OLD)


def bind_mounted(options="rw"):
    script = f'mount --bind -o {options} host.py d/a.py && exec "$@"'
    return (*UNSHARE, "sh", "-c", script, "sh")


@needs_mounts
def test_a_bind_mount_is_written_through(target, new):
    host = write("host.py", OLD)
    assert "Read-only" in run(*IN_PLACE, before=bind_mounted("ro"), code=1).err
    assert "not safe against a kill" in run(*IN_PLACE, before=bind_mounted()).err
    assert host.read_bytes() == new and os.listdir("d") == ["a.py"]


def test_a_read_only_folder_is_written_through_and_restored_on_failure(target, new):
    Path("d").chmod(0o555)
    for call in ("write", "ftruncate", "fsync"):
        run(*IN_PLACE, before=POWERLESS + fault(call, "error=EIO"), code=1, program=OPTIMISED)
        assert target.read_bytes() == OLD
    os.link(target, "twin.py")
    assert "hard links" in run(*IN_PLACE, before=POWERLESS, code=1).err
    os.unlink("twin.py")
    assert "not safe against a kill" in run(*IN_PLACE, before=POWERLESS).err
    assert target.read_bytes() == new


def test_devices_and_fifos_are_written_to(target, new):
    run("--source", target, "--output", "/dev/null")
    assert stat.S_ISCHR(os.stat("/dev/null").st_mode)
    with open("log", "ab") as log:
        log.write(b"before\n")
        log.flush()
        subprocess.run([PROGRAM, "--source", target, "--output", "/dev/stdout"], stdout=log)
    assert Path("log").read_bytes() == b"before\n" + new
    os.mkfifo("fifo")
    reader = subprocess.Popen(["cat", "fifo"], stdout=subprocess.PIPE)
    run("--source", target, "--output", "fifo")
    assert reader.communicate()[0] == new and Path("fifo").is_fifo()


def test_stale_bytecode_cannot_hide_the_edit():
    write("d/ab.py", "pass\n")
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    write("d/a.py", "def f(): return torch.profiler.profile()\n")
    for name, level in [("a", 0), ("a", 1), ("ab", 0)]:
        py_compile.compile(f"d/{name}.py", invalidation_mode=unchecked, optimize=level)
    Path("d/__pycache__").chmod(0o555)
    assert "hide" in run(*IN_PLACE, "--patch=with-stack", before=POWERLESS, code=1).err
    assert "with_stack" not in Path("d/a.py").read_text()
    Path("d/__pycache__").chmod(0o755)
    run(*IN_PLACE, "--patch=with-stack")
    assert [name.split(".")[0] for name in os.listdir("d/__pycache__")] == ["ab"]
    subprocess.run(
        [sys.executable, "-c", "import a; assert ('with_stack',) in a.f.__code__.co_consts"],
        cwd="d",
        check=True,
    )


@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
@pytest.mark.parametrize("destination", ["--output=-", "--dry-run", "--output=b.py"])
def test_a_closed_or_full_standard_output(target, redirection, destination):
    before = ("sh", "-c", f'exec "$@" {redirection}', "sh")
    assert "standard output" in run("--source", target, destination, before=before, code=1).err


def test_a_file_size_limit(target):
    run(*IN_PLACE, code=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)))
    assert target.read_bytes() == OLD and os.listdir("d") == ["a.py"]


def calls_of_the_write():
    """Each system call from the temporary file's creation to the rename, with its count so far."""
    run(*IN_PLACE, before=("strace", "-o", "calls"), program=OPTIMISED)
    counts, calls = collections.Counter(), []
    for line in Path("calls").read_text().splitlines():
        name = re.match(r"\w*", line)[0]
        counts[name] += 1
        if (calls or ".tmp" in line) and name not in ("brk", "mmap", "munmap", "getpid"):
            calls.append((name, counts[name]))
        if name.startswith("rename"):
            return calls


@pytest.mark.parametrize("effect", ["signal=KILL", "signal=TERM", "error=EIO", "error=ENOSPC"])
def test_a_fault_at_each_step_leaves_the_target_whole(target, new, effect):
    calls = calls_of_the_write()
    assert {"write", "fchmod", "fsync", "flock"} <= {name for name, _ in calls}
    codes = {}
    for name, count in calls:
        subprocess.run(["rm", "-r", "d"], check=True)
        write(target, OLD)
        code = codes[name] = subprocess.run(
            [*fault(name, effect, count), OPTIMISED, *IN_PLACE], capture_output=True
        ).returncode
        assert target.read_bytes() in {0: [new], 1: [OLD]}.get(code, [OLD, new]), name
        assert effect == "signal=KILL" or os.listdir("d") == ["a.py"], name
    assert codes["write"] and codes["fsync"] and codes[calls[-1][0]]


@pytest.mark.parametrize(
    "arguments, folder_mode",
    [
        (IN_PLACE, 0o755),
        (IN_PLACE, 0o555),
        (("--source", SAMPLE, "--output", "d/a.py"), 0o755),
    ],
)
def test_sixteen_at_once(target, new, arguments, folder_mode):
    Path("d").chmod(folder_mode)
    for _ in range(5):
        write(target, OLD)
        runs = [
            subprocess.Popen([*POWERLESS, OPTIMISED, "-q", *arguments], stdout=subprocess.DEVNULL)
            for _ in range(16)
        ]
        assert [process.wait() for process in runs] == [0] * 16
        assert target.read_bytes() == new and os.listdir("d") == ["a.py"]


def test_an_edit_made_meanwhile_is_not_lost(target):
    stopped = subprocess.Popen(
        [*fault("fsync", "delay_enter=1000000"), OPTIMISED, *IN_PLACE], stderr=subprocess.PIPE
    )
    while len(os.listdir("d")) == 1 and stopped.poll() is None:
        pass
    target.write_bytes(OLD + b"theirs = 1\n")
    assert b"meanwhile" in stopped.communicate()[1] and stopped.returncode == 1
    assert target.read_bytes() == OLD + b"theirs = 1\n"


def test_several_files_are_staged_first_and_a_late_failure_names_what_was_written(new):
    first = write("tensorrt_llm/_torch/pyexecutor/py_executor.py", OLD)
    write(
        "tensorrt_llm/_torch/visual_gen/profiler.py",
        (SAMPLES / "shapes/visual_gen.py").read_bytes(),
    )
    arguments = ("--package", "tensorrt_llm", "--root", ".", "--in-place")
    run(*arguments, before=fault("fsync", "error=ENOSPC", 2), code=1)
    assert first.read_bytes() == OLD
    done = run(*arguments, before=fault("/^rename", "error=EIO", 2), code=1)
    assert first.read_bytes() == new and f"after writing {first.resolve()}" in done.err
    assert not list(Path().rglob("*.tmp"))
