"""Triton functions that several kernels call."""

import triton
import triton.language as tl

LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def block_of(index: tl.tensor, BLOCK: tl.constexpr) -> tl.tensor:
    """In 64 bits, since a tensor may have more than 2^31 values."""
    return tl.cast(index, tl.int64) * BLOCK + tl.arange(0, BLOCK)


@triton.jit
def load_float(pointers: tl.tensor, inside: tl.tensor) -> tl.tensor:
    return tl.load(pointers, inside, 0.0).to(tl.float32)


@triton.jit
def whole_rows_at(
    index: tl.tensor, rows: tl.tensor, stride: tl.tensor, ROWS: tl.constexpr, WIDTH: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The offsets of a block of a dense matrix's rows, and which of them lie inside it.

    `stride` is `WIDTH`. As a constant, it would make one row look like a block of a flat tensor to
    the order check, which would then admit no other number of rows.
    """
    row, column = block_of(index, ROWS), tl.arange(0, triton.next_power_of_2(WIDTH))
    offsets = row[:, None] * stride + column[None, :]
    return offsets, (row < rows)[:, None] & (column < WIDTH)[None, :]
