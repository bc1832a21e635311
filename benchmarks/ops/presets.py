"""The operators' inputs, in bf16, with the shapes of Llama 3.1 8B."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

HIDDEN, INNER, VOCABULARY = 4096, 14_336, 128_256
HEADS, SHARED_HEADS, HEAD_WIDTH = 32, 8, 128
PRESETS = ("small", "throughput")


def normal(*shape):
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def heads(batch, tokens, count):
    """As a projection's output is viewed."""
    return normal(batch, tokens, count, HEAD_WIDTH).transpose(1, 2)


def token_ids(count):
    return torch.randint(VOCABULARY, (count,), device="cuda")


def rope(batch, tokens):
    angles = normal(batch, tokens, HEAD_WIDTH // 2)
    return heads(batch, tokens, HEADS), angles.cos(), angles.sin()


def policy_terms(*shape):
    new = -normal(*shape).abs()
    return new, new + normal(*shape) / 16, new + normal(*shape) / 4, normal(*shape) > -1


def attention(batch, queries, keys):
    return heads(batch, queries, HEADS), *(heads(batch, keys, SHARED_HEADS) for _ in "kv")


@dataclass(frozen=True)
class Workload:
    make: Callable
    small: tuple[int, ...]
    throughput: tuple[int, ...]
    # The places of the inputs that get a gradient.
    trained: tuple[int, ...] = (0,)
    is_memory_bound: bool = True

    def inputs(self, preset):
        return self.make(*getattr(self, preset))


# The small preset decodes one token for each of 32 sequences.
WORKLOADS = {
    "silu": Workload(lambda rows: (normal(rows, INNER),), (32,), (8192,)),
    "swiglu": Workload(
        lambda rows: (normal(rows, INNER), normal(rows, INNER)), (32,), (8192,), (0, 1)
    ),
    "rope": Workload(rope, (32, 1), (8, 2048)),
    "rms_norm": Workload(
        lambda rows: (normal(rows, HIDDEN), normal(HIDDEN)), (32,), (16_384,), (0, 1)
    ),
    "policy_terms": Workload(policy_terms, (32, 128), (2048, 8192)),
    "embedding": Workload(
        lambda rows: (token_ids(rows), normal(VOCABULARY, HIDDEN)), (32,), (16_384,), ()
    ),
    # No real batch has enough rewards for memory to be the limit.
    "group_normalize": Workload(lambda *shape: (normal(*shape),), (4, 8), (8192, 16), (), False),
    "matmul": Workload(
        lambda rows: (normal(rows, HIDDEN), normal(INNER, HIDDEN).t()),
        (32,),
        (4096,),
        (0, 1),
        False,
    ),
    "attention": Workload(attention, (32, 1, 1024), (4, 2048, 2048), (0, 1, 2), False),
    "log_probs": Workload(lambda rows: (normal(rows, VOCABULARY), token_ids(rows)), (32,), (2048,)),
}


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def with_grads(inputs, trained):
    return [x.detach().requires_grad_(place in trained) for place, x in enumerate(inputs)]


def results(function, inputs, trained, seed=0):
    """The outputs, and then the gradients for upstream ones that `seed` fixes."""
    inputs = with_grads(inputs, trained)
    outputs = as_tuple(function(*inputs))
    if not trained:
        return outputs
    source = torch.Generator(outputs[0].device).manual_seed(seed)
    # Every dtype holds these exactly.
    upstream = [
        torch.randn(out.shape, generator=source, device=out.device).mul(16).round().div(16).to(out)
        for out in outputs
    ]
    grads = torch.autograd.grad(outputs, [inputs[place] for place in trained], upstream)
    return *(out.detach() for out in outputs), *grads


def same_bytes(ours, theirs):
    def bytes_of(tensor):
        return tensor.flatten().clone(memory_format=torch.contiguous_format).view(torch.uint8)

    pairs = zip(ours, theirs, strict=True)
    return all(a.shape == b.shape and torch.equal(bytes_of(a), bytes_of(b)) for a, b in pairs)
