"""SiLU and SwiGLU."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from tunewright.ops._autograd import dense_like, launcher, needs_grad
from tunewright.ops._inputs import FLOATS, check, misshapen, unit_stride
from tunewright.ops._kernel import Kernel, size_class
from tunewright.ops._op import operator
from tunewright.ops._spaces import blocks, pointwise
from tunewright.ops._tiles import LOG2_E, block_of, load_float


@triton.jit
def _sigmoid(x: tl.tensor) -> tl.tensor:
    return 1 / (1 + tl.exp2(x * -LOG2_E))


@triton.jit
def _silu_slope(x: tl.tensor, sigmoid: tl.tensor) -> tl.tensor:
    return sigmoid * tl.fma(x, 1 - sigmoid, 1.0)


@triton.jit
def _load_rows(
    x: tl.tensor, gap: tl.tensor, at: tl.tensor, inside: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    """`gap` values lie unused after each row. A `WIDTH` of 0 says that none do."""
    if WIDTH:
        at += at // WIDTH * gap
    return load_float(x + at, inside)


@triton.jit(do_not_specialize=["size"])
def _silu_forward(
    x: tl.tensor, out: tl.tensor, count: tl.tensor, size: tl.tensor, BLOCK: tl.constexpr
) -> None:
    at = block_of(tl.program_id(0), BLOCK)
    value = load_float(x + at, at < count)
    tl.store(out + at, value * _sigmoid(value), at < count)


@triton.jit(do_not_specialize=["size"])
def _silu_backward(
    grad: tl.tensor,
    x: tl.tensor,
    x_grad: tl.tensor,
    count: tl.tensor,
    size: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    at = block_of(tl.program_id(0), BLOCK)
    value, upstream = load_float(x + at, at < count), load_float(grad + at, at < count)
    tl.store(x_grad + at, upstream * _silu_slope(value, _sigmoid(value)), at < count)


@triton.jit(do_not_specialize=["size"])
def _swiglu_forward(
    gate: tl.tensor,
    up: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    size: tl.tensor,
    gate_gap: tl.tensor,
    up_gap: tl.tensor,
    WIDTH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    at = block_of(tl.program_id(0), BLOCK)
    gating = _load_rows(gate, gate_gap, at, at < count, WIDTH)
    value = _load_rows(up, up_gap, at, at < count, WIDTH)
    tl.store(out + at, gating * _sigmoid(gating) * value, at < count)


@triton.jit(do_not_specialize=["size"])
def _swiglu_backward(
    grad: tl.tensor,
    gate: tl.tensor,
    up: tl.tensor,
    gate_grad: tl.tensor,
    up_grad: tl.tensor,
    count: tl.tensor,
    size: tl.tensor,
    gate_gap: tl.tensor,
    up_gap: tl.tensor,
    WIDTH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    at = block_of(tl.program_id(0), BLOCK)
    upstream = load_float(grad + at, at < count)
    gating = _load_rows(gate, gate_gap, at, at < count, WIDTH)
    value = _load_rows(up, up_gap, at, at < count, WIDTH)
    sigmoid = _sigmoid(gating)
    tl.store(gate_grad + at, upstream * value * _silu_slope(gating, sigmoid), at < count)
    tl.store(up_grad + at, upstream * (gating * sigmoid), at < count)


SILU_FORWARD = Kernel(_silu_forward, ["size"], pointwise(1024, 4))
SILU_BACKWARD = Kernel(_silu_backward, ["size"], pointwise(1024, 4))
SWIGLU_FORWARD = Kernel(_swiglu_forward, ["size", "WIDTH"], pointwise(1024, 4))
SWIGLU_BACKWARD = Kernel(_swiglu_backward, ["size", "WIDTH"], pointwise(1024, 4))


@launcher("silu", dense_like)
def _silu(x: Tensor) -> Tensor:
    x = x.contiguous()
    out, count = torch.empty_like(x), x.numel()
    if count:
        SILU_FORWARD.launch[blocks](x, out, count, size_class(count))
    return out


@launcher("silu_backward", dense_like)
def _silu_grad(grad: Tensor, x: Tensor) -> Tensor:
    grad, x = grad.contiguous(), x.contiguous()
    x_grad, count = torch.empty_like(x), x.numel()
    if count:
        SILU_BACKWARD.launch[blocks](grad, x, x_grad, count, size_class(count))
    return x_grad


def _as_rows(gate: Tensor, up: Tensor) -> tuple[Tensor, Tensor, tuple[int, int, int]]:
    """The halves of one projection are read where they lie. Also gives their gaps and width."""
    if gate.is_contiguous() and up.is_contiguous():
        return gate, up, (0, 0, 0)
    width = gate.shape[-1]
    gate, up = unit_stride(gate.reshape(-1, width)), unit_stride(up.reshape(-1, width))
    return gate, up, (gate.stride(0) - width, up.stride(0) - width, width)


@launcher("swiglu", dense_like)
def _swiglu(gate: Tensor, up: Tensor) -> Tensor:
    out, count = dense_like(gate), gate.numel()
    if count:
        gate, up, layout = _as_rows(gate, up)
        SWIGLU_FORWARD.launch[blocks](gate, up, out, count, size_class(count), *layout)
    return out


@launcher("swiglu_backward", lambda grad, *_: (dense_like(grad), dense_like(grad)))
def _swiglu_grads(grad: Tensor, gate: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
    grad = grad.contiguous()
    grads, count = (torch.empty_like(grad), torch.empty_like(grad)), grad.numel()
    if count:
        gate, up, layout = _as_rows(gate, up)
        SWIGLU_BACKWARD.launch[blocks](grad, gate, up, *grads, count, size_class(count), *layout)
    return grads


class _Silu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return _silu(x)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return _silu_grad(grad, *ctx.saved_tensors)


class _Swiglu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gate: Tensor, up: Tensor) -> Tensor:
        ctx.save_for_backward(gate, up)
        return _swiglu(gate, up)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        return _swiglu_grads(grad, *ctx.saved_tensors)


@operator("silu", SILU_FORWARD, SILU_BACKWARD)
def silu(x: Tensor) -> Tensor:
    """`x * sigmoid(x)`."""
    check("silu: x", x, FLOATS)
    return _Silu.apply(x) if needs_grad(x) else _silu(x)


@operator("swiglu", SWIGLU_FORWARD, SWIGLU_BACKWARD)
def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    """`silu(gate) * up`, rounded once."""
    check("swiglu: gate", gate, FLOATS)
    check("swiglu: up", up, (gate.dtype,), gate)
    if up.shape != gate.shape:
        raise misshapen("swiglu: up", up, gate.shape)
    return _Swiglu.apply(gate, up) if needs_grad(gate, up) else _swiglu(gate, up)
