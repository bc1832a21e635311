"""Pointwise kernels, reductions and scans over the rows of an (m, n) matrix."""

import triton
import triton.language as tl


@triton.jit
def tile(m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    cols = tl.arange(0, BLOCK)
    offsets = rows[:, None] * n + cols[None, :]
    return rows, cols, offsets, (rows[:, None] < m) & (cols[None, :] < n)


@triton.jit
def multiply_add(x, y, out, m, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    a = tl.load(x + at, at < m * n)
    b = tl.load(y + at, at < m * n)
    tl.store(out + at, a * b + a * a - b, at < m * n)


@triton.jit
def swiglu_backward(x, y, out, m, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    gate = tl.load(x + at, at < m * n).to(tl.float32)
    up = tl.load(y + at, at < m * n).to(tl.float32)
    sigmoid = tl.sigmoid(gate)
    tl.store(out + at, up * (sigmoid + gate * sigmoid * (1 - sigmoid)), at < m * n)


@triton.jit
def rope(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    cols = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    mask = (rows < m) & (cols < n // 2)
    low = rows * n + cols
    high = low + n // 2
    first = tl.load(x + low, mask).to(tl.float32)
    second = tl.load(x + high, mask).to(tl.float32)
    cos = tl.load(y + cols, cols < n // 2).to(tl.float32)
    sin = tl.load(y + n // 2 + cols, cols < n // 2).to(tl.float32)
    tl.store(out + low, first * cos - second * sin, mask)
    tl.store(out + high, second * cos + first * sin, mask)


@triton.jit
def rmsnorm(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    _, cols, at, mask = tile(m, n, ROWS, BLOCK)
    values = tl.load(x + at, mask, 0.0).to(tl.float32)
    weight = tl.load(y + cols, cols < n, 0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values, 1) / n + 1e-6)
    tl.store(out + at, values * scale[:, None] * weight[None, :], mask)


@triton.jit
def layernorm(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    _, cols, at, mask = tile(m, n, ROWS, BLOCK)
    values = tl.load(x + at, mask, 0.0).to(tl.float32)
    weight = tl.load(y + cols, cols < n, 0.0).to(tl.float32)
    bias = tl.load(y + n + cols, cols < n, 0.0).to(tl.float32)
    centred = tl.where(mask, values - (tl.sum(values, 1) / n)[:, None], 0.0)
    scale = 1 / tl.sqrt(tl.sum(centred * centred, 1) / n + 1e-5)
    tl.store(out + at, centred * scale[:, None] * weight[None, :] + bias[None, :], mask)


@triton.jit
def softmax(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    _, _, at, mask = tile(m, n, ROWS, BLOCK)
    values = tl.load(x + at, mask, -float("inf")).to(tl.float32)
    powers = tl.exp(values - tl.max(values, 1)[:, None])
    tl.store(out + at, powers / tl.sum(powers, 1)[:, None], mask)


@triton.jit
def cumsum(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    _, _, at, mask = tile(m, n, ROWS, BLOCK)
    tl.store(out + at, tl.cumsum(tl.load(x + at, mask, 0.0).to(tl.float32), 1), mask)


@triton.jit
def sum_of_lanes(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    """Keeps one partial sum for each column of the block and reduces them after the loop."""
    rows, cols, at, _ = tile(m, n, ROWS, BLOCK)
    partial = tl.zeros((ROWS, BLOCK), tl.float32)
    for start in range(0, n, BLOCK):
        mask = (rows[:, None] < m) & (start + cols[None, :] < n)
        values = tl.load(x + at + start, mask, 0.0).to(tl.float32)
        partial += values * values
    tl.store(out + rows, tl.sum(partial, 1), rows < m)


@triton.jit
def sum_of_chunks(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    """Has the form that Triton rewrites to keep partial sums in each thread."""
    rows, cols, at, _ = tile(m, n, ROWS, BLOCK)
    total = tl.zeros((ROWS,), tl.float32)
    for start in range(0, n, BLOCK):
        mask = (rows[:, None] < m) & (start + cols[None, :] < n)
        total += tl.sum(tl.load(x + at + start, mask, 0.0), 1)
    tl.store(out + rows, total, rows < m)


@triton.jit
def logsumexp(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows, cols, at, _ = tile(m, n, ROWS, BLOCK)
    peak = tl.full((ROWS,), -float("inf"), tl.float32)
    total = tl.zeros((ROWS,), tl.float32)
    for start in range(0, n, BLOCK):
        mask = (rows[:, None] < m) & (start + cols[None, :] < n)
        values = tl.load(x + at + start, mask, -float("inf")).to(tl.float32)
        higher = tl.maximum(peak, tl.max(values, 1))
        total = total * tl.exp(peak - higher) + tl.sum(tl.exp(values - higher[:, None]), 1)
        peak = higher
    tl.store(out + rows, peak + tl.log(total), rows < m)


@triton.jit
def row_max(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows, cols, at, _ = tile(m, n, ROWS, BLOCK)
    peak = tl.full((ROWS,), -float("inf"), tl.float32)
    for start in range(0, n, BLOCK):
        mask = (rows[:, None] < m) & (start + cols[None, :] < n)
        values = tl.load(x + at + start, mask, -float("inf")).to(tl.float32)
        peak = tl.maximum(peak, tl.max(values, 1))
    tl.store(out + rows, peak * 0.3, rows < m)


@triton.jit
def column_sums(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    """The gradient of a norm's weight: a sum down the rows, ROWS at a time."""
    cols = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, m, ROWS):
        rows = start + tl.arange(0, ROWS)
        at = rows[:, None] * n + cols[None, :]
        mask = (rows[:, None] < m) & (cols[None, :] < n)
        products = tl.load(x + at, mask, 0.0).to(tl.float32) * tl.load(y + at, mask, 0.0)
        total += tl.sum(products, 0)
    tl.store(out + cols, total, cols < n)
