"""Each operator as PyTorch's own ops give it. On float64 these are the tests' reference."""

import torch
from torch.nn import functional


def wide(tensor):
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def silu(x):
    return functional.silu(x)


def swiglu(gate, up):
    return functional.silu(gate) * up


def rope(x, cos, sin):
    (first, second), cos, sin = x.chunk(2, -1), cos.unsqueeze(-3), sin.unsqueeze(-3)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def rms_norm(x, weight, eps=1e-6):
    return functional.rms_norm(x, weight.shape, weight, eps)


def policy_terms(new, old, reference, mask):
    new, counts = wide(new), mask.bool()
    above = torch.where(counts, reference - new, 0)
    return torch.where(counts, new - old, 0).exp(), above.expm1() - above


def embedding(ids, table):
    return functional.embedding(ids, table)


def group_normalize(rewards, eps=1e-6):
    rewards = wide(rewards)
    spread, mean = torch.std_mean(rewards, -1, keepdim=True)
    return (rewards - mean) / (spread + eps)


def matmul(a, b):
    return a @ b


def attention(q, k, v, scale=None):
    queries, keys, mask = q.shape[2], k.shape[2], None
    if 1 < queries < keys:
        mask = torch.arange(keys)[None] <= torch.arange(keys - queries, keys)[:, None]
        mask = mask.to(q.device)
    return functional.scaled_dot_product_attention(
        q, k, v, mask, is_causal=queries == keys, scale=scale, enable_gqa=True
    )


def log_probs(logits, tokens):
    rows = logits.reshape(-1, logits.shape[-1])
    return -functional.cross_entropy(rows, tokens.flatten(), reduction="none").view(tokens.shape)
