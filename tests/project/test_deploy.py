"""The Kubernetes and Slurm samples in real containers. Stand-ins start them, and serve."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from capturing import until
from images import DOCKERFILE, EXECUTOR, SITE
from support import PROGRAM, SAMPLE, SAMPLES, needs_torch, patched, read_trace, write

pytestmark = pytest.mark.images

MANAGER = "tensorrt_llm/_torch/pyexecutor/profiling.py"
VISUAL = "tensorrt_llm/_torch/visual_gen/profiler.py"
POD = SAMPLES / "deploy/kubernetes.yaml"
JOB = SAMPLES / "deploy/slurm.sbatch"
STEP = b"    def _forward_step(self, scheduled_requests):\n        return 7\n\n"


def shape(name):
    return (SAMPLES / f"shapes/{name}.py").read_bytes()


def with_step(source):
    """The shapes show only the profiler, and leave out the step function that `live` wraps."""
    if b"class PyExecutor" not in source:
        return source + b"class PyExecutor:\n" + STEP
    return re.sub(rb"class PyExecutor\b.*\n", lambda line: line[0] + STEP, source)


CLASSIC = {EXECUTOR: SAMPLE.read_bytes().replace(b"batch", b"scheduled_requests")}
# The files of each release, and those of them that build a profiler.
RELEASES = {
    "cuda only": ({EXECUTOR: with_step(shape("cuda_only"))}, []),
    "classic": (CLASSIC, [EXECUTOR]),
    "path per rank": ({EXECUTOR: with_step(shape("path_per_rank"))}, [EXECUTOR]),
    "coroutine": ({EXECUTOR: with_step(shape("coroutine"))}, [EXECUTOR]),
    "lazy manager": (
        {
            EXECUTOR: with_step(shape("delegating")),
            MANAGER: shape("lazy_manager"),
            VISUAL: shape("visual_gen"),
        },
        [MANAGER, VISUAL],
    ),
}

# Leaves what a server would have seen in /work, which is the test's folder.
OBSERVING_SERVER = f"""
#!/bin/sh
echo "$LD_LIBRARY_PATH $*" >/work/started
cp -R /{SITE} /work/seen
"""
STEPPING_SERVER = f"""
#!{sys.executable} -B
import os, sys, time, torch
sys.path.append("/{SITE}")
from tensorrt_llm._torch.pyexecutor.py_executor import PyExecutor
executor, requests = PyExecutor(rank=0), torch.ones(8, 64)
requests.context_requests, requests.generation_requests = [], [1]
deadline = time.monotonic() + 200
while not os.path.exists("/work/stop") and time.monotonic() < deadline:
    executor._forward_step(requests)
    open("/work/started", "w").close()
    time.sleep(0.01)
"""
SRUN = """
#!/bin/bash
while [[ $1 = --* ]]; do
    case $1 in
    --container-image=*) container=${{1#*=}} ;;
    --container-mounts=*) mounts=${{1#*=}} ;;
    esac
    shift
done
[[ $mounts != *, ]] || exit 1
exec {run} --env "PATCH_EXECUTOR_CONTROL=$PATCH_EXECUTOR_CONTROL" \\
    --volume ${{mounts//,/ --volume }} "$container" "$@"
"""


def volumes():
    return [f"--volume={Path.cwd()}:/work", f"--volume={sys.prefix}:{sys.prefix}:ro"]


def example(sample, start):
    """The words of the command that a sample's comment shows."""
    return shlex.split(re.search(rf"(?m)^#   ({re.escape(start)} .*)", sample.read_text())[1])


class Pod:
    def __init__(self, store, container):
        (self.spec,) = yaml.safe_load(POD.read_text())["spec"]["containers"]
        self.store, self.container = store, container
        Path("traces").mkdir()

    def inside(self, *options):
        (mount,) = self.spec["volumeMounts"]
        traces = f"--volume={Path.cwd()}/traces:{mount['mountPath']}"
        return [*self.store.run_command(*volumes(), traces, *options), self.container]

    def start_command(self, **changes):
        env = {each["name"]: each["value"] for each in self.spec["env"]} | changes
        options = [f"--env={name}={value}" for name, value in env.items()]
        return [*self.inside(*options), *self.spec["command"], *self.spec["args"]]

    def capture_command(self):
        words = example(POD, "kubectl exec")
        return [*self.inside(), *words[words.index("--") + 1 :]]


class Job:
    def __init__(self, store, container):
        self.container = container
        shutil.copy(PROGRAM, ".")
        write("bin/srun", SRUN.format(run=shlex.join(store.run_command(*volumes())))).chmod(0o755)

    def start_command(self, **changes):
        env = {"PATH": f"{Path.cwd()}/bin:{os.environ['PATH']}", "SLURM_JOB_ID": 7, **changes}
        settings = [f"{name}={value}" for name, value in env.items()]
        return ["env", *settings, "bash", JOB, self.container, "trtllm-serve", "--host", "0.0.0.0"]

    def capture_command(self):
        return [word.replace("JOB_ID", "7") for word in example(JOB, "./patch-executor capture")]


@pytest.fixture(scope="module")
def unpatched(store):
    return store.build("pod", DOCKERFILE, f"--build-arg=BASE={store.system}", "--target=unpatched")


@pytest.fixture
def deploy(store, unpatched):
    """Puts a release and a server into a new container, which is quicker than an image of each."""

    def deploy(sample, files, server=OBSERVING_SERVER):
        container = store.container(unpatched if sample is Pod else store.system)
        store.install(container, files)
        write(store.files(container) / "usr/local/bin/trtllm-serve", server).chmod(0o755)
        return sample(store, container)

    return deploy


def changed_for_the_server(files):
    started = Path("started").read_text()
    assert started.startswith("/usr/local/tensorrt/lib ") and "--host 0.0.0.0" in started
    seen = {path: Path("seen", path).read_bytes() for path in files}
    return {path: content for path, content in seen.items() if content != files[path]}


@pytest.mark.parametrize("sample", [Pod, Job])
@pytest.mark.parametrize("release", RELEASES)
def test_the_server_sees_the_live_recipe(deploy, sample, release):
    files, _ = RELEASES[release]
    deployed = deploy(sample, files)
    subprocess.run(deployed.start_command(), check=True)
    changed = changed_for_the_server(files)
    assert list(changed) == [EXECUTOR] and b"_patch_executor_live" in changed[EXECUTOR]


@pytest.mark.parametrize("sample", [Pod, Job])
@pytest.mark.parametrize("release", RELEASES)
def test_the_server_sees_its_own_profiler_patched_or_does_not_start(deploy, sample, release):
    files, profilers = RELEASES[release]
    deployed = deploy(sample, files)
    done = subprocess.run(deployed.start_command(PATCH_OPTIONS="--patch tensorrt_llm"))
    if not profilers:
        assert done.returncode == 1 and not Path("started").exists()
        return
    expected = {
        path: patched(files[path], *(["--patch", "with-stack"] if path == VISUAL else []))
        for path in profilers
    }
    assert done.returncode == 0 and changed_for_the_server(files) == expected


def test_a_pod_that_has_the_live_recipe_needs_to_write_no_code(store, deploy):
    pod = deploy(Pod, CLASSIC)
    live = "patch-executor --package tensorrt_llm --in-place --patch live".split()
    subprocess.run([*pod.inside(), *live], check=True)
    site = store.files(pod.container) / SITE
    read_only = pod.inside(f"--volume={site}:/{SITE}:ro", "--env=PATCH_OPTIONS=--patch live")
    subprocess.run([*read_only, *pod.spec["command"], *pod.spec["args"]], check=True)
    assert list(changed_for_the_server(CLASSIC)) == [EXECUTOR]


@contextlib.contextmanager
def serving(command):
    with subprocess.Popen(command) as server:
        try:
            until(lambda: Path("started").exists() or server.poll() is not None)
            yield
        finally:
            Path("stop").touch()
    assert server.returncode == 0


@needs_torch
@pytest.mark.parametrize("sample", [Pod, Job])
def test_the_capture_that_the_sample_shows(deploy, sample):
    deployed = deploy(sample, CLASSIC, STEPPING_SERVER)
    with serving(deployed.start_command()):
        subprocess.run(deployed.capture_command(), check=True)
    (trace,) = Path("traces").rglob("*.json.gz")
    names = [event.get("name", "") for event in read_trace(trace)]
    assert names.count("aten::softmax") == 5
    assert any(re.search(r"py_executor\.py\(\d+\): _forward_step", name) for name in names)
