import json
import os
import shutil
from pathlib import Path

import pytest
from nsight import WHOLE_GRAPHS, Export
from support import run, write

EAGER = [
    (None, ["embed"]),
    (5, ["norm", "qkv", "attention"]),
    (6, ["norm", "Memcpy", "moe", "Memset"]),
    (7, ["norm", "mlp"]),
    (None, ["sample"]),
]
LABEL = "[Executor] _forward_step {}: 0 ctx reqs, 4 gen reqs"


def make(name="a.sqlite", parts=EAGER, label=LABEL, graph=False, script="", count=7, **options):
    """After five of warm-up come two iterations with scales 100 and 201: a mean of 150.5."""
    export = Export(Path(name), **options)
    for number, scale in enumerate([9000] * 5 + [100, 201][: count - 5]):
        export.iteration(label.format(number), parts, scale, graph)
    export.close(script)


def expected(names, chosen=None, scale=150.5):
    entries, clock = [], 0
    for name in names:
        clock += scale * len(name)
        entries.append({"name": name, "duration": scale * len(name), "end": clock})
        clock += 10
    return [entries[index] for index in chosen] if chosen else entries


def layers(indices, *options, eager="a.sqlite", **more):
    return run(
        "trace", "layers", "--eager-trace", eager, "--layer-indices", indices, *options, **more
    )


def timeline(*arguments, **more):
    layers(*arguments, "-o", "out.json", **more)
    (result,) = json.loads(Path("out.json").read_text())
    assert result["name"] == "parse_e2e"
    return result["timeline"]


@pytest.mark.parametrize("string_ids", [False, True])
@pytest.mark.parametrize(
    "label, options",
    [
        (LABEL, []),
        (LABEL.replace("reqs, ", "reqs, 512 ctx tokens, "), []),
        ("step {}", ["--iteration-label=step"]),
        ("it-{}", ["--iteration-label=it-"]),
    ],
)
def test_eager_only(label, options, string_ids):
    make(label=label, string_ids=string_ids)
    before = Path("a.sqlite").read_bytes()
    assert timeline("6,7", *options) == expected(["norm", "Memcpy", "moe", "Memset", "norm", "mlp"])
    assert Path("a.sqlite").read_bytes() == before and sorted(os.listdir()) == [
        "a.sqlite",
        "out.json",
    ]


def test_layers_come_in_the_order_given_and_ends_count_from_the_first_launched():
    make()
    names = [name for layer, names in EAGER[1:] for name in names]
    assert timeline("7,5") == expected(names, [7, 8, 0, 1, 2])


def test_eager_with_graph():
    make()
    graph = [
        "embed",
        "copy_in",
        "norm",
        "pad",
        "qkv",
        "attention",
        "sync",
        "norm",
        "moe",
        "Memset",
        "norm",
        "fused_mlp",
        "sample",
    ]
    make("b.sqlite", [(None, graph)], graph=True)
    both = ("--graph-trace", "b.sqlite")
    # fused_mlp follows the unmatched mlp, which ends layer 7.
    assert timeline("5,6,7", *both) == expected(graph[2:], [0, 1, 2, 3, 5, 6, 7, 8])
    assert "5 of the 13 timed kernels fall between layers" in layers("5", *both).err


def test_a_kernel_in_place_of_a_layers_first_is_in_that_layer():
    make()
    make("b.sqlite", [(None, ["embed", "rms", "qkv", "attention", "norm", "moe"])], graph=True)
    assert timeline("5", "--graph-trace=b.sqlite") == expected(["rms", "qkv", "attention"])
    assert "layer 7 is empty" in layers("7", "--graph-trace=b.sqlite", code=1).err


def test_a_graph_that_was_recorded_as_a_whole_is_refused():
    make()
    make("b.sqlite", [(None, ["norm", "qkv", "attention"])], graph=True, script=WHOLE_GRAPHS)
    refusal = layers("5", "--graph-trace=b.sqlite", code=1).err
    assert "recorded as a whole" in refusal and "--cuda-graph-trace=node" in refusal


def test_a_whole_graph_outside_the_chosen_iterations_does_no_harm():
    export = Export(Path("a.sqlite"))
    export.iteration(LABEL.format(0), [(0, ["norm", "qkv"])], 10, graph=True)
    export.iteration(LABEL.format(1), [(0, ["norm", "qkv"])], 10)
    export.close(WHOLE_GRAPHS)
    assert timeline("0", "--warmup-times=1") == expected(["norm", "qkv"], scale=10)


def test_negative_durations_stay_out_of_the_means():
    make(
        script="UPDATE CUPTI_ACTIVITY_KIND_MEMSET SET end = 0;"
        "UPDATE CUPTI_ACTIVITY_KIND_MEMCPY SET end = start - 5 WHERE rowid = 7"
    )
    names = ["norm", "Memcpy", "moe"]
    both, first = expected(names), expected(names, scale=100)
    assert timeline("6") == [both[0], first[1], both[2]]
    assert "8 events have a negative duration" in layers("6").err


def test_targets_and_other_ranges():
    export = Export(Path("a.sqlite"))
    for number, (context, generation) in enumerate([(2, 0), (0, 8), (0, 4), (2, 1), (0, 8)]):
        label = f"[Executor] _forward_step {number}: {context} ctx reqs, {generation} gen reqs"
        export.iteration(label, [(0, [f"k{context}{generation}"])], 10)
    export.close(
        "DROP TABLE CUPTI_ACTIVITY_KIND_MEMCPY; DROP TABLE CUPTI_ACTIVITY_KIND_MEMSET;"
        # The driver's call inside the runtime's.
        "INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME SELECT start + 1, end, globalTid, "
        "correlationId, 1 FROM CUPTI_ACTIVITY_KIND_RUNTIME"
    )
    for options, name in [
        ([], "k08"),
        (["--target-gen-reqs=4"], "k04"),
        (["--target-ctx-reqs=2"], "k20"),
        (["--target-ctx-reqs=2", "--target-gen-reqs=1"], "k21"),
    ]:
        assert timeline("0", "--warmup-times=0", *options) == expected([name], scale=10)


def test_two_processes_with_colliding_correlation_ids():
    export = Export(Path("a.sqlite"))
    for pid, name in [(300, "high"), (200, "low")]:
        export.process(pid)
        export.iteration(LABEL.format(0), [(0, [name, "common"])], pid)
    export.process(100)
    export.iteration("no iteration", [(0, ["launcher"])], 1)
    export.close()
    assert timeline("0", "--warmup-times=0") == expected(["low", "common"], scale=200)
    assert timeline("0", "--warmup-times=0", "--pid=300") == expected(["high", "common"], scale=300)
    assert timeline(
        "0", "--warmup-times=0", "--graph-trace=a.sqlite", "--graph-pid=300"
    ) == expected(["high", "common"], scale=300)
    assert "process 200 of 200, 300" in layers("0", "--warmup-times=0").err
    assert "these have: 200, 300" in layers("0", "--pid=100", code=1).err


NATIVE = (
    "void at::native::vectorized_elementwise_kernel<(int)4, {}, std::array<char *, 2>>(int, T2)"
)


def test_the_table():
    names = {
        "void flash::(anonymous namespace)::fwd<cute::Tuple<int>, (bool)1>(Params<int>)": "fwd",
        "std::enable_if<!T7, void>::type internal::gemvx::kernel<int>(T13)": "gemvx",
        "std::enable_if<(T1 > 3), void>::type ns::mine<(bool)(3>2)>(float *)": "mine",
        "sm90_gemm_128x64" * 3: "sm90_gemm_128x64sm90_gemm_...gemm_128x64",
        NATIVE.format(
            "at::native::AUnaryFunctor<long, at::native::x::MulFunctor<long>>"
        ): "MulFunctor",
        NATIVE.format("at::native::CUDAFunctor_add<float>"): "CUDAFunctor_add",
        NATIVE.format(
            "at::native::<unnamed>::silu_kernel(at::It &)::[lambda() (instance 1)]"
        ): "silu_kernel",
        NATIVE.format("Mystery<float>"): "vectorized_elementwise_kernel",
        "evil\x1b[2J\x9b": "evil\\x1b[2J\\xc2\\x9b",
    }
    make(parts=[(0, list(names)), (1, ["twenty_letters_long_"])])
    done = layers("0,1")
    rows = [line.split() for line in done.out.splitlines()]
    assert [row[1] for row in rows[1:10]] == list(names.values())
    assert rows[10][:3] == ["1", "twenty_letters_long_", "3.0"]
    assert rows[-2][2] == "#" * 30 and rows[-1] == ["1", "3.0", "#"]
    assert done.err.count("unknown kernel") == 1
    assert "Mystery" in layers("0", "--error-on-unknown-kernel", code=1).err
    layers("0", "--error-on-unknown-kernel", "--no-error-on-unknown-kernel")
    assert layers("0", "--output=-").stdout.isascii()


@pytest.mark.parametrize(
    "script, options, words",
    [
        ("DROP TABLE CUPTI_ACTIVITY_KIND_KERNEL", [], "no kernel table"),
        ("DROP TABLE NVTX_EVENTS", [], "nvtx recipe"),
        ("", ["--iteration-label=step"], "such as '[Executor]"),
        ("DELETE FROM NVTX_EVENTS WHERE text LIKE 'layer%'", [], "no layer ranges"),
        ("DELETE FROM NVTX_EVENTS WHERE text LIKE 'layer%'", [], "{calibration_mode: MARK}"),
        ("", ["--warmup-times=7"], "no iteration is left"),
        ("", ["--target-gen-reqs=5"], "0 ctx and 4 gen"),
        ("", ["--layer-indices=0"], "layer 0 is unknown; the layers are 5 6 7"),
        ("DELETE FROM NVTX_EVENTS WHERE rowid = 27", [], "the layers differ"),
        ("DELETE FROM CUPTI_ACTIVITY_KIND_MEMSET WHERE rowid = 7", [], "is Memset in one and norm"),
        ("DELETE FROM CUPTI_ACTIVITY_KIND_RUNTIME", [], "no kernel was launched"),
        ("UPDATE NVTX_EVENTS SET end = end + 9 WHERE rowid = 25", [], "layers 5 and 6 overlap"),
        ("UPDATE NVTX_EVENTS SET end = end - 6 WHERE rowid = 25", [], "different kernels"),
        ("DELETE FROM StringIds", [], "damaged"),
        ("", ["--graph-trace=b.sqlite"], "has 5 6, and this has 5"),
        ("", ["-o", "a.sqlite"], "is an input"),
    ],
)
def test_what_cannot_be_answered(script, options, words):
    make(script=script)
    make("b.sqlite", count=6)
    assert words in layers("5", *options, code=1).err


def test_other_files():
    make("odd ?#%.sqlite")
    layers("5", eager="odd ?#%.sqlite")
    whole = Path("odd ?#%.sqlite").read_bytes()
    for content, words in [
        (whole[: len(whole) // 2], "damaged"),
        (b"{}" * 99, "not an Nsight"),
        (whole[:8192] + b"\xff" * (len(whole) - 8192), "damaged"),
        (b"", "none"),
    ]:
        assert words in layers("5", eager=write("a.sqlite", content), code=1).err
    layers("5", eager=".", code=1)
    layers("5", eager="absent.sqlite", code=1)
    layers("5,x", code=2)


def test_reports_are_exported_when_needed():
    make("ready.sqlite")
    report = write("a b;c.nsys-rep", "report")
    assert "cannot run nsys" in layers("5", eager=report, env={"PATH": "bin"}, code=1).err
    write(
        "bin/nsys",
        f"""
        #!/bin/sh
        [ "$1 $2 $3 $5 $7" = "export --type sqlite --output {report}" ] || exit 1
        echo ran | {shutil.which("tee")} -a log && {shutil.which("cp")} ready.sqlite "$6"
    """,
    ).chmod(0o755)
    for age, runs in [(None, 1), (None, 1), ((1, 1), 2)]:
        if age:
            os.utime("a b;c.sqlite", age)
        assert layers("5", eager=report, env={"PATH": "bin"}).out.startswith("Layer")
        assert Path("log").read_text().count("ran") == runs


def test_the_export_and_the_result_of_a_private_report_are_private():
    make("ready.sqlite")
    write("a.nsys-rep", "report").chmod(0o600)
    write("bin/nsys", f'#!/bin/sh\n{shutil.which("cat")} ready.sqlite >"$6"\n').chmod(0o755)
    timeline("5", eager="a.nsys-rep", env={"PATH": "bin"}, umask=0o022)
    assert [os.stat(name).st_mode & 0o777 for name in ("a.sqlite", "out.json")] == [0o600, 0o600]


def test_a_range_inside_one_with_the_same_label_changes_nothing():
    columns = "start + 1, start + 2, eventType, text, globalTid, textId, domainId"
    make(script=f"INSERT INTO NVTX_EVENTS SELECT {columns} FROM NVTX_EVENTS")
    assert timeline("5") == expected(["norm", "qkv", "attention"])
