"""Kernels whose results follow the edges of their tiles, though no formula names a tile's size."""

import triton
import triton.language as tl


@triton.jit
def chain(a, b, start, low, high, k, BK: tl.constexpr):
    """Sums the blocks from `low` to `high` of a product, counted from the element `start`."""
    side = tl.arange(0, 16)
    total = tl.zeros((16, 16), tl.float32)
    for block in range(low, high):
        inner = start + block * BK + tl.arange(0, BK)
        x = tl.load(a + side[:, None] * k + inner[None, :], inner[None, :] < k, 0.0)
        y = tl.load(b + inner[:, None] * 16 + side[None, :], inner[:, None] < k, 0.0)
        total = tl.dot(x, y, total)
    return total


@triton.jit
def split_product(a, b, out, k, BK: tl.constexpr, SEAM: tl.constexpr):
    part = tl.program_id(0)
    if SEAM == "in the address":
        blocks = tl.cdiv(tl.cdiv(k, 4), BK)
        total = chain(a, b, part * blocks * BK, 0, blocks, k, BK)
    elif SEAM == "in the bounds":
        total = chain(a, b, 0, tl.cdiv(part * k // 4, BK), tl.cdiv((part + 1) * k // 4, BK), k, BK)
    elif SEAM == "between loops":
        half = k // 2 // BK
        total = chain(a, b, 0, 0, half, k, BK) + chain(a, b, 0, half, tl.cdiv(k, BK), k, BK)
    else:
        total = chain(a, b, 0, 0, tl.cdiv(k, BK), k, BK)
    side = tl.arange(0, 16)
    tl.store(out + part * 256 + side[:, None] * 16 + side[None, :], total)


@triton.jit
def scale(x, out, n, BLOCK: tl.constexpr, BY: tl.constexpr):
    first = tl.program_id(0) * BLOCK
    at = first + tl.arange(0, BLOCK)
    value = tl.load(x + at)
    if BY == "skipping small tiles":
        if tl.max(value) > 1e-6:
            tl.store(out + at, value)
    elif BY == "a threshold":
        tl.store(out + at, value, value > 1e-6 * BLOCK)
    elif BY == "a branch on the program":
        if tl.program_id(0) < n:
            tl.store(out + at, value / 3)
        else:
            tl.store(out + at, value * (1 / 3))
    elif BY == "the tile's first element":
        pivot = tl.load(x + first)
        tl.store(out + at, (value - pivot) + pivot)
    else:
        tl.store(out + at, value * tl.load(x), (value > 0) & (at < tl.load(x).to(tl.int32)))


@triton.jit
def padded(x, out, n, BLOCK: tl.constexpr, WHAT: tl.constexpr):
    """The last chunk is padded with zeros, which take part unless they change nothing."""
    result = tl.full((), -1, tl.int32) if WHAT == "count" else -float("inf")
    lanes = tl.full((BLOCK,), -float("inf"), tl.float32)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        value = tl.load(x + at, at < n, 0.0)
        if WHAT == "count":
            result += tl.sum((value < 1).to(tl.int32))
        elif WHAT == "maximum by lanes":
            lanes = tl.maximum(lanes, value)
        else:
            result = tl.maximum(result, tl.max(tl.abs(value) if WHAT == "magnitude" else value))
    tl.store(out, tl.max(lanes) if WHAT == "maximum by lanes" else result)
