"""The bytes that a step must read, from real modules to the report."""

from types import SimpleNamespace

import pytest
from live_server import SERVER, serving
from patch_executor_runtime.weights import weigh
from support import needs_torch, report

pytestmark = needs_torch

WIDTH, VOCABULARY, EXPERTS = 32, 500, 8
SQUARE, TABLE = WIDTH * WIDTH * 4, VOCABULARY * WIDTH * 4  # Bytes, in float32.


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def holder(torch, name="Module", **members):
    module = type(name, (torch.nn.Module,), {})()
    for key, member in members.items():
        setattr(module, key, member)
    return module


def linear(torch, outputs=WIDTH):
    return torch.nn.Linear(WIDTH, outputs, bias=False)


def model_with(torch, layer, **more):
    """It has an input table that is only indexed, and no head."""
    table = torch.nn.Embedding(VOCABULARY, WIDTH)
    decoder = holder(torch, embed_tokens=table, layers=torch.nn.ModuleList([layer]))
    return holder(torch, model=decoder, **more)


def frozen(torch, tensor):
    return torch.nn.Parameter(tensor, requires_grad=False)


def test_a_table_counts_only_as_a_head_and_then_once(torch):
    model = model_with(torch, linear(torch), lm_head=linear(torch, VOCABULARY))
    assert weigh(model) == (SQUARE + TABLE, torch.device("cpu"))
    model.lm_head.weight = model.model.embed_tokens.weight
    assert weigh(model)[0] == SQUARE + TABLE
    model.lm_head = model.model.embed_tokens
    assert weigh(model)[0] == SQUARE + TABLE
    del model.lm_head
    assert weigh(model)[0] == SQUARE
    model.config = SimpleNamespace(tie_word_embeddings=True)
    assert weigh(model)[0] == SQUARE + TABLE
    model.model.embed_tokens_per_layer = torch.nn.Embedding(VOCABULARY, 4 * WIDTH)
    assert weigh(model)[0] == SQUARE + TABLE
    model.pooler = holder(torch)
    assert weigh(model)[0] == SQUARE


def test_only_the_last_stage_of_a_pipeline_reads_the_head(torch):
    model = model_with(torch, linear(torch), lm_head=linear(torch, VOCABULARY))
    model.model.layers.insert(0, holder(torch, "PPMissingLayer"))
    assert weigh(model)[0] == SQUARE + TABLE
    model.model.layers.append(holder(torch, "PPMissingLayer"))
    assert weigh(model)[0] == SQUARE


def test_what_a_step_with_only_text_does_not_run_is_left_out(torch):
    layer = holder(torch, mlp=linear(torch), cross_attn=linear(torch), lora_a=linear(torch))
    layer.register_buffer("cos_sin_cache", torch.ones(4096, WIDTH))
    layer.unloaded = torch.nn.Linear(WIDTH, WIDTH, device="meta")
    layer.skipped = holder(torch, "CrossAttentionDecoderLayer", mlp=linear(torch))
    tower = torch.nn.ModuleList([linear(torch), holder(torch, head=linear(torch))])
    assert weigh(model_with(torch, layer, any_tower=tower))[0] == SQUARE


def test_quantised_weights_count_as_they_are_stored(torch):
    from torch.testing._internal.two_tensor import TwoTensor

    packed = holder(torch, scale=frozen(torch, torch.ones(WIDTH, dtype=torch.float16)))
    packed.register_buffer("qweight", torch.zeros(WIDTH, WIDTH // 8, dtype=torch.int32))
    assert weigh(model_with(torch, packed))[0] == WIDTH * WIDTH // 2 + 2 * WIDTH
    halves = [torch.zeros(WIDTH, WIDTH, dtype=torch.int8) for _ in range(2)]
    wrapped = holder(torch, weight=frozen(torch, TwoTensor(*halves)))
    assert weigh(model_with(torch, wrapped))[0] == 2 * WIDTH * WIDTH


def test_a_shard_counts_without_the_rest_of_its_storage_and_views_count_once(torch):
    whole = torch.ones(4 * WIDTH, WIDTH)
    views = {"rows": whole[:WIDTH], "again": whole[: WIDTH // 2].t(), "last": whole[-WIDTH:]}
    layer = holder(torch, **{name: frozen(torch, view) for name, view in views.items()})
    assert weigh(model_with(torch, layer))[0] == 2 * SQUARE


def test_a_distributed_tensor_counts_for_this_rank(torch):
    from torch.distributed.tensor import DTensor, Shard, init_device_mesh
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=0, world_size=4, store=FakeStore())
    try:
        mesh = init_device_mesh("cpu", (4,))
        weight = DTensor.from_local(torch.ones(WIDTH, WIDTH), mesh, [Shard(0)])
        assert weight.shape == (4 * WIDTH, WIDTH)
        assert weigh(model_with(torch, holder(torch, weight=frozen(torch, weight))))[0] == SQUARE
    finally:
        torch.distributed.destroy_process_group()


@pytest.mark.parametrize(
    "here, numbers, used",
    [
        (8, {"top_k": 2}, 2),
        (8, {}, 0),
        (4, {"top_k": 2, "global_num_experts": 8}, 0),
        (4, {"top_k": 6, "global_num_experts": 8}, 2),
    ],
)
@pytest.mark.parametrize("is_stacked", [False, True])
def test_only_the_experts_that_a_token_must_use_count(torch, is_stacked, here, numbers, used):
    experts = torch.nn.ModuleList(linear(torch) for _ in range(here))
    if is_stacked:
        experts = holder(torch, "FusedMoE", w=frozen(torch, torch.ones(here, WIDTH, WIDTH)))
    parts = {"gate": linear(torch, EXPERTS), "shared_experts": linear(torch), "experts": experts}
    model = model_with(torch, holder(torch, **parts, **numbers), config=SimpleNamespace(top_k=50))
    assert weigh(model)[0] == (used + 1) * SQUARE + EXPERTS * WIDTH * 4


@pytest.mark.recording
def test_a_capture_and_a_watch_have_the_bytes_and_a_wrong_expression_is_a_note(tmp_path):
    source = SERVER.replace("def step", "model, cache = torch.nn.Linear(100, 10), None\ndef step")
    batch = "--set=batch={'requests': 4, 'context_tokens': 400}"
    settings = ["--set=model=model", "--set=cache=cache", batch]
    with serving(tmp_path, source=source, settings=settings) as server:

        def read_bytes(command="capture"):
            options = ["--seconds=1"] if command == "watch" else []
            (trace,) = report(command, "--control", server.control, *options)["traces"]
            (found,) = report("trace", "report", trace["path"])["traces"]
            assert {stage["floor_ns"] for stage in found["stages"]} == {None}
            return {stage["read_bytes"] for stage in found["stages"]}, trace.get("notes", [])

        assert read_bytes() == ({4040}, [])
        server.do("cache = {'token_bytes': 8}")
        assert read_bytes() == read_bytes("watch") == ({4040 + 8 * 100}, [])
        server.do("cache = {'token_bytes': 8, 'is_shared': False}")
        assert read_bytes() == ({4040 + 8 * 400}, [])
        server.do("del cache")
        assert read_bytes()[1][0].startswith("the cache expression raised NameError")
        server.do("model = 7")
        note = "the model expression gave no module, but a value of the type int"
        assert read_bytes() == ({None}, [note])
