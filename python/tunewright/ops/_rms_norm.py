"""RMSNorm."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from tunewright.ops._autograd import dense_like, launcher, needs_grad
from tunewright.ops._inputs import FLOATS, check, check_width, dense, epsilon, misshapen
from tunewright.ops._kernel import Kernel, OpSpace, Values, cdiv, next_power_of_2, size_class
from tunewright.ops._op import operator
from tunewright.ops._spaces import row_blocks, warps_for, whole_rows
from tunewright.ops._tiles import load_float, whole_rows_at

# A program holds a whole row.
_WIDEST = 65_536

# The weight's gradient is summed in at most this many parts. It is a constant, and no multiple of
# the device's processors, so that the sum has the same order on every device.
_PARTS = 256

# The backward pass takes as many narrow rows at once as make this many values.
_STEP = 2048


@triton.jit
def _load_weight(weight: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    column = tl.arange(0, triton.next_power_of_2(WIDTH))[None, :]
    return load_float(weight + column, column < WIDTH)


@triton.jit
def _mean(values: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    return tl.sum(values, 1, keep_dims=True) * (1 / WIDTH)


@triton.jit(do_not_specialize=["rows", "size"])
def _rms_norm_forward(
    x: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    eps: tl.tensor,
    rows: tl.tensor,
    size: tl.tensor,
    stride: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    at, inside = whole_rows_at(tl.program_id(0), rows, stride, ROWS, WIDTH)
    value, gain = load_float(x + at, inside), _load_weight(weight, WIDTH)
    tl.store(out + at, value * tl.rsqrt(_mean(value * value, WIDTH) + eps) * gain, inside)


@triton.jit(do_not_specialize=["rows", "parts", "size"])
def _rms_norm_backward(
    grad: tl.tensor,
    x: tl.tensor,
    weight: tl.tensor,
    x_grad: tl.tensor,
    partial: tl.tensor,
    eps: tl.tensor,
    rows: tl.tensor,
    parts: tl.tensor,
    size: tl.tensor,
    stride: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    STAGES: tl.constexpr,
) -> None:
    gain = _load_weight(weight, WIDTH)
    total = tl.zeros((ROWS, gain.shape[1]), tl.float32)
    for block in tl.range(tl.program_id(0), tl.cdiv(rows, ROWS), parts, num_stages=STAGES):
        at, inside = whole_rows_at(block, rows, stride, ROWS, WIDTH)
        value, upstream = load_float(x + at, inside), load_float(grad + at, inside)
        # With an `eps` of 0, the rows past the end would put NaN into the total.
        scale = tl.rsqrt(_mean(value * value, WIDTH) + eps)
        normal, pull = tl.where(inside, value * scale, 0.0), upstream * gain
        total = tl.fma(upstream, normal, total)
        tl.store(x_grad + at, tl.fma(normal, -_mean(pull * normal, WIDTH), pull) * scale, inside)
    column = tl.arange(0, gain.shape[1])
    tl.store(partial + tl.program_id(0) * WIDTH + column, tl.sum(total, 0), column < WIDTH)


@triton.jit(do_not_specialize=["parts", "size"])
def _rms_norm_weight_backward(
    partial: tl.tensor,
    weight_grad: tl.tensor,
    parts: tl.tensor,
    size: tl.tensor,
    WIDTH: tl.constexpr,
    PARTS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    part, column = tl.arange(0, PARTS), tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    inside = (part < parts)[:, None] & (column < WIDTH)[None, :]
    values = load_float(partial + part[:, None] * WIDTH + column[None, :], inside)
    tl.store(weight_grad + column, tl.sum(values, 0), column < WIDTH)


def _columns(meta: Values) -> tuple[int]:
    return (cdiv(meta["WIDTH"], meta["COLUMNS"]),)


FORWARD = Kernel(_rms_norm_forward, ["size", "WIDTH"], whole_rows("x"))
BACKWARD = Kernel(
    _rms_norm_backward,
    ["size", "WIDTH"],
    OpSpace(
        {"STAGES": [1, 2, 3, 4, 6], "num_warps": [4, 8, 16, 32]},
        # Further stages of a wider row do not fit in shared memory.
        fixed=lambda args: {
            "STAGES": 3 if args["WIDTH"] <= 8192 else 1,
            "num_warps": warps_for(args["WIDTH"]),
        },
        order=lambda config, _: config["num_warps"],
    ),
)
WEIGHT_BACKWARD = Kernel(
    _rms_norm_weight_backward,
    ["size", "WIDTH"],
    OpSpace(
        {"COLUMNS": [8, 16, 32, 64], "num_warps": [4, 8]},
        fixed=lambda _: {"COLUMNS": 16, "num_warps": 4},
        order=lambda config, _: config,
    ),
)


@launcher("rms_norm", dense_like)
def _rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    x, weight = dense(x), dense(weight)
    out, count = torch.empty_like(x), x.numel()
    if count:
        width = weight.numel()
        rows = count // width
        FORWARD.launch[row_blocks](x, weight, out, eps, rows, size_class(rows), width, width)
    return out


@launcher("rms_norm_backward", lambda _, x, weight, eps: (dense_like(x), dense_like(weight)))
def _rms_norm_grads(grad: Tensor, x: Tensor, weight: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    grad, x, weight = dense(grad), dense(x), dense(weight)
    x_grad, weight_grad, count = torch.empty_like(x), torch.empty_like(weight), x.numel()
    if not count:
        return x_grad, weight_grad.zero_()
    width = weight.numel()
    rows, step = count // width, max(_STEP // next_power_of_2(width), 1)
    parts = min(cdiv(rows, step), _PARTS)
    partial = x.new_empty((parts, width), dtype=torch.float32)
    BACKWARD.launch[(parts,)](
        grad, x, weight, x_grad, partial, eps, rows, parts, size_class(rows), width, width, step
    )
    WEIGHT_BACKWARD.launch[_columns](partial, weight_grad, parts, size_class(parts), width, _PARTS)
    return x_grad, weight_grad


class _RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, eps: float) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.eps = eps
        return _rms_norm(x, weight, eps)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        return *_rms_norm_grads(grad, *ctx.saved_tensors, ctx.eps), None


@operator("rms_norm", FORWARD, BACKWARD, WEIGHT_BACKWARD)
def rms_norm(x: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    """`x / sqrt(mean(x * x) + eps) * weight` over the last dimension, in the dtype of `x`."""
    check("rms_norm: x", x, FLOATS)
    check("rms_norm: weight", weight, FLOATS, x)
    check_width("rms_norm: x", x, _WIDEST)
    if weight.shape != x.shape[-1:]:
        raise misshapen("rms_norm: weight", weight, x.shape[-1:])
    return (_RmsNorm.apply if needs_grad(x, weight) else _rms_norm)(
        x, weight, epsilon("rms_norm: eps", eps)
    )
