"""Counts the bytes of weights that every step of a model must read. It never touches the device.

The count is for a floor, so whatever a step may not read is left out:

    visual.*                  outside the decoder
    model.embed_tokens        only indexed, unless the head shares it
    model.layers.0.attn       counted
    model.layers.0.experts    counted for the experts that one token must use on this rank
    lm_head                   counted
"""

import collections
import re
import sys
from typing import Any, Iterator, NamedTuple, Optional

HEAD = re.compile(r"(lm_)?head|output(_layer)?|embed_out|unembed\w*")
TABLE = re.compile(r"embed|^wpe$|^pos(?!t)", re.IGNORECASE)
# Parts that a step with only text does not run.
OPTIONAL = re.compile(r"vis|audio|image|speech|encoder|projector|cross_att|mtp|nextn|draft|lora")
QUANTISED_BUFFER = re.compile(r"weight|scales$|zeros$")
EXPERTS = re.compile(r"(?<!shared_)experts$")
MIXTURE_CLASS = re.compile(r"moe|expert", re.IGNORECASE)
# What the frameworks call the experts of one token, and those of all ranks together.
CHOSEN_EXPERTS = ("top_k", "topk", "num_experts_per_tok", "num_experts_per_token")
ALL_EXPERTS = ("global_num_experts", "num_experts", "n_routed_experts", "num_local_experts")


class Span(NamedTuple):
    """A range of memory, and the share of it that a step reads."""

    start: int
    end: int
    share: float


def last_name(path: str) -> str:
    return path.rpartition(".")[2]


def outer_name(path: str) -> str:
    return path.rpartition(".")[0]


def is_inside(path: str, outer: str) -> bool:
    return not outer or f"{path}.".startswith(f"{outer}.")


def is_list(module: Any) -> bool:
    nn = sys.modules["torch"].nn
    return isinstance(module, (nn.ModuleList, nn.ModuleDict))


def is_table(path: str, module: Any) -> bool:
    names = last_name(path), type(module).__name__
    return any(map(TABLE.search, names)) and not HEAD.fullmatch(last_name(path))


def own_weights(module: Any) -> Iterator[tuple[str, Any]]:
    buffers = [it for it in module._buffers.items() if QUANTISED_BUFFER.search(it[0])]
    return (it for it in [*module._parameters.items(), *buffers] if it[1] is not None)


def stored_tensors(tensor: Any) -> Iterator[Any]:
    """A quantised or distributed tensor only wraps those that hold its data on this rank."""
    if not hasattr(tensor, "__tensor_flatten__"):
        yield tensor
        return
    for name in tensor.__tensor_flatten__()[0]:
        if isinstance(inner := getattr(tensor, name), sys.modules["torch"].Tensor):
            yield from stored_tensors(inner)


def settings(names: tuple[str, ...], *owners: Any) -> list[int]:
    values = (getattr(owner, "__dict__", {}).get(name) for owner in owners for name in names)
    return [value for value in values if type(value) is int and value > 0]


def share_of_experts(experts: Any, mixture: Any, config: Any) -> float:
    """A token may choose the other ranks' experts first. If a number is unknown, none counts."""
    owners = [experts, *experts.children(), mixture, *mixture.children()]
    # In a model's configuration, `top_k` is for sampling.
    chosen = settings(CHOSEN_EXPERTS, *owners) or settings(CHOSEN_EXPERTS[2:], config)
    everywhere = settings(ALL_EXPERTS, *owners, config)
    if is_list(experts):
        here = sum(any(True for _ in it.parameters()) for it in experts.children())
        everywhere.append(len(experts))
    else:
        here = max((it.shape[0] for it in experts.parameters() if it.dim() == 3), default=0)
    if not (chosen and here):
        return 0
    return max(0, min(here, min(chosen) - (max([here, *everywhere]) - here))) / here


def holds_experts(path: str, module: Any, outer: Any) -> bool:
    is_stacked = any(weight.dim() == 3 for _, weight in own_weights(module))
    return bool(
        EXPERTS.search(path)
        or (is_stacked and MIXTURE_CLASS.search(type(module).__name__))
        or (is_list(module) and settings(CHOSEN_EXPERTS, outer))
    )


def token_table(modules: dict[str, Any]) -> Optional[str]:
    """The path of the token embedding, which models define before their other tables."""
    tables = (path for path, module in modules.items() if is_table(path, module))
    used = (path for path in tables if not OPTIONAL.search(path))
    return next((path for path in used if any(own_weights(modules[path]))), None)


def computes_logits(modules: dict[str, Any]) -> bool:
    """In vLLM, a pooling model does not, nor does a pipeline's stage that lacks the last layer."""
    lasts = [[*module.children()][-1:] for module in modules.values() if is_list(module)]
    lacks_end = any("Missing" in type(layer).__name__ for last in lasts for layer in last)
    return not lacks_end and "pooler" not in map(last_name, modules)


def decoder_around(table: Optional[str], modules: dict[str, Any]) -> str:
    """The nearest module around the token table that has a list of layers; else the whole model."""
    lists = [path for path, module in modules.items() if is_list(module)]
    path = outer_name(table or "")
    while path and not any(is_inside(it, path) and it != path for it in lists):
        path = outer_name(path)
    return path


def read_shares(model: Any) -> Iterator[tuple[Any, float]]:
    """Each module whose own weights are read, with the share of them."""
    modules = dict(model.named_modules(remove_duplicate=False))
    config = getattr(model, "config", None)
    table = token_table(modules)
    decoder = decoder_around(table, modules)
    heads = [path for path in modules if HEAD.fullmatch(last_name(path))]
    has_logits = computes_logits(modules)
    shares: dict[str, float] = {}  # Only of the modules that are not read whole.
    for path, module in modules.items():
        outer = outer_name(path)
        if outer in shares:
            shares[path] = shares[outer]
        elif "CrossAttention" in type(module).__name__ or (path in heads and not has_logits):
            shares[path] = 0
        elif path and holds_experts(path, module, modules[outer]):
            shares[path] = share_of_experts(module, modules[outer], config)
        is_run = is_inside(path, decoder) or (path in heads and is_inside(decoder, outer))
        if is_run and not OPTIONAL.search(path) and not is_table(path, module):
            yield module, shares.get(path, 1)
    if table and has_logits and not heads and getattr(config, "tie_word_embeddings", False):
        yield modules[table], 1


def bytes_in(spans: list[Span]) -> int:
    """Where two overlap, the memory counts once."""
    total, end = 0.0, 0
    for span in sorted(spans, key=lambda it: (it.start, -it.share)):
        total += max(0, span.end - max(span.start, end)) * span.share
        end = max(end, span.end)
    return round(total)


def weigh(model: Any) -> tuple[int, Any]:
    """The bytes on the model's device, and that device. Weights that are offloaded do not count."""
    spans = collections.defaultdict(list)
    with sys.modules["torch"]._C.DisableTorchFunction():
        for module, share in read_shares(model):
            weights = (it for name, it in own_weights(module) if not TABLE.search(name))
            for tensor in (stored for weight in weights for stored in stored_tensors(weight)):
                storage, start = tensor.untyped_storage(), tensor.data_ptr()
                end = min(start + tensor.nbytes, storage.data_ptr() + storage.nbytes())
                if tensor.device.type != "meta":
                    spans[tensor.device].append(Span(start, end, share))
    sizes = {device: bytes_in(its) for device, its in spans.items()}
    device = max(sizes, key=lambda it: (it.type != "cpu", sizes[it]), default=None)
    return sizes.get(device, 0), device
