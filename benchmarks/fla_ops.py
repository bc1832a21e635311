"""Ops of fla-core, each with its inputs and the library's own reference implementation."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.nn import functional

SHAPE = (1, 512, 4, 128)


def values(*shape):
    return torch.randn(*(shape or SHAPE), device="cuda", dtype=torch.bfloat16)


def units():
    return functional.normalize(values(), dim=-1)


def decays(*shape):
    return functional.logsigmoid(values(*shape).float()) / 16


def rates():
    return values(*SHAPE[:3]).sigmoid()


def fla(path):
    """Imports late, so that a process loads only the op that it runs."""
    module, name = path.rsplit(".", 1)

    def call(*args):
        result = getattr(importlib.import_module(f"fla.{module}"), name)(*args)
        return result[0] if isinstance(result, tuple) else result

    return call


def heads_first(reference):
    return lambda *args: reference(*(x.transpose(1, 2) for x in args)).transpose(1, 2)


@dataclass
class Op:
    run: Callable
    reference: Callable
    inputs: Callable


OPS = {
    "chunk_gla": Op(
        fla("ops.gla.chunk_gla"),
        fla("ops.gla.naive.naive_recurrent_gla"),
        lambda: (values(), values(), values(), decays().bfloat16()),
    ),
    "chunk_simple_gla": Op(
        fla("ops.simple_gla.chunk_simple_gla"),
        # With a gate, its backward pass refuses Triton 3.6 on Hopper.
        lambda q, k, v: fla("ops.simple_gla.naive.naive_recurrent_simple_gla")(
            q, k, v, q.new_zeros(SHAPE[:3])
        ),
        lambda: (values(), values(), values()),
    ),
    "chunk_delta_rule": Op(
        fla("ops.delta_rule.chunk_delta_rule"),
        heads_first(fla("ops.delta_rule.naive.delta_rule_recurrence")),
        lambda: (units(), units(), values(), rates()),
    ),
    "chunk_kda": Op(
        fla("ops.kda.chunk_kda"),
        fla("ops.kda.naive.naive_recurrent_kda"),
        lambda: (units(), units(), values(), decays(), rates()),
    ),
    "chunk_hgrn": Op(
        fla("ops.hgrn.chunk_hgrn"),
        fla("ops.hgrn.naive.naive_recurrent_hgrn"),
        lambda: (values(2, 512, 512), decays(2, 512, 512)),
    ),
    "chunk_rwkv6": Op(
        fla("ops.rwkv6.chunk_rwkv6"),
        lambda r, k, v, w, u: heads_first(
            lambda *rest: fla("ops.rwkv6.recurrent_naive.naive_recurrent_rwkv6")(*rest, u)
        )(r, k, v, w),
        lambda: (values(), values(), values(), decays(), values(*SHAPE[2:])),
    ),
    "fused_recurrent_gla": Op(
        fla("ops.gla.fused_recurrent_gla"),
        fla("ops.gla.naive.naive_recurrent_gla"),
        lambda: (values(), values(), values(), decays()),
    ),
    "parallel_retention": Op(
        fla("ops.retention.parallel_retention"),
        heads_first(fla("ops.retention.naive.naive_retention")),
        lambda: (values(), values(), values()),
    ),
}
