"""Kernels in which a config changes the rounding in a less obvious way, or only seems to."""

import triton
import triton.language as tl
from row_kernels import tile


@triton.jit
def chosen_formula(x, y, out, m, n, BLOCK: tl.constexpr, WAY: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + at, at < m * n)
    result = values / 3.0 if WAY == 0 else values * WAY * (1 / (3 * WAY))
    tl.store(out + at, result, at < m * n)


@triton.jit
def noise(x, y, out, m, n, BLOCK: tl.constexpr, WAY: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    at = tl.program_id(0) * BLOCK + lanes
    draw = tl.rand(7, at) if WAY == 0 else tl.rand(7 + tl.program_id(0), lanes)
    tl.store(out + at, tl.load(x + at, at < m * n) + draw * 1e-6, at < m * n)


@triton.jit
def unrolled_sum(x, y, out, m, n, BLOCK: tl.constexpr, WAY: tl.constexpr):
    cols = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for i in tl.static_range(4):
        total += tl.load(x + (3 - i if WAY else i) * n + cols, cols < n)
    tl.store(out + cols, total, cols < n)


@triton.jit
def directed_sum(x, y, out, m, n, BLOCK: tl.constexpr, WAY: tl.constexpr):
    """Sums down the rows forwards, backwards, or from a row that depends on the program."""
    cols = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for i in range(m):
        row = i if WAY == 0 else m - 1 - i if WAY == 1 else (i + tl.program_id(0)) % m
        total += tl.load(x + row * n + cols, cols < n)
    tl.store(out + cols, total, cols < n)


@triton.jit
def sum_in_memory(x, y, out, m, n, BLOCK: tl.constexpr, WAY: tl.constexpr):
    cols = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    for i in range(m):
        values = tl.load(x + (m - 1 - i if WAY else i) * n + cols, cols < n)
        tl.store(out + cols, tl.load(out + cols, cols < n) + values, cols < n)


@triton.jit
def invariant_products(x, y, out, m, n, BLOCK: tl.constexpr, WAY: tl.constexpr):
    """A product and a quotient are computed outside the loop that adds them."""
    cols = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    product = tl.load(y + cols, cols < n) * 0.3
    quotient = tl.load(y) / n
    for row in tl.range(m, loop_unroll_factor=WAY + 1):
        values = tl.load(x + row * n + cols, cols < n)
        tl.store(out + row * n + cols, values + product + quotient, cols < n)


@triton.jit
def two_halves(x, y, out, m, n, BLOCK: tl.constexpr, WAY: tl.constexpr):
    cols = tl.arange(0, 256)
    at = x + tl.program_id(0) * n + cols
    cut: tl.constexpr = 100 + WAY
    total = tl.sum(tl.load(at, cols < cut, 0.0)) + tl.sum(tl.load(at, cols >= cut, 0.0))
    tl.store(out + tl.program_id(0), total)


@triton.jit
def softmax_by_tile_max(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    _, _, at, mask = tile(m, n, ROWS, BLOCK)
    values = tl.load(x + at, mask, -float("inf")).to(tl.float32)
    powers = tl.exp(values - tl.max(values))
    tl.store(out + at, powers / tl.sum(powers, 1)[:, None], mask)


@triton.jit
def tile_sums(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    _, _, at, mask = tile(m, n, ROWS, BLOCK)
    tl.store(out + tl.program_id(0), tl.sum(tl.load(x + at, mask, 0.0)))


@triton.jit
def argmax_of_ties(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows, _, at, mask = tile(m, n, ROWS, BLOCK)
    coarse = tl.minimum(tl.load(x + at, mask, 0.0), 1.0)
    tl.store(out + rows, tl.argmax(coarse, 1, tie_break_left=False), rows < m)


@triton.jit
def count_positive(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows, cols, at, _ = tile(m, n, ROWS, BLOCK)
    count = tl.zeros((ROWS,), tl.int32)
    for start in range(0, n, BLOCK):
        mask = (rows[:, None] < m) & (start + cols[None, :] < n)
        count += tl.sum((tl.load(x + at + start, mask, 0.0) > 0).to(tl.int32), 1)
    tl.store(out + rows, count, rows < m)


@triton.jit
def merge_moments(mean, square, weight, other_mean, other_square, other_weight):
    gap = other_mean - mean
    share = other_weight / (weight + other_weight)
    return (
        mean + gap * share,
        square + other_square + gap * gap * weight * share,
        weight + other_weight,
    )


@triton.jit
def welford(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows, _, at, mask = tile(m, n, ROWS, BLOCK)
    values = tl.load(x + at, mask, 0.0)
    zeros = tl.zeros_like(values)
    mean, square, _ = tl.reduce((values, zeros, zeros + 1), 1, merge_moments)
    tl.store(out + rows, mean + square, rows < m)


@triton.jit
def compose(decay, value, next_decay, next_value):
    return decay * next_decay, value * next_decay + next_value


@triton.jit
def linear_recurrence(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    _, _, at, mask = tile(m, n, ROWS, BLOCK)
    decay = 1 - tl.sigmoid(tl.load(y + at, mask, 0.0)) * 0.01
    _, states = tl.associative_scan((decay, tl.load(x + at, mask, 0.0)), 1, compose)
    tl.store(out + at, states, mask)


@triton.jit
def reversed_dot_scan(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    _, _, at, mask = tile(m, n, ROWS, BLOCK)
    products = tl.load(x + at, mask, 0.0) * tl.load(y + at, mask, 0.0)
    tl.store(out + at, tl.cumsum(products, 1, reverse=True), mask)


@triton.jit
def chunked_cumsum(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows, cols, at, _ = tile(m, n, ROWS, BLOCK)
    carry = tl.zeros((ROWS,), tl.float32)
    for start in range(0, n, BLOCK):
        mask = (rows[:, None] < m) & (start + cols[None, :] < n)
        values = tl.abs(tl.load(x + at + start, mask, 0.0))
        tl.store(out + at + start, tl.cumsum(values, 1) + carry[:, None], mask)
        carry += tl.sum(values, 1)


@triton.jit
def rmsnorm_backward(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    _, cols, at, mask = tile(m, n, ROWS, BLOCK)
    values = tl.load(x + at, mask, 0.0).to(tl.float32)
    gradient = tl.load(y + at, mask, 0.0).to(tl.float32) * tl.load(y + cols, cols < n, 0.0)
    scale = tl.rsqrt(tl.sum(values * values, 1) / n + 1e-6)[:, None]
    normal = values * scale
    along = tl.sum(gradient * normal, 1)[:, None] / n
    tl.store(out + at, (gradient - normal * along) * scale, mask)


@triton.jit
def strided_partial_sums(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    """Only the grid depends on ROWS, so the IR is the same for every value of it."""
    cols = tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for row in range(tl.program_id(0), m, tl.num_programs(0)):
        total += tl.load(x + row * n + cols, cols < n)
    tl.store(out + tl.program_id(0) * n + cols, total, cols < n)


@triton.jit
def softmax_gradient(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    """The gradient of one token's log-probability, from a stored log-sum-exp."""
    rows, cols, at, _ = tile(m, n, ROWS, BLOCK)
    token = (tl.abs(tl.load(y + rows * n, rows < m)) * 100).to(tl.int32)
    normaliser = tl.load(y + rows * n + 1, rows < m).to(tl.float32)
    for start in range(0, n, BLOCK):
        mask = (rows[:, None] < m) & (start + cols[None, :] < n)
        chance = tl.exp(tl.load(x + at + start, mask).to(tl.float32) - normaliser[:, None])
        hit = tl.where(start + cols[None, :] == token[:, None], 1.0, 0.0)
        tl.store(out + at + start, (hit - chance) * 0.3, mask)


@triton.jit
def gemm_variant(
    a, b, out, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, FORM: tl.constexpr
):
    """A persistent GEMM with `b` transposed, on sizes that the tiles divide."""
    for at in tl.range(tl.program_id(0), m // BM * (n // BN), tl.num_programs(0), flatten=True):
        top, left = at // (n // BN) * BM, at % (n // BN) * BN
        rows, cols = top + tl.arange(0, BM), left + tl.arange(0, BN)
        total = tl.zeros((BM, BN), tl.float16 if FORM == "half" else tl.float32)
        for step in range(tl.cdiv(k, BK)):
            start = step * BK
            if FORM == "rotated":
                start = (step + at) % (k // BK) * BK
            if FORM == "rotated by program":
                start = (step + tl.program_id(0)) % (k // BK) * BK
            inner = start + tl.arange(0, BK)
            if FORM == "descriptors":
                x = tl.make_tensor_descriptor(a, (m, k), (k, 1), (BM, BK)).load([top, start])
                y = tl.make_tensor_descriptor(b, (n, k), (k, 1), (BN, BK)).load([left, start])
            else:
                x = tl.load(a + rows[:, None] * k + inner[None, :])
                y = tl.load(b + cols[:, None] * k + inner[None, :])
            if FORM == "promoted":
                total = tl.dot(x, y.T, total, max_num_imprecise_acc=BK)
            else:
                total = tl.dot(x, y.T, total, out_dtype=total.dtype)
            if FORM == "two dots":
                total = tl.dot(x * x, y.T, total)
        if FORM == "epilogue":
            bias = tl.load(a + rows[:, None] * k + cols[None, :]).to(tl.float32)
            total = total * tl.sigmoid(total * 0.1) + bias * 0.7
        tl.store(out + rows[:, None] * n + cols[None, :], total)


@triton.jit
def staggered_sum(x, y, out, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr, BY: tl.constexpr):
    """Each row's sum starts at a chunk that `BY` chooses."""
    for within in range(ROWS):
        row = tl.program_id(0) * ROWS + within
        if BY == "turn":
            first = within
        elif BY == "table":
            first = tl.abs(tl.load(y + tl.program_id(0)).to(tl.int32, bitcast=True)) % 64
        else:
            first = 0
        total = tl.zeros((BLOCK,), tl.float32)
        for step in range(n // BLOCK):
            start = (step + first) % (n // BLOCK) * BLOCK
            total += tl.load(x + row * n + start + tl.arange(0, BLOCK))
        tl.store(out + row * n + tl.arange(0, BLOCK), total)


@triton.jit
def windowed_attention(q, k, v, out, n, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    first = tl.program_id(0) * BM
    rows = first + tl.arange(0, BM)
    at = rows[:, None] * D + tl.arange(0, D)[None, :]
    query = tl.load(q + at)
    result = tl.zeros((BM, D), tl.float32)
    for block in range(tl.maximum(first - 100, 0) // BN, tl.cdiv(first + BM, BN)):
        cols = block * BN + tl.arange(0, BN)
        there = cols[:, None] * D + tl.arange(0, D)[None, :]
        seen = (cols[None, :] <= rows[:, None]) & (cols[None, :] >= rows[:, None] - 100)
        scores = tl.where(seen, tl.dot(query, tl.load(k + there).T), -float("inf"))
        result = tl.dot(tl.exp(scores * 0.1 - 3).to(query.dtype), tl.load(v + there), result)
    tl.store(out + at, result)
