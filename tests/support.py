"""Running the program, and the notation of the cases."""

import contextlib
import gzip
import importlib.util
import json
import os
import pty
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SAMPLES = ROOT / "samples"
SAMPLE = SAMPLES / "py_executor.py"
FIXTURES = ROOT / "tests/fixtures"
PROGRAM = Path(os.environ.get("TESTED_PROGRAM", ROOT / "build-test/patch-executor"))
OPTIMISED = ROOT / "build/patch-executor"
RECEIPT = b"# patch-executor receipt"

os.environ.pop("COLUMNS", None)  # Reports would fit themselves to it.
# A sanitizer's report must not pass for an ordinary failure.
os.environ["ASAN_OPTIONS"] = os.environ["UBSAN_OPTIONS"] = "exitcode=99"
os.environ["LSAN_OPTIONS"] = f"print_suppressions=0:suppressions={ROOT}/tests/leaks.supp"

needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="no PyTorch")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
UNSHARE = ("unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []))
needs_mounts = pytest.mark.skipif(
    subprocess.call([*UNSHARE, "true"]) != 0, reason="needs a mount namespace"
)


def run(*arguments, code=0, stdin=b"", env=None, before=(), program=PROGRAM, **options):
    """Runs the program, after the words in `before`, and checks its exit code."""
    done = subprocess.run(
        [*map(str, before), program, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        timeout=120,
        env={**os.environ, **(env or {})},
        **options,
    )
    done.out = done.stdout.decode(errors="replace")
    done.err = done.stderr.decode(errors="replace")
    assert done.returncode in ((0, 1) if code is None else (code,)), done.err + done.out
    if done.returncode in (1, 2) and "error:" in done.err:
        assert "\nhelp: " in done.err, "every error needs a way out"
    return done


def run_on_terminal(*arguments):
    """Gives standard output, which is a pipe, and what a terminal got as standard error."""
    ours, theirs = pty.openpty()
    command = [PROGRAM, *map(str, arguments)]
    streams = {"stdout": subprocess.PIPE, "stderr": theirs}
    # Without `env`, it would get the COLUMNS that readline sets behind Python's back.
    with subprocess.Popen(command, **streams, text=True, env=os.environ) as process:
        os.close(theirs)
        seen = b""
        with contextlib.suppress(OSError):  # That is how a terminal tells of its end.
            while more := os.read(ours, 65536):
                seen += more
        out = process.stdout.read()
    os.close(ours)
    assert process.returncode == 0, seen
    return out, seen.decode().replace("\r\n", "\n")


def report(*arguments, **options):
    return json.loads(run(*arguments, "--format", "json", **options).stdout)


def statuses(result):
    return [step["status"] for file in result["files"] for step in file["steps"]]


def to_bytes(text):
    return text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode()


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(to_bytes(text))
    return path


def patched(source, *options):
    return run("--source", "-", "--output", "-", *options, stdin=to_bytes(source)).stdout


def reverted(source):
    return run("revert", "--source", "-", "--output", "-", stdin=source).stdout


def check_case(case, *options):
    """In a case, «new» is an insertion and «old|new» a replacement. With neither, it is done."""
    mark = re.compile(r"«(?:([^|»]*)\|)?([^»]*)»")
    case = to_bytes(case).decode()
    before = mark.sub(lambda found: found[1] or "", case).encode()
    after = mark.sub(lambda found: found[2], case).encode()
    compile(after, "expected", "exec")
    write("in.py", before)
    first = report("--source", "in.py", "--output", "out.py", "--no-receipt", *options)
    assert Path("out.py").read_bytes() == after
    assert first["changed"] == (before != after) == ("applied" in statuses(first))
    assert not report("--source", "out.py", "--check", *options)["changed"]
    return first


def check_failure(source, status, words, *options):
    write("in.py", source)
    done = run("--source", "in.py", "--output", "out/new.py", "--format", "json", *options, code=1)
    assert status in statuses(json.loads(done.stdout)) if status else "error" in done.out
    assert words in done.err
    assert not Path("out").exists()
    return done


def run_ranks(script, ranks=(0, 1), env=None, arguments=()):
    """Starts the script once for each rank, all at once, and returns what each printed."""
    processes = [
        subprocess.Popen(
            [sys.executable, script, *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env={**os.environ, "RANK": str(rank), **(env or {})},
        )
        for rank in ranks
    ]
    outputs = [process.communicate(timeout=300)[0] for process in processes]
    assert [process.returncode for process in processes] == [0] * len(ranks), outputs
    return outputs


def git(*arguments, cwd="."):
    return subprocess.run(
        ["git", *map(str, arguments)], cwd=cwd, check=True, text=True, stdout=subprocess.PIPE
    ).stdout


def fault(call, effect, when=1):
    """Words to put before the program, so that a system call fails or the process is killed."""
    return (
        "env",
        "ASAN_OPTIONS=detect_leaks=0:exitcode=99",
        "strace",
        "-qq",
        "-o",
        "/dev/null",
        "-e",
        f"inject={call}:{effect}:when={when}",
    )


# Root passes permission checks only through its capabilities.
POWERLESS = ("setpriv", "--bounding-set=-all") if os.geteuid() == 0 else ()


def follow(page):
    """Runs the `sh` blocks of a page of the manual, and returns what they print."""
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    path = os.pathsep.join(
        [str(PROGRAM.parent), os.path.dirname(sys.executable), os.environ["PATH"]]
    )
    return subprocess.run(
        ["bash", "-ec", script],
        env={**os.environ, "PATH": path},
        check=True,
        text=True,
        stdout=subprocess.PIPE,
    ).stdout


def wrap_and_run(source, *options, env=None):
    """Patches a program and runs it; returns what it printed."""
    write("main.py", patched(source, *options))
    return run_ranks("main.py", [""], env)[0]


def read_trace(path):
    content = Path(path).read_bytes()
    trace = json.loads(gzip.decompress(content) if str(path).endswith(".gz") else content)
    return trace["traceEvents"] if isinstance(trace, dict) else trace


def keys_of(schema):
    for key, inner in schema.get("properties", {}).items():
        yield key
        for part in (inner, inner.get("items"), inner.get("additionalProperties")):
            yield from keys_of(part or {})
