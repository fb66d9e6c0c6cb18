"""Real vLLM on a CPU: a copy of the package that tests may patch, and servers that run from it."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pytest
import vllm_traffic
from serving import wait_until
from support import report, run

HERE = Path(__file__).resolve().parent
OFFLINE = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_LOOPBACK_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
}
SMALL = {
    "VLLM_CPU_OMP_THREADS_BIND": "all|all",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}


class Setup(NamedTuple):
    workers: int
    is_compiled: bool

    def __str__(self):
        return f"{'compiled' if self.is_compiled else 'eager'}{self.workers}"


# Each setup costs a server's start, so these two cover both choices between them.
COMPILED = Setup(workers=1, is_compiled=True)
TWO_WORKERS = Setup(workers=2, is_compiled=False)
SETUPS = [COMPILED, TWO_WORKERS]


def only_on(*setups):
    """Marks a test that takes `server`, so that it runs on these setups alone."""
    return pytest.mark.parametrize("server", setups, indirect=True, ids=str)


class Installation:
    """The package, the model and the caches, which all servers share."""

    def __init__(self, source, folder):
        self.folder = folder
        self.site, self.model, self.cache = folder / "site", folder / "model", folder / "cache"
        needs_cuda = shutil.ignore_patterns("*.so")
        for part in (source / "vllm", *source.glob("vllm-*.dist-info")):
            shutil.copytree(part, self.site / part.name, ignore=needs_cuda)
        script = [sys.executable, HERE / "make_model.py", self.model]
        subprocess.run(script, check=True, env={**os.environ, **OFFLINE})

    def fingerprint(self):
        """Every file's hash, but for the bytecode that Python writes as it likes."""
        return {
            path: hashlib.sha256(path.read_bytes()).hexdigest()
            for path in self.site.rglob("*")
            if path.is_file() and path.suffix != ".pyc"
        }

    @contextlib.contextmanager
    def patched(self):
        """Applies `live`, and afterwards checks that `revert` restores every byte."""
        original = self.fingerprint()
        package = ("--package", "vllm", "--root", self.site, "--in-place")
        run(*package, "--patch", "live")
        assert self.fingerprint() != original
        try:
            yield
        finally:
            run("revert", *package)
            assert self.fingerprint() == original


class Server:
    """Use it in a `with` statement, which waits until it serves and at the end stops it."""

    def __init__(self, installation, setup):
        self.installation, self.setup = installation, setup
        # Its name is short, since it holds sockets, whose paths have at most 107 bytes.
        self.folder = Path(tempfile.mkdtemp(prefix="", dir=installation.folder))
        self.control, self.plant = self.folder / "control", self.folder / "plant"
        self.plant.touch()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]

    def command(self):
        eager = ["--enforce-eager", "-O", json.dumps({"custom_ops": ["none"]})]
        return [
            *(sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", self.installation.model),
            *("--served-model-name=tiny", "--host=127.0.0.1", f"--port={self.port}"),
            *("--dtype=float32", "--max-model-len=2048", "--max-num-seqs=16", "--block-size=16"),
            *("--max-num-batched-tokens=256", "--disable-uvicorn-access-log"),
            "--worker-cls=gpu_like_worker.GpuLikeWorker",
            f"--tensor-parallel-size={self.setup.workers}",
            *([] if self.setup.is_compiled else eager),
        ]

    def environment(self):
        """It takes nothing but PATH from the user's, so that no setting of theirs counts."""
        return {
            **OFFLINE,
            **SMALL,
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": f"{self.installation.site}:{HERE / 'shim'}",
            "HOME": self.folder,
            "TMPDIR": self.folder,
            "XDG_CACHE_HOME": self.installation.cache,
            "TORCHINDUCTOR_CACHE_DIR": self.installation.cache / "inductor",
            "PATCH_EXECUTOR_CONTROL": self.control,
            "PLANT": self.plant,
            "VLLM_TORCH_PROFILER_DIR": self.folder / "profiles",
            "PIECEWISE": "1" if self.setup.is_compiled else "",
        }

    def __enter__(self):
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(
                self.command(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                cwd=self.folder,
                env=self.environment(),
                start_new_session=True,
            )
        try:
            is_ready = "Application startup complete"
            wait_until(lambda: is_ready in self.log(), self.process, seconds=900)
            self.greedy_text(vllm_traffic.PAIR)  # The first request is slow.
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        print(self.log()[-4000:])  # pytest shows it only for a failure.
        self.process.terminate()
        try:
            self.process.wait(timeout=60)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)  # No worker may outlive the tests.

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def greedy_text(self, request):
        return vllm_traffic.greedy_text(self.port, request)

    def steady_traffic(self, *requests):
        """Each request is sent again as soon as it is answered."""
        return vllm_traffic.traffic(self.port, requests or vllm_traffic.VARIED)

    def light_traffic(self, request=vllm_traffic.SHORT):
        """One request a second, between which the workers wait."""
        return vllm_traffic.traffic(self.port, [request], period=1)

    @contextlib.contextmanager
    def planted(self, *faults):
        """Switches on some faults of shim/planted.py."""
        try:
            self.switch_faults(faults)
            yield
        finally:
            self.switch_faults([])

    def switch_faults(self, faults):
        self.plant.write_text(" ".join(faults))
        time.sleep(0.5)  # Each process reads the file five times a second.

    def profile(self, request):
        """Serves one request under vLLM's own profiler, and gives the API server's trace."""
        vllm_traffic.post(self.port, "/start_profile")
        try:
            self.greedy_text(request)
        finally:
            vllm_traffic.post(self.port, "/stop_profile")
        return max((self.folder / "profiles").glob("*async_llm*"))

    def capture_options(self):
        return ["--ranks=all", "--timeout=30", f"--output={self.folder / 'traces'}"]

    def capture(self, *options, code=0):
        """Captures all ranks, and gives the command's JSON."""
        control = f"--control={self.control}"
        return report("capture", control, *self.capture_options(), *options, code=code)

    def workers(self):
        """What `capture --list` says of each worker that has run a step."""
        processes = report("capture", "--list", f"--control={self.control}")["processes"]
        return [each for each in processes if each["steps"] and each["role"] == "worker"]

    @contextlib.contextmanager
    def memory_growth(self):
        """Gives a list, which at the end has the most megabytes by which each worker had grown."""
        before, growth = {}, []
        for pid in [worker["pid"] for worker in self.workers()]:
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # This resets the peak.
            before[pid] = peak_megabytes(pid)
        yield growth
        growth.extend(peak_megabytes(pid) - size for pid, size in before.items())


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]) >> 10
