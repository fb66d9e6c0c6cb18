"""The three paged-attention calls of vLLM's CPU backend, in plain PyTorch.

A cache has the dimensions [block, head, slot, dim].
"""

import torch
from torch.nn.functional import scaled_dot_product_attention


def gather(cache, tables, length):
    """Gives the first `length` tokens of each sequence, as [sequence, head, token, dim]."""
    blocks = -(-length // cache.shape[2])
    return cache[tables[:, :blocks].long()].transpose(1, 2).flatten(2, 3)[:, :, :length]


class PagedAttention:
    @staticmethod
    def reshape_and_cache(key, value, key_cache, value_cache, slots):
        block, slot = slots // key_cache.shape[2], slots % key_cache.shape[2]
        key_cache[block, :, slot] = key
        value_cache[block, :, slot] = value

    @staticmethod
    def single_query_cached_kv_attention(
        out, query, key_cache, value_cache, heads, scale, tables, lengths, block_size, longest, _
    ):
        mask = (torch.arange(longest) < lengths[:, None])[:, None, None]
        key, value = gather(key_cache, tables, longest), gather(value_cache, tables, longest)
        result = scaled_dot_product_attention(
            query[:, :, None], key, value, mask, scale=scale, enable_gqa=True
        )
        out.copy_(result[:, :, 0])

    @staticmethod
    def flash_attn_varlen_func(
        out,
        query,
        key_cache,
        value_cache,
        query_starts,
        key_starts,
        longest_query,
        longest_key,
        scale,
        causal,
        tables,
        alibi,
    ):
        query_starts, key_starts = query_starts.tolist(), key_starts.tolist()
        for index, (start, end) in enumerate(zip(query_starts, query_starts[1:])):
            new, length = end - start, key_starts[index + 1] - key_starts[index]
            mask = torch.ones(new, length, dtype=torch.bool).tril(length - new)
            table = tables[index : index + 1]
            key, value = gather(key_cache, table, length), gather(value_cache, table, length)
            queries = query[None, start:end].transpose(1, 2)
            result = scaled_dot_product_attention(
                queries, key, value, mask, scale=scale, enable_gqa=True
            )
            out[start:end] = result[0].transpose(0, 1)
