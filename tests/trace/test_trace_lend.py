"""--stacks-from, on generated pairs. Each kernel has a duration of its own, so the time in a folded
stack shows just which kernel was given it."""

import json
import random
from pathlib import Path

import pytest
from kineto import LABELS, Recording, random_recording
from support import run

NORM = "void vllm::rms_norm_kernel<c10::BFloat16>(c10::BFloat16*)"
ATTENTION = "_ZN5flash16flash_fwd_kernelIDF16bEEvNS_6ParamsE"
REPLAY = "engine/graphs.py(9): replay"


def model(layers=4, tile=128):
    """The modules around each launch, outermost first, and its kernel."""
    gemm = f"nvjet_tst_{tile}x64_64x4_2x1_v_bz_TNT"
    launches = [(("Model_0", "Embedding_0"), "embedding_kernel")]
    for n in range(layers):
        launches += [
            (("Model_0", f"Layer_{n}", module), kernel)
            for module, kernel in [
                (f"Norm_{2 * n}", NORM),
                (f"QKV_{n}", gemm),
                (f"Attention_{n}", ATTENTION),
                (f"Out_{n}", gemm),
                (f"Norm_{2 * n + 1}", NORM),
                (f"Up_{n}", gemm),
                (f"Act_{n}", "act_and_mul_kernel"),
                (f"Down_{n}", gemm),
                (f"Cache_{n}", "Memcpy DtoD (Device -> Device)"),
            ]
        ]
    return launches + [(("Model_0", "Head_0"), gemm)]


def inside(recording, modules):
    return recording.frames(
        "engine/run.py(1): step", *[f"nn.Module: {name}" for name in modules], "engine/op.py(3): op"
    )


def eager(recording, launches):
    for modules, kernel in launches:
        with inside(recording, modules):
            recording.launch((kernel, 1))


def capture(recording, launches, named=True, piecewise=False):
    """No kernel runs. ROCm names it in the launch, and CUDA does not."""
    for modules, kernel in launches:
        with inside(recording, modules):
            if piecewise and kernel == ATTENTION:
                recording.launch((kernel, 1))
                continue
            recording.correlation += 1
            args = {"correlation": recording.correlation}
            call = "MemcpyAsync" if kernel.startswith("Memcpy") else "LaunchKernel"
            if named and call == "LaunchKernel":
                args["kernel"] = kernel
            call = ("hip" if named else "cuda") + call
            recording.add(recording.now, 500, cat="cuda_runtime", name=call, args=args)
    recording.launch(("fill_kernel", 1))


def duration(index):
    return 1000 + index


def replay(recording, launches, piecewise=False):
    piece = []
    with recording.frames(REPLAY):
        for index, (_, kernel) in enumerate(launches):
            if piecewise and kernel == ATTENTION:
                recording.launch(*piece, call="cudaGraphLaunch")
                recording.launch((kernel, 1))
                piece = []
            else:
                piece.append((kernel, duration(index)))
        recording.launch(*piece, call="cudaGraphLaunch")
    recording.launch(("argmax_kernel", 1))


def steps(recording, count, labelled=True, prefill=0):
    for number in range(count):
        with recording.range(LABELS["vllm"](number, prefill, 8 - prefill) if labelled else "busy"):
            yield


def report(graph, lender, form, **more):
    files = graph.write(Path("graph.json")), "--stacks-from", lender.write(Path("lender.json"))
    return run("trace", "report", *files, f"--format={form}", **more)


def lent(graph, lender):
    """The time that went to each stack of modules."""
    times = {}
    for line in report(graph, lender, "folded").out.splitlines():
        stack, ns = line.rsplit(" ", 1)
        levels = stack.split(";")
        modules = tuple(level.split()[1] for level in levels if level.startswith("nn.Module: "))
        if modules:
            times[modules] = times.get(modules, 0) + int(ns)
    (trace,) = json.loads(report(graph, lender, "json").out)["traces"]
    assert trace["lent_ns"] == sum(times.values())
    return times


def truth(launches, times=1, piecewise=False):
    return {
        modules: times * duration(index)
        for index, (modules, kernel) in enumerate(launches)
        if modules and not (piecewise and kernel == ATTENTION)
    }


def pair(replayed, ran):
    graph, lender = Recording(), Recording()
    replay(graph, replayed)
    eager(lender, ran)
    return graph, lender


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("piecewise", [False, True])
@pytest.mark.parametrize("source", ["eager", "named capture", "unnamed capture"])
def test_each_kernel_gets_its_own_stack(source, piecewise, labelled):
    graph, lender = Recording(), Recording()
    for _ in steps(graph, 3, labelled):
        replay(graph, model(), piecewise)
    if source == "eager":
        for _ in steps(lender, 3, labelled):
            eager(lender, model(tile=256) + [((), "argmax_kernel")])
    else:
        for tile in (64, 128, 256):
            capture(lender, model(tile=tile), source == "named capture", piecewise)
    assert lent(graph, lender) == truth(model(), 3, piecewise)


def test_a_capture_of_another_batch_size_serves_too():
    graph, lender = Recording(), Recording()
    replay(graph, model())
    capture(lender, model(tile=16))
    assert lent(graph, lender) == truth(model())


def renamed(launches):
    return [((*modules, "Other_0"), kernel) for modules, kernel in launches]


def test_the_capture_with_the_same_names_is_preferred():
    graph, lender = Recording(), Recording()
    replay(graph, model())
    capture(lender, renamed(model(tile=16)))
    capture(lender, model())
    assert lent(graph, lender) == truth(model())


def test_steps_of_the_same_stage_are_preferred():
    graph, lender = Recording(), Recording()
    for _ in steps(graph, 1):
        replay(graph, model())
    for prefill, launches in [(8, renamed(model())), (0, model())]:
        for _ in steps(lender, 1, prefill=prefill):
            eager(lender, launches)
    assert lent(graph, lender) == truth(model())


def test_kernels_that_only_one_side_has_disturb_nothing():
    replayed, ran = model(), model()
    replayed.insert(12, ((), "splitKreduce_kernel"))
    ran.insert(20, (("Model_0", "Extra_0"), "cast_kernel"))
    assert lent(*pair(replayed, ran)) == truth(replayed)


def test_a_kernel_that_could_be_either_of_two_gets_no_stack():
    ran = model()
    ran.insert(2, (("Model_0", "Layer_0", "Norm_99"), NORM))
    expected = truth(model())
    del expected["Model_0", "Layer_0", "Norm_0"]
    assert lent(*pair(model(), ran)) == expected


@pytest.mark.parametrize("replayed, ran", [(1, 6), (5, 6), (6, 5), (6, 2)])
def test_a_model_with_another_number_of_layers_lends_none_of_them(replayed, ran):
    assert all(len(modules) == 2 for modules in lent(*pair(model(replayed), model(ran))))


def test_another_model_lends_nothing():
    others = [(modules, "conv_kernel") for modules, _ in model()[1:]]
    graph, lender = pair(model(), model()[:1] + others)
    assert lent(graph, lender) == {}
    assert "lender.json lent no stack: no replay matches" in report(graph, lender, "text").err


def test_a_trace_without_replays_needs_no_lender():
    _, lender = pair(model(), model())
    assert "there is no graph replay" in report(lender, lender, "text").err


def test_equal_counts_of_unnamed_launches_are_not_enough():
    graph, lender = Recording(), Recording()
    launches = model()
    launches[1], launches[2] = launches[2], launches[1]
    replay(graph, launches)
    capture(lender, model(), named=False)
    assert lent(graph, lender) == {}


@pytest.mark.parametrize("source", ["eager", "unnamed capture"])
def test_like_kernels_on_two_streams_may_have_changed_places(source):
    graph, lender = pair(model(), model())
    (index,) = [i for i, event in enumerate(graph.events) if '"dur": 1.002' in event]
    graph.events[index] = graph.events[index].replace('"tid": 7', '"tid": 8')
    if source == "eager":
        racing = {"QKV_0", "Out_0", "Up_0", "Down_0"}
        expected = {key: ns for key, ns in truth(model()).items() if key[-1] not in racing}
    else:
        lender, expected = Recording(), {}
        capture(lender, model(), named=False)
    assert lent(graph, lender) == expected


@pytest.mark.parametrize("seed", range(25))
def test_no_stack_is_wrong_when_one_side_lacks_some_kernels(seed):
    rng = random.Random(seed)
    sides = [model(6), model(6, tile=32)]
    side = rng.choice(sides)
    for _ in range(rng.randint(1, 8)):
        del side[rng.randrange(len(side))]
    found = lent(*pair(*sides))
    assert found.items() <= truth(sides[0]).items() and len(found) > len(side) / 2


@pytest.mark.parametrize("seed", range(20))
def test_lending_changes_no_time(seed):
    graph, lender = random_recording(seed, "vllm"), random_recording(seed // 2, "sglang")
    eager(lender, model(1))
    (after,) = json.loads(report(graph, lender, "json").out)["traces"]
    (before,) = json.loads(run("trace", "report", "graph.json", "--format=json").out)["traces"]
    assert after["steps"] == before["steps"] and after["lent_ns"] <= before["graph_ns"]
    assert sum(row["ns"] for row in after["sites"]) == before["device_ns"]


def folded(graph, lender):
    lines = report(graph, lender, "folded").out.splitlines()
    return [line.rsplit(" ", 1)[0].split(";") for line in lines if line.startswith("(lent);")]


@pytest.mark.parametrize(
    "shared, kept",
    [
        ([], []),
        (["engine/net.py(5): forward", "torch/nn/modules/module.py(7): _call_impl"], [0, 1]),
        (["nn.Module: Net_0", "engine/net.py(5): forward", "engine/net.py(9): layers"], [0, 1, 2]),
        (["engine/net.py(5): forward", "engine/net.py(9): layers"], [1]),
    ],
)
def test_the_models_part_of_a_stack_is_grafted_onto_the_replay(shared, kept):
    graph, lender = Recording(), Recording()
    with graph.frames("engine/serve.py(2): serve"):
        replay(graph, model())
    with lender.frames("engine/start.py(1): __init__", "engine/start.py(8): capture", *shared):
        for modules, kernel in model():
            with lender.frames(f"nn.Module: {modules[-1]}", "engine/op.py(3): op"):
                lender.launch((kernel, 1))
    start = ["(lent)", "engine/serve.py(2): serve", REPLAY, "cudaGraphLaunch"]
    start += [shared[index] for index in kept] or ["engine/start.py(8): capture"]
    assert sorted(stack[:-1] for stack in folded(graph, lender)) == sorted(
        [*start, f"nn.Module: {modules[-1]}", "engine/op.py(3): op"] for modules, _ in model()
    )


def test_the_flame_graph_has_no_root_for_lent_stacks():
    page = report(*pair(model(), model()), "html").out
    assert "nn.Module: Layer_3" in page and "cudaGraphLaunch" in page and '"(lent)"' not in page


def test_what_is_around_a_replay_is_not_its_kernels_module_or_layer():
    launches = model() + [((), "softmax_kernel"), (("Model_0",), "scale_kernel")]
    plain, lender = pair(launches, launches)
    wrapped = Recording()
    with wrapped.frames("nn.Module: Runner_0"), wrapped.operator("engine::run"):
        replay(wrapped, launches)
    sites = [
        [row for row in trace["sites"] if row["lent_ns"]]
        for graph in (plain, wrapped)
        for trace in json.loads(report(graph, lender, "json").out)["traces"]
    ]
    assert sites[0] == sites[1] and sum(row["count"] for row in sites[0]) == len(launches)


def test_the_nearest_of_many_distinct_steps_lends():
    graph, lender = Recording(), Recording()
    launches = model() + [((), "fused_kernel")]
    replay(graph, launches)
    for number, _ in enumerate(steps(lender, 30)):
        others = renamed(model())
        del others[number]
        eager(lender, model() if number == 20 else others)
    assert lent(graph, lender) == truth(launches)


def test_a_lender_without_frames_is_an_error():
    graph, lender = Recording(), Recording()
    replay(graph, model())
    lender.launch((NORM, 1))
    refusal = report(graph, lender, "text", code=1).err
    assert "lender.json" in refusal and "no Python frames" in refusal
