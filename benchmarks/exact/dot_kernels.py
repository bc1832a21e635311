"""Matrix products and attention."""

import triton
import triton.language as tl


@triton.jit
def gemm(
    a,
    b,
    out,
    m,
    n,
    k,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP: tl.constexpr = 8,
    PRECISION: tl.constexpr = None,
    FORM: tl.constexpr = "chained",
):
    program = tl.program_id(0)
    group_size = GROUP * tl.cdiv(n, BN)
    first = program // group_size * GROUP
    height = tl.minimum(tl.cdiv(m, BM) - first, GROUP)
    rows = (first + program % group_size % height) * BM + tl.arange(0, BM)
    cols = (program % group_size // height) * BN + tl.arange(0, BN)
    inner = tl.arange(0, BK)
    left = a + rows[:, None] * k + inner[None, :]
    right = b + inner[:, None] * n + cols[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(k, BK)):
        live = inner < k - step * BK
        x = tl.load(left, (rows[:, None] < m) & live[None, :], 0.0)
        y = tl.load(right, live[:, None] & (cols[None, :] < n), 0.0).to(x.dtype)
        if FORM == "chained":
            total = tl.dot(x, y, total, input_precision=PRECISION)
        elif FORM == "added":
            total += tl.dot(x, y, input_precision=PRECISION)
        else:
            total += tl.dot(x, y, input_precision=PRECISION) * 0.3
        left += BK
        right += BK * n
    mask = (rows[:, None] < m) & (cols[None, :] < n)
    tl.store(out + rows[:, None] * n + cols[None, :], total, mask)


@triton.jit
def split_gemm(
    a,
    b,
    out,
    m,
    n,
    k,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    SPLIT: tl.constexpr,
    FORM: tl.constexpr,
):
    """Each of SPLIT programs sums a part of k, into its own slab of `out` or atomically."""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
    part = tl.program_id(2)
    if FORM == "interleaved":
        low, high, stride = part * BK, k, BK * SPLIT
    else:
        share = tl.cdiv(k, 128 * SPLIT) * 128
        low, high, stride = part * share, tl.minimum(k, (part + 1) * share), BK
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(low, high, stride):
        inner = start + tl.arange(0, BK)
        x = tl.load(a + rows[:, None] * k + inner[None, :], inner[None, :] < k, 0.0)
        y = tl.load(b + inner[:, None] * n + cols[None, :], inner[:, None] < k, 0.0)
        total = tl.dot(x, y, total)
    at = out + rows[:, None] * n + cols[None, :]
    if FORM == "atomic":
        tl.atomic_add(at, total)
    else:
        tl.store(at + part * m * n, total)


@triton.jit
def attend(state, query, k, v, rows, start, BN: tl.constexpr, MASKED: tl.constexpr):
    peak, total, result = state
    D: tl.constexpr = query.shape[1]
    cols = start + tl.arange(0, BN)
    at = cols[:, None] * D + tl.arange(0, D)[None, :]
    scores = tl.dot(query, tl.trans(tl.load(k + at))) * 0.18
    if MASKED:
        scores = tl.where(rows[:, None] >= cols[None, :], scores, -float("inf"))
    higher = tl.maximum(peak, tl.max(scores, 1))
    weights = tl.exp2(scores - higher[:, None])
    decay = tl.exp2(peak - higher)
    values = tl.load(v + at)
    result = tl.dot(weights.to(values.dtype), values, result * decay[:, None])
    return higher, total * decay + tl.sum(weights, 1), result


@triton.jit
def attention(
    q, k, v, out, n, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, FORM: tl.constexpr
):
    first = tl.program_id(0) * BM
    rows = first + tl.arange(0, BM)
    at = rows[:, None] * D + tl.arange(0, D)[None, :]
    query = tl.load(q + at)
    state = (
        tl.full((BM,), -float("inf"), tl.float32),
        tl.zeros((BM,), tl.float32),
        tl.zeros((BM, D), tl.float32),
    )
    if FORM == "full":
        for start in range(0, n, BN):
            state = attend(state, query, k, v, rows, start, BN, False)
    elif FORM == "causal":
        for start in range(0, tl.minimum(first + BM, n), BN):
            state = attend(state, query, k, v, rows, start, BN, True)
    elif FORM == "renormalised":
        for start in range(0, first + BM, BN):
            peak, total, result = attend(state, query, k, v, rows, start, BN, True)
            state = (peak + tl.log2(total), total / total, result / total[:, None])
    else:
        diagonal = first // BN * BN
        for start in range(0, diagonal, BN):
            state = attend(state, query, k, v, rows, start, BN, False)
        for start in range(diagonal, first + BM, BN):
            state = attend(state, query, k, v, rows, start, BN, True)
    tl.store(out + at, state[2] / state[1][:, None])


@triton.jit
def attention_values_gradient(q, k, v, out, n, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    """Causal attention's gradient for its values, with `v` as the gradient of its output."""
    first = tl.program_id(0) * BM
    cols = first + tl.arange(0, BM)
    at = cols[:, None] * D + tl.arange(0, D)[None, :]
    keys = tl.load(k + at)
    total = tl.zeros((BM, D), tl.float32)
    for start in range(first // BN * BN, n, BN):
        rows = start + tl.arange(0, BN)
        there = rows[:, None] * D + tl.arange(0, D)[None, :]
        weights = tl.exp2(tl.dot(keys, tl.trans(tl.load(q + there))) * 0.18 - 5.0)
        weights = tl.where(rows[None, :] >= cols[:, None], weights, 0.0)
        total = tl.dot(weights.to(keys.dtype), tl.load(v + there), total)
    tl.store(out + at, total)
