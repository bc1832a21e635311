"""The log-probability of chosen tokens over a large vocabulary."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from tunewright.ops import _log_probs_kernels as kernels
from tunewright.ops._autograd import dense_like, floats_like, launcher, needs_grad
from tunewright.ops._ids import alarm_for, raise_if_set
from tunewright.ops._inputs import ALIGNMENT, FLOATS, IDS, check, check_width, dense, misshapen
from tunewright.ops._kernel import next_power_of_2, size_class
from tunewright.ops._op import operator

# The backend that splits rows aims at this many programs, of at least this many logits each.
_PROGRAMS = 512
_MIN_PART = 8192


def _in_runs(logits: Tensor) -> tuple[Tensor, tuple[int, int]]:
    """`logits[:, :-1]` and the like are read where they lie, since a copy takes gigabytes."""
    if logits.ndim == 3 and logits.data_ptr() % ALIGNMENT == 0 and not logits.is_contiguous():
        (_, length, width), (outer, inner, unit) = logits.shape, logits.stride()
        # Runs of one row would show the compiler an alignment, and so change the order of a sum.
        if length > 1 and unit == 1 and inner == width and outer % width == 0:
            return logits, (length, outer // width)
    return dense(logits), (1, 1)


@launcher("log_probs", lambda _, tokens, split: (floats_like(tokens), floats_like(tokens)))
def _log_probs(logits: Tensor, tokens: Tensor, split: bool) -> tuple[Tensor, Tensor]:
    """Also gives the logarithm of each row's sum."""
    results = floats_like(tokens), floats_like(tokens)
    rows, width = tokens.numel(), logits.shape[-1]
    if not rows:
        return results
    (logits, runs), alarm, size = _in_runs(logits), alarm_for(tokens), size_class(rows)
    common = (logits, tokens.contiguous(), *results, alarm, runs)
    parts = min(_PROGRAMS >> size, next_power_of_2(width) // _MIN_PART) if split else 1
    if parts > 1:
        partial = logits.new_empty((rows, parts), dtype=torch.float32)
        kernels.PARTS.launch[(rows, parts)](logits, partial, runs, size, width, parts)
        kernels.OF_PARTS.launch[(rows,)](*common, partial, width, parts)
    else:
        (kernels.WHOLE if split else kernels.FORWARD).launch[(rows,)](*common, size, width)
    raise_if_set(alarm, "log_probs: tokens", tokens, width, kernels.IGNORED.value)
    return results


@launcher("log_probs_backward", dense_like)
def _log_probs_grad(logits: Tensor, tokens: Tensor, normalisers: Tensor, grad: Tensor) -> Tensor:
    logits_grad, rows, width = dense_like(logits), tokens.numel(), logits.shape[-1]
    if rows:
        (logits, runs), grad, tokens = _in_runs(logits), grad.contiguous(), tokens.contiguous()
        kernels.BACKWARD.launch[kernels.row_parts](
            grad,
            logits,
            tokens,
            normalisers,
            logits_grad,
            runs,
            rows,
            size_class(rows),
            width,
            width,
        )
    return logits_grad


class _LogProbs(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, tokens: Tensor, split: bool) -> Tensor:
        out, normalisers = _log_probs(logits, tokens, split)
        ctx.save_for_backward(logits, tokens, normalisers)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _log_probs_grad(*ctx.saved_tensors, grad), None, None


def _checked(logits: Tensor, tokens: Tensor, split: bool) -> Tensor:
    check("log_probs: logits", logits, FLOATS)
    check("log_probs: tokens", tokens, IDS, logits)
    check_width("log_probs: logits", logits, kernels.WIDEST)
    if logits.shape[-1] == 0:
        raise misshapen("log_probs: logits", logits, "a vocabulary of at least one token")
    if tokens.shape != logits.shape[:-1]:
        raise misshapen("log_probs: tokens", tokens, logits.shape[:-1])
    if needs_grad(logits):
        return _LogProbs.apply(logits, tokens, split)
    return _log_probs(logits, tokens, split)[0]


@operator("log_probs", kernels.FORWARD, kernels.BACKWARD)
def log_probs(logits: Tensor, tokens: Tensor) -> Tensor:
    """`log_softmax(logits)` at `tokens`, in float32. The token -100 gives 0 and no gradient.

    Args:
        logits: [..., vocabulary].
        tokens: [...].

    Raises:
        IndexError: A token is out of range. In a CUDA graph its result and gradient are NaN.
    """
    return _checked(logits, tokens, False)


@operator(
    "log_probs", kernels.WHOLE, kernels.PARTS, kernels.OF_PARTS, kernels.BACKWARD, backend="split"
)
def _split(logits: Tensor, tokens: Tensor) -> Tensor:
    """`log_probs`, with the rows of a small batch split among the device's processors."""
    return _checked(logits, tokens, True)
