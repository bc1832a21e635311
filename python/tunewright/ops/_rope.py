"""Rotary position embedding."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from tunewright.ops._autograd import launcher, needs_grad
from tunewright.ops._inputs import FLOATS, by_token, check, check_width, misshapen, unit_stride
from tunewright.ops._kernel import Kernel, OpSpace, Values, next_power_of_2, size_class
from tunewright.ops._op import operator
from tunewright.ops._spaces import WARP, row_blocks
from tunewright.ops._tiles import load_float

_WIDEST = 1024

# A row's number is divided in 32 bits, which is several times quicker.
_MAX_ROWS = 2**31 - 2 * _WIDEST


@triton.jit(do_not_specialize=["rows", "tokens", "size"])
def _rotate(
    x: tl.tensor,
    cos: tl.tensor,
    sin: tl.tensor,
    out: tl.tensor,
    strides: tl.tuple,
    table_stride: tl.tensor,
    rows: tl.tensor,
    tokens: tl.tensor,
    size: tl.tensor,
    HEADS: tl.constexpr,
    HALF: tl.constexpr,
    BACK: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.arange(0, triton.next_power_of_2(HALF))[None, :]
    inside = (row < rows) & (column < HALF)
    head = (row % HEADS).to(tl.int64)
    batch, token = (row // HEADS // tokens).to(tl.int64), (row // HEADS % tokens).to(tl.int64)

    source = x + batch * strides[0] + head * strides[1] + token * strides[2] + column
    first, second = load_float(source, inside), load_float(source + HALF, inside)
    angle = batch * table_stride + token * HALF + column
    cosine, sine = load_float(cos + angle, inside), load_float(sin + angle, inside)
    if BACK:
        sine = -sine
    target = out + row.to(tl.int64) * (2 * HALF) + column
    tl.store(target, tl.fma(first, cosine, -(second * sine)), inside)
    tl.store(target + HALF, tl.fma(second, cosine, first * sine), inside)


def _pairs_per_thread(config: Values, args: Values) -> float:
    return float(config["ROWS"] * next_power_of_2(args["HALF"]) / (WARP * config["num_warps"]))


_SPACE = OpSpace(
    {"ROWS": [1 << power for power in range(11)], "num_warps": [1, 2, 4, 8]},
    fixed=lambda args: {"ROWS": 1024 // next_power_of_2(args["HALF"]), "num_warps": 4},
    suits=lambda config, args: 1 <= _pairs_per_thread(config, args) <= 32,
)
_KEY = ["size", "HEADS", "HALF", "BACK"]
FORWARD = Kernel(_rotate, _KEY, _SPACE, name="rope_forward")
BACKWARD = Kernel(_rotate, _KEY, _SPACE, name="rope_backward")


@launcher("rope", by_token)
def _rope(x: Tensor, cos: Tensor, sin: Tensor, back: bool) -> Tensor:
    out = by_token(x)
    batch, heads, tokens, width = x.shape
    rows, half = batch * heads * tokens, width // 2
    if rows and half:
        x, cos, sin = unit_stride(x), cos.contiguous(), sin.contiguous()
        table_stride = tokens * half if cos.numel() > tokens * half else 0
        (BACKWARD if back else FORWARD).launch[row_blocks](
            x,
            cos,
            sin,
            out,
            x.stride(),
            table_stride,
            rows,
            tokens,
            size_class(rows),
            heads,
            half,
            back,
        )
    return out


class _Rope(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        ctx.save_for_backward(cos, sin)
        return _rope(x, cos, sin, False)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _rope(grad, *ctx.saved_tensors, True), None, None


@operator("rope", FORWARD, BACKWARD)
def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotates each pair of values that lie half a head apart, as Llama does.

    Args:
        x: [batch, heads, tokens, width].
        cos: The cosine of each pair's angle: [tokens, width / 2], or [batch, tokens, width / 2].
        sin: Its sine, likewise. Neither gets a gradient.
    """
    check("rope: x", x, FLOATS)
    check("rope: cos", cos, FLOATS, x)
    check("rope: sin", sin, (cos.dtype,), x)
    if x.ndim != 4 or x.shape[3] % 2:
        raise misshapen("rope: x", x, "[batch, heads, tokens, an even width]")
    check_width("rope: x", x, _WIDEST)
    batch, heads, tokens, width = x.shape
    if batch * heads * tokens > _MAX_ROWS:
        raise misshapen("rope: x", x, f"at most {_MAX_ROWS:,} heads in all")
    table = (tokens, width // 2)
    if cos.shape not in (table, (batch, *table), (1, *table)):
        raise misshapen("rope: cos", cos, f"{list(table)} or {[batch, *table]}")
    if sin.shape != cos.shape:
        raise misshapen("rope: sin", sin, cos.shape)
    if needs_grad(cos, sin):
        raise ValueError("rope: cos and sin get no gradient; detach them")
    return _Rope.apply(x, cos, sin) if needs_grad(x) else _rope(x, cos, sin, False)
