"""Kernels that round, add up and race in the ways that bear on checking their outputs."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def square():
    return tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]


@triton.jit
def product(a, b, out, n, PRECISION: tl.constexpr = None, TOTAL: tl.constexpr = tl.float32):
    total = tl.zeros((64, 64), TOTAL)
    for step in range(n):
        at = step * 4096 + square()
        total = tl.dot(tl.load(a + at), tl.load(b + at), total, PRECISION, out_dtype=TOTAL)
    tl.store(out + square(), total)


@triton.jit
def described_product(a, b, out, n, SPECIALIZE: tl.constexpr):
    left = tl.make_tensor_descriptor(a, (n, n), (n, 1), (128, 64))
    total = tl.zeros((128, 64), tl.float32)
    for step in tl.range(n, warp_specialize=SPECIALIZE):
        total = tl.dot(left.load([0, step * 64]), b.load([step * 64, 0]), total)
    tl.make_tensor_descriptor(out, (n, n), (n, 1), (128, 64)).atomic_add([0, 0], total)


@triton.jit
def scaled_product(a, b, scales, out):
    rows, depth = tl.arange(0, 128)[:, None], tl.arange(0, 128)[None, :]
    at = rows * 128 + depth
    scale = tl.load(scales + rows * 4 + tl.arange(0, 4)[None, :])
    total = tl.dot_scaled(tl.load(a + at), scale, "e4m3", tl.load(b + at), scale, "e4m3")
    tl.store(out + at, total)


@triton.jit
def attention(q, k, v, decay, out, logsumexp, n):
    queries = tl.load(q + square())
    top, mass = tl.full((64,), -float("inf"), tl.float32), tl.zeros((64,), tl.float32)
    total = tl.zeros((64, 64), tl.float32)
    for step in range(n):
        at = step * 4096 + square()
        scores = tl.dot(queries, tl.load(k + at).T) - tl.load(decay + at)
        higher = tl.maximum(top, tl.max(scores, 1))
        weights, shrink = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
        top, mass = higher, mass * shrink + tl.sum(weights, 1)
        total = tl.dot(weights.to(v.dtype.element_ty), tl.load(v + at), total * shrink[:, None])
    tl.store(out + square(), total / mass[:, None])
    tl.store(logsumexp + tl.arange(0, 64), top + tl.log(mass))


@triton.jit
def row(x, out, n, WHAT: tl.constexpr):
    at = tl.arange(0, 64)
    raw = tl.load(x + at)
    values = raw.to(tl.float32)
    if WHAT == "copy":
        tl.store(out + at, -tl.abs(tl.maximum(values, 0.0)))
    elif WHAT == "round trip":
        tl.store(out + at, (values * 3).to(tl.bfloat16).to(tl.float32))
    elif WHAT == "mean":
        tl.store(out, tl.sum(values * tl.load(x)) / n)
    elif WHAT == "one slot":
        tl.store(out + tl.arange(0, 1), tl.sum(values))
    elif WHAT == "narrow sum":
        tl.store(out, tl.reduce(raw, 0, add))
    elif WHAT == "centred":
        tl.store(out + at, values - tl.sum(values) / n)
    elif WHAT == "sum and zeros":
        tl.store(out + at, 0.0)
        tl.store(out + 64, tl.sum(values))
    elif WHAT == "sum and squares":
        tl.store(out + at, values * values)
        tl.store(out + 64, tl.sum(values))
    elif WHAT == "inverse":
        tl.store(out, 1 / tl.sum(values))
    elif WHAT == "norm":
        tl.store(out, tl.sqrt(tl.sum(values * values)))
    elif WHAT == "cumsum":
        tl.store(out + at, tl.cumsum(values))
    elif WHAT == "max":
        tl.store(out, tl.max(values))
    elif WHAT == "argmax":
        tl.store(out, tl.argmax(values, 0))
    elif WHAT == "branch":
        if tl.max(values) > 0:
            values = tl.load(x + 64 + at).to(tl.float32)
        tl.store(out + at, values)
    elif WHAT == "cast":
        tl.store(out + at, (values * 3).to(tl.int8))
    elif WHAT == "rint":
        tl.store(out + at, libdevice.rint(values))
    elif WHAT == "bits":
        tl.store(out + at, values.to(tl.int32, bitcast=True) >> 23)
    elif WHAT == "assembly":
        code: tl.constexpr = "cvt.rni.s32.f32 $0, $1;"
        tl.store(out + at, tl.inline_asm_elementwise(code, "=r,f", [values], tl.int32, True, 1))
    elif WHAT == "lookup":
        tl.store(out + at, tl.load(x + values.to(tl.int32), values > 0))
    elif WHAT == "atomic add":
        tl.atomic_add(out + at, raw)
    elif WHAT == "atomic max":
        tl.atomic_max(out + at, values)
    elif WHAT == "red":
        code: tl.constexpr = "{ red.global.add.f32 [$1], $2; mov.b32 $0, 0; }"
        address = (out + at).to(tl.int64)
        tl.inline_asm_elementwise(code, "=r,l,f", [address, values], tl.int32, False, 1)


@triton.jit
def add(a, b):
    return a + b


@triton.jit(noinline=True)
def plus(a, b):
    return a + b


@triton.jit
def looped(x, total, each, n):
    carried = 0.0
    for step in range(n):
        carried = plus(carried, tl.load(x + step))
        tl.store(each + step, tl.load(x + step) + 1)
    tl.store(total, carried)


@triton.jit
def in_place(weights, gradients, n, STRIDE: tl.constexpr):
    for step in range(n):
        at = weights + step * STRIDE + tl.arange(0, 64)
        gradient = tl.load(gradients + step * 64 + tl.arange(0, 64))
        tl.store(at, tl.load(at).to(tl.float32) - 0.1 * gradient)


@triton.jit
def last_one_finishes(x, total, arrivals, out):
    tl.atomic_add(total, tl.load(x + tl.program_id(0)))
    if tl.atomic_add(arrivals, 1) == tl.num_programs(0) - 1:
        tl.store(out, tl.load(total).to(tl.bfloat16) * tl.load(x).to(tl.bfloat16))


@triton.jit
def locked(x, lock, total, copy):
    value = tl.load(x + tl.program_id(0))
    tl.store(copy + tl.program_id(0), value)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(total, tl.load(total) + value)
    tl.atomic_xchg(lock, 0)


@triton.jit
def route(experts, counts, tokens, places):
    token = tl.program_id(0)
    expert = tl.load(experts + token)
    place = tl.atomic_add(counts + expert, 1)
    tl.store(tokens + expert * 64 + place, token)
    tl.store(places + token, place)


@triton.jit
def scheduled(x, counter, sums, partial, n):
    tile, carried = tl.atomic_add(counter, 1), 0.0
    while tile < n:
        total = 0.0
        for step in range(n):
            total += tl.load(x + tile * n + step)
        tl.store(sums + tile, total)
        carried += total
        tile = tl.atomic_add(counter, 1)
    tl.store(partial + tl.program_id(0), carried)


@triton.jit
def count_positive(x, counts):
    tl.store(counts + tl.program_id(0), tl.sum((tl.load(x + tl.arange(0, 64)) > 0).to(tl.int32)))
