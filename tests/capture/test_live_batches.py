"""The built-in `batch` expressions, on stand-ins for each shape that the releases have had."""

from types import SimpleNamespace as Object

import pytest
from stand_in_packages import LIVE, install, wrappings
from support import run


def sizes_of(release):
    """Patches a stand-in, and returns what gives the sizes of its step function's argument."""
    file, package = install(release)
    run(*package, *LIVE, "--in-place")
    (wrapping,) = wrappings(file).values()

    def sizes(argument):
        found = wrapping["batch"](0, None, argument)
        assert all(type(count) is int for count in found.values())
        return found

    return sizes


def counts(*values):
    return dict(zip(["requests", "tokens", "context_tokens", "preempted"], values))


# vLLM's cached requests, from the tokens that each has computed and whether it was preempted.
CACHED = {
    "list": lambda computed, resumed: [
        Object(num_computed_tokens=count, resumed_from_preemption=mark)
        for count, mark in zip(computed, resumed)
    ],
    "flags": lambda computed, resumed: Object(
        num_computed_tokens=computed, resumed_from_preemption=resumed
    ),
    "ids": lambda computed, resumed: Object(
        num_computed_tokens=computed, resumed_req_ids={i for i, mark in enumerate(resumed) if mark}
    ),
}


def scheduler_output(tokens, new, cached):
    return Object(
        num_scheduled_tokens=dict(enumerate(tokens)),
        total_num_scheduled_tokens=sum(tokens),
        scheduled_new_reqs=new,
        scheduled_cached_reqs=cached,
    )


@pytest.mark.parametrize("release", ["vllm", "ascend", "old ascend"])
def test_vllm(release):
    sizes = sizes_of(release)
    new = Object(num_computed_tokens=16, prompt_token_ids=[0] * 40)
    for cached in CACHED.values():
        assert sizes(scheduler_output([], [], cached([], []))) == counts(0, 0, 0, 0)
        running = cached([100, 200, 32], [False, False, True])
        assert sizes(scheduler_output([24, 1, 1, 70], [new], running)) == counts(4, 96, 348, 1)


def test_vllms_second_runner_gets_a_preempted_request_as_a_new_one():
    new = [
        Object(num_computed_tokens=0, prompt_token_ids=prompt, prefill_token_ids=[0] * length)
        for prompt, length in [([0] * 8, 8), ([0] * 8, 11), (None, 5)]  # The last is embedded.
    ]
    output = scheduler_output([8, 11, 5], new, CACHED["ids"]([], []))
    assert sizes_of("vllm")(output) == counts(3, 24, 0, 1)


def test_sglang():
    sizes = sizes_of("sglang")

    def batch(mode, *requests):
        """Each request has its cached tokens, those of this step, and those that it has put out."""
        return Object(
            forward_mode=Object(name=mode),
            reqs=[Object(seqlen=a + b, output_ids=[0] * output) for a, b, output in requests],
            prefix_lens=[request[0] for request in requests],
            extend_lens=[request[1] for request in requests],
            extend_num_tokens=sum(request[1] for request in requests),
        )

    new, retracted, decoding = (16, 24, 0), (32, 70, 9), (100, 1, 5)
    for mode in ["EXTEND", "SPLIT_PREFILL"]:
        assert sizes(batch(mode, new, retracted)) == counts(2, 94, 48, 1)
    assert sizes(batch("MIXED", new, retracted, decoding)) == counts(3, 95, 148, 1)
    assert sizes(batch("DLLM_EXTEND", (64, 32, 32))) == counts(1, 32, 64, 0)
    assert sizes(batch("IDLE")) == counts(0, 0, 0, 0)
    for mode in ["DECODE", "TARGET_VERIFY"]:
        stale = batch(mode, decoding, decoding)
        stale.prefix_lens, stale.extend_num_tokens = None, 999
        assert sizes(stale) == counts(2, 2, 202, 0)


class Drafts(list):
    def __bool__(self):
        raise AssertionError("for a tensor, this would wait for the device")


def test_tensorrt_llm():
    sizes = sizes_of("tensorrt_llm")
    assert sizes(Object(context_requests=[], generation_requests=[])) == counts(0, 0, 0)
    context = [Object(context_chunk_size=24, context_current_position=16)]
    generation = [
        Object(max_beam_num_tokens=100),
        Object(max_beam_num_tokens=200, py_draft_tokens=None),
        Object(max_beam_num_tokens=300, py_draft_tokens=Drafts([5, 6, 7])),
    ]
    found = sizes(Object(context_requests=context, generation_requests=generation))
    assert found == counts(4, 30, 616)


def floor_of(release, owner):
    """What the built-in `model` and `cache` expressions give for this `self`."""
    file, package = install(release)
    run(*package, *LIVE, "--in-place")
    (wrapping,) = wrappings(file).values()
    return wrapping["model"](0, owner, None), wrapping["cache"](0, owner, None)


def of_class(name, **members):
    return type(name, (Object,), {})(**members)


@pytest.mark.parametrize("model_config, token_bytes", [({}, 2 * 100), ({"index_topk": 2048}, 0)])
def test_vllm_counts_the_cache_of_full_attention_only(model_config, token_bytes):
    def group(kind, *layers, **more):
        spec = of_class(kind, page_size_bytes=1600, block_size=16, **more)
        return Object(kv_cache_spec=spec, layer_names=layers)

    groups = [
        group("FullAttentionSpec", "a", "b", "borrower"),
        group("FullAttentionSpec", "c", sliding_window=128),
        group("SlidingWindowSpec", "d"),
        group("MambaSpec", "e"),
    ]
    layers = {"borrower": Object(kv_sharing_target_layer_name="b")}
    config = Object(
        model_config=Object(hf_text_config=Object(**model_config)),
        compilation_config=Object(static_forward_context=layers),
        parallel_config=Object(),
        cache_config=Object(enable_prefix_caching=False),
    )
    runner = Object(kv_cache_config=Object(kv_cache_groups=groups))
    worker = Object(get_model=lambda: "model", vllm_config=config, model_runner=runner)
    assert floor_of("vllm", worker) == ("model", {"token_bytes": token_bytes, "is_shared": False})


@pytest.mark.parametrize(
    "kind, size, window, is_counted",
    [
        ("MHATokenToKVPool", (5000, 5000), None, True),
        ("MLATokenToKVPool", 10000, None, True),
        ("MHATokenToKVPool", (5000, 5000), 4096, False),
        ("DSATokenToKVPool", 10000, None, False),
    ],
)
def test_sglang_counts_the_cache_of_full_attention_only(kind, size, window, is_counted):
    pool = of_class(kind, size=99, page_size=1, get_kv_size_bytes=lambda: size)
    runner = Object(model="model", token_to_kv_pool=pool, sliding_window_size=window)
    cache = {"token_bytes": 100, "is_shared": True} if is_counted else None
    assert floor_of("sglang", Object(tp_worker=Object(model_runner=runner))) == ("model", cache)


@pytest.mark.parametrize("windows, is_counted", [([512], True), ([128, 512], False)])
def test_tensorrt_llm_counts_the_cache_of_full_attention_only(windows, is_counted):
    manager = of_class("KVCacheManager", mapping=Object(cp_size=2), enable_block_reuse=True)
    manager.max_attention_window_vec, manager.max_seq_len = windows, 512
    manager.get_cache_bytes_per_token = lambda: 200
    model = Object(config=Object(sliding_window=None))
    executor = Object(model_engine=Object(model=model), kv_cache_manager=manager)
    cache = {"token_bytes": 100, "is_shared": True} if is_counted else None
    assert floor_of("tensorrt_llm", executor) == (model, cache)
