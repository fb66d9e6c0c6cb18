"""The manual's Dockerfile lines and the sample Dockerfile, built into real images."""

import re
import subprocess

import pytest
from images import DOCKERFILE, EXECUTOR, SITE, BuildahError
from support import PROGRAM, ROOT, SAMPLE, SAMPLES, patched, reverted, write

pytestmark = pytest.mark.images

WORKER = "vllm/v1/worker/gpu_worker.py"
PACKAGES = {
    EXECUTOR: SAMPLE.read_bytes().replace(b"batch", b"scheduled_requests"),
    WORKER: b"class Worker:\n    def execute_model(self, scheduler_output):\n        pass\n",
}


@pytest.fixture(scope="module")
def base(store):
    return store.serving_image("base", PACKAGES)


def build_line(store, base, line):
    text = f"FROM {base}\nCOPY patch-executor /usr/local/bin/\n{line}\n"
    return store.build("line", write("Dockerfile", text))


def changed_files(store, image):
    site = store.files(store.container(image)) / SITE
    found = {path: (site / path).read_bytes() for path in PACKAGES}
    return {path: content for path, content in found.items() if content != PACKAGES[path]}


def is_live(path, content):
    return b"_patch_executor_live" in content and reverted(content) == PACKAGES[path]


def test_the_default_edits_in_an_image(store, base):
    image = build_line(store, base, "RUN patch-executor --package tensorrt_llm --in-place")
    assert changed_files(store, image) == {EXECUTOR: patched(PACKAGES[EXECUTOR])}


def blocks_of_the_manual():
    pages = "".join((ROOT / page).read_text() for page in ("README.md", "docs/images.md"))
    blocks = sorted(set(re.findall(r"```dockerfile\n(.*?)```", pages, re.S)))
    assert {"pip install" in lines for lines in blocks} == {False, True}
    return blocks


@pytest.mark.parametrize("lines", blocks_of_the_manual(), ids=lambda lines: lines.split()[1])
def test_the_lines_of_the_manual(store, base, lines):
    if "pip install" in lines:
        base = store.with_pip("pip", base)
    image = store.build("manual", write("Dockerfile", f"FROM {base}\n{lines}"))
    changed = changed_files(store, image)
    assert list(changed) == [WORKER] and is_live(WORKER, changed[WORKER])
    command = [*store.run_command(), store.container(image), "patch-executor", "capture", "--list"]
    subprocess.run(command, check=True)


def test_the_sample_patches_by_default_and_a_container_can_revert(store, base):
    image = store.build("sample", DOCKERFILE, "--build-arg", f"BASE={base}")
    assert changed_files(store, image) == {EXECUTOR: patched(PACKAGES[EXECUTOR])}
    container = store.container(image)
    revert = "patch-executor revert --package tensorrt_llm --in-place".split()
    subprocess.run([*store.run_command(), container, *revert], check=True)
    assert (store.files(container) / SITE / EXECUTOR).read_bytes() == PACKAGES[EXECUTOR]


@pytest.mark.parametrize("options, path", [((), EXECUTOR), (("--build-arg=PACKAGE=vllm",), WORKER)])
def test_the_live_stage(store, base, options, path):
    image = store.build("live", DOCKERFILE, f"--build-arg=BASE={base}", "--target=live", *options)
    changed = changed_files(store, image)
    assert list(changed) == [path] and is_live(path, changed[path])


def test_the_tool_stage_needs_no_base_and_holds_the_program_alone(store):
    # BuildKit reads the FROM of every stage, which buildah does not.
    assert re.search(r"(?m)^ARG BASE=\S", DOCKERFILE.read_text())
    container = store.container(store.build("tool", DOCKERFILE, "--target=tool"))
    (program,) = [path for path in store.files(container).rglob("*") if path.is_file()]
    assert program.read_bytes() == PROGRAM.read_bytes()
    command = [*store.run_command(), container, "/usr/local/bin/patch-executor", "--version"]
    assert subprocess.check_output(command).startswith(b"patch-executor ")


def test_a_release_that_does_not_fit_fails_the_build_with_the_reason(store):
    base = store.serving_image("old", {EXECUTOR: (SAMPLES / "shapes/cuda_only.py").read_bytes()})
    with pytest.raises(BuildahError, match="--patch window"):
        store.build("sample", DOCKERFILE, "--build-arg", f"BASE={base}")
