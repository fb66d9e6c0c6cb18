"""`--package NAME --patch live` wraps a function in each kind of process."""

import subprocess
from pathlib import Path
from types import SimpleNamespace as Object

import pytest
from stand_in_packages import LIVE, install, patched_files, source, wrappings
from support import report, run, write

CORE = "vllm/v1/engine/core.py"
OUTPUTS = "vllm/v1/engine/output_processor.py"
OTHER_FILES = {
    "vllm": {
        CORE: source("EngineCore", "def step(self)", "def step_with_batch_queue(self)"),
        OUTPUTS: source("OutputProcessor", "def process_outputs(self, engine_core_outputs)"),
    },
    "sglang": {
        "sglang/srt/managers/detokenizer_manager.py": source(
            "DetokenizerManager", "def handle_batch_token_id_out(self, recv_obj)"
        ),
        "sglang/srt/managers/tokenizer_manager.py": source(
            "TokenizerManager", "async def _handle_batch_output(self, recv_obj)"
        ),
    },
    "lmdeploy": {
        "lmdeploy/pytorch/engine/engine_loop.py": source(
            "EngineLoop", "async def _main_loop_get_outputs(self, running, forward_inputs=None)"
        ),
    },
    "lightllm": {
        "lightllm/server/detokenization/manager.py": source(
            "DeTokenizationManager", "def gen_token_out(self)"
        ),
    },
    "tokenspeed": {
        "tokenspeed/runtime/engine/output_processor.py": source(
            "OutputProcessor", "def handle_batch_output(self, recv_obj)"
        ),
    },
}
OTHER_ROLES = {
    "vllm": {
        "step": "scheduler",
        "step_with_batch_queue": "scheduler",
        "process_outputs": "frontend",
    },
    "sglang": {"handle_batch_token_id_out": "frontend", "_handle_batch_output": "frontend"},
    "lmdeploy": {"_main_loop_get_outputs": "scheduler"},
    "lightllm": {"gen_token_out": "frontend"},
    "tokenspeed": {"handle_batch_output": "frontend"},
}
VLLM_ROLES = {"execute_model": "worker", **OTHER_ROLES["vllm"]}


def install_all(name):
    """Returns the worker's file and then the others, and the options that name their package."""
    worker, package = install(name)
    others = [write(f"r/{path}", text) for path, text in OTHER_FILES[name].items()]
    return [worker, *others], package


def all_wrappings(files):
    return {name: each for file in files for name, each in wrappings(file).items()}


def roles(files):
    return {name: each.get("role", "worker") for name, each in all_wrappings(files).items()}


@pytest.mark.parametrize("name", OTHER_ROLES)
def test_every_command_covers_every_file(name):
    files, package = install_all(name)
    originals = [file.read_bytes() for file in files]
    assert run(*package, *LIVE, "--dry-run").out.count("\n+++ ") == len(files)
    done = run(*package, *LIVE, "--in-place")
    assert done.out.split() == [str(file.resolve()) for file in files]
    assert set(roles(files[:1]).values()) == {"worker"}
    assert roles(files[1:]) == OTHER_ROLES[name] and "skipped" not in done.err
    status = run("status", "r").out
    assert all(file.name in status for file in files)
    assert not report(*package, *LIVE, "--in-place")["changed"]

    run("revert", "--source", files[-1], "--in-place")
    assert files[-1].name in run(*package, *LIVE, "--check", code=3).err
    run("revert", *package, "--in-place")
    assert [file.read_bytes() for file in files] == originals


def test_each_file_gets_an_override_and_a_mount():
    files, package = install_all("vllm")
    overrides = [Path("o", *file.parts[1:]).resolve() for file in files]
    mounts = run(*package, *LIVE, "--output=o", "--format=mounts", env={"PYTHONPATH": "r"}).out
    assert mounts.split() == [f"{a}:{b.resolve()}:ro" for a, b in zip(overrides, files)]
    assert roles(overrides) == VLLM_ROLES and not patched_files()
    # Those that are no longer wanted would go on being mounted, so they become plain copies.
    run(*package, *LIVE, "--output=o", "--set=role=worker")
    assert roles(overrides) == {"execute_model": "worker"}


def test_one_commit_holds_all_the_files():
    def git(*words):
        return subprocess.check_output(["git", "-C", "r", *words], text=True)

    files, package = install_all("vllm")
    git("init")
    git("config", "user.name", "A")
    git("config", "user.email", "a@example.com")
    git("add", ".")
    git("commit", "-m", "Start")
    run(*package, *LIVE, "--in-place", "--commit")
    assert set(git("diff", "--name-only", "HEAD~").split()) == {str(f)[2:] for f in files}


def test_a_function_that_a_release_lacks_is_skipped_with_a_note():
    files, package = install_all("vllm")
    write(f"r/{CORE}", source("EngineCore", "def step(self)"))
    files.pop().unlink()
    notes = [each for each in report(*package, *LIVE, "--in-place")["notes"] if "skipped" in each]
    assert roles(files) == {"execute_model": "worker", "step": "scheduler"}
    queue, outputs = notes
    assert "EngineCore.step_with_batch_queue" in queue and "output_processor.py" in outputs


def test_other_roles_do_not_make_up_for_an_unknown_worker():
    files, package = install_all("vllm")
    write(files[0], source("Engine", "def step(self)"))
    message = run(*package, *LIVE, "--in-place", code=1).err
    assert "looked for" in message and "EngineCore" not in message and not patched_files()


@pytest.mark.parametrize("shared", [True, False])
def test_the_users_settings_are_for_the_worker(shared):
    files, package = install_all("vllm")
    run(*package, *LIVE, "--output", "o")
    settings = ("--set=stage='mixed'", "--set=batch={'tokens': 7}", "--set=graphs=true")
    run(*package, "--in-place", *(settings + LIVE if shared else LIVE + settings))
    worker = wrappings(files[0])["execute_model"]
    assert worker["stage"](0, None, None) == "mixed"
    assert worker["batch"](0, None, None) == {"tokens": 7}
    for file in files[1:]:
        assert file.read_bytes() == Path("o", *file.parts[1:]).read_bytes()


def test_a_users_function_is_the_only_one_and_gets_nothing_from_the_recipe():
    files, package = install_all("vllm")
    run(*package, *LIVE, "--in-place", "--set=function=OutputProcessor.process_outputs")
    assert all_wrappings(files) == {"process_outputs": {"backend": "torch"}}


@pytest.mark.parametrize("role", ["worker", "scheduler", "frontend"])
def test_one_role_can_be_chosen_and_then_gets_the_users_settings(role):
    files, package = install_all("vllm")
    run(*package, *LIVE, "--in-place", f"--set=role={role}", "--set=stage='mixed'")
    assert roles(files) == {name: own for name, own in VLLM_ROLES.items() if own == role}
    assert all("stage" in each for each in all_wrappings(files).values())


@pytest.mark.parametrize("role", ["scheduler", "router"])
def test_a_role_without_a_known_function_is_an_error(role):
    _, package = install_all("sglang")
    assert f"'{role}'" in run(*package, *LIVE, "--in-place", f"--set=role={role}", code=1).err


def test_named_files_are_the_only_ones_edited():
    files, package = install_all("vllm")
    named = [f"--file={Path(*file.parts[2:])}" for file in files[:2]]
    assert "process_outputs" in run(*package, *LIVE, "--in-place", *named).err
    assert patched_files() == sorted(files[:2])


def test_a_refusal_in_another_role_writes_nothing_and_has_a_way_out():
    files, package = install_all("vllm")
    write(f"r/{CORE}", OTHER_FILES["vllm"][CORE] + "EngineCore().step()\n")
    assert "--set role=worker" in run(*package, *LIVE, "--in-place", code=1).err
    assert not patched_files()
    run(*package, *LIVE, "--in-place", "--set=role=worker")
    assert patched_files() == files[:1]


def test_a_worker_that_was_patched_without_a_batch_is_brought_up_to_date():
    files, package = install_all("vllm")
    run(*package, *LIVE, "--output", "o")
    run(*package, *LIVE, "--in-place", "--set=function=Worker.execute_model", "--set=stage=None")
    run(*package, *LIVE, "--in-place")
    for file in files:
        assert file.read_bytes() == Path("o", *file.parts[1:]).read_bytes()


@pytest.mark.parametrize("name", ["vllm", "sglang", "lmdeploy", "tokenspeed"])
def test_the_other_roles_count_the_requests_of_each_call(name):
    files, package = install_all(name)
    run(*package, *LIVE, "--in-place")
    requests = ["a", "b"] if name in ("vllm", "lmdeploy") else Object(rids=["a", "b"])
    found = [each for each in all_wrappings(files[1:]).values() if "batch" in each]
    assert found and all(each["batch"](0, None, requests) == {"requests": 2} for each in found)


def test_a_detokeniser_that_polls_takes_no_step_without_requests():
    files, package = install_all("lightllm")
    run(*package, *LIVE, "--in-place")
    stage = wrappings(files[1])["gen_token_out"]["stage"]
    assert [stage(0, Object(req_id_to_out=each)) for each in ({}, {1: 2})] == [None, "decode"]
