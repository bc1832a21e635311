"""The policy ratio and the KL penalty of PPO and GRPO."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from tunewright.ops._autograd import dense_like, floats_like, launcher, needs_grad
from tunewright.ops._inputs import FLOATS, IDS, check, misshapen
from tunewright.ops._kernel import Kernel, size_class
from tunewright.ops._op import operator
from tunewright.ops._spaces import blocks, pointwise
from tunewright.ops._tiles import LOG2_E, block_of, load_float

_MASKS = (torch.bool, torch.uint8, *IDS, *FLOATS)


@triton.jit
def _beyond_tangent(x: tl.tensor) -> tl.tensor:
    """`exp(x) - x - 1`. Near 0, where policies mostly are, that difference is all rounding."""
    series = tl.fma(tl.fma(tl.fma(x, 1 / 5040, 1 / 720), x, 1 / 120), x, 1 / 24)
    series = tl.fma(tl.fma(series, x, 1 / 6), x, 1 / 2) * x * x
    return tl.where(tl.abs(x) < 0.375, series, tl.exp2(x * LOG2_E) - 1 - x)


@triton.jit
def _gaps(
    new: tl.tensor,
    old: tl.tensor,
    reference: tl.tensor,
    mask: tl.tensor,
    at: tl.tensor,
    inside: tl.tensor,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Which tokens count, the logarithm of their ratio, and how far the reference is above."""
    counts = tl.load(mask + at, inside, 0) != 0
    latest = load_float(new + at, inside)
    moved = latest - load_float(old + at, inside)
    return counts, moved, load_float(reference + at, inside) - latest


@triton.jit(do_not_specialize=["size"])
def _policy_terms_forward(
    new: tl.tensor,
    old: tl.tensor,
    reference: tl.tensor,
    mask: tl.tensor,
    ratio: tl.tensor,
    penalty: tl.tensor,
    count: tl.tensor,
    size: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    at = block_of(tl.program_id(0), BLOCK)
    counts, moved, above = _gaps(new, old, reference, mask, at, at < count)
    tl.store(ratio + at, tl.where(counts, tl.exp2(moved * LOG2_E), 1.0), at < count)
    tl.store(penalty + at, tl.where(counts, _beyond_tangent(above), 0.0), at < count)


@triton.jit(do_not_specialize=["size"])
def _policy_terms_backward(
    ratio_grad: tl.tensor,
    penalty_grad: tl.tensor,
    new: tl.tensor,
    old: tl.tensor,
    reference: tl.tensor,
    mask: tl.tensor,
    grads: tl.tuple,
    count: tl.tensor,
    size: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    at = block_of(tl.program_id(0), BLOCK)
    counts, moved, above = _gaps(new, old, reference, mask, at, at < count)
    by_ratio = load_float(ratio_grad + at, at < count) * tl.exp2(moved * LOG2_E)
    slope = tl.where(above < -1, tl.exp2(above * LOG2_E) - 1, _beyond_tangent(above) + above)
    by_penalty = load_float(penalty_grad + at, at < count) * slope
    tl.store(grads[0] + at, tl.where(counts, by_ratio - by_penalty, 0.0), at < count)
    if len(grads) > 1:
        tl.store(grads[1] + at, tl.where(counts, -by_ratio, 0.0), at < count)
        tl.store(grads[2] + at, tl.where(counts, by_penalty, 0.0), at < count)


FORWARD = Kernel(_policy_terms_forward, ["size"], pointwise(512, 4))
BACKWARD = Kernel(_policy_terms_backward, ["size"], pointwise(512, 4))


@launcher("policy_terms", lambda new, *_: (floats_like(new), floats_like(new)))
def _terms(new: Tensor, old: Tensor, reference: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    terms, count = (floats_like(new), floats_like(new)), new.numel()
    if count:
        inputs = new.contiguous(), old.contiguous(), reference.contiguous(), mask.contiguous()
        FORWARD.launch[blocks](*inputs, *terms, count, size_class(count))
    return terms


@launcher("policy_terms_backward", lambda *args: [dense_like(x) for x in args[: args[-1]]])
def _terms_grads(
    new: Tensor,
    old: Tensor,
    reference: Tensor,
    mask: Tensor,
    ratio_grad: Tensor,
    penalty_grad: Tensor,
    wanted: int,
) -> list[Tensor]:
    """The gradients of the first `wanted` inputs."""
    grads, count = [dense_like(x) for x in (new, old, reference)[:wanted]], new.numel()
    if count:
        read = [x.contiguous() for x in (ratio_grad, penalty_grad, new, old, reference, mask)]
        BACKWARD.launch[blocks](*read, tuple(grads), count, size_class(count))
    return grads


class _PolicyTerms(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, new: Tensor, old: Tensor, reference: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(new, old, reference, mask)
        return _terms(new, old, reference, mask)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, ratio_grad: Tensor, penalty_grad: Tensor) -> tuple[Tensor | None, ...]:
        wanted = 3 if ctx.needs_input_grad[1] or ctx.needs_input_grad[2] else 1
        grads = _terms_grads(*ctx.saved_tensors, ratio_grad, penalty_grad, wanted)
        return *grads, *[None] * (4 - wanted)


@operator("policy_terms", FORWARD, BACKWARD)
def policy_terms(
    new: Tensor, old: Tensor, reference: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor]:
    """The ratio `exp(new - old)` and the KL penalty `exp(d) - d - 1` for `d = reference - new`.

    The inputs are log-probabilities of one shape, and both results are float32. Where `mask` is
    zero the ratio is 1, the penalty is 0 and no gradient flows, whatever the inputs hold.
    """
    check("policy_terms: new", new, FLOATS)
    for name, tensor, dtypes in (
        ("policy_terms: old", old, FLOATS),
        ("policy_terms: reference", reference, FLOATS),
        ("policy_terms: mask", mask, _MASKS),
    ):
        check(name, tensor, dtypes, new)
        if tensor.shape != new.shape:
            raise misshapen(name, tensor, new.shape)
    run = _PolicyTerms.apply if needs_grad(new, old, reference) else _terms
    terms: tuple[Tensor, Tensor] = run(new, old, reference, mask)
    return terms
