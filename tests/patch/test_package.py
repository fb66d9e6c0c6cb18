import os
import subprocess
from pathlib import Path

import pytest
from support import (
    POWERLESS,
    RECEIPT,
    ROOT,
    SAMPLE,
    SAMPLES,
    patched,
    report,
    run,
    write,
)

SITE = "usr/local/lib/python3.12/dist-packages"
EXECUTOR = "tensorrt_llm/_torch/pyexecutor/py_executor.py"
MANAGER = "tensorrt_llm/_torch/pyexecutor/profiling.py"
VISUAL = "tensorrt_llm/_torch/visual_gen/profiler.py"
TRTLLM = ("--package", "tensorrt_llm")
LMDEPLOY = "from torch.profiler import profile\nprofile()\n"


def shape(name):
    return (SAMPLES / f"shapes/{name}.py").read_bytes()


def install(site, files=None, version="1.2.0"):
    files = files or {EXECUTOR: SAMPLE.read_bytes()}
    name = next(iter(files)).split("/")[0]
    write(f"{site}/{name}/__init__.py", "raise SystemExit('never imported')\n")
    write(f"{site}/{name}-{version}.dist-info/METADATA", f"Name: {name}\nVersion: {version}\n")
    return [write(f"{site}/{path}", content) for path, content in files.items()][0]


def patched_files():
    return sorted(str(path) for path in Path().rglob("*.py") if RECEIPT in path.read_bytes())


@pytest.mark.parametrize(
    "site",
    [
        "r",
        "r/lib/python3.10/site-packages",
        f"r/{SITE}",
        "r/opt/conda/lib/python3.11/site-packages",
    ],
)
def test_kinds_of_root(site):
    file = install(site)
    write(f"{site}/tensorrt_llm_extra-9.dist-info/METADATA", "Version: 9\n")
    done = run(*TRTLLM, "--root", "r", "--in-place")
    assert done.out == f"{file.resolve()}\n" and file.read_bytes() == patched(SAMPLE.read_bytes())
    assert "tensorrt_llm 1.2.0" in done.err and "TLLM_PROFILE_START_STOP" in done.err
    run("revert", *TRTLLM, "--root", "r", "--in-place")
    assert file.read_bytes() == SAMPLE.read_bytes()


def test_the_advice_says_that_each_instance_has_a_rank_0():
    install("r")
    advice = run(*TRTLLM, "--root", "r", "--in-place").err
    assert "disaggregated serving each instance has its own rank 0" in advice


@pytest.mark.parametrize(
    "prefix, env",
    [
        ("v", {"VIRTUAL_ENV": "v"}),
        ("v", {"CONDA_PREFIX": "v"}),
        (".local", {}),
        ("v", {"PYTHONPATH": "x:v/lib/python3.12/site-packages", "VIRTUAL_ENV": "v"}),
    ],
)
def test_without_a_root(prefix, env):
    install(f"{prefix}/lib/python3.12/site-packages")
    Path(f"{prefix}/lib64").symlink_to("lib")
    assert report(*TRTLLM, "--in-place", env=env)["package"]["version"] == "1.2.0"
    assert len(patched_files()) == 1


@pytest.mark.parametrize(
    "name, content",
    [
        ("__editable__.tensorrt_llm-1.pth", "# note\nimport x\n{}\n"),
        ("tensorrt-llm.egg-link", "{}\n."),
        (
            "__editable___tensorrt_llm_1_finder.py",
            "MAPPING: dict[str, str] = {{'a': '/a', 'tensorrt_llm': '{}/tensorrt_llm'}}\n",
        ),
    ],
)
def test_editable_installs(tmp_path, name, content):
    install("image/checkout")
    write(f"v/lib/python3.12/site-packages/{name}", content.format(tmp_path / "image/checkout"))
    write(f"image/{SITE}/{name}", content.format("/checkout"))
    for root in ("v", "image"):
        (file,) = report(*TRTLLM, "--root", root, "--dry-run")["files"]
        assert file["source"] == f"{tmp_path}/image/checkout/{EXECUTOR}"


def test_none_or_several():
    Path("r").mkdir()
    assert "not installed" in run(*TRTLLM, "--root", "r", "--in-place", code=1).err
    install(f"r/{SITE}")
    install("r/usr/lib/python3/dist-packages", version="0.9")
    error = run(*TRTLLM, "--root", "r", "--in-place", code=1).err
    assert "(1.2.0)" in error and "(0.9)" in error and not patched_files()


def test_links_resolve_inside_the_root(tmp_path):
    outside = install("store")
    inside = install(f"r{tmp_path}/store")
    Path(f"r/{SITE}").mkdir(parents=True)
    Path(f"r/{SITE}/tensorrt_llm").symlink_to(tmp_path / "store/tensorrt_llm")
    inside.rename("r/real.py")
    inside.symlink_to("../" * 30 + "real.py")
    run(*TRTLLM, "--root", "r", "--in-place")
    assert outside.read_bytes() == SAMPLE.read_bytes() == Path("r/real.py").read_bytes()
    assert RECEIPT in inside.read_bytes()


def test_follows_the_profiler_and_gives_mounts(tmp_path):
    install(
        f"r/{SITE}",
        {
            EXECUTOR: shape("delegating"),
            MANAGER: shape("lazy_manager"),
            VISUAL: shape("visual_gen"),
        },
    )
    done = run(*TRTLLM, "--root", "r", "--output", "o", "--format", "mounts")
    assert done.out.splitlines() == [f"{tmp_path}/o/{f}:/{SITE}/{f}:ro" for f in (MANAGER, VISUAL)]
    assert patched_files() == [f"o/{MANAGER}", f"o/{VISUAL}"]
    assert Path(f"o/{MANAGER}").read_bytes() == patched(shape("lazy_manager"))


@pytest.mark.parametrize(
    "newer",
    [
        {EXECUTOR: SAMPLE.read_bytes() + b"newer = 1\n"},
        {EXECUTOR: shape("delegating"), MANAGER: shape("lazy_manager")},
    ],
)
def test_check_catches_a_stale_override(newer):
    arguments = (*TRTLLM, "--root", "r", "--output", "o")
    install("r")
    run(*arguments)
    run(*arguments, "--check")
    install("r", newer)
    assert "stale" in run(*arguments, "--check", code=3).err
    run(*arguments)
    run(*arguments, "--check")
    assert Path(f"o/{EXECUTOR}").read_bytes() != patched(SAMPLE.read_bytes())


@pytest.mark.parametrize(
    "files, words",
    [
        ({EXECUTOR: shape("cuda_only"), VISUAL: shape("visual_gen")}, "--patch window"),
        (
            {EXECUTOR: SAMPLE.read_bytes(), VISUAL: "torch.profiler.profile(with_stack=a)"},
            "run time",
        ),
        ({EXECUTOR: shape("visual_gen"), MANAGER: shape("lazy_manager")}, "rank-guard: missing"),
        ({"tensorrt_llm/moved.py": SAMPLE.read_bytes()}, "--file"),
    ],
)
def test_a_release_that_does_not_fit_fails_with_nothing_written(files, words):
    install("r", files)
    assert words in run(*TRTLLM, "--root", "r", "--in-place", code=1).err
    assert not patched_files()


@pytest.mark.parametrize("file", ["model_agent.py", "model_agent/profiler.py"])
def test_lmdeploy(file):
    path = install("r", {f"lmdeploy/pytorch/engine/{file}": LMDEPLOY})
    assert "LMDEPLOY_PROFILE" in run("--package", "lmdeploy", "--root", "r", "--in-place").err
    assert "profile(with_stack=True)" in path.read_text()


@pytest.mark.parametrize(
    "file, switch",
    [
        ("vllm/profiler/wrapper.py", "VLLM_TORCH_PROFILER_DIR"),
        ("sglang/srt/managers/scheduler_profiler_mixin.py", "SGLANG_PROFILE_WITH_STACK"),
        ("vllm_ascend/profiler/torch_npu_profiler.py", "with_modules"),
    ],
)
def test_packages_that_need_no_patch(file, switch):
    install("r", {file: LMDEPLOY})
    arguments = ("--package", file.split("/")[0], "--root", "r", "--in-place")
    assert switch in run(*arguments, code=1).err
    run(*arguments, "--patch", "with-stack")
    assert patched_files() == [f"r/{file}"]


def test_any_file_of_any_package():
    install("r", {"other/a/b.py": LMDEPLOY})
    arguments = ("--package", "other", "--root", "r", "--in-place", "--patch", "with-stack")
    run(*arguments, code=2)
    run(*arguments, "--file", "../other/a/b.py", code=1)
    run(*arguments, "--file", "a/b.py", "--file", "absent.py", code=1)
    run(*arguments, "--file", "a/b.py")
    assert patched_files() == ["r/other/a/b.py"]


STATIC = ROOT / "build-static/patch-executor"
ARM = ROOT / ("build-static" if os.uname().machine == "aarch64" else "build-static-aarch64")


@pytest.mark.parametrize(
    "before, program",
    [
        pytest.param((), STATIC, id="native"),
        pytest.param(("qemu-aarch64",), ARM / STATIC.name, id="aarch64", marks=pytest.mark.aarch64),
    ],
)
def test_the_static_builds(before, program):
    assert program.stat().st_size < 7_000_000
    assert b"INTERP" not in subprocess.check_output(["readelf", "-l", program])
    file = install("r")
    arguments = (*TRTLLM, "--root", "r", "--in-place")
    refusal = run(*arguments, "--commit", before=before, program=program, code=1).err
    assert "without libgit2" in refusal and not patched_files()
    run(*arguments, before=before, program=program)
    assert file.read_bytes() == patched(SAMPLE.read_bytes())
    assert "stacks on" in run("scan", "r", before=before, program=program).out


def test_bytecode_is_removed_inside_the_root_only(tmp_path):
    file = install(f"r/{SITE}")
    name = "cache/py_executor.cpython-312.pyc"
    outside, inside = write(name, "old"), write(f"r{tmp_path}/{name}", "old")
    (file.parent / "__pycache__").symlink_to(tmp_path / "cache")
    run(*TRTLLM, "--root", "r", "--in-place")
    assert outside.exists() and not inside.exists()


def revert_package(name, *options, **keywords):
    return run("revert", "--package", name, "--root", "r", *options, **keywords)


@pytest.mark.parametrize("name", ["tensorrt_llm", "vllm", "has_no_recipe"])
def test_revert_finds_every_file_with_a_receipt(name):
    files = {"other.py": LMDEPLOY, "a/b/.deep.py": LMDEPLOY.replace("\n", "\r"), "tool": LMDEPLOY}
    install("r", {f"{name}/{file}": text for file, text in files.items()})
    named = [f"--file={file}" for file in files]
    run("--package", name, "--root=r", *named, "--patch=with-stack", "--in-place")
    with_receipt = Path(f"r/{name}/other.py").read_bytes()
    bystanders = {
        write(f"r/{name}/quotes.py", b"s = '''\n" + with_receipt + b"'''\n"),
        write(f"r/{name}/binary.so", b"\0" + with_receipt),
        write(f"r/{name}/broken.py", "def (\n"),
        write(f"r/{name}/empty.py", ""),
        write("r/neighbour/a.py", with_receipt),
    }
    os.mkfifo(f"r/{name}/fifo.py")
    before = {file: file.read_bytes() for file in bystanders}

    revert_package(name, "--check", code=3)
    assert len(revert_package(name, "--in-place").out.splitlines()) == len(files)
    assert all(Path("r", name, file).read_bytes() == text.encode() for file, text in files.items())
    assert before == {file: file.read_bytes() for file in bystanders}
    assert "no file has a receipt" in revert_package(name, "--in-place").err


def test_revert_of_named_files_leaves_the_others():
    with_receipt = patched(LMDEPLOY, "--patch=with-stack")
    install("r", {"p/a.py": with_receipt, "p/b.py": with_receipt})
    revert_package("p", "--file=a.py", "--in-place")
    assert patched_files() == ["r/p/b.py"]
    assert "none of these files" in revert_package("p", "--file=a.py", "--in-place").err


def test_revert_follows_links_inside_the_root():
    with_receipt = patched(LMDEPLOY, "--patch=with-stack")
    install("r", {"p/a.py": with_receipt})
    files = [write(f"r/{name}", with_receipt) for name in ("p/a.py", "store/b.py", "shared/c.py")]
    neighbour = write("r/neighbour/d.py", with_receipt)
    links = {"twin.py": "a.py", "b.py": "/store/b.py", "sub": "/shared", "up": "..", "self": "."}
    for link, target in {**links, "loop": "loop", "dangling.py": "absent"}.items():
        Path("r/p", link).symlink_to(target)
    bytecode = write("r/p/__pycache__/twin.cpython-312.pyc", "old")
    done = revert_package("p", "--in-place")
    assert done.out.splitlines() == [str(file.resolve()) for file in files]
    assert all(file.read_text() == LMDEPLOY for file in files)
    assert neighbour.read_bytes() == with_receipt and not bytecode.exists()


def test_revert_rewrites_overrides_that_have_a_receipt():
    install("r", {"p/a.py": LMDEPLOY})
    run("--package=p", "--root=r", "--file=a.py", "--patch=with-stack", "--output=o")
    revert_package("p", "--output=o")
    assert Path("o/p/a.py").read_text() == LMDEPLOY


@pytest.mark.parametrize("trouble", ["edited", "broken", "unreadable file", "unreadable folder"])
def test_revert_writes_nothing_unless_it_can_revert_all(trouble):
    with_receipt = patched(LMDEPLOY, "--patch=with-stack")
    good = install("r", {"p/a.py": with_receipt})
    prefix = {"edited": b"x = 1\n", "broken": b"x = (\n"}.get(trouble, b"")
    bad = write("r/p/sub/b.py", prefix + with_receipt)
    if not prefix:
        (bad if trouble == "unreadable file" else bad.parent).chmod(0)
    done = revert_package("p", "--in-place", code=1, before=POWERLESS)
    bad.parent.chmod(0o755)
    assert "p/sub" in done.err and good.read_bytes() == with_receipt
