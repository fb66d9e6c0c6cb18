"""`--package NAME --patch live`, on stand-ins with the shapes of the real releases."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace as Object

import pytest
import yaml
from capturing import StandIn, capture, stays
from stand_in_packages import LIVE, RELEASES, install, patched_files, source, wrappings
from support import ROOT, SAMPLE, report, run, write

PROFILER = "import torch\ntorch.profiler.profile()\n"


def stages(release):
    """Patches a stand-in, and returns the stage of each wrapped function, in order."""
    file, package = install(release)
    run(*package, *LIVE, "--in-place")
    return [
        lambda *arguments, self=None, stage=each["stage"]: stage(0, self, *arguments)
        for each in wrappings(file).values()
    ]


def test_each_built_in_alternative_has_a_stand_in():
    listed = []
    for path in (ROOT / "patches").glob("*.yaml"):
        package = yaml.safe_load(path.read_text()).get("package", {})
        items = package.get("live", [])
        alternatives = [each for each in items if not {"called-by", "role"} & each.keys()]
        listed += [f"{package['name']}/{each['file']}" for each in alternatives]
    assert sorted(listed) == sorted(path for path, _ in RELEASES.values())


@pytest.mark.parametrize("release", RELEASES)
def test_apply_again_check_and_revert(release):
    file, package = install(release)
    original = file.read_bytes()
    run(*package, *LIVE, "--check", code=3)
    done = run(*package, *LIVE, "--in-place")
    assert done.out == f"{file.resolve()}\n" and "`patch-executor capture`" in done.err
    result = file.read_bytes()
    assert result.startswith(original) and result != original
    backend = "torch_npu" if "ascend" in release else "torch"
    assert {each["backend"] for each in wrappings(file).values()} == {backend}
    environment = {**os.environ, "PATCH_EXECUTOR_CONTROL": str(Path("control").resolve())}
    subprocess.run([sys.executable, file], check=True, env=environment)

    run(*package, *LIVE, "--check")
    assert not report(*package, *LIVE, "--in-place")["changed"] and file.read_bytes() == result
    run("revert", *package, "--in-place")
    assert file.read_bytes() == original


@pytest.mark.parametrize(
    "release, flag",
    [
        ("lmdeploy", "--backend pytorch"),
        ("old lmdeploy", "--backend pytorch"),
        ("transformers", "--continuous-batching"),
    ],
)
def test_the_advice_names_the_flag_without_which_no_step_comes(release, flag):
    _, package = install(release)
    assert flag in run(*package, *LIVE, "--in-place").err
    assert any(flag in note for note in report(*package, *LIVE, "--in-place")["notes"])


@pytest.mark.parametrize("function", ["BaseModelAgent._async_step", "Engine.step"])
def test_capture_repeats_the_advice_when_the_function_never_ran(function):
    server = StandIn("a", stays("waiting"), functions=[function], steps=0)
    try:
        message = capture("--timeout", "1", code=1).err
    finally:
        server.stop()
    assert "no step" in message
    assert ("--backend pytorch" in message) == function.startswith("BaseModelAgent")


def test_an_override_and_its_mount():
    file, package = install("sglang")
    override = Path("o/sglang/srt/managers/scheduler.py").resolve()
    run(*package, *LIVE, "--output", "o", "--check", code=3)
    mounts = run(*package, *LIVE, "--output=o", "--format=mounts", env={"PYTHONPATH": "r"}).out
    assert mounts == f"{override}:{file.resolve()}:ro\n"
    assert list(wrappings(override)) == ["run_batch"] and not patched_files()
    run(*package, *LIVE, "--output", "o", "--check")
    run("revert", *package, "--output", "o")
    assert override.read_bytes() == file.read_bytes()


def test_only_the_first_alternative_that_fits_is_taken():
    older_engine, package = install("ascend")
    file, _ = install("old ascend")
    run(*package, *LIVE, "--in-place")
    assert patched_files() == [file] and not wrappings(older_engine)


@pytest.mark.parametrize("shared", [True, False])
def test_the_users_settings_win(shared):
    file, package = install("ascend")
    run(*package, *LIVE, "--in-place")
    settings = ("--set", "stage='mixed'", "--set", "backend=torch")
    run(*package, "--in-place", *(settings + LIVE if shared else LIVE + settings))
    (wrapping,) = wrappings(file).values()
    assert wrapping["backend"] == "torch" and wrapping["stage"](0, None, None) == "mixed"


def test_a_named_function_is_looked_for_in_the_step_functions_file():
    file, package = install("lightllm")
    run(*package, *LIVE, "--in-place", "--set", "function=TpPartBaseModel.forward")
    assert wrappings(file) == {"forward": {"backend": "torch"}}
    assert "found no def" in run(*package, *LIVE, "--check", "--set", "function=f", code=1).err


def test_a_known_function_in_a_file_that_has_moved():
    file, package = install("vllm")
    moved = file.rename("r/vllm/moved.py")
    run(*package, *LIVE, "--in-place", code=1)
    run(*package, *LIVE, "--in-place", "--file", "moved.py")
    assert "stage" in wrappings(moved)["execute_model"]


@pytest.mark.parametrize("release", RELEASES)
def test_an_unknown_release_and_the_way_out(release):
    file, package = install(release)
    write(file, source("Engine", "def step(self)"))
    message = run(*package, *LIVE, "--in-place", code=1).err
    inner = "/".join(file.parts[2:])
    assert all(words in message for words in ("looked for", inner, "--set function="))
    assert not patched_files()
    run(*package, *LIVE, "--in-place", "--set", "function=Engine.step")
    assert list(wrappings(file)) == ["step"]


def test_some_of_the_functions_are_not_enough():
    file, package = install("lightllm")
    write(file, source("TpPartBaseModel", "def forward(self, model_input)"))
    assert "microbatch_overlap_decode" in run(*package, *LIVE, "--in-place", code=1).err


def test_a_renamed_parameter_is_refused_with_the_way_out():
    file, package = install("sglang")
    write(file, source("Scheduler", "def run_batch(self, work)"))
    message = run(*package, *LIVE, "--in-place", code=1).err
    assert "'batch'" in message and "--set stage=" in message
    assert "no sizes" in run(*package, *LIVE, "--in-place", "--set", "stage=work.stage").err
    assert "batch" not in wrappings(file)["run_batch"]


def test_a_broken_file_is_not_called_an_unknown_release():
    file, package = install("vllm")
    write(file, "class Worker(:\n")
    message = run(*package, *LIVE, "--in-place", code=1).err
    assert "gpu_worker.py:1" in message and "looked for" not in message


@pytest.mark.parametrize("more", [(), ("--file", "a.py")])
def test_an_unknown_package(more):
    write("r/other/__init__.py", "")
    done = run("--package", "other", "--root", "r", *LIVE, "--check", *more, code=2)
    assert "--set function=" in done.err


@pytest.mark.parametrize(
    "release, code",
    [("vllm", 1), ("ascend", 1), ("sglang", 1), ("lightllm", 2), ("tokenspeed", 2)]
    + [("transformers", 2)],
)
def test_without_a_recipe_the_error_mentions_live(release, code):
    _, package = install(release)
    assert "--patch live" in run(*package, "--in-place", code=code).err
    assert not patched_files()


def test_the_default_recipes_mention_live_and_go_with_it():
    file, package = install("tensorrt_llm")
    write(file, SAMPLE.read_text().replace("batch", "scheduled_requests"))
    assert "--patch live" in run(*package, "--in-place").err
    assert not wrappings(file)
    advice = run(*package, "--in-place", "--patch", "tensorrt_llm", *LIVE).err
    assert "TLLM_PROFILE_START_STOP" in advice and "`patch-executor capture`" in advice
    assert list(wrappings(file)) == ["_forward_step"] and "with_stack=True" in file.read_text()


def test_a_named_file_of_a_package_without_default_recipes_gets_the_usual_ones():
    _, package = install("lightllm")
    file = write("r/lightllm/executor.py", SAMPLE.read_bytes())
    run(*package, "--in-place", "--file", "executor.py")
    assert b"with_stack=True" in file.read_bytes()


def test_with_another_recipe_each_goes_to_its_own_file():
    file, package = install("sglang")
    write(file, PROFILER + file.read_text())
    both = (*package, *LIVE, "--patch", "with-stack", "--in-place")
    assert "no known file" in run(*both, code=1).err and not patched_files()
    profiler = write("r/sglang/srt/managers/scheduler_profiler_mixin.py", PROFILER)
    run(*both)
    assert "with_stack=True" in profiler.read_text() and not wrappings(profiler)
    assert file.read_text().startswith(PROFILER) and list(wrappings(file)) == ["run_batch"]


@pytest.mark.parametrize("order", [("lmdeploy", "live"), ("live", "lmdeploy")])
def test_a_step_functions_file_that_is_listed_for_the_profiler_too(order):
    file, package = install("lmdeploy")
    profiler = write(file.with_name("profiler.py"), PROFILER)
    run(*package, "--in-place", *(f"--patch={name}" for name in order))
    assert "with_stack=True" in profiler.read_text() and not wrappings(profiler)
    assert list(wrappings(file)) == ["_async_step"]


def test_an_override_of_a_file_that_no_longer_has_the_step_function_is_reset():
    old, package = install("old ascend")
    run(*package, *LIVE, "--output", "o")
    write(old, "NPUWorker = None\n")
    install("ascend")
    run(*package, *LIVE, "--output", "o")
    assert Path("o/vllm_ascend/worker/worker_v1.py").read_text() == old.read_text()
    assert wrappings(Path("o/vllm_ascend/worker/worker.py"))


def test_other_recipes_need_a_file_where_only_step_functions_are_known():
    _, package = install("lightllm")
    assert "--file" in run(*package, "--patch", "with-stack", "--in-place", code=1).err


OWN = (
    "format: 1\nname: own\npackage:\n  name: engine\n  live:\n    - {file: %s, functions: {%s}}\n"
)
ENGINE = ("--package", "engine", "--root", "r", "--in-place", "--patch", "own.yaml")


def test_a_users_own_description():
    write("r/engine/__init__.py", "")
    file = write("r/engine/a.py", source("E", "def step(self, batch)", "def idle(self)"))
    write("own.yaml", OWN % ("a.py", "E.step: batch, E.idle: null"))
    run(*ENGINE)
    run(*ENGINE, *LIVE, "--check")
    found = wrappings(file)
    assert found["step"]["stage"](0, None, "decode") == "decode" and "stage" not in found["idle"]
    run(*ENGINE, "--set", "backend=torch_npu")
    assert wrappings(file)["step"]["backend"] == "torch_npu"


@pytest.mark.parametrize(
    "file, functions, words",
    [
        ("a.py", "", "functions is empty"),
        ("a.py", "a b: x", "not a Python name"),
        ("a.py", "f: x +", "own.yaml:6"),
        ("a.py", "f: {batch: x +}", "own.yaml:6"),
        ("a.py", "f: {size: x}", "unknown key 'size'"),
        ("a.py, role: router", "f: x", "'router' is not a role"),
        ("a.py, role: frontend, called-by: g", "f: x", "only for the role worker"),
        ("../a.py", "f: x", "not inside the package"),
    ],
)
def test_a_bad_description(file, functions, words):
    write("r/engine/__init__.py", "")
    write("own.yaml", OWN % (file, functions))
    assert words in run(*ENGINE, *LIVE, code=1).err


def test_the_stages_of_tensorrt_llm():
    (stage,) = stages("tensorrt_llm")
    found = [
        stage(Object(context_requests=context, generation_requests=generation))
        for context, generation in [([], []), ([1], []), ([], [1]), ([1], [2])]
    ]
    assert found == [None, "prefill", "decode", "mixed"]


@pytest.mark.parametrize("release", ["vllm", "ascend", "old ascend"])
def test_the_stages_of_vllm(release):
    (stage,) = stages(release)
    for tokens, drafts, expected in [
        ({}, {}, None),
        ({"a": 512, "b": 2}, {}, "prefill"),
        ({"a": 1, "b": 1}, {}, "decode"),
        ({"a": 4, "b": 1}, {"a": [5, 6, 7]}, "decode"),
        ({"a": 4, "b": 4}, {"a": [5, 6, 7]}, "mixed"),
    ]:
        output = Object(num_scheduled_tokens=tokens, scheduled_spec_decode_tokens=drafts)
        assert stage(output) == expected


def test_the_stages_of_sglang():
    (stage,) = stages("sglang")
    for modes, some_rank_prefills, expected in [
        ("EXTEND SPLIT_PREFILL DLLM_EXTEND", False, "prefill"),
        ("DECODE IDLE TARGET_VERIFY DRAFT_EXTEND DRAFT_EXTEND_V2", False, "decode"),
        ("MIXED", False, "mixed"),
        ("PREBUILT DUMMY_FIRST", False, None),
        ("EXTEND MIXED DECODE IDLE", True, "prefill"),
    ]:
        for mode in modes.split():
            batch = Object(forward_mode=Object(name=mode), is_extend_in_batch=some_rank_prefills)
            assert stage(batch) == expected, mode


def test_the_stages_of_lmdeploy():
    (stage,) = stages("lmdeploy")
    assert stage(None, Object()) == stage(Object(is_dummy=False, is_decoding=True)) == "decode"
    assert stage(Object(is_dummy=False, is_decoding=False), Object()) == "prefill"
    assert stage(Object(is_dummy=True, is_decoding=True)) is None


def test_the_stages_of_old_lmdeploy():
    (stage,) = stages("old lmdeploy")
    assert stage(Object(is_decoding=True)) == "decode"
    assert stage(Object(is_decoding=False)) == "prefill"
    assert stage(Object(is_decoding=True), True) is None


class Tensor:
    def __bool__(self):
        raise AssertionError("this would wait for the device")

    __eq__ = __ne__ = __bool__


@pytest.mark.parametrize("field", ["mtp_draft_input_hiddens", "deepseekv3_mtp_draft_input_hiddens"])
def test_the_stages_of_lightllm(field):
    forward, overlap_prefill, overlap_decode = stages("lightllm")
    prefill, decode = (Object(is_prefill=each, **{field: None}) for each in (True, False))
    assert forward(prefill) == overlap_prefill(prefill, prefill) == "prefill"
    assert forward(decode) == overlap_decode(decode, decode) == "decode"
    draft = Object(is_prefill=False, **{field: Tensor()})
    assert forward(draft) is overlap_prefill(draft, draft) is overlap_decode(draft, draft) is None


def batch(size, extends):
    return Object(request_ids=["r"] * size, num_extends=lambda: extends)


def test_the_stages_of_tokenspeed():
    forward, idle = stages("tokenspeed")
    found = [forward(batch(*each), []) for each in [(0, 0), (2, 2), (2, 0), (2, 1)]]
    assert found == [None, "prefill", "decode", "mixed"]
    for none_prefills, expected in [(True, "decode"), (False, "prefill")]:
        metadata = Object(all_decode_or_idle=none_prefills)
        assert forward(batch(2, 0), [], metadata) == idle(metadata) == expected


def test_the_stages_of_old_tokenspeed():
    forward, idle = stages("old tokenspeed")
    found = [forward(batch(*each)) for each in [(0, 0), (2, 2), (2, 0), (2, 1)]]
    assert found == [None, "prefill", "decode", "mixed"]
    assert forward(batch(2, 0), [2, 0], True) == idle([2, 0], True) == "decode"
    assert forward(batch(2, 0), [2, 9, 0], False) == idle([2, 9, 0], False) == "prefill"


# How far each request of a batch is into its prompt of 8 tokens, with this step's tokens.
OFFSETS = [([], None), ([4, 8], "prefill"), ([9, 20], "decode"), ([8, 9], "mixed")]


@pytest.mark.parametrize("offsets, expected", OFFSETS)
def test_the_stages_of_transformers(offsets, expected):
    (stage,) = stages("transformers")
    states = [Object(position_offset=each, initial_tokens=[0] * 8) for each in offsets]
    batch = Object(requests_in_batch=[Object(state=state) for state in states])
    for processor in [
        Object(requests_in_batch=states),
        Object(inputs_and_outputs=Object(requests_in_batch=states)),
        Object(inputs_and_outputs=batch),
        Object(inputs_and_outputs=Object(io_pairs=[None, Object(host_io=batch)], current_pair=1)),
    ]:
        assert stage(None, self=processor) == expected


@pytest.mark.parametrize("offsets, expected", OFFSETS)
def test_the_stages_of_old_transformers(offsets, expected):
    (stage,) = stages("old transformers")
    states = [Object(position_offset=each, full_prompt_ids=[0] * 8) for each in offsets]
    assert stage(Object(requests_in_batch=states)) == expected
